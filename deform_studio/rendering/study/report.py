"""A study as one page of HTML that needs no other file, and its figures as a table."""

import base64
import csv
import io
import os
from collections.abc import Iterable, Sequence
from functools import partial
from html import escape
from importlib.resources import files
from string import Template

import numpy as np
from numpy.typing import ArrayLike
from PIL.Image import Image

from deform_studio import __version__
from deform_studio.elasticity import Load, Result, Support
from deform_studio.elasticity.analyses.solution import Theory
from deform_studio.elasticity.assessment.accuracy import Accuracy
from deform_studio.elasticity.assessment.comparison import HEADINGS
from deform_studio.elasticity.quantities import format_number
from deform_studio.elasticity.summary import describe_strength, figure_rows
from deform_studio.meshing import describe_solid
from deform_studio.rendering.figure import Style, check_picture, data_url, draw_pages
from deform_studio.rendering.study.glyphs import faces_under
from deform_studio.rendering.study.loading import LoadCurve
from deform_studio.rendering.study.names import title_of
from deform_studio.rendering.study.panels import Deformation, condition_panel
from deform_studio.runtime.atomic import atomic_path
from deform_studio.runtime.spreadsheet import as_text


def write_report(
    path: str | os.PathLike[str],
    shown: Deformation,
    name: str,
    accuracy: Accuracy | None = None,
    style: Style | None = None,
    *,
    cautions: Iterable[str] = (),
    notes: Iterable[str] = (),
    cases: Sequence[Sequence[str]] = (),
    overwrite: bool = False,
) -> None:
    """Save the verdict, pictures of the part and of each support and load, and the figures.

    `cases` are the rows of a table of the study's load cases, of which the worst is `shown`.
    """
    target = check_picture(path, ".html", overwrite=overwrite)
    result, verdict, material = shown.result, shown.verdict, shown.result.material
    style, conditions = style or shown.upright, [*result.study.supports, *result.loads]
    each = [[condition_panel(shown.body, one, style.camera.up)] for one in conditions]
    overview, *pictures = draw_pages([shown.panels(), *each], style)
    rows = [
        *figure_rows(result, shown.size),
        ("Strength", describe_strength(material).removeprefix(", ") or "not known"),
        ("Values from", material.source or "the user"),
        (f"Solid, in {result.unit}", " ".join([describe_solid(result.solid), *result.solid.notes])),
        *([("Accuracy", str(accuracy))] if accuracy else []),
    ]
    template = (files("deform_studio.resources") / "report.html").read_text(encoding="utf-8")
    page = Template(template).substitute(
        name=escape(name),
        outcome=verdict.outcome if verdict else "unjudged",
        headline=escape(verdict.headline if verdict else "No verdict: the strength is not known"),
        cautions=_paragraphs([*(verdict or result).warnings, *cautions], "caution"),
        details=escape(" ".join(verdict.details if verdict else ())),
        cases=_table([HEADINGS, *cases]) if cases else "",
        picture=data_url(overview),
        conditions="\n".join(map(partial(_condition, shown), conditions, pictures)),
        loading=_plot(LoadCurve.of(result)) if result.theory == Theory.LARGE else "",
        notes=_paragraphs(notes, "note"),
        rows=_table(rows),
        assumptions=escape(verdict.assumptions if verdict else ""),
        version=__version__,
    )
    with atomic_path(target) as draft:
        draft.write_text(page, encoding="utf-8")


def write_table(
    path: str | os.PathLike[str], result: Result, build_direction: str | ArrayLike | None = None
) -> None:
    """Save the main figures and each support's reaction as CSV: name, value and unit."""
    figures, unit = result.summary(build_direction), result.unit
    verdict = figures["verdict"] or {}
    rows = [
        ("material", as_text(result.material.name), ""),
        ("Young's modulus", result.material.young, "Pa"),
        ("Poisson's ratio", result.material.poisson, ""),
        ("verdict", verdict.get("outcome"), ""),
        ("safety factor", figures["safety_factor"], ""),
        ("buckling factor", verdict.get("buckling_factor"), ""),
        ("theory", result.theory, ""),
        ("largest displacement", figures["max_displacement"], unit),
        ("largest von Mises stress", figures["max_von_mises"], "Pa"),
        ("largest principal stress", figures["max_principal_stress"], "Pa"),
        ("least principal stress", figures["min_principal_stress"], "Pa"),
        ("mass", figures["mass"], "kg"),
        ("strain energy", figures["strain_energy"], "J"),
        ("outside linear theory", "yes" if result.outside_linear_theory else "no", ""),
    ]
    for number, reaction in enumerate(figures["reactions"], 1):
        rows.append((f"support {number}", reaction["support"], ""))
        for kind, its_unit in (("force", "N"), ("moment", "N m")):
            parts = zip("xyz", reaction[kind], strict=True)
            rows += [(f"support {number} {kind} {axis}", part, its_unit) for axis, part in parts]
    with atomic_path(path) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([("name", "value", "unit"), *rows])


def _condition(shown: Deformation, condition: Support | Load, picture: Image) -> str:
    area = shown.body.boundary.areas[faces_under(shown.body, condition)].sum()
    words = condition.describe()
    if area:
        words += f", {format_number(area)} {shown.result.unit}²"
    title, small = escape(title_of(condition)), picture.reduce(2)
    caption = f"<figcaption><b>{title}</b><br>{escape(words)}</figcaption>"
    return f'<figure><img alt="{title}" src="{data_url(small)}">{caption}</figure>'


def _plot(curve: LoadCurve) -> str:
    """Load against displacement, as SVG, with linear theory dashed."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 2.8), layout="constrained")
    axes, (across, up) = figure.subplots(), curve.ticks()
    axes.plot(*curve.points.T, marker=".", label="Large deformation")
    axes.plot(*np.c_[(0, 0), curve.linear_end], "--", color="grey", label="Linear theory")
    axes.set(xlim=(0, across[-1]), ylim=(0, up[-1]), xlabel=curve.titles[0], ylabel=curve.titles[1])
    axes.legend(frameon=False)
    figure.savefig(svg := io.BytesIO(), format="svg")
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    return f'<img alt="Load against displacement" src="{source}">'


def _table(rows: Iterable[Sequence[str]]) -> str:
    lines = (
        f"<tr><th>{escape(first)}</th>{''.join(f'<td>{escape(cell)}</td>' for cell in rest)}</tr>"
        for first, *rest in rows
    )
    return "\n".join(["<table>", *lines, "</table>"])


def _paragraphs(lines: Iterable[str], style: str) -> str:
    return "".join(f'<p class="{style}">{escape(line)}</p>' for line in lines)
