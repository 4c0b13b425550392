"""A filament as a slicer lays it down: solid walls and skins round a sparse core."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from deform_studio.elasticity.fem.grading import Grading
from deform_studio.elasticity.fem.mesh import Mesh
from deform_studio.elasticity.materials import Material, as_material
from deform_studio.elasticity.printing.walls import NODES, WHOLE, core_integrals, wall_depths
from deform_studio.elasticity.quantities import (
    Vector,
    format_number,
    parse_direction,
    parse_quantity,
    plain_direction,
)
from deform_studio.elasticity.regions.boundary import Boundary, boundary_of
from deform_studio.geometry.shapes import Solid
from deform_studio.geometry.units import LENGTH_UNITS, length_unit
from deform_studio.runtime.errors import InputError

# The core's stiffness is the solid's times its density to this power (Gibson and Ashby, 1997).
# Lightning infill only props up the top skin, and carries nothing.
PATTERNS = {"grid": 2.0, "gyroid": 1.5, "cubic": 1.5, "lines": 2.0, "lightning": np.inf}
LINE_WIDTH = 0.45e-3  # metres, from the usual nozzle of 0.4 mm

# An empty core keeps this much stiffness, so that its nodes stay determined. More props its walls.
_SOFTEST_CORE = 1e-6
_PROPPING = 0.005
_THINNEST_WALL, _THICKEST_WALL = 2e-5, 0.1  # metres


@dataclass(frozen=True)
class PrintSettings:
    """Lengths are metres, or text such as "0.9 mm". The defaults are a slicer's usual ones.

    `infill` is a fraction, and 1 is solid. The `top` and `bottom` skins are as thick as `wall`
    unless given. Without a `build_direction`, the worst is assumed.
    """

    wall: float = 2 * LINE_WIDTH
    infill: float = 0.15
    top: float | None = None
    bottom: float | None = None
    pattern: str = "grid"
    build_direction: str | Vector | None = None

    def __post_init__(self) -> None:
        values: dict[str, Any] = {"infill": _infill(self.infill)}
        for name in ("wall", "top", "bottom"):
            if (given := getattr(self, name)) is not None or name == "wall":
                values[name] = _thickness(name, given)
        values["pattern"] = str(self.pattern).strip().lower()
        if values["pattern"] not in PATTERNS:
            raise InputError(f"{self.pattern!r} is no infill pattern. Use {', '.join(PATTERNS)}.")
        if self.build_direction is not None:
            values["build_direction"] = plain_direction(self.build_direction)
        for name, value in values.items():
            object.__setattr__(self, name, value)

    @classmethod
    def from_slicer(cls, metadata: Mapping[str, Any]) -> "PrintSettings":
        """Those in the metadata of a slicer's 3MF, or else the usual ones."""
        if not (given := metadata.get("print_settings")):
            return cls()
        values: dict[str, Any] = {
            name: max(given[f"{name}_mm"] / 1000, _THINNEST_WALL)
            for name in ("wall", "top", "bottom")
            if f"{name}_mm" in given
        }
        pattern = next((name for name in PATTERNS if name in given.get("pattern", "")), "grid")
        infill = given.get("infill", cls.infill)
        return cls(**values, infill=infill, pattern=pattern, build_direction="z+")

    @property
    def is_solid(self) -> bool:
        return self.infill == 1

    @property
    def core_stiffness(self) -> float:
        """As a fraction of the solid's."""
        return max(self.infill ** PATTERNS[self.pattern], _SOFTEST_CORE)

    @property
    def is_hollow(self) -> bool:
        """Whether the core is too soft to prop the walls, or for its loss to matter."""
        return self.core_stiffness <= _PROPPING

    @property
    def pitch(self) -> float:
        """About how far apart the lines of the infill lie."""
        return 2 * LINE_WIDTH / max(self.infill, _SOFTEST_CORE)

    @property
    def thinnest(self) -> float:
        return min(self.wall, self.top or self.wall, self.bottom or self.wall)

    def depth(self, solid: Solid, unit: str, points: np.ndarray | None = None) -> np.ndarray:
        """How deep the solid's points, or others in it, lie in wall thicknesses: over 1 is core."""
        boundary = boundary_of(solid)
        thickness = self._thickness(boundary) / LENGTH_UNITS[length_unit(unit)]
        return wall_depths(boundary, thickness, solid.points if points is None else points)[0]

    def on(self, mesh: Mesh) -> Grading:
        """The stiffness and density within each cell, as fractions of the solid's."""
        core, in_core = core_integrals(mesh, self._thickness(boundary_of(mesh.solid)) / mesh.metres)
        stiffness, density = (
            WHOLE - (1 - fraction) * core
            for fraction in (self.core_stiffness, max(self.infill, _SOFTEST_CORE))
        )
        at_nodes = np.where(in_core, self.core_stiffness, 1.0)
        return Grading.from_samples(NODES, stiffness, density, at_nodes, np.ones(len(NODES)))

    def describe(self) -> str:
        if self.is_solid:
            return "100% infill"
        wall, top, bottom = (
            format_number(1000 * (one or self.wall)) for one in (self.wall, self.top, self.bottom)
        )
        skins = "" if top == bottom == wall else f", a {top} mm top, a {bottom} mm bottom"
        return f"{wall} mm walls{skins} and {100 * self.infill:.3g}% {self.pattern} infill"

    def _thickness(self, boundary: Boundary) -> np.ndarray:
        """Metres under each face. Walls are measured within a layer, and skins across layers."""
        if self.build_direction is None:
            return np.full(len(boundary.faces), self.thinnest)
        rise = np.clip(boundary.normals @ parse_direction(self.build_direction), -1, 1)
        skin = np.where(rise > 0, self.top or self.wall, self.bottom or self.wall)
        return np.maximum(self.wall * np.sqrt(1 - rise**2), skin * np.abs(rise))


