"""The Prepare workspace: its steps, in the order of use."""

from functools import partial

import numpy as np
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QPushButton

from deform_studio.document.core.document import Document
from deform_studio.document.core.library import is_part
from deform_studio.document.core.snapshot import FILES
from deform_studio.document.prepare import combining
from deform_studio.document.prepare import state as prepare
from deform_studio.document.prepare.state import Preparation
from deform_studio.document.simulate import simulation
from deform_studio.geometry.axes import UP_AXES
from deform_studio.geometry.editing.table import ON_TABLE
from deform_studio.geometry.shapes import Cloud, Shape, Solid
from deform_studio.geometry.units import LENGTH_UNITS
from deform_studio.gui.compare_dialog import CompareDialog
from deform_studio.gui.exporting import export_shape
from deform_studio.gui.prepare.merge_controls import MergeControls
from deform_studio.gui.prepare.scan_view import PAIRS, PickingView, ScanView, look_of
from deform_studio.gui.viewport.canvas import CameraLink
from deform_studio.gui.viewport.display_menu import DisplayButton
from deform_studio.gui.widgets.basics import Text, button, command, holding, icon_button, row, tip
from deform_studio.gui.widgets.inputs import Choice, Segments, ShapeChoice
from deform_studio.gui.widgets.quantity import Field, read_length
from deform_studio.gui.widgets.section import Section
from deform_studio.gui.workspace import Workspace
from deform_studio.meshing import DETAILS
from deform_studio.rendering.colours import number

TIPS = {
    "table": "If the wrong plane is found, click the right one",
    "lasso": "Draw round a part of the scan, seen from here",
    "box": "Drag a box round a part of the scan, seen from here",
    "measure": "Click two points whose true distance you know",
    "pairs": "Click the same three features on both shapes, where aligning by itself is refused",
}


