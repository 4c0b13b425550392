"""The shipped studio model on shapes that it was not trained on."""

import threading

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import deform_studio as ds
from deform_studio.geometry.cloud.neighbours import nearest
from deform_studio.geometry.distances import distances_to
from deform_studio.geometry.procedural import make_shape
from deform_studio.geometry.sampling import sample_evenly
from deform_studio.incontext import gallery
from deform_studio.runtime.errors import Cancelled
from deform_studio.runtime.progress import watch

UNSEEN = 10**8


@pytest.fixture(scope="module")
def model():
    return ds.load_model(device="cpu")


def sphere(count, noise=0.0, seed=0):
    random = np.random.default_rng(seed)
    points = random.normal(size=(count, 3))
    return points / np.linalg.norm(points, axis=1)[:, None] + noise * random.normal(size=(count, 3))


def off_sphere(points):
    return np.abs(np.linalg.norm(points, axis=1) - 1)


def ready(model, task, query, strength=None, **options):
    query = query if hasattr(query, "points") else ds.Cloud(query)
    strength = gallery.suggest_strength(task, query) if strength is None else strength
    prompt = gallery.make_prompt(task, strength)
    return model.predict(prompt.before, prompt.after, query, "own", **options)


def test_denoise_leaves_a_clean_cloud_exactly_alone(model):
    query = sample_evenly(make_shape("bracket", UNSEEN), 3000)
    assert np.array_equal(ready(model, "denoise", query).points, query.points)


def test_densifying_keeps_the_points_and_adds_even_ones_on_the_surface(model):
    query = sample_evenly(ds.Cloud(sphere(3000)), 400).points
    answer = ready(model, "densify", query, 1 / 3).points
    assert len(answer) == 1600
    assert np.abs(answer[:400] - query).max() < 0.005
    assert off_sphere(answer).mean() < 0.02 * np.sqrt(4 * np.pi / 400)  # of the spacing
    gaps = nearest(answer, answer, 2)[0][:, 1]
    assert np.mean(gaps < 0.3 * np.sqrt(4 * np.pi / 1600)) < 0.01  # a quarter of random points are


def test_new_points_go_where_the_cloud_is_thin(model):
    points = sphere(3000)
    query = points[(points[:, 2] > 0) | (np.arange(3000) % 4 == 0)]
    added = ready(model, "densify", query, 0).points[len(query) :]
    assert np.mean(added[:, 2] < 0) > 1.7 * np.mean(query[:, 2] < 0)


@pytest.mark.parametrize("task", ["densify", "denoise"])
def test_order_unit_and_position_make_no_difference(model, task):
    query, order = sphere(600, 0.03), np.random.default_rng(0).permutation(600)
    plain = ready(model, task, query, 0.4).points
    moved = ready(model, task, query[order] * 40 + 5e6, 0.4).points
    np.testing.assert_allclose((moved[:600] - 5e6) / 40, plain[:600][order], atol=2e-3)
    assert distances_to(plain, (moved - 5e6) / 40).mean() < 1e-4


def test_fields_follow_their_points(model):
    points = np.r_[sphere(500), sphere(500)[:20]]
    colours = np.where(points > 0, 255, 0).astype(np.uint8)
    query = ds.Cloud(points, fields={"colour": colours, "row": np.arange(520)}, metadata={"a": 1})
    answer = ready(model, "densify", query, 1 / 3)
    rows = answer.fields["row"]
    assert np.array_equal(rows[:520], np.arange(520))
    assert np.array_equal(answer.fields["colour"], colours[rows])
    assert np.linalg.norm(answer.points - points[rows], axis=1).max() < 0.5  # three spacings
    assert answer.metadata == {"a": 1}


@pytest.mark.parametrize("count", [50, 200, 333, 9001])
def test_count_is_exact(model, count):
    answer = ready(model, "densify", sphere(200), count=count)
    assert len(answer.points) == count
    assert off_sphere(answer.points).mean() < 0.02


def test_a_mesh_is_sampled_when_the_task_needs_a_cloud(model):
    answer = ready(model, "densify", make_shape("blob", UNSEEN), 0, count=2000)
    assert isinstance(answer, ds.Cloud)
    assert len(answer.points) == len(answer.fields["normal"]) == 2000


def test_a_prompt_of_two_scans_shows_denoising(model):
    before, after = sphere(3000, 0.03, 1) * [1, 2, 1], sphere(3300, 0, 2) * [1, 2, 1]
    query = sphere(2000, 0.03)
    answer = model.predict(before, after, query)
    assert len(answer.points) == 2000
    assert off_sphere(answer.points).mean() < 0.27 * off_sphere(query).mean()


def test_a_prompt_can_move_and_denoise_at_once(model):
    stretch = [1, 1.5, 0.7]
    before, after = sphere(2000, 0.03) * stretch, sphere(2000) * stretch + [0.5, 0, 0]
    answer = model.predict(before, after, sphere(2000, 0.03, 1), "shared")
    assert off_sphere(answer.points - [0.5, 0, 0]).mean() < 0.01


