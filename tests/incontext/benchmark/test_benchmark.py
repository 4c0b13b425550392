import csv

import numpy as np
import pytest

import deform_studio as ds
from deform_studio.cli.main import main
from deform_studio.geometry.procedural import make_shape
from deform_studio.incontext.benchmark.building import Options, open_test_set


def samples(path, task, **options):
    return [make() for make in open_test_set(path, Options(task, **options)).makers[task]]


def test_a_sample_depends_on_the_seed_alone(pack):
    whole, limited = samples(pack, "denoising"), samples(pack, "denoising", limit=1)
    assert [sample.level for sample in limited] == ["L1", "L2", "L3", "L4", "L5"]
    for a, b in zip(whole[::4], limited, strict=True):
        assert np.array_equal(a.query, b.query) and np.array_equal(a.before, b.before)
    assert not np.array_equal(samples(pack, "denoising", seed=1)[0].query, whole[0].query)


def test_a_large_test_set_is_cut_into_fifths(tmp_path):
    points = np.broadcast_to(np.random.default_rng(0).random((1024, 3)), (500, 1024, 3))
    np.savez(tmp_path / "large.npz", points=points.astype(np.float16), split=["test"] * 500)
    drawn = samples(tmp_path / "large.npz", "reconstruction")
    assert len({sample.name for sample in drawn}) == len(drawn) == 500
    assert [len(sample.query) for sample in drawn[::100]] == [513, 257, 129, 65, 33]
    assert all(sample.prompt_name != sample.name for sample in drawn)


def test_prompts_are_training_shapes_of_the_querys_category(pack):
    for sample in samples(pack, "partsegmentation"):
        assert int(sample.prompt_name) < 20 <= int(sample.name)
        assert int(sample.prompt_name) % 2 == int(sample.name) % 2
    assert all(set(sample.target) <= set(sample.after) for sample in samples(pack, "labelling"))


def test_shuffling_keeps_the_points_and_their_labels(pack):
    plain, mixed = (samples(pack, "registration", shuffle=flag)[0] for flag in (False, True))
    assert ds.chamfer(plain.before, mixed.before) == 0
    assert not np.allclose(*(np.linalg.norm(c, axis=1) for c in (mixed.before, mixed.after)))
    plain, mixed = (samples(pack, "labelling", shuffle=flag)[0] for flag in (False, True))
    assert np.array_equal(*(s.target[np.lexsort(s.query.T)] for s in (plain, mixed)))


def test_baselines_beat_doing_nothing_and_every_sample_is_in_the_csv(pack, evaluate, tmp_path):
    words = ("--data", pack, "--baselines-only", "--metrics", "chamfer,point_miou")
    result = evaluate(*words, "--csv", tmp_path / "all.csv")
    rows = list(csv.DictReader((tmp_path / "all.csv").read_text().splitlines()))
    for task, share in {"reconstruction": 0.8, "denoising": 0.3, "registration": 1e-6}.items():
        ours, nothing = (result["scores"][task][m]["chamfer"] for m in ("classical", "do nothing"))
        assert ours["mean"] < share * nothing["mean"]
        listed = [r["chamfer"] for r in rows if (r["task"], r["method"]) == (task, "do nothing")]
        assert np.array(listed, float).mean() == pytest.approx(nothing["mean"], rel=1e-5)
    assert result["scores"]["labelling"]["classical"]["point_miou"]["mean"] > 30
    assert "already exists" in evaluate(*words, "--csv", tmp_path / "all.csv")


def test_the_tables_give_levels_and_published_figures(pack, capsys):
    main(
        [
            "evaluate",
            "deformpic",
            "--baselines-only",
            "--limit",
            "1",
            "--tasks",
            "registration",
            "--data",
            str(pack),
        ]
    )
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["classical", *["0.000"] * 6] in lines
    assert ["DeformPIC", "(published)", "1.9", "1.9", "1.9", "2.0", "2.1", "2.0"] in lines


def test_anothers_predictions_are_scored_on_the_exported_set(pack, evaluate, tmp_path):
    exported, answers = tmp_path / "test.npz", tmp_path / "answers.npz"
    evaluate("--data", pack, "--limit", 1, "--export", exported)
    with np.load(exported) as stored:
        assert not stored["reconstruction/query"][4, 33:].any()
        np.savez(answers, **{t: stored[f"{t}/target"] for t in ("reconstruction", "labelling")})
    result = evaluate("--data", exported, "--predictions", answers)
    assert result == evaluate("--data", pack, "--limit", 1, "--predictions", answers)
    assert result["scores"]["reconstruction"]["predictions"]["chamfer"]["mean"] == 0
    assert result["scores"]["labelling"]["predictions"]["miou"]["mean"] == 100
    assert "20 samples" in evaluate("--data", pack, "--predictions", answers)
    assert "only its tasks" in evaluate("--data", exported, "--seed", 1)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"denoising": np.full((5, 1024, 3), np.nan)}, "finite"),
        ({"denoising": np.zeros((5, 3, 1024))}, "(n, M, 3)"),
        ({"labelling": np.full((1, 1024), 0.5)}, "0 to 49"),
        ({"denoising": np.array([None] * 5)}, "plain arrays"),
        ({"answers": np.zeros(1)}, "named after a task"),
    ],
)
def test_unusable_predictions_are_refused(pack, evaluate, tmp_path, arrays, message):
    np.savez(tmp_path / "bad.npz", **arrays)
    assert message in evaluate("--data", pack, "--limit", 1, "--predictions", tmp_path / "bad.npz")


def test_bad_options_are_refused(pack, evaluate):
    words = ("--data", pack, "--baselines-only")
    assert "It has: reconstruction" in evaluate(*words, "--tasks", "denoise")
    assert "Choose from: chamfer" in evaluate(*words, "--metrics", "cd")
    assert "at least 1" in evaluate(*words, "--limit", 0)
    assert "also an input" in evaluate("--data", pack, "--export", pack, "--overwrite")


def test_a_folder_of_labelled_shapes_is_a_test_set(tmp_path, evaluate):
    for seed in range(3):
        chair = make_shape("chair", seed)
        ds.write(tmp_path / f"{seed}.ply", chair.with_fields(part=100 * chair.fields["part"]))
    result = evaluate("--data", tmp_path, "--baselines-only", "--tasks", "labelling")
    assert result["samples"] == {"labelling": 3}
    assert result["scores"]["labelling"]["classical"]["point_miou"]["mean"] > 20
    assert "no test split" in result["notes"][0]


def test_the_shipped_model_is_scored_through_predict(pack, evaluate):
    words = ("--limit", 1, "--tasks", "registration", "denoising", "--metrics", "chamfer")
    scores = evaluate("--data", pack, *words)["scores"]
    sample = samples(pack, "denoising", limit=1)[2]
    answer = ds.load_model().predict(sample.before, sample.after, sample.query, count=1024)
    expected = 1000 * ds.chamfer(answer, sample.target)
    assert scores["denoising"]["model"]["chamfer"]["L3"] == pytest.approx(expected, rel=1e-3)
    assert scores["registration"]["model"]["chamfer"]["mean"] < 0.01
