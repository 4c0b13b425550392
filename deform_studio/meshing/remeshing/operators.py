"""Edge split, edge collapse, edge flip and tangential relaxation, each made everywhere at once.

They take a closed, consistently wound surface and keep it so.
"""

from dataclasses import dataclass

import numpy as np

from deform_studio.geometry.mesh.closest_points import ClosestPoints
from deform_studio.geometry.mesh.thin_walls import SizeField
from deform_studio.geometry.mesh.topology import drop_unused
from deform_studio.geometry.mesh.triangles import (
    edge_keys,
    half_edges,
    is_among,
    repeat_counts,
    shape_quality,
    twins,
    vertex_sums,
)
from deform_studio.geometry.vectors import dot, length, unit

# Faces whose normals differ by more than this meet at a sharp edge.
SHARP_COSINE = np.cos(np.radians(37))
_GOOD, _POOR, _FLAT = 0.52, 0.41, 1e-5  # triangle qualities
_LONGEST = 1.43  # in sizes; no round ratio, so that regular parts do not sit on the threshold
_PRODUCTS = np.array([[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]])


@dataclass
class RemeshingState:
    """A surface being remeshed towards edges of length `size`.

    `slack` is the angle, in radians, by which an edit may leave the surface. Details smaller than
    `grain`, or `slack` times a fraction of `size`, may go. `freedom` scales both, point by point.
    """

    points: np.ndarray
    faces: np.ndarray
    freedom: np.ndarray
    size: float
    grain: float
    slack: float
    random: np.random.Generator

    def allowance(self, rows: np.ndarray, reach: np.ndarray | float = 0.0) -> np.ndarray:
        """How far a move over `reach` may depart from the surface, at the points `rows`."""
        least = max(self.slack * 0.13 * self.size, self.grain)
        return self.freedom[rows] * np.maximum(self.slack * reach, least)

    @property
    def finest(self) -> float:
        """Edges shorter than this are not split for the sake of a triangle's shape."""
        return self.size * min(0.13 + self.slack, 0.7)

    def face_shapes(self) -> tuple[np.ndarray, np.ndarray]:
        """Each face's normal (zero if it is too flat to have one) and quality."""
        normals, quality = shape_quality(*self.points.take(self.faces.T, axis=0))
        normals[quality < _FLAT] = 0
        return normals, quality


def split(mesh: RemeshingState, *, grade: bool, size_at: SizeField | None = None) -> int:
    """Halve long edges and, with `grade`, the longest edge of poor triangles. Returns how many."""
    start, end, _ = half_edges(mesh.faces)
    twin = twins(mesh.faces)
    ends = mesh.points[start], mesh.points[end]
    lengths = length(ends[1] - ends[0])
    marked = lengths > (size_at((ends[0] + ends[1]) / 2) if size_at else _LONGEST * mesh.size)
    # Ties go the same way whatever the rounding of the input's units.
    ranks = (lengths * mesh.random.uniform(1, 1.001, len(lengths))).reshape(-1, 3)
    if grade:
        poor = np.flatnonzero(mesh.face_shapes()[1] < _POOR)
        longest = 3 * poor + ranks[poor].argmax(axis=1)
        marked[longest[lengths[longest] > mesh.finest]] = True
    chosen = np.flatnonzero((marked | marked[twin]) & (start < end))
    middles = np.full(len(start), -1)
    middles[chosen] = middles[twin[chosen]] = len(mesh.points) + np.arange(len(chosen))
    a, b = start[chosen], end[chosen]
    mesh.points = np.vstack([mesh.points, (mesh.points[a] + mesh.points[b]) / 2])
    mesh.freedom = np.r_[mesh.freedom, np.minimum(mesh.freedom[a], mesh.freedom[b])]
    mesh.faces = _bisected(mesh.faces, middles.reshape(-1, 3), ranks)
    return len(chosen)


