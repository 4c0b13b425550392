"""Isotropic remeshing of a closed surface, keeping flat faces and sharp edges.

After Botsch and Kobbelt, "A remeshing approach to multiresolution modeling", 2004.
"""

import numpy as np

from deform_studio.geometry.mesh.closest_points import ClosestPoints
from deform_studio.geometry.mesh.thin_walls import SizeField
from deform_studio.geometry.mesh.topology import drop_unused
from deform_studio.geometry.mesh.triangles import area_vectors, face_areas, offset_steps
from deform_studio.geometry.vectors import dot, length, unit
from deform_studio.meshing.remeshing.clustering import clustered_faces
from deform_studio.meshing.remeshing.operators import RemeshingState, collapse, flip, relax, split
from deform_studio.meshing.sizing import even_point_count
from deform_studio.runtime.progress import report

# Slack rises only while the surface has more points than this many times an even mesh's. So a
# simple part is kept exactly, and an intricate one loses its smallest details first.
_SLACK_AND_POINTS = (
    (0.01, 1.7),
    (0.06, 1.8),
    (0.13, 2.0),
    (0.22, 2.2),
    (0.33, 2.5),
    (0.47, 2.9),
    (0.62, np.inf),
)
_DENSE_POINTS = 100_000  # from which collapsing edge by edge takes seconds


def remesh(
    points: np.ndarray, faces: np.ndarray, size: float, grain: float, freedom: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The surface again, with edges near `size` and shorter ones round small details.

    Bumps lower than `grain` are noise. `freedom` (N,), from 0 to 1, is lowered where the surface
    must be followed more closely.
    """
    original = ClosestPoints(points, faces)
    even = even_point_count(face_areas(points, faces).sum(), size)
    if len(points) > max(_DENSE_POINTS, 20 * even) and freedom.min() == 1:
        points, faces = drop_unused(points, clustered_faces(points, faces, size / 5))
        freedom = freedom[: len(points)]
    mesh = RemeshingState(points, faces, freedom, size, grain, 0.0, np.random.default_rng(0))
    # A noisy surface is not worth following at the two tightest slacks.
    for slack, allowed in _SLACK_AND_POINTS[2:] if grain else _SLACK_AND_POINTS:
        mesh.slack = slack
        if _remesh_at_slack(mesh, original, allowed * even):
            break
    for _ in range(2):
        relax(mesh, original)
        _flip_all(mesh)
    return _fitted(mesh, original), mesh.faces


def subdivided(
    points: np.ndarray, faces: np.ndarray, size: float, size_at: SizeField
) -> tuple[np.ndarray, np.ndarray]:
    """Exactly the same surface, with no edge longer than `size_at` its middle."""
    freedom = np.ones(len(points))
    mesh = RemeshingState(points, faces, freedom, size, 0.0, 1e-6, np.random.default_rng(0))
    while split(mesh, grade=False, size_at=size_at):
        report("Refining thin walls")
        _flip_all(mesh)
    return mesh.points, mesh.faces


def _remesh_at_slack(mesh: RemeshingState, original: ClosestPoints, allowed: float) -> bool:
    """Edit the surface at its present slack. Says whether it came within `allowed` points."""
    _decimate(mesh)
    for _ in range(12):
        if len(mesh.points) > 1.3 * allowed:
            return False
        added = split(mesh, grade=True)
        _flip_all(mesh)
        _decimate(mesh)
        if added < 0.03 * len(mesh.points):
            break
    relax(mesh, original)
    _decimate(mesh)
    return len(mesh.points) <= allowed


def _decimate(mesh: RemeshingState) -> None:
    while True:
        report("Remeshing the surface")
        removed = collapse(mesh) + collapse(mesh)
        flip(mesh)
        if removed < 0.06 * len(mesh.points):
            return


def _flip_all(mesh: RemeshingState) -> None:
    for _ in range(8):
        if flip(mesh) < 0.003 * len(mesh.faces):
            return


def _fitted(mesh: RemeshingState, original: ClosestPoints) -> np.ndarray:
    """Points moved so that the faces straddle the original surface.

    Triangles with their corners on a curved surface cut it short, and would lose volume.
    """
    points, faces = mesh.points, mesh.faces
    vectors = area_vectors(points, faces)
    normals, centres = unit(vectors), points[faces].mean(axis=1)
    found, landed = original(centres)
    # Under a parabolic cap, the mean height is three quarters of the height at the centre.
    gaps = 0.75 * dot(found - centres, normals) * (dot(original.normals[landed], normals) > 0.5)
    exact = np.abs(gaps) < 1e-5 * mesh.size
    areas = length(vectors)
    # Faces that already lie on the original hold their points, so flat faces stay flat.
    weights = areas * np.where(exact, 1e6, 1)
    steps = offset_steps(points, faces, gaps * ~exact, weights, damping=0.03 * areas)
    steps *= mesh.freedom[:, None]
    turned = dot(unit(area_vectors(points + steps, faces)), normals) < 0.9
    steps[faces[turned]] = 0
    return points + steps
