"""Training the `studio` network on shapes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from deform_studio.incontext.corruptions import LEVELS, POINTS
from deform_studio.incontext.studio.network.model import Architecture, PromptReading, StudioNetwork
from deform_studio.incontext.studio.network.prompt_features import AlignedPair
from deform_studio.incontext.studio.training import examples, losses
from deform_studio.incontext.studio.training.corruption import (
    BANDS,
    DENOISING,
    NOISY,
    RECONSTRUCTION,
    SPARSE,
    Corruption,
)
from deform_studio.incontext.studio.training.examples import prefixed, under
from deform_studio.incontext.studio.training.labelled_pairs import labelled_pairs
from deform_studio.incontext.studio.training.options import Options
from deform_studio.incontext.studio.training.samplings import FIRST_HELD_OUT
from deform_studio.incontext.studio.training.starting import starting_network
from deform_studio.incontext.studio.training.views import ViewPool
from deform_studio.nn.chamfer import chamfer
from deform_studio.nn.random import RandomGenerator
from deform_studio.runtime.errors import InputError
from deform_studio.training.config import RunConfig
from deform_studio.training.data.packs import load_shapes
from deform_studio.training.recipe import Batch, Recipe

# Each score's kind of corruption, and the most points that it leaves.
_SCORED = {
    "reconstruction": (RECONSTRUCTION, BANDS[1]),
    "denoising": (DENOISING, POINTS),
    "sparse": (SPARSE, POINTS),
    "noisy": (NOISY, POINTS),
}
# The examples in one row of a batch, and the most points that each starts with.
_ROW = dict(zip(("scarce", "few", "many", "noisy"), (*BANDS, POINTS), strict=True))


@dataclass
class Attempt:
    """What the network makes of a batch, with its mean losses."""

    reading: PromptReading
    points: Tensor
    shape: Tensor
    planning: Tensor


class StudioRecipe(Recipe):
    network: StudioNetwork
    mixed_on_cpu = True

    def __init__(self, config: RunConfig, device: torch.device) -> None:
        self._options = Options(**config.options)
        heavy_noise = bool(config.start_from) and starting_network(config).architecture.heavy_noise
        sizes = Architecture(conditioning=self._options.conditioning, heavy_noise=heavy_noise)
        self.network = StudioNetwork(sizes).to(device)
        if self.network.voxel_denoiser:
            self.network.voxel_denoiser.requires_grad_(False)

    def describe(self) -> dict[str, Any]:
        return self.network.describe()

    def _attempt(self, batch: Batch, noisy: bool = False) -> Attempt:
        reading, answer, points = losses.transfer(self.network, batch)
        with torch.autocast(points.device.type, enabled=False):
            shape = losses.shape_loss(batch, answer, points, self._options)
            planning = losses.selection_loss(batch, answer, self._options)
            if noisy:
                shape = shape + self._options.jet_weight * losses.jet_loss(
                    self.network, batch, answer
                )
        return Attempt(reading, points, shape.mean(), planning.mean())

    def _preview_of(self, batch: Batch) -> dict[str, np.ndarray]:
        one = {name: values[:1] for name, values in batch.items()}
        clouds = {
            "Query": one["query"][0, : one["counts"][0]],
            "Prediction": self._attempt(one).points[0],
            "Truth": one["truth"][0],
        }
        return {name: cloud.cpu().numpy() for name, cloud in clouds.items()}


class ShapesRecipe(StudioRecipe):
    """Corrupts clean shapes in every way, and learns to undo what the prompt undoes."""

    def __init__(self, config: RunConfig, device: torch.device) -> None:
        super().__init__(config, device)
        made, held = self._options.procedural, self._options.validation_size
        self._labels_only = self._options.labels_only
        self._label_every = 1 if self._labels_only else self._options.label_every
        training = validation = None
        if config.data:
            shapes = load_shapes(config.data, up=config.up)
            training, validation = shapes.subset("train"), shapes.subset("val")
            validation = validation.take(slice(None, None, 1 + len(validation) // (4 * held)))
        elif made <= 0:
            raise InputError("With no --data, the option 'procedural' must be at least 1.")
        self._pool = ViewPool(range(made), training, self._options.samplings, device)
        unseen = range(
            FIRST_HELD_OUT, FIRST_HELD_OUT + (min(held, 200) if made or not validation else 0)
        )
        pool = ViewPool(unseen, validation or None, 2, device)
        random = RandomGenerator(torch.Generator(device).manual_seed(0))
        self._held_out = {}
        for name, (kind, most) in _SCORED.items():
            rows = torch.arange(held, device=device)
            levels = len(LEVELS) - rows % (len(LEVELS) - (most < POINTS))
            kinds, bands = torch.full_like(rows, kind), torch.full_like(rows, most)
            corruption = Corruption.of_kinds(kinds, levels, bands, self._options, random)
            self._held_out[name] = _within(
                most, examples.transfer(pool, corruption, self._options, random)
            )
        self._held_out_idle = examples.idle_prompts(pool, held, self._options, random)
        self._held_out_labels = labelled_pairs(pool, held, random)

    def batch(self, size: int, generator: torch.Generator) -> Batch:
        """Each row has examples of every sort, so that any share of the rows is a batch."""
        random = RandomGenerator(generator)
        batch = {} if self._labels_only else self._transfer_batch(size, random)
        if self._label_every:
            batch |= prefixed("parts", labelled_pairs(self._pool, size, random))
        return batch

    def _transfer_batch(self, size: int, random: RandomGenerator) -> Batch:
        sorts = torch.arange(len(_ROW) * size, device=random.device) // size
        most = torch.cat(
            [torch.full((size,), band, device=random.device) for band in _ROW.values()]
        )
        corruption = Corruption.draw(
            most, sorts == list(_ROW).index("noisy"), self._options, random
        )
        drawn = examples.transfer(self._pool, corruption, self._options, random)
        batch = prefixed(
            "idle", vars(examples.idle_prompts(self._pool, size, self._options, random))
        )
        for index, (sort, band) in enumerate(_ROW.items()):
            part = {name: values.split(size)[index] for name, values in drawn.items()}
            batch |= prefixed(sort, _within(band, part))
        return batch

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        terms = {} if self._labels_only else self._transfer_losses(batch)
        if self._label_every:
            part = under("parts", batch, slice(None, None, self._label_every))
            terms["labels"] = self._options.label_weight * losses.label(self.network, part)[0]
        return {"loss": torch.stack(list(terms.values())).sum(), **terms}

    def _transfer_losses(self, batch: Batch) -> dict[str, Tensor]:
        idle = losses.idle_loss(self.network.read(AlignedPair(**under("idle", batch))))
        terms = []
        for sort in _ROW:
            part = under(sort, batch)
            attempt = self._attempt(part, noisy=sort == "noisy")
            read = self._options.reading_weight * (
                idle + losses.reading_loss(attempt.reading, part)
            )
            terms.append(torch.stack([attempt.shape, attempt.planning, read]))
        return dict(zip(("shape", "planning", "reading"), torch.stack(terms).mean(0), strict=True))

    def evaluate(self) -> dict[str, float]:
        """Chamfer ×1000 by kind of corruption, and the accuracy on prompts and on labels."""
        scores = {} if self._labels_only else self._transfer_scores()
        if self._label_every:
            label_loss, scores["labels_right"] = losses.label(self.network, self._held_out_labels)
            scores["validation"] = scores.get("validation", 0) + 0.1 * label_loss
        return {name: float(score) for name, score in scores.items()}

    def _transfer_scores(self) -> dict[str, Tensor]:
        scores, shape_losses = {}, []
        noticed = [self.network.read(self._held_out_idle).change < 0]
        for name, batch in self._held_out.items():
            attempt = self._attempt(batch)
            scores[name] = 1000 * chamfer(attempt.points, batch["truth"]).mean()
            shape_losses.append(attempt.shape)
            noticed.append(attempt.reading.change > 0)
        read = torch.cat(noticed).float().mean()
        return scores | {"prompts_read": read, "validation": torch.stack(shape_losses).mean()}

    def preview(self) -> dict[str, np.ndarray]:
        return self._preview_of(self._held_out["denoising"])


def _within(band: int, batch: Batch) -> Batch:
    return batch | {"query": batch["query"][:, :band]}
