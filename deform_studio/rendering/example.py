"""The views of a prediction by example, for the window and for figures."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from deform_studio.geometry.frame import Frame
from deform_studio.geometry.shapes import Cloud, Shape
from deform_studio.incontext.model import Prediction
from deform_studio.incontext.part_names import part_names
from deform_studio.rendering.colouring import (
    COLOUR,
    FIELD,
    colouring_options,
    colourings,
    label_legend,
    sample_of,
)
from deform_studio.rendering.colours import DISTANCE, Colouring, ColourScale, Legend
from deform_studio.rendering.drawing.framing import first_camera, frame_around, spread_indices
from deform_studio.rendering.drawing.layer import Look
from deform_studio.rendering.figure import Panel, Style, eased_steps, write_figure

PARTS = FIELD + "part"
POINTS_IN_A_MORPH = 150_000
# What can be measured of a prediction's points, and its name.
MEASURES = {
    "deleted": "Deleted points",
    "new": "New points",
    "moved": "Distance moved",
    "novelty": "Unlike the example",
    "error": "Distance to the truth",
}
DELETED_COLOUR, KEPT_COLOUR, NEW_COLOUR = "#ff5d6c", "#58b6f2", "#ffa63f"


@dataclass(frozen=True, eq=False)
class Subject:
    """A shape to show, with a value for each point of any of the `MEASURES`."""

    title: str
    shape: Shape
    measures: Mapping[str, np.ndarray] = field(default_factory=dict)
    gone: Shape | None = None
    """The points that were deleted to make it."""
    learned: str = ""
    """The field that a prediction set."""


def prediction_subjects(
    query: Subject, prediction: Prediction, title: str, moved: np.ndarray | None = None
) -> tuple[Subject, Subject]:
    """The query and its prediction, each with what can be measured of the edit."""
    measures, gone = {}, None
    if len(prediction.deleted):
        deleted = np.zeros(len(query.shape.points), bool)
        deleted[prediction.deleted] = True
        query = replace(query, measures={"deleted": deleted, **query.measures})
        measures["deleted"] = np.zeros(len(prediction.shape.points), bool)
        gone = Cloud(query.shape.points[deleted])
    if prediction.new.any():
        measures["new"] = prediction.new
    if moved is not None and moved.any():
        measures["moved"] = moved
    if prediction.novelty is not None:
        measures["novelty"] = prediction.novelty
    learned = next(iter(prediction.fields), "")
    return query, Subject(title, prediction.shape, measures, gone, learned)


def colour_options(subjects: Sequence[Subject]) -> dict[str, str]:
    """The ways to colour these shapes, and their names."""
    measured = {way: name for way, name in MEASURES.items() if _any_has(subjects, way)}
    return {"auto": "Automatic", **measured, **colouring_options([s.shape for s in subjects])}


def example_panels(
    prompt: Sequence[Subject], answer: Sequence[Subject], colour_by: str = "auto", up: str = "z"
) -> list[Panel]:
    """Panels for before and after, then for the query and its predictions."""
    taught = ["part" in subject.shape.fields for subject in prompt] == [False, True]
    if not (taught and colour_by in ("auto", PARTS)):
        # Unless asked for, heights on the prompt would only draw the eye from the answer.
        quiet = _learned_way(answer) or COLOUR
        return paint(prompt, quiet if colour_by == "auto" else colour_by, up) + paint(
            answer, colour_by, up
        )
    after = prompt[1].shape
    legend = label_legend("part", np.unique(after.fields["part"]).tolist(), part_names(after))
    panels = paint(prompt, PARTS, up, legend) + paint(answer, PARTS, up, legend)
    # Any parts that the query came with are not the prompt's.
    return [replace(panel, look=Look()) if at == 2 else panel for at, panel in enumerate(panels)]


def paint(
    subjects: Sequence[Subject], colour_by: str, up: str, legend: Legend | None = None
) -> list[Panel]:
    """Panels that can be compared: they share a colour scale and, if they lie together, a frame."""
    if not subjects:
        return []
    if colour_by == "auto":
        options = colour_options(subjects)
        colour_by = next(
            way for way in ("error", _learned_way(subjects), COLOUR, "height") if way in options
        )
    shapes = [subject.shape for subject in subjects]
    if colour_by in MEASURES:
        looks = _measured_looks(subjects, colour_by)
    else:
        found = colourings(shapes, colour_by, up)
        looks = [Look(c and replace(c, scale=legend or c.scale)) for c in found]
    panels = []
    for subject, look, frame in zip(subjects, looks, _frames(shapes), strict=True):
        gone = subject.gone if colour_by == "deleted" else None
        extras = ((gone, Look(colour=DELETED_COLOUR)),) if gone else ()
        caption = subject.shape.describe()
        panels.append(Panel(subject.title, subject.shape, look, frame, caption, extras))
    return panels


class Morph:
    """A prediction's panel on its way from where its points began."""

    def __init__(self, panel: Panel, start: np.ndarray) -> None:
        self.panel, self._start = panel, start

    def at(self, progress: float) -> Panel:
        if progress >= 1:
            return self.panel
        panel, start = self._thin
        points = start + progress * (panel.shape.points - start)
        return replace(panel, shape=panel.shape.with_points(points))

    def frames(self, count: int = 20) -> list[Panel]:
        return [self.at(step) for step in eased_steps(count)]

    @cached_property
    def _thin(self) -> tuple[Panel, np.ndarray]:
        panel = self.panel.thinned(POINTS_IN_A_MORPH)
        return panel, self._start[spread_indices(len(self._start), len(panel.shape.points))]


