"""Coarse registration by voting with point pair features.

Drost, Ulrich, Navab and Ilic, "Model globally, match locally", 2010. A pair of points with normals
is described by where the second lies, and how it faces, in cylindrical coordinates round the first
one's normal. Two like pairs vote for laying their first points together, at one angle about that
normal. Unlike local descriptors such as FPFH, this works on parts made of flat faces.
"""

from functools import cache

import numpy as np

from deform_studio.geometry.cloud.voxels import voxel_means, voxel_size_for
from deform_studio.geometry.mesh.triangles import expand
from deform_studio.geometry.registration.poses import pose_of
from deform_studio.geometry.registration.scan import Scan
from deform_studio.geometry.vectors import dot, frames_along, unit
from deform_studio.runtime.progress import check_cancelled

_SMALLER_VOXELS, _LARGER_VOXELS = 450, 1300  # aimed for in the smaller scan; allowed in the larger
_REFERENCES, _PEAKS = 160, 3
_ANGLES, _FACINGS, _REACH = 30, 38, 24  # bins: about the normal, of the other normal, of distance
_MOST_ALIKE = 60  # of the pairs with one feature; common features say little


def voted_poses(moving: Scan, fixed: Scan) -> tuple[np.ndarray, np.ndarray, float]:
    """Rough poses (H, 4, 4) of a scan on a larger one, most voted first.

    Also returns the side (H,) of each, which is -1 if it takes one scan to be inside out and 0 if
    the scans are not oriented, and the length to which the poses are precise.
    """
    cell = max(
        voxel_size_for(moving.points, _SMALLER_VOXELS),
        voxel_size_for(fixed.points, _LARGER_VOXELS),
        fixed.spacing,
    )
    signed = moving.oriented and fixed.oriented
    poses, sides = _vote(*_keypoints(moving, cell), *_keypoints(fixed, cell), cell, signed)
    return poses, sides * signed, cell


def _keypoints(scan: Scan, cell: float) -> tuple[np.ndarray, np.ndarray]:
    """A point in each voxel for each way that it faces, so that narrow faces keep some."""
    groups = 3 * voxel_means(scan.points, cell)[1] + np.abs(scan.normals).argmax(axis=1)
    order = np.argsort(scan.roughness)
    _, first, counts = np.unique(groups[order], return_index=True, return_counts=True)
    chosen = np.sort(order[first[counts >= 0.12 * (cell / scan.spacing) ** 2]])
    chosen = chosen if len(chosen) > 20 else np.sort(order[first])
    return scan.points[chosen], scan.normals[chosen]


def _vote(
    points: np.ndarray,
    normals: np.ndarray,
    model: np.ndarray,
    facing: np.ndarray,
    cell: float,
    signed: bool,
) -> tuple[np.ndarray, np.ndarray]:
    model_frames = frames_along(facing)
    keys, angles = _features(model, model_frames, model, facing, cell, signed)
    owners = np.broadcast_to(np.arange(len(model))[:, None], keys.shape)[keys > 0]
    keys, angles = keys[keys > 0], angles[keys > 0]
    shuffled = np.random.default_rng(0).permutation(len(keys))
    order = shuffled[np.argsort(keys[shuffled], kind="stable")]
    # Each model point has two turns of bins, so that differences of angles need no modulo.
    ballots = (2 * _ANGLES * owners + _ANGLES + angles)[order]
    counts = np.bincount(keys, minlength=2**16)
    starts, counts = np.cumsum(counts) - counts, np.minimum(counts, _MOST_ALIKE)

    # Even an oriented scan may be inside out, so each reference votes both ways up.
    references = np.tile(points[:_REFERENCES], (2, 1))
    frames = frames_along(np.vstack([normals[:_REFERENCES], -normals[:_REFERENCES]]))
    peaks = []
    outward, inward = np.split(frames, 2)
    features = [
        *zip(*_features(points[:_REFERENCES], outward, points, normals, cell, signed), strict=True),
        *zip(*_features(points[:_REFERENCES], inward, points, -normals, cell, signed), strict=True),
    ]
    for index, (keys, angles) in enumerate(features):
        check_cancelled()
        pair, place = expand(counts[keys])
        cast = ballots[starts[keys][pair] + place] - angles[pair]
        votes = np.bincount(cast, minlength=2 * _ANGLES * len(model)).reshape(len(model), 2, -1)
        votes = votes[:, 0] + votes[:, 1]
        votes = 2 * votes + np.roll(votes, 1, axis=1) + np.roll(votes, -1, axis=1)
        tallies = votes.max(axis=1)
        peaks += [(tallies[m], index, m, votes[m].argmax()) for m in np.argsort(-tallies)[:_PEAKS]]

    _, reference, match, turn = np.array(sorted(peaks, reverse=True)).T
    cos, sin = np.cos(2 * np.pi * turn / _ANGLES), np.sin(2 * np.pi * turn / _ANGLES)
    spin = np.tile(np.eye(3), (len(turn), 1, 1))
    spin[:, 0, 0], spin[:, 0, 1], spin[:, 1, 0], spin[:, 1, 1] = cos, -sin, sin, cos
    rotation = model_frames[match].mT @ spin @ frames[reference]
    shift = model[match] - dot(rotation, references[reference][:, None])
    return pose_of(rotation, shift), np.where(reference < len(outward), 1, -1)


def _features(
    origins: np.ndarray,
    frames: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    cell: float,
    signed: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """The feature and the angle's bin (R, N) of each pair. Those that say nothing get 0."""
    axes = frames.transpose(1, 0, 2).astype(np.float32)
    offsets = dot(frames, origins[:, None] / cell).T[..., None].astype(np.float32)
    x, y, height = axes @ (points.T / cell).astype(np.float32) - offsets
    nx, ny, nz = axes @ normals.T.astype(np.float32)
    radius = np.sqrt(x * x + y * y) + np.float32(1e-6)
    radial, around = (nx * x + ny * y) / radius, (ny * x - nx * y) / radius
    if not signed:
        # The sign is set by a slanted direction, since right angles are too common to settle it.
        sign = np.sign(0.3 * radial + 0.45 * around + nz)
        radial, around, nz = sign * radial, sign * around, sign * nz
    facing = _facing_bins()[tuple((7.9 * part + 8.5).astype(int) for part in (radial, around, nz))]
    level = np.rint(height).astype(int) + _REACH
    keys = (radius.astype(int) * 2 * _REACH + level) * _FACINGS + facing
    coplanar = (level == _REACH) & (np.abs(nz) > 0.95)
    useful = (radius > 1) & (radius < _REACH) & (np.abs(height) < _REACH - 1) & ~coplanar
    angles = ((np.arctan2(y, x) + np.pi) * (_ANGLES / (2 * np.pi))).astype(int) % _ANGLES
    return (keys * useful).astype(np.uint16), angles


@cache
def _facing_bins() -> np.ndarray:
    """The nearest of 38 even directions, for each vector on a grid (17, 17, 17) round zero.

    The directions include the axes, so that parallel and square faces lie mid-bin.
    """
    steps = np.moveaxis(np.indices((7, 7, 7)), 0, -1).reshape(-1, 3) - 3
    directions = unit(steps[np.abs(steps).sum(axis=1) == 3].astype(float))
    return ((np.moveaxis(np.indices((17, 17, 17)), 0, -1) - 8) @ directions.T).argmax(axis=-1)
