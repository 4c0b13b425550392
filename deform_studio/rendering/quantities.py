"""What a result can be coloured by, and the scales and exaggerations that suit it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from deform_studio.elasticity import Result
from deform_studio.rendering.colours import Colouring, Scale, number

# The largest motion on the screen, as a share of the part's diagonal: wanted, and still readable.
WANTED_MOTION, READABLE_MOTION = 0.1, (0.012, 0.3)
_STRESS_UNITS = ((1e9, "GPa"), (1e6, "MPa"), (1e3, "kPa"), (1.0, "Pa"))


@dataclass(frozen=True)
class Quantity:
    """`values` works on a result and on a probe. `kind` is stress, length, strain or factor."""

    title: str
    kind: str
    values: Callable[[Any], Any]


def _strain(result: Any) -> np.ndarray:
    """The equivalent strain, which is the plain one in a stretched bar of constant volume."""
    trace = np.trace(result.strain, axis1=-2, axis2=-1)
    return np.sqrt(np.maximum((result.strain**2).sum(axis=(-2, -1)) - trace**2 / 3, 0) / 1.5)


QUANTITIES = {
    "von_mises": Quantity("Von Mises stress", "stress", lambda r: r.von_mises),
    "displacement": Quantity(
        "Displacement", "length", lambda r: np.linalg.norm(r.displacement, axis=-1)
    ),
    "tension": Quantity(
        "Principal tension", "stress", lambda r: np.maximum(r.principal_stress[..., 0], 0)
    ),
    "compression": Quantity(
        "Principal compression", "stress", lambda r: np.maximum(-r.principal_stress[..., 2], 0)
    ),
    "strain": Quantity("Equivalent strain", "strain", _strain),
    "safety_factor": Quantity("Raw safety factor", "factor", lambda r: r.safety_factor),
}


@dataclass(frozen=True)
class Dial:
    """A quantity's colour scale, and what one of its `unit` is in the result's terms."""

    quantity: Quantity
    scale: Scale
    unit: str
    size: float

    @classmethod
    def fitting(cls, result: Result, name: str) -> "Dial":
        quantity = QUANTITIES[name]
        values = quantity.values(result)
        if quantity.kind == "factor":
            scale = Scale(quantity.title, 0, round_up(6 * float(values.min())), "RdYlBu")
            return cls(quantity, scale, "", 1.0)
        top = float(values.max())
        size, unit = {
            "stress": next((step for step in _STRESS_UNITS if top >= step[0]), _STRESS_UNITS[-1]),
            "length": (1.0, result.unit),
            "strain": (0.01, "%"),
        }[quantity.kind]
        scale = Scale(f"{quantity.title} ({unit})", 0, top / size or 1.0, "turbo")
        return cls(quantity, scale, unit, size)

    def colouring(self, result: Result, rows: np.ndarray) -> Colouring:
        return Colouring(self.quantity.values(result)[rows] / self.size, self.scale)

    def text(self, value: float) -> str:
        return f"{number(value / self.size)} {self.unit}".strip()


def quantities_of(result: Result) -> dict[str, str]:
    """The names and titles of the quantities that this result has."""
    return {
        name: quantity.title
        for name, quantity in QUANTITIES.items()
        if quantity.kind != "factor" or result.material.has_strength
    }


def fitting_exaggeration(result: Result, present: float | None = None) -> float:
    """A round factor, never below 1, that shows the motion well. One that still does is kept."""
    motion = float(result.distance_moved.max() / np.linalg.norm(result.study.size))
    if present is not None and READABLE_MOTION[0] <= motion * present <= READABLE_MOTION[1]:
        return present
    return max(1.0, round_up(WANTED_MOTION / 1.6 / motion)) if motion else 1.0


def exaggeration_text(exaggeration: float) -> str:
    return "true scale" if exaggeration == 1 else f"exaggerated ×{number(exaggeration)}"


def round_up(value: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = int(np.floor(np.log10(value)))
    return min(step for digit in (1, 2, 5, 10) if (step := float(f"{digit}e{power}")) >= value)
