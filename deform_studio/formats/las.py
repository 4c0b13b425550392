"""LAS and LAZ, through laspy. `metadata["las"]` keeps what it takes to write them back."""

import base64
import struct
from pathlib import Path
from typing import Any

import laspy
import numpy as np

from deform_studio.formats import columns
from deform_studio.formats.contents import RECORD, Contents
from deform_studio.formats.limits import check_points
from deform_studio.formats.stream import cut_short
from deform_studio.geometry.shapes import Shape
from deform_studio.runtime.errors import InputError
from deform_studio.runtime.progress import report

PROJECTION, WKT = "LASF_Projection", 2112
_GEO_KEYS, _EPSG_KEYS = 34735, (3072, 2048)  # projected, else geographic
# Compressed points are unpacked on all cores, and plain ones are best kept in the cache.
_COMPRESSED_RUN, _PLAIN_RUN = 2_000_000, 32_768


def read(path: Path) -> list[Contents]:
    _check_tables(path)
    with laspy.open(path) as reader:
        header = reader.header
        count = check_points(header.point_count)
        needed = header.offset_to_point_data + count * header.point_format.size
        if not header.are_points_compressed and path.stat().st_size < needed:
            raise cut_short("points")
        if count == 0:
            return []
        contents = _read_points(reader)
    if header.are_points_compressed:
        contents.notes += _check_bounds(contents.points, header)
    records = [*header.vlrs, *(header.evlrs or ())]
    contents.metadata = _describe(header, [r for r in records if r.user_id == PROJECTION])
    for record in records:
        if record.user_id == RECORD:
            contents.restore(record.record_data)
    return [contents]


def write(path: Path, shape: Shape, suffix: str) -> list[str]:
    from deform_studio.formats.las_writing import write_las

    return write_las(path, shape, compress=suffix == ".laz")


def _check_tables(path: Path) -> None:
    """Refuse counts that the file cannot hold, which would hang laspy or abort its decompressor."""
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(375)
        if not head.startswith(b"LASF"):
            raise InputError("it is not a LAS file: it does not begin with 'LASF'.")
        if len(head) < (375 if head[25:26] >= b"\4" else 227):
            raise cut_short("header")
        start, records, point_format, _, count = struct.unpack_from("<IIBHI", head, 96)
        tail, tail_records = 0, 0
        if head[25] >= 4:
            tail, tail_records, count = struct.unpack_from("<QIQ", head, 235)
        check_points(count)
        if not 54 * records <= start <= size:
            raise cut_short("header")
        for _ in range(tail_records):
            file.seek(min(tail + 20, size))
            tail += 60 + int.from_bytes(file.read(8), "little")
            if tail > size:
                raise cut_short("points or closing records")
        if point_format & 0x80 and count:
            file.seek(start)
            table = int.from_bytes(file.read(8), "little", signed=True)
            if table == -1:  # written as a stream, with the table's place at the end
                file.seek(size - 8)
                table = int.from_bytes(file.read(8), "little", signed=True)
            if not start <= table <= size - 8:
                raise cut_short("points")
            file.seek(table + 4)
            if int.from_bytes(file.read(4), "little") > table - start:
                raise InputError("it is damaged: its table of compressed chunks is wrong.")


def _read_points(reader: laspy.LasReader) -> Contents:
    header, count = reader.header, reader.header.point_count
    points = np.empty((count, 3))
    names = [name for name in header.point_format.dimension_names if name not in ("X", "Y", "Z")]
    kept = {"red", "green", "blue", *header.point_format.extra_dimension_names}
    found: columns.Columns = {}
    done = 0
    for run in _runs(reader):
        rows = slice(done, done := done + len(run))
        report("Reading points", done / count)
        for axis, name in enumerate("XYZ"):
            points[rows, axis] = run.array[name] * header.scales[axis] + header.offsets[axis]
        for name in names:
            values = np.asarray(run[name])
            # LAS has room for many dimensions, and fills those not in use with zeros.
            if name not in found and (name in kept or values.any()):
                found[name] = np.zeros((count, *values.shape[1:]), values.dtype)
            if name in found:
                found[name][rows] = values
    if done < count:
        raise cut_short("points")
    fields = columns.gather_fields({name: found[name] for name in names if name in found})
    if "colour" in fields and not fields["colour"].any():
        del fields["colour"]
    return Contents(points, fields)


def _runs(reader: laspy.LasReader) -> Any:
    size = _COMPRESSED_RUN if reader.header.are_points_compressed else _PLAIN_RUN
    try:
        for run in reader.chunk_iterator(size):
            yield from (run[at : at + _PLAIN_RUN] for at in range(0, len(run), _PLAIN_RUN))
    except BaseException as error:
        # A panic in the decompressor is no Exception, and its class cannot be imported.
        if type(error).__name__ == "PanicException":
            raise InputError("it is damaged: its points cannot be unpacked.") from error
        raise


def _check_bounds(points: np.ndarray, header: laspy.LasHeader) -> list[str]:
    """LAZ has no checksum, but damage sends points far outside the box that the header gives."""
    low, high = np.array([(axis.min(), axis.max()) for axis in points.T]).T
    beyond = np.maximum(header.mins - low, high - header.maxs).max()
    size = np.linalg.norm(header.maxs - header.mins)
    if size == 0 or beyond <= 2 * header.scales.max():
        return []
    if beyond > size:
        raise InputError(f"it is damaged: points lie {beyond:.3g} outside its stated bounds.")
    return [f"Points lie {beyond:.3g} outside the file's stated bounds, so it may be damaged."]


def _describe(header: laspy.LasHeader, projection: list[Any]) -> dict[str, Any]:
    stored = {record.record_id: record.record_data_bytes() for record in projection}
    metadata: dict[str, Any] = {}
    if wkt := stored.get(WKT, b"").decode(errors="replace").strip("\0'\" \n"):
        metadata["coordinate_system"] = wkt
    elif len(stored.get(_GEO_KEYS, b"")) >= 16:
        entries = struct.iter_unpack("<4H", stored[_GEO_KEYS][8 : len(stored[_GEO_KEYS]) // 8 * 8])
        codes = {key: code for key, place, _, code in entries if place == 0}
        code = next((codes[key] for key in _EPSG_KEYS if key in codes), 0)
        metadata["coordinate_system"] = f"EPSG:{code}" if 0 < code < 32767 else "user-defined"
    metadata["las"] = {
        "version": str(header.version),
        "point_format": header.point_format.id,
        "scales": header.scales.tolist(),
        "offsets": header.offsets.tolist(),
        "global_encoding": header.global_encoding.value,
        "file_source_id": header.file_source_id,
        "projection": {str(key): base64.b64encode(data).decode() for key, data in stored.items()},
    }
    return metadata
