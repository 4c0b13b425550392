"""What the user has chosen in By example, and the edits that change it."""

from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from deform_studio.document.document import Document
from deform_studio.document.samples import recipe_of, sample_entries
from deform_studio.document.snapshot import SAMPLES, Entry, Snapshot
from deform_studio.geometry.procedural import make_shape
from deform_studio.geometry.sampling import as_cloud, random_rows
from deform_studio.geometry.shapes import Shape

# The two kinds of prompt that do not come from the gallery.
PAIR, LABEL = "pair", "label"
FIRST_QUERY, FIRST_STRENGTH = "Aeroplane", 0.75
POINTS_TO_PAINT = 8000
MAX_LABELS = 64
Y_UP_SUFFIXES = (".obj", ".glb", ".gltf")


@dataclass(frozen=True)
class ExampleState:
    task: str = "denoise"
    """A gallery task, `PAIR` or `LABEL`."""
    strength: float | None = None
    """None suits it to the query."""
    before: Shape | None = None
    after: Shape | None = None
    painted: Shape | None = None
    """The prompt of `LABEL`: a cloud with a "part" field."""
    query: Shape | None = None
    damaged: bool = False
    frame: str = "auto"
    up: str = "z"
    colour_by: str = "auto"
    compared: bool = False
    rival: str | None = None
    """The weights shown beside the active model's while `compared`. None is the shipped model."""


def first_snapshot() -> Snapshot:
    """The samples, with one of them damaged and ready to be denoised."""
    library = sample_entries()
    query = next(entry.shape for entry in library if entry.name == FIRST_QUERY)
    return Snapshot(library, (ExampleState(strength=FIRST_STRENGTH, query=query, damaged=True),))


def edit(document: Document, label: str, *, merge: bool = False, **changes: Any) -> None:
    document.change(label, replace(document.state(ExampleState), **changes), merge=merge)


def choose_task(document: Document, task: str, strength: float | None = None) -> None:
    state = document.state(ExampleState)
    painted = state.painted
    if task == LABEL and painted is None and state.query:
        painted = _ready_to_paint(document, _sibling(document, state.query), "part")
    edit(document, "Choose prompt", task=task, strength=strength, painted=painted)


def set_query(document: Document, query: Shape) -> None:
    """The user's own shape is taken as it is. Only a sample stays damaged."""
    state, entry = document.state(ExampleState), document.entry_of(query)
    sample = entry is not None and entry.group == SAMPLES
    # The user's own choice of axis stands while the files are of one convention.
    up = usual_up(document, query)
    if not sample and up == usual_up(document, state.query):
        up = state.up
    # A strength that suited one scan's noise would harm a cleaner one.
    strength = None if state.task == "denoise" else state.strength
    changes = {"query": query, "damaged": state.damaged and sample, "strength": strength, "up": up}
    edit(document, "Choose query", merge=False, **changes)


def set_prompt_side(document: Document, side: str, shape: Shape) -> None:
    """Put a shape into "before" or "after". While labelling, either takes a shape to paint."""
    if document.state(ExampleState).task == LABEL:
        start_painting(document, shape)
    else:
        edit(document, f"Choose {side}", merge=False, task=PAIR, **{side: shape})


def use_prompt(document: Document, before: Shape, after: Shape, name: str) -> None:
    """Make a pair from elsewhere the prompt, and list it in the library."""
    state = replace(
        document.state(ExampleState), task=PAIR, before=before, after=after, frame="auto"
    )
    library = document.library_with(
        Entry(before, f"{name}: before"), Entry(after, f"{name}: after")
    )
    document.change("Use as prompt", state, library=library)


def chain(document: Document, prediction: Shape, name: str) -> None:
    """Make a prediction the next query, and list it in the library."""
    state = replace(document.state(ExampleState), query=prediction, damaged=False, strength=None)
    document.change("Use as query", state, library=document.library_with(Entry(prediction, name)))


def start_painting(document: Document, shape: Shape, field: str | None = "part") -> None:
    """Make a shape the one to paint, starting from a field's labels if it has them."""
    edit(document, "Choose parts", task=LABEL, painted=_ready_to_paint(document, shape, field))


def label_fields(shape: Shape) -> list[str]:
    """The fields that could be parts: a few different whole numbers or words."""

    def holds_labels(values: np.ndarray) -> bool:
        whole = values.dtype.kind in "biuU" or (
            values.dtype.kind == "f" and (values % 1 == 0).all()
        )
        return values.ndim == 1 and bool(whole) and 1 < len(np.unique(values)) <= MAX_LABELS

    return [name for name, values in shape.fields.items() if holds_labels(values)]


def points_to_paint(shape: Shape) -> Shape:
    """The same ones every time."""
    cloud = as_cloud(shape, POINTS_TO_PAINT)
    return cloud.take(random_rows(len(cloud.points), POINTS_TO_PAINT))


def usual_up(document: Document, shape: Shape | None) -> str:
    entry = document.entry_of(shape)
    return "y" if entry and Path(entry.source).suffix.lower() in Y_UP_SUFFIXES else "z"


def _sibling(document: Document, shape: Shape) -> Shape:
    """For a sample, another with the same parts: labelling a shape by itself shows nothing."""
    if (recipe := recipe_of(document, shape)) is None:
        return shape
    family, seed = recipe
    others = (make_shape(family, other) for other in count(seed + 1))
    alike = next(s for s in others if set(s.fields["part"]) == set(shape.fields["part"]))
    return replace(alike, name=f"Another {family}")


def _ready_to_paint(document: Document, shape: Shape, field: str | None) -> Shape:
    cloud = points_to_paint(shape)
    labels = cloud.fields[field] if field in label_fields(cloud) else np.zeros(len(cloud.points))
    labels = labels if labels.dtype.kind == "U" else labels.astype(np.int64)
    return replace(cloud.with_fields(part=labels), name=document.name_of(shape))
