"""LAS's coordinate systems, units, flags and records."""

import struct
from dataclasses import replace

import laspy
import numpy as np
import pyproj
import pytest
from laspy.vlrs.vlrlist import VLRList

import deform_studio as ds
from deform_studio.geometry.georeference import is_geographic, without_coordinate_system


def las_data(point_format=1, keys=None, system=None):
    data = laspy.create(
        point_format=point_format, file_version="1.4" if point_format > 5 else "1.2"
    )
    data.xyz = np.random.default_rng(0).random((50, 3)) * 40
    if keys:
        entries = [number for key, value in keys.items() for number in (key, 0, 1, value)]
        directory = struct.pack(f"<{4 + len(entries)}H", 1, 1, 0, len(keys), *entries)
        data.vlrs.append(laspy.VLR("LASF_Projection", 34735, record_data=directory))
    if system:
        data.header.add_crs(pyproj.CRS(system))
    return data


@pytest.mark.parametrize(
    ("options", "units"),
    [
        ({"keys": {1024: 1, 3072: 2263}}, ("ftUS", None)),
        ({"keys": {1024: 1, 3072: 32767, 3076: 9002}}, ("ft", None)),
        ({"keys": {1024: 1, 3072: 32767, 2048: 4269}}, (None, None)),
        ({"keys": {1024: 1, 3072: 26910, 4099: 9003}}, ("m", "ftUS")),
        ({"keys": {1024: 1, 3072: 2263, 4096: 5703}}, ("ftUS", "m")),
        ({"point_format": 6, "system": "EPSG:26910+6360"}, ("m", "ftUS")),
        ({"point_format": 6, "system": "EPSG:2154"}, ("m", None)),
    ],
)
def test_stated_units(tmp_path, options, units):
    las_data(**options).write(tmp_path / "a.las")
    cloud = ds.read(tmp_path / "a.las")
    assert (cloud.metadata.get("unit"), cloud.metadata.get("vertical_unit")) == units
    assert not is_geographic(cloud)


@pytest.mark.parametrize("keys", [{1024: 2, 2048: 4326}, {1024: 2, 2048: 32767}])
def test_geographic_keys(tmp_path, keys):
    las_data(keys=keys).write(tmp_path / "a.las")
    assert is_geographic(ds.read(tmp_path / "a.las"))


@pytest.mark.parametrize("point_format", [1, 6])
def test_a_code_is_written_where_other_programs_look(tmp_path, point_format):
    las_data(point_format, system="EPSG:2263").write(tmp_path / "a.las")
    cloud = ds.read(tmp_path / "a.las")
    metadata = {"las": cloud.metadata["las"], "coordinate_system": "EPSG:25832"}
    ds.write(tmp_path / "b.las", replace(cloud, metadata=metadata))
    assert laspy.read(tmp_path / "b.las").header.parse_crs().to_epsg() == 25832
    ds.write(tmp_path / "c.las", without_coordinate_system(cloud))
    assert laspy.read(tmp_path / "c.las").header.parse_crs() is None
    assert "unit" not in ds.read(tmp_path / "c.las").metadata


def test_a_files_own_records_survive_converting(tmp_path):
    data = las_data(6)
    data.header.system_identifier = "rig"
    data.vlrs.append(laspy.VLR("survey", 9, "Job", b"abc"))
    data.evlrs = VLRList([laspy.VLR("trajectory", 1, record_data=b"x" * 900_000)])
    data.write(tmp_path / "a.las")
    ds.write(tmp_path / "b.ply", ds.read(tmp_path / "a.las"))
    assert ds.write(tmp_path / "c.laz", ds.read(tmp_path / "b.ply")) == ()
    back = laspy.read(tmp_path / "c.laz")
    found = {r.user_id: r.record_data_bytes() for r in (*back.vlrs, *back.evlrs)}
    assert (found["survey"], len(found["trajectory"])) == (b"abc", 900_000)
    assert back.header.system_identifier == "rig"
    assert "LAS record survey 9" in ds.write(tmp_path / "d.csv", ds.read(tmp_path / "a.las"))[0]


@pytest.mark.parametrize("point_format", [1, 6])
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float32])
def test_synthetic_is_lass_own_flag(tmp_path, point_format, dtype):
    data = las_data(point_format)
    data.classification, data.withheld = np.full(50, 2), np.arange(50) < 3
    data.write(tmp_path / "a.las")
    cloud, new = ds.read(tmp_path / "a.las"), np.arange(50) >= 40
    assert "3 points are flagged as withheld" in cloud.notes[0]
    assert ds.write(tmp_path / "b.las", cloud.with_fields(synthetic=new.astype(dtype))) == ()
    back = laspy.read(tmp_path / "b.las")
    assert (list(back.synthetic), set(back.classification)) == (list(new), {2})
    assert not list(back.point_format.extra_dimensions)
    assert (ds.read(tmp_path / "b.las").fields["synthetic"] == new).all()


def test_a_count_of_zero_is_read_only_if_the_points_are_all_there(tmp_path, opened):
    las_data().write(tmp_path / "a.las")
    data = bytearray((tmp_path / "a.las").read_bytes())
    data[107:111] = bytes(4)
    cloud = opened("b.las", data)
    assert len(cloud.points) == 50
    assert "counts no points" in cloud.notes[0]
    for cut in (3, 28 * 45):
        with pytest.raises(ds.InputError, match="counts no points"):
            opened("c.las", data[:-cut])


def test_coordinates_near_overflow_are_refused(tmp_path):
    with pytest.raises(ds.InputError, match="beyond 1e300"):
        ds.write(tmp_path / "far.las", ds.Cloud([[-1e308, 1.5, 2]]))


def test_a_field_with_a_colon_in_its_name_is_kept_under_another(tmp_path):
    cloud = ds.Cloud(np.eye(3), fields={"time:utc": np.arange(3.0), "time_utc": np.ones(3)})
    assert "Wrote time:utc as time_utc_" in ds.write(tmp_path / "a.las", cloud)[0]
    assert ds.read(tmp_path / "a.las").fields["time_utc_"].tolist() == [0, 1, 2]
