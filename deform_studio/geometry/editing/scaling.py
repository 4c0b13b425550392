"""Giving a scan its true size."""

from dataclasses import replace
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from deform_studio.geometry.editing.table import ON_TABLE
from deform_studio.geometry.georeference import LocalMetres, without_coordinate_system
from deform_studio.geometry.shapes import UP, Cloud, Shape, as_points, as_shape
from deform_studio.geometry.splats import is_splats, transformed_splats
from deform_studio.geometry.units import UNIT, length_unit
from deform_studio.runtime.errors import InputError

_AT_ANY_SIZE = (ON_TABLE, UP, "_names", "print_settings")  # how such keys of the metadata end


def scale_to_length(
    shape: Shape | ArrayLike,
    first: ArrayLike,
    second: ArrayLike,
    length: float,
    unit: str | None = None,
) -> Shape:
    """The shape, scaled about the origin so that two of its places lie `length` apart.

    A `unit`, such as "mm", is recorded with the shape.
    """
    shape = as_shape(shape)
    ends = as_points([first, second], "The two measured points")  # type: ignore[arg-type]
    local, notes = LocalMetres.around(shape), without_coordinate_system(shape).notes
    shape, ends = local.enter(shape), local.enter(Cloud(ends)).points
    if not (isinstance(length, Real) and 0 < length < np.inf):
        raise InputError(f"The known length must be above zero, not {length!r}.")
    if not (measured := float(np.linalg.norm(ends[1] - ends[0]))):
        raise InputError("The two measured points are the same. Choose two that lie far apart.")
    factor = length / measured
    # An earlier unit, coordinate system or measured length no longer holds.
    facts = {key: value for key, value in shape.metadata.items() if key.endswith(_AT_ANY_SIZE)}
    splats = transformed_splats(shape, factor * np.eye(3)) if is_splats(shape) else {}
    return replace(
        shape.with_fields(**splats),
        points=shape.points * factor,
        notes=(
            *notes,
            f"Scaled by {factor:.6g}, so that {measured:.6g} became {length:.6g}.",
        ),
        metadata=facts | {UNIT: length_unit(unit)} if unit else facts,
    )
