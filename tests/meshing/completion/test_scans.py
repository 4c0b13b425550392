"""From a scan on a tilted table to a solid, and the tools on the way."""

import numpy as np
import pytest
import trimesh
from matplotlib.path import Path

import deform_studio as ds
from benchmarks.scans import TILT, sag, simulated_scan, upright
from deform_studio.geometry.editing.cropping import inside_outline
from deform_studio.geometry.sampling import sample_surface


def test_a_box_is_levelled_on_its_table_and_closed_there(surface, block):
    scan = simulated_scan(surface(block((0, 0, 0), (2, 1, 0.6))), 120_000)
    assert ds.find_table(scan).normal @ TILT.apply((0, 0, 1)) > np.cos(np.radians(0.05))
    box = ds.remove_table(scan.with_fields(row=np.arange(120_000)))
    assert box.fields["row"].max() < 60_000
    assert len(box.points) > 58_000

    solid = ds.tetrahedralize(box, "coarse")
    assert solid.volume == pytest.approx(1.2, rel=0.015)
    assert solid.bounds[0][2] == pytest.approx(0, abs=0.015)
    assert solid.points[solid.fields["invented"], 2].max() < 0.02
    assert solid.metadata["invented_share"] == pytest.approx(2 / 7.6, abs=0.04)
    assert solid.metadata["filled_hollows"] == 0


def test_a_ring_gets_a_round_underside_and_keeps_its_opening(surface, skin_of):
    ring = trimesh.creation.torus(1, 0.3, 64, 32)
    solid = ds.tetrahedralize(ds.remove_table(simulated_scan(surface(ring), 120_000)), "coarse")
    assert solid.volume == pytest.approx(ring.volume, rel=0.03)
    assert skin_of(solid).euler_number == 0


def test_a_slab_on_a_post_is_not_filled_down_to_the_table(surface, block):
    stool = trimesh.boolean.union(
        [block((-1, -1, 1), (1, 1, 1.4)), block((-0.3, -0.3, 0), (0.3, 0.3, 1.2))]
    )
    solid = ds.tetrahedralize(ds.remove_table(simulated_scan(surface(stool), 120_000)), "coarse")
    assert solid.volume == pytest.approx(stool.volume, rel=0.05)


def test_a_ball_seen_only_from_above_is_carried_on_down_to_the_table(surface):
    ball = trimesh.creation.icosphere(4)
    scan = ds.remove_table(simulated_scan(surface(ball), 80_000, "from-60"))
    assert ds.tetrahedralize(scan, "coarse").volume == pytest.approx(ball.volume, rel=0.03)


def test_a_cow_has_its_volume_and_its_sag(shared):
    pytest.importorskip("sfepy")
    spot = upright("spot.obj")
    solid = ds.tetrahedralize(ds.remove_table(simulated_scan(spot, 200_000, "from-30", seed=3)))
    assert solid.volume == pytest.approx(0.67973, rel=0.03)
    assert sag(solid) == pytest.approx(sag(ds.tetrahedralize(spot)), rel=0.1)


@pytest.mark.parametrize(("up", "axis", "sign"), [("y", 1, 1), ("x-", 0, -1)])
def test_an_open_underside_is_closed_along_any_axis(surface, block, up, axis, sign):
    cloud = sample_surface(surface(block((-1, -1, -1), (1, 1, 1))), 20_000)
    closed = ds.close_underside(cloud.take(sign * cloud.points[:, axis] > -0.999), up)
    invented = closed.points[closed.fields["invented"]]
    assert np.median(invented[:, axis]) == pytest.approx(-sign, abs=0.01)
    assert np.ptp(np.delete(invented, axis, axis=1), axis=0).min() > 1.8


def test_neither_a_flat_face_nor_a_larger_wall_is_taken_for_the_table(surface, block):
    box = sample_surface(surface(block((0, 0, 0), (1, 1, 1))), 10_000).points
    with pytest.raises(ds.InputError, match="Found no table"):
        ds.remove_table(box)
    random = np.random.default_rng(0)
    floor = random.uniform((-1, -1, 0), (2, 2, 0), (6000, 3))
    wall = random.uniform((-1, 2, 0), (2, 2, 3), (20_000, 3))
    scene = np.vstack([box, floor, wall])
    assert ds.find_table(scene, near=(-0.5, -0.5, 0)).normal == pytest.approx((0, 0, 1), abs=1e-3)
    assert ds.find_table(scene).normal == pytest.approx((0, 0, 1), abs=1e-3)
    assert np.ptp(ds.remove_table(scene).points, axis=0) == pytest.approx(1, abs=0.02)
    with pytest.raises(ds.InputError, match="Nothing stands"):
        ds.remove_table(floor)


