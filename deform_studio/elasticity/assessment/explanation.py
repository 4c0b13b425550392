"""A verdict in words."""

from collections.abc import Iterator

import numpy as np

from deform_studio.elasticity.analyses.solution import Solution
from deform_studio.elasticity.assessment.denting import dent_of
from deform_studio.elasticity.assessment.safety_factor import Failure
from deform_studio.elasticity.assessment.survey import Weakest
from deform_studio.elasticity.assessment.tipping import Tipping
from deform_studio.elasticity.conditions import Displacement, Force, Gravity, Load, Support
from deform_studio.elasticity.failure import Mode
from deform_studio.elasticity.materials import Material
from deform_studio.elasticity.printing.printed import Printed
from deform_studio.elasticity.quantities import (
    STANDARD_GRAVITY,
    format_number,
    format_point,
    format_quantity,
    format_vector,
    plain_direction,
)
from deform_studio.elasticity.regions.selections import Region
from deform_studio.geometry.shapes import Solid
from deform_studio.geometry.units import LENGTH_UNITS

# Less than this fraction of a surface, invented or buried, is not worth a warning.
_NOTABLE = 0.02


def details(
    solution: Solution, failure: Failure, tipping: Tipping | None, peak_cause: str
) -> Iterator[str]:
    """What fails and where, and how that was read."""
    unstable = failure.mode in (Mode.BUCKLING, Mode.COLLAPSE)
    if unstable:
        verb = "buckles" if failure.mode == Mode.BUCKLING else "collapses"
        yield (
            f"It {verb} at {format_factor(failure.factor)} times the loads, moving most at "
            f"{_place(solution, failure.location)}."
        )
    # Large deformation may move the weakest place between the given loads and failure.
    gap = np.linalg.norm(failure.location - failure.weakest.location)
    elsewhere = failure.mode != failure.weakest.mode or gap > 2 * failure.weakest.size
    if shifted := failure.large and elsewhere and not (unstable or failure.at_least):
        yield (
            f"It first fails at {format_factor(failure.factor)} times the loads, by "
            f"{failure.mode} at {_place(solution, failure.location)}."
        )
    yield from _weakest(solution, failure.weakest, fails_there=not (unstable or shifted))
    if failure.large and failure.factor and not unstable:
        yield "The factor follows its large deformation, so it is not strength over this stress."
    yield from _buckling(failure)
    yield f"It moves by up to {format_motion(solution.distance_moved.max(), solution.unit)}."
    if failure.unlocked_motion > 1.25:
        yield (
            "This mesh is too coarse for its thin walls to bend. On the finer one that the factor "
            f"comes from, it moves {format_number(failure.unlocked_motion, 2)} times as far."
        )
    if failure.uncertainty and failure.factor:
        yield f"The factor has converged to within {failure.uncertainty:.0%}."
    if peak_cause and solution.von_mises.max() > failure.weakest.stress:
        yield (
            f"The von Mises peak of {format_quantity(solution.von_mises.max(), 'stress')} is at "
            f"{peak_cause}. It rises with every finer mesh, so it is not judged."
        )
    if tipping is not None:
        yield tipping.describe(solution.unit)


def advice(
    solution: Solution, failure: Failure, wanted: float, tipping: Tipping | None
) -> Iterator[str]:
    """What to change about the loads, for the part to hold."""
    if tipping is None:
        yield from _safe_load(solution, failure, wanted)
    if failure.factor >= wanted and (dent := dent_of(solution, wanted)):
        yield dent.describe(solution.unit)


def meshing_warnings(solid: Solid) -> Iterator[str]:
    """Where the solid may be stronger than the part that it was made from."""
    facts = solid.metadata
    if bodies := facts.get("fused_bodies"):
        yield (
            f"{bodies} bodies that touch or overlap were fused into one. Unless they are made in "
            "one piece or glued, the part is weaker: two loose leaves carry half as much."
        )
    elif facts.get("buried_share", 0) > _NOTABLE:
        yield (
            f"Slots or hollows were filled in: {facts['buried_share']:.0%} of the given surface "
            "lies inside the solid. The real part may be weaker."
        )
    if facts.get("filled_hollows") or facts.get("invented_share", 0) > _NOTABLE:
        yield (
            "Openings were closed, and the space behind them filled. If the part is hollow there, "
            "it is weaker: give its wall's thickness."
        )
    if facts.get("thin_share", 0) > _NOTABLE:
        yield "Some walls were too thin to make out and were thickened. They may be weaker."
    if nodes := facts.get("unjoined_nodes"):
        yield f"{nodes:,} nodes coincide but are not joined, so the mesh is cut apart there."


