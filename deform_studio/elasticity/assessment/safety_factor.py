"""The safety factor: the multiple of its loads at which a part first fails, and its uncertainty.

Refinement uses linear solves. The ratio that it finds between the converged stress and the first
mesh's is then applied along the load path of the first mesh, which may be nonlinear.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from deform_studio.elasticity.analyses.first_failure import Cause
from deform_studio.elasticity.analyses.rigid_equilibrium import Loose
from deform_studio.elasticity.analyses.solution import Solution, Theory
from deform_studio.elasticity.assessment.convergence import (
    TUNING,
    Refined,
    SolveOn,
    refine_until_settled,
    settle_buckling,
    unlocked,
)
from deform_studio.elasticity.assessment.survey import Survey, Weakest
from deform_studio.elasticity.failure import HIGHEST_FACTOR, Mode, strengths
from deform_studio.elasticity.fem.problem import Problem
from deform_studio.elasticity.materials import Material

# Large deformation is followed up to this multiple of the loads, and no further.
FOLLOWED_TO = 10.0
_KEPT = 8  # refinements remembered for each problem
_ALIKE = 1e-3  # stress fields this close to proportional share a refinement
_CLEARLY_FIRST = 0.4  # a failure below this fraction of another makes refining that one pointless
_CROOKEDNESS = 0.21  # the imperfection factor of buckling curve a
_NEGLIGIBLE = 0.03
# Refinement keeps the first mesh's facets. Meshing real parts afresh moves a reading at a notch by
# about this much.
_REMESHED = 0.1
_MODES = {Cause.BUCKLING: Mode.BUCKLING, Cause.COLLAPSE: Mode.COLLAPSE}


@dataclass(frozen=True, eq=False)
class Failure:
    """`weakest` is the worst stress under the given loads, whether or not it is what fails."""

    factor: float
    mode: Mode
    location: np.ndarray
    weakest: Weakest
    uncertainty: float | None = None  # None until it has converged
    buckling_factor: float | None = None
    knock_down: float = 1.0  # which `buckling_factor` includes
    at_least: bool = False  # the part bore `factor`, and was followed no further
    large: bool = False  # the factor comes from large deformation
    unlocked_motion: float = 1.0  # how many times as far it moves once thin walls can bend
    too_thin: bool = False  # some walls still lock, so the part may be weaker


@dataclass(eq=False)
class _Known:
    """What refinement found for a stress field of some `size`, and so for its multiples."""

    criteria: tuple
    pattern: np.ndarray
    size: float
    refined: Refined
    ratio: float  # of the converged utilisation to the first mesh's
    squash: float  # the utilisation by yielding or crushing alone
    buckling: tuple[float, float]  # a ratio for the buckling factor, and its uncertainty
    unlocked_motion: float
    too_thin: bool
    # The last failure found, with the material, theory and size of field that it is for.
    last: tuple[Material, Theory, float, Failure] | None = None


_KNOWN: WeakKeyDictionary[Problem, list[_Known]] = WeakKeyDictionary()


def first_failure(
    solution: Solution, layers: np.ndarray | None, solve_on: SolveOn | None
) -> Iterator[Failure]:
    """Better and better answers. The first solves nothing, and without `solve_on` is the last."""
    linear = solution.linear
    criteria, pattern, size = _fingerprint(linear, layers)
    kept = _KNOWN.setdefault(solution.problem, [])
    alike = (one for one in kept if one.criteria == criteria)
    known = next((one for one in alike if np.abs(one.pattern - pattern).max() < _ALIKE), None)
    if known and (failure := _without_solving(solution, layers, known, size)):
        yield failure
        return
    first = _first_look(solution, layers, known.ratio if known else 1.0)
    yield first
    if solve_on is None or solution.loose:
        return
    buckles = solution.buckling.factor * solution.buckling.knock_down
    if known is None:
        coarse = Survey(linear, layers)
        breaks, refined = 1 / coarse.weakest.utilisation, Refined(coarse.weakest, 0.25, True)
        start, too_thin = unlocked(linear, solve_on)
        locked = start is not linear
        if locked or buckles > _CLEARLY_FIRST * breaks or not solution.lasts_to(0.95 * buckles):
            survey = Survey(start, layers) if locked else coarse
            for refined in refine_until_settled(start, survey, solve_on):
                if not refined.final:
                    yield _so_far(first, refined.weakest.utilisation * breaks, buckles)
        ratio = refined.weakest.utilisation * breaks
        buckling = _buckling(linear, start, breaks / ratio if locked else breaks, solve_on)
        squash = min(ratio, 1) * coarse.utilisation_by(Mode.YIELDING, Mode.CRUSHING)
        motion = float(start.distance_moved.max() / linear.distance_moved.max()) if locked else 1.0
        known = _Known(criteria, pattern, size, refined, ratio, squash, buckling, motion, too_thin)
        kept[:] = [known, *kept][:_KEPT]
    yield _settled(solution, layers, known, size)


def _buckling(
    linear: Solution, start: Solution, breaks: float, solve_on: SolveOn
) -> tuple[float, float]:
    """The buckling factor as a fraction of the first mesh's, and its uncertainty.

    It is refined from the mesh of `start`, unless the part `breaks` long before.
    """
    factor, doubt = start.buckling_factor, TUNING.unchecked
    if breaks > _CLEARLY_FIRST * factor * start.buckling.knock_down:
        factor, doubt = settle_buckling(start, solve_on)
    return factor / linear.buckling_factor if factor < linear.buckling_factor else 1.0, doubt


def _first_look(solution: Solution, layers: np.ndarray | None, ratio: float) -> Failure:
    weakest = Survey(solution, layers).weakest.times(ratio)
    if solution.loose:
        mode = Mode.SLIDING if solution.loose in (Loose.SLIDES, Loose.TURNS) else Mode.TIPPING
        return Failure(0.0, mode, solution.reactions[0].centre, weakest, uncertainty=0.0)
    failure = Failure(
        solution.multiple / weakest.utilisation, weakest.mode, weakest.location, weakest
    )
    if solution.collapse_factor is not None and solution.collapse_factor < failure.factor:
        return replace(failure, factor=solution.collapse_factor, mode=Mode.COLLAPSE)
    return failure


def _so_far(first: Failure, ratio: float, buckles: float) -> Failure:
    failure = replace(first, factor=first.factor / ratio, weakest=first.weakest.times(ratio))
    return (
        failure
        if failure.factor < buckles
        else replace(failure, factor=buckles, mode=Mode.BUCKLING)
    )


def _without_solving(
    solution: Solution, layers: np.ndarray | None, known: _Known, size: float
) -> Failure | None:
    if solution.is_preview:
        return None
    if known.last and known.last[:2] == (solution.material, solution.asked):
        times, failure = size / known.last[2], known.last[3]
        if not failure.at_least or failure.factor / times >= FOLLOWED_TO / 2:
            return replace(
                failure,
                factor=min(failure.factor / times, HIGHEST_FACTOR),
                buckling_factor=failure.buckling_factor and failure.buckling_factor / times,
                weakest=_weakest(solution, layers, known, size),
            )
    if not (solution.buckling_known and solution.loading.second_order_known):
        return None
    linear_will_do = _linear_will_do(solution, layers, known, size)
    return _settled(solution, layers, known, size) if linear_will_do else None


def _linear_will_do(
    solution: Solution, layers: np.ndarray | None, known: _Known, size: float
) -> bool:
    breaks = 1 / known.refined.weakest.times(size / known.size).utilisation
    buckles = solution.buckling.factor * solution.buckling.knock_down
    return solution.lasts_to(
        min(breaks, 0.95 * buckles), lambda state: _utilisation(state, layers, known)
    )


def _utilisation(state: Solution, layers: np.ndarray | None, known: _Known) -> float:
    return known.ratio * Survey(state, layers).weakest.utilisation


def _weakest(solution: Solution, layers: np.ndarray | None, known: _Known, size: float) -> Weakest:
    if solution.theory == Theory.LINEAR:
        return known.refined.weakest.times(size / known.size)
    return Survey(solution, layers).weakest.times(known.ratio)


def _settled(solution: Solution, layers: np.ndarray | None, known: _Known, size: float) -> Failure:
    up_to = HIGHEST_FACTOR if _linear_will_do(solution, layers, known, size) else FOLLOWED_TO
    limit = solution.limit(lambda state: _utilisation(state, layers, known), up_to)
    buckling, (softer, doubt) = solution.buckling, known.buckling
    buckles, large = softer * buckling.factor * buckling.knock_down, limit.theory == Theory.LARGE
    factor, fails, uncertainty = limit.multiple, known.refined.weakest, known.refined.uncertainty
    if large:
        fails = Survey(limit.solution, layers).weakest
        uncertainty = max(uncertainty, TUNING.settled)
    mode, location = fails.mode, fails.location
    if limit.cause in _MODES or buckles < factor:
        mode = _MODES.get(limit.cause, Mode.BUCKLING)
        factor = min(factor * (softer if limit.cause in _MODES else 1), buckles)
        location, uncertainty = buckling.location, max(doubt, TUNING.settled * large)
        if mode == Mode.COLLAPSE:
            location = solution.solid.points[limit.solution.distance_moved.argmax()]
    elif fails.at_notch:
        uncertainty = max(uncertainty, _REMESHED)
    squashes = known.size / (known.squash * size)
    crooked = _imperfect(squashes, softer * buckling.factor)
    driven = solution.problem.constraints.prescribed.any()  # a bow relieves an imposed motion
    if crooked < (1 - _NEGLIGIBLE) * min(factor, squashes) and not driven:
        factor, mode, location = crooked, Mode.BUCKLING, buckling.location
    failure = Failure(
        float(factor),
        mode,
        location,
        _weakest(solution, layers, known, size),
        uncertainty,
        buckles,
        buckling.knock_down,
        at_least=bool(
            limit.cause == Cause.BEYOND and mode != Mode.BUCKLING and factor < HIGHEST_FACTOR
        ),
        large=large,
        unlocked_motion=known.unlocked_motion,
        too_thin=known.too_thin,
    )
    known.last = solution.material, solution.asked, size, failure
    return failure


def _imperfect(squashes: float, buckles: float) -> float:
    """The factor of a slightly crooked part, from the perfect one's in yielding and buckling.

    This is Perry and Robertson's formula, as in the general method of EN 1993-1-1, on curve a.
    """
    slenderness = np.sqrt(squashes / buckles)
    phi = (1 + _CROOKEDNESS * max(slenderness - 0.2, 0) + slenderness**2) / 2
    return float(squashes / (phi + np.sqrt(max(phi**2 - slenderness**2, 0))))


def _fingerprint(linear: Solution, layers: np.ndarray | None) -> tuple[tuple, np.ndarray, float]:
    """What a solution is judged by, a sample of its stresses over their size, and that size."""
    material, stress = linear.material, linear.nodal_stress
    sample = stress[:, :: stress.shape[1] // 500 + 1]
    size = float(np.abs(sample).max()) or 1.0
    way = None if layers is None else tuple(layers)
    return (strengths(material), material.notch_length, way), sample / size, size