def write_example_figure(
    path: str | os.PathLike[str],
    before: Shape,
    after: Shape,
    query: Shape,
    prediction: Prediction,
    *,
    overwrite: bool = False,
) -> None:
    """Save the four views of a prediction as a PNG."""
    prompt = [Subject("Prompt: before", before), Subject("Prompt: after", after)]
    answer = prediction_subjects(Subject("Query", query), prediction, "Prediction")
    panels = example_panels(prompt, answer, up=query.up)
    write_figure(path, panels, Style(first_camera(query, query.up)), overwrite=overwrite)


def _learned_way(subjects: Sequence[Subject]) -> str:
    return next((FIELD + subject.learned for subject in subjects if subject.learned), "")


def _any_has(subjects: Sequence[Subject], measure: str) -> bool:
    return any(measure in subject.measures for subject in subjects)


def _measured_looks(subjects: Sequence[Subject], measure: str) -> list[Look]:
    found = [Colouring(s.measures[measure]) if measure in s.measures else None for s in subjects]
    if not any(found):
        return [Look()] * len(subjects)
    if measure in ("deleted", "new"):
        colour = DELETED_COLOUR if measure == "deleted" else NEW_COLOUR
        legend = Legend("", (True,), {"True": MEASURES[measure]}, {"True": colour})
        return [Look(marks=c and replace(c, scale=legend)) for c in found]
    values = np.concatenate([sample_of(colouring) for colouring in found if colouring])
    # A few far outliers would otherwise take the whole scale.
    top = 1.0 if measure == "novelty" else float(np.quantile(values, 0.99) or values.max())
    scale = ColourScale(MEASURES[measure], 0, top, DISTANCE)
    return [Look(c and replace(c, scale=scale)) for c in found]


def _frames(shapes: list[Shape]) -> list[Frame]:
    """The first shape's frame if the rest fit it, else one round all, unless that dwarfs them."""
    own, joint = [frame_around(shape) for shape in shapes], frame_around(*shapes)
    first = own[0]
    if all(np.linalg.norm(first.enter(f.centre)) + f.radius / first.radius < 1.15 for f in own):
        return [first] * len(own)
    return own if joint.radius > 2.5 * max(f.radius for f in own) else [joint] * len(own)
