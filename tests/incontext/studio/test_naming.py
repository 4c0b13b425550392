"""Parts by name, on posts that have a foot (3), a shaft (5) and sometimes a cap (8)."""

import numpy as np
import pytest

import deform_studio as ds
from deform_studio.cli.main import main
from deform_studio.geometry.sampling import sample_evenly
from deform_studio.training.weights import read_weights

FOOT, SHAFT, CAP = 3, 5, 8


def post(seed, capped=True):
    random = np.random.default_rng(seed)
    parts = random.choice([FOOT, SHAFT, CAP][: 2 + capped], 1500)
    points = random.uniform(-1, 1, (len(parts), 3))
    for part, size, height in (
        (FOOT, (0.8, 0.8, 0), -1),
        (SHAFT, (0.1, 0.1, 1), 0),
        (CAP, 0.3, 1.3),
    ):
        points[parts == part] = points[parts == part] * size + [0, 0, height]
    return ds.Cloud(points * random.uniform(0.9, 1.1, 3), fields={"part": parts})


def train(data, out, steps):
    options = ["--preset", "named-parts", "--data", str(data), "--out", str(out)]
    return main(["--train", "deformpic", *options, "--steps", str(steps), "--batch-size", "3"])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("naming")
    (folder / "posts").mkdir()
    for seed in range(10):
        ds.write(folder / "posts" / f"{seed}.ply", sample_evenly(post(seed, seed % 3 > 0), 1024))
    assert train(folder / "posts", folder / "run", 30) == 0
    return folder / "run"


def test_a_part_that_the_prompt_lacks_is_given(run):
    prompt, query = post(20, capped=False), post(21)
    answer = ds.load_model(run).apply(prompt.points, prompt, query.points)
    assert np.mean(answer.shape.fields["part"] == query.fields["part"]) > 0.85
    assert "knows" in answer.explanation.summary and answer.explanation.fidelity > 0.5
    assert CAP not in ds.load_model().predict(prompt.points, prompt, query.points).fields["part"]


def test_numbers_that_mean_something_else_are_carried_over_as_given(run):
    swapped = np.array([0, 0, 0, CAP, 0, FOOT, 0, 0, SHAFT])
    prompt, query = (
        each.with_fields(part=swapped[each.fields["part"]]) for each in map(post, (20, 21))
    )
    answer = ds.load_model(run).predict(prompt.points, prompt, query.points)
    assert np.mean(answer.fields["part"] == query.fields["part"]) > 0.85


def test_the_rest_of_the_network_is_left_alone(run):
    trained, shipped = read_weights(run)[0], ds.load_model(device="cpu").network.state_dict()
    assert all((trained[name] == values).all() for name, values in shipped.items())


def test_shapes_without_parts_are_refused(tmp_path, capsys):
    np.savez(tmp_path / "bare.npz", points=np.stack([post(seed).points for seed in range(3)]))
    assert train(tmp_path / "bare.npz", tmp_path / "run", 1) == 2
    assert 'field "part"' in capsys.readouterr().err
