"""Does it hold? The answer, by what factor, where, and what it assumes."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import ArrayLike

from deform_studio.elasticity.analyses.rigid_equilibrium import Loose
from deform_studio.elasticity.analyses.solution import Solution
from deform_studio.elasticity.assessment import explanation
from deform_studio.elasticity.assessment.convergence import SolveOn
from deform_studio.elasticity.assessment.denting import dent_of
from deform_studio.elasticity.assessment.readings import readings_of
from deform_studio.elasticity.assessment.safety_factor import Failure, first_failure
from deform_studio.elasticity.assessment.tipping import (
    SAFE_TILT_DEGREES,
    Tipping,
    nearly_loose,
    tipping_of,
)
from deform_studio.elasticity.conditions import Load, Support
from deform_studio.elasticity.failure import Mode
from deform_studio.elasticity.materials import Material
from deform_studio.elasticity.printing.printed import Printed
from deform_studio.elasticity.quantities import parse_direction
from deform_studio.runtime.errors import InputError

# The factors from which a part holds. Brittle strengths scatter more, and give no warning.
HOLDS_FROM, BRITTLE_HOLDS_FROM = 2.0, 3.0


_HOW = {Mode.BUCKLING: ", by buckling", Mode.COLLAPSE: ", by collapse"}
_LOOSE = {
    Loose.SLIDES: "slides away",
    Loose.TIPS: "tips over",
    Loose.LIFTS: "lifts off",
    Loose.TURNS: "turns on its supports",
}


class Outcome(StrEnum):
    HOLDS = "holds"
    MARGINAL = "marginal"
    FAILS = "fails"
    PENDING = "pending"  # it would hold, but the answer has not converged yet


@dataclass(frozen=True, eq=False)
class Verdict:
    """Stresses are pascals. Places and lengths are in the study's unit."""

    outcome: Outcome
    factor: float  # the multiple of the loads at which the part first fails
    at_least: bool  # it bore that much, and was followed no further
    wanted: float  # the factor from which it holds
    mode: Mode
    location: np.ndarray
    converged: bool
    uncertainty: float | None  # of the factor, as a fraction of it; None until it has converged
    buckling_factor: float | None  # after any knock-down; None until it is known
    stress: float  # the judged stress that is closest to its strength
    strength: float
    fitted_through: float  # the wall thickness that the stress was linearised through, or 0
    largest_displacement: float
    mass: float | None
    peak_stress: float  # the largest raw von Mises stress
    peak_location: np.ndarray
    peak_cause: str  # the Singularity that keeps the peak from converging, or ""
    tipping: Tipping | None
    title: str  # short enough for a caption
    reason: str
    headline: str  # the outcome and its reason
    details: tuple[str, ...]
    advice: tuple[str, ...]  # those of the details that say what to change
    warnings: tuple[str, ...]
    setup: tuple[str, ...]  # each support and load, with its area
    assumptions: str

    def __str__(self) -> str:
        return "\n".join([self.headline, *self.details, *self.warnings, self.assumptions])


def judge(
    solution: Solution, build_direction: str | ArrayLike | None, solve_on: SolveOn | None = None
) -> Verdict:
    """The converged verdict or, without `solve_on`, the best that needs no further solve."""
    return deque(judge_in_stages(solution, build_direction, solve_on), maxlen=1)[0]


def judge_in_stages(
    solution: Solution, build_direction: str | ArrayLike | None, solve_on: SolveOn | None
) -> Iterator[Verdict]:
    """Better and better verdicts, of which the first solves nothing."""
    if not solution.material.has_strength:
        raise InputError(
            "A verdict needs the material's strength. Give it a yield strength, or tensile and "
            "compressive strengths, or choose a material from the table."
        )
    if build_direction is None and isinstance(solution.material, Printed):
        build_direction = solution.material.settings.build_direction
    layers = None if build_direction is None else parse_direction(build_direction)
    for failure in first_failure(solution, layers, solve_on):
        yield _verdict(solution, layers, failure)


