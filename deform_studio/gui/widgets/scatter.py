"""A map of dots that can be hovered over and clicked."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from deform_studio.gui.theme import current_theme

MARGIN, REACH = 28, 14
LEGEND_LINE, MAX_LEGEND_LINES = 20, 4


@dataclass(frozen=True)
class Dot:
    """A `flagged` dot is ringed, and always shows its name."""

    x: float
    y: float
    colour: str
    name: str
    radius: float = 4.5
    flagged: bool = False


class Scatter(QWidget):
    """Both signals carry a dot's position in the list."""

    hovered = Signal(int)
    clicked = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.dots: Sequence[Dot] = ()
        self._legend: dict[str, str] = {}
        self._notice = ""
        self._under_pointer: int | None = None
        self.setMouseTracking(True)
        self.setMinimumSize(240, 200)

    def show_dots(self, dots: Sequence[Dot], legend: dict[str, str]) -> None:
        """`legend` maps names to colours."""
        self.dots, self._legend, self._notice, self._under_pointer = dots, legend, "", None
        self.update()

    def show_notice(self, text: str) -> None:
        self.show_dots((), {})
        self._notice = text

    def places(self) -> np.ndarray:
        """Each dot's pixel (n, 2)."""
        points = np.array([(dot.x, -dot.y) for dot in self.dots]).reshape(-1, 2)
        if not len(points):
            return points
        low, high = points.min(axis=0), points.max(axis=0)
        lines = len({line for _, line in self._legend_places()})
        room = np.array([self.width(), self.height() - lines * LEGEND_LINE])
        return room / 2 + (points - (low + high) / 2) * (room - 2 * MARGIN) / np.maximum(
            high - low, 1e-9
        )

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        index = self._dot_at(event.position())
        if index != self._under_pointer:
            self._under_pointer = index
            self.update()
            self.unsetCursor()
            if index is not None:
                self.setCursor(Qt.CursorShape.PointingHandCursor)
                self.hovered.emit(index)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        index = self._dot_at(event.position())
        if index is not None and event.button() == Qt.MouseButton.LeftButton:
            self.clicked.emit(index)

    def leaveEvent(self, event: QEvent) -> None:
        self._under_pointer = None
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = current_theme()
        places = [QPointF(x, y) for x, y in self.places()]
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(theme.muted)
            flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
            painter.drawText(self.rect().adjusted(MARGIN, 0, -MARGIN, 0), flags, self._notice)
            self._paint_legend(painter)
            painter.setPen(QPen(QColor(theme.view), 1))
            for dot, place in zip(self.dots, places, strict=True):
                painter.setBrush(QColor(dot.colour))
                painter.drawEllipse(place, dot.radius, dot.radius)
            for index, (dot, place) in enumerate(zip(self.dots, places, strict=True)):
                if dot.flagged or index == self._under_pointer:
                    self._paint_flag(painter, dot, place)

    def _paint_legend(self, painter: QPainter) -> None:
        places = self._legend_places()
        for (name, colour), (left, line) in zip(self._legend.items(), places, strict=False):
            middle = self.height() - (places[-1][1] - line + 0.75) * LEGEND_LINE
            painter.setPen(colour)
            painter.setBrush(QColor(colour))
            painter.drawEllipse(QPointF(left, middle), 3.5, 3.5)
            painter.setPen(current_theme().muted)
            painter.drawText(QPointF(left + 9, middle + 4.5), name)

    def _legend_places(self) -> list[tuple[float, int]]:
        """The left edge and the line of each name that there is room for."""
        places, left, line = [], 16.0, 0
        for name in self._legend:
            width = self.fontMetrics().horizontalAdvance(name) + 26
            if left > 16 and left + width > self.width():
                left, line = 16.0, line + 1
            if line < MAX_LEGEND_LINES:
                places.append((left, line))
            left += width
        return places

    def _paint_flag(self, painter: QPainter, dot: Dot, place: QPointF) -> None:
        theme = current_theme()
        painter.setPen(QPen(QColor(theme.text), 1.5))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawEllipse(place, dot.radius + 3, dot.radius + 3)
        width = self.fontMetrics().horizontalAdvance(dot.name) + 16
        left = max(2, min(place.x() - width / 2, self.width() - width - 2))
        box = QRectF(left, place.y() + (-36 if place.y() > 40 else 14), width, 22)
        painter.setPen(theme.line)
        painter.setBrush(QColor(theme.control))
        painter.drawRoundedRect(box, 5, 5)
        painter.setPen(theme.text)
        painter.drawText(box, Qt.AlignmentFlag.AlignCenter, dot.name)

    def _dot_at(self, place: QPointF) -> int | None:
        gaps = np.linalg.norm(self.places() - (place.x(), place.y()), axis=1)
        return int(gaps.argmin()) if len(gaps) and gaps.min() < REACH else None