def with_area(solution: Solution, condition: Support | Load) -> str:
    """A support or load, and the area that it acts on."""
    if isinstance(condition, Gravity) or not isinstance(condition.region, Region):
        return condition.describe()
    area = condition.region.area(solution.mesh.solid)
    return f"{condition.describe()} ({format_number(area)} {solution.unit}²)"


def assumptions(material: Material, layers: np.ndarray | None) -> str:
    lasting = material.lasting_fraction
    text = "Assumes a static load at room temperature, with no fatigue."
    if material.permanent and lasting < 1:
        text += f" For creep, {lasting:.0%} of the stiffness and strength is counted."
    elif lasting < 1:
        text += (
            f" Under a load that stays for good, creep leaves about {lasting:.0%} of the factor."
        )
    return f"{text} {printed_as(material, layers)}" if isinstance(material, Printed) else text


def printed_as(material: Printed, layers: np.ndarray | str | tuple[float, ...] | None) -> str:
    if layers is None:
        stacked = "lying the worst way"
    else:
        way = plain_direction(layers)
        stacked = f"stacked along {way[0] if isinstance(way, str) else format_vector(way)}"
    return f"Printed with {material.settings.describe()}, its layers {stacked}."


def format_motion(distance: float, unit: str) -> str:
    """In the part's own unit, unless it is tiny there.

    >>> format_motion(0.357, "mm"), format_motion(0.004, "m"), format_motion(6.6e-6, "m")
    ('0.357 mm', '4 mm', '6.6 µm')
    """
    metres = distance * LENGTH_UNITS[unit]
    if 0 < distance < 0.01 and unit == "m" and metres >= 1e-5:
        return f"{format_number(1e3 * metres)} mm"
    if 0 < distance < 1e-3 and metres < 1e-5:
        return f"{format_number(1e6 * metres)} µm"
    return f"{format_number(distance)} {unit}"


def format_factor(factor: float) -> str:
    """Rounded down, with one more digit just above a threshold.

    >>> [format_factor(factor) for factor in (0.996, 1.047, 1.47, 2.0, 4.05)]
    ['0.99', '1.04', '1.4', '2', '4']
    """
    digits = 3 if _round_down(min(factor, 1000)) in (1, 2, 3) else 2
    return "over 1,000" if factor >= 1000 else format_number(_round_down(factor, digits), digits)


def _buckling(failure: Failure) -> Iterator[str]:
    if (buckles := failure.buckling_factor) is None:
        return
    if failure.mode != Mode.BUCKLING:
        yield (
            f"It would buckle at {format_factor(buckles)} times the loads."
            if buckles < 1000
            else "It is in no danger of buckling."
        )
    elif failure.factor < 0.97 * buckles:
        yield (
            f"A perfectly shaped part would bear {format_factor(buckles)} times the loads. "
            "A real one is slightly crooked, so it bends and yields sooner."
        )
    if failure.knock_down < 1 and buckles < 1000:
        yield (
            f"Thin shells buckle far below the perfect shape's load, so {failure.knock_down:.0%} "
            "of that is taken."
        )


def _weakest(solution: Solution, weakest: Weakest, *, fails_there: bool) -> Iterator[str]:
    unit, place = solution.unit, _place(solution, weakest.location)
    title, way = ("Weakest", "by") if fails_there else ("Most stressed", "judged for")
    yield (
        f"{title} at {place}, {way} {weakest.mode}: {format_quantity(weakest.stress, 'stress')} "
        f"against a strength of {format_quantity(weakest.strength, 'stress')}."
    )
    beside = weakest.cause or "a notch"
    if weakest.fitted_through:
        wall = format_number(weakest.fitted_through, 2)
        yield f"That stress is beside {beside}, so it is linearised through {wall} {unit} of wall."
    elif weakest.depth:
        depth = format_number(weakest.depth, 2)
        yield f"That stress is read {depth} {unit} under {beside}, where a crack would start."


def _place(solution: Solution, point: np.ndarray) -> str:
    return f"{format_point(point, float(np.linalg.norm(solution.problem.size)))} {solution.unit}"


def _safe_load(solution: Solution, failure: Failure, wanted: float) -> Iterator[str]:
    """What a part that is too weak for its one force would hold instead."""
    least = failure.factor / (1 + (failure.uncertainty or 0))
    moved = any(isinstance(one, Displacement) and any(one.vector) for one in solution.supports)
    match solution.loads:
        case [Force() as load] if 0 < least < wanted and not (moved or failure.at_least):
            newtons = load.size * least / wanted
            force = format_quantity(_round_down(newtons), "force")
            mass = format_quantity(_round_down(newtons / STANDARD_GRAVITY), "mass")
            yield f"For a factor of {wanted:g}, keep the load under {force} ({mass})."


def _round_down(value: float, digits: int = 2) -> float:
    step = 10 ** (np.floor(np.log10(value or 1)) + 1 - digits)
    return float(np.floor(value / step + 1e-6) * step)
