"""Chooses what `deform-studio --train deformpic` trains."""

import torch

from deform_studio.training.config import RunConfig
from deform_studio.training.data.pairs import holds_pairs
from deform_studio.training.recipe import Recipe


def build(config: RunConfig, device: torch.device) -> Recipe:
    if config.preset.startswith("paper"):
        from deform_studio.incontext.paper.recipe import build as build_paper

        return build_paper(config, device)
    if config.preset == "named-parts":
        from deform_studio.incontext.studio.training.naming import NamingRecipe

        return NamingRecipe(config, device)
    if config.preset == "heavy-noise":
        from deform_studio.incontext.studio.training.heavy_noise import HeavyNoiseRecipe

        return HeavyNoiseRecipe(config, device)
    from deform_studio.incontext.studio.training.pairs import PairsRecipe
    from deform_studio.incontext.studio.training.recipe import ShapesRecipe

    return (PairsRecipe if holds_pairs(config.data) else ShapesRecipe)(config, device)
