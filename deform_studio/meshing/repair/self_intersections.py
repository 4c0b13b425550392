"""Remeshing a closed surface into one without self-intersections, as TetGen needs."""

import numpy as np

from deform_studio.geometry.cloud.neighbours import build_tree, nearest
from deform_studio.geometry.distances import distances_to
from deform_studio.geometry.mesh.intersections import intersecting_faces
from deform_studio.geometry.mesh.topology import connected_labels, piece_labels
from deform_studio.geometry.mesh.triangles import (
    cover,
    enclosed_volumes,
    face_areas,
    is_closed,
    offset_steps,
)
from deform_studio.meshing.messages import Unmeshable
from deform_studio.meshing.remeshing.isotropic import remesh
from deform_studio.meshing.repair.shells import cut_and_patch
from deform_studio.meshing.sizing import Sizing
from deform_studio.runtime.progress import report

_NUDGES = (0.005, -0.005, 0.015, -0.015, 0.04, -0.04, 0.04, -0.04)  # outward, in element sizes
_MOST_CROSSING = 0.04  # of the area: more than this is not a matter of spots

Mesh = tuple[np.ndarray, np.ndarray]


def remesh_without_intersections(
    points: np.ndarray, faces: np.ndarray, size: float, grain: float, sizing: Sizing
) -> tuple[Mesh, bool]:
    """The remeshed surface, and whether spots of it had to be repaired."""
    freedom = np.ones(len(points))
    faults = None
    for attempt in range(3):
        remeshed = remesh(points, faces, size, grain, freedom)
        sizing.check_points(len(remeshed[0]))
        if not is_closed(remeshed[1]):
            break
        if not (crossing := intersecting_faces(*remeshed)).any():
            return remeshed, False
        if faults is None and not grain:
            faulty_faces = faces[intersecting_faces(points, faces, touch=-1e-7)]
            faults = cover(points, faulty_faces, size / 2)[0]
        # A faultless surface is remeshed more closely before any of it is altered.
        faultless = faults is not None and not len(faults)
        if (attempt or not faultless) and (repaired := _repaired(*remeshed, crossing, size)):
            return repaired, True
        # Crossings away from the original's own come from coarsening a thin wall or a slit.
        spots = remeshed[0][remeshed[1][crossing]].mean(axis=1)
        ours = spots if faults is None or faultless else spots[distances_to(faults, spots) > size]
        if len(ours) < 0.3 * len(spots):
            break
        places, face = cover(points, faces, size)
        freedom[faces[face[distances_to(ours, places) < 1.5 * size]]] *= 0.1
    raise Unmeshable("passes through itself")


def _repaired(
    points: np.ndarray, faces: np.ndarray, crossing: np.ndarray, size: float
) -> Mesh | None:
    """The surface with its crossings pushed apart or cut out, if that changes little."""
    areas, volume = face_areas(points, faces), enclosed_volumes(points, faces).sum()
    pieces = piece_labels(len(points), faces).max()
    if areas[crossing].sum() > _MOST_CROSSING * areas.sum():
        return None
    for _ in range(3):
        report("Untangling the surface")
        points, crossing = _nudged(points, faces, crossing, size)
        if crossing.any():
            if not (patched := cut_and_patch(points, faces, crossing)):
                return None
            points, faces = patched
            crossing = intersecting_faces(points, faces)
        if not crossing.any():
            whole = piece_labels(len(points), faces).max() == pieces
            change = abs(enclosed_volumes(points, faces).sum() / volume - 1)
            return (points, faces) if whole and change < 0.003 else None
    return None


def _nudged(
    points: np.ndarray, faces: np.ndarray, crossing: np.ndarray, size: float
) -> tuple[np.ndarray, np.ndarray]:
    """Thicken walls and widen slits a little, spot by spot, wherever that parts their sides."""
    outward = np.clip(offset_steps(points, faces, size, damping=0.05), -2 * size, 2 * size)
    for nudge in _NUDGES:
        if not crossing.any():
            break
        rows = np.unique(faces[crossing])
        tree = build_tree(points[rows])
        spot = connected_labels(len(rows), *tree.query_pairs(size, output_type="ndarray").T)
        moved = points.copy()
        moved[rows] += nudge * outward[rows]
        before, after = (
            np.bincount(spot[nearest(tree, points[faces[found, 0]])[1][:, 0]], minlength=len(rows))
            for found in (crossing, intersecting_faces(moved, faces))
        )
        if len(unhelped := rows[(after >= before)[spot]]) < len(rows):
            moved[unhelped] = points[unhelped]
            points, crossing = moved, intersecting_faces(moved, faces)
    return points, crossing
