"""`deform-studio info`: say what a file holds."""

import argparse
import json
from typing import Any


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="a point cloud, surface or volume mesh, or a stack of them")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: argparse.Namespace) -> None:
    from deform_studio.formats.summary import summarise

    summary = summarise(arguments.file)
    print(json.dumps(summary) if arguments.json else _as_table(summary))


def _as_table(summary: dict[str, Any]) -> str:
    def triple(values: Any, digits: int) -> str:
        return "  ".join(f"{value:.{digits}g}" for value in values)

    size = [high - low for low, high in zip(summary["min"], summary["max"], strict=True)]
    # Survey coordinates need more digits than a part at the origin.
    far = max(map(abs, summary["min"] + summary["max"])) > 10 * max(size)
    counted = {"Points": "points", "Triangles": "faces", "Tetrahedra": "tets", "Dropped": "dropped"}
    system = str(summary["coordinate_system"] or "")
    rows = [
        ("File", summary["file"]),
        ("Kind", summary["kind"]),
        ("Shapes", f"{summary['shapes']:,}" if summary["shapes"] > 1 else None),
        *((label, f"{summary[key]:,}") for label, key in counted.items() if summary[key]),
        ("Lowest", triple(summary["min"], 11 if far else 7)),
        ("Highest", triple(summary["max"], 11 if far else 7)),
        ("Size", triple(size, 6)),
        ("Watertight", {True: "yes", False: "no", None: None}[summary["watertight"]]),
        ("Volume", summary["volume"] and f"{summary['volume']:.6g}"),
        ("Fields", ", ".join(summary["fields"])),
        ("System", system.split('"')[1] if '"' in system else system),  # WKT begins with a name
        *(("Note", note) for note in summary["notes"]),
    ]
    return "\n".join(f"{label:<12}{value}" for label, value in rows if value)
