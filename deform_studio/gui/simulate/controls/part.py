"""The shape, its unit, and the solid that was made of it."""

from collections.abc import Callable
from functools import lru_cache

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QSizePolicy

from deform_studio.document.core.document import Document
from deform_studio.document.simulate import edits
from deform_studio.document.simulate.simulation import MOST_BODIES, Part, Simulation, begin_part
from deform_studio.document.simulate.simulator import Progress
from deform_studio.document.simulate.source_file import changed_file, reload
from deform_studio.elasticity.quantities import format_number
from deform_studio.formats import bodies
from deform_studio.geometry.shapes import Shape, Solid
from deform_studio.geometry.units import LENGTH_UNITS
from deform_studio.gui.widgets.basics import ElidedText, Text, button, row, tip
from deform_studio.gui.widgets.inputs import Choice, ShapeChoice
from deform_studio.gui.widgets.quantity import Field, read_length
from deform_studio.gui.widgets.section import Section
from deform_studio.meshing import DETAILS, describe_solid
from deform_studio.runtime.errors import InputError

POLL_MS = 1000
_RELOAD_TIP = "Judge it under the same study. The earlier revision stays, to compare with."
_GUESS_TIP = "The file has no unit, so this one is a guess. Confirm it, or choose another."


class PartControls:
    def __init__(self, document: Document, section: Section, take: Callable[[Shape], None]) -> None:
        self._document, self._section = document, section
        self.shape = ShapeChoice(document, take)
        self.detail = Choice(
            {name: name.title() for name in DETAILS},
            lambda name: edits.edit_part(document, "Change the detail", detail=name),
        )
        self.detail.setToolTip(tip("Finer tetrahedra are more accurate, and slower."))
        self.unit = Choice({unit: unit for unit in LENGTH_UNITS}, self._set_unit)
        self.unit.setToolTip(tip("What the file's coordinates are in. Most files do not say."))
        self.detail.setFixedWidth(92)
        self.unit.setFixedWidth(68)
        self.size = ElidedText()
        self.confirm = button(
            "Yes", lambda: self._set_unit(document.state(Simulation).unit), _GUESS_TIP, "segment"
        )
        self.thickness = Field(document, self._set_thickness)
        self.fit, self.repairs = Text(role="hint", wrap=True), Text(role="caution", wrap=True)
        self.repairs.setStyleSheet("font-size: 12px")
        self.take_selected = button(
            "", lambda: take(document.selected) if document.selected else None, role="primary"
        )
        self.take_selected.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.reload = button(
            "The file has changed: reload", lambda: reload(document), _RELOAD_TIP, "primary"
        )
        self._polling = QTimer(section, interval=POLL_MS)
        self._polling.timeout.connect(self._offer_reload)
        self._polling.start()
        section.add(self.reload)
        section.add(self.take_selected)
        section.add(row(self.shape, self.detail))
        self.body = Choice({}, self._choose_body)
        section.add(self.body, "Body", "The file holds several. Each keeps its own study.")
        section.add(row(self.size, None, self.confirm, self.unit, spacing=3))
        section.add(
            self.thickness, "Wall thickness", "Makes the shape the middle of a wall this thick."
        )
        section.add(self.fit)
        section.add(self.repairs)

    def refresh(self, state: Simulation, now: Progress) -> None:
        part, section = state.part, self._section
        self.shape.set_value(part.shape if part else None)
        self._offer(self._document.selected, part)
        self._offer_reload()
        self.body.set_options(names := _body_names(part.shape) if part else {})
        self.body.set_value(part.body if part else None)
        section.show_row(self.body, bool(names))
        self.unit.set_value(state.unit)
        self.detail.set_value(part.detail if part else "normal")
        self.detail.setVisible(not (part and isinstance(part.shape, Solid)))
        solid = now.body.solid if now.body else None
        size = state.size or "Unit"
        self.size.say(*((f"{size}?", "caution") if state.unit_is_guessed else (size, "")))
        self.confirm.setVisible(state.unit_is_guessed)
        thickness = part.thickness if part else None
        section.show_row(self.thickness, bool(thickness) or now.unmeshable)
        self.thickness.set_value(f"{format_number(thickness, 4)} {state.unit}" if thickness else "")
        likely = format_number(part.input.diagonal / 50, 1) if part else "2"
        self.thickness.setPlaceholderText(f"such as {likely} {state.unit}")
        notes = " ".join(solid.notes) if solid else ""
        self.repairs.setText(notes)
        section.show_row(self.repairs, bool(notes))
        if solid:
            self.fit.setText(_fit(solid, state.unit))
            self.fit.setToolTip(tip(describe_solid(solid)))
        section.show_row(self.fit, solid is not None)

    def _offer(self, selected: Shape | None, part: Part | None) -> None:
        """One click takes the shape that is selected in the library, if it is another."""
        is_other = selected is not None and not (part and part.shape is selected)
        self._section.show_row(self.take_selected, is_other)
        if selected:
            name = self._document.name_of(selected).replace("&", "&&")
            self.take_selected.setText(f"Simulate {name}")

    def _offer_reload(self) -> None:
        self._section.show_row(self.reload, changed_file(self._document) is not None)

    def _choose_body(self, body: int | None) -> None:
        if part := self._document.state(Simulation).part:
            begin_part(self._document, Part(part.shape, body=body))

    def _set_unit(self, unit: str) -> None:
        edits.set_unit(self._document, unit)

    def _set_thickness(self, text: str) -> None:
        unit = self._document.state(Simulation).unit
        thickness = read_length(text, unit) if text else None
        if thickness is not None and thickness <= 0:
            raise InputError(f"A wall must be thicker than zero, not {text}.")
        edits.edit_part(self._document, "Set the wall thickness", thickness=thickness)


@lru_cache(maxsize=1)
def _body_names(shape: Shape) -> dict[int | None, str]:
    names = [body.name for body in bodies(shape)]
    if len(names) == 1:
        return {}
    return {None: f"All {len(names)} together", **dict(enumerate(names[:MOST_BODIES]))}


def _fit(solid: Solid, unit: str) -> str:
    tets, facts = f"{len(solid.tets):,} tetrahedra", solid.metadata
    if "distance_to_input" not in facts:
        return f"{tets}, used as they came"
    distance = max(facts["distance_to_input"], facts["distance_from_input"])
    if distance < 1e-5 * solid.diagonal:
        return f"{tets}, true to the shape"
    return f"{tets}, 95% within {format_number(distance, 2)} {unit}"
