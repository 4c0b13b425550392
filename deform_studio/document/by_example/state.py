"""What the user has chosen in By example, and the edits that change it."""

from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from deform_studio.document.by_example.painting import (
    CLASSIFICATION,
    PART,
    Painting,
    Region,
    label_fields,
    usual_label_field,
)
from deform_studio.document.core.document import Document
from deform_studio.document.core.samples import STREET, is_sample, recipe_of, sample_entries
from deform_studio.document.core.snapshot import FILES, SAMPLES, Entry, Snapshot
from deform_studio.geometry.procedural import make_shape
from deform_studio.geometry.shapes import Shape
from deform_studio.incontext.prompts import DELETED

# The kinds of prompt that do not come from the gallery. The last two are painted.
PAIR, LABEL, DELETE = "pair", "label", "delete"
PAINTED = (LABEL, DELETE)
GROUND = "ground"  # the one ready prompt that paint can correct
FIRST_QUERY, FIRST_STRENGTH = "Aeroplane", 0.75


@dataclass(frozen=True)
class ExampleState:
    task: str = "denoise"
    """A gallery task, `PAIR`, `LABEL` or `DELETE`."""
    strength: float | None = None
    """None suits it to the query."""
    before: Shape | None = None
    after: Shape | None = None
    painted: Shape | None = None
    """The shape that is up for painting."""
    query: Shape | None = None
    damaged: bool = False
    frame: str = "auto"
    up: str = "z"
    colour_by: str = "auto"
    compared: bool = False
    rival: str | None = None
    """The weights shown beside the active model's while `compared`. None is the shipped model."""
    earlier_pairs: tuple[tuple[Shape, Shape], ...] = ()
    """The examples of `PAIR` that come before `before` and `after`."""
    paintings: tuple[Painting, ...] = ()
    """Of every task. For `PAIR` and `GROUND`, they are corrections."""
    label_field: str = PART
    part_names: tuple[tuple[str, str], ...] = ()
    region: Region | None = None
    forced: bool = False
    """Whether the user wants an answer in spite of a refusal. It lasts until the prompt changes."""

    @property
    def painted_field(self) -> str:
        """The field that a painted task fills."""
        return self.label_field if self.task == LABEL else DELETED

    @property
    def examples(self) -> tuple[Painting, ...]:
        """The paintings that the present task learns from."""
        own = (one for one in self.paintings if one.task == self.task and one.counts)
        return tuple(one for one in own if self.task != LABEL or one.field == self.label_field)

    def painting_of(self, shape: Shape | None, field: str) -> Painting | None:
        wanted = (shape, self.task, field)
        return next((p for p in self.paintings if (p.source, p.task, p.field) == wanted), None)

    def with_painting(self, painting: Painting) -> "ExampleState":
        """In place of any earlier one of its shape. The newest comes last, and so wins."""
        old = self.painting_of(painting.source, painting.field)
        return replace(self, paintings=(*(p for p in self.paintings if p is not old), painting))


def first_snapshot() -> Snapshot:
    """The samples, with one of them damaged and ready to be denoised."""
    library = sample_entries()
    query = next(entry.shape for entry in library if entry.name == FIRST_QUERY)
    return Snapshot(library, (ExampleState(strength=FIRST_STRENGTH, query=query, damaged=True),))


def essentials(state: ExampleState) -> ExampleState:
    """Only the choices that the shapes depend on, so that no other sets off new work."""
    bare = ExampleState(state.task, query=state.query, paintings=state.examples)
    if state.task == PAIR:
        return replace(
            bare, before=state.before, after=state.after, earlier_pairs=state.earlier_pairs
        )
    if state.task == LABEL:
        return replace(bare, label_field=state.label_field, part_names=state.part_names)
    if state.task == DELETE:
        return bare
    return replace(
        bare, strength=state.strength, damaged=state.damaged and state.task != GROUND, up=state.up
    )


def change(document: Document, label: str, state: ExampleState, **options: Any) -> None:
    """`Document.change`, which ends a forcing with the prompt that it was meant for."""
    if essentials(state) != essentials(document.state(ExampleState)):
        state = replace(state, forced=False)
    document.change(label, state, **options)


def edit(document: Document, label: str, *, merge: bool = False, **changes: Any) -> None:
    change(document, label, replace(document.state(ExampleState), **changes), merge=merge)


def choose_task(document: Document, task: str, strength: float | None = None) -> None:
    state = replace(document.state(ExampleState), task=task, strength=strength, region=None)
    if task in (GROUND, DELETE) and is_sample(document, state.query):
        streets = (e.shape for e in document.library if (e.group, e.name) == (SAMPLES, STREET))
        if street := next(streets, None):
            state = replace(state, query=street, up=street.up)
    if task in PAINTED:
        state = _ready_to_paint(document, state)
    change(document, "Choose prompt", state)


def set_query(document: Document, query: Shape) -> None:
    """The user's own shape is taken as it is. Only a sample stays damaged."""
    old = document.state(ExampleState)
    query, sample = _behind_result(document, query), is_sample(document, query)
    state = replace(
        old,
        query=query,
        up=query.up if sample else up_for(old, query),
        damaged=old.damaged and sample,
        # A strength that suited one scan's noise would harm a cleaner one.
        strength=None if old.task == "denoise" else old.strength,
    )
    if state.task in PAINTED:
        # Parts that were painted on objects are no example for a survey's classes.
        is_survey = state.task == LABEL and usual_label_field(query) == CLASSIFICATION
        sources = [usual_label_field(painting.source) for painting in state.examples]
        if is_survey and state.label_field == PART and CLASSIFICATION not in sources:
            state = _with_painted(state, query, CLASSIFICATION)
        elif not sources:
            state = _with_painted(state, query)
    change(document, "Choose query", state)


