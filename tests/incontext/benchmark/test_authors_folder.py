import json

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from deform_studio.incontext.benchmark.building import Options, open_test_set
from deform_studio.incontext.paper.presets import PRESETS
from deform_studio.incontext.paper.recipe import build
from deform_studio.incontext.paper.tasks import GEOMETRIC_TASKS, LABEL_POINTS, VARIANTS
from deform_studio.training.config import RunConfig


@pytest.fixture
def folder(pack, tmp_path):
    """The pack's shapes in the layout that the authors' scripts write."""
    with np.load(pack) as stored:
        clouds, parts = stored["points"], stored["parts"]
    names = [f"0{i % 2}-id{i}" for i in range(24)]
    training, testing = [], []

    def save(entry, values, **more):
        (file := tmp_path / entry).parent.mkdir(parents=True, exist_ok=True)
        np.savez(file, pointcloud=values, **more) if more else np.save(file, values)
        return entry

    for i in (0, 1, 2, 3, 20, 21):
        side = "Train" if i < 20 else "Test"
        for variant in VARIANTS:
            place = f"{side}_dataset/partsegmentation/%s/{names[i]}-{variant}.npy"
            save(place % "targets", LABEL_POINTS.numpy()[parts[i]])
            entry = save(place % "sources", clouds[i])
            training.append(f"partsegmentation-{entry}") if i < 20 else testing.append(entry)
    for i in range(20):
        entry = save(f"Train_dataset/ShapeNet55/{names[i]}.npy", clouds[i])
        training += [f"{task}-{entry}" for task in GEOMETRIC_TASKS]
    for level, kept in enumerate((513, 257, 129, 65, 33), 1):
        place, clean = f"Test_dataset/%s/%s/level{level}/{names[20]}.np", clouds[20]
        turn = Rotation.from_euler("x", 15 * level, degrees=True).as_matrix()
        sparse = clean * (np.arange(1024) < kept)[:, None]
        testing += [
            save(place % ("reconstruction", "sources") + "y", sparse),
            save(place % ("registration", "sources") + "z", clean @ turn, rotation_matrix=turn),
        ]
        save(place % ("reconstruction", "targets") + "y", clean)
        save(place % ("registration", "targets") + "y", clean * [-1, -1, 1])
    (tmp_path / "train_list.json").write_text(json.dumps(training))
    (tmp_path / "test_list.json").write_text(json.dumps(testing))
    return tmp_path


def test_stored_queries_are_scored_with_prompts_that_share_their_rotation(folder, evaluate):
    result = evaluate("--data", folder, "--baselines-only", "--metrics", "chamfer", "miou")
    assert result["samples"] == {"reconstruction": 5, "registration": 5, "partsegmentation": 8}
    assert result["scores"]["registration"]["classical"]["chamfer"]["mean"] < 1e-6
    assert list(result["scores"]["partsegmentation"]["classical"]["miou"]) == [*VARIANTS, "mean"]


def test_without_a_training_list_prompts_are_clean_unless_table_2_is_wanted(folder):
    (folder / "train_list.json").unlink()
    for corrupted in (False, True):
        test_set = open_test_set(folder, Options(corrupted_prompts=corrupted))
        assert "partsegmentation" not in test_set.makers
        assert test_set.makers["reconstruction"][0]().after[-1].any() != corrupted


def test_a_missing_file_is_named(folder, evaluate):
    (folder / "Test_dataset/reconstruction/targets/level2/00-id20.npy").unlink()
    assert "00-id20.npy is missing" in evaluate("--data", folder, "--baselines-only")


def test_training_reads_all_four_tasks(folder):
    config = RunConfig(data=str(folder), **PRESETS["paper"].values)
    recipe = build(config.updated({"blocks": 1, "batch_size": 1}), torch.device("cpu"))
    batch = recipe.batch(24, torch.Generator().manual_seed(0))
    assert batch["query"].shape == (24, 64, 32, 3)
    assert set(batch["task"].tolist()) == {0, 1, 2, 3}
