"""Choosing how a shape becomes a solid."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from deform_studio.geometry.frame import Frame
from deform_studio.geometry.sampling import as_cloud
from deform_studio.geometry.shapes import Shape, Solid, Surface, as_shape
from deform_studio.meshing.rough import pruned_delaunay, voxel_solid
from deform_studio.meshing.tetgen_call import fill_surface
from deform_studio.runtime.child import run_in_child
from deform_studio.runtime.errors import InputError


def tetrahedralize(
    shape: Shape | ArrayLike, detail: str = "normal", *, method: str = "auto", resolution: int = 16
) -> Solid:
    """Turn a shape into a solid of 4-node tetrahedra."""
    shape = as_shape(shape)
    if isinstance(shape, Solid):
        return shape
    if method == "voxel":
        solid = voxel_solid(as_cloud(shape, 4096).points, resolution)
    elif method == "delaunay":
        solid = pruned_delaunay(as_cloud(shape, 4096).points)
    elif isinstance(shape, Surface):
        frame = Frame.around(shape.points)
        points, rows = np.unique(frame.enter(shape.points), axis=0, return_inverse=True)
        faces = rows[shape.faces]
        volume = abs(np.linalg.det(points[faces]).sum()) / 6
        count = {"coarse": 1500, "normal": 5000, "fine": 20000}[detail]
        options = {"maxvolume": volume / count, "fixedvolume": True, "mindihedral": 15}
        nodes, tets, _ = run_in_child(fill_surface, points, faces, options)
        solid = Solid(frame.leave(nodes), tets)
    else:
        raise InputError('Clouds need method="voxel".')
    tets = solid.tets.copy()
    inverted = solid.signed_volumes < 0
    tets[inverted] = tets[inverted][:, [1, 0, 2, 3]]
    return replace(solid, tets=tets, name=shape.name)
