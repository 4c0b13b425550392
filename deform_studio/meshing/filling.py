"""From a closed surface to tetrahedra: remesh it, make sure that it is untangled, and fill it."""

import numpy as np

from deform_studio.geometry.distances import distances_to
from deform_studio.geometry.shapes import TET_EDGES, Solid
from deform_studio.geometry.topology import drop_unused, piece_labels
from deform_studio.meshing.bodies import void_seeds
from deform_studio.meshing.crossings import crossing_faces
from deform_studio.meshing.mending import cut_and_patch
from deform_studio.meshing.remesh import remesh
from deform_studio.meshing.sizing import Sizing, largest_tet_volume
from deform_studio.meshing.tetgen_call import call_tetgen
from deform_studio.meshing.triangles import cover, dot, enclosed_volumes, face_areas, is_closed
from deform_studio.meshing.wording import Unmeshable
from deform_studio.runtime.child import ChildFailed, run_in_child
from deform_studio.runtime.progress import report

_FLAT_TET = 1e-4  # a quality, where a regular tetrahedron has 1
_TETGEN_TRIES = (
    {"nobisect": True, "minratio": 1.5, "mindihedral": 15, "optmaxdihedral": 160},
    {"nobisect": True, "minratio": 1.8, "mindihedral": 8, "nomergefacet": True},
    {"minratio": 2.5},
)


def fill(points: np.ndarray, faces: np.ndarray, sizing: Sizing, grain: float = 0.0) -> Solid:
    """The solid within a closed, outward surface in the unit ball, accurate to `grain`."""
    volume = enclosed_volumes(points, faces).sum()
    size = sizing.size_for(face_areas(points, faces).sum(), volume)
    skin_points, skin_faces, notes = _untangled_skin(points, faces, size, grain, sizing)
    voids = void_seeds(skin_points, skin_faces)
    solid = _tetrahedra(skin_points, skin_faces, voids, size)
    change = solid.volume / volume - 1
    if abs(change) > 0.02:
        raise Unmeshable(f"is too intricate for this detail: its volume changed by {change:+.0%}")
    facts = {"element_size": size, "voids": len(voids)}
    return Solid(solid.points, solid.tets, notes=notes, metadata=facts)


def _untangled_skin(
    points: np.ndarray, faces: np.ndarray, size: float, grain: float, sizing: Sizing
) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
    """Remesh. Where the result crosses itself, patch that spot or follow the original closer."""
    freedom = np.ones(len(points))
    faults = None
    for _ in range(4):
        skin = remesh(points, faces, size, grain, freedom)
        sizing.check_points(len(skin[0]))
        if not is_closed(skin[1]):
            break
        if not (crossing := crossing_faces(*skin)).any():
            return *skin, ()
        if faults is None:
            faults = cover(points, faces[crossing_faces(points, faces)], size / 2)[0]
        spots = skin[0][skin[1][crossing]].mean(axis=1)
        # Crossings away from the original's own faults come from coarsening a thin wall or slit.
        ours = spots[distances_to(faults, spots) > size] if len(faults) else spots
        if len(ours) < 20 and (patched := _patched(*skin, crossing)):
            note = "Repaired spots where the surface passed through itself."
            return *patched, (note,) if len(faults) else ()
        if len(ours) < 0.3 * len(spots):
            break
        close, face = cover(points, faces, size)
        freedom[faces[face[distances_to(ours, close) < 1.5 * size]]] *= 0.2
    raise Unmeshable("passes through itself")


def _patched(
    points: np.ndarray, faces: np.ndarray, crossing: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """The surface with its crossings cut out, if they are few and that changes little."""
    areas, volume = face_areas(points, faces), enclosed_volumes(points, faces).sum()
    pieces = piece_labels(len(points), faces).max()
    if areas[crossing].sum() > 0.02 * areas.sum():
        return None
    for _ in range(3):
        if not (patched := cut_and_patch(points, faces, crossing)):
            return None
        points, faces = patched
        if not (crossing := crossing_faces(points, faces)).any():
            break
    whole = piece_labels(len(points), faces).max() == pieces
    change = abs(enclosed_volumes(points, faces).sum() / volume - 1)
    return patched if whole and change < 0.003 and not crossing.any() else None


def _tetrahedra(points: np.ndarray, faces: np.ndarray, voids: np.ndarray, size: float) -> Solid:
    volume, largest = enclosed_volumes(points, faces).sum(), largest_tet_volume(size)
    limits = {
        "fixedvolume": True,
        "maxvolume": largest,
        "steinerleft": int(len(points) + 2 * volume / largest),
        "nojettison": True,
    }
    # TetGen amplifies rounding, so it sees the same digits whatever the units of the input.
    rounded = np.round(points * 2**26) / 2**26
    seconds = 30 + limits["steinerleft"] / 500
    for options in _TETGEN_TRIES:
        report("Filling with tetrahedra")
        try:
            nodes, tets = run_in_child(
                call_tetgen, rounded, faces, voids, limits | options, seconds=seconds
            )
        except (ChildFailed, RuntimeError):
            continue
        if np.array_equal(nodes[: len(points)], rounded):
            nodes[: len(points)] = points
        solid = _without_flat_tets(Solid(nodes, tets))
        if solid is not None and abs(solid.volume / volume - 1) < 1e-4:
            return solid
    raise Unmeshable("could not be filled with tetrahedra")


def tet_quality(solid: Solid) -> np.ndarray:
    """1 for a regular tetrahedron, 0 for a flat one, and negative if it is inside out."""
    ends = solid.points[solid.tets[:, TET_EDGES]]
    edges = ends[:, :, 1] - ends[:, :, 0]
    return 6 * np.sqrt(2) * solid.signed_volumes / dot(edges, edges).mean(axis=1) ** 1.5


def _without_flat_tets(solid: Solid) -> Solid | None:
    """Drop the few flat tetrahedra that lie on the surface, or where it pinches. Else fail."""
    flat = tet_quality(solid) < _FLAT_TET
    if flat.mean() > 0.003 or not np.isin(solid.tets[flat], solid.faces).any(axis=1).all():
        return None
    return Solid(*drop_unused(solid.points, solid.tets[~flat]))
