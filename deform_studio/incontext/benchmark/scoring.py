"""Running methods over a test set."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from deform_studio.incontext.benchmark.methods import Method
from deform_studio.incontext.benchmark.metrics import exactly_1024, label_scores, point_scores
from deform_studio.incontext.benchmark.samples import LABEL_TASKS, Sample, SampleSet
from deform_studio.nn.device import best_device
from deform_studio.runtime.atomic import atomic_path
from deform_studio.runtime.errors import InputError, StudioError
from deform_studio.runtime.progress import report
from deform_studio.runtime.spreadsheet import as_text

POINT_METRICS, LABEL_METRICS = ("chamfer", "fscore", "emd"), ("miou", "point_miou")
METRICS = (*POINT_METRICS, *LABEL_METRICS)
BATCH = 32


@dataclass(frozen=True)
class Score:
    """How one method did on one sample."""

    task: str
    index: int
    level: str
    name: str
    prompt_name: str
    method: str
    values: dict[str, float]


def score(
    test_set: SampleSet,
    methods: dict[str, Method],
    metrics: Sequence[str] = METRICS,
    device: str | None = None,
) -> list[Score]:
    """Score every method on every sample of the tasks that have one of `metrics`."""
    if unknown := [metric for metric in metrics if metric not in METRICS]:
        raise InputError(f"There is no metric {unknown[0]!r}. Choose from: {', '.join(METRICS)}.")
    place, scores = best_device(device), []
    for task, makers in test_set.makers.items():
        wanted = [
            m for m in (LABEL_METRICS if task in LABEL_TASKS else POINT_METRICS) if m in metrics
        ]
        for start in range(0, len(makers) if wanted else 0, BATCH):
            samples = [make() for make in makers[start : start + BATCH]]
            for name, method in methods.items():
                report(f"Scoring {task}", start / len(makers))
                if (answers := method(samples, start)) is None:
                    continue
                if not all(np.isfinite(answer).all() for answer in answers):
                    raise StudioError(f"{name} answered {task} with NaN: its weights are broken.")
                values = _measure(answers, samples, wanted, place)
                scores += [
                    Score(task, start + row, s.level, s.name, s.prompt_name, name, values[row])
                    for row, s in enumerate(samples)
                ]
    if not scores:
        raise InputError("Nothing was scored: none of the chosen tasks has the chosen metrics.")
    return scores


def _measure(
    answers: list[np.ndarray], samples: list[Sample], metrics: list[str], device: torch.device
) -> list[dict[str, float]]:
    def stacked(arrays: list[np.ndarray]) -> torch.Tensor:
        values = np.stack(arrays)
        return torch.from_numpy(values.astype(np.int64 if values.ndim == 2 else np.float32)).to(
            device
        )

    targets = stacked([sample.target for sample in samples])
    if samples[0].task in LABEL_TASKS:
        found = label_scores(stacked(answers), stacked([s.query for s in samples]), targets)
    else:
        found = point_scores(exactly_1024(answers, device), targets, metrics)
    rows = zip(*(found[metric].tolist() for metric in metrics), strict=True)
    return [dict(zip(metrics, row, strict=True)) for row in rows]


def write_csv(path: str | Path, scores: list[Score], *, overwrite: bool = False) -> None:
    """One row for each sample and method."""
    with (
        atomic_path(path, overwrite=overwrite) as draft,
        draft.open("w", newline="", encoding="utf-8") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(["task", "index", "level", "shape", "prompt", "method", *METRICS])
        for s in scores:
            texts = map(as_text, (s.name, s.prompt_name, s.method))
            values = (f"{s.values[m]:.7g}" if m in s.values else "" for m in METRICS)
            writer.writerow([s.task, s.index, s.level, *texts, *values])
