"""From a closed surface to tetrahedra: remesh it, make sure that it is untangled, and fill it."""

import numpy as np

from deform_studio.geometry.neighbours import nearest
from deform_studio.geometry.shapes import TET_EDGES, Solid
from deform_studio.geometry.topology import drop_unused
from deform_studio.meshing.bodies import void_seeds
from deform_studio.meshing.crossings import crossing_faces
from deform_studio.meshing.mending import cut_and_patch
from deform_studio.meshing.remesh import remesh
from deform_studio.meshing.sizing import Sizing, largest_tet_volume
from deform_studio.meshing.tetgen_call import call_tetgen
from deform_studio.meshing.triangles import dot, enclosed_volumes, face_areas, is_closed
from deform_studio.meshing.wording import Unmeshable
from deform_studio.runtime.child import ChildFailed, run_in_child
from deform_studio.runtime.progress import report

_FLAT_TET = 1e-4  # a quality, where a regular tetrahedron has 1
_TETGEN_TRIES = (
    {"nobisect": True, "minratio": 1.5, "mindihedral": 15, "optmaxdihedral": 160},
    {"nobisect": True, "minratio": 1.8, "mindihedral": 8, "nomergefacet": True},
    {"minratio": 2.5},
)


def fill(points: np.ndarray, faces: np.ndarray, sizing: Sizing) -> Solid:
    """The solid within a closed, outward surface in the unit ball."""
    volume = enclosed_volumes(points, faces).sum()
    size = sizing.size_for(face_areas(points, faces).sum(), volume)
    skin_points, skin_faces, notes = _untangled_skin(points, faces, size, sizing)
    solid = _tetrahedra(skin_points, skin_faces, size)
    change = solid.volume / volume - 1
    if abs(change) > 0.02:
        raise Unmeshable(f"is too intricate for this detail: its volume changed by {change:+.0%}")
    facts = {"element_size": size, "volume_change": float(change)}
    return Solid(solid.points, solid.tets, notes=notes, metadata=facts)


def _untangled_skin(
    points: np.ndarray, faces: np.ndarray, size: float, sizing: Sizing
) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
    """Remesh. Where the result crosses itself, patch that spot or follow the original closer."""
    freedom = np.ones(len(points))
    for attempt in range(3):
        skin = remesh(points, faces, size, freedom)
        sizing.check_points(len(skin[0]))
        crossing = crossing_faces(*skin)
        if not crossing.any() and is_closed(skin[1]):
            return *skin, ()
        tangled = attempt == 0 and bool(crossing_faces(points, faces).any())
        if patched := _patched(*skin, crossing, size, most=0.02 if tangled else 0.005):
            return *patched, ("Repaired spots where the surface passed through itself.",) * tangled
        if tangled or not crossing.any():
            break
        spots = skin[0][skin[1][crossing]].mean(axis=1)
        freedom[nearest(spots, points)[0][:, 0] < 1.5 * size] *= 0.25
    raise Unmeshable("passes through itself")


def _patched(
    points: np.ndarray, faces: np.ndarray, crossing: np.ndarray, size: float, most: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """The surface with its crossings cut out, if they are under the share `most` of its area."""
    areas, volume = face_areas(points, faces), enclosed_volumes(points, faces).sum()
    if areas[crossing].sum() > most * areas.sum():
        return None
    for _ in range(3):
        if not (patched := cut_and_patch(points, faces, crossing)):
            return None
        points, faces = patched
        if not (crossing := crossing_faces(points, faces)).any():
            break
    if crossing.any() or abs(enclosed_volumes(points, faces).sum() / volume - 1) > 0.003:
        return None
    return points, faces


def _tetrahedra(points: np.ndarray, faces: np.ndarray, size: float) -> Solid:
    volume, largest = enclosed_volumes(points, faces).sum(), largest_tet_volume(size)
    limits = {
        "fixedvolume": True,
        "maxvolume": largest,
        "steinerleft": int(len(points) + 2 * volume / largest),
        "nojettison": True,
    }
    # TetGen amplifies rounding, so it sees the same digits whatever the units of the input.
    rounded = np.round(points * 2**26) / 2**26
    request = rounded, faces, void_seeds(points, faces)
    for options in _TETGEN_TRIES:
        report("Filling with tetrahedra")
        try:
            nodes, tets = run_in_child(
                call_tetgen, *request, limits | options, seconds=30 + limits["steinerleft"] / 500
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
    """Peel off flat tetrahedra that lie on the surface. Fails if there are any inside."""
    flat = tet_quality(solid) < _FLAT_TET
    if not flat.any():
        return solid
    peeled = Solid(*drop_unused(solid.points, solid.tets[~flat]))
    return peeled if len(peeled.faces) <= len(solid.faces) else None