def test_labels_carry_to_another_shape_with_the_users_own_values(model):
    prompt, query = (sample_evenly(make_shape("chair", UNSEEN + n), 1500) for n in (0, 1))
    names = np.array(["seat", "back", "leg", "arm"])
    labelled = ds.Cloud(prompt.points, fields={"part": names[prompt.fields["part"]]})
    answer = model.predict(prompt.points, labelled, query.points * 1000 + 7)
    known = np.isin(query.fields["part"], prompt.fields["part"])
    copied = prompt.fields["part"][nearest(prompt.points, query.points)[1][:, 0]]
    right = np.mean((answer.fields["part"] == names[query.fields["part"]])[known])
    assert right > max(0.75, np.mean((copied == query.fields["part"])[known]))
    assert np.array_equal(answer.points, query.points * 1000 + 7)


@pytest.mark.parametrize("angles", [(90, 0, 0), (0, 0, 180), (50, -70, 20)])
def test_labels_carry_to_a_shape_that_faces_another_way(model, angles):
    prompt, query = (sample_evenly(make_shape("aeroplane", UNSEEN + n), 1024) for n in (0, 1))
    turned = Rotation.from_euler("xyz", angles, degrees=True).apply(query.points)
    plain, answer = (model.predict(prompt.points, prompt, q) for q in (query.points, turned))
    assert np.mean(answer.fields["part"] == plain.fields["part"]) > 0.85


def test_small_clouds_and_meshes_are_labelled(model):
    mesh = make_shape("chair", UNSEEN)
    prompt = sample_evenly(mesh, 300)
    answer = model.predict(prompt.points, prompt, ds.Surface(mesh.points, mesh.faces))
    assert np.array_equal(answer.faces, mesh.faces)
    assert np.mean(answer.fields["part"] == mesh.fields["part"]) > 0.7


@pytest.mark.parametrize(
    ("task", "words"), [("densify", "4× the points"), ("denoise", "noise"), ("move", "63°")]
)
def test_explain_names_the_task_and_reproduces_it(model, task, words):
    prompt = gallery.make_prompt(task, gallery.TASKS[task].default_strength)
    explanation = model.explain(prompt.before, prompt.after)
    assert words in explanation.summary
    assert explanation.fidelity > 0.7


@pytest.mark.parametrize("strength", [0.11, 0.14, 0.17])
@pytest.mark.parametrize("numbered", [True, False])
def test_slight_denoising_is_not_taken_for_a_change_of_fields(model, strength, numbered):
    prompt = gallery.make_prompt("denoise", strength)
    pair = [prompt.before, prompt.after]
    if not numbered:
        pair = [ds.Cloud(c.points, fields={"gain": c.fields["number"] * 7919 % 251}) for c in pair]
    explanation = model.explain(*pair)
    assert not explanation.refusal and "outliers" in explanation.summary


@pytest.mark.parametrize(
    ("query", "options", "cause"),
    [
        (np.zeros((100, 3)), {}, "1 distinct"),
        (np.zeros((5, 2)), {}, "The query must have shape"),
        (np.full((9, 3), np.nan), {}, "NaN"),
        (sphere(99), {"count": 0}, "count"),
        (sphere(99), {"count": 10**9}, "count"),
        (sphere(99), {"frame": "world"}, "frame"),
    ],
)
def test_bad_input_is_refused_with_its_cause(model, query, options, cause):
    with pytest.raises(ds.InputError, match=cause):
        model.predict(sphere(200), sphere(800), query, **options)


def test_a_prediction_can_be_cancelled(model):
    cancel = threading.Event()
    with watch(lambda *_: cancel.set(), cancel), pytest.raises(Cancelled):
        ready(model, "densify", sphere(500))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
def test_cuda_agrees_with_the_cpu(model):
    on_gpu = ds.load_model()
    assert on_gpu.network.device.type == "cuda"
    for task, count in (("densify", 200), ("densify", 2000), ("denoise", 20_000)):
        query = sphere(count, 0.01)
        ours, theirs = (ready(each, task, query, 0.5).points for each in (model, on_gpu))
        # Rounding can tip the choice between two proposals, which shifts the rows after them.
        assert np.quantile(distances_to(ours, theirs), 0.9) < 1e-4
    ours, theirs = (ready(each, "denoise", sphere(20_000, 0.04), 1) for each in (model, on_gpu))
    assert np.quantile(distances_to(ours.points, theirs.points), 0.9) < 1e-3
    chair = sample_evenly(make_shape("chair", UNSEEN), 1024)
    parts = [m.predict(chair.points, chair, chair.points).fields["part"] for m in (model, on_gpu)]
    assert np.mean(parts[0] == parts[1]) > 0.99
