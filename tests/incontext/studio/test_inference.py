"""Denoise and Densify with the shipped network: what they gain, and that they do no harm."""

import numpy as np
import pytest

import deform_studio as ds
from deform_studio.geometry.cloud.neighbours import nearest
from deform_studio.geometry.procedural import make_shape
from deform_studio.geometry.procedural.street import GROUND, TREE, WIRE, make_street
from deform_studio.geometry.sampling import sample_evenly, sample_surface
from deform_studio.incontext.ready import apply_task
from deform_studio.incontext.studio.inference import smoothing, transfer

UNSEEN = 10**8


def sphere(count, noise=0.0, seed=0):
    random = np.random.default_rng(seed)
    points = random.normal(size=(count, 3))
    return points / np.linalg.norm(points, axis=1)[:, None] + noise * random.normal(size=(count, 3))


def off_sphere(points):
    return np.abs(np.linalg.norm(points, axis=1) - 1)


def two_plates(count, noise):
    """At a right angle, in the planes x = 0 and z = 0."""
    random = np.random.default_rng(0)
    points = random.uniform(0, 1, (count, 3)) * [1.2, 0.8, 0]
    points[::2] = points[::2, [2, 1, 0]] * [1, 1, 0.6]
    return points + random.normal(0, noise, points.shape)


def off_plates(points):
    return np.abs(points[:, ::2]).min(1)


@pytest.mark.parametrize("kept", [0, 256])
def test_an_after_that_is_fog_is_not_taken_for_densifying(kept):
    chair = sample_evenly(make_shape("chair", UNSEEN), 1024).points
    fog = np.random.default_rng(0).uniform(chair.min(0), chair.max(0), (1024 - kept, 3))
    with pytest.raises(ds.InputError, match="does not invent"):
        ds.load_model().predict(chair[:256], np.vstack([chair[:kept], fog]), sphere(256))


def test_scanner_noise_and_a_fog_of_outliers_are_removed():
    query = sphere(8000, 0.02)
    query[:160] = np.random.default_rng(1).uniform(-2, 2, (160, 3))
    answer = apply_task("denoise", query)
    errors = off_sphere(answer.shape.points)
    assert errors.mean() < 0.22 * off_sphere(query[160:]).mean()
    assert errors.max() < 0.03
    assert np.sum(answer.deleted >= 160) < 8 and not answer.new.any()


def test_a_thick_fog_beside_a_thin_part_is_removed():
    query = two_plates(20_000, 0.008)
    query[:400] = np.random.default_rng(1).uniform(0, [1.2, 0.8, 0.7], (400, 3))
    assert np.sum(off_plates(ds.denoise(query).points) > 0.04) <= 2


def test_noise_far_wider_than_the_spacing_is_removed():
    query = sphere(50_000, 0.05)
    assert off_sphere(ds.denoise(query).points).mean() < 0.2 * off_sphere(query).mean()


@pytest.mark.parametrize("large", [False, True])
def test_a_street_keeps_its_wires_and_trees_and_loses_what_floats_above(large, monkeypatch):
    monkeypatch.setattr(smoothing, "_LARGE", 0 if large else 10**9)
    street, random = make_street(seed=3, size=40), np.random.default_rng(0)
    points = street.points + np.array([6e5, 5e6, 0])
    points[:, 2] += random.normal(0, 0.04, len(points))
    raised = random.choice(len(points), 40, replace=False)
    points[raised, 2] += random.uniform(40, 200, 40)
    classes = street.fields["classification"].copy()
    classes[raised] = 0

    answer = apply_task("denoise", points)
    assert set(raised) <= set(answer.deleted)
    assert len(answer.deleted) < 40 + 0.005 * len(points)
    assert (classes == WIRE).sum() > 20 and WIRE not in classes[answer.deleted]
    moves, kept = answer.shape.points - points[answer.source], classes[answer.source]
    lengths = np.linalg.norm(moves, axis=1)
    assert (lengths < nearest(points, points[answer.source], 9)[0][:, 8]).all()
    assert abs(moves[kept == WIRE, 2].mean()) < 0.02
    assert np.median(lengths[kept == TREE]) < 0.01 < np.median(lengths[kept == GROUND])


def test_a_clean_scan_loses_its_outliers_and_nothing_moves():
    points = two_plates(3000, 0)
    points[:30] += np.random.default_rng(0).uniform(2, 9, (30, 3))
    assert np.array_equal(ds.denoise(points).points, points[30:])


