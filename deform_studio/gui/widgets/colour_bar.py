"""The labelled scale of a colouring. Qt draws it, since VTK's text drops Greek and CJK."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QLinearGradient, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from deform_studio.gui.theme import current_theme
from deform_studio.rendering.colours import Legend, Scale, ramp

Align = Qt.AlignmentFlag


class ColourBar(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.scale: Scale | Legend | None = None
        self.setFixedSize(190, 42)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setStyleSheet("font-size: 11px")

    def set_scale(self, scale: Scale | Legend | None) -> None:
        self.scale = scale
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.scale is None:
            return
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            bar = QRectF(0, 18, self.width(), 7)
            if isinstance(self.scale, Scale):
                self._paint_ramp(painter, bar, self.scale)
            else:
                self._paint_labels(painter, bar, self.scale)
            painter.drawText(QRectF(0, 0, self.width(), 16), Align.AlignLeft, self.scale.title)

    def _paint_ramp(self, painter: QPainter, bar: QRectF, scale: Scale) -> None:
        gradient = QLinearGradient(bar.topLeft(), bar.topRight())
        for stop, (red, green, blue) in enumerate(ramp(scale.colour_map)[::15].tolist()):
            gradient.setColorAt(stop / 17, QColor(red, green, blue))
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(gradient)
        painter.drawRoundedRect(bar, 3, 3)
        painter.setPen(current_theme().muted)
        sides = (Align.AlignLeft, Align.AlignHCenter, Align.AlignRight)
        for side, tick in zip(sides, scale.ticks(), strict=True):
            painter.drawText(bar.adjusted(0, 9, 0, 18), side, tick)

    def _paint_labels(self, painter: QPainter, bar: QRectF, legend: Legend) -> None:
        width = min(48.0, bar.width() / max(1, len(legend.labels)))
        painter.setPen(current_theme().muted)
        for position, label in enumerate(legend.labels):
            swatch = QRectF(position * width, bar.top(), width - 2, bar.height())
            painter.fillRect(swatch, QColor(legend.colour(position)))
            painter.drawText(swatch.adjusted(0, 9, 0, 18), Align.AlignHCenter, str(label))
