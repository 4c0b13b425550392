"""Opening and saving files by their suffix."""

import os
from pathlib import Path

import numpy as np

from deform_studio.geometry.shapes import Cloud, Shape, Solid, Surface
from deform_studio.runtime.atomic import atomic_path
from deform_studio.runtime.errors import InputError

READABLE = {
    "PLY": (".ply",),
    "LAS": (".las", ".laz"),
    "NumPy": (".npy",),
    "STL": (".stl",),
    "OBJ": (".obj",),
    "VTK": (".vtk", ".vtu"),
}
WRITABLE = {"PLY": (".ply",), "NumPy": (".npy",), "STL": (".stl",), "VTK": (".vtu",)}


def read(path: str | os.PathLike[str]) -> Shape:
    source = Path(path)
    suffix, name = source.suffix.lower(), source.stem
    if not source.is_file():
        raise InputError(f"{source} does not exist.")
    if suffix == ".npy":
        return Cloud(np.load(source), name=name)
    if suffix in READABLE["LAS"]:
        import laspy

        return Cloud(laspy.read(source).xyz, name=name)
    if suffix in (".stl", ".obj", ".off", ".glb"):
        import trimesh

        surface = trimesh.load_mesh(source, process=False)
        points, rows = np.unique(surface.vertices, axis=0, return_inverse=True)
        return Surface(points, rows.ravel()[surface.faces], name=name)
    if suffix not in (".ply", ".vtk", ".vtu", ".msh", ".inp", ".mesh"):
        raise InputError(f"{source.name}: cannot read {suffix} files.")
    import meshio

    mesh = meshio.read(source)
    for kind, make in (("tetra10", Solid), ("tetra", Solid), ("triangle", Surface)):
        if len(cells := mesh.cells_dict.get(kind, ())):
            return make(mesh.points, cells, fields=mesh.point_data, name=name)
    return Cloud(mesh.points, fields=mesh.point_data, name=name)


def read_all(path: str | os.PathLike[str]) -> list[Shape]:
    return [read(path)]


def write(
    path: str | os.PathLike[str], shape: Shape, *, overwrite: bool = False
) -> tuple[str, ...]:
    import meshio

    with atomic_path(path, overwrite=overwrite) as draft:
        if draft.suffix == ".npy":
            np.save(draft, shape.points)
            return ()
        cells = [("triangle", shape.faces)] if isinstance(shape, Surface | Solid) else []
        if isinstance(shape, Solid) and draft.suffix == ".vtu":
            cells = [("tetra" if shape.tets.shape[1] == 4 else "tetra10", shape.tets)]
        meshio.write_points_cells(draft, shape.points, cells)
    return tuple(f"The field {name} was left out." for name in shape.fields)
