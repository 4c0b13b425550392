"""From a closed surface to tetrahedra: remesh it, and fill it by constrained Delaunay refinement.

The filling is TetGen's (Si, "TetGen, a Delaunay-based quality tetrahedral mesh generator", 2015).
"""

import numpy as np

from deform_studio.geometry.mesh.intersections import intersecting_faces
from deform_studio.geometry.mesh.thin_walls import unlocking_sizes
from deform_studio.geometry.mesh.topology import drop_unused
from deform_studio.geometry.mesh.triangles import enclosed_volumes, face_areas
from deform_studio.geometry.shapes import TET_EDGES, Solid
from deform_studio.geometry.vectors import dot
from deform_studio.meshing.messages import Unmeshable
from deform_studio.meshing.remeshing.extrusion import extruded_surface
from deform_studio.meshing.remeshing.isotropic import subdivided
from deform_studio.meshing.repair.self_intersections import remesh_without_intersections
from deform_studio.meshing.repair.union import void_seeds
from deform_studio.meshing.sizing import Sizing, largest_tet_volume
from deform_studio.meshing.volume.tetgen_call import call_tetgen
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
    surface, repaired = None if grain else extruded_surface(points, faces, size), False
    if surface is None or intersecting_faces(*surface).any():
        surface, repaired = remesh_without_intersections(points, faces, size, grain, sizing)
    voids = void_seeds(*surface)
    if size_at := unlocking_sizes(*surface, most_faces=len(surface[1])):
        surface = subdivided(*surface, size, size_at)
    solid = _tetrahedra(*surface, voids, size)
    change = solid.volume / volume - 1
    if abs(change) > 0.02:
        raise Unmeshable(f"is too intricate for this detail: its volume changed by {change:+.0%}")
    notes = ["Repaired spots where the surface touched or crossed itself."] if repaired else []
    if abs(change) > 0.005:
        notes.append(
            f"The elements change the volume by {change:+.1%}. Finer ones would do better."
        )
    facts = {"element_size": size, "voids": len(voids), "untangled": repaired}
    return Solid(solid.points, solid.tets, notes=tuple(notes), metadata=facts)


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
