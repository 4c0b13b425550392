"""`align`: laying one scan on another, or on a mesh."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from deform_studio.geometry.cloud.neighbours import build_tree, nearest
from deform_studio.geometry.cloud.normals import local_planes
from deform_studio.geometry.cloud.pca import principal_axes
from deform_studio.geometry.georeference import SYSTEM, AnyShape, LocalMetres
from deform_studio.geometry.mesh.closest_points import ClosestPoints
from deform_studio.geometry.registration.evidence import weigh
from deform_studio.geometry.registration.icp import Closest, icp, polish
from deform_studio.geometry.registration.kabsch import kabsch, nearest_rotation
from deform_studio.geometry.registration.poses import pose_of, transform, transformed, translation
from deform_studio.geometry.registration.scan import Scan, measured_points
from deform_studio.geometry.registration.search import UnsureAlignment, search
from deform_studio.geometry.sampling import random_indices
from deform_studio.geometry.shapes import UP, Cloud, Shape, Solid, Surface, as_points, as_shape
from deform_studio.geometry.splats import is_splats, transformed_splats
from deform_studio.geometry.units import UNIT, unit_ratio
from deform_studio.geometry.vectors import dot, length
from deform_studio.runtime.errors import InputError
from deform_studio.runtime.progress import report

# Metadata about a shape's coordinates, which it trades for those of the shape that it is laid on.
_OF_COORDINATES = (UNIT, UP, SYSTEM)
_NO_LONGER_TRUE = (*_OF_COORDINATES, "viewpoint", "las", "on_table", "scan_matrices", "rms")
_POLISHED_POINTS = 8000
_LEAST_OVERLAP = 0.05


@dataclass(frozen=True, eq=False)
class Alignment:
    """`shape` is the moving shape, laid on the fixed one by `matrix` (4, 4), which acts on columns.

    `overlap` is the fraction of it that lies on the fixed shape, and `rms` is how far that part is
    from the fixed surface, in the fixed shape's unit.
    """

    matrix: np.ndarray
    shape: Shape
    rms: float
    overlap: float

    def describe(self) -> str:
        return f"{self.overlap:.0%} overlaps, with an RMS distance of {self.rms:.3g}"


def align(
    moving: Shape | ArrayLike,
    fixed: Shape | ArrayLike,
    *,
    pairs: tuple[ArrayLike, ArrayLike] | None = None,
    start: ArrayLike | None = None,
) -> Alignment:
    """Lay a scan on another that it partly overlaps, or on a mesh, from any pose.

    A fit that is doubtful, or no better than another, raises `InputError`. Then give `pairs`: three
    or more places on `moving`, and the same places on `fixed`. Or give a rough matrix to `start`
    from, such as `np.eye(4)` for scans that are nearly in place.
    """
    moving, given = as_shape(moving, "The moving shape"), as_shape(fixed, "The fixed shape")
    local = LocalMetres.around(given)
    if pairs is not None:
        pairs = _entered_pairs(pairs, moving, given)
    fixed = local.enter(given)
    moving, scaling = in_unit_of(local.near(moving).enter(moving), fixed)
    report("Measuring the scans")
    source, target = Scan.of(moving), Scan.of(fixed)
    enter, leave = translation(-source.centre), translation(target.centre)
    if pairs is None and start is None:
        report("Searching for the pose")
        match = search(source, target)
        match.check(moving.name or "The scan", fixed.name or "the other")
        pose = match.pose
    else:
        ratio = scaling[0, 0]
        rough = _checked_matrix(start, ratio) if pairs is None else _pose_from_pairs(pairs, ratio)
        pose = _refined(source, target, np.linalg.solve(leave, rough) @ np.linalg.inv(enter))

    report("Refining the fit")
    points = measured_points(moving)
    points = points[random_indices(len(points), _POLISHED_POINTS)] - source.centre
    closest = _closest_on(fixed, target.centre)
    reach = 1.5 * max(source.spacing, target.spacing)
    pose = polish(points, closest, pose, reach)
    heights = _heights_in_overlap(transform(pose, points), closest, reach)
    if weigh(source, target, pose[None], 3000).overlap[0] < _LEAST_OVERLAP:
        raise UnsureAlignment(
            "In that pose, the shapes hardly touch. "
            "Check that both show the same places, at the same scale."
        )
    matrix = leave @ pose @ enter
    shape = local.leave(in_coordinates_of(transformed(moving, matrix), fixed))
    rms = float(np.sqrt(np.mean(heights**2))) if len(heights) else reach
    fit = Alignment(matrix @ scaling, shape, rms, len(heights) / len(points))
    note = f"Aligned with {fixed.name or 'the other shape'}: {fit.describe()}."
    return replace(fit, shape=replace(shape, notes=(*shape.notes, note)))


def in_unit_of(shape: Shape, other: Shape) -> tuple[Shape, np.ndarray]:
    """The shape in the other's unit, where both state one, and the matrix that scaled it."""
    ratio = unit_ratio(shape.metadata, other.metadata)
    if is_splats(shape):
        shape = shape.with_fields(**transformed_splats(shape, ratio * np.eye(3)))
    return replace(shape, points=ratio * shape.points), np.diag([ratio, ratio, ratio, 1])


