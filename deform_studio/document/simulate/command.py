"""The `deform-studio solve` line that gives the same figures as a study in the window."""

import json
from collections.abc import Iterable, Sequence

from deform_studio.document.simulate.simulation import Simulation, is_placed
from deform_studio.elasticity import (
    Against,
    Box,
    Displacement,
    Force,
    Gravity,
    Jaw,
    Load,
    Material,
    Nodes,
    Patch,
    Pin,
    Pressure,
    PrintSettings,
    Region,
    Resting,
    Screw,
    Side,
    Sliding,
    Support,
    Torque,
    Union,
    material_table,
    to_plain,
)
from deform_studio.elasticity.command_line import MATERIAL_FIELDS
from deform_studio.elasticity.quantities import Vector
from deform_studio.runtime.errors import InputError
from deform_studio.runtime.shell import command_text


def solve_line(file: str, study: Simulation, read_with: Sequence[tuple[str, str]] = ()) -> str:
    """`read_with` are the keywords of `read` that the file needs, if it is a table."""
    if len({one.up for one in study.supports if isinstance(one, Resting) and is_placed(one)}) > 1:
        raise InputError("A command has one --up, and these floors differ. Copy Python instead.")
    words = ["solve", f"./{file}" if file.startswith("-") else file, "--unit", study.unit]
    for name, value in read_with:
        words += [f"--{name}", value]
    words += _material_words(study.material, study.permanent)
    for number, group in enumerate((study.supports, *study.cases)):
        words += ["--case"] if number and study.other_cases else []
        words += [word for one in group if is_placed(one) for word in _condition_words(one)]
    words += ["--permanent"] if study.permanent else []
    words += _print_words(study.printing) if study.material.is_filament else []
    part = study.part
    words += ["--body", str(part.body)] if part and part.body is not None else []
    options = {
        "--detail": part and part.detail != "normal" and part.detail,
        "--thickness": part and part.thickness,
        "--build-direction": study.build_direction,
    }
    words += [str(word) for pair in options.items() if pair[1] for word in pair]
    return command_text(words)


def _material_words(material: Material, permanent: bool) -> list[str]:
    """Its name and what was changed, or every value where no option could take one away."""
    known = material_table().get(material.name)
    if known and any(getattr(material, f) is None and getattr(known, f) for f in MATERIAL_FIELDS):
        known = None
    carried = (known or material.changed(name="", creep=None)).lasting_fraction
    if permanent and carried != material.lasting_fraction:
        raise InputError("A command cannot give this material's creep. Copy Python instead.")
    words = ["--material", known.name] if known else []
    for name in MATERIAL_FIELDS:
        if (value := getattr(material, name)) != getattr(known, name, None):
            words += [f"--{name.replace('_', '-')}", *_exact([value])]
    return words


def _print_words(settings: PrintSettings) -> list[str]:
    (percent,) = _exact([100 * settings.infill])
    # A bare number up to 1 is refused, since it may have been meant as a fraction.
    words = ["--infill", f"{percent}%" if 0 < float(percent) <= 1 else percent]
    if not settings.is_solid:
        words += ["--pattern", settings.pattern]
        for name in ("wall", "top", "bottom"):
            words += [f"--{name}", *_exact([1000 * (getattr(settings, name) or settings.wall)])]
    return words


def _region_word(region: Region | Nodes) -> str:
    """What `parse_region` reads as this region."""
    if isinstance(region, Side):
        depth = "" if region.depth is None else f":{100 * region.depth:g}%"
        return _way_word(region.direction) + depth
    if isinstance(region, Box):
        return "box:" + ",".join(_exact([*region.low, *region.high]))
    if isinstance(region, Patch):
        return "patch:" + ",".join(_exact([*region.point, *filter(None, [region.radius])]))
    if isinstance(region, Union):
        words = [_region_word(part) for part in region.parts]
        if not any(word.startswith("{") for word in words):
            return "/".join(words)
    return json.dumps(to_plain(region), separators=(",", ":"))


def _condition_words(condition: Support | Load) -> list[str]:
    if isinstance(condition, Gravity):
        return ["--accelerate", *_exact(condition.acceleration)]
    where = _region_word(condition.region)
    match condition:
        case Resting(up=up):
            words = ["--rest", where, "--up", _way_word(up)]
        case Against(direction=None):
            words = ["--against", where]
        case Sliding(direction=None):
            words = ["--slide", where]
        case Against(direction=way) | Jaw(direction=way) | Sliding(direction=way) if way:
            option = {Against: "--against-flat", Jaw: "--jaw", Sliding: "--hold"}[type(condition)]
            words = [option, where, _way_word(way)]
        case Displacement(vector=vector):
            words = ["--displace", where, *_exact(vector)]
        case Force(vector=vector, at=at):
            words = ["--force", where, *_exact(vector), *(["--at", *_exact(at)] if at else [])]
        case Torque(vector=vector):
            words = ["--torque", where, *_exact(vector)]
        case Pressure(pressure=pressure):
            words = ["--pressure", where, *_exact([pressure])]
        case Pin() | Screw():
            words = ["--pin" if isinstance(condition, Pin) else "--screw", where]
        case _:
            words = ["--fix", where]
    if isinstance(condition, Resting | Against | Jaw):
        words += ["--friction", *_exact([condition.friction])]
    return words


def _way_word(direction: str | Vector) -> str:
    return direction if isinstance(direction, str) else ",".join(_exact(direction))


def _exact(values: Iterable[float | None]) -> list[str]:
    return ["free" if value is None else f"{value:.15g}" for value in values]
