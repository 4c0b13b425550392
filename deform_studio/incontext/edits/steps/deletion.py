"""Deleting a kind of thing: the ground, the trees, clutter or outliers."""

from collections.abc import Callable

import numpy as np

from deform_studio.geometry.cloud.duplicates import merge_duplicates
from deform_studio.geometry.cloud.isolation import isolated_points
from deform_studio.geometry.shapes import Shape
from deform_studio.incontext.edits.draft import Draft, Step, unchanged
from deform_studio.incontext.edits.learning.choice import Tools, choose_classifier
from deform_studio.incontext.edits.learning.validation import HeldOut, skill
from deform_studio.incontext.edits.setting import Marks, Setting
from deform_studio.incontext.model import LOST_UNDER

_FEW = 0.1  # the largest fraction of a scan that can pass for its outliers


def fit_deletion(
    examples: list[Marks], inputs: list[str], setting: Setting, tools: Tools
) -> tuple[Step, Callable[[Shape], np.ndarray]]:
    """Marks are 1 where a point goes. Returns the step, and what it would delete of a shape."""
    examples = setting.in_context(examples)
    fraction = float(np.concatenate([each.values for each in examples]).mean())
    if fraction in (0, 1):
        missing = "should stay" if fraction else "should go"
        refusal = f"The example marks points of one kind only. Mark some that {missing} too."
        step = Step("deletes nothing", unchanged, lambda: 0.0, refusal=refusal)
        return step, lambda shape: np.zeros(len(shape.points), bool)
    if fraction < _FEW and (outliers := _fit_outliers(examples, setting.query)):
        return outliers, lambda shape: isolated_points(shape.points)
    choice = choose_classifier(examples, inputs, setting, tools, _trust, parts=False)
    classifier = choice.classifier

    def apply(draft: Draft) -> Draft:
        classes, novelty = classifier.predict(setting.query)
        return _delete(draft.with_novelty(novelty), classes == 1, examples[0], setting.query)

    trust = _trust(classifier.held_out)
    refusal = (
        "The deleted points do not differ from the kept ones in a way that carries over from one "
        "part of the prompt to another. Show a larger example, or one kind of thing at a time."
    )
    summary = f"deletes points{choice.by or ' like those that the example deletes'}"
    refusal = refusal if trust < LOST_UNDER else ""
    step = Step(summary, apply, lambda: trust, classifier.method, refusal, choice.caution)
    return step, lambda shape: classifier.predict(shape)[0] == 1


def delete_duplicates() -> Step:
    def apply(draft: Draft) -> Draft:
        first = np.unique(merge_duplicates(draft.shape.points)[1], return_index=True)[1]
        return draft.keep(np.bincount(first, minlength=len(draft.source)) > 0)

    return Step("deletes repeated points", apply)


def _fit_outliers(examples: list[Marks], query: Shape) -> Step | None:
    found = np.concatenate([isolated_points(each.shape.points)[each.rows] for each in examples])
    true = np.concatenate([each.values for each in examples])
    trust = _trust(HeldOut(found.astype(np.int64), true, np.ones(len(true))))
    if trust < 0.8:
        return None

    def apply(draft: Draft) -> Draft:
        return _delete(draft, isolated_points(query.points), examples[0], query)

    method = "on the whole prompt, since the test for outliers takes nothing from it"
    return Step("deletes outliers", apply, lambda: trust, method)


def _delete(draft: Draft, goes: np.ndarray, marks: Marks, query: Shape) -> Draft:
    if marks.shape is query:
        goes[marks.rows] = marks.values == 1
    return draft.keep(~goes[draft.source])


def _trust(held_out: HeldOut) -> float:
    """Against doing nothing and, since deleting everything is easy, against chance too."""
    return min(skill(held_out.error, held_out.error_of(0)), held_out.kappa)
