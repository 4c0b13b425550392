"""What Bambu Studio, OrcaSlicer and PrusaSlicer add to a 3MF: print settings, and parts' roles."""

import json
import math
import re
from dataclasses import dataclass, field
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

_BAMBU_SETTINGS = "Metadata/project_settings.config"
_BAMBU_OBJECTS = "Metadata/model_settings.config"
_PRUSA_SETTINGS, _PRUSA_OBJECTS = "Metadata/Slic3r_PE.config", "Metadata/Slic3r_PE_model.config"
# PrusaSlicer's names for settings, and those of Bambu Studio and OrcaSlicer.
_BAMBU_NAMES = {
    "perimeters": "wall_loops",
    "fill_density": "sparse_infill_density",
    "fill_pattern": "sparse_infill_pattern",
    "extrusion_width": "line_width",
    "external_perimeter_extrusion_width": "outer_wall_line_width",
    "perimeter_extrusion_width": "inner_wall_line_width",
    "top_solid_layers": "top_shell_layers",
    "bottom_solid_layers": "bottom_shell_layers",
    "top_solid_min_thickness": "top_shell_thickness",
    "bottom_solid_min_thickness": "bottom_shell_thickness",
    "spiral_vase": "spiral_mode",
}
_ROLES = {"normal_part": "solid", "ModelPart": "solid"}
_ROLES |= {"negative_part": "negative", "NegativeVolume": "negative"}
_ROLES |= {"modifier_part": "modifier", "ParameterModifier": "modifier"}
_AUTOMATIC_WIDTH = 1.125  # of the nozzle, where a line's width is left at 0


@dataclass
class SlicedObject:
    """`roles` says of each part whether it is "solid", "negative", a "modifier" or "support".

    Bambu's parts are components, by their id. Prusa's are runs of triangles, by first and last.
    """

    name: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    roles: dict[int | tuple[int, int], str] = field(default_factory=dict)


def read_project(archive: ZipFile) -> tuple[dict[str, Any], dict[int, SlicedObject]]:
    """The project's print settings, and what it says of each object, by its id."""
    members, config = set(archive.namelist()), dict[str, Any]()
    if _BAMBU_SETTINGS in members:
        config = json.loads(archive.read(_BAMBU_SETTINGS)) | {
            "slicer": "Bambu Studio or OrcaSlicer"
        }
    elif _PRUSA_SETTINGS in members:
        lines = archive.read(_PRUSA_SETTINGS).decode(errors="replace")
        config = dict(re.findall(r"(?m)^; (\w+) = ([^\r\n]*)", lines)) | {"slicer": "PrusaSlicer"}
    objects = {}
    for member in members & {_BAMBU_OBJECTS, _PRUSA_OBJECTS}:
        for element in ElementTree.fromstring(archive.read(member)).findall("object"):
            own, roles = _metadata(element), dict[int | tuple[int, int], str]()
            for part in element.findall("part"):
                roles[int(part.attrib["id"])] = _ROLES.get(
                    part.get("subtype", "normal_part"), "support"
                )
            for part in element.findall("volume"):
                facts = _metadata(part)
                usual = "ParameterModifier" if facts.get("modifier") == "1" else "ModelPart"
                run = int(part.attrib["firstid"]), int(part.attrib["lastid"])
                roles[run] = _ROLES.get(facts.get("volume_type", usual), "support")
            if len(parts := element.findall("part") + element.findall("volume")) == 1:
                own = own | _metadata(parts[0]) | {"name": own.get("name", "")}
            settings = print_settings(config | own) if config else {}
            objects[int(element.attrib["id"])] = SlicedObject(own.get("name", ""), settings, roles)
    return print_settings(config) if config else {}, objects


def print_settings(config: dict[str, Any]) -> dict[str, Any]:
    """Walls, shells and infill in millimetres and fractions, from a slicer's own settings."""
    config = {_BAMBU_NAMES.get(key, key): value for key, value in config.items()}
    extruder = max(int(_number(config.get("extruder"), 1) or 1) - 1, 0)

    def value(key: str) -> str:
        """Of this object's extruder, where there is one for each."""
        given = config.get(key, "")
        each = given if isinstance(given, list) else re.split("[;,]", str(given))
        return str(each[extruder if extruder < len(each) else 0]) if each else ""

    nozzle, layer = _number(value("nozzle_diameter"), 1) or 0.4, _number(value("layer_height"), 1)
    # A width in per cent is of the layer's height in PrusaSlicer, and of the nozzle in the others.
    whole = (layer or 0) if config["slicer"] == "PrusaSlicer" else nozzle
    usual = _number(value("line_width"), whole) or _AUTOMATIC_WIDTH * nozzle
    outer, inner = (
        _number(value(f"{w}_wall_line_width"), whole) or usual for w in ("outer", "inner")
    )
    found: dict[str, Any] = {"slicer": config["slicer"], "layer_mm": layer}
    if (walls := _number(value("wall_loops"), 1)) is not None:
        # Lines have round flanks, and overlap to fill the gaps between them (Slic3r's flow math).
        spacing = inner - (layer or 0) * (1 - math.pi / 4)
        found |= {"walls": int(walls), "wall_mm": outer + (walls - 1) * spacing if walls else 0.0}
    for side in ("top", "bottom"):
        if layer and (layers := _number(value(f"{side}_shell_layers"), 1)) is not None:
            least = (_number(value(f"{side}_shell_thickness"), 1) or 0) if layers else 0
            found[f"{side}_mm"] = layer * max(layers, math.ceil(least / layer - 1e-6))
    if (infill := _number(value("sparse_infill_density").rstrip("%"), 1)) is not None:
        found["infill"] = min(infill / 100, 1.0)
    found |= {"pattern": value("sparse_infill_pattern"), "filament": value("filament_type")}
    if value("spiral_mode") == "1":  # a vase
        found |= {"walls": 1, "wall_mm": outer, "top_mm": 0.0, "infill": 0.0}
    known = {key: item for key, item in found.items() if item not in (None, "")}
    return {key: round(item, 3) if isinstance(item, float) else item for key, item in known.items()}


def _metadata(element: ElementTree.Element) -> dict[str, str]:
    return {each.get("key", ""): each.get("value", "") for each in element.findall("metadata")}


def _number(written: Any, whole: float) -> float | None:
    """A number that is not negative, or that many per cent of `whole`. None for anything else."""
    match = re.fullmatch(r"(\d{1,9}(?:\.\d*)?)(%?)", str(written).strip())
    return float(match[1]) * (whole / 100 if match[2] else 1) if match else None