def _bisected(faces: np.ndarray, middles: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Cut faces at the points `middles` (F, 3) of their edges, longest edge first."""
    whole = middles.max(axis=1) < 0
    if whole.all():
        return faces
    first = np.where(middles >= 0, ranks, -1)[~whole].argmax(axis=1)
    turned = (np.flatnonzero(~whole)[:, None], (first[:, None] + np.arange(3)) % 3)
    (a, b, c), (m, on_bc, on_ca) = faces[turned].T, middles[turned].T
    none = np.full(len(m), -1)
    halves = np.r_[np.c_[a, m, c], np.c_[m, b, c]]
    remaining = np.r_[np.c_[none, none, on_ca], np.c_[none, on_bc, none]]
    return np.r_[faces[whole], _bisected(halves, remaining, np.ones(halves.shape))]


def collapse(mesh: RemeshingState) -> int:
    """Merge points into a neighbour where the shape and the triangles allow. Returns how many."""
    points, count = mesh.points, len(mesh.points)
    start, end, apex = half_edges(mesh.faces)
    twin = twins(mesh.faces)
    normals, quality = mesh.face_shapes()
    target, cost = _collapse_targets(mesh, normals, twin)

    # Each half-edge out of a moving point stands for the face that it belongs to.
    moving = np.flatnonzero(target[start] >= 0)
    worst = np.ones(count)
    np.minimum.at(worst, start[moving], quality[moving // 3])
    goal = target[start[moving]]
    kept = moving[(end[moving] != goal) & (apex[moving] != goal)]
    source = start[kept]
    a, b, c = (points.take(rows, axis=0) for rows in (target[source], end[kept], apex[kept]))
    new_normals, new_quality = shape_quality(a, b, c)
    reach = length(b - a)
    old_normals = normals.take(kept // 3, axis=0)
    sound = (
        (new_quality >= np.minimum(_GOOD, 0.93 * worst[source]))
        | ((np.maximum(reach, length(c - a)) < mesh.finest) & (new_quality > 0.21))
    ) & ((dot(new_normals, old_normals) > 0.6) | (quality[kept // 3] < _FLAT))
    sound &= reach <= np.maximum(_LONGEST * mesh.size, 1.01 * length(b - points[source]))
    cost[source[~sound]] = np.inf

    # A collapse draws edges from its target, and none of them may exist already.
    drawn = kept[(apex[twin[kept]] != target[source]) & (cost[source] < np.inf)]
    new_edges = edge_keys(target[start[drawn]], end[drawn])
    cost[start[drawn[is_among(new_edges, np.sort(edge_keys(start, end)))]]] = np.inf
    chosen = _independent(cost, start, end)
    active = chosen[start[drawn]]
    chosen[start[drawn[active][repeat_counts(new_edges[active]) > 1]]] = False
    # The two points beside a collapsed edge each lose an edge, and must keep three.
    edges = moving[chosen[start[moving]] & (end[moving] == goal)]
    beside = np.c_[apex[edges], apex[twin[edges]]]
    left = np.bincount(start, minlength=count) - np.bincount(beside.ravel(), minlength=count)
    chosen[start[edges[(left[beside] < 3).any(axis=1)]]] = False

    faces = np.where(chosen, target, np.arange(count))[mesh.faces]
    faces = faces[(faces != faces[:, [1, 2, 0]]).all(axis=1)]
    mesh.points, mesh.faces = drop_unused(points, faces)
    mesh.freedom = mesh.freedom[~chosen]
    return int(chosen.sum())


def _collapse_targets(
    mesh: RemeshingState, normals: np.ndarray, twin: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each point, a near neighbour that it could harmlessly join (or -1), and the cost."""
    count = len(mesh.points)
    start, end, _ = half_edges(mesh.faces)
    steps = mesh.points.take(end, axis=0) - mesh.points.take(start, axis=0)
    lengths = length(steps)
    sharp = _is_sharp(np.repeat(normals, 3, axis=0), normals.take(twin // 3, axis=0))
    creases = np.bincount(start[sharp], minlength=count)[start]
    # A point on a sharp edge may only slide along it, and a corner stays.
    in_line = (creases < 2) | (sharp & (creases == 2))
    rows = np.flatnonzero(
        (lengths < 0.83 * mesh.size)
        & (in_line | (lengths < mesh.allowance(start) + 3 * mesh.grain))
    )
    source, lengths = start[rows], lengths[rows]
    departure = _quadric_error(mesh, normals, source, steps.take(rows, axis=0))
    strain = departure / mesh.allowance(source, lengths)
    # Chance breaks ties, and lets a point whose first choice is unsound try another next time.
    costs = lengths * (1 + strain) * mesh.random.uniform(1, 1.8, len(start))[rows]
    costs[strain > 1] = np.inf
    cost = np.full(count, np.inf)
    np.minimum.at(cost, source, costs)
    best = (costs == cost[source]) & (strain <= 1)
    target = np.full(count, -1)
    target[source[best]] = end[rows[best]]
    return target, cost


def flip(mesh: RemeshingState) -> int:
    """Turn edges towards a Delaunay triangulation where that keeps the shape. Returns how many."""
    points = mesh.points
    start, end, apex = half_edges(mesh.faces)
    twin = twins(mesh.faces)
    corners = points.take(mesh.faces, axis=0)
    sides = corners[:, [1, 2, 0]] - corners
    twice_area = np.maximum(length(np.cross(sides[:, 0], sides[:, 1])), 1e-30)
    cotangents = (-dot(sides[:, [1, 2, 0]], sides[:, [2, 0, 1]]) / twice_area[:, None]).ravel()
    edges = np.flatnonzero((start < end) & (cotangents + cotangents[twin] < -0.03))

    quad = np.array([start[edges], end[edges], apex[edges], apex[twin[edges]]])
    a, b, c, d = points[quad]
    facing = unit(np.cross(b - a, c - d))
    gap = np.abs(dot(facing, c - a))
    heights = twice_area[[edges // 3, twin[edges] // 3]] / np.maximum(length(b - a), 1e-30)
    (left, left_quality), (right, right_quality) = shape_quality(a, b, c), shape_quality(b, a, d)
    (near, near_quality), (far, far_quality) = shape_quality(a, d, c), shape_quality(d, b, c)
    lowest = heights.min(axis=0)
    sound = gap <= mesh.allowance(quad, 2 * lowest).min(axis=0) / 4
    sound &= ~_is_sharp(left, right) | (lowest < mesh.allowance(quad[0]) / 4)
    sound &= np.minimum(near_quality, far_quality) > np.minimum(left_quality, right_quality) / 2
    sound &= np.minimum(dot(near, facing), dot(far, facing)) > 0.7
    new_edges = edge_keys(quad[2], quad[3])
    sound &= ~is_among(new_edges, np.sort(edge_keys(start, end))) & (repeat_counts(new_edges) == 1)

    # Of the edges that want one face, the last in a random order has it.
    order = mesh.random.permutation(np.flatnonzero(sound))
    pairs = np.c_[edges[order], twin[edges[order]]] // 3
    owner = np.full(len(mesh.faces), -1)
    np.maximum.at(owner, pairs, np.arange(len(order))[:, None])
    won = (owner[pairs] == np.arange(len(order))[:, None]).all(axis=1)
    mesh.faces = mesh.faces.copy()
    mesh.faces[pairs[won, 0]] = quad[[0, 3, 2]].T[order[won]]
    mesh.faces[pairs[won, 1]] = quad[[3, 1, 2]].T[order[won]]
    return int(won.sum())


def relax(mesh: RemeshingState, original: ClosestPoints) -> None:
    """Slide points towards the middle of their neighbours, staying on the `original` surface."""
    points, faces, count = mesh.points, mesh.faces, len(mesh.points)
    normals, quality = mesh.face_shapes()
    a, b, c = points[faces.T]
    areas = length(np.cross(b - a, c - a))[:, None] + 1e-30
    # Weighting by the root of the area evens out the triangles, but leaves them graded.
    weights = np.sqrt(areas)
    sums = vertex_sums(faces, np.c_[weights * (a + b + c) / 3, weights, areas * normals], count)
    up = unit(sums[:, 4:])
    steps = sums[:, :3] / sums[:, 3:4] - points
    steps -= up * dot(steps, up)[:, None]
    rows = np.arange(count)
    departure = _quadric_error(mesh, normals, rows, steps)
    steps[departure > mesh.slack * mesh.freedom * length(steps)] = 0
    start, _, _ = half_edges(faces)
    steps[start[_is_sharp(np.repeat(normals, 3, axis=0), normals[twins(faces) // 3])]] = 0

    moved = points + steps
    curved = np.flatnonzero(steps.any(axis=1) & (departure > 1e-6 * mesh.size))
    moved[curved], landed = original(moved[curved])
    # In a thin wall, the closest point may be on the far side.
    astray = curved[dot(original.normals[landed], up[curved]) < 0.5]
    while True:
        moved[astray] = points[astray]
        new_normals, new_quality = shape_quality(*moved[faces.T])
        worsened = (new_quality < 0.9 * np.minimum(quality, _GOOD)) | _is_sharp(
            normals, new_normals
        )
        astray = faces[worsened].ravel()
        if (moved[astray] == points[astray]).all():
            break
    mesh.points = moved


def _quadric_error(
    mesh: RemeshingState, normals: np.ndarray, rows: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """How far each step from the points `rows` leaves the planes of the faces round its point.

    This is the quadric error metric of Garland and Heckbert, 1997.
    """
    i, j = _PRODUCTS
    quadrics = vertex_sums(mesh.faces, normals[:, i] * normals[:, j], len(mesh.points))
    quadrics[:, 3:] *= 2
    squares = dot(quadrics.take(rows, axis=0), steps[:, i] * steps[:, j])
    return np.sqrt(np.maximum(squares, 0) / 3)


def _is_sharp(normals: np.ndarray, others: np.ndarray) -> np.ndarray:
    cosines = dot(normals, others)
    missing = (dot(normals, normals) == 0) | (dot(others, others) == 0)
    return (cosines < SHARP_COSINE) & ~missing


def _independent(cost: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Cheap points of finite cost, no two of them neighbours."""
    cost, chosen = cost.copy(), np.zeros(len(cost), dtype=bool)
    for _ in range(4):
        running = cost < np.inf
        rivals = running[start] & running[end]
        start, end = start[rivals], end[rivals]
        running[start[cost[end] <= cost[start]]] = False
        chosen |= running
        cost[running] = cost[end[running[start]]] = np.inf
    return chosen
