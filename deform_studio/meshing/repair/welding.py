"""Vertex welding: closing the cracks and T-junctions of a surface in the unit ball."""

import numpy as np

from deform_studio.geometry.cloud.neighbours import build_tree, nearest
from deform_studio.geometry.mesh.topology import connected_labels, drop_unused
from deform_studio.geometry.mesh.triangles import edge_keys, faces_on_edge, half_edges
from deform_studio.geometry.vectors import dot, length
from deform_studio.meshing.messages import counted
from deform_studio.meshing.repair.non_manifold import separate_touching_bodies
from deform_studio.runtime.progress import report

_ROUNDING = 2e-6
# Widths of cracks, and the share of the open edges that welding at that width must close. A wide
# weld that closes only a few has found the boundaries of holes, not the two sides of a crack.
_CRACKS = ((_ROUNDING, 0), (2e-5, 0), (3e-4, 0.03), (1.5e-3, 0.1), (5e-3, 0.3), (1.5e-2, 0.3))


def open_edges(faces: np.ndarray) -> np.ndarray:
    """The half-edges that no other face shares."""
    return np.flatnonzero(faces_on_edge(faces) == 1)


def weld(points: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The surface without cracks and repeated faces, and notes on what was done."""
    faces = _merged(faces, _same_place(points, faces))
    points, faces = separate_touching_bodies(points, faces)
    distinct = _distinct(faces)
    notes = []
    if len(distinct) < len(faces):
        notes.append(f"Removed {counted(len(faces) - len(distinct), 'repeated triangle')}.")
    faces, sharing = distinct, faces_on_edge(distinct)
    before = (sharing == 1).sum()
    for width, least_share in _CRACKS:
        for close_up in (_joined_points, _joined_edges):
            if not len(edges := np.flatnonzero(sharing == 1)):
                break
            report("Welding cracks")
            joined = _distinct(close_up(points, faces, edges, width))
            now = faces_on_edge(joined)
            gain = len(edges) - (now == 1).sum() - ((now > 2).sum() - (sharing > 2).sum())
            if gain > least_share * len(edges) and len(joined):
                faces, sharing = joined, now
    if (closed := before - (sharing == 1).sum()) > 0:
        notes.append(f"Welded cracks along {counted(closed, 'open edge')}.")
    return *drop_unused(points, faces), notes


def _boundary_points(faces: np.ndarray, edges: np.ndarray) -> np.ndarray:
    start, end, _ = half_edges(faces)
    return np.union1d(start[edges], end[edges])


def _same_place(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """For each point, the first at its place. Closed bodies that touch are left apart."""
    boundary = _boundary_points(faces, open_edges(faces))
    # Adding zero turns -0 into 0.
    places = (points[boundary] + 0.0).view(np.dtype((np.void, 24))).ravel()
    _, first, group = np.unique(places, return_index=True, return_inverse=True)
    rows = np.arange(len(points))
    rows[boundary] = boundary[first[group]]
    return rows


def _merged(faces: np.ndarray, rows: np.ndarray) -> np.ndarray:
    faces = rows[faces]
    return faces[(faces != faces[:, [1, 2, 0]]).all(axis=1)]


def _distinct(faces: np.ndarray) -> np.ndarray:
    corners = np.sort(faces, axis=1)
    order = np.lexsort((corners[:, 2], edge_keys(corners[:, 0], corners[:, 1])))
    repeats = order[1:][(corners[order[1:]] == corners[order[:-1]]).all(axis=1)]
    return np.delete(faces, repeats, axis=0)


def _joined_points(
    points: np.ndarray, faces: np.ndarray, edges: np.ndarray, width: float
) -> np.ndarray:
    """Merge open points that lie within `width`, and much closer than their edges are long."""
    start, end, _ = (rows[edges] for rows in half_edges(faces))
    shortest = np.full(len(points), np.inf)
    np.minimum.at(shortest, np.c_[start, end], length(points[start] - points[end])[:, None])
    boundary = _boundary_points(faces, edges)
    gaps, found = nearest(points[boundary], points[boundary], 6)
    room = 0.3 * np.minimum(shortest[boundary, None], shortest[boundary[found]])
    first, rank = np.nonzero(gaps <= np.clip(room, _ROUNDING, width))
    groups = connected_labels(len(points), boundary[first], boundary[found[first, rank]])
    return _merged(faces, np.unique(groups, return_index=True)[1][groups])


def _joined_edges(
    points: np.ndarray, faces: np.ndarray, edges: np.ndarray, width: float
) -> np.ndarray:
    """Cut open edges at the open points that lie along them, which closes T-junctions."""
    for _ in range(8):
        start, end, apex = (rows[edges, None] for rows in half_edges(faces))
        boundary = _boundary_points(faces, edges)
        along = points[end] - points[start]
        middles = (points[start] + along / 2)[:, 0]
        rows = boundary[nearest(build_tree(points[boundary]), middles, 6)[1]]
        offsets = points[rows] - points[start]
        share = dot(offsets, along) / np.maximum(dot(along, along), 1e-30)
        aside = length(offsets - share[..., None] * along)
        room = 0.1 * np.minimum(share, 1 - share) * length(along)
        on_edge = (aside < np.minimum(width, room)) & (rows != apex) & (rows != end)
        cut = np.flatnonzero(on_edge.any(axis=1))
        cut = cut[np.unique(edges[cut] // 3, return_index=True)[1]]
        if not len(cut):
            break
        middle = rows[cut, on_edge[cut].argmax(axis=1)]
        halves = np.c_[start[cut], middle, apex[cut]], np.c_[middle, end[cut], apex[cut]]
        faces = np.vstack([np.delete(faces, edges[cut] // 3, axis=0), *halves])
        edges = open_edges(faces)
        if not len(edges):
            break
    return faces
