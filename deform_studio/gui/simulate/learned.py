"""Simulate's page on what the physics encoder has learned, beside the truth."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from PySide6.QtWidgets import QGridLayout

from deform_studio.document.core.active_models import ActiveModels
from deform_studio.document.core.document import Document
from deform_studio.document.derived import Derived
from deform_studio.document.simulate.learned import (
    Compared,
    LearnedState,
    OnSurface,
    Redrawn,
    compare,
    on_surface,
    redraw,
)
from deform_studio.geometry.axes import UP_AXES
from deform_studio.geometry.frame import Frame
from deform_studio.geometry.procedural import make_shape
from deform_studio.geometry.shapes import Shape
from deform_studio.gui.viewport.canvas import CameraLink
from deform_studio.gui.viewport.view import View
from deform_studio.gui.widgets.basics import Text, button
from deform_studio.gui.widgets.encoder_note import EncoderNote
from deform_studio.gui.widgets.inputs import Check, Choice, Segments, ShapeChoice, Slider
from deform_studio.gui.workspace import Workspace
from deform_studio.pretraining.data.cantilever import POISSON_RANGE
from deform_studio.rendering.colours import DISTANCE, Colouring, ColourScale
from deform_studio.rendering.drawing.framing import frame_around
from deform_studio.rendering.drawing.layer import Look
from deform_studio.rendering.study.quantities import round_up

if TYPE_CHECKING:
    from deform_studio.pretraining.comparison import Comparison

LOADS = {0: "Thin way", 1: "Wide way", 2: "Lengthways"}
# The FEM's largest displacement is drawn as this fraction of the view's radius.
_DRAWN_FRACTION, _ROOM_TO_BEND = 0.22, 1.12
# A seed far past those that the encoder was trained on.
_SAMPLE = ("aeroplane", 100_004)
_CAVEAT = (
    "As in the encoder's training, both answers are for coarse voxels, clamped at one end (grey) "
    "and pulled evenly all over. They are drawn on the shape itself. For real loads and stresses, "
    "use the finite-element page."
)


class LearnedPage(Workspace):
    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._sample = make_shape(*_SAMPLE)
        self.comparison = Derived(document, Compared, "Comparing with the FEM", compare)
        self._on_surface = Derived(document, OnSurface, "Comparing with the FEM", on_surface)
        self.surface = Derived(document, Redrawn, "Decoding the surface", redraw)
        self._link = CameraLink(self)
        self._framed: tuple[Shape, Frame] | None = None
        titles = {
            "network": "Network",
            "fem": "Finite elements",
            "error": "Error",
            "surface": "Learned surface",
        }
        self.views = {key: View(document, self._link, t, self.take) for key, t in titles.items()}
        grid = QGridLayout(self)
        grid.setContentsMargins(8, 8, 8, 8)
        grid.setSpacing(8)
        for position, view in enumerate(self.views.values()):
            grid.addWidget(view, *divmod(position, 2))
            grid.setColumnStretch(position % 2, 1)
        self._add_controls()

    @property
    def state(self) -> LearnedState:
        return self.document.state(LearnedState)

    def _add_controls(self) -> None:
        section = self.add_section("Shape")
        self.shape = ShapeChoice(self.document, self.take)
        section.add(self.shape)
        self.up = Choice(
            {up: up.upper() for up in UP_AXES}, lambda up: self._change("Change up axis", up=up)
        )
        section.add(self.up, "Up axis", "The surface is decoded best from a shape that stands up")
        self._encoder = EncoderNote(self.document, section)

        section = self.add_section("Load")
        self.load = Segments(LOADS, lambda load: self._change("Turn the load", load=load))
        section.add(self.load, tooltip="The load follows one of the shape's inertia axes")
        self.flip = Check("Clamp the other end", lambda on: self._change("Move the clamp", flip=on))
        section.add(self.flip)
        self.poisson = Slider(
            "Poisson's ratio",
            lambda value: self._change("Change Poisson's ratio", poisson=value),
            *POISSON_RANGE,
            "{:.2f}".format,
            steps=25,
        )
        section.add(self.poisson)

        self._errors = section = self.add_section("Error against finite elements")
        self.errors = {"network": Text(role="figure"), "beam": Text()}
        meaning = "‖answer − FEM‖ / ‖FEM‖ over the volume, measured on this shape and load"
        section.add(self.errors["network"], "Network", meaning)
        section.add(self.errors["beam"], "Beam theory", meaning)
        section.add(Text(_CAVEAT, "hint", wrap=True))
        self.notes = Text(role="caution", wrap=True)
        section.add(self.notes)
        self._again = section.add(button("Try again", self._retry))

    def take(self, shape: Shape) -> None:
        self._change("Choose a shape", shape=shape, up=shape.up)

    def refresh(self) -> None:
        state, weights = self.state, self.document.state(ActiveModels).physics
        shape = state.shape or self._sample
        self.shape.set_value(shape)
        self.up.set_value(state.up)
        self.load.set_value(state.load)
        self.flip.set_value(state.flip)
        self.poisson.set_value(state.poisson)
        self._encoder.refresh()
        self._link.set_up(state.up)
        if self._framed is None or self._framed[0] is not shape:
            tight = frame_around(shape)
            self._framed = shape, Frame(tight.centre, _ROOM_TO_BEND * tight.radius)
        frame = self._framed[1]
        compared = self.comparison.get((shape, state.poisson, state.flip, weights))
        self._show_errors(compared.comparison if compared else None)
        if drawn := self._on_surface.get(compared):
            self._show_displacements(drawn, frame)
        else:
            failure = self.comparison.failure or self._on_surface.failure
            for name in ("network", "fem", "error"):
                self.views[name].show_notice(failure or "Solving…")
        view = self.views["surface"]
        view.caption.setText("a rough redrawing, from some points' features")
        if redrawn := self.surface.get((shape, state.up, weights)):
            view.show_shape(redrawn.surface, frame=frame)
        else:
            view.show_notice(self.surface.failure or "Decoding…")
        steps = (self.comparison, self._on_surface, self.surface)
        self._errors.show_row(self._again, any(step.failure for step in steps))

    def _show_errors(self, comparison: Comparison | None) -> None:
        for name, figure in self.errors.items():
            figure.setText(f"{comparison.errors[name][self.state.load]:.0%}" if comparison else "–")
        self.notes.setText(" ".join(comparison.solid.notes) if comparison else "")
        self._errors.show_row(self.notes, bool(self.notes.text()))

    def _show_displacements(self, drawn: OnSurface, frame: Frame) -> None:
        shape, load = drawn.shape, self.state.load
        largest = np.linalg.norm(drawn.displacements["fem"][:, load], axis=1).max()
        moved = {name: u[:, load] / largest for name, u in drawn.displacements.items()}

        def percent(vectors: np.ndarray) -> np.ndarray:
            return np.where(drawn.clamped, np.nan, 100 * np.linalg.norm(vectors, axis=1))

        scale = ColourScale("Displacement (% of the FEM's largest)", 0, 100, "turbo")
        for name, vectors in moved.items():
            bent = replace(shape, points=shape.points + _DRAWN_FRACTION * frame.radius * vectors)
            self.views[name].show_shape(bent, Look(Colouring(percent(vectors), scale)), frame)
            self.views[name].scene.draw("rest", shape, Look(opacity=0.12, pickable=False))
        error = percent(moved["network"] - moved["fem"])
        worst = float(np.nanmax(error))
        scale = ColourScale("Error (% of the FEM's largest)", 0, round_up(max(worst, 1)), DISTANCE)
        self.views["error"].show_shape(shape, Look(Colouring(error, scale)), frame)
        self.views["error"].caption.setText(f"network minus finite elements, up to {worst:.0f}%")

    def _retry(self) -> None:
        for step in (self.comparison, self._on_surface, self.surface):
            step.retry()

    def _change(self, step: str, **values: Any) -> None:
        self.document.change(step, replace(self.state, **values), merge="poisson" in values)