def in_coordinates_of(shape: AnyShape, other: Shape) -> AnyShape:
    """A shape that was laid on another, with that one's unit, up axis and coordinate system."""
    kept = {key: value for key, value in shape.metadata.items() if key not in _NO_LONGER_TRUE}
    taken = {key: value for key, value in other.metadata.items() if key in _OF_COORDINATES}
    unit = {UNIT: shape.metadata[UNIT]} if UNIT in shape.metadata else {}
    return replace(shape, metadata=kept | unit | taken)


def _refined(source: Scan, target: Scan, pose: np.ndarray) -> np.ndarray:
    spacing = max(source.spacing, target.spacing)
    widest = max(0.25 * min(source.radius, target.radius), 2 * spacing)
    # Either scan may be inside out. Trying both keeps a thin wall's front off its back.
    sides = np.array([1, -1] if source.oriented and target.oriented else [0])
    poses = np.tile(pose, (len(sides), 1, 1))
    poses = icp(source, target, poses, 3000, np.geomspace(widest, spacing, 20), sides)
    return poses[weigh(source, target, poses, 3000).log_odds.argmax()]


def _entered_pairs(
    pairs: tuple[ArrayLike, ArrayLike], moving: Shape, fixed: Shape
) -> tuple[np.ndarray, np.ndarray]:
    if len(pairs) != 2:
        raise InputError("Give two lists of places: on the moving shape, then on the fixed one.")
    ours, theirs = (Cloud(as_points(places, "The picked places")) for places in pairs)
    local = LocalMetres.around(fixed)
    return local.near(moving).enter(ours).points, local.enter(theirs).points


def _pose_from_pairs(pairs: tuple[ArrayLike, ArrayLike], ratio: float) -> np.ndarray:
    ours, theirs = ratio * np.asarray(pairs[0]), np.asarray(pairs[1])
    if len(ours) != len(theirs) or len(ours) < 3:
        raise InputError(
            f"Pick three or more places on each shape, as many on both, not {len(ours)} and "
            f"{len(theirs)}."
        )
    variances = principal_axes(ours).variances
    if variances[1] <= 0.002 * variances[2]:
        raise InputError("The picked places lie on one line. Pick three that make a wide triangle.")
    rotation, shift = kabsch(ours, theirs)
    if length(ours @ rotation + shift - theirs).max() > 0.25 * np.sqrt(variances.sum()):
        raise InputError(
            "The picked places are not the same distances apart on both shapes. Pick them in the "
            "same order, and check that the shapes have the same scale."
        )
    return pose_of(rotation.T, shift)


def _checked_matrix(start: ArrayLike | None, ratio: float) -> np.ndarray:
    """The start may hold the `ratio` of the two units, as an alignment's own matrix does."""
    matrix = np.asarray(start, dtype=float)
    if matrix.shape != (4, 4) or not np.isfinite(matrix).all():
        raise InputError(f"The start must be a finite matrix of shape (4, 4), not {matrix.shape}.")
    rotation = nearest_rotation(matrix[:3, :3])
    if all(np.abs(rotation - matrix[:3, :3] / scale).max() > 1e-3 for scale in (1, ratio)):
        raise InputError("The start must only turn and shift, but it scales, shears or mirrors.")
    return pose_of(rotation, matrix[:3, 3])


def _closest_on(shape: Shape, centre: np.ndarray) -> Closest:
    """Finds places on a shape from which `centre` was taken off."""
    if isinstance(shape, Surface | Solid):
        mesh = ClosestPoints(shape.points - centre, shape.faces)

        def on_mesh(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            found, faces = mesh(points)
            return found, mesh.normals[faces]

        return on_mesh
    tree = build_tree(measured_points(shape) - centre)
    normals = np.full_like(tree.data, np.nan)

    def on_cloud(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        partners = nearest(tree, points)[1][:, 0]
        if len(new := np.unique(partners[np.isnan(normals[partners, 0])])):
            normals[new] = local_planes(tree, tree.data[new], 24).normals
        return tree.data[partners], normals[partners]

    return on_cloud


def _heights_in_overlap(points: np.ndarray, closest: Closest, reach: float) -> np.ndarray:
    found, normals = closest(points)
    return dot(points - found, normals)[length(points - found) < reach]