def wanted_factor(material: Material) -> float:
    return BRITTLE_HOLDS_FROM if material.brittle else HOLDS_FROM


def _verdict(solution: Solution, layers: np.ndarray | None, failure: Failure) -> Verdict:
    wanted = wanted_factor(solution.material)
    tipping = tipping_of(solution)
    outcome, reason, remark = _conclude(solution, failure, tipping)
    peak = int(solution.von_mises.argmax())
    cause = readings_of(solution).node_causes[peak]
    conditions: list[Support | Load] = [*solution.supports, *solution.loads]
    label = "Checking" if outcome == Outcome.PENDING else outcome.title()
    advice = tuple(explanation.advice(solution, failure, wanted, tipping))
    return Verdict(
        outcome=outcome,
        factor=failure.factor,
        at_least=failure.at_least,
        wanted=wanted,
        mode=failure.mode,
        location=failure.location,
        converged=failure.uncertainty is not None,
        uncertainty=failure.uncertainty,
        buckling_factor=failure.buckling_factor,
        stress=failure.weakest.stress,
        strength=failure.weakest.strength,
        fitted_through=failure.weakest.fitted_through,
        largest_displacement=float(solution.distance_moved.max()),
        mass=solution.mass,
        peak_stress=float(solution.von_mises[peak]),
        peak_location=solution.solid.points[peak],
        peak_cause=cause,
        tipping=tipping,
        title=f"{label}: {reason}",
        reason=reason + remark,
        headline=f"{label}: {reason}{remark}",
        details=(*explanation.details(solution, failure, tipping, cause), *advice),
        advice=advice,
        warnings=(*solution.warnings, *explanation.meshing_warnings(solution.solid)),
        setup=tuple(explanation.with_area(solution, one) for one in conditions),
        assumptions=explanation.assumptions(solution.material, layers),
    )


def _conclude(
    solution: Solution, failure: Failure, tipping: Tipping | None
) -> tuple[Outcome, str, str]:
    """The outcome, its reason, and a remark to follow that. Doubt takes the worse outcome."""
    if solution.loose:
        return Outcome.FAILS, f"it {_LOOSE[solution.loose]}", ""
    factor, wanted = failure.factor, wanted_factor(solution.material)
    least = factor / (1 + (failure.uncertainty or 0))
    by = f"safety factor {'at least ' * failure.at_least}{explanation.format_factor(factor)}"
    how = _HOW.get(failure.mode, "")
    if failure.at_least and least < wanted:
        return Outcome.MARGINAL, by, ", beyond which it could not be followed"
    if least < 1:
        return Outcome.FAILS, by, how + (", too close to 1 to be sure" if factor >= 1 else "")
    if tipping is not None and not tipping.stands:
        return Outcome.FAILS, f"it {_LOOSE[Loose.TIPS]}", f" (in strength, {by})"
    unsteady = tipping is not None and tipping.tilt_degrees < SAFE_TILT_DEGREES
    if nearly := Loose.TIPS if unsteady else nearly_loose(solution, wanted):
        return Outcome.MARGINAL, f"it nearly {_LOOSE[nearly]}", f" (in strength, {by})"
    if failure.too_thin:
        return Outcome.MARGINAL, "it has too many thin walls to resolve", f" (at most {by})"
    if factor < wanted:
        return Outcome.MARGINAL, by, f"{how}, where {wanted:g} is wanted"
    if least < wanted:
        return Outcome.MARGINAL, by, f"{how}, too close to the wanted {wanted:g} to be sure"
    if dent_of(solution, wanted):
        return Outcome.MARGINAL, "a load may dent it", f" (away from that load, {by})"
    if failure.uncertainty is None:
        return Outcome.PENDING, f"{by} so far", ""
    if solution.outside_linear_theory:
        return Outcome.MARGINAL, by, ", outside linear theory"
    fused = solution.solid.metadata.get("touching_bodies")
    return Outcome.HOLDS, by, ", if its bodies are fused" if fused else ""
