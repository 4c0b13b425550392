"""Pretraining: the data, the losses and the scores that the training loop is given."""

import logging
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor

from deform_studio.nn.draws import Draws
from deform_studio.pretraining import losses
from deform_studio.pretraining.backbones import Levels
from deform_studio.pretraining.decoders import split_size
from deform_studio.pretraining.encoder import KIND, load_encoder
from deform_studio.pretraining.ground_truth import (
    cache_folder,
    procedural_clouds,
    solved_cantilevers,
)
from deform_studio.pretraining.network import PhysicsNetwork
from deform_studio.pretraining.options import Options
from deform_studio.pretraining.views import draw_queries, draw_view, mirrored, stretched
from deform_studio.runtime.errors import InputError
from deform_studio.training.config import RunConfig
from deform_studio.training.packs import load_shapes
from deform_studio.training.recipe import Batch, Recipe

# Both views of a shape share this much stretching, which makes new shapes of old ones.
_VARIETY = 0.3
_HELD_OUT = 256
_PREVIEW_PLACES = 40_000

_log = logging.getLogger(__name__)


def build(config: RunConfig, device: torch.device) -> "Pretraining":
    options = Options.of(config.options)
    if config.batch_size < 2:
        raise InputError("The encoder compares shapes within a batch, so give it at least 2.")
    training, held_out = _load_clouds(config, options)
    return Pretraining(
        options,
        Examples(training, options.solids, options, device, vary=True),
        Examples(
            held_out, min(len(held_out), 1 + options.solids // 8), options, device, vary=False
        ),
        config.batch_size,
    )


def _load_clouds(config: RunConfig, options: Options) -> tuple[np.ndarray, np.ndarray]:
    """Training and held-out clouds. Views are cut from twice the points that the encoder sees."""
    count = 2 * options.points
    training, held_out = [], []
    if config.data:
        shapes = load_shapes(config.data, up=config.up, count=count)
        count = min(count, shapes.point_count)
        training.append(shapes.subset("train").points(count))
        held_out.append(shapes.subset("val").points(count))
    if options.procedural:
        made = procedural_clouds(options.procedural, count, cache_folder(options))
        kept = 0 if sum(map(len, held_out)) else len(made) // 10
        training.append(made[kept:])
        held_out.append(made[:kept])
    if not sum(map(len, training)) or not sum(map(len, held_out)):
        raise InputError(
            "There are too few shapes to train on some and hold out others. Give more with "
            "--data, or add procedural ones with --set procedural=1000."
        )
    others = np.concatenate(held_out)
    return np.concatenate(training), np.random.default_rng(0).permutation(others)[:_HELD_OUT]


class Examples:
    """Clouds and solved cantilevers on the device."""

    def __init__(
        self, clouds: np.ndarray, solids: int, options: Options, device: torch.device, *, vary: bool
    ) -> None:
        self._options = options
        self.clouds = torch.as_tensor(clouds, device=device)
        self.meshes: Batch = {}
        if options.physics:
            solved, skipped = solved_cantilevers(
                clouds, solids, options, cache_folder(options), vary=vary
            )
            if skipped:
                _log.warning("Skipped %d of %d shapes: they could not be meshed.", skipped, solids)
            self.meshes = {name: torch.as_tensor(v, device=device) for name, v in solved.items()}

    def draw(self, size: int, draws: Draws) -> Batch:
        options = self._options
        # No shape twice in a batch, if that can be helped: it would be its own wrong answer.
        rows = draws.orders(1, max(size, len(self.clouds)))[0, :size] % len(self.clouds)
        shapes = stretched(self.clouds[rows], _VARIETY, draws)
        views = 2 if options.contrast else 1
        seen, whole = draw_view(shapes.repeat_interleave(views, 0), options, draws)
        batch = {"seen": seen}
        if options.implicit:
            batch["queries"], batch["distances"] = draw_queries(whole, options.queries, draws)
        batch = {name: values.unflatten(0, (size, views)) for name, values in batch.items()}
        if options.physics:
            rows = draws.integers(size, below=len(self.meshes["nodes"]))
            batch |= mirrored({name: values[rows] for name, values in self.meshes.items()}, draws)
            batch["force"] = torch.eye(3, device=rows.device)[draws.integers(size, below=3)]
        return batch


class Pretraining(Recipe):
    network: PhysicsNetwork

    def __init__(self, options: Options, training: Examples, held_out: Examples, size: int) -> None:
        self.network = PhysicsNetwork(options, training=True)
        self._options, self._training, self._held_out = options, training, held_out
        self._size = size

    def describe(self) -> dict[str, Any]:
        return {"kind": KIND, "options": asdict(self._options) | {"cache": ""}}

    def start_from(self, path: str) -> None:
        """Take the encoder, and whichever heads both networks have."""
        source = load_encoder(path, device="cpu")
        try:
            missing = self.network.load_state_dict(source.network.state_dict(), strict=False)[0]
        except RuntimeError:
            missing = ["backbone"]
        if any(name.startswith("backbone") for name in missing):
            raise InputError(
                f"The weights in {path} do not fit this network. Choose the preset and options "
                f"that they were trained with: {asdict(source.options)}."
            )

    def batch(self, size: int, generator: torch.Generator) -> Batch:
        return self._training.draw(size, Draws(generator))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        options, network = self._options, self.network
        latent, mesh_levels = self._encode(batch)
        terms = {}
        if options.implicit:
            distances = network.distance(latent, batch["queries"].flatten(0, 1))
            terms["implicit"] = (distances - batch["distances"].flatten(0, 1)).abs().mean()
        if options.contrast:
            first, second = network.projector(latent).unflatten(0, (-1, 2)).unbind(1)
            terms["contrast"] = losses.contrast_loss(first, second, options.temperature)
        if options.physics:
            terms |= self._physics_losses(batch, *network.displacement(batch, mesh_levels))
        total = torch.stack([getattr(options, name) * term for name, term in terms.items()]).sum()
        return {"loss": total, **terms}

    def _encode(self, batch: Batch) -> tuple[Tensor, Levels]:
        """Clouds and meshes pass as one batch, so that normalisation learns one set of figures."""
        clouds, network = batch["seen"].flatten(0, 1), self.network
        if not self._options.physics:
            return network.latent(network.descriptor(network.backbone(clouds))), []
        meshes = network.mesh_processor(batch["nodes"], batch["fullness"])
        levels = network.backbone(torch.cat([clouds, meshes]))
        of_clouds, of_meshes = zip(*(level.split(len(clouds)) for level in levels), strict=True)
        return network.latent(network.descriptor(list(of_clouds))), list(of_meshes)

    def _physics_losses(self, batch: Batch, pattern: Tensor, size: Tensor) -> dict[str, Tensor]:
        terms = {}
        if self._options.fidelity:
            terms["fidelity"] = losses.fidelity_loss(pattern, size, batch["truth"], batch["share"])
        if self._options.equilibrium:
            # In units of the answer's own size, or floppy shapes would drown out stiff ones.
            force = batch["force"]
            shape = (pattern * force[:, None, :, None]).sum(2)
            terms["equilibrium"] = losses.imbalance(batch, shape, force / size.exp()).mean()
        return terms

    def evaluate(self) -> dict[str, float]:
        terms = self.losses(self._fixed_batch(min(self._size, len(self._held_out.clouds))))
        scores = {"validation": terms.pop("loss"), **terms}
        if self._options.physics:
            meshes = self._held_out.meshes
            answers = {
                "displacement_error": self.network.displace(meshes),
                "beam_error": meshes["beam"],
            }
            for name, answer in answers.items():
                scores[name] = losses.relative_error(
                    answer, meshes["truth"], meshes["share"]
                ).median()
        return {name: score.item() for name, score in scores.items()}

    def preview(self) -> dict[str, np.ndarray]:
        batch, network = self._fixed_batch(1), self.network
        seen = batch["seen"][:, 0]
        clouds = {"Input": seen[0]}
        if self._options.implicit:
            places = self._draws().uniform(1, _PREVIEW_PLACES, 3, low=-1)
            latent = network.latent(network.descriptor(network.backbone(seen)))
            nearest = network.distance(latent, places)[0].argsort()[: 2 * seen.shape[1]]
            clouds["Learned surface"] = places[0, nearest]
        if self._options.physics:
            scale = 0.15 / split_size(batch["truth"], batch["share"])[1][0, 0].exp()
            for title, answer in (("Network", network.displace(batch)), ("FEM", batch["truth"])):
                moved = scale * answer[0, :, 0]
                clouds[f"{title} displacement"] = torch.cat(
                    [batch["nodes"][0] + moved, moved.norm(dim=-1, keepdim=True)], -1
                )
        return {title: cloud.cpu().numpy() for title, cloud in clouds.items()}

    def _fixed_batch(self, size: int) -> Batch:
        return self._held_out.draw(size, self._draws())

    def _draws(self) -> Draws:
        return Draws(torch.Generator(self._held_out.clouds.device).manual_seed(0))
