"""The shipped encoder, on shapes that it has not seen."""

from importlib.resources import files

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import deform_studio as ds
from deform_studio.cli.main import main
from deform_studio.geometry import procedural
from deform_studio.geometry.distances import distances_to
from deform_studio.geometry.procedural import make_shape
from deform_studio.geometry.sampling import sample_surface
from deform_studio.pretraining.decoding import compare_with_fem, distance_surface
from deform_studio.pretraining.evaluation.probes import LabelledFeatures, classify
from deform_studio.training.weights import read_weights, write_weights

FAMILIES = ("chair", "table", "mug", "aeroplane", "guitar", "car")


def cloud(family, count=2000, seed=0):
    return sample_surface(make_shape(family, 50_000 + seed), count, seed=count).points


@pytest.fixture(scope="module")
def examples(shipped):
    return LabelledFeatures(shipped.embed(map(cloud, FAMILIES), up="z"), np.array(FAMILIES))


def test_place_size_row_order_and_small_turns_do_not_matter(shipped, examples):
    chair = cloud("chair")
    turned = Rotation.from_euler("z", 27, degrees=True).apply(chair)
    surveyed = np.random.default_rng(0).permutation(chair) * 3 + (6e5, 5e6, 300)
    with_outlier = np.vstack([chair, [[40, 0, 0]]])
    lying = Rotation.from_euler("x", -90, degrees=True).apply(chair)
    same = [*shipped.embed([turned, surveyed, with_outlier], up="z"), *shipped.embed(lying, up="y")]
    assert np.array(same) @ examples.features[0] == pytest.approx(1, abs=0.01)
    assert shipped.embed(lying, up="z")[0] @ examples.features[0] < 0.3
    assert np.linalg.norm(examples.features, axis=1) == pytest.approx(1)


def test_any_heading_ignores_which_way_a_shape_faces(shipped):
    turns = [Rotation.from_euler("z", angle, degrees=True) for angle in (0, 127, 270)]
    features = shipped.embed([t.apply(cloud("chair")) for t in turns], up="z", any_heading=True)
    assert features @ features[0] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("count", [512, 100_000])
def test_the_number_of_points_matters_little(shipped, examples, count):
    similarity = shipped.embed([cloud(f, count) for f in FAMILIES], up="z") @ examples.features.T
    to_others = similarity[~np.eye(len(FAMILIES), dtype=bool)]
    assert similarity.diagonal().min() > to_others.max() + 0.4
    assert similarity.diagonal().mean() > 0.7


def test_a_shapes_features_do_not_depend_on_its_company(shipped):
    small, large = cloud("mug", 300), cloud("car", 3000)
    together = shipped.embed([small, large], up="z")
    np.testing.assert_allclose(together[:1], shipped.embed(small, up="z"), atol=1e-5)


def test_one_example_a_class_sorts_new_shapes(shipped, examples):
    others = [cloud(family, seed=seed) for family in FAMILIES for seed in (1, 2, 3)]
    found = classify(examples, shipped.embed(others, up="z"))
    assert (found == np.repeat(FAMILIES, 3)).mean() > 0.9  # chance is 0.17


@pytest.mark.filterwarnings("error")
def test_one_example_each_of_many_classes_gives_no_warning():
    assert classify(LabelledFeatures(np.eye(30), np.arange(30)), np.eye(30)[7:8]) == [7]


@pytest.mark.parametrize(
    ("clouds", "up", "words"),
    [
        ([], "z", "no shapes"),
        (np.ones((50, 3)), "z", "too few"),
        (np.ones((50, 2)), "z", r"\(N, 3\)"),
        ([np.eye(4, 3), np.full((9, 3), np.nan)], "z", "Cloud 2.*NaN"),
        (np.eye(4, 3), "up", "not a direction"),
        ("chair.ply", "z", "read_all"),
    ],
)
def test_bad_input_is_explained(shipped, clouds, up, words):
    with pytest.raises(ds.InputError, match=words):
        shipped.embed(clouds, up=up)


