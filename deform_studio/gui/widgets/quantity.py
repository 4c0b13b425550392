"""Fields that take "210 GPa" or a bare number, and the sliders that go with them."""

from collections.abc import Callable
from math import log10

from PySide6.QtCore import QSignalBlocker, Qt, QTimer
from PySide6.QtGui import QFocusEvent
from PySide6.QtWidgets import QLineEdit, QWidget

from deform_studio.document.core.document import Document
from deform_studio.elasticity.quantities import Kind, parse_quantity
from deform_studio.geometry.units import LENGTH_UNITS
from deform_studio.gui.widgets.basics import Text, row, tip
from deform_studio.gui.widgets.inputs import Handle
from deform_studio.runtime.errors import InputError

STEPS = 200
LABEL_WIDTH, FIELD_WIDTH = 62, 88
# No real quantity lies beyond this or its inverse, and products of those that do overflow.
LARGEST = 1e15


def read_quantity(text: str, kind: Kind, bare: float = 1.0) -> float:
    """What a field's text stands for, in SI units."""
    value = parse_quantity(text, kind, bare)
    if value and not 1 / LARGEST <= abs(value) <= LARGEST:
        raise InputError(f"{text} is too {'large' if abs(value) > 1 else 'small'} to work with.")
    return value


def read_length(text: str, unit: str) -> float:
    """In `unit`, which a bare number is also taken to be in."""
    return read_quantity(text, "length", LENGTH_UNITS[unit]) / LENGTH_UNITS[unit]


class Field(QLineEdit):
    """Hands what was typed to `typed`. If that refuses it, says why and shows the old text."""

    def __init__(self, document: Document, typed: Callable[[str], object], empty: str = "") -> None:
        super().__init__()
        self._document, self._typed, self._shown = document, typed, ""
        self.setPlaceholderText(empty)
        self.editingFinished.connect(self._finish)

    def set_value(self, text: str) -> None:
        """Half-typed text is left alone, unless the value has changed beneath it."""
        if text != self._shown:
            self._shown = text
            self.setText(text)

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        QTimer.singleShot(0, self, self._select_untouched)

    def _select_untouched(self) -> None:
        if self.hasFocus() and not self.isModified():
            self.selectAll()

    def _finish(self) -> None:
        text = self.text().strip()
        self.setText(self._shown)
        if text != self._shown:
            try:
                self._typed(text)
            except InputError as error:
                # Nothing was lost, and the message would lie over the verdict.
                self._document.warn(str(error), stays=False)


class QuantityField(Field):
    """A bare number is in the unit that the field shows, or in `unit` while it shows none."""

    def __init__(
        self, document: Document, typed: Callable[[str], object], empty: str = "", unit: str = ""
    ) -> None:
        super().__init__(document, lambda text: typed(self._with_unit(text)), empty)
        self._unit = unit

    def _with_unit(self, text: str) -> str:
        try:
            parse_quantity(text, "number")
        except InputError:
            return text
        return f"{text} {self._shown.partition(' ')[2] or self._unit}".strip()


class QuantitySlider(QWidget):
    """A name, a slider and a field on one line.

    Without a `span`, the slider reaches from a tenth of the value to ten times it, and centres
    itself again once it is let go near an end. So it suits rubber and steel alike.
    """

    def __init__(
        self,
        document: Document,
        label: str,
        tooltip: str,
        moved: Callable[[float], object],
        typed: Callable[[str], object],
        span: tuple[float, float] | None = None,
        steps: int = STEPS,
    ) -> None:
        super().__init__()
        self._moved, self._span, self._middle = moved, span, 1.0
        self.label, self.handle = Text(label, "muted"), Handle()
        self.field = QuantityField(document, typed)
        self.label.setFixedWidth(LABEL_WIDTH)
        self.field.setFixedWidth(FIELD_WIDTH)
        self.field.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.handle.setRange(0, steps)
        self.handle.valueChanged.connect(self._on_move)
        self.handle.sliderReleased.connect(document.announce)
        self.setToolTip(tip(tooltip))
        for control in (self.handle, self.field):
            control.setAccessibleName(tooltip.partition(".")[0])
        self.setLayout(row(self.label, self.handle, self.field))

    def set_value(self, value: float, text: str) -> None:
        """Without a span, the value must be above zero."""
        self.field.set_value(text)
        if self.handle.isSliderDown():
            return
        if self._span:
            share = (value - self._span[0]) / (self._span[1] - self._span[0])
        else:
            if abs(log10(value / self._middle)) > 0.9:
                self._middle = value
            share = 0.5 + log10(value / self._middle) / 2
        with QSignalBlocker(self.handle):
            self.handle.setValue(round(min(max(share, 0), 1) * self.handle.maximum()))

    def _on_move(self, step: int) -> None:
        share = step / self.handle.maximum()
        if self._span:
            value = self._span[0] + share * (self._span[1] - self._span[0])
        else:
            value = self._middle * 10 ** (2 * share - 1)
        self._moved(float(f"{value:.3g}"))
