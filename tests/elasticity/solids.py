"""Solids with known answers, cut from regular grids."""

from itertools import permutations

import numpy as np

import deform_studio as ds
from deform_studio.elasticity.mesh import Mesh


def block(size=(100, 10, 10), cells=(10, 2, 2), keep=None):
    """A box from the origin, six tetrahedra to a cell. `keep` picks cells by their centres."""
    shape = np.add(cells, 1)
    points = np.indices(shape).reshape(3, -1).T * np.divide(size, cells)
    starts = np.indices(cells).reshape(3, -1).T
    if keep is not None:
        starts = starts[keep((starts + 0.5) * np.divide(size, cells))]
    paths = [np.cumsum([(0, 0, 0), *steps], axis=0) for steps in permutations(np.eye(3, dtype=int))]
    corners = (starts[:, None, None] + np.array(paths)).reshape(-1, 4, 3)
    return ds.Solid(points, np.ravel_multi_index(corners.transpose(2, 0, 1), shape))


def curved(cells, place):
    """The unit cube in 10-node tetrahedra, with every node moved by `place(u, v, w)`."""
    mesh = Mesh.of(block((1, 1, 1), cells))
    return ds.Solid(np.column_stack(place(*mesh.points.T)), mesh.cells)


def joined(*solids):
    """Several solids as one, with coincident points merged."""
    starts = np.cumsum([0] + [len(solid.points) for solid in solids])
    points, rows = np.unique(np.vstack([s.points for s in solids]), axis=0, return_inverse=True)
    tets = np.vstack([solid.tets + start for solid, start in zip(solids, starts, strict=False)])
    return ds.Solid(points, rows[tets])


def shifted(solid, offset):
    return solid.with_points(solid.points + offset)
