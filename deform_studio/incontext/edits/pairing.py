"""Matching a prompt's after to its before: which points are kept, deleted, moved or new."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from deform_studio.geometry.cloud.neighbours import build_tree, nearest
from deform_studio.geometry.frame import Frame
from deform_studio.geometry.mesh.triangles import face_areas
from deform_studio.geometry.sampling import random_indices
from deform_studio.geometry.shapes import Cloud, Shape, Surface
from deform_studio.geometry.vectors import length
from deform_studio.incontext.edits.setting import SAME_POINT, point_spacing
from deform_studio.incontext.motion.maps import IDENTITY, Motion, fit_rigid
from deform_studio.incontext.motion.matched import fit_matched, is_explained, rows_match
from deform_studio.incontext.prompts import Example
from deform_studio.incontext.studio.prompt_fit import PromptFit, fit_prompt, same_mesh

_PROBES = 400
_MOSTLY = 0.9  # of the smaller cloud, the fraction that must find its own points again


@dataclass(frozen=True, eq=False)
class Pairing:
    before: Shape
    after: Shape
    fit: PromptFit
    partners: np.ndarray | None
    """For each point of the after, its row in the before, or -1. None for two separate scans."""
    deleted: np.ndarray
    """Which points of `fit.before` the after lacks. Known only where there are partners."""

    @cached_property
    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the points that both have: in the before, and in the after."""
        assert self.partners is not None
        found = np.flatnonzero(self.partners >= 0)
        return self.partners[found], found

    def are_certain(self, chosen: np.ndarray) -> np.ndarray:
        """For those of `rows` that are `chosen`, whether no second point lies in the same place."""
        ours, points = self.rows[0][chosen], self.before.points
        if len(ours) == 0 or np.array_equal(self.rows[0], np.arange(len(points))):
            return np.ones(len(ours), bool)
        frame = self.fit.frame
        start, end = frame.enter(points[self.rows[0]]), frame.enter(self.after.points[self.rows[1]])
        shifts = length(self.fit.motion(start) - end)
        # A point that was paired wrongly came from as far as any other did.
        rounding = np.maximum(shifts[chosen], np.quantile(shifts, 0.99))
        reach = np.minimum(2 * frame.radius * rounding, 3 * SAME_POINT * point_spacing(points))
        return nearest(points, points[ours], 2)[0][:, 1] > reach + 1e-9 * frame.radius

    @property
    def added(self) -> np.ndarray:
        assert self.partners is not None
        return self.partners < 0


def pair_points(example: Example, most: str) -> Pairing:
    """Find each point again if the pair allows it, with a motion that is at `most` of that kind."""
    before, after = example.before, example.after
    frame = Frame.around(before.points)
    start, end = frame.enter(before.points), frame.enter(after.points)

    def paired(partners: np.ndarray, deleted: np.ndarray, motion: Motion | None) -> Pairing:
        found = partners >= 0
        ours, theirs = start[partners[found]], end[found]
        motion = motion or fit_matched(ours, theirs, most)
        complete = np.array_equal(ours, theirs) or is_explained(ours, theirs, motion)
        if len(start) == len(end) and found.all():
            fit = PromptFit(frame, ours, theirs, True, motion, 1.0, complete)
        else:
            fit = PromptFit(
                frame, start, end, False, motion, max(1, len(end) / len(start)), complete
            )
        return Pairing(before, after, fit, partners, deleted)

    same = np.array_equal(start, end)
    if (
        same
        or same_mesh(before, after)
        or (rows_match(start, end) and not _shifted_rows(start, end))
    ):
        return paired(np.arange(len(end)), np.zeros(len(end), bool), IDENTITY if same else None)
    # Names come before places, which mislead where points moved slightly.
    if (partners := _by_identifier(before, after)) is not None:
        return paired(partners, np.bincount(partners, minlength=len(start)) == 0, None)
    exact = _coincident(start, end)
    if exact and _keeps_faces(before, after, *exact):
        pairing = paired(*exact, None)
        if pairing.fit.motion is IDENTITY:
            return pairing
        # A slight motion can leave a point nearer to its neighbour's place than to its own.
        return paired(*_coincident(pairing.fit.motion(start), end) or exact, None)
    if most != "none" and (pose := _congruent(start, end)):
        exact = _coincident(pose(start), end)
        if exact and _keeps_faces(before, after, *exact):
            return paired(*exact, None)
    fit = fit_prompt(before, after, most)
    clouds = isinstance(before, Cloud) and isinstance(after, Cloud)
    if clouds and fit.motion is not IDENTITY and (exact := _snapped(start, end, fit.motion, most)):
        return paired(*exact, None)
    return Pairing(before, after, replace(fit, matched=False), None, np.zeros(0, bool))


def clustering(points: np.ndarray, chosen: np.ndarray) -> float:
    """How much the `chosen` points keep together: 0 if they lie at random, 1 in regions."""
    rarer = chosen if chosen.mean() <= 0.5 else ~chosen
    if not rarer.any():
        return 0.0
    probes = points[rarer][random_indices(int(rarer.sum()), 2000)]
    among_own = rarer[nearest(points, probes, 7)[1][:, 1:]].mean()
    return float((among_own - rarer.mean()) / (1 - rarer.mean()))


def uncovered(points: np.ndarray, by: np.ndarray, spacings: float = 2.0) -> np.ndarray:
    """Which `points` lie farther from the cloud `by` than its own points there lie apart."""
    tree = build_tree(by)
    distances, rows = (column[:, 0] for column in nearest(tree, points))
    far = np.flatnonzero(distances > 0.5 * spacings * point_spacing(by))
    mask = np.zeros(len(points), bool)
    mask[far] = distances[far] > spacings * nearest(tree, by[rows[far]], 10)[0].mean(1)
    return mask


