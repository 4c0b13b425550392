"""Scores as the paper's tables: by task, metric and level."""

from collections import defaultdict
from typing import Any

import numpy as np

from deform_studio.incontext.benchmark.methods import BASELINES
from deform_studio.incontext.benchmark.published import published_for
from deform_studio.incontext.benchmark.samples import LABEL_TASKS, SampleSet
from deform_studio.incontext.benchmark.scoring import BATCH, Score

_TASK_TITLES = {
    "partsegmentation": "Part segmentation",
    "labelling": "Labelling, from a prompt that has the query's parts",
    "labelling-random": "Labelling, from a random prompt of the category",
}
_METRICS = {  # title and decimals
    "chamfer": ("Chamfer ×1000, lower is better", 3),
    "fscore": ("F-score ×100, higher is better", 2),
    "emd": ("EMD ×1000, lower is better", 2),
    "miou": ("Paper's mIoU, on 64 patches", 1),
    "point_miou": ("mIoU on every point", 1),
}


def summarise(test_set: SampleSet, scores: list[Score]) -> dict[str, Any]:
    """JSON-like tables: ["scores"][task][method][metric][level or "mean"], and ["published"]."""
    values: dict[tuple[str, str, str], dict[str, list[float]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for score in scores:
        for metric, value in score.values.items():
            values[score.task, score.method, metric][score.level].append(value)
    tables: dict[str, Any] = {}
    for (task, method, metric), levels in values.items():
        tables.setdefault(task, {}).setdefault(method, {})[metric] = _means(task, levels)
    benchmark, figures = published_for(test_set.name)
    published = {task: figures[task] for task in tables if task in figures}
    notes = list(test_set.notes)
    if published:
        notes.append(
            f"Published figures are the paper's, on its own {benchmark} test set. Unless the data "
            "is that dataset folder, the shapes and their samplings differ from these."
        )
    return {
        "data": test_set.name,
        "samples": {task: len(test_set.makers[task]) for task in tables},
        "scores": tables,
        "classical": {task: BASELINES[task] for task in tables if "classical" in tables[task]},
        "published": published,
        "notes": notes,
    }


def _means(task: str, levels: dict[str, list[float]]) -> dict[str, float]:
    if task in LABEL_TASKS:
        means = {level: float(np.mean(values)) for level, values in levels.items()}
        return means | {"mean": float(np.concatenate(list(levels.values())).mean())}
    # The authors average batch means, so the samples of a short last batch count for more.
    means = {
        level: float(
            np.mean([np.mean(values[i : i + BATCH]) for i in range(0, len(values), BATCH)])
        )
        for level, values in levels.items()
    }
    return means | {"mean": float(np.mean(list(means.values())))}


def as_text(summary: dict[str, Any]) -> str:
    lines = []
    for task, methods in summary["scores"].items():
        title = _TASK_TITLES.get(task, task.capitalize())
        lines.append(f"{title}: {summary['samples'][task]:,} samples of {summary['data']}")
        if task in summary["classical"]:
            lines.append(f"(classical: {summary['classical'][task]})")
        published = {
            f"{n} (published)": row for n, row in summary["published"].get(task, {}).items()
        }
        for metric in next(iter(methods.values())):
            rows = {n: row[metric] for n, row in (methods | published).items() if metric in row}
            lines += ["", *_table(metric, rows, published)]
        lines += ["", ""]
    return "\n".join([*lines[:-1], *summary["notes"]]).rstrip()


def _table(metric: str, rows: dict[str, dict[str, float]], as_given: dict[str, Any]) -> list[str]:
    title, decimals = _METRICS[metric]
    columns = list(next(iter(rows.values())))
    columns = columns if len(columns) > 2 else ["mean"]
    width = max(32, *(len(name) + 2 for name in rows))
    lines = [f"  {title:<{width}}" + "".join(f"{column:>9}" for column in columns)]
    for name, row in rows.items():
        style = "" if name in as_given else f".{decimals}f"
        cells = (format(row[column], style) if column in row else "" for column in columns)
        lines.append(f"    {name:<{width - 2}}" + "".join(f"{cell:>9}" for cell in cells))
    return lines