def test_a_prompt_that_keeps_the_count_refills_with_marked_points_and_their_new_fields():
    before, clean = sphere(2000, 0.01, 1), sphere(2000, 0, 1)
    before[:40] *= 1.8
    query = np.repeat(sphere(2500, 0.01), 2, axis=0)  # each point twice
    query[:60] *= np.repeat(np.linspace(1.5, 3, 30), 2)[:, None]
    answer = ds.load_model().predict(before, clean, ds.Cloud(query, fields={"was": query}))
    synthetic = answer.fields["synthetic"] == 1
    assert len(synthetic) == 5000 and synthetic[:60].all() and synthetic.sum() < 70
    assert off_sphere(answer.points).max() < 0.02
    assert np.linalg.norm(answer.points - answer.fields["was"], axis=1).max() < 0.2


def test_spacing_is_evened_out_only_where_the_prompt_shows_it():
    random, model = np.random.default_rng(0), ds.load_model()
    truth = sample_evenly(make_shape("blob", UNSEEN), 2000).points
    noise = 0.02 * np.abs(truth - truth.mean(0)).max()
    query, errors = truth + random.normal(0, noise, truth.shape), []
    for sample in (sample_surface, sample_evenly):
        after = sample(make_shape("blob", UNSEEN + 1), 2000).points
        before = after + random.normal(0, noise, after.shape)
        errors.append(ds.chamfer(model.predict(before, after, query, "own").points, truth))
    assert errors[1] < 0.9 * errors[0] < ds.chamfer(query, truth)


@pytest.mark.parametrize("noise", [0.001, 0.004])
def test_the_shortcuts_for_large_clouds_leave_no_more_noise_and_keep_edges(noise, monkeypatch):
    query = two_plates(24_000, noise)
    whole = ds.denoise(query).points
    monkeypatch.setattr(smoothing, "_LARGE", 0)
    quick = ds.denoise(query).points
    assert off_plates(quick).mean() < 0.9 * off_plates(whole).mean()
    at_edge = [off_plates(p[np.hypot(p[:, 0], p[:, 2]) < 0.03]).mean() for p in (quick, query)]
    assert at_edge[0] < 0.6 * at_edge[1]


def test_densify_leaves_measured_points_exactly_even_with_a_row_of_zeros():
    origin = np.array([6e5, 5e6, 100])
    query = np.vstack([two_plates(3000, 0) + origin, (0, 0, 0)])
    answer = ds.densify(query, 0)
    assert np.array_equal(answer.points[:3001], query)
    assert np.array_equal(answer.fields["synthetic"], np.arange(6002) >= 3001)
    new = answer.points[3001:] - origin
    assert off_plates(new).mean() < 1e-3 and off_plates(new).max() < 0.01  # the spacing is 0.03
    probes = two_plates(20_000, 0)[3000:]
    gaps = [np.square(nearest(p - origin, probes)[0]).mean() for p in (query, answer.points)]
    assert gaps[1] < 0.45 * gaps[0]  # twice as many random points give 0.5


@pytest.mark.parametrize("task", ["densify", "denoise"])
def test_tiles_leave_no_seams(task, monkeypatch):
    query, strength = sphere(3000, 0.02 * (task == "denoise")), 0.3 * (task == "denoise")
    whole = apply_task(task, query, strength).shape.points
    monkeypatch.setattr(transfer, "_TILE_POINTS", 900)
    tiled = apply_task(task, query, strength).shape.points
    assert not np.array_equal(tiled, whole)
    assert np.quantile(off_sphere(tiled), 0.99) < 1.3 * np.quantile(off_sphere(whole), 0.99)


@pytest.mark.parametrize("task", ["densify", "denoise"])
@pytest.mark.parametrize("count", [8, 9, 40, 400])
def test_a_line_stays_a_line(task, count):
    line = np.linspace((0, 0, 0), (1, 0, 0), count)
    assert np.abs(apply_task(task, line, 0.5).shape.points[:, 1:]).max() < 2 / count


def test_a_dense_noisy_scan_is_densified_no_noisier_than_it_is():
    query = sphere(60_000, 0.007)
    new = ds.densify(query, count=90_000).points[len(query) :]
    assert off_sphere(new).mean() < 0.92 * off_sphere(query).mean()
