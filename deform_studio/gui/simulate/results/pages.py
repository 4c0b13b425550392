"""What the card under the views says: its headline, and the text of each page."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deform_studio.document.simulate.simulation import Simulation, is_placed
from deform_studio.document.simulate.simulator import Progress, Simulator
from deform_studio.document.simulate.solving import Assessment
from deform_studio.elasticity import Force, Mode, Printed, Result
from deform_studio.elasticity.analyses.solution import Theory
from deform_studio.elasticity.assessment.comparison import HEADINGS, comparison_row
from deform_studio.elasticity.assessment.explanation import format_factor, printed_as
from deform_studio.elasticity.quantities import format_number
from deform_studio.elasticity.summary import figure_rows
from deform_studio.gui.simulate.results.table import Cell
from deform_studio.gui.simulate.wording import doubts_about
from deform_studio.rendering.study.names import title_of, weight_text
from deform_studio.rendering.study.panels import ROLES

NO_STRENGTH = "Give the material a strength, under Strength and weight, to have it judged."
COLOURS_PEAK_LOWER = "The colours peak lower, since their mesh smooths the stress there."
PLAY_HINT = "The play button under the views shows the load being applied."
BUCKLING_HINT = (
    "A slender or thin part under compression can give way sideways long before its material does. "
    "More stiffness or a thicker section helps, and more strength does not."
)
NOTHING_TO_COMPARE = (
    "Open another revision of the part, or choose a material under Compare with. You can also "
    "keep the study as it is now, and then change anything."
)


@dataclass(frozen=True)
class PageText:
    cautions: Sequence[str] = ()
    table: Sequence[Sequence[Cell]] = ()
    lines: Sequence[str] = ()
    small_print: Sequence[str] = ()


def headline(state: Simulation, now: Progress, *, dragging: bool) -> tuple[str, str, str]:
    """A word, its role and its reason. Only the final verdict of a whole study has a colour."""
    if (worst := now.worst) is None:
        return "No result" if now.failure or not state.part else "Working…", "muted", ""
    if (verdict := worst.verdict) is None:
        return "No verdict", "muted", "The strength is not known"
    if not state.is_complete:
        return "Incomplete", "muted", "Place every support and load"
    if not now.is_final:
        word = "Not checked" if now.failure else "Preview" if dragging else "Checking…"
        return word, "muted", f"First answer: factor {format_factor(verdict.factor)}"
    if state.is_proposal:  # A load that nobody asked for should neither alarm nor reassure.
        return "First look", "muted", verdict.title
    reason = verdict.reason[0].upper() + verdict.reason[1:]
    if state.other_cases:
        reason = f"Load case {now.cases.index(worst) + 1}: {verdict.reason}"
    return verdict.outcome.title(), ROLES[verdict.outcome], reason


def verdict_page(state: Simulation, now: Progress, shown: Assessment) -> PageText:
    verdict = shown.verdict
    warnings = (verdict or shown.result).warnings if shown.final else ()
    cautions = [now.failure, *warnings, *doubts_about(state)]
    if verdict is None:
        return PageText(cautions, small_print=[NO_STRENGTH])
    table = _table(case_names(state), now.cases, state.is_complete) if state.other_cases else ()
    weakest, *others = verdict.details
    guesses = " ".join(state.notes) if state.preset else ""
    # What the user can act on comes before the small print: the advice, and the print settings.
    lines = [weakest, *verdict.advice]
    assumptions, material = verdict.assumptions, shown.result.material
    if isinstance(material, Printed):
        lines.append(printed_as(material, material.settings.build_direction))
        assumptions = assumptions.removesuffix(f" {lines[-1]}")
    how = " ".join(line for line in others if line not in lines)
    if verdict.peak_cause and verdict.peak_stress < verdict.stress:
        how = f"{COLOURS_PEAK_LOWER} {how}"
    return PageText(cautions, table, lines, [guesses, how, assumptions])


def results_page(state: Simulation, shown: Assessment, simulator: Simulator) -> PageText:
    lines = [f"{label}: {text}" for label, text in figure_rows(shown.result, state.size)]
    cautions = [*shown.result.warnings, simulator.accuracy.failure(shown)]
    if accuracy := simulator.accuracy.get(shown):
        lines.insert(0, str(accuracy))
    elif simulator.is_checking(shown):
        lines.insert(0, "Solving on a finer mesh…")
    return PageText(cautions, lines=lines)


def loading_page(shown: Assessment) -> PageText:
    result = shown.result
    if not shown.final:
        return PageText(small_print=["A first answer, by linear theory."])
    strain, degrees = 100 * result.largest_strain, np.degrees(result.largest_rotation)
    reach = (
        f"Strain reaches {format_number(strain, 2)}%, and rotation {format_number(degrees, 2)}°."
    )
    if result.collapse_factor is not None:
        line = f"It collapses at {_times_the_load(result, result.collapse_factor)}."
    elif result.theory == Theory.LARGE:
        linear = f"{format_number(result.linear.distance_moved.max())} {result.unit}"
        line = f"It deforms too far for linear theory, which would have it move by {linear}."
    else:
        line = "Linear theory holds: it moves in proportion to the load."
    return PageText(result.warnings, lines=[line], small_print=[reach, PLAY_HINT])


def buckling_page(shown: Assessment) -> PageText:
    if not shown.final:
        return PageText(small_print=["Not known yet."])
    result, buckling = shown.result, shown.result.buckling
    if np.isinf(buckling.factor):
        return PageText(lines=["It does not buckle: too little of it is compressed."])
    lines = [f"It buckles at {_times_the_load(result, buckling.factor * buckling.knock_down)}."]
    if buckling.knock_down < 1:
        lines.append(
            f"That is {buckling.knock_down:.0%} of the {format_factor(buckling.factor)} of a "
            "perfect shell, since real ones have dents."
        )
    if shown.verdict and shown.verdict.mode != Mode.BUCKLING:
        lines.append(f"That does not decide the verdict: {shown.verdict.mode} does.")
    return PageText(lines=lines, small_print=[BUCKLING_HINT])


def vibration_page(state: Simulation, now: Progress) -> PageText:
    held = "held by its supports" if any(map(is_placed, state.supports)) else "hanging free"
    hint = (
        f"The lowest natural frequencies of the part, {held}. Loads do not count, and nor does any "
        "mass that they stand for."
    )
    return PageText([now.modes_failure], small_print=[hint])


def buckling_fact(shown: Assessment) -> str:
    if not shown.final:
        return ""
    factor = shown.result.buckling_factor * shown.result.buckling.knock_down
    return f"Buckling factor {format_factor(factor)}" if np.isfinite(factor) else "Does not buckle"


def _times_the_load(result: Result, factor: float) -> str:
    match result.loads:
        case [Force() as force] if factor < 1000:
            return f"{format_factor(factor)} times the load, or {weight_text(factor * force.size)}"
    return f"{format_factor(factor)} times the loads"


def compare_page(names: Sequence[str], studies: Sequence[Simulation], now: Progress) -> PageText:
    """The study that is compared with comes first, as in the views."""
    if now.baseline is None:
        return PageText(small_print=[NOTHING_TO_COMPARE])
    both = [one.worst if one.is_final else None for one in (now.baseline, now)]
    pairs = list(zip(names, studies, strict=True))
    cautions = [now.baseline.failure, now.failure]
    cautions += [f"{name}: {doubt}" for name, study in pairs for doubt in doubts_about(study)]
    loads = [", ".join(title_of(one) for case in study.cases for one in case) for study in studies]
    if loads[0] != loads[1]:
        cautions.append(f"The loads differ: {loads[0]} against {loads[1]}.")
    judged = all(study.is_complete and not study.is_proposal for study in studies)
    return PageText(cautions, _table(names, both, judged), small_print=_changes(*both))


def case_names(state: Simulation) -> list[str]:
    return [
        f"{number}. {', '.join(map(title_of, loads)) or 'No load'}"
        for number, loads in enumerate(state.cases, 1)
    ]


def _table(
    names: Sequence[str], assessments: Sequence[Assessment | None], judged: bool
) -> list[list[Cell]]:
    rows = [[(heading, "hint") for heading in HEADINGS]]
    for name, one in zip(names, assessments, strict=True):
        if one and one.final:
            rows.append([(text, "") for text in comparison_row(name, one.result, one.verdict)])
            rows[-1][1] = (
                rows[-1][1][0],
                ROLES[one.verdict.outcome] if one.verdict and judged else "muted",
            )
        else:
            rows.append([(name, ""), ("Checking…", "muted")])
    return rows


def _changes(old: Assessment | None, new: Assessment | None) -> list[str]:
    if not (old and new):
        return []
    figures = {
        "factor": [one.verdict and one.verdict.factor for one in (old, new)],
        "sag": [one.result.distance_moved.max() * one.result.mesh.metres for one in (old, new)],
        "mass": [one.result.mass for one in (old, new)],
    }
    changes = [
        f"{name} {b / a - 1:+.0%}" for name, (a, b) in figures.items() if a and b and a + b < np.inf
    ]
    return [f"The second against the first: {', '.join(changes).replace('-', '−')}."]
