"""The physics encoder's decoders on one shape: what the user chose, and the work behind it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from deform_studio.geometry.shapes import Shape, Surface

if TYPE_CHECKING:
    from deform_studio.pretraining.decoding import Comparison


@dataclass(frozen=True)
class LearnedState:
    shape: Shape | None = None
    up: str = "z"
    load: int = 0
    """The inertia axis that the load follows, from the shortest (0) to the longest (2)."""
    flip: bool = False
    poisson: float = 0.3


def compare(shape: Shape, poisson: float, flip: bool, weights: str | None) -> Comparison:
    from deform_studio.pretraining.decoding import compare_with_fem
    from deform_studio.pretraining.encoder import load_encoder

    return compare_with_fem(load_encoder(weights), shape, poisson=poisson, flip=flip)


def redraw(shape: Shape, up: str, weights: str | None) -> Surface:
    from deform_studio.pretraining.decoding import distance_surface
    from deform_studio.pretraining.encoder import load_encoder

    return distance_surface(load_encoder(weights), shape, up=up)
