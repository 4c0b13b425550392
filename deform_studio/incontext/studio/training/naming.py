"""Training the `studio` network to know the parts of a labelled set of shapes by their numbers."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from deform_studio.incontext.paper.dataset import categories_of
from deform_studio.incontext.paper.tasks import VARIANTS, vary
from deform_studio.incontext.studio.network.model import (
    LABEL_POINTS,
    MOST_LABELS,
    Naming,
    StudioNetwork,
)
from deform_studio.incontext.studio.training.starting import starting_network
from deform_studio.nn.random import RandomGenerator
from deform_studio.nn.sampling import unit_ball
from deform_studio.runtime.errors import InputError
from deform_studio.training.config import RunConfig
from deform_studio.training.data.packs import ShapeSet, load_shapes
from deform_studio.training.data.sampler import BatchSampler
from deform_studio.training.recipe import Batch, Recipe

_HELD_OUT = 256
_STRETCH = 0.1  # the log-scale by which shapes are varied along each axis


class NamingRecipe(Recipe):
    """Adds `Naming` to the weights that it starts from, and leaves the rest of them alone."""

    network: StudioNetwork
    mixed_on_cpu = True

    def __init__(self, config: RunConfig, device: torch.device) -> None:
        shapes = load_shapes(config.data, up=config.up)
        categories = categories_of(shapes, config.data)
        if categories is None or not config.start_from:
            raise InputError(
                "Naming parts needs weights to start from, and as --data a folder of shapes with a "
                'field "part", or a pack with "parts" and "labels".'
            )
        training = shapes.subset("train")
        self._sampler = BatchSampler(training, device, LABEL_POINTS)
        related = _related(training, categories[training.rows])
        self.network = _with_naming(starting_network(config), related).to(device)
        validation = shapes.subset("val")
        random = RandomGenerator(torch.Generator(device).manual_seed(0))
        sampler = BatchSampler(validation if len(validation) else training, device, LABEL_POINTS)
        self._held_out = _varied(sampler.draw(_HELD_OUT, random.generator), len(related), random)

    def start_from(self, path: str) -> None:
        """The network was built from these weights."""

    def describe(self) -> dict[str, Any]:
        return self.network.describe()

    def batch(self, size: int, generator: torch.Generator) -> Batch:
        drawn, random = self._sampler.draw(size, generator), RandomGenerator(generator)
        drawn["points"] = drawn["points"] * (_STRETCH * random.normal(size, 1, 3)).exp()
        return _varied(drawn, len(self._naming.related), random)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        logits, upright = self._naming(batch["points"], batch["has"])
        log_likelihoods, truth = logits.log_softmax(-1), batch["truth"]
        terms = {
            "cross_entropy": -(truth * log_likelihoods).sum(-1).mean(),
            "jaccard": 1 - _mean_iou(log_likelihoods.exp(), truth).mean(),
            "pose": (upright - batch["upright"][:, : upright.shape[1]]).abs().mean(),
        }
        return {"loss": torch.stack(list(terms.values())).sum(), **terms}

    def evaluate(self) -> dict[str, float]:
        """The mean IoU ×100 over each held-out shape's parts."""
        truth = self._held_out["truth"]
        named = functional.one_hot(self._named(slice(None)), truth.shape[-1])
        score = float(_mean_iou(named.float(), truth).mean())
        return {"parts_iou": 100 * score, "validation": 1 - score}

    def preview(self) -> dict[str, np.ndarray]:
        points, named = self._held_out["points"][0], self._named(slice(1))[0]
        return {f"Part {part}": points[named == part].cpu().numpy() for part in named.unique()[:4]}

    @property
    def _naming(self) -> Naming:
        assert self.network.naming is not None
        return self.network.naming

    def _named(self, rows: slice) -> Tensor:
        pieces = (self._held_out[name][rows].split(16) for name in ("points", "has"))
        return torch.cat([self._naming(*one)[0].argmax(-1) for one in zip(*pieces, strict=True)])


def _related(shapes: ShapeSet, categories: np.ndarray) -> Tensor:
    """(K, K): whether two parts occur in one category."""
    parts = shapes.parts(LABEL_POINTS)
    assert parts is not None
    if parts.min() < 0 or parts.max() >= MOST_LABELS:
        raise InputError(
            f"Parts must be numbered from 0 to {MOST_LABELS - 1}, but these run from "
            f"{parts.min()} to {parts.max()}."
        )
    occurs = np.zeros((categories.max() + 1, parts.max() + 1), bool)
    occurs[categories[:, None], parts] = True
    return torch.from_numpy(occurs.T @ occurs)


def _with_naming(network: StudioNetwork, related: Tensor) -> StudioNetwork:
    """A network that names these parts already goes on from what it knows."""
    network.requires_grad_(False)
    if network.naming is None or not torch.equal(network.naming.related, related):
        network.architecture = replace(network.architecture, named_parts=len(related))
        network.naming = Naming(len(related))
        network.naming.related.copy_(related)
    network.naming.requires_grad_(True)
    return network


def _varied(drawn: Batch, names: int, random: RandomGenerator) -> Batch:
    """Shapes as they are, turned, stretched or jittered, as in the paper's part segmentation."""
    rows = torch.arange(LABEL_POINTS, device=random.device) % drawn["points"].shape[1]
    upright, parts = unit_ball(drawn["points"][:, rows]), drawn["parts"][:, rows]
    variants = random.integers(len(upright), below=len(VARIANTS))
    truth = (parts[..., None] == torch.arange(names, device=parts.device)).float()
    points = unit_ball(vary(upright, variants, random))
    return {"points": points, "upright": upright, "truth": truth, "has": truth.any(1)}


def _mean_iou(probabilities: Tensor, truth: Tensor) -> Tensor:
    """(B,): the soft Jaccard index (Rahman and Wang, 2016), over the parts that a shape has."""
    both, has = (probabilities * truth).sum(1), truth.any(1)
    either = (probabilities + truth).sum(1) - both
    return (both / either.clamp_min(1)).sum(1) / has.sum(1).clamp_min(1)
