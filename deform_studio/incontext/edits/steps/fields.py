"""Changing a field: labels such as LAS `classification`, colours, or any other numbers."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from deform_studio.geometry.colours import unit_colours
from deform_studio.incontext.edits.draft import Draft, Step, unchanged
from deform_studio.incontext.edits.learning.choice import Tools, choose_classifier
from deform_studio.incontext.edits.learning.learner import MOST_CLASSES
from deform_studio.incontext.edits.learning.rules import is_categorical
from deform_studio.incontext.edits.learning.validation import HeldOut, skill
from deform_studio.incontext.edits.setting import Marks, Setting, is_scene
from deform_studio.incontext.edits.steps.field_values import (
    FieldExample,
    as_numbers,
    as_stored,
    fit_formula,
    fit_regression,
)
from deform_studio.incontext.edits.steps.named_parts import fit_named_parts
from deform_studio.incontext.model import LOST_UNDER
from deform_studio.incontext.prompts import LABEL_FIELDS, is_unknown
from deform_studio.incontext.studio.network.model import MOST_LABELS
from deform_studio.runtime.errors import InputError

_EXACT = 0.97


def differs(name: str, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Which rows changed by more than a file format rounds them."""
    if old.size != new.size or (old.dtype.kind in "iufb") != (new.dtype.kind in "iufb"):
        return np.ones(len(new), bool)
    old, new = old.reshape(len(old), -1), new.reshape(len(new), -1)
    if name == "colour":
        return (np.abs(unit_colours(old) - unit_colours(new)) > 1.01 / 255).any(1)
    if "f" not in (old.dtype.kind, new.dtype.kind):
        return (old != new).any(1)
    finite = old[np.isfinite(old)].astype(float)
    rounding = 1e-4 * np.ptp(finite) if len(finite) else 0
    return np.any(~np.isclose(old, new, rtol=1e-6, atol=rounding, equal_nan=True), axis=1)


def fit_field(
    name: str, examples: list[FieldExample], inputs: list[str], setting: Setting, tools: Tools
) -> Step:
    """`inputs` are the fields that prompt and query both have, and may include this one."""
    if name in LABEL_FIELDS:
        examples = [replace(each, new=_as_labels(name, each.new)) for each in examples]
    labels = name in LABEL_FIELDS or all(is_categorical(each.new) for each in examples)
    if labels:
        return _fit_labels(name, examples, inputs, setting, tools)
    if examples[0].new.dtype.kind not in "iuf":
        return _refused(name, f"The field {name!r} has too many different words to learn.")
    best = fit_formula(name, examples, inputs, setting)
    if best.trust < _EXACT:
        rival = _fit_palette(name, examples, inputs, setting, tools) or fit_regression(
            name, examples, inputs, setting, tools
        )
        best = max(best, rival, key=lambda step: step.trust)
    return replace(best, refusal=_no_pattern(name)) if best.trust < LOST_UNDER else best


def _as_labels(name: str, values: np.ndarray) -> np.ndarray:
    if values.size != len(values):
        raise InputError(f'The field "{name}" must hold one label a point, not {values.shape[1:]}.')
    return values.ravel()


def _fit_labels(
    name: str, examples: list[FieldExample], inputs: list[str], setting: Setting, tools: Tools
) -> Step:
    known = [~is_unknown(name, each.new) for each in examples]
    if name in inputs:
        # An after that wipes old labels out starts afresh, and so must its learner.
        olds = _olds(name, examples)
        if any(
            (~seen & ~is_unknown(name, old)).any() for seen, old in zip(known, olds, strict=True)
        ):
            inputs = [other for other in inputs if other != name]
    examples = [
        FieldExample(each.shape, each.rows[seen], each.new[seen])
        for each, seen in zip(examples, known, strict=True)
        if seen.any()
    ]
    values = np.unique(np.concatenate([each.new for each in examples] or [np.empty(0)]))
    if len(values) < 2 and not all(seen.all() for seen in known):
        return _refused(name, "The example paints fewer than two labels. Paint some of another.")
    if name == "part" and (named := fit_named_parts(examples, setting.query, tools.network.naming)):
        return named
    most = MOST_CLASSES if is_scene(setting.before) or setting.is_crop else MOST_LABELS
    if len(values) > most:
        raise InputError(
            f'The field "{name}" has {len(values):,} different values. At most {most} can be told '
            "apart."
        )
    several = len(values) != 1
    if name == "part":
        summary = f"labels {len(values)} part{'s' * several}"
    else:
        which = f"one of {len(values)} classes" if several else values[0]
        summary = f"gives each point {which} as its {name}"
    if len(values) == 1:
        return Step(summary, lambda draft: draft.with_field(name, values.repeat(len(draft.source))))

    marks = [Marks(each.shape, each.rows, np.searchsorted(values, each.new)) for each in examples]
    changed = _changed_fraction(name, examples) if name in inputs else 1.0
    seen_before = np.unique(np.concatenate(_olds(name, examples))) if changed < 1 else None

    def values_for(classes: np.ndarray, marked: np.ndarray) -> np.ndarray:
        labels = values[classes.clip(0)]
        if seen_before is None:
            return labels
        # The prompt says nothing of a label that it never had, so that one stays.
        old = setting.query.fields[name]
        return np.where(marked | np.isin(old, seen_before), labels, old)

    return _classified(name, summary, marks, values_for, changed, inputs, setting, tools)


