"""A shape's deviation from a reference, as a picture, a histogram and figures."""

from dataclasses import replace

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QDialog, QWidget

from deform_studio.document.core.document import Document
from deform_studio.document.core.library import write_in_background
from deform_studio.document.core.naming import stem_of
from deform_studio.geometry.deviation import (
    NOT_ALIGNED,
    DeviationSummary,
    check_tolerance,
    compare,
    summarise_deviation,
)
from deform_studio.geometry.registration.alignment import align
from deform_studio.geometry.shapes import Shape
from deform_studio.geometry.units import LENGTH_UNITS
from deform_studio.gui.theme import current_theme
from deform_studio.gui.viewport.canvas import CameraLink
from deform_studio.gui.viewport.display_menu import DisplayButton
from deform_studio.gui.viewport.view import View
from deform_studio.gui.widgets import dialogs
from deform_studio.gui.widgets.basics import Text, button, column, holding, row
from deform_studio.gui.widgets.inputs import Check, ShapeChoice
from deform_studio.gui.widgets.quantity import Field, read_length, read_quantity
from deform_studio.rendering.camera import Camera
from deform_studio.rendering.colours import number
from deform_studio.rendering.deviation import deviation_look, histogram_bars, write_deviation_report

JOB = "compare"
HINT = "Red lies outside the reference, blue inside it, and green within the tolerance."


class CompareDialog(QDialog):
    def __init__(self, parent: QWidget, document: Document, shape: Shape) -> None:
        super().__init__(parent)
        self.setWindowTitle("Compare")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._document, self._shape = document, shape
        self._reference: Shape | None = None
        self._tolerance: float | None = None
        self.compared: Shape | None = None
        self.summary: DeviationSummary | None = None

        self.view = View(document, CameraLink(self, tight=True), document.name_of(shape))
        self.view.canvas.link.set_camera(Camera(up=shape.up))
        self.view.header.addWidget(DisplayButton(self.view, colours=False))
        self.view.inspects = True
        self.reference = ShapeChoice(document, self.measure_against)
        self.reference.set_value(None)
        self.align_first = Check("Align with it first", lambda _: self._measure())
        self.tolerance = Field(document, self._set_tolerance)
        self.status, self._histogram = Text(wrap=True), _Histogram()
        self._names, self._figures = Text(role="muted"), Text()
        self._figures.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.report = button("Report…", self._write_report, "One page of pictures and figures")
        self.keep = button("Keep", self._keep, "In the library, with its deviation", "primary")
        for action in (self.report, self.keep):
            action.setAutoDefault(False)  # Enter belongs to the tolerance
        side = column(
            Text("Reference", "strong"),
            self.reference,
            self.align_first,
            row(Text("Tolerance  ±", "muted"), self.tolerance),
            self.status,
            self._histogram,
            row(self._names, None, self._figures),
            None,
            row(self.report, self.keep),
            spacing=10,
        )
        (panel := holding(side)).setFixedWidth(280)
        self.setLayout(row(self.view, panel, spacing=14, margins=(12, 12, 14, 12)))
        self.resize(1040, 620)
        self.finished.connect(self._shut_down)
        self._show(None)

    def measure_against(self, reference: Shape) -> None:
        self._reference = reference
        self.reference.set_value(reference)
        self._measure(may_align=True)

    def _measure(self, *, may_align: bool = False) -> None:
        """With `may_align`, shapes that turn out to lie far apart are aligned unasked."""
        if self._reference is None:
            return
        shape, reference = (
            replace(one, name=self._document.name_of(one)) for one in (self._shape, self._reference)
        )
        aligning = self.align_first.isChecked()

        def work() -> Shape:
            return compare(align(shape, reference).shape if aligning else shape, reference)

        def done(compared: Shape) -> None:
            if may_align and not aligning and compared.notes[-1] == NOT_ALIGNED:
                self.align_first.set_value(True)
                self._measure()
            else:
                self._show(compared)
                if aligning:  # It has turned, and may no longer fit the view.
                    self.view.frame_afresh(compared)

        self._show(None)
        self.status.say("Aligning and comparing…" if aligning else "Comparing…", "muted")
        self._document.jobs.submit(
            JOB, "Comparing", work, done, lambda why: self.status.say(why, "danger")
        )

    def _set_tolerance(self, text: str) -> None:
        unit = self.summary.unit if self.summary else ""
        # A unit can be typed only where the shape's own is known.
        is_known = unit in LENGTH_UNITS
        tolerance = read_length(text, unit) if is_known else read_quantity(text, "number")
        check_tolerance(tolerance)
        self._tolerance = tolerance
        self._show(self.compared)

    def _show(self, compared: Shape | None) -> None:
        summary = summarise_deviation(compared, self._tolerance) if compared else None
        self.compared, self.summary, self._histogram.summary = compared, summary, summary
        self._histogram.update()
        for control in (self.report, self.keep, self.tolerance):
            control.setEnabled(compared is not None)
        figures = summary.rows() if summary else {}
        self._names.setText("\n".join(figures))
        self._figures.setText("\n".join(figures.values()))
        if compared is None or summary is None:
            self.status.say("Choose what the shape should be, such as its CAD model.", "hint")
            self.view.show_shape(self._shape)
            return
        self.tolerance.set_value(f"{summary.tolerance:g} {summary.unit}".strip())
        apart = compared.notes[-1] == NOT_ALIGNED
        self.status.say(NOT_ALIGNED if apart else HINT, "caution" if apart else "hint")
        self.view.show_shape(compared, deviation_look(compared, summary))

    def _name(self) -> str:
        return " to ".join(map(stem_of, (self.view.title.text(), self.reference.currentText())))

    def _write_report(self) -> None:
        compared, tolerance = self.compared, self._tolerance
        path = dialogs.ask_save(
            self, "Save the report", f"{self._name()}.html", {"HTML": (".html",)}
        )
        if compared and path:
            write_in_background(
                self._document,
                path,
                lambda: write_deviation_report(path, compared, tolerance, overwrite=True),
            )

    def _keep(self) -> None:
        if self.compared:
            self._document.add(self.compared, self._name())
            self.accept()

    def _shut_down(self) -> None:
        self._document.jobs.drop(JOB)
        self.view.canvas.shut_down()


class _Histogram(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.summary: DeviationSummary | None = None
        self.setFixedHeight(130)
        self.setToolTip("How many points have each deviation, on a square-root scale")

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.summary is None:
            return
        floor, width = self.height() - 20, self.width() / len(self.summary.counts)
        with QPainter(self) as painter:
            for bar, (height, colour) in enumerate(histogram_bars(self.summary)):
                box = QRectF(bar * width, floor * (1 - height), width - 1, floor * height)
                painter.fillRect(box, QColor(colour))
            painter.setPen(current_theme().muted)
            axis, limit = QRectF(0, floor + 3, self.width(), 17), self.summary.limit
            painter.drawText(axis, Qt.AlignmentFlag.AlignLeft, f"≤ {number(-limit)}")
            painter.drawText(axis, Qt.AlignmentFlag.AlignHCenter, "0")
            painter.drawText(axis, Qt.AlignmentFlag.AlignRight, f"≥ {number(limit)}")
