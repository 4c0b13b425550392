"""What a family of shapes is: named parts, and a function that draws one member with dice."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from deform_studio.geometry.procedural.kit import Piece

T = TypeVar("T")
Parts = Iterator[tuple[str, Piece]]


class Dice:
    """Seeded choices, with names short enough to write a design in a few lines."""

    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)

    def __call__(self, low: float, high: float) -> float:
        return self._random.uniform(low, high)

    def several(self, low: float, high: float, *shape: int) -> np.ndarray:
        return np.reshape([self(low, high) for _ in range(int(np.prod(shape)))], shape)

    def count(self, low: int, high: int) -> int:
        return self._random.randint(low, high)

    def chance(self, probability: float) -> bool:
        return self._random.random() < probability

    def pick(self, *options: T) -> T:
        return self._random.choice(options)


@dataclass(frozen=True)
class Family:
    parts: tuple[str, ...]
    draw: Callable[[Dice], Parts]


def family(*parts: str) -> Callable[[Callable[[Dice], Parts]], Family]:
    """Declare a generator of (part name, piece) to be a family with these parts."""
    return lambda draw: Family(parts, draw)
