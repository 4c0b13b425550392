"""Adaptive refinement where the verdict is decided, until the weakest reading stops moving."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from deform_studio.elasticity.analyses.solution import Solution
from deform_studio.elasticity.assessment.bisection import refine
from deform_studio.elasticity.assessment.survey import Survey, Weakest
from deform_studio.elasticity.failure import HIGHEST_FACTOR, Mode
from deform_studio.elasticity.regions.boundary import boundary_of
from deform_studio.elasticity.regions.selections import Region
from deform_studio.geometry.cloud.neighbours import nearest
from deform_studio.geometry.mesh.thin_walls import SizeField, sizes_round, unlocking_sizes
from deform_studio.geometry.shapes import Solid
from deform_studio.runtime.progress import report

# Gives the linear solution of the same study on another mesh of the part.
SolveOn = Callable[[Solid], Solution]


@dataclass(frozen=True)
class Tuning:
    settled: float = 0.05  # the uncertainty at which refinement stops
    settled_if_resolved: float = 0.08  # the same, where cells are as small as the reading needs
    least_uncertainty: float = 0.03
    unchecked: float = 0.1  # the uncertainty of a reading that was never refined
    least_step: float = 2.2  # the factor by which a spot's cells shrink in one round
    greatest_step: float = 16.0
    shortfall: float = 0.13  # how much a reading may rise for each halving that its cells need
    rival: float = 1.04  # a place that may rise to this multiple of the weakest is looked at
    halvings: tuple[int, ...] = (22, 14, 8, 6)  # spent on all the spots of each round
    grading: float = 1.2  # how fast cells grow with their distance from a spot
    growth: float = 0.6  # the fraction by which one round may grow the mesh
    most_cells: int = 350_000  # beyond which the solver's limit would be near


TUNING = Tuning()


@dataclass(frozen=True, eq=False)
class Refined:
    """The weakest reading after some refinement, and its relative error."""

    weakest: Weakest
    uncertainty: float
    final: bool


def unlocked(solution: Solution, solve_on: SolveOn) -> tuple[Solution, bool]:
    """The linear solution with cells that let each thin wall bend, and whether that took too many.

    A locked wall reads a small part of its stress, so refining by the readings would pass it by.
    """
    solid, most = solution.mesh.solid, TUNING.most_cells / 2
    if (field := unlocking_sizes(solid.points, solid.faces)) is None:
        return solution, False
    report("Refining thin walls")
    # Bisection leaves the wall's two sides unmatched, which takes smaller cells to make up for.
    budget = max(most, _budget(len(solid.tets)))
    finer = refine(solution.mesh, lambda places: 0.6 * field(places), budget)
    locked = len(finer.tets) >= most and unlocking_sizes(finer.points, finer.faces) is not None
    return solve_on(finer) if len(finer.tets) > len(solid.tets) else solution, locked


def refine_until_settled(
    solution: Solution, survey: Survey, solve_on: SolveOn
) -> Iterator[Refined]:
    """Better and better readings of a linear solution's weakest place.

    The error left is Richardson's estimate from the last two meshes, for readings that converge
    with the size of the cells.
    """
    if survey.weakest.utilisation <= 1 / HIGHEST_FACTOR:
        yield Refined(survey.weakest, 0.0, True)
        return
    rounds = len(TUNING.halvings)
    for number, halvings in enumerate(TUNING.halvings, 1):
        cells = len(solution.mesh.cells)
        if cells >= TUNING.most_cells:
            yield Refined(survey.weakest, TUNING.unchecked, True)
            return
        report("Refining where it is weakest", (number - 1) / rounds)
        field = _size_field(solution, survey, halvings)
        trimmed = _clamped_regions(solution) if number == 1 else []
        solution = solve_on(refine(solution.mesh, field, _budget(cells), trimmed))
        before, survey = survey, Survey(solution, survey.layers)
        uncertainty = _uncertainty(before, survey.weakest)
        coarseness = survey.weakest.size / survey.weakest.needed
        settled = uncertainty <= (TUNING.settled_if_resolved if coarseness <= 1 else TUNING.settled)
        # Along an evenly loaded edge there is always one more place, so rivals get one round.
        rivals = number == 1 and _feared(survey).max() >= TUNING.rival
        final = (settled and coarseness < TUNING.least_step and not rivals) or number == rounds
        yield Refined(survey.weakest, uncertainty, final)
        if final:
            return


def settle_buckling(solution: Solution, solve_on: SolveOn) -> tuple[float, float]:
    """The converged buckling factor, and its relative error.

    Cells that are long beside the buckle's waves are too stiff, by about a quarter of the bow of
    their edges relative to the buckle's height.
    """
    change = 0.0
    # A hollow print's wall is far thinner than its cells, and stiffer still.
    hollow = bool(solution.material.grading and solution.material.grading.is_hollow)
    for _ in range(2):
        mesh, shape = solution.mesh, solution.buckling_shape.T
        bows = 4 * np.linalg.norm(shape - shape[mesh.parents].mean(axis=1), axis=1)
        resolved = bows.max() / 4 <= TUNING.settled and not hollow
        if resolved or len(mesh.cells) >= TUNING.most_cells:
            break
        report("Refining where it buckles")
        bowed = np.flatnonzero(bows > bows.max() / 4)
        lengths = np.linalg.norm(np.diff(mesh.points[mesh.parents[bowed]], axis=1)[:, 0], axis=1)
        field = _near(mesh.points[bowed], lengths / 1.9)
        before = solution.buckling_factor
        solution = solve_on(refine(mesh, field, _budget(len(mesh.cells))))
        change = abs(solution.buckling_factor / before - 1)
        if change <= TUNING.settled:
            break
    return solution.buckling_factor, max(change / (1 if hollow else 2), TUNING.least_uncertainty)


def _clamped_regions(solution: Solution) -> list[Region]:
    """A jagged rim would raise the stress at its teeth, and differently on every mesh."""
    regions = (one.support.region for one in solution.problem.constraints.two_sided)
    return [region for region in regions if isinstance(region, Region)]


def _budget(cells: int) -> float:
    return min(cells + max(TUNING.growth * cells, 8_000), TUNING.most_cells)


def _near(centres: np.ndarray, sizes: np.ndarray) -> SizeField:
    """Cells of these sizes round these places, which grow with their distance from them."""
    return sizes_round(centres, sizes, TUNING.grading, flat=1.7)


def _feared(survey: Survey) -> np.ndarray:
    """What each reading may rise to on cells that resolve it, as a multiple of the weakest."""
    used, _, sizes, needed = survey.table()
    halvings = np.log2(np.clip(sizes / needed, 1, TUNING.greatest_step))
    # Rounded, so that rounding errors do not decide between equals.
    return np.round(used / used.max(), 4) * np.round(1 + TUNING.shortfall * halvings, 3)


def _size_field(solution: Solution, survey: Survey, halvings: float) -> SizeField:
    """Small cells at the places that may decide, the most feared first."""
    used, points, sizes, needed = survey.table()
    steps = np.clip(sizes / needed, TUNING.least_step, TUNING.greatest_step)
    feared = _feared(survey)
    feared[np.round(used / used.max(), 4).argmax()] = 2 * feared.max()
    rows = np.flatnonzero(feared >= 1 - TUNING.settled)
    boundary = boundary_of(solution.mesh.solid)
    normals = boundary.normals[nearest(boundary.centres, points[rows])[1][:, 0]]
    thickness = 2 * solution.mesh.solid.volume / boundary.areas.sum()
    ranks = feared[rows]
    spots: list[int] = []
    while halvings > 0 and ranks[best := ranks.argmax()] > 0:
        spots.append(spot := rows[best])
        halvings -= np.log2(steps[spot])
        gaps = np.linalg.norm(points[rows] - points[spot], axis=1)
        alike = normals @ normals[best] > 0.5
        # More of the same edge or face tells less than another place would.
        same = alike & (gaps <= max(3 * sizes[spot], thickness))
        ranks[same] = np.minimum(ranks, 0.8 * feared[rows])[same]
        ranks[gaps <= sizes[spot] * np.where(alike, 1, 0.5)] = 0
    return _near(points[spots], sizes[spots] / steps[spots])


def _uncertainty(before: Survey, weakest: Weakest) -> float:
    _, points, sizes, _ = before.table()
    gaps = np.linalg.norm(points - weakest.location, axis=1)
    step = np.median(sizes[gaps <= gaps.min() + weakest.size]) / weakest.size
    change = abs(weakest.utilisation / before.weakest.utilisation - 1)
    # The places that were refined have not overtaken this one. A core's mean has no size at all.
    if step < 1.2 or weakest.mode == Mode.INFILL:
        return max(change, TUNING.settled)
    return max(change / max(step - 1, 0.5), TUNING.least_uncertainty)
