"""One prompt for every open file."""

from dataclasses import replace

from deform_studio.document.document import Document
from deform_studio.document.models import using_model
from deform_studio.document.prediction import Question, result_name, set_up
from deform_studio.document.snapshot import FILES, Entry
from deform_studio.runtime.errors import InputError
from deform_studio.runtime.progress import report


def predict_for_files(document: Document, question: Question) -> None:
    """Add to the library a result for each file that is not part of the prompt."""
    state = replace(question.setup.inputs, damaged=False)
    prompt = (state.before, state.after)
    files = [e for e in document.library if e.group == FILES and e.shape not in prompt]

    def predict_each() -> tuple[list[Entry], list[str]]:
        results, errors = [], []
        for done, entry in enumerate(files):
            report(entry.name, done / len(files))
            try:
                setup = set_up(replace(state, query=entry.shape))
                assert setup.before and setup.after
                with using_model(question.models[0]) as model:
                    shape = model.predict(setup.before, setup.after, entry.shape, question.frame)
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
