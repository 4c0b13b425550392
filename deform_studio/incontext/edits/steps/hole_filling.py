"""Filling small holes in a cloud.

A hole is a patch of wide Delaunay triangles that measured points surround. New points lie on a
thin-plate spline through its rim, as densely as the points around it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.spatial import Delaunay, QhullError, cKDTree

from deform_studio.geometry.cloud.neighbours import build_tree, nearest
from deform_studio.geometry.cloud.normals import local_planes
from deform_studio.geometry.cloud.pca import principal_axes
from deform_studio.geometry.mesh.topology import connected_labels
from deform_studio.geometry.sampling import random_indices
from deform_studio.geometry.vectors import dot, length, unit
from deform_studio.incontext.edits.draft import Draft, Step, check_size, unchanged
from deform_studio.incontext.edits.learning.validation import skill
from deform_studio.incontext.edits.setting import point_spacing
from deform_studio.incontext.model import LOST_UNDER
from deform_studio.runtime.progress import report

# In point spacings. Random sampling alone leaves empty circles nearly as wide as the second.
_WIDE_TRIANGLE, _SMALLEST_HOLE = 1.35, 2.0
_WIDEST_OPENING = np.radians(100)  # in the ring of points round a hole
_LARGEST_HOLE = 0.33  # in radii of the prompt
_MESH_SAMPLES = 20_000
_CHUNK = 100_000
_CONES = (0.25, 0.8)  # sines of how far a hole's rim may leave its plane: first flat, then creased
_ENDING = 0.3  # the least fraction of a rim at which the surface must end
_RIM_POINTS = 150


class _Gap(NamedTuple):
    """An empty ball beside an edge of the surface, with the surface's normal and spacing there."""

    centre: np.ndarray
    normal: np.ndarray
    radius: float
    spacing: float

    @property
    def window(self) -> float:
        return 2.2 * self.radius + 2.5 * self.spacing


def fit_hole_filling(before: np.ndarray, added: np.ndarray, size: float, scale: float) -> Step:
    """`before` and `added` are in the unit ball, whose radius is `size` in the prompt's lengths."""
    widest = float(np.quantile(nearest(before, added)[0], 0.99))
    method = "on the prompt's own holes, from which only their greatest width was taken"
    refusal = (
        "The after adds a region that is no small hole in the before. The model fills holes that "
        "points surround, and does not invent what was never scanned."
    )
    if widest > _LARGEST_HOLE:
        return Step("adds nothing", unchanged, lambda: 0.0, method, refusal)
    widest *= 1.6

    def apply(draft: Draft) -> Draft:
        draft = draft.as_cloud(_MESH_SAMPLES)
        points = draft.shape.points
        new = fill_holes(points, widest * size * scale)
        check_size(len(points) + len(new))
        rows = np.r_[np.arange(len(points)), nearest(points, new)[1][:, 0]]
        return draft.rebuilt(np.r_[points, new], rows, np.arange(len(rows)) >= len(points))

    # Distances to the other cloud, in both directions, beyond what any two samplings have.
    new, allowed = fill_holes(before, widest), point_spacing(before)
    was, now = (
        (nearest(cloud, added)[0] - allowed).clip(0).sum() for cloud in (before, np.r_[before, new])
    )
    astray = (nearest(np.r_[before, added], new)[0][:, 0] - allowed).clip(0)
    elsewhere = nearest(added, new)[0][:, 0] > widest
    trust = skill(now + astray[~elsewhere].sum(), was) if was else 0.0
    caution = ""
    if astray[elsewhere].sum() > 0.3 * was:
        caution = "It also fills gaps of the kind that the prompt leaves open, such as shadows."
    summary = f"fills holes up to {2 * widest * size * scale:.2g} wide"
    refusal = refusal if trust < LOST_UNDER else ""
    return Step(summary, apply, lambda: trust, method, refusal, caution)


def fill_holes(points: np.ndarray, widest: float) -> np.ndarray:
    """New points (M, 3) for the holes in which no empty circle has a radius over `widest`."""
    filled = [np.empty((0, 3))]
    if len(points) < 30:
        return filled[0]
    tree = build_tree(points)
    gaps = sorted(_gaps(tree, widest), key=lambda gap: -gap.radius)
    places = build_tree(np.array([gap.centre for gap in gaps]).reshape(-1, 3))
    done, cubes = np.zeros(len(gaps), bool), set[tuple[int, ...]]()
    side = 1.5 * point_spacing(points)
    for index, gap in enumerate(gaps):
        if done[index]:
            continue
        report("Filling holes", index / len(gaps))
        done[places.query_ball_point(gap.centre, 0.5 * gap.radius)] = True
        patches = (_fill(tree, gap, widest, cone) for cone in _CONES)
        if (new := next((patch for patch in patches if patch is not None), None)) is None:
            continue
        # A hole can be found from several of its sides.
        own = list(map(tuple, np.floor(new / side).astype(np.int64).tolist()))
        if np.mean([cube in cubes for cube in own]) < 0.15:
            filled.append(new)
            cubes.update(own)
        done[places.query_ball_point(new.mean(0), gap.radius + gap.spacing)] = True
    return np.concatenate(filled)


