"""The ways of answering samples: a model, the baselines, or predictions made elsewhere."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from deform_studio.geometry.shapes import Cloud
from deform_studio.incontext.benchmark import baselines
from deform_studio.incontext.benchmark.samples import LABEL_TASKS, Sample, SampleSet
from deform_studio.incontext.corruptions import POINTS
from deform_studio.incontext.model import Model
from deform_studio.incontext.paper.model import PaperModel
from deform_studio.incontext.paper.rows import zero_padded
from deform_studio.incontext.paper.tasks import LABEL_POINTS

Method = Callable[[list[Sample], int], list[np.ndarray] | None]
"""Answers a run of one task's samples, given the first one's index; None if it cannot."""

BASELINES = {
    "reconstruction": "midpoints of near neighbours",
    "denoising": "outlier removal, tuned for each level on other shapes",
    "registration": "a Kabsch fit of the prompt's matching rows",
    **dict.fromkeys(LABEL_TASKS, "the nearest prompt point's label"),
}


def model_method(model: Model, shuffled: bool = False) -> Method:
    """A model through `predict`, or the paper's network on raw rows, as its authors score it."""
    if isinstance(model, PaperModel) and not shuffled:
        return lambda samples, _: _patches(model, samples)
    return lambda samples, _: [_predict(model, sample) for sample in samples]


def _predict(model: Model, sample: Sample) -> np.ndarray:
    """A prompt that the model would refuse is scored on its attempt."""
    predict = partial(model.predict, sample.before, query=sample.query, force=True)
    if sample.task in LABEL_TASKS:
        return predict(Cloud(sample.before, fields={"part": sample.after})).fields["part"]
    frame = "shared" if sample.task == "registration" else "auto"
    return predict(sample.after, frame=frame, count=POINTS).points


def _patches(model: PaperModel, samples: list[Sample]) -> list[np.ndarray]:
    labelled = samples[0].task in LABEL_TASKS
    before = np.stack([zero_padded(sample.before) for sample in samples])
    after = np.stack([LABEL_POINTS.numpy()[s.after] if labelled else s.after for s in samples])
    query = np.stack([zero_padded(sample.query) for sample in samples])
    return list(model.patches(before, after, query))


def do_nothing(samples: list[Sample], start: int) -> list[np.ndarray] | None:
    return None if samples[0].task in LABEL_TASKS else [sample.query for sample in samples]


def classical_method(test_set: SampleSet) -> Method:
    tuned = cache(lambda: baselines.tune_outlier_removal(test_set.tuning))

    def answer(sample: Sample) -> np.ndarray:
        if sample.task == "reconstruction":
            return baselines.add_midpoints(sample.query)
        if sample.task == "denoising":
            neighbours, kept = tuned()[sample.level]
            return sample.query[baselines.by_isolation(sample.query, neighbours)[:kept]]
        if sample.task == "registration":
            return baselines.move_rigidly(sample.before, sample.after, sample.query)
        return baselines.copy_nearest_labels(sample.before, sample.after, sample.query)

    def method(samples: list[Sample], start: int) -> list[np.ndarray] | None:
        if test_set.shuffled and samples[0].task == "registration":
            return None
        return [answer(sample) for sample in samples]

    return method


def stored_method(predictions: dict[str, np.ndarray]) -> Method:
    def method(samples: list[Sample], start: int) -> list[np.ndarray] | None:
        answers = predictions.get(samples[0].task)
        return None if answers is None else list(answers[start : start + len(samples)])

    return method
