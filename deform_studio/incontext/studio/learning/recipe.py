"""Training the `studio` network on shapes."""

from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor

from deform_studio.incontext.corruptions import LEVELS
from deform_studio.incontext.studio.learning import examples, objective
from deform_studio.incontext.studio.learning.damage import (
    DENOISING,
    NOISY,
    RECONSTRUCTION,
    SPARSE,
    Damage,
)
from deform_studio.incontext.studio.learning.views import ViewPool
from deform_studio.incontext.studio.network import Architecture, StudioNetwork
from deform_studio.nn.chamfer import chamfer
from deform_studio.nn.draws import Draws
from deform_studio.runtime.errors import InputError
from deform_studio.training.config import RunConfig
from deform_studio.training.packs import load_shapes
from deform_studio.training.recipe import Batch, Recipe

_SCORED = {
    "reconstruction": RECONSTRUCTION,
    "denoising": DENOISING,
    "sparse": SPARSE,
    "noisy": NOISY,
}
# Procedural shapes are numbered, and these are never trained on.
_FIRST_HELD_OUT = 10**7


class StudioRecipe(Recipe):
    network: StudioNetwork

    def __init__(self, config: RunConfig, device: torch.device) -> None:
        self._options = config.options
        sizes = Architecture(conditioning=config.options["conditioning"])
        self.network = StudioNetwork(sizes).to(device)

    def describe(self) -> dict[str, Any]:
        return {"network": "studio", "architecture": asdict(self.network.architecture)}

    def _shape_loss(self, batch: Batch, *answer: Tensor) -> Tensor:
        parents, placed, settled = answer
        evenness = self._options["evenness"]
        return objective.shape_loss(batch, parents, placed, settled, evenness).mean()

    def _preview_of(self, batch: Batch, row: int) -> dict[str, np.ndarray]:
        one = {name: values[row : row + 1] for name, values in batch.items()}
        answer = objective.reshape(self.network, one)[-1]
        clouds = {"Query": one["query"][one["sizes"] > 0], "Prediction": answer[0]}
        return {name: c.cpu().numpy() for name, c in (clouds | {"Truth": one["truth"][0]}).items()}


class ShapesRecipe(StudioRecipe):
    """Damages clean shapes in every way, and learns to undo what the prompt undoes."""

    def __init__(self, config: RunConfig, device: torch.device) -> None:
        super().__init__(config, device)
        made, held = self._options["procedural"], self._options["validation_size"]
        training = validation = None
        if config.data:
            shapes = load_shapes(config.data, up=config.up)
            training, validation = shapes.subset("train"), shapes.subset("val")
            validation = validation.take(slice(None, None, 1 + len(validation) // (4 * held)))
        elif made <= 0:
            raise InputError("With no --data, the option 'procedural' must be at least 1.")
        self._pool = ViewPool(range(made), training, self._options["samplings"], device)
        unseen = range(_FIRST_HELD_OUT, _FIRST_HELD_OUT + min(made, held, 200))
        pool = (
            ViewPool(unseen, validation or None, 2, device) if unseen or validation else self._pool
        )
        draws = Draws(torch.Generator(device).manual_seed(0))
        levels = 1 + torch.arange(held, device=device) % len(LEVELS)
        self._held_out = {
            name: examples.reshaping(
                pool, Damage.of_kinds(torch.full_like(levels, kind), levels, draws), draws
            )
            for name, kind in _SCORED.items()
        }
        self._held_out_idle = examples.idle_prompts(pool, held, draws)
        self._held_out_labels = examples.labelling(pool, held, draws)

    def batch(self, size: int, generator: torch.Generator) -> Batch:
        draws = Draws(generator)
        return {
            **examples.reshaping(self._pool, Damage.draw(size, draws), draws),
            **examples.named("idle", examples.idle_prompts(self._pool, size, draws)),
            **examples.labelling(self._pool, size, draws),
        }

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        losses = {}
        if stride := self._options["reshape_every"]:
            part = _every(stride, batch)
            reading, *answer = objective.reshape(self.network, part)
            idle = self.network.read(examples.pair_named("idle", _every(2, part)))
            losses["shape"] = self._shape_loss(part, *answer)
            losses["reading"] = 0.2 * (
                objective.reading_loss(reading, part) + objective.idle_loss(idle)
            )
        if stride := self._options["label_every"]:
            losses["labels"] = 0.3 * objective.label(self.network, _every(stride, batch))[0]
        return {"loss": torch.stack(list(losses.values())).sum(), **losses}

    def evaluate(self) -> dict[str, float]:
        """Chamfer ×1000 by kind of damage, and the shares of prompts and labels read rightly."""
        scores, loss, noticed = {}, [], []
        for name, batch in self._held_out.items():
            reading, *answer = objective.reshape(self.network, batch)
            scores[name] = 1000 * chamfer(answer[-1], batch["truth"]).mean()
            loss.append(self._shape_loss(batch, *answer))
            noticed.append(reading.change > 0)
        noticed.append(self.network.read(self._held_out_idle).change < 0)
        scores["prompts_read"] = torch.cat(noticed).float().mean()
        scores["validation"] = torch.stack(loss).mean()
        if self._options["label_every"]:
            surprise, scores["labels_right"] = objective.label(self.network, self._held_out_labels)
            scores["validation"] += 0.1 * surprise
        return {name: float(score) for name, score in scores.items()}

    def preview(self) -> dict[str, np.ndarray]:
        batch = self._held_out["denoising"]
        return self._preview_of(batch, min(2, len(batch["query"]) - 1))


def _every(stride: int, batch: Batch) -> Batch:
    return {name: values[::stride] for name, values in batch.items()}
