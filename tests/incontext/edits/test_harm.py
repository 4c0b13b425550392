"""Frames, coordinate systems and degenerate shapes: an edit does what it says, and no more."""

import numpy as np
import pytest

import deform_studio as ds
from benchmarks.edit_suite import Materials
from deform_studio.geometry.procedural import make_shape
from deform_studio.geometry.procedural.street import GROUND
from deform_studio.geometry.sampling import sample_surface
from deform_studio.incontext import gallery

SURVEY = np.array([639_900.0, 4_851_000.0, 85.0])


def test_a_small_crop_shares_the_frame_of_its_scan(model, street):
    scan = street[0].points
    crop = scan[np.linalg.norm(scan[:, :2], axis=1) < 3]
    answer = model.apply(crop, crop + np.array([1, 0, 0]), scan)
    assert (answer.frame, answer.summary) == ("shared", "Shifts by 1.")
    np.testing.assert_allclose(answer.shape.points - scan, [[1, 0, 0]] * len(scan), atol=1e-9)


def test_the_summary_states_the_shift_that_was_applied(model):
    prompt = sample_surface(make_shape("blob", 1), 500).points
    answer = model.apply(prompt, prompt + np.array([0.1, 0, 0]), 30 * prompt + SURVEY)
    assert answer.summary == "Shifts by 3."
    assert answer.report == "Moved 500 points by 3."


@pytest.mark.parametrize("task", ["move", "bend", "thin"])
def test_a_row_of_zeros_in_a_survey_changes_nothing(model, street, task):
    scan = street[0].points + SURVEY
    plain, spoilt = (ds.apply_task(task, p, model=model) for p in (scan, np.r_[scan, [[0, 0, 0]]]))
    count = len(plain.shape.points)
    assert abs(len(spoilt.shape.points) - count) <= 1
    if task != "thin":
        np.testing.assert_allclose(spoilt.shape.points[:count], plain.shape.points, atol=1e-6)


def test_a_wall_pressed_flat_does_not_collapse_its_room(model):
    wavy, flat, wall = Materials(1).room()
    for after in (flat[wall], (wavy[wall] + flat[wall]) / 2):
        answer = model.predict(wavy[wall], after, wavy)
        assert np.abs(answer.points - wavy).max() < 0.06


def test_a_scaled_survey_loses_its_coordinate_system_and_a_shifted_one_keeps_it(model, street):
    metadata = {"coordinate_system": "EPSG:2992", "unit": "ft"}
    scan = ds.Cloud(street[0].points + SURVEY, metadata=metadata)
    crop = scan.points[street[2]]
    scaled, shifted = (model.predict(crop, after, scan) for after in (crop * 0.3048, crop + 2))
    np.testing.assert_allclose(scaled.points, scan.points * 0.3048, atol=1e-5)
    assert not scaled.metadata.keys() & metadata.keys()
    assert "coordinate system" in scaled.notes[0]
    assert shifted.metadata == metadata


def test_degrees_are_worked_on_in_metres_and_come_back_as_degrees(model, street):
    scan, classes, west = street
    degrees = scan.points / [78_850, 111_130, 1] + [9, 45, 200]
    tile = ds.Cloud(degrees, metadata={"coordinate_system": "EPSG:4326"})
    answer = model.apply(tile.take(west), tile.take(west & (classes != GROUND)), tile.take(~west))
    assert np.array_equal(answer.shape.points, degrees[~west][answer.source])
    assert answer.shape.metadata == tile.metadata
    kept = np.isin(np.arange((~west).sum()), answer.source)
    assert np.mean(kept == (classes[~west] != GROUND)) > 0.97


@pytest.mark.parametrize("unit", ["m", "ft"])
def test_the_ready_prompt_removes_the_ground_of_another_street(model, street, unit):
    scan, classes, _ = street
    scan = ds.Cloud(scan.points / {"m": 1, "ft": 0.3048}[unit], metadata={"unit": unit})
    answer = ds.apply_task("ground", scan, model=model)
    assert np.mean(np.isin(np.arange(len(classes)), answer.deleted) == (classes == GROUND)) > 0.97
    assert answer.explanation.trusted


def test_new_points_are_marked_and_name_their_parents(model):
    cloud = sample_surface(make_shape("blob", 1), 400)
    answer = ds.apply_task("densify", cloud, 0, model=model)
    assert np.array_equal(answer.shape.points[:400], cloud.points)
    assert np.array_equal(answer.shape.fields["synthetic"], np.arange(800) >= 400)
    assert np.array_equal(answer.shape.fields["part"], cloud.fields["part"][answer.source])
    assert "Added 400 points" in answer.report


def test_denoising_fits_normals_again(model):
    random = np.random.default_rng(0)
    true = random.normal(size=(3000, 3))
    true /= np.linalg.norm(true, axis=1, keepdims=True)
    noisy = ds.Cloud(
        true + random.normal(0, 0.02, true.shape),
        fields={"normal": true + random.normal(0, 0.3, true.shape)},
    )
    clean = ds.denoise(noisy, model=model)
    normals = clean.fields["normal"] / np.linalg.norm(clean.fields["normal"], axis=1, keepdims=True)
    assert np.median(np.einsum("ij,ij->i", normals, clean.points)) > 0.99


