"""Fitting a shape into LAS: a grid for its coordinates, and dimensions for its fields."""

from pathlib import Path
from typing import Any
from uuid import UUID

import laspy
import numpy as np

from deform_studio import __version__
from deform_studio.formats.clouds.las_records import write_records
from deform_studio.formats.contents import left_out
from deform_studio.formats.parsing import columns
from deform_studio.geometry.georeference import is_geographic
from deform_studio.geometry.shapes import Shape
from deform_studio.runtime.errors import InputError

_MOST_STEPS = 2**31 - 2
_MOST_EXTRAS, _LONGEST_NAME = 341, 32
_WITH_COLOUR = {0: 2, 1: 3, 4: 5, 6: 7, 9: 10}
_GPS_TIME_BIT = 1


def write(path: Path, shape: Shape) -> list[str]:
    source = shape.metadata.get("las", {})
    fields, losses = columns.numeric_fields(shape)
    flat = columns.to_columns(shape, fields)
    for channel in ("red", "green", "blue"):
        if channel in flat and flat[channel].dtype == np.uint8:
            flat[channel] = flat[channel] * np.uint16(257)
    header = _new_header(source, flat)
    header.scales, header.offsets, steps, error = _choose_grid(shape, source)
    if error:
        losses.append(
            f"Rounded the coordinates by at most {error:.1g}: LAS holds them as multiples of "
            f"{header.scales.max():g}."
        )
    dimensions = _place_fields(header, flat, losses)
    data = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(steps), header=header))
    for name, values in (dict(zip("XYZ", steps.T, strict=True)) | dimensions).items():
        data[name] = values
    losses += write_records(data, shape)
    with path.open("wb") as file:
        data.write(file, do_compress=path.suffix.lower() == ".laz")
    return losses


def _new_header(source: dict[str, Any], flat: columns.Columns) -> laspy.LasHeader:
    point_format = source.get("point_format", 6)
    if "red" in flat:
        point_format = _WITH_COLOUR.get(point_format, point_format)
    header = laspy.LasHeader(
        point_format=point_format, version=max(source.get("version", "1.4"), "1.2")
    )
    header.generating_software = f"Deform Studio {__version__}"
    header.system_identifier = source.get("system_identifier", header.system_identifier)
    header.uuid = UUID(source["project_id"]) if "project_id" in source else header.uuid
    header.file_source_id = source.get("file_source_id", 0)
    header.global_encoding.value = source.get("global_encoding", 0) & _GPS_TIME_BIT
    return header


def _choose_grid(
    shape: Shape, source: dict[str, Any]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Scales, offsets, the points in steps, and the rounding error (0 if only float64's own).

    The source's grid if the points are still on it, else the coarsest decimal one that they are
    on, else the finest that spans them.
    """
    noise = 4 * np.spacing(np.abs(shape.bounds).max())
    grids = _decimal_grids(shape, noise)
    if source:
        grids.insert(0, (np.array(source["scales"]), np.array(source["offsets"])))

    def snap(points: np.ndarray, grid: tuple[np.ndarray, ...]) -> tuple[np.ndarray, float]:
        scales, offsets = grid
        steps = np.clip(np.rint((points - offsets) / scales), -_MOST_STEPS, _MOST_STEPS)
        error = float(np.abs(steps * scales + offsets - points).max())
        return steps.astype(np.int32), error if error > noise else 0.0

    for grid in grids:
        if grid is grids[-1] or not snap(shape.points[:1000], grid)[1]:
            steps, error = snap(shape.points, grid)
            if not error:
                break
    return *grid, steps, error


def _decimal_grids(shape: Shape, noise: float) -> list[tuple[np.ndarray, np.ndarray]]:
    """The scales and offsets that span the shape, from coarse to fine."""
    low, high = shape.bounds
    if np.abs([low, high]).max() > 1e300:  # sums of them would overflow
        raise InputError("LAS cannot hold coordinates beyond 1e300. Save it as PLY instead.")
    # Degrees need a far finer grid than heights do, so there each axis has its own.
    in_degrees = is_geographic(shape)
    extent = high - low if in_degrees else np.full(3, (high - low).max())
    unit = 10.0 ** np.floor(np.log10(np.where(extent > 0, extent, 1)))
    centre = np.round((low + high) / 2 / unit) * unit
    reach = np.abs([low - centre, high - centre]).max(axis=0 if in_degrees else None)
    reach = np.maximum(reach, max(noise * _MOST_STEPS / 4, 1e-290))
    finest = np.ceil(np.log10(reach / _MOST_STEPS)).astype(int)
    coarsest = np.maximum((-7, -7, -2) if in_degrees else (-2, -2, -2), finest)
    steps = range((coarsest - finest).max() + 1)
    powers = (np.maximum(coarsest - step, finest) for step in steps)
    return [(np.array([float(f"1e{power}") for power in each]), centre) for each in powers]


def _place_fields(
    header: laspy.LasHeader, flat: columns.Columns, losses: list[str]
) -> columns.Columns:
    """Put each column in the standard dimension of its name if it fits, else in an extra one."""
    standard = {dimension.name: dimension for dimension in header.point_format.dimensions}
    placed, extras, lost = {}, list[laspy.ExtraBytesParams](), []
    for name, values in flat.items():
        if name in standard and _fits(values, standard[name]):
            placed[name] = values.astype(standard[name].dtype or np.uint8)
            continue
        if name in standard:
            losses.append(f"Wrote {name} as an extra dimension: its values do not fit LAS's own.")
        label = columns.ESCAPE + name if name in standard or _is_laspys(name) else name
        if ":" in label:  # laspy writes through a buffer, whose field names cannot have one
            label = label.replace(":", "_")
            while label in flat or label in placed:
                label += "_"
            losses.append(f"Wrote {name} as {label}: a LAS name cannot have a colon.")
        if len(label.encode()) > _LONGEST_NAME or len(extras) == _MOST_EXTRAS:
            lost.append(name)
        else:
            placed[label] = values
            extras.append(laspy.ExtraBytesParams(label, values.dtype))
    if extras:
        header.add_extra_dims(extras)
    losses += left_out(lost, f"LAS holds {_MOST_EXTRAS} extra names of {_LONGEST_NAME} bytes")
    return placed


def _is_laspys(name: str) -> bool:
    """Whether laspy would take this for one of its packed fields or older spellings."""
    packed = ("bit_fields", "raw_classification", "classification_flags")
    return name in packed or name in laspy.point.dims.OLD_LASPY_NAMES


def _fits(values: np.ndarray, dimension: Any) -> bool:
    if dimension.kind == laspy.DimensionKind.FloatingPoint:
        return np.can_cast(values.dtype, dimension.dtype)
    inside = dimension.min <= values.min() and values.max() <= dimension.max
    return bool(inside and (values.dtype.kind != "f" or (values == np.rint(values)).all()))
