"""LAS's variable-length records (VLRs): the coordinate system, and whatever else a file brings.

`metadata["las"]` keeps them, with the header's settings, so that they can be written back.
"""

import base64
import struct
from dataclasses import replace
from typing import Any

import laspy
from laspy.vlrs.geotiff import create_geotiff_projection_vlrs
from laspy.vlrs.vlrlist import VLRList

from deform_studio.formats.contents import RECORD, Contents, record_of
from deform_studio.geometry import georeference
from deform_studio.geometry.georeference import SYSTEM, VERTICAL_UNIT
from deform_studio.geometry.shapes import Shape
from deform_studio.geometry.units import UNIT

_PROJECTION, _WKT, _GEO_KEYS = "LASF_Projection", 2112, 34735
# GeoTIFF's keys, and its codes for units.
_MODEL, _GEOGRAPHIC, _PROJECTED, _VERTICAL = 1024, 2048, 3072, 4096
_PLAN_UNIT, _HEIGHT_UNIT = 3076, 4099
_GEOGRAPHIC_MODEL, _USER_DEFINED = 2, 32767
_UNITS = {9001: "m", 9002: "ft", 9003: "ftUS"}
# These describe how the old file's points were stored, or repeat its coordinate system.
_STALE_USERS = ("laszip encoded", "copc", "liblas", "LAStools", _PROJECTION, RECORD)
_STALE_RECORDS = (("LASF_Spec", 4), ("LASF_Spec", 65535))  # extra bytes, waveforms
_LONGEST_VLR, _LONGEST_KEPT = 65_535, 1 << 20


def read_records(header: laspy.LasHeader, contents: Contents) -> None:
    """Put what the header and its records say into the metadata and notes of `contents`."""
    records = [*header.vlrs, *(header.evlrs or ())]
    projection = {r.record_id: r.record_data_bytes() for r in records if r.user_id == _PROJECTION}
    others = []
    for record in records:
        key = record.user_id, record.record_id
        if record.user_id in _STALE_USERS or key in _STALE_RECORDS:
            continue
        if len(data := record.record_data_bytes()) > _LONGEST_KEPT:
            contents.notes.append(f"Left out its record {key[0]} {key[1]}, which is over 1 MB.")
        else:
            others.append([*key, _as_ascii(record.description), base64.b64encode(data).decode()])
    contents.metadata = _system_and_units(projection)
    contents.metadata["las"] = {
        "version": str(header.version),
        "point_format": header.point_format.id,
        "scales": header.scales.tolist(),
        "offsets": header.offsets.tolist(),
        "global_encoding": header.global_encoding.value,
        "file_source_id": header.file_source_id,
        "system_identifier": _as_ascii(header.system_identifier),
        "project_id": str(header.uuid),
        "projection": {str(key): base64.b64encode(v).decode() for key, v in projection.items()},
        "records": others,
    }
    for record in records:
        if record.user_id == RECORD:
            contents.restore(record.record_data)


def write_records(data: laspy.LasData, shape: Shape) -> list[str]:
    """Store the coordinate system where other programs look for it, and our own facts as JSON."""
    header, source = data.header, shape.metadata.get("las", {})
    system = str(shape.metadata.get(SYSTEM) or "")
    projection = {int(key): base64.b64decode(v) for key, v in source.get("projection", {}).items()}
    if _system_and_units(projection).get(SYSTEM, "") != system:  # it is new, or was changed
        projection = _projection_records(system, wkt=header.point_format.id >= 6)
    records = [laspy.VLR(_PROJECTION, key, record_data=value) for key, value in projection.items()]
    for user, number, description, encoded in source.get("records", []):
        records.append(laspy.VLR(_as_ascii(user), number, description, base64.b64decode(encoded)))
    has_extended_records = header.version.minor >= 4
    if has_extended_records:
        header.global_encoding.wkt = _WKT in projection or header.point_format.id >= 6
    stated = _system_and_units(projection)
    rest = {k: v for k, v in shape.metadata.items() if k != "las" and (k, v) not in stated.items()}
    if projection:
        rest.pop(SYSTEM, None)
    if record := record_of(replace(shape, metadata=rest)):
        records.append(laspy.VLR(RECORD, 1, "Notes and metadata as JSON", record.encode()))
    header.vlrs.extend(r for r in records if len(r.record_data) <= _LONGEST_VLR)
    losses = []
    if long := [r for r in records if len(r.record_data) > _LONGEST_VLR]:
        if has_extended_records:
            data.evlrs = VLRList(long)
        else:
            losses.append("Left out the metadata: it is too long for this version of LAS.")
    if system and not projection:
        losses.append(f"Other programs will not find the coordinate system: {system} is unknown.")
    return losses


def _as_ascii(text: str | bytes) -> str:
    return (text if isinstance(text, bytes) else text.encode()).decode("ascii", "ignore")


def _system_and_units(projection: dict[int, bytes]) -> dict[str, Any]:
    directory = projection.get(_GEO_KEYS, b"")
    entries = struct.iter_unpack("<4H", directory[8 : len(directory) // 8 * 8])
    keys = {key: value for key, place, _, value in entries if place == 0}
    system = projection.get(_WKT, b"").decode(errors="replace").strip("\0'\" \n")
    if not system and keys:
        geographic = keys.get(_MODEL) == _GEOGRAPHIC_MODEL or not {_MODEL, _PROJECTED} & {*keys}
        code = keys.get(_GEOGRAPHIC if geographic else _PROJECTED, 0)
        unknown = "+proj=longlat" if keys.get(_MODEL) == _GEOGRAPHIC_MODEL else "user-defined"
        system = f"EPSG:{code}" if 0 < code < _USER_DEFINED else unknown
    if not system:
        return {}
    units = georeference.units_of_system(system)
    crs = georeference.parse_system(system)
    # A key for the unit overrides the system's own, as in state plane metres given in feet.
    plan = _UNITS.get(keys.get(_PLAN_UNIT, 0), units.get(UNIT))
    height = _UNITS.get(keys.get(_HEIGHT_UNIT, 0), units.get(VERTICAL_UNIT))
    datum = georeference.parse_system(f"EPSG:{keys[_VERTICAL]}") if _VERTICAL in keys else None
    if not height and datum and datum.is_vertical:
        height = georeference.unit_of_length(datum.axis_info[0].unit_conversion_factor)
    plan = None if crs and crs.is_geographic else plan
    return {SYSTEM: system, **georeference.unit_metadata(plan, height)}


def _projection_records(system: str, *, wkt: bool) -> dict[int, bytes]:
    """WKT 1 for the point formats of LAS 1.4, and GeoTIFF keys for the older ones if possible."""
    crs = georeference.parse_system(system) if system else None
    if crs and not wkt and not crs.is_compound and not crs.is_vertical and crs.to_epsg():
        return {r.record_id: r.record_data_bytes() for r in create_geotiff_projection_vlrs(crs)}
    if crs and "[" not in system:
        system = crs.to_wkt("WKT1_GDAL") or crs.to_wkt()
    return {_WKT: system.encode() + b"\0"} if "[" in system else {}