def test_a_mesh_keeps_its_faces_under_an_offset(model):
    prompt, mesh = sample_surface(make_shape("blob", 1), 4000), make_shape("blob", 2)
    after = prompt.points + 0.02 * prompt.fields["normal"]
    answer = model.predict(prompt.points, after, mesh, "shared")
    assert np.array_equal(answer.faces, mesh.faces)
    np.testing.assert_allclose(np.linalg.norm(answer.points - mesh.points, axis=1), 0.02, rtol=0.03)


def test_a_wall_thinner_than_the_point_spacing_is_not_offset(model):
    prompt, vase = (sample_surface(make_shape(name, 101), 5000) for name in ("blob", "vase"))
    with pytest.raises(ds.InputError, match="unlike"):
        model.predict(prompt.points, prompt.points + 0.02 * prompt.fields["normal"], vase.points)


def test_two_returns_in_one_place_are_no_change_of_their_fields(model, street):
    scan, classes, west = street
    rows = np.r_[np.arange(len(classes)), np.arange(0, len(classes), 100)]
    intensity = np.random.default_rng(0).integers(0, 1000, len(rows))
    scan = scan.with_fields(classification=classes).take(rows).with_fields(intensity=intensity)
    kept, west = classes[rows] != GROUND, west[rows]
    answer = model.predict(scan.take(west), scan.take(west & kept), scan)
    assert np.array_equal(answer.fields["intensity"], intensity[kept])


def test_inverting_two_colours_inverts_all(model, street):
    scan, classes, west = street
    colours = np.random.default_rng(0).integers(0, 256, (len(west), 3), dtype=np.uint8)
    colours[west] = np.where(classes[west, None] == GROUND, [0, 255, 0], [255, 0, 0])
    before, after = (scan.with_fields(colour=each) for each in (colours, 255 - colours))
    answer = model.predict(before.take(west), after.take(west), before)
    assert np.array_equal(answer.fields["colour"], 255 - colours)


def test_an_after_that_a_file_rounded_is_still_the_befores_own_points(model, street):
    scan, classes, west = street
    kept = classes != GROUND
    scan = scan.with_fields(classification=classes, intensity=np.arange(len(kept)) % 251)
    after = scan.take(west & kept)
    after = after.with_points((after.points / 0.05).round() * 0.05)
    assert np.array_equal(model.predict(scan.take(west), after, scan).points, scan.points[kept])


def test_deleting_some_of_one_kind_is_not_taken_for_thinning_all(model, street):
    scan, classes, west = street
    kept = (classes != GROUND) | (np.random.default_rng(0).random(len(west)) < 0.65)
    with pytest.raises(ds.InputError, match="prompt"):
        model.predict(scan.take(west), scan.take(west & kept), scan)


DEGENERATE = {
    "one point": np.ones((1, 3)),
    "equal points": np.ones((60, 3)),
    "a line": np.linspace((0, 0, 0), (1, 2, 3), 60),
    "a flat grid": np.mgrid[:8, :8, :1].reshape(3, -1).T * 1.0,
}


def answered_or_refused(ask):
    try:
        answer = ask()
    except ds.InputError as error:
        assert len(str(error)) > 20
    else:
        assert len(answer.source) == len(answer.start) == len(answer.shape.points)
        assert 0 <= answer.explanation.fidelity <= 1


@pytest.mark.parametrize("name", DEGENERATE)
def test_a_degenerate_prompt_gets_an_answer_or_a_message(model, name):
    points, ball = DEGENERATE[name], sample_surface(make_shape("blob", 1), 200).points
    numbers = np.arange(len(points))
    afters = [points + 1, points[::2], points[: len(points) // 2 + 1], np.r_[points, points + 0.01]]
    afters += [points + np.sin(7 * numbers)[:, None] / 9, ball]
    afters += [ds.Cloud(points, fields={"part": numbers // 30, "heat": np.sqrt(numbers)})]
    for after in afters:
        answered_or_refused(lambda after=after: model.apply(points, after, ball, force=True))
    answered_or_refused(lambda: model.apply(ball, points, ball, force=True))


@pytest.mark.parametrize("name", DEGENERATE)
def test_a_degenerate_query_gets_an_answer_or_a_message(model, name):
    points, cloud = DEGENERATE[name], sample_surface(make_shape("blob", 1), 1500)
    ball, top = cloud.points, cloud.points[:, 2] > 0.2
    prompts = [(ball, ball[~top]), (ball, ball + 0.02 * cloud.fields["normal"])]
    prompts += [(ball[np.linalg.norm(ball - ball[0], axis=1) > 0.12], ball)]
    prompts += [(ball, ds.Cloud(ball, fields={"part": top * 1}))]
    for prompt in prompts:
        answered_or_refused(lambda prompt=prompt: model.apply(*prompt, points, force=True))
    for task in set(gallery.TASKS) - {"ground"}:
        answered_or_refused(lambda task=task: ds.apply_task(task, points, model=model))


def test_colours_typed_as_plain_integers_are_changed_like_bytes(model):
    random = np.random.default_rng(0)
    points, colours = random.random((2, 300, 3)), random.integers(0, 256, (2, 300, 3))
    before, query = (ds.Cloud(points[i], fields={"colour": colours[i]}) for i in (0, 1))
    answer = model.predict(before, before.with_fields(colour=255 - colours[0]), query)
    np.testing.assert_array_equal(answer.fields["colour"], 255 - colours[1])
