"""What a prompt does to its points: which it deletes or adds, and where it moves the others."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from deform_studio.geometry.cloud.neighbours import nearest
from deform_studio.geometry.cloud.normals import local_planes
from deform_studio.geometry.sampling import random_indices
from deform_studio.geometry.shapes import Shape
from deform_studio.incontext.edits.draft import Step, unchanged
from deform_studio.incontext.edits.learning.choice import Tools, follows_a_field
from deform_studio.incontext.edits.pairing import Pairing, clustering, uncovered
from deform_studio.incontext.edits.setting import Marks, Setting, point_spacing
from deform_studio.incontext.edits.steps.deletion import fit_deletion
from deform_studio.incontext.edits.steps.hole_filling import fit_hole_filling
from deform_studio.incontext.edits.steps.restoring import NetworkSteps
from deform_studio.incontext.edits.steps.thinning import fit_thinning
from deform_studio.incontext.model import DOUBTFUL_UNDER, LOST_UNDER
from deform_studio.incontext.motion.maps import IDENTITY, Motion
from deform_studio.incontext.prompts import DELETED, DENSIFYING_FROM

_GOOD = 0.85  # the trust from which no other explanation is tried
_MOST_KEPT_BY_THINNING = 0.85
_UNEXPLAINED = (
    "The after is not the before moved, deformed, offset, smoothed, denoised, thinned or "
    "densified: each of these does little better than nothing on held-out parts of the prompt."
)
_OFF_THE_SURFACE = (
    "The after's new points fill the space around the before, and do not lie on its surface. The "
    "model densifies surfaces, and does not invent what was never scanned."
)


@dataclass
class Geometry:
    """Steps in the query's own place, then its motion, then the network's steps."""

    removing: list[Step] = field(default_factory=list)
    displacing: list[Step] = field(default_factory=list)
    filling: list[Step] = field(default_factory=list)
    moving: list[Step] = field(default_factory=list)
    restoring: list[Step] = field(default_factory=list)
    motion: Motion = IDENTITY

    @property
    def steps(self) -> list[Step]:
        return [*self.removing, *self.displacing, *self.filling, *self.moving, *self.restoring]


class GeometryReader(ABC):
    """What both kinds of pair share: reading which points went, and which came."""

    def __init__(
        self,
        pairings: list[Pairing],
        inputs: list[str],
        setting: Setting,
        tools: Tools,
        network: NetworkSteps,
        count: int | None,
    ) -> None:
        self.pairing, self.fit = pairings[0], pairings[0].fit
        self.inputs, self.setting, self.tools = inputs, setting, tools
        self.network, self.count = network, count
        self.start = self.fit.before
        if self.pairing.partners is not None:
            self.start = self.fit.frame.enter(self.pairing.before.points)
        self.painted = [marks for each in pairings if (marks := _painted_deletion(each))]
        self.later = [
            Marks(each.before, np.arange(len(each.deleted)), each.deleted.astype(np.int64))
            for each in pairings[1:]
            if each.deleted.any()
        ]

    @abstractmethod
    def read(self) -> Geometry: ...

    def fit_removal(self, gone: np.ndarray, start: np.ndarray, kept: np.ndarray) -> list[Step]:
        """Deletion, thinning or both, for the points `start` of which `gone` are missing."""
        before, size = self.pairing.before, self.fit.frame.radius
        marks = Marks(before, np.arange(len(gone)), gone.astype(np.int64))
        thins = len(kept) <= _MOST_KEPT_BY_THINNING * len(start) and len(kept) >= 10
        thins = thins and not (self.painted or self.later)
        # Between separate scans, `gone` is the regions that went, and says nothing of thinning.
        exact = self.pairing.partners is not None
        if not exact:
            thins = thins and DENSIFYING_FROM * len(kept) <= (~gone).sum()
        regional = exact and (clustering(start, gone) > 0.15 or follows_a_field(marks, self.inputs))
        candidates = [[self.fit_deletion([marks])[0]]] if regional or not thins else []
        if not thins or (candidates and rating(candidates[0]) >= _GOOD):
            return candidates[0]
        # Where some regions lose more than others, a fair count is not enough to call it thinning.
        thinning = fit_thinning(start, kept, size, self.setting.scale)
        if not candidates or thinning.trust >= DOUBTFUL_UNDER:
            candidates.append([thinning])
        if exact and not regional and thinning.refusal:
            candidates.append([self.fit_deletion([marks])[0]])
        bare = uncovered(start, kept)
        if bare.mean() > 0.03:
            sure = np.flatnonzero(bare | ~gone if exact else bare | ~uncovered(start, kept, 0.5))
            deletion, takes = self.fit_deletion([Marks(before, sure, bare[sure].astype(np.int64))])
            stays = start[~takes(before) | (exact & ~gone)]
            if len(kept) <= _MOST_KEPT_BY_THINNING * len(stays):
                candidates.append([deletion, fit_thinning(stays, kept, size, self.setting.scale)])
        return max(candidates, key=rating)

    def fit_deletion(self, marks: list[Marks]) -> tuple[Step, Callable[[Shape], np.ndarray]]:
        marks = [*marks, *self.later, *self.painted]
        return fit_deletion(marks, self.inputs, self.setting, self.tools)

    def fit_addition(
        self, geometry: Geometry, known: np.ndarray, added: np.ndarray, growth: float | None
    ) -> None:
        """Densifying by `growth` if the `added` points lie among the `known`, or filling holes."""
        if growth is not None and uncovered(added, known, 2.5).mean() < 0.08:
            step = self.network.densifying(growth, self.count)
            # Measuring the trust takes as long as the answer, so only a doubtful after pays for it.
            if _fills_a_volume(self.fit.after) and step.trust < LOST_UNDER:
                step = replace(step, refusal=_OFF_THE_SURFACE)
            geometry.restoring.append(step)
            return
        step = fit_hole_filling(known, added, self.fit.frame.radius, self.setting.scale)
        if step.refusal and geometry.motion.kind != "none":
            caution = "The after has a region that the before lacks. Only the motion carries over."
            step = Step("", unchanged, caution=caution)
        geometry.filling.append(step)


def _painted_deletion(pairing: Pairing) -> Marks | None:
    values = pairing.after.fields.get(DELETED)
    if values is None or values.ndim != 1 or values.dtype.kind not in "iufb":
        return None
    ours, theirs = pairing.rows if pairing.partners is not None else (np.arange(len(values)),) * 2
    known = values[theirs] >= 0
    shape = pairing.after if pairing.partners is None else pairing.before
    return (
        Marks(shape, ours[known], (values[theirs][known] > 0).astype(np.int64))
        if known.any()
        else None
    )


def _fills_a_volume(points: np.ndarray) -> bool:
    """Whether most neighbourhoods are scattered every way, as fog and foliage are."""
    probes = points[random_indices(len(points), 64)]
    spreads = local_planes(points, probes, min(16, len(points))).spreads
    return bool((spreads[:, 0] > 0.5 * spreads[:, 2]).mean() > 0.5)


def are_outliers(points: np.ndarray, chosen: np.ndarray) -> bool:
    """Whether the `chosen` points lie more thinly than the others."""
    if not chosen.any():
        return False
    probes = points[chosen][random_indices(int(chosen.sum()), 500)]
    return bool(np.median(nearest(points, probes, 12)[0].mean(1)) > 1.5 * point_spacing(points))


def rating(steps: list[Step]) -> float:
    """The weakest step's trust, and less than any trust if one is refused."""
    return min(step.trust - bool(step.refusal) for step in steps)


def refused_if_lost(geometry: Geometry) -> Geometry:
    if rating(geometry.steps) >= LOST_UNDER or any(step.refusal for step in geometry.steps):
        return geometry
    return replace(geometry, moving=[*geometry.moving, Step("", unchanged, refusal=_UNEXPLAINED)])