def up_for(state: ExampleState, query: Shape) -> str:
    """The user's own choice of axis stands while the shapes are of one convention."""
    return state.up if state.query and state.query.up == query.up else query.up


def set_prompt_side(document: Document, side: str, shape: Shape) -> None:
    """Put a shape into "before" or "after". While painting, either takes a shape to paint."""
    state = document.state(ExampleState)
    if state.task in PAINTED:
        start_painting(document, shape)
    else:
        state = state if state.earlier_pairs else _without_corrections(state)
        change(document, f"Choose {side}", replace(state, task=PAIR, **{side: shape}))  # type: ignore[arg-type]


def add_pair(document: Document) -> None:
    """Keep the present pair, and make room for another."""
    state = document.state(ExampleState)
    if state.before and state.after:
        pairs = (*state.earlier_pairs, (state.before, state.after))
        edit(document, "Add an example", earlier_pairs=pairs, before=None, after=None)


def with_only_pair(state: ExampleState, before: Shape, after: Shape, frame: str) -> ExampleState:
    """With this pair as the whole prompt: earlier pairs and their corrections go."""
    state = _without_corrections(state)
    return replace(state, task=PAIR, before=before, after=after, frame=frame, earlier_pairs=())


def use_prompt(document: Document, before: Shape, after: Shape, name: str) -> None:
    """Make a pair from elsewhere the prompt, and list it in the library."""
    state = with_only_pair(document.state(ExampleState), before, after, "auto")
    library = document.library_with(
        Entry(before, f"{name}: before"), Entry(after, f"{name}: after")
    )
    change(document, "Use as prompt", state, library=library)


def chain(document: Document, prediction: Shape, name: str) -> None:
    """Make a prediction the next query, and list it in the library."""
    state = replace(document.state(ExampleState), query=prediction, damaged=False, strength=None)
    change(document, "Use as query", state, library=document.library_with(Entry(prediction, name)))


def start_painting(document: Document, shape: Shape) -> None:
    """Put a shape up for painting. What is painted on others still counts."""
    state = document.state(ExampleState)
    state = state if state.task in PAINTED else replace(state, task=LABEL)
    change(
        document, "Choose a shape to paint", _with_painted(state, _behind_result(document, shape))
    )


def choose_label_field(document: Document, field: str) -> None:
    state = replace(document.state(ExampleState), label_field=field)
    if state.painted:
        state = _with_painted(state, state.painted, field)
    change(document, "Choose labels", state)


def _without_corrections(state: ExampleState) -> ExampleState:
    """Those of one pair would mislead another."""
    return replace(state, paintings=tuple(p for p in state.paintings if p.task != PAIR))


def _behind_result(document: Document, shape: Shape) -> Shape:
    """While painting, a result of Apply to all stands for its file, which corrections belong to."""
    entry, task = document.entry_of(shape), document.state(ExampleState).task
    if entry and entry.answers and task in PAINTED and entry.answers[1] == task:
        return entry.answers[0]
    return shape


def _ready_to_paint(document: Document, state: ExampleState) -> ExampleState:
    query, sources = state.query, [one.source for one in state.examples if one.touched]
    if sources:
        return replace(state, painted=state.painted if state.painted in sources else sources[-1])
    if query is None:
        return state
    if state.task == LABEL and (sibling := _sibling(document, query)):
        state = _with_painted(state, sibling)
        return state.with_painting(replace(state.paintings[-1], touched=False))
    state = _with_painted(state, query)
    files = [entry.shape for entry in document.library if entry.group == FILES]
    if state.examples and query in files:  # Labelling a shape by its own labels shows nothing.
        others = (one for one in files if one is not query and one.up == query.up)
        state = replace(state, query=next(others, query))
    return state


def _with_painted(state: ExampleState, shape: Shape, field: str = "") -> ExampleState:
    """A shape with parts of its own starts from them. The sample that Label began with goes."""
    kept = tuple(one for one in state.paintings if one.touched and one.counts)
    state = replace(state, painted=shape, region=None, paintings=kept)
    is_first = not state.examples
    if state.task == LABEL and (field or is_first):
        state = replace(state, label_field=field or usual_label_field(shape))
    if state.painting_of(shape, state.painted_field):
        return state
    painting = Painting.blank(shape, state.task, state.painted_field)
    if painting.field == PART and PART in shape.fields and PART in label_fields(shape):
        painting, names = painting.filled_from(PART, {} if is_first else dict(state.part_names))
        state = replace(state, part_names=tuple(names.items()))
    return state.with_painting(painting)


def _sibling(document: Document, shape: Shape) -> Shape | None:
    """For a sample with parts, another with the same ones."""
    if (recipe := recipe_of(document, shape)) is None:
        return None
    family, seed = recipe
    others = (make_shape(family, other) for other in count(seed + 1))
    alike = next(s for s in others if set(s.fields[PART]) == set(shape.fields[PART]))
    return replace(alike, name=f"Another {family}")
