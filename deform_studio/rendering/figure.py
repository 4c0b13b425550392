"""Pictures and animations of shapes, drawn off screen with their titles and scales."""

import base64
import io
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkRenderingCore import vtkRenderWindow, vtkWindowToImageFilter

from deform_studio.geometry.frame import Frame
from deform_studio.geometry.shapes import Shape, Solid, Surface
from deform_studio.rendering.camera import Camera
from deform_studio.rendering.colours import ColourScale, Legend
from deform_studio.rendering.display import Display
from deform_studio.rendering.drawing.framing import frame_around, spread_indices
from deform_studio.rendering.drawing.layer import POINTS_AT_REST, Look
from deform_studio.rendering.drawing.scene import PLAIN, Scene
from deform_studio.rendering.theme import FONT_FILES, LIGHT, Theme
from deform_studio.runtime.atomic import atomic_path, check_writable
from deform_studio.runtime.child import ChildFailed, run_in_child
from deform_studio.runtime.errors import InputError, StudioError
from deform_studio.runtime.progress import report

# A panel's size before it is scaled up.
PANEL_WIDTH, PANEL_HEIGHT, HEADER, FOOTER = 480, 420, 34, 46
PANEL_ASPECT = PANEL_WIDTH / (PANEL_HEIGHT - HEADER - FOOTER)


@dataclass(frozen=True, eq=False)
class Panel:
    """One view of a figure or of the window. `extras` are drawn with the shape, such as arrows."""

    title: str
    shape: Shape
    look: Look = PLAIN
    frame: Frame | None = None
    caption: str = ""
    extras: tuple[tuple[Shape, Look], ...] = ()
    camera: Camera | None = None
    """In a figure, in place of the style's."""

    def take(self, indices: np.ndarray) -> "Panel":
        """Only these points, as a cloud with no fields."""
        colouring, marks = (
            one and replace(one, values=one.values[indices])
            for one in (self.look.colouring, self.look.marks)
        )
        shape = replace(self.shape, fields={}).take(indices)
        return replace(self, shape=shape, look=replace(self.look, colouring=colouring, marks=marks))

    def thinned(self, count: int) -> "Panel":
        """A cloud cut down to `count` points, or a mesh as it is."""
        if isinstance(self.shape, Surface | Solid):
            return self
        return self.take(spread_indices(len(self.shape.points), count))


@dataclass(frozen=True)
class Style:
    """`scale` multiplies every size, so 3 gives a figure for print."""

    camera: Camera = Camera()  # noqa: RUF009
    theme: Theme = LIGHT
    scale: float = 2.0
    columns: int = 2
    parallel: bool = False
    display: Display = Display()  # noqa: RUF009


def check_picture(path: str | os.PathLike[str], suffix: str = ".png", *, overwrite: bool) -> Path:
    """Refuse a destination before any work is spent on it."""
    if Path(path).suffix.lower() != suffix:
        raise InputError(f"Cannot write {path}: the name of this picture must end in {suffix}.")
    return check_writable(path, overwrite=overwrite)


def write_figure(
    path: str | os.PathLike[str],
    panels: Sequence[Panel],
    style: Style | None = None,
    *,
    overwrite: bool = False,
) -> None:
    """Save panels side by side as a PNG."""
    target = check_picture(path, overwrite=overwrite)
    (picture,) = draw_pages([panels], style or Style())
    with atomic_path(target) as draft:
        picture.save(draft, dpi=(300, 300))


def write_gif(
    path: str | os.PathLike[str],
    frames: Sequence[Panel],
    style: Style | None = None,
    *,
    overwrite: bool = False,
) -> None:
    """Save an animation that plays these panels, waits, and plays them backwards."""
    target = check_picture(path, ".gif", overwrite=overwrite)
    whole = frame_around(frames[0].shape, frames[-1].shape)
    pages = [[replace(panel, frame=panel.frame or whole)] for panel in frames]
    pictures = draw_pages(pages, style or Style(scale=1.25))
    loop = pictures + pictures[-2:0:-1]
    delays_ms = [700 if index in (0, len(pictures) - 1) else 50 for index in range(len(loop))]
    with atomic_path(target) as draft:
        loop[0].save(draft, save_all=True, append_images=loop[1:], duration=delays_ms, loop=0)


def eased_steps(count: int) -> np.ndarray:
    """An animation's progress from 0 to 1, slow at both ends."""
    return np.sin(np.linspace(0, np.pi / 2, count)) ** 2


def data_url(picture: Image.Image) -> str:
    """For a page of HTML that needs no other file."""
    png = io.BytesIO()
    picture.save(png, "PNG")
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"


def draw_pages(pages: Sequence[Sequence[Panel]], style: Style) -> list[Image.Image]:
    """One picture for each group of panels. Needs no display where there is EGL or OSMesa."""
    thin = [[panel.thinned(POINTS_AT_REST) for panel in page] for page in pages]
    try:
        # Without OpenGL, VTK takes its whole process down.
        return run_in_child(_draw_pages, thin, style)
    except ChildFailed as error:
        raise StudioError(
            "Cannot draw the picture: OpenGL is not available. On a machine with no display, "
            "install libegl1 and libgl1-mesa-dri, or run the command under xvfb-run."
        ) from error