def _shifted_rows(start: np.ndarray, end: np.ndarray) -> bool:
    """Whether rows only seem to match: in scan order, shifted rows are neighbours."""
    rows = random_indices(len(start), 64)
    moved = rows[(start[rows] != end[rows]).any(1)]
    return (
        len(moved) > 8
        and np.isin(end[moved] @ (1, np.e, np.pi), start @ (1, np.e, np.pi)).mean() > 0.8
    )


def _coincident(start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The partners and the deleted points, if one cloud consists mostly of the other's points."""
    smaller, larger = sorted((start, end), key=len)
    tree, tolerance = build_tree(larger), SAME_POINT * point_spacing(larger)
    gaps = nearest(tree, smaller[random_indices(len(smaller), _PROBES)])[0]
    if np.mean(gaps <= tolerance) < _MOSTLY:
        return None
    # Distinct points can be close too, so allow no more rounding than the files show.
    rounding = min(2 * tolerance, 3 * np.quantile(gaps[gaps <= tolerance], 0.99) + 1e-12)
    distances, partners = (c[:, 0] for c in nearest(tree if larger is start else start, end))
    deleted = nearest(tree if larger is end else end, start)[0][:, 0] > rounding
    # Text files round large numbers more coarsely than the sample may have shown.
    found = (distances <= rounding) | (deleted[partners] & (distances <= 2 * tolerance))
    deleted[partners[found]] = False
    return np.where(found, partners, -1), deleted


def _keeps_faces(before: Shape, after: Shape, partners: np.ndarray, deleted: np.ndarray) -> bool:
    """Whether shared vertices mean a shared surface. A decimated or refined mesh has them too."""
    if not (isinstance(before, Surface) and isinstance(after, Surface)):
        return True
    left = before.faces[~deleted[before.faces].any(1)]
    if (partners < 0).any() or len(left) == 0:
        return False
    ours, theirs = face_areas(before.points, left), face_areas(after.points, after.faces)
    return bool(np.isclose(ours.sum(), theirs.sum(), rtol=0.1))


def _by_identifier(before: Shape, after: Shape) -> np.ndarray | None:
    """Partners through a field that names each point, such as an index or a time."""
    for name, theirs in after.fields.items():
        ours = before.fields.get(name)
        if ours is None or ours.ndim != 1 or theirs.ndim != 1 or ours.dtype != theirs.dtype:
            continue
        # Rows that were numbered afresh name no point of the before.
        if ours.dtype.kind not in "iuf" or len(theirs) < 30 or (np.diff(theirs) == 1).all():
            continue
        some = ours[:2000]
        if len(np.unique(some)) < len(some):
            continue
        order = np.argsort(ours)
        partners = order[np.searchsorted(ours, theirs, sorter=order).clip(max=len(ours) - 1)]
        found = ours[partners] == theirs
        distinct = (np.diff(ours[order]) != 0).all() and np.bincount(partners).max() == 1
        if found.all() and distinct and rows_match(before.points[partners], after.points):
            return partners
    return None


def _congruent(start: np.ndarray, end: np.ndarray) -> Motion | None:
    """The rigid motion of a pair that shares points, however many were deleted or added.

    A point whose neighbours all stayed has the same distances to them. Of the matches that this
    suggests, the largest set that keeps its mutual distances gives the motion.
    """
    smaller, larger = sorted((start, end), key=len)
    if len(smaller) < 30 or len(larger) > 2_000_000:
        return None
    probes = smaller[random_indices(len(smaller), _PROBES)]
    ours, theirs = nearest(smaller, probes, 6)[0][:, 1:], nearest(larger, larger, 6)[0][:, 1:]
    matches = larger[nearest(theirs, ours)[1][:, 0]]
    tolerance = SAME_POINT / 2 * np.median(theirs[:, -1])
    agree = np.abs(cdist(probes, probes) - cdist(matches, matches)) <= tolerance
    chosen = agree[agree.sum(1).argmax()]
    chosen &= agree[:, chosen].mean(1) > 0.6
    if chosen.sum() < 8:
        return None
    ends = (probes, matches) if smaller is start else (matches, probes)
    return fit_rigid(ends[0][chosen], ends[1][chosen], np.ones(chosen.sum()))


def _snapped(
    start: np.ndarray, end: np.ndarray, motion: Motion, most: str
) -> tuple[np.ndarray, np.ndarray] | None:
    """Partners from a motion that is nearly right, by ICP on the closest pairs."""
    start_is_smaller, closeness = len(start) < len(end), np.inf
    probes = random_indices(min(len(start), len(end)), 1500)
    spacing = point_spacing(end if start_is_smaller else start)
    for _ in range(10):
        moved = motion(start)
        pair = (end, moved[probes]) if start_is_smaller else (moved, end[probes])
        distances, found = (column[:, 0] for column in nearest(*pair))
        if np.mean(distances <= SAME_POINT * spacing) >= _MOSTLY and closeness < np.inf:
            return _coincident(moved, end)
        if np.median(distances) > 0.98 * closeness:
            break
        closeness = np.median(distances)
        ours, theirs = (probes, found) if start_is_smaller else (found, probes)
        close = distances <= np.quantile(distances, 0.7)
        kind = "rigid" if motion.kind == "rigid" else most
        motion = fit_matched(start[ours[close]], end[theirs[close]], kind)
    return None
