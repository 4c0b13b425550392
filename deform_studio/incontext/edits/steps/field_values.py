"""Changing a field of real values, such as colours: by a formula, or by regression trees."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from deform_studio.geometry.colours import full_brightness, unit_colours
from deform_studio.geometry.frame import Frame
from deform_studio.geometry.sampling import random_indices
from deform_studio.geometry.shapes import Shape
from deform_studio.incontext.edits.draft import Draft, Step
from deform_studio.incontext.edits.learning.choice import Tools
from deform_studio.incontext.edits.learning.learner import PointLearner
from deform_studio.incontext.edits.learning.validation import FOLDS, HeldOut, skill, spatial_folds
from deform_studio.incontext.edits.setting import Marks, Setting

_FORMULA_ROWS = 4000


@dataclass(frozen=True, eq=False)
class FieldExample:
    """The `new` values of a field at some `rows` of a shape, which may have the old ones."""

    shape: Shape
    rows: np.ndarray
    new: np.ndarray


def fit_formula(
    name: str, examples: list[FieldExample], inputs: list[str], setting: Setting
) -> Step:
    """Least squares on the point's own numbers: its old value, a curve of it, or other fields."""
    query = setting.query
    shapes = (query, *(each.shape for each in examples))
    has_old = all(
        name in shape.fields and shape.fields[name].dtype.kind in "iuf" for shape in shapes
    )
    own = (
        [name]
        if has_old and query.fields[name].shape[1:] == shapes[1].fields[name].shape[1:]
        else []
    )
    others = [
        each for each in inputs if query.fields[each].dtype.kind in "iuf" and each != "normal"
    ]
    shown = []
    for each in examples:
        some = random_indices(len(each.rows), _FORMULA_ROWS)
        shown.append((each.shape.take(each.rows[some]), as_numbers(name, each.new[some])))
    true = np.concatenate([values for _, values in shown])
    folds = np.concatenate([spatial_folds(cloud.points, cloud.points) for cloud, _ in shown])
    # A value at the end of its range may have been clipped there.
    free = np.isfinite(true) & ~((name == "colour") & ((true <= 0) | (true >= 1)))

    def fit(
        names: list[str], curved: bool = False, placed: bool = False, alike: bool = False
    ) -> Step:
        """With `alike`, one formula takes each old column of the field to its new one."""

        def terms(shape: Shape, frame: Frame) -> np.ndarray:
            columns = [np.nan_to_num(as_numbers(each, shape.fields[each])) for each in names]
            if alike:
                columns = [columns[0].reshape(-1, 1)]
            if curved:
                columns += [np.abs(columns[0]) ** power for power in (0.25, 0.5, 2, 3)]
            if placed:
                columns.append(frame.enter(shape.points))
            count = len(columns[0]) if columns else len(shape.points)
            return np.concatenate([np.ones((count, 1)), *columns], axis=1)

        table = np.concatenate([terms(cloud, setting.prompt_frame) for cloud, _ in shown])
        wanted, usable = true.reshape(len(table), -1), free.reshape(len(table), -1)
        predicted, row_folds = np.empty_like(wanted), folds.repeat(len(table) // len(true))
        for held in (row_folds == fold for fold in range(FOLDS)):
            seen = ~held | held.all()
            predicted[held] = table[held] @ _least_squares(table[seen], wanted[seen], usable[seen])
        predicted = predicted.clip(0, 1) if name == "colour" else predicted
        weights = _least_squares(table, wanted, usable)
        old = [as_numbers(name, cloud.fields[name]) for cloud, _ in shown] if own else []
        trust = _real_trust(HeldOut(predicted.reshape(true.shape), true, np.ones(len(true))), old)

        def apply(draft: Draft) -> Draft:
            numbers = (terms(query, setting.place) @ weights).reshape(len(query.points), -1)
            like = query.fields[name] if own else examples[0].new
            return draft.with_field(name, as_stored(name, numbers, like))

        method = "on blocks of the prompt that the formula was not fitted to"
        return Step(f"changes {name} by a formula", apply, lambda: trust, method)

    # Simplest first, since the simplest reaches farthest beyond the values that the prompt shows.
    formulas = [partial(fit, own), partial(fit, others), partial(fit, others, placed=True)]
    if own and query.fields[name].shape[1:] == examples[0].new.shape[1:]:
        formulas[1:1] = [partial(fit, own, curved=True, alike=True), partial(fit, own, curved=True)]
        formulas.insert(0, partial(fit, own, alike=True))
    best = formulas[0]()
    for formula in formulas[1:]:
        if best.trust < 0.99 and (step := formula()).trust > best.trust + 0.01:
            best = step
    return best


def fit_regression(
    name: str, examples: list[FieldExample], inputs: list[str], setting: Setting, tools: Tools
) -> Step:
    """Trees on each point's features predict how much its value changes."""
    query, relative = setting.query, name in inputs

    def base(shape: Shape) -> np.ndarray:
        return (
            as_numbers(name, shape.fields[name]) if relative else np.zeros((len(shape.points), 1))
        )

    marks = [
        Marks(e.shape, e.rows, np.nan_to_num(as_numbers(name, e.new) - base(e.shape)[e.rows]))
        for e in examples
    ]
    learner = PointLearner(setting.in_context(marks), inputs, setting, tools.features)
    no_change = [np.zeros_like(learner.held_out.true)] if relative else []
    trust = _real_trust(learner.held_out, no_change)

    def apply(draft: Draft) -> Draft:
        change, novelty = learner.predict(query)
        like = query.fields[name] if relative else examples[0].new
        values = as_stored(name, base(query) + change, like)
        return draft.with_field(name, values).with_novelty(novelty)

    return Step(
        f"changes {name} by each point's surroundings", apply, lambda: trust, learner.method
    )


def _real_trust(held_out: HeldOut, old: list[np.ndarray]) -> float:
    """Against any old values, and against the best constant unless that is right."""
    baselines = [held_out.error_of(np.concatenate(old))] if old else []
    if held_out.constant_error > 0:
        baselines.append(held_out.constant_error)
    return skill(held_out.error, min(baselines)) if baselines else 1.0


def _least_squares(table: np.ndarray, true: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Weights for each column of `true`, from its `used` rows unless those vary too little."""
    scales, weights = np.abs(table).max(0) + 1e-300, []
    for column, rows in zip(np.nan_to_num(true).T, used.T, strict=True):
        rows = rows | (len(np.unique(column[rows])) < 2 * table.shape[1])
        weights.append(np.linalg.lstsq(table[rows] / scales, column[rows], rcond=1e-9)[0] / scales)
    return np.stack(weights, 1)


def as_numbers(name: str, values: np.ndarray) -> np.ndarray:
    """A field as floats (N, C), with colours from 0 to 1."""
    values = unit_colours(values) if name == "colour" else values
    return values.reshape(len(values), -1).astype(float)


def as_stored(name: str, numbers: np.ndarray, like: np.ndarray) -> np.ndarray:
    """The inverse of `as_numbers`, in the type of `like`."""
    if like.dtype.kind in "iu":
        limits = np.iinfo(like.dtype)
        numbers = numbers.clip(0, 1) * full_brightness(like) if name == "colour" else numbers
        numbers = numbers.round().clip(limits.min, limits.max)
    return numbers.astype(like.dtype).reshape(len(numbers), *like.shape[1:])
