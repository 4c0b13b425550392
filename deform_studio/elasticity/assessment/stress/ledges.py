"""The shear at the root of a ledge that rests on a support, such as a shaft's collar.

A rigid support takes most of its load at the inner corner itself. That load shears the root, but
never crosses a line through the ledge a little way out.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from deform_studio.elasticity.analyses.solution import Solution
from deform_studio.elasticity.assessment.stress.facets import hat_average
from deform_studio.elasticity.assessment.stress.features import Features
from deform_studio.geometry.vectors import dot


def bypassing_load(
    part: Features, pairs: np.ndarray, faces: np.ndarray, offsets: np.ndarray
) -> Callable[[Solution], np.ndarray]:
    """Reads the support's push, in newtons a metre, within `offsets` of each of these edges.

    `faces` are the supported ones beside them.
    """
    if not len(pairs):
        return lambda solution: np.zeros(0)
    mesh, boundary = part.mesh, part.boundary
    nodes = np.unique(mesh.faces[np.isin(boundary.planes, boundary.planes[faces])])
    gaps, rows = boundary.nearest_edges(pairs, mesh.points[nodes])
    sizes, extents = boundary.longest_edges[faces], boundary.edge_lengths(pairs)
    # A node stands for the strip half way to its neighbours.
    spacing = boundary.areas[faces] / extents
    shares = np.clip(0.5 + (offsets[rows] - gaps) / spacing[rows], gaps < 1e-6 * sizes[rows], 1)
    nodes, rows, shares = nodes[shares > 0], rows[shares > 0], shares[shares > 0]
    along = sparse.csr_array(
        (shares / (extents[rows] * mesh.metres), (rows, np.arange(len(nodes)))),
        shape=(len(pairs), len(nodes)),
    )
    # The forces on quadratic cells alternate from node to node.
    middles, ways = boundary.points[boundary.edges[pairs]].mean(axis=1), -boundary.normals[faces]
    weights = hat_average(middles, middles, extents, 3 * sizes, ways) @ along
    return lambda solution: weights @ dot(solution.nodal_forces(nodes), ways[rows])
