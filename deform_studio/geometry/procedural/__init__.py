"""Seeded shapes of everyday things, with labelled parts, for training and as samples.

>>> chair = make_shape("chair", seed=1)
>>> chair.metadata["part_names"]
['seat', 'back', 'leg', 'arm']
"""

import zlib

import numpy as np

from deform_studio.geometry.procedural import (
    containers,
    furniture,
    living,
    machined,
    places,
    things,
    vehicles,
)
from deform_studio.geometry.procedural.family import Dice
from deform_studio.geometry.procedural.kit import join
from deform_studio.geometry.shapes import Surface
from deform_studio.runtime.errors import InputError

_FAMILIES = {
    family.draw.__name__: family
    for module in (furniture, vehicles, things, containers, living, machined, places)
    for family in module.FAMILIES
}
FAMILIES = tuple(_FAMILIES)
PART_NAMES = {name: family.parts for name, family in _FAMILIES.items()}


def make_shape(family: str, seed: int = 0) -> Surface:
    """One member of a family: +Z up, facing +X, centred, with a longest side of 1.

    Its "part" field indexes `PART_NAMES[family]`; a member need not have every part. Parts are
    closed pieces that may overlap, as in most modelled objects.
    """
    if family not in _FAMILIES:
        raise InputError(f"There is no shape family {family!r}. Try one of: {', '.join(FAMILIES)}.")
    parts = PART_NAMES[family]
    dice = Dice(int(seed) << 32 | zlib.crc32(family.encode()))
    names, pieces = zip(*_FAMILIES[family].draw(dice), strict=True)
    whole = join(*pieces)
    labels = np.repeat([parts.index(name) for name in names], [len(p.points) for p in pieces])
    columns = np.ascontiguousarray(whole.points.T)
    low, high = columns.min(axis=1), columns.max(axis=1)
    return Surface(
        (whole.points - (low + high) / 2) / (high - low).max(),
        whole.faces,
        fields={"part": labels},
        name=family,
        metadata={"part_names": list(parts)},
    )
