import numpy as np
import pytest

from deform_studio.geometry.cloud.isolation import isolated_points
from deform_studio.geometry.cloud.neighbour_graph import NeighbourGraph


def floor(count, side, seed=0):
    return np.random.default_rng(seed).uniform(-side / 2, side / 2, (count, 3)) * (1, 1, 0)


def tripod_scan(low, high, noise, steps=(280, 140)):
    """The inside of a box from the origin, in equal steps of angle, with noise along each beam."""
    turn, tilt = np.mgrid[0 : 6.26 : steps[0] * 1j, -1.05 : 1.2 : steps[1] * 1j].reshape(2, -1)
    beams = np.c_[np.cos(tilt) * np.cos(turn), np.cos(tilt) * np.sin(turn), np.sin(tilt)] + 1e-9
    ranges = (np.where(beams > 0, high, low) / beams).min(1)
    return beams * np.random.default_rng(0).normal(ranges, noise)[:, None]


@pytest.mark.parametrize(
    ("low", "high", "noise", "steps"),
    [
        ((-1, -1.5, -1.2), (12, 4, 2.5), 0.003, (280, 140)),
        ((-1, -1.5, -1.2), (12, 4, 2.5), 0.03, (280, 140)),
        ((-1, -1.5, -1.2), (12, 4, 2.5), 0.003, (900, 48)),
        ((-1.5, -20, -1.4), (30, 10, 8), 0.01, (280, 140)),
    ],
)
def test_the_far_end_of_a_room_stays_when_the_scanner_stands_by_a_wall(low, high, noise, steps):
    scan = tripod_scan(low, high, noise, steps)
    found = isolated_points(np.vstack([(60, 0, 30), scan]))
    assert found[0] and found[1:][scan[:, 0] > 0.6 * high[0]].mean() < 0.05


def test_far_returns_stay_and_points_high_above_go():
    random = np.random.default_rng(0)
    ranges, angles = 2 / np.tan(random.uniform(0.03, 0.6, 9000)), random.uniform(0, 6.28, 9000)
    scan = np.c_[ranges * np.cos(angles), ranges * np.sin(angles), random.normal(0, 0.01, 9000)]
    scan[:90, 2] = random.uniform(20, 100, 90)
    found = isolated_points(scan)
    assert found[:90].mean() >= 0.95
    assert found[90:].mean() < 0.001


def test_a_sparse_wire_a_sparse_wall_and_foliage_stay():
    random = np.random.default_rng(0)
    along = np.arange(-14, 14, 1.5) + random.uniform(-0.4, 0.4, 19)
    wire = np.c_[along, 0 * along + 9, 8 + along**2 / 200]
    wall = floor(100, 13, 1)[:, [0, 2, 1]] + (0, -20, 7)
    crown = random.normal(0, 1, (3000, 3))
    crown = crown[np.linalg.norm(crown, axis=1) < 2] * 1.5 + (0, 0, 5)
    assert not isolated_points(np.vstack([wire, wall, crown, floor(12_000, 30)]))[:2000].any()


def test_a_point_over_a_surface_goes_unless_noise_explains_it():
    points = np.vstack([(0, 0, 3), floor(2500, 50)])
    assert np.flatnonzero(isolated_points(points)).tolist() == [0]
    assert not isolated_points(points, noise=1).any()


def test_a_fog_of_a_quarter_of_the_points_goes():
    fog = np.random.default_rng(1).uniform((-40, -40, 4), (40, 40, 80), (2000, 3))
    found = isolated_points(np.vstack([fog, floor(6000, 50)]))
    assert found[:2000].mean() > 0.98 and not found[2000:].any()


def test_a_raised_scan_line_is_no_wall():
    points = np.mgrid[:50, :50, :1].reshape(3, -1).T.astype(float)
    points[:30, 2] = np.random.default_rng(0).uniform(40, 200, 30)
    assert np.array_equal(isolated_points(points), np.arange(2500) < 30)


def test_copies_count_once():
    points = np.vstack([np.tile((0, 0, 99), (500, 1)), floor(900, 30)])
    assert np.array_equal(isolated_points(points), np.arange(1400) < 500)


@pytest.mark.parametrize(
    "points", [np.ones((1, 3)), np.ones((99, 3)), np.arange(297.0).reshape(99, 3)]
)
def test_degenerate_clouds_have_no_outliers(points):
    assert not isolated_points(points).any()


def test_a_graph_without_some_points_is_the_graph_of_the_rest():
    points, dropped = floor(500, 1), np.arange(500) % 37 == 0
    ours, fresh = NeighbourGraph.of(points).without(dropped), NeighbourGraph.of(points[~dropped])
    assert np.array_equal(ours.neighbours, fresh.neighbours)
    assert np.array_equal(ours.distances, fresh.distances)
