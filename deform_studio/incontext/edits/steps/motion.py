"""A motion of space as one step of an edit, and the cases in which it explains nothing."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from deform_studio.geometry.cloud.pca import principal_axes
from deform_studio.geometry.georeference import without_coordinate_system
from deform_studio.geometry.sampling import random_indices
from deform_studio.geometry.shapes import Shape
from deform_studio.geometry.units import UNIT
from deform_studio.geometry.vectors import length
from deform_studio.incontext.edits.draft import Draft, Step, unchanged
from deform_studio.incontext.edits.learning.validation import held_out_masks, skill, spatial_folds
from deform_studio.incontext.edits.setting import Setting
from deform_studio.incontext.motion.applying import apply_motion, describe_motion
from deform_studio.incontext.motion.maps import Motion
from deform_studio.incontext.motion.matched import fit_matched

_COLLAPSED = 0.08  # the least stretch of a direction, over the greatest
_THIN = 0.2  # the least spread of a flat prompt, over its greatest
_ROWS = 2048
HELD_OUT = "on blocks of the prompt that the motion was not fitted to"


def motion_step(
    motion: Motion,
    before: np.ndarray,
    setting: Setting,
    score: Callable[[], float] | None = None,
    method: str = HELD_OUT,
) -> Step:
    """`motion` and `before` are in the prompt's frame."""
    setting = replace(setting, warps=True) if motion.kind == "smooth" else setting
    if motion.kind == "none":
        return Step("", unchanged, score, method)

    def apply(draft: Draft) -> Draft:
        place = setting.place
        moved = replace(draft, shape=_rescaled(apply_motion(draft.shape, motion, place), motion))
        if motion.kind != "smooth":
            return moved
        return moved.with_novelty(
            (length(place.enter(draft.shape.points)) / 0.6 - 1 / 0.6).clip(0, 1)
        )

    summary = describe_motion(motion, before, setting.place)
    return Step(summary, apply, score, method, _objection(motion, before, setting))


def held_out_trust(before: np.ndarray, after: np.ndarray, motion: Motion) -> float:
    """For rows that match: the same kind of motion, fitted again without each fold."""
    some = random_indices(len(before), _ROWS)
    before, after = before[some], after[some]
    moved = motion(before).copy()
    if len(some) >= 40:  # fewer rows cannot spare any
        folds = spatial_folds(before, before, depth=6)
        for held in held_out_masks(folds):
            moved[held] = fit_matched(before[~held], after[~held], motion.kind)(before[held])
    return skill(float(length(moved - after).mean()), float(length(before - after).mean()))


def _objection(motion: Motion, before: np.ndarray, setting: Setting) -> str:
    if motion.kind == "rigid":
        return ""
    before = before[random_indices(len(before), 256)]
    jacobians = motion.jacobians(before)
    stretches = np.linalg.svd(jacobians, compute_uv=False)
    if np.median(stretches[:, -1] / stretches[:, 0].clip(1e-300)) < _COLLAPSED:
        return (
            "The only motion that fits the prompt collapses a direction, and would press the "
            "whole query flat."
        )
    if motion.kind == "smooth" and setting.frame == "shared" and setting.is_far_beyond:
        return (
            "The prompt shows a smooth deformation of one region, which says nothing of the query "
            "far outside it. Show it on the whole shape, or choose the frame 'own' to deform the "
            "query as a whole."
        )
    # How a nearly flat prompt is squeezed across itself says nothing of a bulky query.
    _, variances, axes = principal_axes(before)
    query = setting.query.points[random_indices(len(setting.query.points), 2000)]
    theirs = np.ptp(np.quantile(setting.place.enter(query) @ axes, [0.02, 0.98], axis=0), axis=0)
    thinness, stretch = np.sqrt(variances[0] / variances[2]), length(axes.T @ jacobians.mean(0))
    squeezed = abs(np.log(stretch[0] / stretch[1:].clip(1e-300) + 1e-300)).min() > 0.1
    bulkier = theirs[0] > 3 * thinness * theirs[1:].max()
    if 1e-6 < thinness < _THIN and bulkier and squeezed and abs(stretch[0] - 1) > 0.05:
        return (
            "The prompt is nearly flat and is squeezed across itself, which says nothing of a "
            "query that is thick in that direction."
        )
    return ""


def _rescaled(shape: Shape, motion: Motion) -> Shape:
    """The shape without what it said of its lengths, if the motion changed them all."""
    stretches = np.linalg.svd(motion.linear, compute_uv=False)
    if motion.kind != "affine" or np.abs(stretches - 1).max() < 0.01:
        return shape
    shape = without_coordinate_system(shape)
    if UNIT in shape.metadata and stretches[0] < 1.01 * stretches[-1]:
        metadata = {key: value for key, value in shape.metadata.items() if key != UNIT}
        note = "Dropped the unit, which may no longer describe the scaled points."
        return replace(shape, metadata=metadata, notes=(*shape.notes, note))
    return shape
