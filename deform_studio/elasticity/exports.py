"""Saving a result."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from deform_studio import formats
from deform_studio.elasticity.calculix import write_job
from deform_studio.runtime.atomic import check_writable
from deform_studio.runtime.errors import InputError

if TYPE_CHECKING:
    from deform_studio.elasticity.result import Result

# What each suffix saves.
EXPORTS = {
    ".vtu": "the solid at rest with every result",
    ".vtk": "the solid at rest with every result",
    ".stl": "the deformed surface",
    ".ply": "the deformed surface with its stress",
    ".obj": "the deformed surface",
    ".inp": "a CalculiX job",
}
_SURFACE_FIELDS = ("colour", "von_mises", "safety_factor", "outside_linear_theory")


def check_destination(path: str | os.PathLike[str], overwrite: bool) -> Path:
    """Refuse a path that a result cannot be saved to, before any work is spent on it."""
    if Path(path).suffix.lower() not in EXPORTS:
        raise InputError(f"Cannot save a result as {Path(path).name}. Use {', '.join(EXPORTS)}.")
    return check_writable(path, overwrite=overwrite)


def export(
    result: "Result", path: str | os.PathLike[str], overwrite: bool, exaggeration: float
) -> tuple[str, ...]:
    suffix = check_destination(path, overwrite).suffix.lower()
    if suffix == ".inp":
        write_job(path, result.study, result.material, result.loads, result.warnings, overwrite)
        return result.warnings
    if suffix in (".vtu", ".vtk"):
        return (*formats.write(path, result.as_solid(), overwrite=overwrite), *result.warnings)
    surface = result.as_solid(exaggeration).boundary()
    # The name goes into the file's header, which is all that STL has to carry a warning in.
    marked = "outside linear theory, " if result.outside_linear_theory else ""
    kept = _SURFACE_FIELDS if suffix == ".ply" else ()
    surface = replace(
        surface,
        fields={name: values for name, values in surface.fields.items() if name in kept},
        name=f"{marked}deformed {exaggeration:g} times, in {result.unit.replace('µ', 'u')}",
    )
    return (*formats.write(path, surface, overwrite=overwrite), *result.warnings)
