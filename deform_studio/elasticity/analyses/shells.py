"""How far below the linear factor a real, slightly imperfect shell buckles.

The factors are the lower bounds to tests in NASA SP-8007 (cylinders) and SP-8032 (domes). Columns,
arches and flat plates are far less sensitive to imperfections, and have none.
"""

import numpy as np

from deform_studio.elasticity.fem.problem import Problem
from deform_studio.elasticity.regions.boundary import Boundary, boundary_of
from deform_studio.geometry.mesh.thin_walls import wall_thickness

_CYLINDER_UNDER_PRESSURE, _DOME = 0.75, 0.14
_THIN = 8.0  # the radius over the thickness, from which a curved wall is a shell


def knock_down(problem: Problem, mode: np.ndarray) -> float:
    """For a buckling `mode` (n, 3) of unit stiffness, from the wall that it bends."""
    mesh, boundary = problem.mesh, boundary_of(problem.mesh.solid)
    squares = (np.vecdot(mode[mesh.faces[:, 3:]], boundary.normals[:, None]) ** 2).sum(axis=1)
    bulges = squares / (boundary.areas @ squares)
    weights, edges = boundary.areas * bulges, np.diff(boundary.points[boundary.edges], axis=1)[:, 0]
    curvatures, gaussian = _curvatures(boundary, edges)
    if weights[curvatures > 0].sum() < 0.3:
        return 1.0
    radius, wall = 1 / (weights @ curvatures), _wall(problem, weights)
    # The length of free edge for each unit of area is 2 over the width of a strip.
    first, second, _ = boundary.neighbours
    held = np.any([one.faces for one in problem.constraints.each], axis=0)
    free = ~boundary.smooth & ~boundary.concave & ~held[first] & ~held[second]
    narrowness = bulges[first[free]] @ np.linalg.norm(edges[free], axis=1) / 2
    assembly = problem.assembly
    slopes = np.vdot((assembly.gradients_of(mode) ** 2).sum(axis=(2, 3)), assembly.weights)
    wavenumber = np.sqrt(slopes / abs(assembly.nodal_volumes @ np.vecdot(mode, mode)))
    # The mean stress that buckles it is 1 / slopes, and a shell's classical one is 0.6·E·t/R.
    classical = radius / (0.6 * wall * slopes)
    if (
        radius < _THIN * wall  # a rod
        or (wavenumber * radius * mesh.metres) ** 2 < 0.5  # a tube that bends as a column
        or classical > 3  # a nearly flat plate
        or 2 * np.sqrt(radius * wall) * narrowness > 1  # an arch or a ring, narrower than a dimple
    ):
        return 1.0
    if classical < 0.15:
        return _CYLINDER_UNDER_PRESSURE
    if weights @ gaussian * radius**2 > 0.1:  # a sphere has 0.25
        return _DOME
    return float(1 - 0.901 * (1 - np.exp(-np.sqrt(radius / wall) / 16)))


def _wall(problem: Problem, weights: np.ndarray) -> float:
    """The thickness where the faces bulge by `weights`, whatever flanges lie elsewhere."""
    mesh, boundary = problem.mesh, boundary_of(problem.mesh.solid)
    area, faces = boundary.areas.sum(), np.flatnonzero(weights > weights.max() / 10)
    if problem.grading is not None:
        return float(problem.assembly.weights.sum() / mesh.metres**3 / area)
    walls = wall_thickness(boundary.points, boundary.faces, 2 * mesh.solid.volume / area)[0]
    return float(np.median(walls[faces]))


def _curvatures(boundary: Boundary, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sum and the product of the principal curvatures at each face, without sharp edges."""
    first, second, bend = boundary.neighbours
    lengths, count = np.linalg.norm(edges, axis=1), len(boundary.faces)
    angles = np.radians(bend) * (boundary.smooth & (bend > 0.1)) * np.where(boundary.concave, -1, 1)
    # The curvature tensor of Cohen-Steiner and Morvan (2003), averaged over each face's neighbours.
    tensors = np.zeros((count, 3, 3))
    np.add.at(
        tensors, first, (angles / lengths / 2)[:, None, None] * edges[:, :, None] * edges[:, None]
    )
    areas = boundary.areas
    inner, outer = first[boundary.smooth], second[boundary.smooth]
    for _ in range(2):
        np.add.at(tensors, inner, tensors[outer])
        areas = areas + np.bincount(inner, areas[outer], count)
    tensors /= np.maximum(areas, 1e-300)[:, None, None]
    total = np.einsum("fii->f", tensors)
    return np.abs(total), (total**2 - np.einsum("fij,fji->f", tensors, tensors)) / 2
