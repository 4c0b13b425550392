"""Thin walls of a closed surface, and the size of element that they need in order to bend.

Quadratic elements of size h lock in shear in a wall of thickness t that bends over a length L.
Their false shear energy, beside that of bending, grows as (h² / tL)².
"""

from collections.abc import Callable

import numpy as np

from deform_studio.geometry.cloud.neighbours import build_tree, nearest
from deform_studio.geometry.mesh.closest_points import ClosestPoints
from deform_studio.geometry.mesh.topology import connected_labels
from deform_studio.geometry.mesh.triangles import area_vectors, cover, face_areas, half_edges, twins
from deform_studio.geometry.vectors import dot, length, unit

# The longest edge wanted at each of some places (k, 3).
SizeField = Callable[[np.ndarray], np.ndarray]

_LOCKED = 2.0  # edges this many times √(tL) read a fifth too little stress, and soon a half
_LONG, _WIDE = 3.0, 6.0  # thicknesses, from which an element and a wall's span can lock
_NARROWEST = 0.002  # of the diagonal: the least span that is looked at
_MOST_FACES = 1_000_000
_START = 1e-5  # of a line's length: how far under its face it starts


def sizes_round(centres: np.ndarray, sizes: np.ndarray, grading: float, flat: float) -> SizeField:
    """These sizes within `flat` sizes of these places, growing by `grading` beyond that."""
    tree = build_tree(centres)

    def size_at(places: np.ndarray) -> np.ndarray:
        gaps, rows = nearest(tree, places, min(len(centres), 8))
        return (sizes[rows] + grading * np.maximum(gaps - flat * sizes[rows], 0)).min(axis=1)

    return size_at


def wall_thickness(
    points: np.ndarray, faces: np.ndarray, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """The thickness under each face, and the face opposite: or `reach` and -1, if there is none."""
    points = (points - points.mean(axis=0)) / reach  # the locator's tolerances are absolute
    surface, centres = ClosestPoints(points, faces), points[faces].mean(axis=1)
    normals = surface.normals
    fractions, opposite = surface.along(centres - _START * normals, centres - normals)
    parallel = (opposite >= 0) & (dot(normals, normals[opposite]) < -0.9)
    depths = reach * (_START + fractions * (1 - _START))
    return np.where(parallel, depths, reach), np.where(parallel, opposite, -1)


def unlocking_sizes(
    points: np.ndarray, faces: np.ndarray, most_faces: float = _MOST_FACES
) -> SizeField | None:
    """Sizes for the walls whose triangles are too long to bend, or None if there are none.

    They are made larger if they would give those walls more than about `most_faces`.
    """
    start, end, _ = half_edges(faces)
    edges = length(points[end] - points[start])
    longest, areas = edges.reshape(-1, 3).max(axis=1), face_areas(points, faces) + 1e-300
    walls, opposite = wall_thickness(points, faces, longest.max() / _LONG)
    thin = opposite >= 0
    if not thin.any():
        return None
    patches, spans = _patches(faces, edges, areas, walls, thin)

    def patch_mean(values: np.ndarray) -> np.ndarray:
        return (np.bincount(patches, areas * values) / np.bincount(patches, areas))[patches]

    means = patch_mean(walls)
    sizes = np.sqrt(np.maximum(walls, means / 2) * spans)
    plate = thin & (spans > np.maximum(_WIDE * walls, _NARROWEST * length(np.ptp(points, axis=0))))
    # A wedge is as thin at every scale towards its edge, and could be refined for ever.
    normals = unit(area_vectors(points, faces))
    slopes = [patch_mean(part) for part in (normals + normals[opposite]).T]
    plate &= np.linalg.norm(slopes, axis=0) * spans < means / 3
    # The side with the smaller triangles shows the wall's outline better.
    plate &= longest < 1.2 * longest[opposite]
    coarse = plate & (np.maximum(longest, longest[opposite]) > _LOCKED * sizes)
    locked = patch_mean(coarse) > patch_mean(plate) / 4
    if not len(rows := np.flatnonzero(plate & locked)):
        return None
    added = 10 * np.sum(areas[rows] / sizes[rows] ** 2)
    sizes = sizes[rows] * max(np.sqrt(added / most_faces), 1)
    centres, row = cover(points, faces[rows], float(np.average(sizes, weights=areas[rows])))
    return sizes_round(centres, sizes[row], grading=0.8, flat=0.7)


def _patches(
    faces: np.ndarray, edges: np.ndarray, areas: np.ndarray, walls: np.ndarray, thin: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A label that each stretch of even wall shares, and its span: a disc's radius."""
    own, other = np.arange(len(faces)).repeat(3), twins(faces) // 3
    joined = thin[own] & thin[other] & (other >= 0)
    joined &= np.abs(np.log(walls[own] / walls[other])) < np.log(1.3)
    patches = connected_labels(len(faces), own[joined], other[joined])
    area, rim = np.bincount(patches, areas), np.bincount(patches[own], edges * ~joined)
    return patches, (2 * area / np.maximum(rim, 2 * np.sqrt(np.pi * area)))[patches]
