"""Mode shapes, of buckling or of vibration. They have a form but no size."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from deform_studio.elasticity import Modes, Result
from deform_studio.elasticity.fem.mesh import Mesh
from deform_studio.geometry.shapes import Surface
from deform_studio.rendering.camera import Camera
from deform_studio.rendering.colours import Colouring, ColourScale
from deform_studio.rendering.drawing.layer import Look
from deform_studio.rendering.figure import Panel, Style, eased_steps, write_figure
from deform_studio.rendering.study.cutaway import Body, Cutaway, drawn_triangles
from deform_studio.rendering.study.names import frequency_text

# The largest displacement is drawn as this fraction of the part's diagonal.
AMPLITUDE = 0.08
_SCALE = ColourScale("Displacement, relative", 0, 1, "plasma")


@dataclass(frozen=True, eq=False)
class ModeShape:
    body: Body
    cutaway: Cutaway
    mesh: Mesh
    nodal_shape: np.ndarray
    """(3, n), with a largest displacement of 1."""
    title: str
    swings: bool
    """A vibration goes both ways, and buckling one."""

    @classmethod
    def of_buckling(cls, body: Body, cutaway: Cutaway, result: Result) -> "ModeShape":
        return cls(body, cutaway, result.mesh, result.buckling.nodal_shape, "How it buckles", False)

    @classmethod
    def of_vibration(cls, body: Body, cutaway: Cutaway, modes: Modes, index: int) -> "ModeShape":
        title = f"Mode {index + 1}, {frequency_text(modes.frequencies[index])}"
        return cls(body, cutaway, modes.mesh, modes.nodal_shapes[index], title, True)

    def panel(self, progress: float = 1.0) -> Panel:
        """From rest, or from the other end of the swing, which is 0, to the full shape."""
        nodes, faces = drawn_triangles(self.mesh, self.cutaway)
        shape = self.nodal_shape[:, nodes].T
        size = (
            AMPLITUDE
            * self.body.boundary.diagonal
            * (2 * progress - 1 if self.swings else progress)
        )
        look = Look(
            Colouring(np.linalg.norm(shape, axis=1), _SCALE), edges=self.cutaway.cut is not None
        )
        surface = Surface(self.mesh.points[nodes] + size * shape, faces)
        return Panel(self.title, surface, look, self.body.frame, "not to scale")

    def frames(self, count: int = 16) -> list[Panel]:
        return [self.panel(step) for step in eased_steps(count)]

    def panels(self) -> list[Panel]:
        return [self.panel()]


def write_modes_figure(path: Path, modes: Modes, *, overwrite: bool = False) -> None:
    """Save a picture of each mode."""
    body, count = Body(modes.solid), len(modes.frequencies)
    shapes = [ModeShape.of_vibration(body, body.cutaway(None), modes, at) for at in range(count)]
    style = Style(Camera(up=modes.solid.up), columns=3)
    write_figure(path, [shape.panel() for shape in shapes], style, overwrite=overwrite)