def _draw_pages(pages: list[list[Panel]], style: Style) -> list[Image.Image]:
    scene, window = Scene(style.theme), vtkRenderWindow()
    scene.set_display(style.display)
    window.SetOffScreenRendering(True)
    window.SetMultiSamples(0)
    window.AddRenderer(scene.renderer)
    width, height = round(PANEL_WIDTH * style.scale), round(PANEL_HEIGHT * style.scale)
    window.SetSize(width, round((PANEL_HEIGHT - HEADER - FOOTER) * style.scale))
    pictures = []
    for done, panels in enumerate(pages):
        report("Drawing", done / len(pages))
        columns = min(style.columns, len(panels))
        size = (columns * width, -(-len(panels) // columns) * height)
        picture = Image.new("RGB", size, style.theme.view)
        for index, panel in enumerate(panels):
            tile = Image.new("RGB", (width, height), style.theme.view)
            tile.paste(_render(scene, window, panel, style), (0, round(HEADER * style.scale)))
            _Lettering(tile, style).label(panel)
            picture.paste(tile, (index % columns * width, index // columns * height))
        pictures.append(picture)
    scene.release()
    return pictures


def _render(scene: Scene, window: vtkRenderWindow, panel: Panel, style: Style) -> Image.Image:
    scene.clear()
    scene.set_frame(panel.frame or frame_around(panel.shape))
    for number, (shape, look) in enumerate([(panel.shape, panel.look), *panel.extras]):
        scene.draw(str(number), shape, look)
    scene.aim(panel.camera or style.camera, pixel_ratio=style.scale, parallel=style.parallel)
    window.Render()
    reader = vtkWindowToImageFilter()
    reader.SetInput(window)
    reader.ReadFrontBufferOff()
    reader.ShouldRerenderOff()
    reader.Update()
    width, height = window.GetSize()
    pixels = vtk_to_numpy(reader.GetOutput().GetPointData().GetScalars())
    return Image.fromarray(pixels.reshape(height, width, 3)[::-1].copy())


class _Lettering:
    """Draws a panel's words and scale, at places given before scaling."""

    MARGIN, BAR_WIDTH, BAR_TOP = 16, 240, PANEL_HEIGHT - 30

    def __init__(self, tile: Image.Image, style: Style) -> None:
        self._draw, self._scale, self._theme = ImageDraw.Draw(tile), style.scale, style.theme
        self._display = style.display

    def label(self, panel: Panel) -> None:
        self._text(self.MARGIN, 24, panel.title, "ls", 15, "SemiBold")
        self._text(PANEL_WIDTH - self.MARGIN, 24, panel.caption, "rs", 12)
        scale = self._display.adjusted(panel.look.scale)
        if isinstance(scale, ColourScale):
            self._swatches([tuple(colour) for colour in scale.table.tolist()])
            for step, (tick, anchor) in enumerate(zip(scale.ticks(), "lmr", strict=True)):
                self._text(
                    self.MARGIN + step * self.BAR_WIDTH / 2, self.BAR_TOP + 10, tick, anchor + "a"
                )
        elif isinstance(scale, Legend):
            self._legend(scale)
        if scale:
            self._text(self.MARGIN, self.BAR_TOP - 5, scale.title, "ls")

    def _legend(self, legend: Legend) -> None:
        """Numbers fit under the usual bar. Names may take the whole width, and are cut to fit."""
        count, font = len(legend.labels), self._font(11, "Regular")
        widest = max(font.getlength(text) for text in legend.texts) / self._scale + 8
        width = min(max(self.BAR_WIDTH, count * widest), PANEL_WIDTH - 2 * self.MARGIN)
        self._swatches([legend.colour(position) for position in range(count)], width)
        for position, text in enumerate(legend.texts):
            while len(text) > 2 and font.getlength(text) / self._scale > width / count - 4:
                text = text[:-2] + "…"
            middle = self.MARGIN + (position + 0.5) * width / count
            self._text(middle, self.BAR_TOP + 10, text, "ma")

    def _font(self, size: int, weight: str) -> ImageFont.FreeTypeFont:
        return ImageFont.truetype(FONT_FILES[weight], size * self._scale)

    def _swatches(self, colours: Sequence[str | tuple[int, ...]], span: float = BAR_WIDTH) -> None:
        width = span / len(colours)
        for position, colour in enumerate(colours):
            left = self.MARGIN + position * width
            box = (left, self.BAR_TOP, left + width, self.BAR_TOP + 7)
            self._draw.rectangle([edge * self._scale for edge in box], colour)

    def _text(
        self, x: float, y: float, text: str, anchor: str, size: int = 11, weight: str = "Regular"
    ) -> None:
        font = self._font(size, weight)
        colour = self._theme.muted if weight == "Regular" else self._theme.text
        self._draw.text((x * self._scale, y * self._scale), text, colour, font, anchor)
