"""Nominal stress: the linearised stress of sections, averaged along their edge or notch."""

import numpy as np
from scipy import sparse

from deform_studio.elasticity.assessment.stress.facets import hat_average
from deform_studio.elasticity.assessment.stress.features import DISTURBED, Features, Sites
from deform_studio.elasticity.assessment.stress.sections import Sections
from deform_studio.geometry.vectors import dot, length, unit

_SLIVER = 0.2  # of the critical distance
_WIDTH = 2.5  # thicknesses to either side, over which the stress of a wall is fitted
_PLATE, _UNRESTRAINED = 3, 0.9  # thicknesses of width, and about 1 − ν²


def nominal(part: Features, sections: Sections, critical_distance: float) -> Sites:
    """The linearised stress, averaged over a stretch of its section, and fitted across a flat wall.

    Near the end of an edge a line may run along another singular edge, so such lines count for
    little in the average. A sliver far thinner than the critical distance cannot start a crack.
    """
    points, lines, groups = sections.points, sections.lines, sections.groups
    lengths, ways = lines.lengths, lines.ways
    least = np.where(lines.through, part.thinnest, part.longest / 2)
    stretch = np.maximum(DISTURBED * np.maximum(lengths, least), critical_distance)
    areas = cleared = sections.extents * lengths
    if part.singular:
        pairs = np.concatenate([edges.pairs for edges in part.singular])
        middles = points + ways * lengths[:, None] / 2
        clearance = part.boundary.nearest_edges(pairs, middles)[0] / (lengths / 2)
        cleared = areas * np.clip(clearance, 0.01, 1) ** 2
    mean = hat_average(points, points, cleared, stretch, ways, groups)
    walls = mean @ lengths
    counted = np.minimum(walls / (_SLIVER * critical_distance or 1e-300), 1)
    needed = 0.5 * np.maximum(walls, max(part.thinnest, _SLIVER * critical_distance))

    flat = lines.through & (dot(mean @ ways, ways) > 0.9995) & bool(sections.cause)
    even = np.abs(walls - lengths) < 0.02 * lengths  # unlike a knife edge
    flat &= (lengths >= critical_distance) & (even | (lengths >= part.thinnest))
    weights, rows, shares = mean, np.arange(len(points)), counted
    if flat.any():
        radii, fitted = np.where(flat, _WIDTH * lengths, stretch), np.flatnonzero(flat)
        wide = hat_average(points, points, areas, radii, ways, groups)
        fit = _with_slope(wide, points, sections.extents / 2, 0.04 * lengths)
        # Poisson restraint adds stress in the middle of a plate's root, which no load needs.
        plate = flat & (np.bincount(groups, sections.extents)[groups] > _PLATE * lengths)
        needed = np.where(flat & ~plate, needed / 3, needed)  # for a slope across a narrow wall
        weights, rows = sparse.vstack([mean, fit[fitted]]), np.r_[rows, fitted]
        shares = np.r_[counted * np.where(plate, _UNRESTRAINED, 1), counted[fitted]]
    return Sites(
        lambda solution: (weights @ sections.read(solution).T).T * shares,
        points[rows],
        sections.sizes[rows],
        needed[rows],
        sections.cause,
        fitted_through=walls[rows],
    )


def _with_slope(
    mean: sparse.csr_array, points: np.ndarray, beyond: np.ndarray, least: np.ndarray
) -> sparse.csr_array:
    """Local linear regression from a weighted mean, which damps slopes over less than `least`.

    Near the end of an edge it is read up to `beyond` each point, so as to reach that end.
    """
    rows = np.arange(len(points)).repeat(np.diff(mean.indptr))
    centres = mean @ points
    toward, gaps = unit(points - centres), length(points - centres)
    offsets = dot(points[mean.indices] - centres[rows], toward[rows])
    spread = np.bincount(rows, mean.data * offsets**2, len(points)) + least**2
    slopes = (gaps + np.minimum(beyond, gaps)) / spread
    weights = mean.data * (1 + slopes[rows] * offsets)
    return sparse.csr_array((weights, mean.indices, mean.indptr), mean.shape)