def _edges(tree: cKDTree, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For points of the cloud, the way out of their surface, its normal, and its spacing.

    The way out is about 0.8 long at a straight edge, and 0 inside the surface or at a crease.
    """
    planes = local_planes(tree, points, 16)
    outward = points - planes.centres
    outward -= planes.normals * dot(outward, planes.normals)[:, None]
    across = np.hypot(planes.spreads[:, 1], planes.spreads[:, 2]).clip(1e-300)
    flat = planes.spreads[:, 0] < 0.2 * across
    return outward * (flat / across)[:, None], planes.normals, across / 2


def _gaps(tree: cKDTree, widest: float) -> Iterator[_Gap]:
    """Places beside the surface's edges that are far from any point."""
    points, usual = tree.data, point_spacing(tree.data)
    for first in range(0, len(points), _CHUNK):
        report("Finding holes", first / len(points))
        own = points[first : first + _CHUNK]
        outward, normals, spacings = _edges(tree, own)
        edge = length(outward) > 0.4
        own, outward, normals = own[edge], unit(outward[edge]), normals[edge]
        spacings = np.maximum(spacings[edge], usual)
        for reach in np.geomspace(2.2 * usual, max(widest, 2.2 * usual), 4):
            centres = own + reach * outward
            radii = nearest(tree, centres)[0][:, 0]
            empty = radii > np.maximum(0.8 * _SMALLEST_HOLE * spacings, 0.5 * reach)
            yield from map(_Gap, centres[empty], normals[empty], radii[empty], spacings[empty])


def _fill(tree: cKDTree, gap: _Gap, widest: float, cone: float) -> np.ndarray | None:
    """New points for the hole at `gap`, if it is a closed hole of a smooth surface."""
    sheet = _sheet(tree.data[tree.query_ball_point(gap.centre, gap.window)] - gap.centre, gap, cone)
    if sheet is None:
        return None
    local, axes = sheet
    if (hole := _grid_in_hole(local[:, :2], gap, widest)) is None:
        return None
    grid, spacing = hole
    rim = local[nearest(grid, local[:, :2])[0][:, 0] < 3.5 * spacing]
    rim = rim[random_indices(len(rim), _RIM_POINTS)] / spacing
    if len(rim) < 10:
        return None
    heights = RBFInterpolator(rim[:, :2], rim[:, 2], smoothing=1.0)(grid / spacing) * spacing
    new = gap.centre + np.c_[grid, heights] @ axes
    clear, rows = (column[:, 0] for column in nearest(tree, new))
    # Round a bore or a hollow the surface goes on, and round a hole it ends.
    border = tree.data[np.unique(rows)]
    ends = dot(_edges(tree, border)[0], unit(new[clear.argmax()] - border)) > 0.15
    if clear.max() < 0.85 * _SMALLEST_HOLE * spacing or ends.mean() < _ENDING:
        return None
    return new[clear > 0.6 * spacing]


def _grid_in_hole(plan: np.ndarray, gap: _Gap, widest: float) -> tuple[np.ndarray, float] | None:
    """Places (M, 2) in the hole of the points `plan` that holds the origin, and their spacing."""
    try:
        mesh = Delaunay(plan)
    except QhullError:
        return None
    corners = plan[mesh.simplices]
    # Side i lies opposite corner i, as neighbour i does.
    sides = length(np.roll(corners, 1, axis=1) - np.roll(corners, 2, axis=1))
    areas = np.abs(np.linalg.det(corners[:, 1:] - corners[:, :1])) / 2
    spacing = max(0.7 * gap.spacing, float(np.sqrt(2.6 * np.median(areas))))
    circumradii = sides.prod(1) / (4 * areas + 1e-300)
    wide = (circumradii > _WIDE_TRIANGLE * spacing) & (circumradii < 1.2 * widest)
    start = int(mesh.find_simplex(np.zeros(2)))
    if start < 0 or not wide[start]:
        return None
    # The hole spreads across long edges only, or it would leak through gaps in the sampling.
    triangle, side = np.nonzero((sides > 2.4 * spacing) & wide[:, None] & (mesh.neighbors >= 0))
    pieces = connected_labels(len(areas), triangle, mesh.neighbors[triangle, side])
    steps = np.arange(-gap.window, gap.window, spacing)
    grid = np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)
    grid = grid[np.r_[pieces == pieces[start], False][mesh.find_simplex(grid)]]
    if not (near := length(grid) < gap.radius + spacing).any():
        return None
    clear = nearest(plan, grid)[0][:, 0]
    middle, depth = grid[(clear * near).argmax()], clear[near].max()
    ring = (plan - middle)[length(plan - middle) < 1.5 * depth + 2 * spacing]
    angles = np.sort(np.arctan2(*ring.T))
    surrounded = np.diff(angles, append=angles[0] + 2 * np.pi).max() < _WIDEST_OPENING
    if not (surrounded and _SMALLEST_HOLE * spacing <= depth <= widest):
        return None
    return grid[(clear > 0.6 * spacing) & (length(grid - middle) < 1.5 * depth + spacing)], spacing


def _sheet(around: np.ndarray, gap: _Gap, cone: float) -> tuple[np.ndarray, np.ndarray] | None:
    """The points of the smooth sheet that passes the origin, in its own axes, and those axes."""
    on = np.abs(around @ gap.normal) < cone * length(around) + 0.3 * gap.spacing
    for _ in range(3):
        if on.sum() < 15:
            return None
        axes = principal_axes(around[on]).axes.T[::-1]
        local = around @ axes.T
        u, v = local[:, :2].T / gap.window
        basis = np.stack([np.ones_like(u), u, v, u * u, u * v, v * v], 1)
        residuals = np.abs(local[:, 2] - basis @ np.linalg.lstsq(basis[on], local[on, 2])[0])
        usual = np.median(residuals[on])
        on = residuals < 4 * usual + 0.3 * gap.spacing
    return (local[on], axes) if usual < 0.06 * gap.window and on.sum() >= 15 else None
