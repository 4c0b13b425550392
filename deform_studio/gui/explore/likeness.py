"""A strip of small pictures: the shapes most like the chosen one."""

from collections.abc import Callable, Sequence

import numpy as np
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QIcon, QImage, QPixmap
from PySide6.QtWidgets import QListWidget, QListWidgetItem

from deform_studio.gui.widgets.basics import tip
from deform_studio.rendering.camera import Camera
from deform_studio.rendering.theme import rgb

SIDE = 92
# Pictures are drawn this many times too large and then shrunk, which smooths their dots.
_OVERSIZE, _DOT = 2, 4


class LikenessStrip(QListWidget):
    def __init__(self, chosen: Callable[[int], object]) -> None:
        """`chosen` gets the position of the picture that the user clicks."""
        super().__init__()
        self.setViewMode(self.ViewMode.IconMode)
        self.setMovement(self.Movement.Static)
        self.setSelectionMode(self.SelectionMode.NoSelection)
        self.setWrapping(False)
        self.setIconSize(QSize(SIDE, SIDE))
        self.setGridSize(QSize(SIDE + 24, SIDE + 46))
        self.setFixedHeight(SIDE + 62)
        self.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setAccessibleName("Most similar shapes")
        self.itemClicked.connect(lambda item: chosen(self.row(item)))

    def show_shapes(self, shapes: Sequence[tuple[str, float, np.ndarray, str]]) -> None:
        """Each is a name, a likeness up to 1, points in the unit ball, and a colour."""
        self.clear()
        for name, likeness, points, colour in shapes:
            short = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideLeft, SIDE + 8)
            item = QListWidgetItem(QIcon(thumbnail(points, colour)), f"{short}\n{likeness:.2f}")
            item.setToolTip(tip(name))
            item.setSizeHint(self.gridSize())
            self.addItem(item)


def thumbnail(points: np.ndarray, colour: str) -> QPixmap:
    """A cloud seen from the corner, darker with depth."""
    side = SIDE * _OVERSIZE
    right, up, near = Camera().axes @ points.T.astype(float)
    order = near.argsort()
    rows, columns = ((np.stack([-up, right])[:, order] + 1) / 2 * (side - _DOT - 1)).astype(int)
    shades = np.linspace(0.5, 1, len(points))[:, None] * rgb(colour)
    pixels = np.zeros((side, side, 4), np.uint8)
    down, across = np.indices((_DOT, _DOT)).reshape(2, -1)
    dots = np.c_[255 * shades, np.full(len(points), 255)][:, None]
    pixels[rows[:, None] + down, columns[:, None] + across] = dots
    picture = QPixmap.fromImage(QImage(pixels.data, side, side, QImage.Format.Format_RGBA8888))
    picture.setDevicePixelRatio(_OVERSIZE)
    return picture
