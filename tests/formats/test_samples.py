"""The public sample files, against values obtained without this package."""

import json

import numpy as np
import pytest

import deform_studio as ds
from deform_studio.formats.summary import summarise
from deform_studio.geometry.shapes import TET_EDGES


def test_every_sample_matches_its_expected_values(shared):
    for name, expected in json.loads((shared / "files/expected.json").read_text()).items():
        found = summarise(shared / "files" / name)
        tolerance = 1e-6 * np.linalg.norm(np.subtract(expected["max"], expected["min"]))
        for key in ("points", "faces", "tets", "watertight"):
            assert found[key] == expected[key], (name, key)
        for key in ("min", "max"):
            assert found[key] == pytest.approx(expected[key], abs=tolerance, rel=0), (name, key)
        if expected["volume"]:
            assert found["volume"] == pytest.approx(expected["volume"], rel=1e-6), name


@pytest.mark.parametrize("name", ["beam_c3d10.inp", "quadratic_sphere_tet.msh"])
def test_mid_edge_nodes_are_in_vtk_order(shared, name):
    solid = ds.read(shared / "files" / name)
    ends = solid.points[solid.tets[:, TET_EDGES]]
    off_middle = np.linalg.norm(solid.points[solid.tets[:, 4:]] - ends.mean(axis=2), axis=-1)
    assert (off_middle < 0.1 * np.linalg.norm(ends[:, :, 0] - ends[:, :, 1], axis=-1)).all()


def test_fields_of_the_samples(shared):
    scanner = ds.read(shared / "files/scanner.pts")
    assert scanner.fields["intensity"][0] == -1035
    assert scanner.fields["colour"][0].tolist() == [97, 59, 38]
    beam = ds.read(shared / "files/beam_c3d10.inp")
    assert beam.fields["set_SUPPORT"].sum() == 9
    assert np.ptp(beam.points[beam.fields["set_SUPPORT"] == 1, 0]) == 0
    assert summarise(shared / "files/table_scene_organised.pcd")["dropped"] == 97_920


@pytest.mark.parametrize("name", ["warsaw_small.las", "autzen_trim.laz"])
def test_las_is_written_back_as_it_was(shared, tmp_path, name):
    import laspy

    assert ds.write(tmp_path / name, ds.read(shared / "files" / name)) == ()
    before, after = laspy.read(shared / "files" / name), laspy.read(tmp_path / name)
    assert after.point_format == before.point_format
    assert after.header.global_encoding.value == before.header.global_encoding.value
    for dimension in {*before.point_format.dimension_names} - {"red", "green", "blue"}:
        np.testing.assert_array_equal(after[dimension], before[dimension])
    np.testing.assert_array_equal(after.xyz, before.xyz)
    systems = [
        [record.record_data_bytes() for record in data.vlrs if record.user_id == "LASF_Projection"]
        for data in (before, after)
    ]
    assert systems[0] == systems[1] != []


def test_packs_open_without_their_padding(shared):
    path = shared / "shapes/dales_objects.npz"
    shapes, pack = ds.read_all(path), np.load(path)
    assert [len(shape.points) for shape in shapes] == pack["counts"].tolist()
    assert [shape.name for shape in shapes] == pack["names"].tolist()
    assert shapes[-1].metadata["class"] == pack["classes"][pack["labels"][-1]]
