"""The size and direction of the chosen support or load."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtWidgets import QWidget

from deform_studio.document.core.document import Document
from deform_studio.elasticity import (
    Against,
    Displacement,
    Force,
    Gravity,
    Jaw,
    Pressure,
    Resting,
    Sliding,
    Torque,
)
from deform_studio.elasticity.quantities import (
    STANDARD_GRAVITY,
    Kind,
    format_number,
    format_quantity,
    parse_direction,
    plain_direction,
)
from deform_studio.gui.simulate.selection import Selection
from deform_studio.gui.widgets.basics import Text, button, column, holding, row, tip
from deform_studio.gui.widgets.inputs import Choice
from deform_studio.gui.widgets.quantity import (
    LABEL_WIDTH,
    Field,
    QuantitySlider,
    read_length,
    read_quantity,
)
from deform_studio.rendering.study.cutaway import Body
from deform_studio.rendering.study.glyphs import faces_under
from deform_studio.runtime.errors import InputError

AXES = {
    axis + sign: f"Along {shown}{axis}"
    for axis in "zyx"
    for sign, shown in {"-": "−", "+": "+"}.items()
}
TURNS = {name: text.replace("Along", "About") for name, text in AXES.items()}
HELD: dict[str | None, str] = {
    None: "Across the surface",
    **{f"{axis}+": f"Along {axis}" for axis in "xyz"},
}
ANGLES = {
    "turn": ("Turn", "Turn. Degrees about z, from +x towards +y.", (-180.0, 180.0)),
    "tilt": ("Tilt", "Tilt. Degrees from level: −90 is along −z.", (-90.0, 90.0)),
}
SIZE_TIP = "Size. Type 200 N, 5 kg, 2 N·m, 2 bar or 3 g. A force is the total over its area."
FRICTION_TIP = "It slips once it is pushed sideways this many times as hard as it presses."
MORE_TIP = "Slant the load, or let a force act at a distance from its area"
KINDS: dict[type, Kind] = {Force: "force", Torque: "torque", Pressure: "stress"}
Directed = Force | Torque | Gravity


def labelled(label: str, *controls: QWidget) -> QWidget:
    caption = Text(label, "muted")
    caption.setFixedWidth(LABEL_WIDTH)
    return holding(row(caption, *controls))


class ConditionEditor(QWidget):
    def __init__(self, document: Document, selection: Selection) -> None:
        super().__init__()
        self._selection, self._unit = selection, "mm"
        self._middle: np.ndarray | None = None
        # Straight up or down has no turn of its own, so the last one is remembered.
        self._angles = {"turn": 0.0, "tilt": -90.0}
        self.amount = QuantitySlider(document, "Size", SIZE_TIP, self._slide, self._type)
        self.axis = Choice(AXES, lambda name: self._aim(parse_direction(name)))
        self.axis.setPlaceholderText("Slanted")
        self.more = button("More", document.announce, MORE_TIP, "segment")
        self.more.setCheckable(True)
        self.more.setFixedWidth(52)
        self.angles = {
            name: QuantitySlider(
                document,
                label,
                tooltip,
                partial(self._set_angle, name),
                partial(self._set_angle, name),
                span,
                round(span[1] - span[0]),
            )
            for name, (label, tooltip, span) in ANGLES.items()
        }
        self.held = Choice(HELD, lambda way: selection.change("Change the support", direction=way))
        self.pushes = Choice({}, self._set_push)
        self.pushes.setPlaceholderText("Slanted")
        self.friction = Field(
            document, lambda text: selection.change("Set friction", friction=text)
        )
        self.friction.setToolTip(tip(FRICTION_TIP))
        self.moves = [Field(document, partial(self._move, axis), "free") for axis in range(3)]
        self.offsets = [Field(document, partial(self._offset, axis), "0") for axis in range(3)]
        for name, move, offset in zip("xyz", self.moves, self.offsets, strict=True):
            move.setToolTip(tip(f"How far it is moved along {name}. Empty leaves {name} free."))
            offset.setToolTip(tip(f"How far along {name} from the middle of its area it acts"))
            offset.setPlaceholderText(name)
        self._rare: dict[QWidget, Any] = {
            holding(column(*self.angles.values(), spacing=3)): Directed,
            labelled("Offset", *self.offsets): Force,
        }
        self._rows: dict[QWidget, Any] = {
            self.amount: Directed | Pressure,
            labelled("Direction", self.axis, self.more): Directed,
            **self._rare,
            labelled("Held", self.held): Sliding,
            labelled("Pushes", self.pushes): Resting | Against | Jaw,
            labelled("Friction", self.friction): Resting | Against | Jaw,
            labelled("x, y, z", *self.moves): Displacement,
        }
        self.setLayout(column(*self._rows, spacing=3))

    def refresh(self, unit: str, body: Body | None) -> None:
        condition, self._unit = self._selection.condition, unit
        if isinstance(condition, Directed):
            self._show_vector(condition)
        if isinstance(condition, Force):
            self._show_offset(condition, body)
        elif isinstance(condition, Pressure):
            text = format_quantity(condition.pressure, "stress", 4)
            self.amount.set_value(abs(condition.pressure), text)
        elif isinstance(condition, Sliding):
            self.held.set_value(condition.direction)
        elif isinstance(condition, Resting | Against | Jaw):
            shaped = {None: "Across the surface"} if isinstance(condition, Against) else {}
            self.pushes.set_options({**shaped, **AXES})
            self.pushes.set_value(
                condition.up if isinstance(condition, Resting) else condition.direction
            )
            self.friction.set_value(format_number(condition.friction))
        elif isinstance(condition, Displacement):
            for field, part in zip(self.moves, condition.vector, strict=True):
                field.set_value("" if part is None else f"{format_number(part, 4)} {unit}")
        unfolded = self.more.isChecked() or getattr(condition, "at", None) is not None
        for widget, kinds in self._rows.items():
            widget.setVisible(
                isinstance(condition, kinds) and (unfolded or widget not in self._rare)
            )

    def _show_vector(self, load: Directed) -> None:
        size = _size(load)
        if isinstance(load, Force):
            text = _force_text(size)
        else:
            text = f"{format_number(size)} {'N·m' if isinstance(load, Torque) else 'm/s²'}"
        self.amount.set_value(size, text)
        x, y, z = way = parse_direction(_vector(load))
        self.axis.set_options(TURNS if isinstance(load, Torque) else AXES)
        self.axis.set_value(plain_direction(way))
        self._angles["tilt"] = np.degrees(np.arctan2(z, np.hypot(x, y)))
        if np.hypot(x, y) > 1e-9:
            self._angles["turn"] = np.degrees(np.arctan2(y, x))
        for name, degrees in self._angles.items():
            self.angles[name].set_value(degrees, f"{format_number(round(degrees, 1), 4)}°")

    def _show_offset(self, force: Force, body: Body | None) -> None:
        faces = faces_under(body, force) if body else np.zeros(0, bool)
        self._middle = body.middle_of(faces) if body and faces.any() else None
        offset = (
            np.zeros(3) if force.at is None or self._middle is None else force.at - self._middle
        )
        for field, part in zip(self.offsets, offset.round(9), strict=True):
            field.setEnabled(self._middle is not None)
            field.set_value(f"{format_number(part)} {self._unit}" if part else "")

    def _slide(self, size: float) -> None:
        load = self._selection.condition
        self._resize(-size if isinstance(load, Pressure) and load.pressure < 0 else size)

    def _type(self, text: str) -> None:
        kind = KINDS.get(type(self._selection.condition), "acceleration")
        if not (size := read_quantity(text, kind)):
            raise InputError("A load of zero does nothing. Remove it instead.")
        self._resize(size)

    def _resize(self, size: float) -> None:
        load = self._selection.condition
        if isinstance(load, Pressure):
            self._selection.set("Resize the load", replace(load, pressure=size), merge=True)
        elif isinstance(load, Directed):
            self._set_vector("Resize the load", load, size * parse_direction(_vector(load)))

    def _set_angle(self, name: str, degrees: float | str) -> None:
        self._angles[name] = read_quantity(str(degrees).removesuffix("°"), "number")
        turn, tilt = np.radians([self._angles["turn"], self._angles["tilt"]])
        way = np.array([np.cos(turn) * np.cos(tilt), np.sin(turn) * np.cos(tilt), np.sin(tilt)])
        self._aim(way.round(15))

    def _aim(self, way: np.ndarray) -> None:
        if isinstance(load := self._selection.condition, Directed):
            self._set_vector("Turn the load", load, _size(load) * way)

    def _set_vector(self, label: str, load: Directed, vector: np.ndarray) -> None:
        parts = tuple(vector + 0.0)
        changed = Gravity(parts) if isinstance(load, Gravity) else replace(load, vector=parts)
        self._selection.set(label, changed, merge=True)

    def _set_push(self, way: str | None) -> None:
        name = "up" if isinstance(self._selection.condition, Resting) else "direction"
        self._selection.change("Change the support", **{name: way})

    def _move(self, axis: int, text: str) -> None:
        if isinstance(support := self._selection.condition, Displacement):
            parts = list(support.vector)
            parts[axis] = None if text.lower() in ("", "free") else self._length(text)
            self._selection.change("Change the displacement", vector=tuple(parts))

    def _offset(self, axis: int, text: str) -> None:
        force, middle = self._selection.condition, self._middle
        if isinstance(force, Force) and middle is not None:
            point = np.array(middle if force.at is None else force.at)
            point[axis] = middle[axis] + self._length(text or "0")
            at = tuple(point) if (point - middle).round(9).any() else None
            self._selection.change("Move the force", at=at)

    def _length(self, text: str) -> float:
        return read_length(text, self._unit)


def _force_text(newtons: float) -> str:
    """As a mass where that is the rounder number, as it is when a mass was typed."""
    force, mass = (float(f"{value:.10g}") for value in (newtons, newtons / STANDARD_GRAVITY))
    if mass == float(f"{mass:.3g}") and force != float(f"{force:.3g}"):
        return f"{format_number(mass)} kg"
    return format_quantity(newtons, "force", 4)


def _vector(load: Directed) -> tuple[float, ...]:
    return load.acceleration if isinstance(load, Gravity) else load.vector


def _size(load: Directed) -> float:
    return float(np.linalg.norm(_vector(load)))
