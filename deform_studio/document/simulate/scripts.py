"""Python, and a command, that reproduce the study in the window."""

import re
from dataclasses import fields, is_dataclass
from textwrap import indent
from typing import Any

from deform_studio.document.core.document import Document
from deform_studio.document.core.scripts import script, shape_line
from deform_studio.document.core.snapshot import SAMPLES
from deform_studio.document.simulate.command import solve_line
from deform_studio.document.simulate.simulation import (
    SAMPLE_HEIGHT_MM,
    SAMPLE_NAME,
    SAMPLE_RECIPE,
    Page,
    Part,
    Simulation,
    is_placed,
    result_view,
)
from deform_studio.elasticity import Material, Printed
from deform_studio.elasticity.materials import shipped_materials
from deform_studio.runtime.errors import InputError

_WIDTH = 88


def study_script(document: Document) -> str:
    state = document.state(Simulation)
    part = state.part
    assert part
    wall = f", thickness={part.thickness!r}" if part.thickness else ""
    layers = repr(state.build_direction) if state.build_direction else ""
    cases = [[*filter(is_placed, loads)] for loads in state.cases]
    lines = [
        *_shape_lines(document, part),
        f"solid = ds.tetrahedralize(shape, {part.detail!r}{wall})",
        f"supports = {_source([*filter(is_placed, state.supports)])}",
        f"loads = {_source(cases.pop(state.case))}",
        f"material = {_made_of_source(state)}",
        "",
        f"study = ds.Study(solid, {state.unit!r}, supports, loads)",
        "result = study.solve(material)",
        "result.write('result.vtu')",
    ]
    if state.material.has_strength:
        lines.append(f"print(result.verdict({layers}))")
        if cases:
            lines += ["", f"other_cases = {_source(cases)}", "for loads in other_cases:"]
            lines.append(f"    print(study.with_loads(loads).solve(material).verdict({layers}))")
    if result_view(document).page == Page.VIBRATION:
        lines.append("print(study.modes(material).frequencies)")
    return script(lines)


def study_command(document: Document) -> str:
    part = document.state(Simulation).part
    entry = document.entry_of(part.shape if part else None)
    if not (entry and entry.source):
        raise InputError("A command needs a file. Export the shape and open that, or copy Python.")
    return solve_line(entry.source, document.state(Simulation), entry.read_with)


def _shape_lines(document: Document, part: Part) -> list[str]:
    entry = document.entry_of(part.shape)
    if entry and entry.group == SAMPLES and part.shape.name == SAMPLE_NAME:
        scaled = f"shape = ds.Surface({SAMPLE_HEIGHT_MM} * shape.points, shape.faces)"
        return [f"shape = make_shape{SAMPLE_RECIPE!r}", scaled]
    lines = [shape_line(document, "shape", part.shape)]
    return lines if part.body is None else [*lines, f"shape = ds.bodies(shape)[{part.body}]"]


def _made_of_source(state: Simulation) -> str:
    material = _material_source(state.material) + (".sustained()" if state.permanent else "")
    if not isinstance(made := state.made_of, Printed):
        return material
    given = ", ".join(
        f"{name}={value!r}" for name, value in vars(made.settings).items() if value is not None
    )
    return f"ds.Printed({material}, {given})"


def _material_source(material: Material) -> str:
    if shipped_materials().get(material.name) == material:
        return f"ds.Material.named({material.name!r})"
    return _source(material.changed(source=""))


def _source(value: Any) -> str:
    """Python for a value, without its defaults, and on several lines where one is too short."""
    if is_dataclass(value):
        given = [(f, getattr(value, f.name)) for f in fields(value)]
        parts = [f"{f.name}={_source(part)}" for f, part in given if part != f.default]
        opening, closing = f"ds.{type(value).__name__}(", ")"
    elif isinstance(value, list | tuple):
        parts = [_source(part) for part in value]
        opening, closing = "[]" if isinstance(value, list) or len(value) == 1 else "()"
    else:
        return re.sub(r"^(-?inf)$", r"float('\1')", repr(value))
    line = opening + ", ".join(parts) + closing
    if len(line) <= _WIDTH and "\n" not in line:
        return line
    body = indent("".join(f"{part},\n" for part in parts), "    ")
    return f"{opening}\n{body}{closing}"
