"""The motion of a pair whose rows have nothing to do with each other, as in two scans."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from scipy.spatial.transform import Rotation

from deform_studio.geometry.neighbours import nearest
from deform_studio.incontext.motion.maps import STILL, Motion, fit_affine, fit_rigid, fit_smooth
from deform_studio.incontext.motion.matched import Fit
from deform_studio.incontext.motion.scan import Scan
from deform_studio.runtime.progress import check_cancelled

_SEARCH_ROWS = 96
_FINALISTS = 4
_FLEXIBLE_FITS: tuple[Fit, ...] = (fit_affine, *(partial(fit_smooth, degree=n) for n in (2, 4)))
# Points closer than this, in the unit ball, are the same point.
_SAME = 1e-6


@dataclass
class _Candidate:
    motion: Motion
    miss: float


def fit_unmatched(before: np.ndarray, after: np.ndarray, most: str = "smooth") -> Motion:
    """The simplest motion that lays `before` on `after` clearly better than leaving it does."""
    if min(len(before), len(after)) < 10 or most == "none":
        return STILL
    source, target = Scan(before), Scan(after)
    if _coincide(source, target, STILL):
        return STILL
    best = _Candidate(STILL, _miss(source, target, STILL))
    # Among poses that fit alike, as a symmetric shape's do, the smallest turn is the likeliest.
    for start in _likely_poses(source, target):
        motion = _slide(source.sample, target, start)
        if _coincide(source, target, motion, tolerance=1e-3):
            return _snap(source.sample, target, motion)
        best = _better(best, motion, source, target, _margin(source, 0.85))
    if len(source.sample) < 200 or most != "smooth":
        return best.motion
    floor = _sampling_floor(source, target)
    trial = best.motion
    for fit in _FLEXIBLE_FITS:
        if best.miss < 1.15 * floor:
            break
        trial = _flex(source, target, trial, fit)
        miss = _miss(source, target, trial)
        # Enough freedom lays anything on anything, so it must also explain nearly all.
        if miss - floor < 0.4 * (best.miss - floor) and miss < 1.5 * floor:
            best = _Candidate(trial, miss)
    return best.motion


def _sampling_floor(source: Scan, target: Scan) -> float:
    """About the miss that the true motion would leave, from sampling and noise alone."""
    rough = []
    for scan in (source, target):
        points = np.random.default_rng(0).permutation(scan.points)
        rough.append(_typical(Scan(points[::2]).heights(points[1::2][:1024])))
    half = source.sample[::2], source.sample[1::2]
    bare = _typical(nearest(*half)[0][:, 0])
    return 0.7 * (max(rough[1], 0.7 * rough[0]) + 0.15 * bare)


def _margin(source: Scan, usual: float) -> float:
    """Few points can be laid on almost anything, so they must show a greater gain."""
    return usual - min(0.5, 12 / len(source.sample))


def _better(
    best: _Candidate, motion: Motion, source: Scan, target: Scan, margin: float
) -> _Candidate:
    miss = _miss(source, target, motion)
    return _Candidate(motion, miss) if miss < margin * best.miss else best


def _miss(source: Scan, target: Scan, motion: Motion) -> float:
    """How badly the moved source lies on the target, and how much of the target it leaves bare."""
    moved = motion(source.sample)
    bare = nearest(moved, target.sample)[0][:, 0]
    return _typical(target.heights(moved)) + 0.15 * _typical(bare)


def _typical(distances: np.ndarray) -> float:
    """A mean that a few strays cannot dominate."""
    return float(np.minimum(distances, np.quantile(distances, 0.93)).mean())


def _coincide(source: Scan, target: Scan, motion: Motion, tolerance: float = 0) -> bool:
    """Whether a good share of the source lands on the very points of the target."""
    distances, _ = target.meet(motion(source.sample[:256]))
    if tolerance:
        return bool(np.mean(distances <= max(_SAME, min(tolerance, 0.1 * target.spacing))) > 0.5)
    # A part that stays where it is while the rest moves shares points too, but leaves a whole
    # region behind, whereas noise leaves shared points everywhere.
    same = distances <= _SAME
    if same.mean() < 0.3 or same.all():
        return bool(same.all())
    lonely = target.sample[source.meet(target.sample)[0] > _SAME][:256]
    if len(lonely) == 0:
        return True
    around = target.points[nearest(target.tree, lonely, 6)[1]].reshape(-1, 3)
    return bool(np.mean(source.meet(around)[0] <= _SAME) > 0.15)


def _likely_poses(source: Scan, target: Scan) -> list[Motion]:
    """Staying put, then the best few of many rough alignments, by rising angle."""
    (start, axes), (end, their_axes) = _inertia(source.sample), _inertia(target.sample)
    turns = np.concatenate([axes @ _quarter_turns() @ their_axes.T, _spread_turns()])
    probes = source.sample[:_SEARCH_ROWS]
    moved = (probes - start) @ turns + end
    centred = probes - probes.mean(0)
    for iteration in range(12):
        check_cancelled()
        distances, rows = target.meet(moved.reshape(-1, 3))
        scores = np.sort(distances.reshape(len(moved), -1))[:, : 1 + len(probes) * 9 // 10].mean(1)
        keep = np.argsort(scores)[: {3: 24, 7: 12}.get(iteration, len(scores))]
        partners = target.points[rows.reshape(len(moved), -1)[keep]]
        middles = partners.mean(1, keepdims=True)
        left, _, right = np.linalg.svd(centred.T @ (partners - middles))
        left[..., -1] *= np.sign(np.linalg.det(left @ right))[:, None]
        turns = left @ right
        moved = centred @ turns + middles
    distinct: list[Motion] = []
    for turn, middle in zip(turns, middles[:, 0], strict=True):
        if all(np.trace(turn.T @ other.linear) < 2.9 for other in distinct):
            distinct.append(Motion("rigid", turn, middle - probes.mean(0) @ turn))
    return [STILL, *sorted(distinct[:_FINALISTS], key=lambda pose: -np.trace(pose.linear))]


def _inertia(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centre = points.mean(0)
    axes = np.linalg.eigh((points - centre).T @ (points - centre))[1]
    return centre, axes * np.sign(np.linalg.det(axes))


@cache
def _quarter_turns() -> np.ndarray:
    return Rotation.create_group("O").as_matrix()


@cache
def _spread_turns() -> np.ndarray:
    """No turn, and turns of 40° about twelve axes, for shapes whose inertia has no clear axes."""
    axes = Rotation.create_group("T").apply([0, 0.5257, 0.8507])
    return Rotation.from_rotvec([np.zeros(3), *np.radians(40) * axes]).as_matrix()


def _slide(points: np.ndarray, target: Scan, motion: Motion) -> Motion:
    """Point-to-plane iterations: they let separately sampled surfaces slide into place."""
    turn, shift = motion.linear, motion.shift
    for iteration in range(18):
        check_cancelled()
        moved = points[: 384 if iteration < 12 else None] @ turn + shift
        distances, rows = target.meet(moved)
        gaps, normals = target.points[rows] - moved, target.normals(rows)
        over = (gaps * normals).sum(1)
        weights = _weights(np.hypot(over, 0.2 * distances))
        # A weak pull to the point itself holds what planes alone leave free.
        directions = np.concatenate(
            [normals[:, None], np.tile(0.1 * np.eye(3), (len(moved), 1, 1))], 1
        )
        directions *= np.sqrt(weights)[:, None, None]
        system = np.concatenate([np.cross(moved[:, None], directions), directions], -1)
        wanted = (directions @ gaps[..., None]).ravel()
        system = system.reshape(-1, 6)
        step = np.linalg.lstsq(system.T @ system, system.T @ wanted, rcond=1e-10)[0]
        nudge = Rotation.from_rotvec(step[:3]).as_matrix().T
        turn, shift = turn @ nudge, shift @ nudge + step[3:]
        if np.abs(step).max() < 1e-7:
            break
    return Motion("rigid", turn, shift)


def _snap(points: np.ndarray, target: Scan, motion: Motion) -> Motion:
    """The exact motion, once each point has found itself again."""
    for _ in range(4):
        distances, rows = target.meet(motion(points))
        motion = fit_rigid(points, target.points[rows], _weights(distances))
    return motion


def _flex(source: Scan, target: Scan, motion: Motion, fit: Fit) -> Motion:
    """Refit to nearest points, taken both ways so that the source cannot shrink onto a part."""
    points, goals = source.sample[:768], target.sample[:768]
    if fit is fit_affine:
        moved = motion(points)
        scale = goals.std(0).sum() / max(moved.std(0).sum(), _SAME)
        if abs(np.log(max(scale, _SAME))) > 0.15:
            shift = goals.mean(0) + (motion.shift - moved.mean(0)) * scale
            motion = Motion("affine", motion.linear * scale, shift)
    for iteration in range(16):
        check_cancelled()
        moved = motion(points)
        distances, rows = target.meet(moved)
        back_distances, back = (found[:, 0] for found in nearest(moved, goals))
        gaps, normals = target.points[rows] - moved, target.normals(rows)
        over = (gaps * normals).sum(1, keepdims=True) * normals
        pulls = np.r_[moved + 0.3 * gaps + 0.7 * over, goals]
        weights = np.r_[
            _weights(distances), _weights(back_distances) * (1 if iteration < 10 else 0.3)
        ]
        motion = fit(np.r_[points, points[back]], pulls, weights)
    return motion


def _weights(distances: np.ndarray) -> np.ndarray:
    return 1 / (1 + (distances / (3 * np.median(distances) + 1e-12)) ** 2) ** 2
