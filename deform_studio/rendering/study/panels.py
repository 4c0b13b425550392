"""The views of a study, at rest and deformed, for the window and for figures."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from deform_studio.elasticity import Load, Mode, Outcome, Result, Seen, Support, Verdict
from deform_studio.elasticity.analyses.solution import Theory
from deform_studio.elasticity.assessment.explanation import format_motion
from deform_studio.elasticity.assessment.readings import readings_of
from deform_studio.geometry.frame import Frame
from deform_studio.geometry.procedural.kit import ball
from deform_studio.geometry.shapes import Surface
from deform_studio.rendering.camera import Camera
from deform_studio.rendering.colours import Colouring
from deform_studio.rendering.drawing.layer import Look
from deform_studio.rendering.figure import Panel, Style, eased_steps, write_figure
from deform_studio.rendering.study.cutaway import Body, Cutaway, drawn_triangles
from deform_studio.rendering.study.glyphs import (
    arrow_glyph,
    arrow_of,
    colour_of,
    faces_under,
    frame_for,
    surface_glyphs,
)
from deform_studio.rendering.study.loading import readings_on_path
from deform_studio.rendering.study.modes import ModeShape
from deform_studio.rendering.study.quantities import (
    QuantityScale,
    Readings,
    exaggeration_text,
    fitting_exaggeration,
)
from deform_studio.rendering.theme import LIGHT, rgb

INVENTED_COLOUR = "#e879d2"
WALL_COLOUR, CORE_COLOUR = "#4f8cff", "#d9c27a"
OUTSIDE_LINEAR_THEORY = "Outside linear theory"
# The theme's colour for each outcome of a verdict.
ROLES = {
    Outcome.HOLDS: "good",
    Outcome.MARGINAL: "caution",
    Outcome.FAILS: "danger",
    Outcome.PENDING: "muted",
}
# Faces to colour, as a mask over the solid's, and their colour.
Tint = tuple[np.ndarray, str]


@dataclass(frozen=True, eq=False)
class Marker:
    """A labelled place on the part as it is drawn. `role` is a colour of the theme."""

    point: np.ndarray
    text: str
    role: str = "text"


def rest_panel(body: Body, cutaway: Cutaway, tints: Sequence[Tint], plain: str) -> Panel:
    """The part in a `plain` colour, with invented surface and tinted faces in their own."""
    invented = body.solid.fields.get("invented")
    if invented is not None:
        tints = [((invented[body.boundary.faces] > 0).sum(axis=1) >= 2, INVENTED_COLOUR), *tints]
    colours = np.tile(rgb(plain), (len(cutaway.faces), 1))
    if cutaway.points is not None:
        colours[len(cutaway.outside) :] = rgb(WALL_COLOUR)
        colours[len(colours) - cutaway.core_faces :] = rgb(CORE_COLOUR)
    for mask, colour in tints:
        colours[: len(cutaway.outside)][mask[cutaway.outside]] = rgb(colour)
    # Each face has corners of its own, so that a region ends sharply at its edge.
    points = body.solid.points if cutaway.points is None else cutaway.points
    corners = points[cutaway.rows[cutaway.faces.ravel()]]
    shape = Surface(corners, np.arange(len(corners)).reshape(-1, 3))
    colouring = Colouring(np.repeat((255 * colours).round().astype(np.uint8), 3, axis=0))
    edges = cutaway.cut is not None and cutaway.points is None
    return Panel("At rest", shape, Look(colouring, edges=edges), body.frame)


def setup_panel(
    body: Body, cutaway: Cutaway, conditions: Sequence[Support | Load], size: str = ""
) -> Panel:
    """The part at rest with its supports and loads, for a figure."""
    tints = [(faces_under(body, condition), colour_of(condition)) for condition in conditions]
    extras = []
    for condition in conditions:
        arrow = arrow_of(body, condition)
        glyphs = (
            surface_glyphs(body, condition, cutaway.outside),
            arrow and arrow_glyph(body, arrow),
        )
        extras += [(glyph, Look(colour=colour_of(condition))) for glyph in glyphs if glyph]
    panel = rest_panel(body, cutaway, tints, LIGHT.shape)
    legend = "; pink is invented" if "invented" in body.solid.fields else ""
    frame = frame_for(body, conditions)
    return replace(panel, frame=frame, caption=size + legend, extras=tuple(extras))


def condition_panel(body: Body, condition: Support | Load, up: str) -> Panel:
    """One support or load, from the side on which most of its area is in plain sight."""
    boundary, faces = body.boundary, faces_under(body, condition)

    def area_in_sight(camera: Camera) -> float:
        right, above, outward = boundary.diagonal * camera.axes
        eye, corner = body.frame.centre + 4 * outward, body.frame.centre - right + above
        seen = faces & Seen(eye, corner, 2 * right, -2 * above).on(boundary)
        return float(boundary.areas[seen] @ (boundary.normals[seen] @ camera.axes[2]))

    cameras = [Camera(35 + turn, tilt, up=up) for tilt in (22, -22) for turn in (0, -70, 110, 180)]
    areas = np.array([area_in_sight(camera) for camera in cameras])
    # The usual view is the first, and is kept unless another shows much more.
    camera = cameras[int((areas >= 0.7 * areas.max()).argmax())]
    panel = setup_panel(body, body.cutaway(None), [condition])
    return replace(panel, title="", caption="", camera=camera)


@dataclass(frozen=True, eq=False)
class Deformation:
    """A result as it is shown."""

    body: Body
    cutaway: Cutaway
    result: Result
    verdict: Verdict | None
    colours: QuantityScale
    exaggeration: float
    size: str
    """Of the input, in words."""

    @classmethod
    def of(cls, result: Result, verdict: Verdict | None, size: str = "") -> "Deformation":
        """Whole, by its stress, with a scale and an exaggeration that fit."""
        body, colours = Body(result.solid), QuantityScale.fitting("von_mises", result)
        times, size = fitting_exaggeration(result), size or result.study.describe_size()
        return cls(body, body.cutaway(None), result, verdict, colours, times, size)

    @property
    def upright(self) -> Style:
        return Style(Camera(up=self.result.solid.up), columns=3)

    @property
    def triangles(self) -> tuple[np.ndarray, np.ndarray]:
        """The nodes of the study's mesh that are drawn, and faces that index them."""
        return drawn_triangles(self.result.mesh, self.cutaway)

    def panel(self, progress: float = 1.0) -> Panel:
        """On its way from rest, which is 0, to the full load."""
        result, (nodes, faces) = self.result, self.triangles
        readings = self._readings(nodes, progress)
        shape = Surface(
            result.mesh.points[nodes] + self.exaggeration * readings.displacement.T, faces
        )
        look = Look(self.colours.colouring(readings), edges=self.cutaway.cut is not None)
        state = "Deformed" if result.collapse_factor is None else "About to collapse"
        title = f"{state}, {exaggeration_text(self.exaggeration)}"
        caption = OUTSIDE_LINEAR_THEORY if result.outside_linear_theory else ""
        return Panel(title, shape, look, self.frame, caption)

    @cached_property
    def frame(self) -> Frame:
        """The part's own, widened if it moves out of that."""
        frame = self.body.frame
        if self.result.theory != Theory.LARGE:
            return frame
        reach = np.linalg.norm(self.places(self.triangles[0]) - frame.centre, axis=1).max()
        return Frame(frame.centre, max(frame.radius, float(reach)))

    def frames(self, count: int = 16) -> list[Panel]:
        return [self.panel(step) for step in eased_steps(count)]

    def places(self, nodes: np.ndarray | int, progress: float = 1.0) -> np.ndarray:
        """Where these nodes are drawn. The first are the solid's points."""
        motion = self._readings(nodes, progress).displacement.T
        return self.result.mesh.points[nodes] + self.exaggeration * motion

    def _readings(self, nodes: np.ndarray | int, progress: float) -> Readings:
        if progress == 1:
            return Readings.at(self.result, nodes)
        return readings_on_path(self._path, nodes, progress)

    @cached_property
    def _path(self) -> tuple[Result, ...]:
        return self.result.path

    def markers(self) -> list[Marker]:
        """The extreme of the colours, the largest motion, and the weakest place."""
        result, verdict, colours = self.result, self.verdict, self.colours
        values, kind = colours.quantity.values(Readings.at(result)), colours.quantity.kind
        worst = int(values.argmin() if kind == "factor" else values.argmax())
        farthest = int(result.distance_moved.argmax())
        moved = f"Moves {format_motion(result.distance_moved[farthest], result.unit)}"
        markers = [Marker(self.places(farthest), moved)]
        cause = kind != "length" and readings_of(result).node_causes[worst]
        # A singular peak under the judged stress only tells how coarse the mesh is there.
        misleads = cause and verdict and kind == "stress" and abs(values[worst]) < verdict.stress
        if kind != "length" and not misleads:
            text = f"{'Min' if kind == 'factor' else 'Max'} {colours.text(values[worst])}"
            text, role = (f"{text}, singular", "muted") if cause else (text, "text")
            markers.append(Marker(self.places(worst), text, role))
        if verdict:
            row = np.linalg.norm(result.solid.points - verdict.location, axis=1).argmin()
            motion = self.places(int(row)) - result.solid.points[row]
            role = ROLES[verdict.outcome] if verdict.converged else "muted"
            markers.append(Marker(verdict.location + motion, "Weakest", role))
        return markers

    def panels(self) -> list[Panel]:
        """At rest, deformed and, if that decides, buckled. A dot marks the weakest place."""
        result, panel = self.result, self.panel()
        conditions = [*result.study.supports, *result.loads]
        if self.verdict:
            dot = ball(0.011 * self.body.boundary.diagonal).at(*self.markers()[-1].point)
            panel = replace(
                panel,
                caption=panel.caption or self.verdict.title,
                extras=((Surface(dot.points, dot.faces), Look(colour=LIGHT.text)),),
            )
        panels = [setup_panel(self.body, self.cutaway, conditions, self.size), panel]
        if self.verdict and self.verdict.mode == Mode.BUCKLING:
            panels.append(ModeShape.of_buckling(self.body, self.cutaway, result).panel())
        return panels


def verdict_of(result: Result, build_direction: str | ArrayLike | None) -> Verdict | None:
    return result.verdict(build_direction) if result.material.has_strength else None


def write_study_figure(
    path: str | os.PathLike[str],
    result: Result,
    build_direction: str | ArrayLike | None = None,
    *,
    overwrite: bool = False,
) -> None:
    """Save the part with its supports and loads, and deformed in the colours of its stress."""
    shown = Deformation.of(result, verdict_of(result, build_direction))
    write_figure(path, shown.panels(), shown.upright, overwrite=overwrite)
