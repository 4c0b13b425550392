import re
import subprocess
import sys
from dataclasses import replace
from threading import Event

import numpy as np
import pytest
import torch

from deform_studio.nn.random import RandomGenerator
from deform_studio.pretraining.data import ground_truth
from deform_studio.pretraining.data.cantilever import Cantilever
from deform_studio.pretraining.data.views import draw_queries, draw_view
from deform_studio.pretraining.encoder import load_encoder
from deform_studio.pretraining.options import LOSSES, Options
from deform_studio.pretraining.presets import PRESETS
from deform_studio.pretraining.recipe import build
from deform_studio.runtime.errors import Cancelled, InputError
from deform_studio.runtime.progress import watch
from deform_studio.training.data.packs import load_shapes
from deform_studio.training.records.folder import RunFolder
from deform_studio.training.weights import write_weights

CPU = torch.device("cpu")
pytest.importorskip("sfepy")


def test_a_short_run_learns(tiny_run):
    folder = RunFolder(tiny_run)
    first, last = folder.read_status().first_scores, folder.read_metrics()[-1]["scores"]
    assert last["implicit"] < 0.5 * first["implicit"]
    assert last["contrast"] < first["contrast"]
    assert load_encoder(tiny_run).embed(np.eye(4, 3), up="z").shape == (1, 192 + 512)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("design", [{}, {"backbone": "pointnet"}, {"dynamic": True}])
def test_each_loss_alone_teaches_every_weight(tiny_config, loss, design):
    weights = {name: float(name == loss) for name in LOSSES}
    recipe = build(tiny_config(**weights, **design), CPU)
    terms = recipe.losses(recipe.batch(4, torch.Generator().manual_seed(0)))
    terms["loss"].backward()
    assert set(terms) == {"loss", loss}
    untaught = [n for n, p in recipe.network.named_parameters() if p.grad is None]
    assert not untaught
    assert next(recipe.network.backbone.parameters()).grad.norm() > 0


def test_fine_tuning_takes_what_fits_and_refuses_another_encoder(tiny_config, tiny_run):
    recipe = build(tiny_config(fidelity=0, equilibrium=0), CPU)
    recipe.start_from(tiny_run)
    trained = load_encoder(tiny_run, device="cpu").network
    torch.testing.assert_close(recipe.network.distance.state_dict(), trained.distance.state_dict())
    for design in ({"latent": 40}, {"backbone": "pointnet"}):
        with pytest.raises(InputError, match="do not fit"):
            build(tiny_config(**design), CPU).start_from(tiny_run)


def test_an_encoder_without_aids_opens_and_takes_them_up(tiny_config, tmp_path):
    recipe = build(tiny_config(patches=False, cells=0, whitening=0), CPU)
    description, state = recipe.describe(), recipe.network.state_dict()
    assert not [name for name in state if re.search("patch|detail|whiten", name)]
    write_weights(file := tmp_path / "old.safetensors", state, description)
    assert load_encoder(file).embed(np.eye(4, 3), up="z").shape == (1, 192)
    newer = build(tiny_config(), CPU)
    newer.start_from(file)
    torch.testing.assert_close(
        newer.network.backbone.fuse[0].weight, state["backbone.fuse.0.weight"]
    )


def test_the_papers_own_design_trains(tiny_config):
    paper = {"refine": False, "dynamic": True, "contrast": 0, "mask": 0, "beam_prior": False}
    paper |= {"patches": False, "cells": 0, "whitening": 0}
    recipe = build(tiny_config(**paper, mesher="delaunay", sizes=[128, 128], solids=4), CPU)
    assert recipe.losses(recipe.batch(2, torch.Generator().manual_seed(0)))["loss"].isfinite()


def test_a_prepared_cache_needs_neither_sfepy_nor_vtk(tiny_run, tmp_path):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['sfepy', 'vtkmodules', 'pyvista']))\n"
        "from deform_studio.cli.main import main; sys.exit(main())"
    )
    words = ["--train", "physics", "--config", RunFolder(tiny_run).config_file, "--steps", "1"]
    subprocess.run([sys.executable, "-c", script, *words, "--out", tmp_path / "run"], check=True)
    assert "fidelity" in RunFolder(tmp_path / "run").read_metrics()[-1]


def test_preparation_resumes_mends_its_cache_and_counts_failures(tmp_path, monkeypatch):
    monkeypatch.setattr(ground_truth, "_CHUNK", 2)
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)
    solves, solve, stop = [], Cantilever.solve, Event()

    def counted(self):
        solves.append(self)
        if len(solves) == 1:
            raise InputError("This one cannot be solved.")
        if len(solves) == 3:
            stop.set()
        return solve(self)

    def prepare():
        options = Options(points=64, widths=(8,), sizes=(32,))
        return ground_truth.solved_cantilevers(clouds, 6, options, tmp_path)

    monkeypatch.setattr(Cantilever, "solve", counted)
    clouds = np.random.default_rng(0).uniform(-0.5, 0.5, (6, 200, 3))
    with watch(None, stop), pytest.raises(Cancelled):
        prepare()
    assert len(solves) == 3
    solved, skipped = prepare()
    assert (len(solves), len(solved["truth"]), skipped) == (7, 5, 1)
    next(tmp_path.glob("*.npz")).write_bytes(b"PK damaged")
    assert len(prepare()[0]["truth"]) >= 5
    assert len(solves) == 9


def test_masked_views_are_asked_about_the_whole_shape():
    random = RandomGenerator(torch.Generator().manual_seed(0))
    spheres = torch.nn.functional.normalize(random.normal(32, 512, 3), dim=-1)
    options = Options(points=256, widths=(8,), sizes=(32,))

    def widest_gap(mask):
        seen, whole = draw_view(spheres, replace(options, mask=mask), random)
        assert torch.cdist(seen, whole).amin(2).max() < 0.08
        return torch.cdist(whole, seen).amin(2).max()

    assert widest_gap(0.0) < 0.7 < widest_gap(0.5)
    queries, distances = draw_queries(spheres, 64, random)
    torch.testing.assert_close(distances, torch.cdist(queries, spheres).amin(2), atol=1e-3, rtol=0)


def test_a_users_pack_is_trained_on_without_its_test_shapes(tiny_config, pack, monkeypatch):
    given = []
    monkeypatch.setattr(
        "deform_studio.pretraining.recipe.Examples",
        lambda clouds, *_, **__: given.append(clouds),
    )
    build(tiny_config(data=str(pack), procedural=0), CPU)
    allowed = load_shapes(pack).take(np.arange(24) % 8 < 6).points()
    assert sorted(np.concatenate(given)[:, 0, 0]) == sorted(allowed[:, 0, 0])


@pytest.mark.parametrize("preset", PRESETS)
def test_presets_hold_valid_options(preset):
    values = PRESETS[preset].values["options"]
    assert vars(Options.of(values)) == values


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"backbone": "resnet"}, "dgcnn or pointnet"),
        ({"sizes": [64, 128]}, "never rising"),
        ({"widths": [16, "wide"]}, "whole numbers"),
        (dict.fromkeys(LOSSES, 0), "switched off"),
        ({"cells": 3}, "even"),
        ({"mask": 2}, "from 0 to 0.9"),
        ({"procedural": 0}, "too few shapes"),
        ({"batch_size": 1}, "at least 2"),
    ],
)
def test_bad_settings_are_explained(tiny_config, values, words):
    with pytest.raises(InputError, match=words):
        build(tiny_config(**values), CPU)
