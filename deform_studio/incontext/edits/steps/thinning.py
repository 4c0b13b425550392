"""Thinning as the prompt does: to a fraction of the points, or to a spacing."""

import numpy as np

from deform_studio.geometry.cloud.neighbours import nearest
from deform_studio.geometry.cloud.thinning import (
    Sampler,
    at_random,
    by_disks,
    by_voxels,
    calibrated,
    first_in_voxels,
    thinned,
)
from deform_studio.geometry.sampling import random_indices
from deform_studio.geometry.vectors import length
from deform_studio.incontext.edits.draft import Draft, Step
from deform_studio.incontext.edits.learning.validation import skill, spatial_blocks
from deform_studio.incontext.model import DOUBTFUL_UNDER, LOST_UNDER

_MOST_FITTED = 30_000
_MESH_SAMPLES = 20_000
_ROUND_FRACTIONS = np.r_[
    1 / np.arange(2, 21), np.arange(1, 20) / 20, 1 / np.array([25, 32, 50, 64, 100])
]


def fit_thinning(before: np.ndarray, after: np.ndarray, unit: float, scale: float) -> Step:
    """`unit` is the prompt's length for each of these points', and `scale` the query's for that."""
    fraction = len(after) / len(before)
    # An even sample may have been asked for by count or by spacing. Only a count comes out round.
    by_count = bool((np.abs(_ROUND_FRACTIONS * len(before) - len(after)) <= 1).any())
    before, after = _middle(before, after)
    spacings = _spacings(after)

    def mismatch(sampler: Sampler) -> float:
        kept = before[calibrated(sampler, before, len(after))[1]]
        return float(np.abs(_spacings(kept) - spacings).sum())

    sampler = min((at_random, first_in_voxels, by_voxels, by_disks), key=mismatch)
    size = calibrated(sampler, before, len(after))[0] * unit
    by_count = by_count or sampler is at_random

    def apply(draft: Draft) -> Draft:
        draft = draft.as_cloud(_MESH_SAMPLES)
        points = draft.shape.points
        if by_count:
            return draft.take(thinned(points, round(fraction * len(points)), sampler))
        return draft.take(np.sort(sampler(points, size * scale)))

    if by_count:
        manner = "at random" if sampler is at_random else "evenly"
        summary = f"thins {manner} to {100 * fraction:.3g}% of the points"
    else:
        manner = "a spacing of" if sampler is by_disks else "one point in each cube of"
        summary = f"thins to {manner} {size * scale:.3g}"
    trust = _held_out_trust(sampler, before, after)
    # Random thinning has nothing to get wrong, so a fair figure means that it was something else.
    lost = trust < (DOUBTFUL_UNDER if sampler is at_random else LOST_UNDER)
    refusal = "The prompt thins some places far more than others, by no rule that the model finds."
    method = "by counts and gaps in blocks of the prompt that the thinning was not fitted to"
    return Step(summary, apply, lambda: trust, method, refusal if lost else "")


def _held_out_trust(sampler: Sampler, before: np.ndarray, after: np.ndarray) -> float:
    """Each half of the prompt sets the size for the other."""
    depth = int(np.clip(np.log2(len(after) / 150), 1, 5))
    ours, theirs = (spatial_blocks(points, before, depth) for points in (before, after))
    true, had = (np.bincount(blocks, minlength=2**depth) for blocks in (theirs, ours))
    kept = []
    for half in (ours >= 2 ** (depth - 1), ours < 2 ** (depth - 1)):
        if half.all() or not half.any():
            return 0.0
        count = max(1, int(true[np.unique(ours[half])].sum()))
        size = calibrated(sampler, before[half], count)[0]
        kept.append(np.flatnonzero(~half)[sampler(before[~half], size)])
    rows = np.concatenate(kept)
    # Two random samples differ by chance.
    chance = np.sqrt(2 * true * (1 - true / np.maximum(had, true).clip(1)))
    missed = (np.abs(np.bincount(ours[rows], minlength=2**depth) - true) - chance).clip(0).sum()
    probes = before[random_indices(len(before), 4000)]
    gap, true_gap = (nearest(points, probes)[0].mean() for points in (before[rows], after))
    counts = skill(missed, min(true.sum(), np.abs(had - true).sum()))
    return min(counts, skill(abs(gap - true_gap), true_gap))


def _middle(before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As much of a large pair as is quick to fit."""
    most = max(_MOST_FITTED, 1000 * len(before) // len(after))
    if len(before) <= most:
        return before, after
    centre = after[length(after - np.median(after, axis=0)).argmin()]
    radius = np.partition(length(before - centre), most)[most]
    return before[length(before - centre) <= radius], after[length(after - centre) <= radius]


def _spacings(points: np.ndarray) -> np.ndarray:
    """Quantiles of the distance to the nearest point, which tell the samplers apart."""
    probes = points[random_indices(len(points), 3000)]
    gaps = nearest(points, probes, 2)[0][:, 1]
    return np.quantile(np.minimum(gaps, 1e30), [0.02, 0.1, 0.3, 0.5, 0.7, 0.9])
