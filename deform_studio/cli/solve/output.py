"""What `solve` prints and writes."""

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from deform_studio.elasticity import Material, Modes, Result, Verdict
from deform_studio.elasticity.assessment.accuracy import Accuracy
from deform_studio.elasticity.assessment.comparison import HEADINGS, comparison_row, worst_case
from deform_studio.elasticity.export.files import EXPORTS, check_destination
from deform_studio.elasticity.printing.advice import Advice
from deform_studio.elasticity.quantities import Vector, format_number
from deform_studio.elasticity.summary import figure_rows
from deform_studio.runtime.errors import InputError


@dataclass(frozen=True, eq=False)
class Judged:
    """One file in one material, with a result for each load case."""

    name: str
    size: str
    results: Sequence[Result]
    layers: Vector | None
    notes: Sequence[str]
    accuracy: Accuracy | None = None
    modes: Modes | None = None
    advice: Advice | None = None

    def __post_init__(self) -> None:
        _ = self.verdicts  # Now, under the progress bar.

    @cached_property
    def verdicts(self) -> list[Verdict | None]:
        judged = self.results[0].material.has_strength
        return [one.verdict(self.layers) if judged else None for one in self.results]

    @property
    def result(self) -> Result:
        """Of the load case that decides."""
        return self.results[worst_case(self.verdicts)]

    @property
    def verdict(self) -> Verdict | None:
        return self.verdicts[worst_case(self.verdicts)]

    @property
    def case_rows(self) -> list[list[str]]:
        """None where there is only one load case."""
        cases = enumerate(zip(self.results, self.verdicts, strict=True), 1)
        rows = [comparison_row(f"Load case {number}", *case) for number, case in cases]
        return rows if len(rows) > 1 else []

    def in_material(self, material: Material, theory: Any) -> "Judged":
        results = [one.study.solve(material, theory=theory) for one in self.results]
        return replace(self, results=results)


Writer = Callable[[Judged], Sequence[str] | None]


def add_output_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("output")
    saved = "; ".join(f"{suffix}: {what}" for suffix, what in EXPORTS.items())
    group.add_argument("-o", "--out", action="append", default=[], metavar="PATH", help=saved)
    group.add_argument(
        "--exaggeration", type=float, default=1.0, help="of a deformed surface (default: 1)"
    )
    group.add_argument(
        "--job", choices=("static", "buckling"), default="static", help="what an .inp file asks for"
    )
    group.add_argument("--figure", metavar="PNG", help="draw the part at rest and deformed")
    group.add_argument("--report", metavar="HTML", help="write a page with pictures and figures")
    group.add_argument("--overwrite", action="store_true", help="replace what exists")
    group.add_argument("--json", action="store_true", help="print the figures as JSON")


def writers_of(arguments: argparse.Namespace) -> dict[Path, Writer]:
    """What writes each file that was asked for. Bad destinations are refused before any work."""
    overwrite, writers = arguments.overwrite, dict[Path, Writer]()

    def write_result(path: Path, judged: Judged) -> Sequence[str]:
        times, job = arguments.exaggeration, arguments.job
        return judged.result.write(path, overwrite=overwrite, exaggeration=times, analysis=job)

    for path in (check_destination(name, overwrite) for name in arguments.out):
        writers[path] = partial(write_result, path)
    for name, suffix in ((arguments.figure, ".png"), (arguments.report, ".html")):
        if name is not None:
            from deform_studio.rendering.figure import check_picture

            path = check_picture(name, suffix, overwrite=overwrite)
            writers[path] = partial(_draw, path, overwrite)
    return writers


