"""Every way in which a result leaves the workspace."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QApplication, QMenu, QPushButton

import deform_studio as ds
from deform_studio.document.by_example.state import use_prompt
from deform_studio.document.core.document import Document
from deform_studio.document.core.library import write_in_background
from deform_studio.document.core.naming import stem_of
from deform_studio.document.simulate.scripts import study_command, study_script
from deform_studio.document.simulate.simulation import Page, Simulation, name_of, result_view
from deform_studio.document.simulate.simulator import Progress, Simulator
from deform_studio.elasticity.assessment.comparison import comparison_row
from deform_studio.geometry.shapes import Surface
from deform_studio.gui.exporting import export_figure, export_gif
from deform_studio.gui.simulate.results.pages import case_names
from deform_studio.gui.simulate.views.deformed import DeformedView
from deform_studio.gui.simulate.wording import doubts_about
from deform_studio.gui.widgets import dialogs
from deform_studio.gui.widgets.basics import button, command, holding, row
from deform_studio.gui.workspace import Workspace
from deform_studio.rendering.figure import Style
from deform_studio.rendering.study.panels import Deformation
from deform_studio.rendering.study.quantities import exaggeration_text
from deform_studio.rendering.study.report import write_report, write_table
from deform_studio.runtime.errors import InputError

SURFACES = {"STL": (".stl",), "PLY, with the stress": (".ply",)}
CSV = {"CSV": (".csv",)}
PROMPT_TIP = "Have By example bend another shape as this one is shown bent"


class Exports:
    def __init__(self, workspace: Workspace, simulator: Simulator, view: DeformedView) -> None:
        self._workspace, self._document = workspace, workspace.document
        self._simulator, self._view = simulator, view

        def of_result(run: Callable[[Deformation], object]) -> Callable[[], None]:
            return partial(self._run, run)

        self._pictures = {
            "figure": ("Export a figure (PNG)…", self._figure),
            "gif": ("Export the animation (GIF)…", self._gif),
        }
        groups: list[dict[str, tuple[str, Callable[[], object]]]] = [
            {
                "report": ("Export a report (HTML)…", of_result(self._report)),
                **self._pictures,
                "table": ("Export results and reactions (CSV)…", of_result(self._table)),
            },
            {
                "results": ("Export every field (VTU, CSV)…", of_result(self._results)),
                "surface": ("Export the deformed shape (STL, PLY)…", of_result(self._surface)),
                "shown": ("Export the shape as exaggerated…", of_result(self._exaggerated)),
                "modes": ("Export the modes of vibration (VTU, INP)…", self._modes),
                "calculix": ("Export a CalculiX job (INP)…", of_result(self._calculix)),
            },
            {
                "python": ("Copy the study as Python", partial(self._copy, study_script)),
                "command": ("Copy the study as a command", partial(self._copy, study_command)),
            },
        ]
        self.export = QPushButton("Export")
        self.export.setProperty("role", "primary")
        self.export.setStyleSheet("QPushButton::menu-indicator { image: none }")
        self.export.setMenu(menu := QMenu(self.export))
        self.commands = {}
        for group in groups:
            menu.addSeparator()
            for name, (text, run) in group.items():
                self.commands[name] = command(workspace, text, run)
                menu.addAction(self.commands[name])
        self.commands["results"].setShortcut("Ctrl+E")
        send = of_result(self._prompt)
        self.commands["prompt"] = command(workspace, "Use the deformation as a prompt", send)
        self.prompt = button("Use as prompt", send, PROMPT_TIP)
        self.footer = holding(row(self.prompt, self.export, margins=(14, 10, 14, 10)))

    def refresh(self, now: Progress) -> None:
        """A free part has modes to export, though it has no result."""
        self.footer.setEnabled(now.is_final or now.modes is not None)
        self.prompt.setEnabled(now.is_final and not self._view.mode)
        for name, action in self.commands.items():
            action.setEnabled(now.is_final or (name in self._pictures and now.modes is not None))
        self.commands["modes"].setEnabled(now.modes is not None)

    @property
    def _state(self) -> Simulation:
        return self._document.state(Simulation)

    def _run(self, run: Callable[[Deformation], object]) -> None:
        self._workspace.refresh()  # An edit may have come just before, as from a field left.
        if self._view.shown and self._simulator.progress().is_final:
            run(self._view.shown)
        else:
            self._document.tell("The result is not ready yet.")

    def _name(self, ending: str) -> str:
        return f"{stem_of(name_of(self._document, self._state))} {ending}"

    def _save(
        self, name: str, kinds: dialogs.Kinds, write: Callable[[Path], Sequence[str] | None]
    ) -> None:
        """`write` runs in the background, and may return sentences for the user."""
        if path := dialogs.ask_save(self._workspace, "Export", name, kinds):
            write_in_background(self._document, path, partial(write, path))

    def _report(self, shown: Deformation) -> None:
        state, now = self._state, self._simulator.progress()
        if (worst := now.worst) and worst.result is not shown.result:
            shown = Deformation.of(worst.result, worst.verdict, state.size)
        cases = zip(case_names(state), filter(None, now.cases), strict=True)
        rows = [comparison_row(name, one.result, one.verdict) for name, one in cases]
        write = partial(
            write_report,
            shown=shown,
            name=name_of(self._document, state),
            accuracy=self._simulator.accuracy.get(worst),
            style=Style(self._view.canvas.link.camera),
            cautions=doubts_about(state),
            notes=state.notes,
            cases=rows if state.other_cases else (),
            overwrite=True,
        )
        self._save(self._name("report.html"), {"HTML": (".html",)}, write)

    def _figure(self) -> None:
        if shown := self._view.mode or self._view.shown:
            camera, name = self._view.canvas.link.camera, self._name("study")
            export_figure(self._workspace, self._document, shown.panels(), camera, name)

    def _gif(self) -> None:
        if shown := self._view.mode or self._view.shown:
            camera, name = self._view.canvas.link.camera, self._name("moving")
            export_gif(self._workspace, self._document, shown.frames, camera, name)

    def _modes(self) -> None:
        if modes := self._simulator.progress().modes:
            kinds = {"VTK": (".vtu",), "CalculiX": (".inp",)}
            self._save(self._name("modes.vtu"), kinds, partial(modes.write, overwrite=True))

    def _table(self, shown: Deformation) -> None:
        write = partial(
            write_table, result=shown.result, build_direction=self._state.build_direction
        )
        self._save(self._name("results.csv"), CSV, write)

    def _results(self, shown: Deformation) -> None:
        def write(path: Path) -> Sequence[str]:
            if path.suffix.lower() == ".vtu":
                return shown.result.write(path, overwrite=True)
            return [
                *ds.write(path, shown.result.as_solid(), overwrite=True),
                *shown.result.warnings,
            ]

        self._save(self._name("result.vtu"), {"VTK": (".vtu",), **CSV}, write)

    def _exaggerated(self, shown: Deformation) -> None:
        self._surface(shown, shown.exaggeration)

    def _surface(self, shown: Deformation, times: float = 1.0) -> None:
        def write(path: Path) -> Sequence[str]:
            notes = shown.result.write(path, overwrite=True, exaggeration=times)
            return [f"{exaggeration_text(times).capitalize()}.", *notes]

        self._save(self._name("deformed.stl"), SURFACES, write)

    def _calculix(self, shown: Deformation) -> None:
        buckling = result_view(self._document).page == Page.BUCKLING
        write = partial(
            shown.result.write, overwrite=True, analysis="buckling" if buckling else "static"
        )
        self._save(self._name("job.inp"), {"CalculiX": (".inp",)}, write)

    def _copy(self, text_of: Callable[[Document], str]) -> None:
        try:
            QApplication.clipboard().setText(text_of(self._document))
        except InputError as error:
            self._document.warn(str(error))
        else:
            self._document.tell("Copied.")

    def _prompt(self, shown: Deformation) -> None:
        nodes, faces = replace(shown, cutaway=shown.body.cutaway(None)).triangles
        before = Surface(shown.places(nodes, 0), faces)
        after = Surface(shown.places(nodes), faces, notes=shown.result.warnings)
        how = exaggeration_text(shown.exaggeration)
        use_prompt(self._document, before, after, self._name("bent"))
        self._workspace.go_to.emit("By example")
        self._document.tell(" ".join([f"The prompt is the deformation, {how}.", *after.notes]))
