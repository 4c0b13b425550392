import json

import numpy as np
import pytest
import torch

from deform_studio.incontext.paper.network import PaperNetwork
from deform_studio.incontext.paper.patches import centre_rows, joint_patches
from deform_studio.incontext.paper.recipe import patch_chamfer
from deform_studio.incontext.paper.tasks import LABEL_POINTS, nearest_labels


def trainable(network):
    return sum(p.numel() for p in network.parameters() if p.requires_grad)


def test_sizes_are_the_published_ones(network):
    assert trainable(network) == 29_843_552
    assert trainable(PaperNetwork(blocks=12)) / 1e6 == pytest.approx(40.48, abs=0.01)


def test_keys_are_those_of_the_authors_checkpoint(network, shared):
    expected = json.loads((shared / "deformpic_keys.json").read_text())
    assert {key: list(t.shape) for key, t in network.state_dict().items()} == expected


@torch.no_grad()
def test_outputs_match_the_authors_code(network, shared):
    given = {k: torch.tensor(v) for k, v in np.load(shared / "deformpic_parity.npz").items()}
    before, after, query = given["prompt_input"], given["prompt_target"], given["query_input"]
    patches = network(before, after, query)
    loss = patch_chamfer(patches, joint_patches(query, given["query_target"])[1]).mean()
    found = {
        "task_token": network.read(*joint_patches(before, after)),
        "patches": patches,
        "loss": loss,
    }
    for name, values in found.items():
        assert (values - given[name]).abs().max() < 1e-4, name


def test_padding_can_be_a_centre_and_row_0_repeats_when_points_run_out():
    cloud = torch.zeros(1, 1024, 3)
    cloud[0, :33] = torch.rand(33, 3, generator=torch.Generator().manual_seed(0)) + 1
    rows = centre_rows(cloud)[0]
    assert sorted(rows[:34].tolist()) == list(range(34))
    assert not rows[34:].any()


def test_label_points_are_fifty_places_of_the_grid():
    assert nearest_labels(LABEL_POINTS + 0.1).tolist() == list(range(50))
    expected = [(0.9, -0.9, -0.9), (0.9, 0.9, 0.9), (0.3, -0.9, -0.9), (-0.9, 0.9, 0.3)]
    assert np.allclose(LABEL_POINTS[[0, 15, 16, 49]], expected)
