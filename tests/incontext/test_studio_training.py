import numpy as np
import pytest
import torch

import deform_studio as ds
from deform_studio.cli.main import main
from deform_studio.geometry.procedural import make_shape
from deform_studio.geometry.sampling import sample_surface
from deform_studio.incontext.presets import PRESETS
from deform_studio.incontext.recipe import build
from deform_studio.training.config import RunConfig

TINY = {"procedural": 3, "validation_size": 1}


def recipe_of(**values):
    torch.manual_seed(0)
    config = RunConfig(preset="studio", **PRESETS["studio"].values).updated(TINY | values)
    return build(config, torch.device("cpu"))


def test_a_few_steps_lower_the_loss():
    recipe = recipe_of(label_every=0)
    batch = recipe.batch(1, torch.Generator().manual_seed(0))
    optimiser = torch.optim.Adam(recipe.network.parameters(), 1e-3)
    losses = []
    for _ in range(8):
        optimiser.zero_grad()
        loss = recipe.losses(batch)["loss"]
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    assert losses[-1] < 0.9 * losses[0]


def test_batches_depend_on_the_seed_alone_and_split_by_rows():
    recipe = recipe_of()
    first, again, other = (recipe.batch(3, torch.Generator().manual_seed(n)) for n in (1, 1, 2))
    assert all(torch.equal(first[name], again[name]) and len(first[name]) == 3 for name in first)
    assert not torch.equal(first["many/query"], other["many/query"])
    assert (first["few/sizes"].sum(1) == 1024).all()


@pytest.mark.parametrize("conditioning", ["none", "identity"])
def test_an_ablation_trains_and_opens(tmp_path, conditioning):
    options = [f"--set={name}={value}" for name, value in TINY.items()]
    command = ["--train", "deformpic", "--out", str(tmp_path / "run"), "--steps", "1"]
    assert main([*command, "--batch-size=1", f"--set=conditioning={conditioning}", *options]) == 0
    model = ds.load_model(tmp_path / "run")
    assert not hasattr(model.network, "extraction")
    points = sample_surface(make_shape("blob"), 400).points
    assert len(model.predict(points[:100], points, points[:50]).points) == 200


@pytest.mark.parametrize(
    ("change", "motions"), [("thicken", ("none", "rigid")), ("thin", ("smooth",))]
)
def test_pairs_keep_the_closed_form_motion_only_where_it_carries_over(tmp_path, change, motions):
    for seed, family in enumerate(["blob", "knot", "animal", "figure", "teapot"]):
        cloud = sample_surface(make_shape(family, seed), 1200)
        before, after = cloud.points, cloud.points + 0.03 * cloud.fields["normal"]
        if change == "thin":
            before, after = before[:200], before
        for side, points in (("before", before), ("after", after)):
            (tmp_path / side).mkdir(exist_ok=True)
            np.save(tmp_path / side / f"{family}.npy", points)
    recipe = recipe_of(data=str(tmp_path))
    assert recipe.describe()["architecture"]["motion"] in motions
    assert recipe.losses(recipe.batch(2, torch.Generator().manual_seed(0)))["loss"].isfinite()
