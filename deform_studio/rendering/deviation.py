"""A scan's deviation from its reference, in colour and as a report of one page."""

import html
import os
from dataclasses import replace

from deform_studio.geometry.deviation import DEVIATION, DeviationSummary, summarise_deviation
from deform_studio.geometry.georeference import LocalMetres
from deform_studio.geometry.shapes import Shape
from deform_studio.rendering import colours
from deform_studio.rendering.camera import Camera
from deform_studio.rendering.colours import Colouring, ColourScale, number
from deform_studio.rendering.drawing.layer import Look
from deform_studio.rendering.figure import Panel, Style, check_picture, data_url, draw_pages
from deform_studio.runtime.atomic import atomic_path

# Azimuth and elevation, from the corners of a tetrahedron, so that no side is missed.
_VIEWS = {
    "Front, from above": (35, 30),
    "Back, from above": (215, 30),
    "Right, from below": (125, -30),
    "Left, from below": (305, -30),
}
_STYLE = """
body { max-width: 760px; margin: 32px auto; padding: 0 16px; color: #1b2029; background: #fff;
       font: 13px/1.45 Inter, system-ui, sans-serif }
h1 { margin: 0 0 6px; font-size: 22px; overflow-wrap: anywhere }
p { margin: 2px 0; color: #5f6979 }
img { width: 100%; margin: 12px 0 }
section { display: grid; grid-template-columns: 1fr 1fr; gap: 28px; align-items: center }
table { border-collapse: collapse }
th, td { padding: 3px 0; border-top: 1px solid #e3e6ec }
th { font-weight: 400; color: #5f6979; text-align: left }
td { text-align: right }
"""


def deviation_scale(summary: DeviationSummary) -> ColourScale:
    """Blue inside the reference, red outside it, and green within the tolerance."""
    title = f"Deviation ({summary.unit})" if summary.unit else "Deviation"
    band = (-summary.tolerance, summary.tolerance)
    return ColourScale(title, -summary.limit, summary.limit, colours.DEVIATION, band)


def deviation_look(compared: Shape, summary: DeviationSummary) -> Look:
    return Look(Colouring(compared.fields[DEVIATION], deviation_scale(summary)))


def histogram_bars(summary: DeviationSummary) -> list[tuple[float, str]]:
    """Each bar's height, from 0 to 1, and its colour.

    Heights are square roots of the counts, so that a small dent shows beside the rest.
    """
    heights = (summary.counts / summary.counts.max()) ** 0.5
    table = deviation_scale(summary).table
    shades = (table[int((bar + 0.5) * len(table) / len(heights))] for bar in range(len(heights)))
    return [(h, f"#{shade.tobytes().hex()}") for h, shade in zip(heights, shades, strict=True)]


def write_deviation_report(
    path: str | os.PathLike[str],
    compared: Shape,
    tolerance: float | None = None,
    *,
    overwrite: bool = False,
) -> None:
    """Save a page of HTML about a shape from `compare`: four views, a histogram and the figures."""
    target = check_picture(path, ".html", overwrite=overwrite)
    summary = summarise_deviation(compared, tolerance)
    shape = replace(LocalMetres.around(compared).enter(compared), fields={})
    look = deviation_look(compared, summary)
    panels = [
        Panel(title, shape, look, camera=Camera(*angles, up=shape.up))
        for title, angles in _VIEWS.items()
    ]
    (picture,) = draw_pages([panels], Style(scale=1.6))
    title = html.escape(f"{compared.name or 'Scan'}: deviation of {summary.points:,} points")
    notes = "".join(f"<p>{html.escape(note)}</p>" for note in compared.notes)
    rows = "".join(
        f"<tr><th>{html.escape(name)}</th><td>{html.escape(value)}</td></tr>"
        for name, value in summary.rows().items()
    )
    page = f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><title>{title}</title><style>{_STYLE}</style>
<h1>{title}</h1>{notes}
<img alt="The deviation, from four sides" src="{data_url(picture)}">
<section>{_histogram_svg(summary)}<table>{rows}</table></section>
</html>
"""
    with atomic_path(target, overwrite=overwrite) as draft:
        draft.write_text(page, encoding="utf-8")


def _histogram_svg(summary: DeviationSummary) -> str:
    width = 360 / len(summary.counts)
    bars = "".join(
        f'<rect x="{bar * width:.1f}" y="{160 * (1 - height):.1f}" width="{width - 1:.1f}" '
        f'height="{160 * height:.1f}" fill="{colour}"/>'
        for bar, (height, colour) in enumerate(histogram_bars(summary))
    )
    ticks = (
        (0, 176, "start", f"≤ {number(-summary.limit)}"),
        (180, 176, "middle", "0"),
        (360, 176, "end", f"≥ {number(summary.limit)}"),
        (180, 194, "middle", "Points, on a square-root scale"),
    )
    labels = "".join(
        f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="#5f6979">{text}</text>'
        for x, y, anchor, text in ticks
    )
    return f'<svg viewBox="0 0 360 200" font-size="12">{bars}{labels}</svg>'
