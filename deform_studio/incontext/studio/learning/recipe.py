"""Training the `studio` network on shapes."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from deform_studio.incontext.corruptions import LEVELS
from deform_studio.incontext.studio.extraction import AlignedPair
from deform_studio.incontext.studio.learning import examples, objective
from deform_studio.incontext.studio.learning.damage import (
    DENOISING,
    NOISY,
    RECONSTRUCTION,
    SPARSE,
    Damage,
)
from deform_studio.incontext.studio.learning.examples import prefixed, under
from deform_studio.incontext.studio.learning.views import ViewPool
from deform_studio.incontext.studio.network import Architecture, Reading, StudioNetwork
from deform_studio.nn.chamfer import chamfer
from deform_studio.nn.draws import Draws
from deform_studio.runtime.errors import InputError
from deform_studio.training.config import RunConfig
from deform_studio.training.packs import load_shapes
from deform_studio.training.recipe import Batch, Recipe

# Each score's kind of damage, and whether it leaves few points.
_SCORED = {
    "reconstruction": (RECONSTRUCTION, True),
    "denoising": (DENOISING, False),
    "sparse": (SPARSE, False),
    "noisy": (NOISY, False),
}
# Procedural shapes are numbered, and those from here on are never trained on.
_FIRST_HELD_OUT = 10**7


class StudioRecipe(Recipe):
    network: StudioNetwork

    def __init__(self, config: RunConfig, device: torch.device) -> None:
        self._options = config.options
        sizes = Architecture(conditioning=config.options["conditioning"])
        self.network = StudioNetwork(sizes).to(device)

    def describe(self) -> dict[str, Any]:
        return self.network.describe()

    def _attempt(self, batch: Batch, few: bool) -> tuple[Reading, Tensor, Tensor]:
        """The reading of the prompts, the answers, and their mean loss."""
        reading, parents, placed, settled = objective.reshape(self.network, batch, few)
        loss = objective.shape_loss(batch, parents, placed, settled, self._options["evenness"])
        return reading, settled, loss.mean()

    def _preview_of(self, batch: Batch, row: int, few: bool) -> dict[str, np.ndarray]:
        one = {name: values[row : row + 1] for name, values in batch.items()}
        clouds = {
            "Query": one["query"][one["sizes"] > 0],
            "Prediction": self._attempt(one, few)[1][0],
            "Truth": one["truth"][0],
        }
        return {name: cloud.cpu().numpy() for name, cloud in clouds.items()}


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
        unseen = range(
            _FIRST_HELD_OUT, _FIRST_HELD_OUT + (min(held, 200) if made or not validation else 0)
        )
        pool = ViewPool(unseen, validation or None, 2, device)
        draws = Draws(torch.Generator(device).manual_seed(0))
        self._held_out = {}
        for name, (kind, few) in _SCORED.items():
            rows = torch.arange(held, device=device)
            levels = len(LEVELS) - rows % (len(LEVELS) - few)
            damage = Damage.of_kinds(torch.full_like(rows, kind), levels, rows < held * few, draws)
            self._held_out[name] = examples.reshaping(pool, damage, draws)
        self._held_out_idle = examples.idle_prompts(pool, held, draws)
        self._held_out_labels = examples.labelling(pool, held, draws)

    def batch(self, size: int, generator: torch.Generator) -> Batch:
        """Each row has one example of every sort, so that any share of the rows is a batch."""
        draws = Draws(generator)
        few = torch.arange(2 * size, device=draws.device) < size
        both = examples.reshaping(self._pool, Damage.draw(few, draws), draws)
        return {
            **prefixed("few", {name: values[:size] for name, values in both.items()}),
            **prefixed("many", {name: values[size:] for name, values in both.items()}),
            **prefixed("idle", vars(examples.idle_prompts(self._pool, size, draws))),
            **prefixed("parts", examples.labelling(self._pool, size, draws)),
        }

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        shape, read = (
            [],
            [objective.idle_loss(self.network.read(AlignedPair(**under("idle", batch))))],
        )
        for sort in ("few", "many"):
            part = under(sort, batch)
            reading, _, loss = self._attempt(part, few=sort == "few")
            shape.append(loss / 2)
            read.append(objective.reading_loss(reading, part) / 2)
        losses = {"shape": torch.stack(shape).sum(), "reading": 0.2 * torch.stack(read).sum()}
        if stride := self._options["label_every"]:
            part = under("parts", batch, slice(None, None, stride))
            losses["labels"] = 0.3 * objective.label(self.network, part)[0]
        return {"loss": torch.stack(list(losses.values())).sum(), **losses}

    def evaluate(self) -> dict[str, float]:
        """Chamfer ×1000 by kind of damage, and the shares of prompts and labels read rightly."""
        scores, losses = {}, []
        noticed = [self.network.read(self._held_out_idle).change < 0]
        for name, batch in self._held_out.items():
            reading, answers, loss = self._attempt(batch, few=_SCORED[name][1])
            scores[name] = 1000 * chamfer(answers, batch["truth"]).mean()
            losses.append(loss)
            noticed.append(reading.change > 0)
        scores["prompts_read"] = torch.cat(noticed).float().mean()
        scores["validation"] = torch.stack(losses).mean()
        if self._options["label_every"]:
            surprise, scores["labels_right"] = objective.label(self.network, self._held_out_labels)
            scores["validation"] += 0.1 * surprise
        return {name: float(score) for name, score in scores.items()}

    def preview(self) -> dict[str, np.ndarray]:
        return self._preview_of(self._held_out["denoising"], 0, few=False)