def mode_writers_of(arguments: argparse.Namespace) -> dict[Path, Callable[[Modes], object]]:
    """The same, where there is no load and only natural frequencies are asked for."""
    overwrite, writers = arguments.overwrite, dict[Path, Callable[[Modes], object]]()
    if (
        arguments.report
        or arguments.compare
        or arguments.compare_material
        or arguments.check_accuracy
    ):
        raise InputError("A report, a comparison and an accuracy check need a load. Add one.")
    if arguments.make_it_hold is not None:
        raise InputError("Print settings that hold need a load. Add one.")
    for path in (check_destination(name, overwrite) for name in arguments.out):
        writers[path] = partial(Modes.write, path=path, overwrite=overwrite)
    if arguments.figure is not None:
        from deform_studio.rendering.figure import check_picture
        from deform_studio.rendering.study.modes import write_modes_figure

        path = check_picture(arguments.figure, overwrite=overwrite)
        writers[path] = partial(write_modes_figure, path, overwrite=overwrite)
    return writers


def _draw(path: Path, overwrite: bool, judged: Judged) -> None:
    from deform_studio.rendering.figure import write_figure
    from deform_studio.rendering.study.panels import Deformation
    from deform_studio.rendering.study.report import write_report

    shown = Deformation.of(judged.result, judged.verdict, judged.size)
    if path.suffix.lower() == ".png":
        write_figure(path, shown.panels(), shown.upright, overwrite=overwrite)
    else:
        write = partial(write_report, notes=judged.notes, cases=judged.case_rows)
        write(path, shown, judged.name, judged.accuracy, overwrite=overwrite)


def print_answer(
    judged: Judged, others: Sequence[Judged], notes: Sequence[str], *, as_json: bool
) -> None:
    """`others` are the revisions and materials that it is compared with."""
    result, layers = judged.result, judged.layers
    if as_json:
        extra = {
            "accuracy": judged.accuracy and judged.accuracy.summary(),
            "advice": _advice(judged.advice) if judged.advice else None,
            "frequencies": judged.modes and judged.modes.frequencies.tolist(),
            "notes": notes,
            "cases": [one.summary(layers) for one in judged.results if judged.case_rows],
            "compared": [{"file": one.name} | one.result.summary(layers) for one in others],
        }
        print(json.dumps(result.summary(layers) | extra, indent=2))
        return
    for label, text in figure_rows(result, judged.size):
        print(f"{label:<15}{text}")
    if judged.modes:
        print(_frequencies(judged.modes))
    if judged.verdict:
        print(f"\n{judged.verdict}")
    else:
        print("", "No verdict: the material has no strength.", *result.warnings, sep="\n")
    for further in filter(None, (judged.accuracy, judged.advice)):
        print(f"\n{further}")
    _print_table(judged.case_rows)
    _print_table([_row(one) for one in (judged, *others) if others])
    for note in notes:
        print(note, file=sys.stderr)


def print_modes(modes: Modes, notes: Sequence[str], *, as_json: bool) -> None:
    if as_json:
        print(json.dumps({"frequencies": modes.frequencies.tolist(), "notes": notes}, indent=2))
        return
    print(_frequencies(modes))
    for note in notes:
        print(note, file=sys.stderr)


def _advice(advice: Advice) -> dict[str, Any]:
    settings = advice.printed and vars(advice.printed.settings)
    figures = {"safety_factor": advice.verdict.factor, "mass": advice.mass}
    return {"text": advice.text, "settings": settings, **figures}


def _frequencies(modes: Modes) -> str:
    listed = ", ".join(format_number(hertz, 4) for hertz in modes.frequencies)
    return f"{'Frequencies':<15}{listed} Hz{'' if modes.problem.supports else ', hanging free'}"


def _row(judged: Judged) -> list[str]:
    name = ", ".join(filter(None, [judged.name, judged.result.material.name]))
    return comparison_row(name, judged.result, judged.verdict)


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    if rows:
        widths = [max(map(len, column)) for column in zip(HEADINGS, *rows, strict=True)]
        print()
        for row in (HEADINGS, *rows):
            print("  ".join(map(str.ljust, row, widths)).rstrip())
