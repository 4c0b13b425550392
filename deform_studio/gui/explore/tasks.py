"""The map of tasks: where the model puts each prompt, the user's among them."""

from deform_studio.document.by_example.prediction import Setup, set_up
from deform_studio.document.by_example.state import ExampleState, change, essentials, with_only_pair
from deform_studio.document.core.active_models import ActiveModels
from deform_studio.document.core.document import Document
from deform_studio.document.core.models import model_name
from deform_studio.document.derived import Derived
from deform_studio.document.explore.task_map import Placement, TaskMap, chart_tasks, place_prompt
from deform_studio.gui.by_example.prompt_controls import PROMPTS
from deform_studio.gui.theme import current_theme
from deform_studio.gui.viewport.canvas import CameraLink
from deform_studio.gui.viewport.view import View
from deform_studio.gui.widgets.basics import ElidedText, Text, button, column, holding, row
from deform_studio.gui.widgets.scatter import Dot, Scatter
from deform_studio.gui.workspace import Workspace
from deform_studio.rendering.colours import LABEL_COLOURS
from deform_studio.rendering.example import Subject, example_panels

COLOURS = dict(zip(PROMPTS, LABEL_COLOURS, strict=False))
ABOUT = (
    "The model sums up each prompt as one vector, its task token. t-SNE lays the tokens out so "
    "that prompts it takes for the same task lie together, whatever their shape. Larger dots are "
    "stronger. The gaps between clusters mean little."
)
BY_CONSTRUCTION = (
    "Only densifying and denoising are told apart by learning. With the shipped network, the token "
    "also holds the fitted motion and whether there are labels, so the motions and Label are "
    "apart by construction."
)


class TasksPage(Workspace):
    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._setup = Derived(document, Setup, "Preparing the prompt", set_up)
        self._chart = Derived(document, TaskMap, "Mapping tasks", chart_tasks)
        self._placement = Derived(document, Placement, "Placing your prompt", place_prompt)
        self.chart: TaskMap | None = None
        self._drawn: Setup | None = None

        self.scatter, self._model = Scatter(), ElidedText(role="muted")
        self.scatter.clicked.connect(self._load)
        header = row(
            Text("Task tokens", "strong"), self._model, None, spacing=8, margins=(13, 8, 8, 0)
        )
        card = column(header, self.scatter)
        card.setStretch(1, 1)
        self._link = link = CameraLink(self)
        self.views = [View(document, link, f"Prompt: {side}") for side in ("before", "after")]
        layout = column(holding(card, "card"), row(*self.views), margins=(8, 8, 8, 8))
        layout.setStretch(0, 2)
        layout.setStretch(1, 1)
        self.setLayout(layout)

        about = self.add_section("The map")
        about.add(Text(ABOUT, "muted", wrap=True))
        about.add(Text(BY_CONSTRUCTION, "muted", wrap=True))
        about.add(Text("Click a dot to make it your prompt.", wrap=True))
        yours = self.add_section("Your prompt")
        self.summary, self.neighbours = Text(wrap=True), Text(role="hint", wrap=True)
        self.remote = Text(role="caution", wrap=True)
        self._retry = button("Try again", self._try_again)
        for widget in (self.summary, self.remote, self.neighbours, self._retry):
            yours.add(widget)
        go = button("See its prediction", lambda: self.go_to.emit("By example"), role="primary")
        self.footer = holding(row(go, margins=(14, 10, 14, 10)))

    def refresh(self) -> None:
        path = self.document.state(ActiveModels).deformpic
        self._model.setText(model_name(path))
        setup = self._setup.get(essentials(self.document.state(ExampleState)))
        chart = self.chart = self._chart.get((path,))
        pair = (setup.before, setup.after) if setup and setup.before and setup.after else None
        placement = self._placement.get(chart and pair and (chart, *pair))
        failure = self._chart.failure or self._setup.failure or self._placement.failure
        self._retry.setVisible(bool(failure))
        if chart:
            self._draw_map(chart, placement)
        else:
            self.scatter.show_notice(
                self._chart.failure or "The model is reading prompts of every kind…"
            )
        if setup and setup is not self._drawn:
            self._draw_prompt(setup)
        incomplete = "The prompt in By example is not complete." if setup and not pair else "…"
        self.summary.say(placement.summary if placement else failure or incomplete)
        remote = placement and placement.is_remote
        self.remote.say(
            "It is unlike any prompt on the map, so its place there is rough." if remote else ""
        )
        names = (
            [chart.landmarks[at].name for at in placement.neighbours] if chart and placement else []
        )
        self.neighbours.say("\n".join(["Nearest on the map:", *names]) if names else "")

    def _draw_map(self, chart: TaskMap, placement: Placement | None) -> None:
        dots = [
            Dot(x, y, COLOURS[landmark.task], landmark.name, 3 + 4 * landmark.strength)
            for landmark, (x, y) in zip(chart.landmarks, chart.places.tolist(), strict=True)
        ]
        if placement:
            dots.append(Dot(*placement.place, current_theme().text, "Your prompt", flagged=True))
        self.scatter.show_dots(dots, {PROMPTS[m.task][0]: COLOURS[m.task] for m in chart.landmarks})

    def _draw_prompt(self, setup: Setup) -> None:
        self._drawn = setup
        self._link.set_up(self.document.state(ExampleState).up)
        if setup.before and setup.after:
            sides = [Subject("Prompt: before", setup.before), Subject("Prompt: after", setup.after)]
            for view, panel in zip(self.views, example_panels(sides, []), strict=True):
                view.show_panel(panel)
        else:
            for view in self.views:
                view.show_notice("Click a dot to see its prompt.")

    def _load(self, index: int) -> None:
        if self.chart and index < len(self.chart.landmarks):
            mark, state = self.chart.landmarks[index], self.document.state(ExampleState)
            loaded = with_only_pair(state, mark.before, mark.after, "own")
            change(self.document, "Load prompt", loaded)

    def _try_again(self) -> None:
        for derived in (self._setup, self._chart, self._placement):
            derived.retry()