class PrepareWorkspace(Workspace):
    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.link = CameraLink(self)
        self.view = ScanView(document, self.link, partial(self._choose_tool, ""), self._on_pick)
        self.fixed_view = PickingView(document, CameraLink(self, tight=True), self._on_pick)
        self.up = Choice({up: f"Up: {up.upper()}" for up in UP_AXES}, self._set_up)
        self.up.setFixedWidth(92)
        fit = icon_button("fit", self.link.fit, "Fit (F)")
        for widget in (DisplayButton(self.view), self.up, fit):
            self.view.header.addWidget(widget)
        views = row(self.view, self.fixed_view, margins=(6, 6, 6, 6))
        views.setStretch(0, 1)
        views.setStretch(1, 1)
        self.setLayout(views)
        self.fixed_view.hide()
        self.link.changed.connect(lambda: self.up.set_value(self.link.camera.up))

        self.tools: dict[str, QPushButton] = {}
        self.scan, self.last_step = ShapeChoice(document, self.take), Text(role="hint", wrap=True)
        self._scan_section = self.add_section("Scan")
        self._scan_section.add(self.scan)
        self._scan_section.add(self.last_step)
        self.merging = MergeControls(document, self.add_section("Merge"), self.refresh)
        titles = ("Align and compare", "Surface", "Clean up", "Size")
        self._steps = [self.add_section(title) for title in titles]
        self._add_aligning(self._steps[0])
        self._add_surface(self._steps[1])
        self._add_cleaning(self._steps[2])
        self._add_size(self._steps[3])

        self.export = button("Export…", self._export, "Save the scan as it is now")
        self.simulate = button(
            "Simulate", self._simulate, "Make it a solid, and load it", "primary"
        )
        self.footer = holding(row(self.export, self.simulate, margins=(14, 10, 14, 10)))
        self._shown: Shape | None = None
        self._beside: tuple[Shape, ...] = ()
        self._stance: tuple[Shape | None, bool] | None = None

    def _add_aligning(self, section: Section) -> None:
        self._fixed: Shape | None = None
        self.fixed = ShapeChoice(self.document, self._choose_fixed)
        self.fixed.setPlaceholderText("Another scan, or a model")
        self.align = button("Align", self._align, "Lay this scan on it, from any pose")
        self.compare = button("Compare…", self._compare, "Measure how far this scan is from it")
        section.add(self.fixed, "With")
        section.add(row(self.align, self._tool("pairs", "By points"), self.compare))

    def _add_cleaning(self, section: Section) -> None:
        document = self.document
        self.remove_table = button(
            "Remove the table",
            partial(prepare.remove_table, document),
            "Keep what stands on the table or floor, and level it",
        )
        section.add(row(self.remove_table, self._tool("table", "Pick it first")))

        self.side = Segments({True: "Keep inside", False: "Delete inside"}, self._choose_side)
        self.side.set_value(True)
        self.largest = button(
            "Largest piece", partial(prepare.keep_largest_piece, document), "Delete all others"
        )
        self.outliers = button(
            "Delete outliers", partial(prepare.delete_strays, document), "Lone points and specks"
        )
        section.add(row(self._tool("lasso", "Lasso"), self._tool("box", "Box")))
        section.add(self.side)
        section.add(row(self.largest, self.outliers))

    def _add_size(self, section: Section) -> None:
        self.extent, self.distance = Text(wrap=True), Text()
        self.length = Field(self.document, self._scale, "true length, then Enter")
        self.unit = Choice({unit: unit for unit in LENGTH_UNITS}, lambda unit: None)
        self.unit.set_value("mm")
        self.unit.setFixedWidth(64)
        section.add(self.extent, "Overall")
        section.add(row(self._tool("measure", "Measure"), self.distance, spacing=10))
        self._length_row = section.add(row(self.length, self.unit), "Make it")

    def _add_surface(self, section: Section) -> None:
        self.detail = Choice({name: f"{name.title()} detail" for name in DETAILS}, lambda _: None)
        self.detail.set_value("normal")
        self.detail.setToolTip(tip("How fine a surface may be, where the scan is dense enough"))
        self.reconstruct = button(
            "Reconstruct",
            lambda: prepare.reconstruct(self.document, list(DETAILS)[self.detail.currentIndex()]),
            "Make a watertight surface, to print or export",
        )
        self.normals = button(
            "Normals", partial(prepare.estimate_normals, self.document), "Estimate normals"
        )
        self.close_underside = button(
            "Close the underside", self._close_underside, "Invent the surface that was not seen"
        )
        self.underside_hint = Text(role="hint", wrap=True)
        section.add(row(self.reconstruct, self.detail))
        section.add(row(self.close_underside, self.normals))
        section.add(self.underside_hint)

    def refresh(self) -> None:
        state = self.document.state(Preparation)
        if state.shape is None and (first := self._first_scan()):
            prepare.begin(self.document, first, asked=False)
            return
        shape = state.shape
        on_table = bool(shape and shape.metadata.get(ON_TABLE))
        if shape is not self._shown:
            self._follow(state, on_table)
        self._show_fixed(shape)
        self.view.refresh(state)
        self.merging.refresh()
        self.up.set_value(self.link.camera.up)
        self.scan.set_value(shape)
        self.last_step.setText(shape.notes[-1] if shape and shape.notes else "")
        self._scan_section.show_row(
            self.last_step, shape is not state.start or shape is not state.original
        )
        for tool, switch in self.tools.items():
            switch.setChecked(tool == self.view.tool)
        for part in (*self._steps, self.export, self.simulate):
            part.setEnabled(shape is not None)
        for finder in (self.remove_table, self.tools["table"]):
            finder.setEnabled(not on_table)
        self._steps[2].show_row(self.side, self.view.tool in ("lasso", "box"))
        self._show_size(state)
        marked = bool(shape and np.any(shape.fields.get("invented", False)))
        self.underside_hint.say(_underside_hint(marked, on_table))
        self.close_underside.setToolTip(
            tip(f"Invent the surface that was not seen, with {self.link.camera.up.upper()} up")
        )

    def _follow(self, state: Preparation, on_table: bool) -> None:
        """The user's view and axis stand until another scan comes, or this one is levelled."""
        self._shown, self.view.picks, self.fixed_view.picks = state.shape, None, None
        if self.view.tool == "pairs":
            self.view.tool = ""
        if state.shape and (stance := (state.original, on_table)) != self._stance:
            self._stance = stance
            self.link.set_up(state.shape.up)
            self.view.frame_afresh(state.shape)
        else:
            self.link.fit()

    def _show_fixed(self, shape: Shape | None) -> None:
        if self._fixed is shape or not self.document.entry_of(self._fixed):
            self._fixed = None
        fixed, picking = self._fixed, self.view.tool == "pairs"
        self.fixed.set_value(fixed)
        for control in (self.align, self.tools["pairs"], self.compare):
            control.setEnabled(fixed is not None)
        self.fixed_view.setVisible(picking and fixed is not None)
        if fixed and picking:
            if fixed is not self.fixed_view.shape:
                self.fixed_view.canvas.link.set_up(fixed.up)
                self.fixed_view.show_shape(fixed, look_of(fixed, fixed.up))
                self.fixed_view.frame_afresh()
            self.fixed_view.title.setText(self.document.name_of(fixed))
            self.fixed_view.show_picks("Click the same feature {} here")
        # Beside the scan, it shows how well the two agree.
        beside = (fixed,) if fixed and not picking else ()
        if beside != self._beside:
            self._beside = beside
            self.view.show_others(beside)
            self.link.fit()

    def take(self, shape: Shape) -> None:
        prepare.begin(self.document, shape)
        self._choose_tool("")

    def take_opened(self, shape: Shape) -> None:
        """A closed mesh that is opened beside a scan is its model, and not the next scan."""
        if isinstance(self.document.state(Preparation).original, Cloud) and is_part(shape):
            self._choose_fixed(shape)
            self.document.tell(
                f"{self.document.name_of(shape)} is the model to align and compare with. "
                "To prepare it instead, double-click it."
            )
        else:
            self.take(shape)

    def put_tool_down(self) -> bool:
        had_one = bool(self.view.tool)
        self._choose_tool("")
        return had_one

    def commands(self) -> list[QAction]:
        groups = (
            {
                "Merge the ticked scans": self.merging.merge,
                "Align": self.align,
                "Align by picked points": self.tools["pairs"],
                "Compare with the reference…": self.compare,
            },
            {
                "Reconstruct a surface": self.reconstruct,
                "Close the underside": self.close_underside,
                "Estimate normals": self.normals,
            },
            {
                "Remove the table": self.remove_table,
                "Crop by lasso": self.tools["lasso"],
                "Crop by box": self.tools["box"],
                "Keep the largest piece": self.largest,
                "Delete outliers": self.outliers,
                "Measure": self.tools["measure"],
            },
        )
        actions = []
        for group in groups:
            actions += [command(self, text, pressed.click) for text, pressed in group.items()]
            actions.append(QAction(self))
            actions[-1].setSeparator(True)
        return [*actions, command(self, "Export the scan…", self.export.click, "Ctrl+E")]

    def python_script(self) -> str | None:
        return prepare.prepare_script(self.document)

    def _first_scan(self) -> Shape | None:
        """The shape selected in the library, or else the file opened last."""
        files = [entry.shape for entry in self.document.library if entry.group == FILES]
        shapes = (self.document.selected, *reversed(files))
        return next((shape for shape in shapes if shape and not isinstance(shape, Solid)), None)

    def _tool(self, tool: str, text: str) -> QPushButton:
        def toggle() -> None:
            self._choose_tool("" if tool == self.view.tool else tool)

        self.tools[tool] = button(text, toggle, TIPS[tool])
        self.tools[tool].setCheckable(True)
        return self.tools[tool]

    def _choose_tool(self, tool: str) -> None:
        self.view.tool = tool
        for view in (self.view, self.fixed_view):
            view.picks = [] if tool == "pairs" else None
        self.refresh()

    def _choose_fixed(self, shape: Shape) -> None:
        if shape is self._shown:
            self.document.tell("That is the scan itself. Choose another shape.")
        self._fixed = shape
        self._choose_tool("")

    def _align(self) -> None:
        def refused(message: str) -> None:
            self.document.warn(message)
            self._choose_tool("pairs")

        if self._fixed:
            combining.align(self.document, self._fixed, refused=refused)

    def _on_pick(self) -> None:
        ours, theirs = self.view.picks or [], self.fixed_view.picks or []
        if self._fixed and len(ours) == len(theirs) == PAIRS:
            combining.align(self.document, self._fixed, (ours, theirs))
            self._choose_tool("")
        self.refresh()

    def _compare(self) -> None:
        if self._shown and self._fixed:
            dialog = CompareDialog(self, self.document, self._shown)
            dialog.view.canvas.link.look_from(self.link.camera)
            dialog.measure_against(self._fixed)
            dialog.open()

    def _choose_side(self, keep_inside: bool) -> None:
        self.view.keep_inside = keep_inside
        self.refresh()

    def _set_up(self, up: str) -> None:
        self.link.set_up(up)
        self.refresh()

    def _show_size(self, state: Preparation) -> None:
        shape, distance = state.shape, state.distance
        unit = str(shape.metadata.get("unit", "")) if shape else ""
        sides = shape.bounds[1] - shape.bounds[0] if shape else ()
        self.extent.setText(f"{' × '.join(map(number, sides))} {unit}")
        self.distance.setText("" if distance is None else f"{number(distance, 4)} {unit}")
        self._steps[3].show_row(self._length_row, bool(distance))

    def _scale(self, text: str) -> None:
        unit = self.unit.currentText()
        prepare.scale(self.document, read_length(text, unit), unit)

    def _close_underside(self) -> None:
        shape, up = self.document.state(Preparation).shape, self.link.camera.up
        on_table = shape and shape.metadata.get(ON_TABLE)
        prepare.close_underside(self.document, "z" if on_table else up)

    def _export(self) -> None:
        if shape := self.document.state(Preparation).shape:
            export_shape(self, self.document, shape, self.document.name_of(shape))

    def _simulate(self) -> None:
        if shape := self.document.state(Preparation).shape:
            simulation.begin(self.document, shape, self.link.camera.up)
            self.hand_over.emit("Simulate", shape)


def _underside_hint(marked: bool, on_table: bool) -> str:
    if marked:
        return "Pink was not scanned, and is filled in. Turn the shape over to check it."
    return "Reconstruct and Simulate close the underside by themselves." if on_table else ""
