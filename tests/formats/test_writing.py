"""What is written reads back the same, here and in other libraries, or the loss is told."""

from dataclasses import replace

import laspy
import meshio
import numpy as np
import pytest
import pyvista as pv
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

import deform_studio as ds

WITH_FIELDS = ["ply", "pcd", "xyz", "csv", "las", "laz", "npz", "vtu"]


@pytest.mark.parametrize("suffix", WITH_FIELDS)
def test_survey_cloud_reads_back_the_same(tmp_path, scan, suffix):
    path = tmp_path / f"Größe 点.{suffix.upper()}"
    assert ds.write(path, scan) == ()
    back = ds.read(path)
    assert_allclose(back.points, scan.points, rtol=0, atol=2e-9 if "la" in suffix else 0)
    assert back.fields.keys() == scan.fields.keys()
    for name, values in scan.fields.items():
        assert_array_equal(back.fields[name], values)
        assert back.fields[name].flags.writeable
    assert (back.name, back.fields["colour"].dtype) == ("Größe 点", np.uint8)


@pytest.mark.parametrize("suffix", WITH_FIELDS)
def test_awkward_fields_survive(tmp_path, suffix):
    fields = {
        "x": np.array([7.5, 8.5]),
        "red": np.array([1, 2]),
        "flag": np.array([True, False]),
        "intensity": np.array([-0.5, np.nan]),
        "big": np.array([2**40, -1]),
        "thin": np.array([0.1, 0.2], np.float32),
        "colour": np.array([[1, 300, 65535]] * 2, np.uint16),
        "höhe": np.array([[1.0, 2.0]] * 2),
    }
    ds.write(tmp_path / f"a.{suffix}", ds.Cloud(np.eye(2, 3), fields=fields))
    back = ds.read(tmp_path / f"a.{suffix}")
    assert_array_equal(back.points, np.eye(2, 3))
    for name, values in fields.items():
        assert_array_equal(back.fields[name].astype(values.dtype), values, name)


@pytest.mark.parametrize("suffix", ["ply", "obj", "stl", "vtu", "npz"])
def test_surface_reads_back_the_same(tmp_path, block, suffix):
    surface, path = block.boundary(), tmp_path / f"a.{suffix}"
    assert ds.write(path, surface) == ()
    back = ds.read(path)
    assert_array_equal(back.points[back.faces], surface.points[surface.faces])
    if suffix in ("ply", "obj", "stl"):
        assert trimesh.load_mesh(path).volume == pytest.approx(6)


def test_obj_keeps_colours_and_normals(tmp_path, scan):
    mesh = ds.Surface(scan.points, np.arange(300).reshape(-1, 3), fields=scan.fields)
    (loss,) = ds.write(tmp_path / "a.obj", mesh)
    assert "intensity, part, stress" in loss
    back = ds.read(tmp_path / "a.obj")
    assert_array_equal(back.points, scan.points)
    for name in ("colour", "normal"):
        assert_array_equal(back.fields[name], scan.fields[name])


@pytest.mark.parametrize("suffix", ["ply", "las", "vtu", "npz"])
def test_notes_and_metadata_are_kept(tmp_path, scan, suffix):
    facts = {"unit": "µm", "linear": False, "peak": np.float32(2), "long": "a  b " * 20_000}
    marked = replace(scan, notes=('Outside <linear> "theory".',), metadata=facts)
    ds.write(tmp_path / f"a.{suffix}", marked)
    back = ds.read(tmp_path / f"a.{suffix}")
    assert back.notes == marked.notes
    assert facts.items() <= back.metadata.items()


def test_vtu_opens_in_vtk_and_meshio(tmp_path):
    points = np.random.default_rng(0).random((10, 3))
    stress = np.arange(90.0).reshape(10, 3, 3)
    solid = ds.Solid(points, [range(10)], fields={"stress": stress}, notes=("Outside theory.",))
    ds.write(tmp_path / "a.vtu", replace(solid, metadata={"linear": False}))
    grid = pv.read(tmp_path / "a.vtu")
    assert grid.celltypes.tolist() == [pv.CellType.QUADRATIC_TETRA]
    assert_array_equal(grid["stress"], stress.reshape(10, 9))
    assert "Note: Outside theory." in grid.field_data
    assert grid.field_data["linear"] == 0
    assert_array_equal(meshio.read(tmp_path / "a.vtu").points, points)
    assert_array_equal(ds.read(tmp_path / "a.vtu").tets, solid.tets)


