"""Point-to-plane ICP (iterative closest points): Chen and Medioni, 1992."""

from collections.abc import Callable, Iterable, Sequence
from itertools import permutations

import numpy as np

from deform_studio.geometry.registration.poses import rotate, small_motion, transform
from deform_studio.geometry.registration.scan import Scan
from deform_studio.geometry.vectors import dot, length, unit
from deform_studio.runtime.progress import check_cancelled

# For points (N, 3): the closest place on a surface to each, and the normal there.
Closest = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def plane_jacobian(offsets: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """How a small rotation and shift (6) change the points' heights over their planes."""
    return np.concatenate([np.cross(offsets, normals), normals], axis=-1)


def icp(
    moving: Scan,
    fixed: Scan,
    poses: np.ndarray,
    count: int,
    reaches: Iterable[float],
    sides: np.ndarray | int = 0,
) -> np.ndarray:
    """Poses (H, 4, 4) after a step for each of `reaches`, fitting `count` points of `moving`.

    With `sides` (H,) of 1 or -1, normals must agree or be opposed, which tells a thin wall's two
    faces apart. With 0, either will do.
    """
    for reach in reaches:
        check_cancelled()
        points = transform(poses, moving.points[:count])
        normals, heights, weights = _match(
            points, rotate(poses, moving.normals[:count]), fixed, reach, np.reshape(sides, (-1, 1))
        )
        poses = gauss_newton_step(points, normals, heights, weights, moving.radius) @ poses
    return poses


def polish(points: np.ndarray, closest: Closest, pose: np.ndarray, reach: float) -> np.ndarray:
    """The pose after ICP on the measured points, with weights that narrow down to their noise."""
    radius = float(np.sqrt(points.var(axis=0).sum()))
    for _ in range(10):
        check_cancelled()
        moved = transform(pose, points)
        found, normals = closest(moved)
        heights, near = dot(moved - found, normals), length(moved - found) < reach
        if near.sum() < 6:
            break
        noise = 1.48 * np.median(np.abs(heights[near]))
        weights = near * _tukey(heights, 4.7 * noise + 1e-12 * radius)
        step = gauss_newton_step(moved, normals, heights, weights, radius)
        pose = step @ pose
        if length(transform(step, moved) - moved).max() < 0.03 * noise + 1e-12 * radius:
            break
    return pose


def multiview_icp(scans: Sequence[Scan], reaches: Iterable[float]) -> tuple[np.ndarray, float]:
    """Poses (S, 4, 4) that fit all overlapping scans at once, and the RMS distance that is left.

    Solving for all together spreads the error round each loop, instead of leaving it at the last
    pair (loop closure). The first scan stays where it is.
    """
    poses = np.tile(np.eye(4), (len(scans), 1, 1))
    pairs = list(permutations(range(len(scans)), 2))
    radius = max(scan.radius for scan in scans)
    for reach in reaches:
        hessian, gradient = np.zeros((len(scans), 6, len(scans), 6)), np.zeros((len(scans), 6))
        residuals = [np.zeros(1)]
        for i, j in pairs.copy():
            check_cancelled()
            relative = np.linalg.solve(poses[j], poses[i])
            points = transform(relative, scans[i].points[:2500])
            facing = rotate(relative, scans[i].normals[:2500])
            side = int(scans[i].oriented and scans[j].oriented)
            normals, heights, weights = _match(
                points, facing, scans[j], reach, side, symmetric=True
            )
            if weights.sum() < 20:
                pairs.remove((i, j))
                continue
            rows = plane_jacobian(transform(poses[j], points) / radius, rotate(poses[j], normals))
            block, pull = rows.T * weights @ rows, rows.T @ (weights * heights)
            for a, b, sign in ((i, i, 1), (j, j, 1), (i, j, -1), (j, i, -1)):
                hessian[a, :, b] += sign * block
            residuals.append(heights[weights > 0])
            gradient[i] += pull
            gradient[j] -= pull
        free = hessian[1:, :, 1:].reshape(6 * len(scans) - 6, -1)
        steps = -np.linalg.solve(free + np.eye(len(free)), gradient[1:].ravel()).reshape(-1, 6)
        steps[:, :3] /= radius
        poses[1:] = small_motion(steps, np.zeros(3)) @ poses[1:]
    return poses, float(np.sqrt(np.mean(np.concatenate(residuals) ** 2)))


def _match(
    points: np.ndarray,
    facing: np.ndarray,
    fixed: Scan,
    reach: float,
    side: np.ndarray | int,
    *,
    symmetric: bool = False,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The normal at each point's partner, its height over that plane, and the match's weight.

    The `symmetric` objective (Rusinkiewicz, 2019) takes the mean of both normals. Scans that share
    only a curved rim then do not pull each other inward.
    """
    found, partners = fixed.closest(points, max(reach, 1.5 * fixed.spacing))
    normals = fixed.normals[partners]
    offsets = points - fixed.points[partners]
    cosines = dot(facing, normals)
    if symmetric:
        normals = unit(normals + np.sign(cosines)[..., None] * facing)
    heights = dot(offsets, normals)
    alike = np.where(side, side * cosines, np.abs(cosines)) > 0.75
    # A point that lies beside its partner, and not over it, is beyond the edge of the overlap.
    over = dot(offsets, offsets) - heights**2 < max(1.2 * fixed.spacing, 0.4 * reach) ** 2
    return normals, heights, (found & alike & over) * _tukey(heights, reach)


def _tukey(residuals: np.ndarray, limit: float) -> np.ndarray:
    """Tukey's biweight, which falls to nothing at the limit."""
    return np.maximum(1 - (residuals / limit) ** 2, 0) ** 2


def gauss_newton_step(
    points: np.ndarray, normals: np.ndarray, heights: np.ndarray, weights: np.ndarray, radius: float
) -> np.ndarray:
    """One Gauss-Newton step, damped so that it does not slide where the surfaces leave it free."""
    total = weights.sum(axis=-1)[..., None] + 1e-9
    centre = (weights[..., None, :] @ points)[..., 0, :] / total
    rows = plane_jacobian((points - centre[..., None, :]) / radius, normals)
    weighted = rows.mT * (weights / total)[..., None, :]
    hessian, gradient = weighted @ rows + 1e-4 * np.eye(6), weighted @ heights[..., None]
    step = -np.linalg.solve(hessian, gradient)[..., 0]
    step[..., :3] /= radius
    return small_motion(step, centre)
