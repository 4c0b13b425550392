"""Labelling with parts that a model knows from its training, even those that the prompt lacks."""

import numpy as np

from deform_studio.geometry.shapes import Shape
from deform_studio.incontext.edits.draft import Step
from deform_studio.incontext.edits.learning.validation import HeldOut, skill
from deform_studio.incontext.edits.setting import is_scene
from deform_studio.incontext.edits.steps.field_values import FieldExample
from deform_studio.incontext.studio.inference.labelling import name_parts
from deform_studio.incontext.studio.network.model import Naming

_AGREES = 0.6  # of the prompt's labels


def fit_named_parts(
    examples: list[FieldExample], query: Shape, naming: Naming | None
) -> Step | None:
    """None unless the network, told only which parts there are, labels the prompt as its user did.

    Otherwise the user's numbers mean something else, and are carried over by matching.
    """
    if naming is None or any(each.shape is query or is_scene(each.shape) for each in examples):
        return None
    given = np.concatenate([each.new for each in examples])
    known = naming.related.diagonal().nonzero()[:, 0].tolist()
    if given.dtype.kind not in "iuf" or not np.isin(given, known).all():
        return None
    shown = np.unique(given).astype(np.int64)
    named = np.concatenate([name_parts(naming, shown, each.shape)[each.rows] for each in examples])
    check = HeldOut(named, given.astype(np.int64), np.ones(len(given)))
    if 1 - check.error < _AGREES:
        return None
    return Step(
        "labels the parts that the model knows by these numbers",
        lambda draft: draft.with_field(
            "part", name_parts(naming, shown, query).astype(given.dtype)
        ),
        lambda: skill(check.error, check.constant_error or 1.0),
        "on the prompt, whose labels the network was not shown",
    )
