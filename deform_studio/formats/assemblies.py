"""The separate bodies of one file, such as the parts on a print plate or in an assembly.

Merged into one shape, they are numbered by the field "object" and named in its metadata.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from deform_studio.formats.contents import Contents, merge
from deform_studio.geometry.shapes import Shape, Surface
from deform_studio.runtime.errors import InputError

BODY = "object"
# Keys of `Shape.metadata`. The last lists each body's settings, and is there only if they differ.
BODY_NAMES = "object_names"
PRINT_SETTINGS = "print_settings"
BODY_SETTINGS = "object_print_settings"


def merge_bodies(pieces: list[Contents]) -> Contents:
    """The bodies as one. Where their print settings differ, the whole gets the weakest."""
    whole = merge(pieces, BODY)
    whole.metadata[BODY_NAMES] = [piece.name for piece in pieces]
    each = [piece.metadata.get(PRINT_SETTINGS, {}) for piece in pieces]
    if any(settings != each[0] for settings in each):
        whole.metadata[BODY_SETTINGS] = each
        whole.metadata[PRINT_SETTINGS] = _weakest(each)
    return whole


def bodies(shape: Shape) -> list[Shape]:
    """Each body of a shape that was read from a file of several, or else just the shape."""
    numbers, names = shape.fields.get(BODY), shape.metadata.get(BODY_NAMES)
    if numbers is None or not names or numbers.ndim != 1 or numbers.dtype.kind not in "iu":
        return [shape]
    fields = {name: values for name, values in shape.fields.items() if name != BODY}
    metadata = {k: v for k, v in shape.metadata.items() if k not in (BODY_NAMES, BODY_SETTINGS)}
    plain, own_settings = replace(shape, fields=fields), shape.metadata.get(BODY_SETTINGS, [])
    faces = shape.faces if isinstance(shape, Surface) else np.empty((0, 3), int)
    faces = faces[(numbers[faces] == numbers[faces[:, :1]]).all(axis=1)]
    faces_of = _rows_by_number(numbers[faces[:, 0]])
    found: list[Shape] = []
    for number, rows in _rows_by_number(numbers).items():
        name = str(names[number]) if 0 <= number < len(names) else ""
        own = {PRINT_SETTINGS: own_settings[number]} if 0 <= number < len(own_settings) else {}
        body = plain.take(rows)
        rest: dict[str, Any] = {"name": name or f"{shape.name} {number}", "notes": shape.notes}
        rest |= {"fields": body.fields, "metadata": metadata | own}
        if number in faces_of:
            found.append(Surface(body.points, rows.searchsorted(faces[faces_of[number]]), **rest))
        else:
            found.append(replace(body, **rest))
    return found


def pick_body(shape: Shape, which: str | int) -> Shape:
    """One body, by its number from 0, or by its name or a part of that. "all" is the whole."""
    wanted, found = str(which).strip().lower(), bodies(shape)
    if wanted == "all":
        return shape
    if wanted.isdecimal() and int(wanted) < len(found):
        return found[int(wanted)]
    exact = [body for body in found if body.name.lower() == wanted]
    partial = [body for body in found if wanted in body.name.lower() and not wanted.isdecimal()]
    if len(exact or partial) == 1:
        return (exact or partial)[0]
    listed = "".join(f"\n  {number}  {body.name}" for number, body in enumerate(found[:50]))
    raise InputError(f"{which!r} does not name one body of {shape.name}. It has:{listed}")


def _rows_by_number(numbers: np.ndarray) -> dict[int, np.ndarray]:
    order = np.argsort(numbers, kind="stable")
    found, starts = np.unique(numbers[order], return_index=True)
    return dict(zip(found.tolist(), np.split(order, starts[1:]), strict=False))


def _weakest(each: list[dict[str, Any]]) -> dict[str, Any]:
    """The least of each number, and the words on which all agree."""
    common = {}
    for key, first in each[0].items():
        values = [settings.get(key) for settings in each]
        if all(isinstance(value, int | float) for value in values):
            common[key] = min(settings[key] for settings in each)
        elif all(value == first for value in values):
            common[key] = first
    return common