@dataclass(frozen=True, init=False)
class Printed(Material):
    """A material with the `PrintSettings` that it is printed with. `infill=1` is solid.

    >>> Printed("PLA", wall="1.2 mm", infill=0.2).settings.describe()
    '1.2 mm walls and 20% grid infill'
    """

    settings: PrintSettings = field(default_factory=PrintSettings, kw_only=True)

    def __init__(
        self,
        material: Material | str | None = None,
        wall: float | str | None = None,
        infill: float | str | None = None,
        **values: Any,
    ) -> None:
        """Other keywords are those of `PrintSettings`, or replace values of the material."""
        if material is not None:
            values = vars(as_material(material)) | values
        values |= {"wall": wall, "infill": infill}
        given = {one.name: values.pop(one.name, None) for one in fields(PrintSettings)}
        given = {name: value for name, value in given.items() if value is not None}
        object.__setattr__(
            self, "settings", replace(values.pop("settings", PrintSettings()), **given)
        )
        super().__init__(**values)

    @classmethod
    def of(cls, material: Material | str, settings: PrintSettings) -> "Printed":
        return cls(material, settings=settings)

    @property
    def material(self) -> Material:
        """The filament itself."""
        return Material(**{one.name: getattr(self, one.name) for one in fields(Material)})

    @property
    def grading(self) -> PrintSettings | None:
        return None if self.settings.is_solid else self.settings


def as_made(material: Material | str, solid: Solid) -> Material:
    """What a part is really made of. A filament is a print, since solid is the unsafe guess."""
    material = as_material(material)
    if isinstance(material, Printed) or not material.is_filament:
        return material
    return Printed.of(material, PrintSettings.from_slicer(solid.metadata))


def _infill(given: float | str) -> float:
    text = str(given).strip()
    infill = parse_quantity(text.removesuffix("%"), "number") / (100 if text.endswith("%") else 1)
    if not 0 <= infill <= 1:
        raise InputError(f"Infill is a fraction from 0 to 1, or such as '15%', not {given}.")
    return infill


def _thickness(name: str, given: float | str) -> float:
    if not _THINNEST_WALL <= (metres := parse_quantity(given, "length")) <= _THICKEST_WALL:
        raise InputError(
            f"A print's {name} cannot be {format_number(1000 * metres)} mm thick. A plain number "
            "is in metres, so add the unit, as in '0.9 mm'."
        )
    return metres
