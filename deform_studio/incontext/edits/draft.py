"""An answer in the making, which remembers where each of its points came from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from deform_studio.geometry.cloud.neighbours import build_tree, nearest
from deform_studio.geometry.cloud.normals import local_planes
from deform_studio.geometry.editing.cropping import select
from deform_studio.geometry.sampling import as_cloud
from deform_studio.geometry.shapes import Cloud, Shape
from deform_studio.geometry.vectors import dot, length
from deform_studio.incontext.model import MAX_POINTS
from deform_studio.incontext.prompts import SYNTHETIC
from deform_studio.runtime.errors import InputError

_ROW = "\0row"
_CHUNK = 200_000


@dataclass(frozen=True, eq=False)
class Draft:
    """The arrays have a row for each point of `shape`, and mean what a `Prediction`'s do."""

    shape: Shape
    start: np.ndarray
    source: np.ndarray
    new: np.ndarray
    novelty: np.ndarray | None = None
    fields: tuple[str, ...] = ()
    sampled: bool = False
    """Whether the query was a mesh, and these points were drawn from it."""

    @classmethod
    def of(cls, query: Shape) -> Self:
        count = len(query.points)
        return cls(replace(query, notes=()), query.points, np.arange(count), np.zeros(count, bool))

    def take(self, rows: np.ndarray) -> "Draft":
        """These rows, as a cloud."""
        return self._rearranged(self.shape.take(rows), rows)

    def keep(self, kept: np.ndarray) -> "Draft":
        """The points of a mask. A surface keeps the triangles between them."""
        if kept.all():
            return self
        part = select(self.shape.with_fields(**{_ROW: np.arange(len(kept))}), kept)
        fields = dict(part.fields)
        rows = fields.pop(_ROW)
        return self._rearranged(replace(part, fields=fields), rows)

    def as_cloud(self, count: int) -> "Draft":
        """A cloud as it is, and a mesh as `count` points drawn from it."""
        if isinstance(self.shape, Cloud):
            return self
        cloud = as_cloud(self.shape.with_fields(**{_ROW: self.start}), count)
        fields = dict(cloud.fields)
        start = fields.pop(_ROW)
        vertices = nearest(self.shape.points, cloud.points)[1][:, 0]
        draft = self._rearranged(replace(cloud, fields=fields), vertices)
        return replace(draft, start=start, sampled=True)

    def rebuilt(self, points: np.ndarray, rows: np.ndarray, new: np.ndarray) -> "Draft":
        """`points`, each with the fields of one of `rows`. The `new` ones are marked as such."""
        draft = self.take(rows)
        draft = replace(draft, new=draft.new | new)
        if new.any():
            earlier = draft.shape.fields.get(SYNTHETIC, np.zeros(len(rows), np.uint8))
            marked = draft.shape.with_fields(**{SYNTHETIC: np.maximum(earlier, new)})
            draft = replace(draft, shape=marked)
        return draft.moved_to(points)

    def moved_to(self, points: np.ndarray) -> "Draft":
        """The surface in a new place. Normals that it has are fitted again where it changed."""
        shape, normals = self.shape.with_points(points), self.shape.fields.get("normal")
        if normals is None or normals.shape != points.shape or normals.dtype.kind != "f":
            return replace(self, shape=shape)
        changed, normals = np.flatnonzero((points != self.shape.points).any(1)), normals.copy()
        tree = build_tree(points)
        for first in range(0, len(changed), _CHUNK):
            rows = changed[first : first + _CHUNK]
            fitted = local_planes(tree, points[rows], 12).normals
            old = normals[rows]
            normals[rows] = fitted * np.copysign(length(old), dot(fitted, old))[:, None]
        return replace(self, shape=shape.with_fields(normal=normals))

    def with_field(self, name: str, values: np.ndarray) -> "Draft":
        shape = self.shape.with_fields(**{name: values})
        return replace(self, shape=shape, fields=(*self.fields, name))

    def with_novelty(self, novelty: np.ndarray | None) -> "Draft":
        """The greater of this and what earlier steps found."""
        if novelty is None:
            return self
        earlier = 0 if self.novelty is None else self.novelty
        return replace(self, novelty=np.maximum(novelty, earlier).astype(np.float32))

    def _rearranged(self, shape: Shape, rows: np.ndarray) -> "Draft":
        return replace(
            self,
            shape=replace(shape, notes=self.shape.notes),
            start=self.start[rows],
            source=self.source[rows],
            new=self.new[rows],
            novelty=None if self.novelty is None else self.novelty[rows],
        )


@dataclass(frozen=True, eq=False)
class Step:
    """One part of an edit, fitted to the prompt and ready for the query."""

    summary: str
    """What it does, such as "deletes 31% of the points"."""
    apply: Callable[[Draft], Draft]
    score: Callable[[], float] | None = None
    """Measures its trust. None if another step's figure covers it."""
    method: str = ""
    """Where that is measured, to follow "measured"."""
    refusal: str = ""
    caution: str = ""

    @cached_property
    def trust(self) -> float:
        return self.score() if self.score else 1.0


def unchanged(draft: Draft) -> Draft:
    return draft


def check_size(total: int) -> None:
    if total > MAX_POINTS:
        raise InputError(
            f"The answer would have {total:,} points, and the limit is {MAX_POINTS:,}. "
            "Ask for fewer, or thin the query first."
        )