def _fit_palette(
    name: str, examples: list[FieldExample], inputs: list[str], setting: Setting, tools: Tools
) -> Step | None:
    """A few values, such as colours, painted on some kinds of thing. Class 0 is left as it is."""
    new = np.concatenate([each.new for each in examples])
    keeps = name in setting.query.fields and all(name in each.shape.fields for each in examples)
    painted = differs(name, np.concatenate(_olds(name, examples)), new) if keeps else slice(None)
    if len(np.unique(new[painted][:5000], axis=0)) >= MOST_CLASSES:
        return None
    palette, index = np.unique(new[painted], axis=0, return_inverse=True)
    if len(palette) >= min(MOST_CLASSES, len(new) / 4):
        return None
    classes = np.zeros(len(new), np.int64)
    classes[painted] = index.ravel() + 1
    ends = np.cumsum([len(each.rows) for each in examples])[:-1]
    marks = [
        Marks(each.shape, each.rows, own)
        for each, own in zip(examples, np.split(classes, ends), strict=True)
    ]
    old = setting.query.fields.get(name) if keeps else None

    def values_for(classes: np.ndarray, _: np.ndarray) -> np.ndarray:
        values = as_stored(name, as_numbers(name, palette), new if old is None else old)
        values = values[(classes - 1).clip(0)]
        if old is not None:
            values[classes <= 0] = old[classes <= 0]
        return values

    summary = f"paints {name} with {len(palette)} value{'s' * (len(palette) != 1)}"
    changed = float(np.mean(classes > 0))
    return _classified(name, summary, marks, values_for, changed, inputs, setting, tools)


def _classified(
    name: str,
    summary: str,
    marks: list[Marks],
    values_for: Callable[[np.ndarray, np.ndarray], np.ndarray],
    changed: float,
    inputs: list[str],
    setting: Setting,
    tools: Tools,
) -> Step:
    """`changed` is the error of doing nothing, and `values_for` turns classes into the field."""
    marks, query = setting.in_context(marks), setting.query

    def trust(held_out: HeldOut) -> float:
        return skill(held_out.error, min(held_out.constant_error, changed))

    choice = choose_classifier(marks, inputs, setting, tools, trust, parts=True)
    classifier = choice.classifier

    def apply(draft: Draft) -> Draft:
        classes, novelty = classifier.predict(query)
        marked = np.zeros(len(classes), bool)
        if marks[0].shape is query:
            classes[marks[0].rows], marked[marks[0].rows] = marks[0].values, True
        return draft.with_field(name, values_for(classes, marked)).with_novelty(novelty)

    lost = not choice.settled and trust(classifier.held_out) < LOST_UNDER
    return Step(
        summary + choice.by,
        apply,
        lambda: trust(classifier.held_out),
        classifier.method,
        _no_pattern(name) if lost else "",
        choice.caution,
    )


def _olds(name: str, examples: list[FieldExample]) -> list[np.ndarray]:
    return [each.shape.fields[name][each.rows] for each in examples]


def _changed_fraction(name: str, examples: list[FieldExample]) -> float:
    new = np.concatenate([each.new for each in examples])
    return float(differs(name, np.concatenate(_olds(name, examples)), new).mean())


def _no_pattern(name: str) -> str:
    return (
        f"The new {name} follows neither the points' surroundings nor their fields: on held-out "
        "parts of the prompt, it is predicted little better than by one value for all, or by none."
    )


def _refused(name: str, reason: str) -> Step:
    return Step(f"leaves {name} as it is", unchanged, lambda: 0.0, refusal=reason)
