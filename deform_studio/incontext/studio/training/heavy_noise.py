"""Training the `studio` network's voxel denoiser. Lengths are in voxels."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from deform_studio.incontext.studio.network.model import StudioNetwork
from deform_studio.incontext.studio.network.voxel_denoiser import VoxelDenoiser
from deform_studio.incontext.studio.training import crops
from deform_studio.incontext.studio.training.noisy_crops import SIDE, noisy
from deform_studio.incontext.studio.training.samplings import FIRST_HELD_OUT
from deform_studio.incontext.studio.training.starting import starting_network
from deform_studio.nn.neighbours import gather, knn
from deform_studio.nn.random import RandomGenerator
from deform_studio.runtime.errors import InputError
from deform_studio.training.config import RunConfig
from deform_studio.training.recipe import Batch, Recipe

_EARLY_WEIGHT = 0.2  # of the first step's misfit
_TRAVEL_WEIGHT = 0.01  # noise along a surface cannot be seen, so moving that way only makes clumps


class HeavyNoiseRecipe(Recipe):
    """Adds the voxel denoiser to the weights that it starts from, and leaves the rest alone."""

    network: StudioNetwork
    mixed_on_cpu = True

    def __init__(self, config: RunConfig, device: torch.device) -> None:
        made, held = config.options["procedural"], config.options["validation_size"]
        if config.data or min(made, held) < 1:
            raise InputError(
                "Heavy noise is learned from procedural shapes alone, whose true surface is known. "
                "Give no --data, and at least 1 for 'procedural' and 'validation_size'."
            )
        self.network = network = starting_network(config).requires_grad_(False)
        network.architecture = replace(network.architecture, heavy_noise=True)
        self._denoiser = network.voxel_denoiser = network.voxel_denoiser or VoxelDenoiser()
        self._denoiser.requires_grad_(True)
        network.to(device)
        self._crops = _crops_on(device, range(made))
        unseen = _crops_on(device, range(FIRST_HELD_OUT, FIRST_HELD_OUT + held))
        self._held_out = noisy(unseen, RandomGenerator(torch.Generator(device).manual_seed(0)))

    def start_from(self, path: str) -> None:
        """The network was built from these weights."""

    def describe(self) -> dict[str, Any]:
        return self.network.describe()

    def batch(self, size: int, generator: torch.Generator) -> Batch:
        random = RandomGenerator(generator)
        rows = random.integers(size, below=len(self._crops["area"]))
        return noisy({name: values[rows] for name, values in self._crops.items()}, random)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Square roots keep the hardest crops from drowning out the rest."""
        first, *_, last = self._path(batch)
        with torch.autocast(last.device.type, enabled=False):
            off, bare = _misfits(batch, last)
            early = torch.add(*_misfits(batch, first))
            travel = _mean((last - batch["queries"]).square().sum(-1).clamp_max(16), batch["asked"])
            loss = (off + bare + 0.01).sqrt() + _EARLY_WEIGHT * (early + 0.01).sqrt()
        loss = loss + _TRAVEL_WEIGHT * travel
        return {"loss": loss.mean(), "off_surface": off.mean(), "uncovered": bare.mean()}

    def evaluate(self) -> dict[str, float]:
        """Squared distances to and from the true surface, as shares of the noise's variance."""
        count = len(self._held_out["real"])
        each = [self.losses(self._held_out_crop(row)) for row in range(count)]
        scores = {name: float(sum(terms[name] for terms in each)) / count for name in each[0]}
        return {"validation": scores.pop("loss"), **scores}

    def preview(self) -> dict[str, np.ndarray]:
        one = self._held_out_crop(0)
        clouds = {
            "Query": one["queries"][one["asked"]],
            "Prediction": self._path(one)[-1][one["asked"]],
            "Truth": gather(one["truth"], one["probes"])[one["probed"]],
        }
        return {name: cloud.cpu().numpy() for name, cloud in clouds.items()}

    def _path(self, batch: Batch) -> list[Tensor]:
        return self._denoiser(batch["points"], batch["real"], batch["queries"], (SIDE,) * 3)

    def _held_out_crop(self, row: int) -> Batch:
        return {name: values[row : row + 1] for name, values in self._held_out.items()}


def _crops_on(device: torch.device, numbers: range) -> Batch:
    made = crops.of_procedural(numbers)
    return {name: torch.from_numpy(values).to(device) for name, values in made.items()}


def _misfits(batch: Batch, answer: Tensor) -> tuple[Tensor, Tensor]:
    """(B,) each: squared distances from the answer to the surface, and from the surface to it."""
    truth, normals, asked = batch["truth"], batch["normals"], batch["asked"]
    rows = knn(answer, truth, 1)[..., 0]
    off = _squares(answer - gather(truth, rows), gather(normals, rows), batch["truth_gap"])
    probes = gather(truth, batch["probes"])
    rows = knn(probes, answer, 1, asked.sum(1).clamp_min(1))[..., 0]
    away = probes - gather(answer, rows)
    bare = _squares(away, gather(normals, batch["probes"]), batch["query_gap"])
    return _mean(off, asked), _mean(bare, batch["probed"])


def _squares(away: Tensor, normals: Tensor, gap: Tensor) -> Tensor:
    """A Huber loss, which forgives the `gap` (B,) that samples have along the surface anyway."""
    heights = (away * normals).sum(-1).square()
    along = ((away.square().sum(-1) - heights).clamp_min(1e-6).sqrt() - gap[:, None]).relu()
    squares = heights + along.square()
    return torch.where(squares < 4, squares, 4 * squares.clamp_min(4).sqrt() - 4)


def _mean(values: Tensor, counted: Tensor) -> Tensor:
    return (values * counted).sum(1) / counted.sum(1).clamp_min(1)
