"""A titled group of controls that folds away."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFormLayout, QFrame, QLayout, QWidget

from deform_studio.gui.theme import icon
from deform_studio.gui.widgets.basics import Text, button, column, holding, tip


class Section(QFrame):
    def __init__(self, title: str, *, folded: bool = False) -> None:
        super().__init__()
        self.setObjectName("section")
        self._form = QFormLayout()
        self._form.setContentsMargins(0, 0, 0, 2)
        self._form.setHorizontalSpacing(10)
        self._form.setVerticalSpacing(7)
        self._form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self._form.setLabelAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        self._body = holding(self._form)
        self.heading = button(title, lambda: self.fold(not self._body.isHidden()), role="heading")
        self.setLayout(column(self.heading, self._body, margins=(14, 8, 14, 8)))
        self.fold(folded)

    def fold(self, folded: bool) -> None:
        self._body.setHidden(folded)
        self.heading.setIcon(icon("right" if folded else "down"))

    def add(self, item: QWidget | QLayout, label: str = "", tooltip: str = "") -> QWidget:
        """Add a row, across the whole width if it has no label. Returns its widget."""
        widget = item if isinstance(item, QWidget) else holding(item)
        if tooltip:
            widget.setToolTip(tip(tooltip))
        if label:
            caption = Text(label, "muted")
            caption.setToolTip(widget.toolTip())
            caption.setMinimumWidth(58)
            widget.setAccessibleName(label)
            self._form.addRow(caption, widget)
        else:
            self._form.addRow(widget)
        return widget

    def show_row(self, widget: QWidget, visible: bool) -> None:
        self._form.setRowVisible(widget, visible)