def test_another_models_weights_are_refused(tmp_path):
    write_weights(tmp_path / "other.safetensors", {"w": torch.ones(1)}, {"network": "studio"})
    with pytest.raises(ds.InputError, match="another model"):
        ds.load_encoder(tmp_path / "other.safetensors")


@pytest.mark.parametrize(
    "change", [{"widths": [10**5] * 3}, {"latent": "wide"}, {"latent": 767}, {"cells": None}]
)
def test_weights_that_misdescribe_their_network_are_refused(change, tmp_path):
    state, description = read_weights(str(files("deform_studio.models") / "physics.safetensors"))
    options = {k: v for k, v in (description["options"] | change).items() if v is not None}
    write_weights(tmp_path / "edited", state, description | {"options": options})
    with pytest.raises(ds.InputError, match=r"do not fit|missing or wrong"):
        ds.load_encoder(tmp_path / "edited")


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_the_shipped_encoder_keeps_its_score(shipped):
    """One example of each of the families, and three others to sort: 82%, where chance is 2%."""
    names = list(procedural.FAMILIES)
    features = shipped.embed([cloud(f, 1024, seed) for seed in range(4) for f in names], up="z")
    known, unknown = np.split(features, [len(names)])
    found = classify(LabelledFeatures(known, np.array(names)), unknown)
    assert (found == np.tile(names, 3)).mean() > 0.81


def test_the_learned_surface_lies_on_the_shape_where_it_is(shipped):
    table = make_shape("table", 50_000)
    table = table.with_points(Rotation.from_euler("z", 30, degrees=True).apply(table.points) + 1e6)
    learned = distance_surface(shipped, table, up="z").points
    truth = sample_surface(table, 5000).points
    assert np.median(distances_to(truth, learned)) < 0.03 * table.diagonal
    assert np.median(distances_to(learned, truth)) < 0.03 * table.diagonal


def test_the_learned_surface_keeps_a_chairs_thin_parts(shipped):
    chair = make_shape("chair", 50_003)
    learned, truth = distance_surface(shipped, chair, up="z").points, sample_surface(chair, 5000)
    assert np.quantile(distances_to(learned, truth.points), 0.99) < 0.04 * chair.diagonal
    assert np.quantile(distances_to(truth.points, learned), 0.99) < 0.04 * chair.diagonal


def test_the_displacement_decoder_beats_beam_theory(shipped):
    pytest.importorskip("sfepy")
    answers = [
        compare_with_fem(shipped, make_shape(family, 50_000)) for family in procedural.FAMILIES[::2]
    ]
    network, beam = (np.median([a.errors[name] for a in answers]) for name in ("network", "beam"))
    assert network < min(0.2, 0.8 * beam)


def test_embed_writes_what_python_returns(shipped, pack, tmp_path, capsys):
    paths = [tmp_path / "mug.stl", tmp_path / "car.xyz"]
    ds.write(paths[0], make_shape("mug", 1))
    ds.write(paths[1], ds.Cloud(cloud("car")))
    out = tmp_path / "features.npy"
    command = ["embed", *map(str, paths), "--device", "cpu", "--out", str(out)]
    assert main(command) == 0
    np.testing.assert_allclose(np.load(out), shipped.embed(map(ds.read, paths), up="z"), atol=1e-5)
    assert main(command) == 2
    assert "--overwrite" in capsys.readouterr().err

    assert (
        main(["embed", str(pack), str(tmp_path / "absent.ply"), *command[3:], "--overwrite"]) == 2
    )
    assert len(np.load(out)) == 2
    assert main(["embed", str(pack), "--out", str(tmp_path / "named.npz")]) == 0
    with np.load(tmp_path / "named.npz") as saved:
        assert (saved["names"][8], len(saved["features"])) == ("chair-0", 24)


def test_embed_stands_an_obj_file_up_along_y(shipped, tmp_path):
    (file := tmp_path / "wedge.obj").write_text(
        "v 0 0 0\nv 1 0 0\nv 0 3 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
    )
    out = tmp_path / "features.npy"
    assert main(["embed", str(file), "--out", str(out)]) == 0
    np.testing.assert_allclose(np.load(out), shipped.embed(ds.read(file), up="y"), atol=1e-4)
