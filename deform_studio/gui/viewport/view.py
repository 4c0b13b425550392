"""A 3D view: a titled canvas with a colour scale and axes, on which shapes can be dropped."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import (
    QColor,
    QDragEnterEvent,
    QDragLeaveEvent,
    QDropEvent,
    QPainter,
    QPaintEvent,
    QPen,
)
from PySide6.QtWidgets import QFrame, QGridLayout, QWidget

from deform_studio.document.core.document import Document
from deform_studio.document.core.library import open_files
from deform_studio.document.storage.studio_file import SUFFIX
from deform_studio.geometry.frame import Frame
from deform_studio.geometry.shapes import Shape
from deform_studio.gui.theme import restyle
from deform_studio.gui.viewport.canvas import CameraLink, Canvas
from deform_studio.gui.viewport.colour_bar import ColourBar
from deform_studio.gui.viewport.probe import Probe
from deform_studio.gui.widgets.basics import ElidedText, Text, column, row
from deform_studio.gui.widgets.drops import carried_files, carried_shape
from deform_studio.rendering.camera import Camera
from deform_studio.rendering.colouring import colouring_options, colourings
from deform_studio.rendering.colours import LABEL_COLOURS, ColourScale, Legend
from deform_studio.rendering.drawing.framing import first_camera, frame_around
from deform_studio.rendering.drawing.layer import Look
from deform_studio.rendering.drawing.scene import PLAIN
from deform_studio.rendering.figure import Panel

Align = Qt.AlignmentFlag
MAIN = "shape"


class View(QFrame):
    """For the main shape, call `show_shape`. For more beside it, `show_others`.

    Anything else is drawn on `scene`, followed by `redraw`. While `inspects`, a click shows the
    values of the point beneath it.
    """

    def __init__(
        self,
        document: Document,
        link: CameraLink,
        title: str = "",
        dropped: Callable[[Shape], None] | None = None,
    ) -> None:
        super().__init__()
        self.setObjectName("card")
        self.setAcceptDrops(dropped is not None)
        self._document = document
        self.dropped = dropped
        self.canvas = Canvas(link)
        self.scene = self.canvas.scene
        self.title = ElidedText(title, "strong", least_width=230)
        self.caption = ElidedText(role="muted")
        self.colour_bar = ColourBar()
        self.inspects, self.colour_by = False, ""
        self.others: tuple[Shape, ...] = ()
        self.extras: tuple[tuple[Shape, Look], ...] = ()
        self._own_look = PLAIN
        self._own_scale: ColourScale | Legend | None = None
        self.probe = Probe(self.canvas)
        self.canvas.clicked.connect(self._inspect)
        link.began_afresh.connect(self._hide_others)
        link.display_changed.connect(self._show_scale)
        self.notice = Text(role="muted", wrap=True)
        self.notice.setObjectName("notice")
        self.notice.setAlignment(Align.AlignCenter)
        self.notice.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.header = row(self.title, self.caption, None, spacing=8, margins=(10, 5, 6, 0))
        overlay = QGridLayout(self.canvas)
        overlay.setContentsMargins(5, 0, 6, 4)
        overlay.addWidget(self.notice, 0, 0)
        self._overlay = overlay
        overlay.addWidget(self.colour_bar, 0, 0)
        overlay.addWidget(_Axes(link), 0, 0, Align.AlignBottom | Align.AlignRight)
        layout = column(self.header, self.canvas, spacing=2, margins=(3, 3, 3, 3))
        layout.setStretch(1, 1)
        self.setLayout(layout)

    @property
    def document(self) -> Document:
        return self._document

    @property
    def shape(self) -> Shape | None:
        """What `show_shape` last showed."""
        layer = self.scene.layers.get(MAIN)
        return layer.shape if layer else None

    def show_shape(self, shape: Shape, look: Look = PLAIN, frame: Frame | None = None) -> None:
        """Draw the main shape with its colour scale, filling the view unless given a frame."""
        if frame is None and shape is not self.shape:
            frame = frame_around(shape)
        if frame is not None and not self.scene.is_in(frame):
            self.scene.erase(MAIN)
            self.scene.set_frame(frame)
        if shape is not self.shape:
            self.probe.hide()
        self._own_look = look
        if self.colour_by in colouring_options([shape]):
            (colouring,) = colourings([shape], self.colour_by, self.canvas.link.camera.up)
            look = replace(look, colouring=colouring, marks=None)
        self.scene.draw(MAIN, shape, look)
        self._finish_showing(look.scale)

    def set_colour_by(self, way: str) -> None:
        """Override the main shape's colouring by one of `colouring_options`, or with "" not."""
        self.colour_by = way
        if self.shape:
            self.show_shape(self.shape, self._own_look)

    def show_others(self, shapes: Sequence[Shape]) -> None:
        """Draw these too, whatever else is shown, in the colours of `other_colour`."""
        self._hide_others()
        self.others = tuple(shapes)
        if self.scene.layers:
            self._finish_showing(self._own_scale)

    def frame_afresh(self, shape: Shape | None = None) -> None:
        """Forget how the last shape was looked at."""
        link, shape = self.canvas.link, shape or self.shape
        camera = first_camera(shape, link.camera.up) if shape else Camera(up=link.camera.up)
        link.tight = True
        link.set_display(limits=None, slice=None)
        link.began_afresh.emit()
        link.look_from(camera)

    def show_panel(self, panel: Panel) -> None:
        self.title.setText(panel.title)
        self.show_shape(panel.shape, panel.look, panel.frame)
        self.scene.erase(*(f"extra {n}" for n in range(len(panel.extras), len(self.extras))))
        self.extras = panel.extras
        for number, (shape, look) in enumerate(panel.extras):
            self.scene.draw(f"extra {number}", shape, look)
        drawn = len(self.scene.layers[MAIN].whole.indices)
        thinned = panel.caption and drawn < len(panel.shape.points)
        self.caption.setText(panel.caption + (f", up to {drawn:,} drawn" if thinned else ""))

    def show_notice(self, text: str, role: str = "muted") -> None:
        """Empty the view, and say why."""
        self.scene.clear()
        self.probe.hide()
        self._own_scale = None
        self._show_scale()
        self.caption.clear()
        self.say(text, role)
        self.redraw()

    def say(self, text: str, role: str = "muted") -> None:
        """Words in the middle of an empty view, or at the top of one that shows something."""
        self._overlay.setAlignment(
            self.notice, Align.AlignTop if self.scene.layers else Align.AlignVCenter
        )
        self.notice.say(text, role)

    def hasHeightForWidth(self) -> bool:
        """A wrapped notice would otherwise take height from the views beside this one."""
        return False

    def redraw(self) -> None:
        self.canvas.redraw()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        files = carried_files(event.mimeData())
        # A studio file is left for the window to take.
        shapes_only = files and not any(name.lower().endswith(SUFFIX) for name in files)
        if shapes_only or carried_shape(self._document, event.mimeData()):
            event.acceptProposedAction()
            restyle(self, dropping=True)

    def dragLeaveEvent(self, event: QDragLeaveEvent) -> None:
        restyle(self, dropping=False)

    def dropEvent(self, event: QDropEvent) -> None:
        restyle(self, dropping=False)
        event.acceptProposedAction()
        shape = carried_shape(self._document, event.mimeData())
        if shape and self.dropped:
            self.dropped(shape)
        else:
            open_files(self._document, carried_files(event.mimeData()), self.dropped)

    def _finish_showing(self, scale: ColourScale | Legend | None) -> None:
        for number, shape in enumerate(self.others):
            self.scene.draw(f"other {number}", shape, Look(colour=other_colour(number)))
        self._own_scale = scale
        self._show_scale()
        self.notice.say("")
        self.redraw()

    def _hide_others(self) -> None:
        self.scene.erase(*(f"other {number}" for number in range(len(self.others))))
        self.others = ()

    def _show_scale(self) -> None:
        self.colour_bar.set_scale(self.canvas.link.display.adjusted(self._own_scale))

    def _inspect(self, x: float, y: float) -> None:
        if self.inspects:
            self.probe.show_hit(self.scene.pick(x, y))


def other_colour(number: int) -> str:
    """Starts beyond blue, which the main shape often is."""
    return LABEL_COLOURS[(number + 1) % len(LABEL_COLOURS)]


class _Axes(QWidget):
    """Which way x, y and z point."""

    def __init__(self, link: CameraLink) -> None:
        super().__init__()
        self._link = link
        self.setFixedSize(58, 58)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setStyleSheet("font-size: 11px")
        link.changed.connect(self.update)

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = ("#e5636b", "#4cb572", "#4f8cff")
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.translate(QRectF(self.rect()).center())
            for name, colour, axis in zip("xyz", colours, self._link.camera.axes.T, strict=True):
                way = QPointF(axis[0], -axis[1])
                painter.setPen(QPen(QColor(colour), 1.5))
                painter.drawLine(QPointF(), way * 16)
                painter.drawText(
                    QRectF(-7, -8, 14, 14).translated(way * 23), Align.AlignCenter, name
                )
