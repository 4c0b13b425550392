"""A titled group of controls that folds away."""

from PySide6.QtWidgets import QFrame, QGridLayout, QLayout, QWidget

from deform_studio.gui.theme import icon
from deform_studio.gui.widgets.basics import Text, button, column, holding, tip


class Section(QFrame):
    def __init__(self, title: str, *, folded: bool = False) -> None:
        super().__init__()
        self.setObjectName("section")
        # Not a QFormLayout, which clips wrapped text when it grows.
        self._grid = QGridLayout()
        self._grid.setContentsMargins(0, 0, 0, 2)
        self._grid.setHorizontalSpacing(10)
        self._grid.setVerticalSpacing(7)
        self._grid.setColumnStretch(1, 1)
        self._captions: dict[QWidget, Text] = {}
        self._body = holding(self._grid)
        self.heading = button(title, lambda: self.fold(not self._body.isHidden()), role="heading")
        self.setLayout(column(self.heading, self._body, margins=(14, 8, 14, 8)))
        self.fold(folded)

    def fold(self, folded: bool) -> None:
        self._body.setHidden(folded)
        self.heading.setIcon(icon("right" if folded else "down"))

    def add(self, item: QWidget | QLayout, label: str = "", tooltip: str = "") -> QWidget:
        """Add a row, across the whole width if it has no label. Returns its widget."""
        widget = item if isinstance(item, QWidget) else holding(item)
        line = self._grid.rowCount()
        if tooltip:
            widget.setToolTip(tip(tooltip))
        if label:
            caption = self._captions[widget] = Text(label, "muted")
            caption.setToolTip(widget.toolTip())
            caption.setMinimumWidth(58)
            widget.setAccessibleName(label)
            self._grid.addWidget(caption, line, 0)
            self._grid.addWidget(widget, line, 1)
        else:
            self._grid.addWidget(widget, line, 0, 1, 2)
        return widget

    def show_row(self, widget: QWidget, visible: bool) -> None:
        widget.setVisible(visible)
        if widget in self._captions:
            self._captions[widget].setVisible(visible)
