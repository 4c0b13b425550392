"""The list of open shapes, from which they are dragged onto views."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
from PySide6.QtCore import QMimeData, QPoint, QSize, Qt, Signal
from PySide6.QtGui import QColor, QIcon, QImage, QPixmap
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QMenu

from deform_studio.document.document import Document
from deform_studio.document.library import rename
from deform_studio.document.snapshot import GROUPS, RESULTS, Entry
from deform_studio.geometry.shapes import Shape
from deform_studio.gui.widgets.basics import tip
from deform_studio.gui.widgets.drops import carrying
from deform_studio.rendering.colours import NO_VALUE, number
from deform_studio.rendering.thumbnail import thumbnail

# Arrays, since a shape may be freed on any thread, and a Qt picture must not be.
_thumbnails: WeakKeyDictionary[Shape, np.ndarray] = WeakKeyDictionary()


class LibraryList(QListWidget):
    taken = Signal(object)

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._library: tuple[Entry, ...] = ()
        self._rows: list[Entry | None] = []
        self.setIconSize(QSize(26, 26))
        self.setStyleSheet("::item { padding: 2px 4px }")
        self.setDragDropMode(self.DragDropMode.DragOnly)
        self.setEditTriggers(self.EditTrigger.NoEditTriggers)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.customContextMenuRequested.connect(self._offer_commands)
        self.itemActivated.connect(self._on_activate)
        self.itemChanged.connect(self._on_rename)

    @property
    def selected(self) -> Shape | None:
        entry = self._rows[self.currentRow()] if 0 <= self.currentRow() < len(self._rows) else None
        return entry.shape if entry else None

    def select(self, shape: Shape | None) -> None:
        shapes = [entry and entry.shape for entry in self._rows]
        self.setCurrentRow(shapes.index(shape) if shape and shape in shapes else -1)

    def refresh(self) -> None:
        if self._library == self._document.library:
            return
        known = {entry.shape for entry in self._library}
        selected, self._library, self._rows = self.selected, self._document.library, []
        # A new result is what the next workspace should offer, not the scan that it came from.
        new = [entry for entry in self._library if entry.shape not in known]
        if len(new) == 1 and new[0].group == RESULTS:
            selected = new[0].shape
        self.clear()
        for group in GROUPS:
            if entries := [entry for entry in self._library if entry.group == group]:
                self._rows += [None, *entries]
                for item in (_heading(group), *map(_item, entries)):
                    self.addItem(item)
        self.select(selected)

    def mimeData(self, items: Sequence[QListWidgetItem]) -> QMimeData:
        return carrying(self.selected) if self.selected else QMimeData()

    def _on_activate(self) -> None:
        if self.selected:
            self.taken.emit(self.selected)

    def _on_rename(self, item: QListWidgetItem) -> None:
        if entry := self._rows[self.row(item)]:
            if item.text().strip():
                rename(self._document, entry.shape, item.text())
            else:
                item.setText(entry.name)

    def _offer_commands(self, place: QPoint) -> None:
        if self.selected and self.itemAt(place):
            menu = QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            menu.addActions(self.actions())
            menu.popup(self.mapToGlobal(place))


def facts(shape: Shape) -> str:
    low, high = shape.bounds
    lines = [shape.describe(), "Size " + " × ".join(map(number, high - low))]
    if shape.fields:
        lines.append("Fields: " + ", ".join(shape.fields))
    return "\n".join([*lines, *shape.notes])


def _heading(text: str) -> QListWidgetItem:
    item = QListWidgetItem(text)
    item.setFlags(Qt.ItemFlag.NoItemFlags)
    item.setForeground(QColor(NO_VALUE))
    return item


def _picture(shape: Shape) -> QIcon:
    if shape not in _thumbnails:
        _thumbnails[shape] = thumbnail(shape)
    pixels = _thumbnails[shape]
    image = QImage(pixels.data, len(pixels), len(pixels), QImage.Format.Format_RGBA8888)
    return QIcon(QPixmap.fromImage(image.copy()))


def _item(entry: Entry) -> QListWidgetItem:
    item = QListWidgetItem(_picture(entry.shape), entry.name)
    item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
    item.setToolTip(tip(entry.source or entry.name))
    return item
