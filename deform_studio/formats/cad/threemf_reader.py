"""3MF, through the 3MF Consortium's lib3mf: each item of the build, where it is placed."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from deform_studio.formats import limits
from deform_studio.formats.assemblies import PRINT_SETTINGS
from deform_studio.formats.cad.slicer_projects import SlicedObject, read_project
from deform_studio.formats.contents import Contents, merge
from deform_studio.formats.parsing import cells
from deform_studio.formats.parsing.isolation import capped_memory, read_isolated
from deform_studio.geometry.units import UNIT
from deform_studio.runtime.errors import InputError

_UNITS = ("µm", "mm", "cm", "in", "ft", "m")  # in the order of lib3mf's ModelUnit
_SUPPORT_TYPES = (2, 3)  # of its ObjectType


def read(path: Path) -> list[Contents]:
    return read_isolated(_read, path.stat().st_size, path.absolute())


def _read(path: Path) -> list[Contents]:
    import lib3mf

    with ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.allowance():
            raise limits.too_expansive()
        project_settings, sliced = read_project(archive)
    model = lib3mf.get_wrapper().CreateModel()
    reader = model.QueryReader("3mf")
    reader.SetStrictModeActive(False)  # slicers add things that the standard lacks
    try:
        with capped_memory():
            reader.ReadFromFile(str(path))
    except lib3mf.ELib3MFException as error:
        raise InputError(f"it is damaged, or not a 3MF file ({str(error)[:200]}).") from None
    pieces, items = [], model.GetBuildItems()
    while items.MoveNext():
        item = items.GetCurrent()
        resource = item.GetObjectResource()
        facts = sliced.get(resource.GetModelResourceID(), SlicedObject(settings=project_settings))
        parts = list(_parts(resource, _matrix(item.GetObjectTransform()), facts.roles, "solid"))
        if any(role == "solid" for role, _ in parts):
            body = _body(parts)
            body.name = facts.name or resource.GetName()
            body.metadata = {UNIT: _UNITS[model.GetUnit()]}
            if facts.settings:
                body.metadata[PRINT_SETTINGS] = facts.settings
            pieces.append(body)
    return pieces


def _matrix(transform: Any) -> np.ndarray:
    """(4, 4), for row vectors."""
    return np.column_stack([np.array(transform.Fields, float), [0, 0, 0, 1]])


def _parts(
    resource: Any, matrix: np.ndarray, roles: dict[Any, str], role: str
) -> Iterator[tuple[str, Contents]]:
    """The placed meshes within an object, each with its role."""
    limits.spend(3 * limits.ITEM_BYTES)
    if resource.GetType() in _SUPPORT_TYPES:
        return
    if resource.IsComponentsObject():
        for index in range(resource.GetComponentCount()):
            component = resource.GetComponent(index)
            inner = component.GetObjectResource()
            placed = _matrix(component.GetTransform()) @ matrix
            yield from _parts(inner, placed, {}, roles.get(inner.GetModelResourceID(), role))
        return
    if not resource.IsMeshObject() or resource.BeamLattice().GetBeamCount():
        raise InputError("it has beam lattices or implicit shapes. Export it as a plain mesh.")
    size = limits.check_points(resource.GetVertexCount())
    limits.spend(24 * (size + limits.check_cells(resource.GetTriangleCount())))
    points = np.frombuffer(b"".join(resource.GetVertices()), np.float32).reshape(-1, 3)
    faces = np.frombuffer(b"".join(resource.GetTriangleIndices()), np.uint32).reshape(-1, 3)
    points = points @ matrix[:3, :3] + matrix[3, :3]
    if np.linalg.det(matrix[:3, :3]) < 0:
        faces = faces[:, ::-1]
    runs = {run: each for run, each in roles.items() if isinstance(run, tuple)}
    for (first, last), run_role in (runs or {(0, len(faces)): role}).items():
        if len(run := faces[first : last + 1].astype(np.int64)):
            yield run_role, Contents(points, cells=run).keep(cells.used_points([run], len(points)))


def _body(parts: list[tuple[str, Contents]]) -> Contents:
    """The solid parts, less the negative ones."""
    solids, negatives = ([part for role, part in parts if role == r] for r in ("solid", "negative"))
    body = _difference(solids, negatives) if negatives else merge(solids)
    if any(role == "modifier" for role, _ in parts):
        body.notes.append("Left out the slicer's modifiers, and the settings within them.")
    return body


def _difference(solids: list[Contents], negatives: list[Contents]) -> Contents:
    from manifold3d import Error, Manifold, Mesh64, OpType

    def union(parts: list[Contents]) -> Any:
        meshes = (Mesh64(p.points, np.ascontiguousarray(p.cells, np.uint64)) for p in parts)
        return Manifold.batch_boolean([Manifold(mesh) for mesh in meshes], OpType.Add)

    result = union(solids) - union(negatives)
    if result.status() != Error.NoError or result.is_empty():
        raise InputError(
            "its negative parts cannot be cut out, as a mesh is not closed. Export the object "
            "from the slicer as STL."
        )
    mesh = result.to_mesh64()
    points, faces = np.array(mesh.vert_properties[:, :3]), np.array(mesh.tri_verts, np.int64)
    return Contents(points, cells=faces, notes=["Cut out the slicer's negative parts."])