def test_a_meshed_scan_stays_a_mesh(surface, block):
    table = ds.Surface([(-2, -2, 0), (3, -2, 0), (3, 3, 0), (-2, 3, 0)], [(0, 1, 2), (0, 2, 3)])
    ball = trimesh.creation.icosphere(3).apply_translation((0, 0, 1))
    scene = surface(trimesh.Trimesh(table.points, table.faces), ball)
    kept = ds.remove_table(scene.with_points(TILT.apply(scene.points)))
    assert isinstance(kept, ds.Surface)
    assert len(kept.faces) > 0.98 * len(ball.faces)
    assert kept.bounds[1][2] == pytest.approx(2, abs=0.01)


def test_a_lasso_agrees_with_matplotlib():
    random = np.random.default_rng(0)
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    star = random.uniform(0.3, 1, (40, 1)) * np.c_[np.cos(angles), np.sin(angles)]
    points = random.uniform(-1, 1, (5000, 3))
    inside = Path(star).contains_points(points[:, [0, 2]])
    np.testing.assert_array_equal(ds.crop_lasso(points, star, "y").points, points[inside])
    np.testing.assert_array_equal(
        inside_outline(points[:, [0, 2]], np.r_[star, star][::-1]), inside
    )


def test_cropping_keeps_fields_and_refuses_to_leave_nothing():
    cloud = ds.Cloud(np.linspace((0, 0, 0), (9, 0, 0), 10), fields={"part": np.arange(10)})
    low, high = (2, -np.inf, -1), (4, np.inf, 1)
    assert ds.crop_box(cloud, high, low).fields["part"].tolist() == [2, 3, 4]
    assert len(ds.crop_box(cloud, low, high, keep_inside=False).points) == 7
    with pytest.raises(ds.InputError, match="would leave nothing"):
        ds.crop_box(cloud, (20, 0, 0), (30, 1, 1))
    with pytest.raises(ds.InputError, match="three numbers each"):
        ds.crop_box(cloud, (0, 0), (1, 1, 1))


def test_strays_go_and_a_second_object_stays(surface, block):
    pair = surface(block((0, 0, 0), (1, 1, 1)), block((2, 0, 0), (2.4, 0.4, 0.4)))
    cloud = sample_surface(pair, 20_000).points
    strays = np.random.default_rng(0).uniform((-3, -3, 1.5), (5, 5, 5), (200, 3))
    cleaned = ds.delete_strays(np.vstack([cloud, strays]))
    assert cleaned.bounds[1] == pytest.approx((2.4, 1, 1))
    assert len(cleaned.points) > 19_980
    assert ds.largest_piece(cleaned).bounds[1] == pytest.approx((1, 1, 1))


def test_scaling_sets_a_length_and_its_unit():
    cloud = ds.Cloud([(0, 0, 0), (3, 4, 0)], metadata={"unit": "m", "coordinate_system": "UTM"})
    scaled = ds.scale_to_length(cloud, *cloud.points, 100, "mm")
    assert (scaled.diagonal, scaled.metadata) == (pytest.approx(100), {"unit": "mm"})
    with pytest.raises(ds.InputError, match="are the same"):
        ds.scale_to_length(cloud, (1, 1, 1), (1, 1, 1), 100)


def test_scaling_keeps_names_and_print_settings():
    facts = {"part_names": {"0": "leg"}, "print_settings": {"infill": 0.3}}
    cloud = ds.Cloud([(0, 0, 0), (3, 4, 0)], metadata=facts | {"rms": 0.1})
    assert ds.scale_to_length(cloud, *cloud.points, 100).metadata == facts


def test_a_hollow_that_was_not_seen_is_recorded(surface):
    outline = [(0, 0), (1, 0), (1, 2), (0.4, 2.5), (0.4, 3), (0.3, 3), (0.3, 2.45), (0.9, 1.95)]
    vase = surface(trimesh.creation.revolve([*outline, (0.9, 0.1), (0, 0.1)]))
    cloud = sample_surface(vase, 50_000)
    inward = (cloud.fields["normal"] * cloud.points)[:, :2].sum(axis=1) < 1e-9
    seen = cloud.take(~inward | (cloud.points[:, 2] > 2.7))
    solid = ds.tetrahedralize(ds.close_underside(seen), "coarse")
    assert solid.metadata["filled_hollows"] == 1
    assert any("could not be seen into" in note for note in solid.notes)


def test_the_unit_of_a_known_length_is_stored_in_its_usual_spelling():
    ends = np.eye(3)[:2]
    assert ds.scale_to_length(ends, *ends, 4, "Inches").metadata == {"unit": "in"}
    with pytest.raises(ds.InputError, match="not a length unit"):
        ds.scale_to_length(ends, *ends, 4, "kg")