def test_las_off_its_grid_gets_a_finer_one_and_keeps_its_system(tmp_path, scan):
    system = 'PROJCS["Somewhere"]'
    ds.write(tmp_path / "a.las", replace(scan, metadata={"coordinate_system": system}))
    first = ds.read(tmp_path / "a.las")
    assert first.metadata["las"]["scales"] == [0.001] * 3
    moved = first.with_points((first.points - first.points[0]) * np.pi)
    (loss,) = ds.write(tmp_path / "b.laz", moved)
    assert "Rounded" in loss
    saved = laspy.read(tmp_path / "b.laz")
    assert_allclose(saved.xyz, moved.points, rtol=0, atol=1e-7)
    assert saved.vlrs.get("WktCoordinateSystemVlr")[0].string == system
    assert_array_equal(saved.red, scan.fields["colour"][:, 0].astype(int) * 257)
    assert_array_equal(saved.intensity, scan.fields["intensity"])


@pytest.mark.parametrize("point_format", range(11))
def test_every_las_point_format(tmp_path, point_format):
    data = laspy.create(point_format=point_format, file_version="1.4")
    data.add_extra_dim(laspy.ExtraBytesParams("echo", "u2", scales=[0.5], offsets=[0]))
    data.xyz = np.random.default_rng(0).random((70_000, 3)) * 100
    data.echo, data.withheld = np.full(70_000, 1.5), np.arange(70_000) == 69_999
    data.write(tmp_path / "a.laz")
    cloud = ds.read(tmp_path / "a.laz")
    assert {name: v.sum() for name, v in cloud.fields.items()} == {"withheld": 1, "echo": 105_000}
    ds.write(tmp_path / "b.las", cloud)
    assert_array_equal(laspy.read(tmp_path / "b.las").xyz, data.xyz)


@pytest.mark.parametrize("size", [0, 1e-9, 1, 1e9])
def test_las_fits_any_size(tmp_path, size):
    points = np.random.default_rng(0).random((20, 3)) * size
    ds.write(tmp_path / "a.las", points)
    assert_allclose(ds.read(tmp_path / "a.las").points, points, rtol=0, atol=1e-8 * size)


def test_stl_refuses_survey_coordinates_and_leaves_the_old_file(tmp_path, block):
    path = tmp_path / "a.stl"
    path.write_text("old")
    with pytest.raises(ds.InputError, match=r"a\.stl.*7 digits"):
        ds.write(path, block.with_points(block.points + 4_851_400.1), overwrite=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_losses_are_told(tmp_path, block, scan):
    assert "tetrahedra" in ds.write(tmp_path / "a.pcd", block)[0]
    assert "surface" in ds.write(tmp_path / "a.ply", block)[0]
    assert "colour" in ds.write(tmp_path / "a.npy", scan)[0]
    assert "Rounded" in ds.write(tmp_path / "a.stl", block.with_points(block.points / 3))[1]
    assert "word" in ds.write(tmp_path / "a.vtu", scan.with_fields(word=np.full(300, "a")))[0]
    placed = replace(scan, metadata={"coordinate_system": "EPSG:2180"})
    assert "coordinate system" in ds.write(tmp_path / "a.csv", placed)[0]


@pytest.mark.parametrize(
    ("name", "cause"), [("a.ply", "exists"), ("a.step", "one of .ply"), ("no/a.ply", "folder")]
)
def test_bad_destinations(tmp_path, scan, name, cause):
    (tmp_path / "a.ply").touch()
    with pytest.raises(ds.InputError, match=cause):
        ds.write(tmp_path / name, scan)


@pytest.mark.parametrize("suffix", ["ply", "obj"])
def test_a_negative_up_axis_reads_back_and_can_be_moved(tmp_path, suffix):
    path = tmp_path / f"hanging.{suffix}"
    ds.write(path, ds.Cloud(np.eye(3), metadata={"up_axis": "-y"}))
    back = ds.read(path)
    assert back.up == back.with_points(back.points + 1).up == "-y"
