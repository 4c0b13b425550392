"""A result's main figures, for programs and for people."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from deform_studio.elasticity.materials import Material
from deform_studio.elasticity.quantities import (
    format_number,
    format_point,
    format_quantity,
    format_vector,
)

if TYPE_CHECKING:
    from deform_studio.elasticity.result import Result


def summarise(result: "Result", build_direction: str | ArrayLike | None) -> dict[str, Any]:
    study, material, points = result.study, result.material, result.solid.points
    verdict = result.verdict(build_direction) if material.has_strength else None
    figures = {
        "unit": result.unit,
        "size": study.size,
        "tetrahedra": len(result.solid.tets),
        "unknowns": study.unknowns,
        "material": asdict(material) | {"lam": material.lam, "mu": material.mu},
        "loads": [load.describe() for load in result.loads],
        "max_displacement": result.distance_moved.max(),
        "max_displacement_at": points[result.distance_moved.argmax()],
        "max_von_mises": result.von_mises.max(),
        "max_von_mises_at": points[result.von_mises.argmax()],
        "max_principal_stress": result.principal_stress.max(),
        "min_principal_stress": result.principal_stress.min(),
        "max_strain": result.largest_strain,
        "safety_factor": verdict and verdict.factor,
        "reaction": result.reaction,
        "reactions": [vars(one) | {"support": one.support.describe()} for one in result.reactions],
        "mass": result.mass,
        "strain_energy": result.strain_energy,
        "outside_linear_theory": result.outside_linear_theory,
        "warnings": result.warnings,
        "verdict": verdict and asdict(verdict),
    }
    return _plain(figures)


def describe_material(material: Material) -> str:
    stiffness = f"E {format_quantity(material.young, 'stress')}, ν {material.poisson:.3g}"
    return f"{material.name} ({stiffness})" if material.name else stiffness


def describe_strength(material: Material) -> str:
    """Each strength that the material has, as ", yields at 235 MPa"."""
    strengths = {
        "yields": material.yield_strength,
        "cracks": material.tensile_strength,
        "crushes": material.compressive_strength,
        "layers part": material.layer_strength,
    }
    return "".join(
        f", {verb} at {format_quantity(value, 'stress')}"
        for verb, value in strengths.items()
        if value
    )


def figure_rows(result: "Result") -> list[tuple[str, str]]:
    """Labels and values, in the order they are read in."""
    study, unit = result.study, result.unit

    def at(values: np.ndarray) -> str:
        return format_point(result.solid.points[values.argmax()], float(np.linalg.norm(study.size)))

    mass = "" if result.mass is None else f", {format_quantity(result.mass, 'mass')}"
    peak = format_quantity(result.von_mises.max(), "stress")
    low, high = (format_quantity(f(result.principal_stress), "stress") for f in (np.min, np.max))
    moved = format_number(result.distance_moved.max())
    rows = [
        ("Part", f"{study.describe_size()}{mass}"),
        ("Mesh", f"{len(result.solid.tets):,} tetrahedra, {study.unknowns:,} unknowns"),
        ("Material", describe_material(result.material)),
        *(("Load", load.describe()) for load in result.loads),
    ]
    # Both are shown against the largest of either, so that rounding dust reads as zero.
    lever = float(np.linalg.norm(study.size)) * study.model.mesh.metres
    scale = max(np.abs(np.r_[one.force, one.moment / lever]).max() for one in result.reactions)
    for one in result.reactions:
        force, moment = format_vector(one.force, scale), format_vector(one.moment, scale * lever)
        rows += [("Support", one.support.describe()), ("  reaction", f"{force} N, {moment} N·m")]
    return [
        *rows,
        ("Displacement", f"up to {moved} {unit}, at {at(result.distance_moved)}"),
        ("Von Mises", f"up to {peak}, at {at(result.von_mises)}"),
        ("Principal", f"from {low} to {high}"),
        ("Strain energy", f"{format_number(result.strain_energy)} J"),
    ]


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
