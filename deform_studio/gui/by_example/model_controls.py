"""Choosing the model, and a second one to show beside it."""

from collections.abc import Callable
from functools import partial

from deform_studio.document.by_example.prediction import Predictions
from deform_studio.document.by_example.state import ExampleState, edit
from deform_studio.document.core.active_models import ActiveModels
from deform_studio.document.core.document import Document
from deform_studio.document.core.models import model_name, open_model, use_model
from deform_studio.document.explore.task_map import TaskMap
from deform_studio.gui.widgets import dialogs
from deform_studio.gui.widgets.inputs import Check, Choice
from deform_studio.gui.widgets.section import Section

WEIGHTS = {"Weights, or the authors' checkpoint": (".safetensors", ".pth", ".pt")}
# Options that open a dialog. No path is a number.
FILE, FOLDER = 1, 2


class ModelChoice(Choice):
    """The shipped model, those opened so far, and two ways to open another."""

    def __init__(self, document: Document, chosen: Callable[[str | None], None]) -> None:
        super().__init__({}, self._on_choice)
        self._document, self._chosen = document, chosen
        self._paths: dict[str | None, None] = {None: None}

    def set_value(self, value: str | None) -> None:
        self._paths[value] = None
        names: dict[object, str] = {path: model_name(path) for path in self._paths}
        self.set_options({**names, FILE: "Open weights…", FOLDER: "Open a run folder…"})
        super().set_value(value)

    def _on_choice(self, value: str | int | None) -> None:
        if not isinstance(value, int):
            self._chosen(value)
            return
        if value == FILE:
            path = next(iter(dialogs.ask_open(self, "Open a model", WEIGHTS)), None)
        else:
            path = dialogs.ask_folder(self, "Open a run folder")
        self._document.announce()  # Shows the present model again, until the new one has opened.
        if path:
            open_model(self._document, path, self._use_opened)

    def _use_opened(self, path: str) -> None:
        # A run may have trained on under the same name.
        self._document.forget(Predictions, TaskMap)
        self._chosen(path)


class ModelControls:
    def __init__(self, document: Document, section: Section) -> None:
        self._document, self._section = document, section
        self.active = ModelChoice(document, partial(use_model, document))
        self.compare = Check(
            "Show a second model beside it",
            lambda on: edit(document, "Compare models", compared=on),
        )
        self.rival = ModelChoice(document, lambda path: edit(document, "Choose model", rival=path))
        section.add(self.active, "Model")
        section.add(self.compare)
        section.add(self.rival, "Second")

    def refresh(self, state: ExampleState) -> None:
        active = self._document.state(ActiveModels).deformpic
        self.active.set_value(active)
        self.compare.set_value(state.compared)
        self.rival.set_value(state.rival)
        self._section.show_row(self.rival, state.compared)
