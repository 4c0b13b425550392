"""One prompt for every open file."""

from dataclasses import replace

import numpy as np

from deform_studio.document.by_example import ExampleState, points_to_paint
from deform_studio.document.document import Document
from deform_studio.document.models import using_model
from deform_studio.document.prediction import Question, result_name, set_up
from deform_studio.document.snapshot import FILES, Entry
from deform_studio.geometry.neighbours import nearest
from deform_studio.geometry.shapes import Shape
from deform_studio.runtime.errors import InputError
from deform_studio.runtime.progress import report


def files_to_predict(document: Document, state: ExampleState) -> list[Entry]:
    """The open files that are not part of the prompt."""
    prompt = (state.before, state.after)
    return [e for e in document.library if e.group == FILES and e.shape not in prompt]


def predict_for_files(document: Document, question: Question) -> None:
    """Add to the library a result for each of `files_to_predict`."""
    state = replace(question.setup.inputs, damaged=False)
    files = files_to_predict(document, state)

    def predict(query: Shape) -> Shape:
        setup = set_up(replace(state, query=query))
        assert setup.before and setup.after
        with using_model(question.models[0]) as model:
            return model.predict(setup.before, setup.after, query, question.frame)

    def predict_each() -> tuple[list[Entry], list[str]]:
        results, errors = [], []
        for done, entry in enumerate(files):
            report(entry.name, done / len(files))
            try:
                shape = _with_own_paint(state, entry.shape) or predict(entry.shape)
                results.append(Entry(shape, result_name(entry.name, state.task)))
            except InputError as error:
                errors.append(f"{entry.name}: {error}")
        return results, errors

    def add(outcome: tuple[list[Entry], list[str]]) -> None:
        results, errors = outcome
        document.change("Apply to all files", library=document.library_with(*results))
        news = f"{len(results)} of {len(files)} done. File > Export all results saves them."
        (document.warn if errors else document.tell)("\n".join([news, *errors]))

    if files:
        document.jobs.submit("apply to all", "Predicting", predict_each, add)
    else:
        document.tell("Open some files first. Each then gets a result in the library.")


def _with_own_paint(state: ExampleState, shape: Shape) -> Shape | None:
    """The shape that was painted keeps the user's labels, which a prediction only comes near."""
    painted = state.painted
    if painted is None or not np.array_equal(points_to_paint(shape).points, painted.points):
        return None
    rows = nearest(painted.points, shape.points, 1)[1].ravel()
    return shape.with_fields(part=painted.fields["part"][rows])
