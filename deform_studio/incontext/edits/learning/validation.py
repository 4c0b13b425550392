"""Spatial block cross-validation: scoring a learner on parts of the prompt that it has not seen.

Neighbouring points are nearly copies of each other, so whole blocks are held out, never single
points (Roberts et al., 2017).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from deform_studio.geometry.cloud.outliers import euclidean_clusters
from deform_studio.geometry.sampling import random_indices

FOLDS = 4
_DEPTH = 5
_PROBES = 4096
_ONE_STROKE = 0.85  # of a class's points


def spatial_blocks(points: np.ndarray, among: np.ndarray, depth: int = _DEPTH) -> np.ndarray:
    """The block of each of `points`, out of 2**depth that each hold as many of `among`."""
    among = among[random_indices(len(among), _PROBES)]
    blocks, probe_blocks = np.zeros(len(points), np.int64), np.zeros(len(among), np.int64)
    for level in range(depth):
        axes, cuts = np.zeros(2**level, np.int64), np.zeros(2**level)
        for block in np.unique(probe_blocks):
            inside = among[probe_blocks == block]
            axes[block] = inside.std(0).argmax()
            cuts[block] = np.median(inside[:, axes[block]])
        blocks, probe_blocks = (
            2 * own + (cloud[np.arange(len(cloud)), axes[own]] > cuts[own])
            for own, cloud in ((blocks, points), (probe_blocks, among))
        )
    return blocks


def spatial_folds(points: np.ndarray, among: np.ndarray, depth: int = _DEPTH) -> np.ndarray:
    """The fold of each of `points`. Every four blocks that lie together go to different folds."""
    order = np.tile(np.arange(FOLDS), (2**depth // FOLDS, 1))
    fold_of_block = np.random.default_rng(0).permuted(order, axis=1).ravel()
    return fold_of_block[spatial_blocks(points, among, depth)]


def stratified_folds(points: np.ndarray, rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Folds for all `points`, in which no class of those at `rows` is held out whole."""
    folds = spatial_folds(points, points[rows])
    for label in np.unique(classes):
        own = rows[classes == label]
        if np.bincount(folds[own]).max() > 0.6 * len(own):
            folds[own] = spatial_folds(points[own], points[own], depth=2)
    return folds


def stroke_folds(
    points: np.ndarray, rows: np.ndarray, classes: np.ndarray, gap: float
) -> tuple[np.ndarray, int]:
    """Folds that hold out whole strokes, since one stroke's points are all alike.

    Strokes lie more than `gap` apart. A class with only one must split it: those are counted too.
    """
    folds, lone, turn = stratified_folds(points, rows, classes), 0, 0
    for label in np.unique(classes):
        own = rows[classes == label]
        strokes = euclidean_clusters(points[own], gap)
        sizes = np.bincount(strokes)
        if sizes[0] <= _ONE_STROKE * len(own):
            folds[own], turn = (strokes + turn) % FOLDS, turn + len(sizes)
        else:
            lone += 1
    return folds, lone


def held_out_masks(folds: np.ndarray) -> Iterator[np.ndarray]:
    """The mask (N,) of each fold that has rows to test on, and leaves some to fit to."""
    for fold in range(FOLDS):
        held = folds == fold
        if held.any() and not held.all():
            yield held


def skill(error: float, baseline: float) -> float:
    """The fraction of the `baseline` error that is removed, from 0 to 1."""
    return float(np.clip(1 - error / baseline, 0, 1)) if baseline > 0 else float(error <= 0)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What a learner said of points that it had not seen: classes (N,) or values (N, C)."""

    predicted: np.ndarray
    true: np.ndarray
    weights: np.ndarray

    @property
    def error(self) -> float:
        """The fraction of wrong classes, or the mean absolute error of values."""
        return self.error_of(self.predicted)

    @property
    def constant_error(self) -> float:
        """The error of the best guess that is the same for all points."""
        if self.true.ndim == 2:
            return self.error_of(np.median(self.true, axis=0))
        return self.error_of(np.bincount(self.true, self.weights).argmax())

    @property
    def kappa(self) -> float:
        """Cohen's kappa: the agreement of the classes beyond chance.

        >>> HeldOut(np.array([1, 1, 0, 0]), np.array([1, 0, 0, 0]), np.ones(4)).kappa
        0.5
        """
        width = max(self.predicted.max(), self.true.max()) + 1
        said, shown = (
            np.bincount(classes, self.weights, width) / self.weights.sum()
            for classes in (self.predicted, self.true)
        )
        return skill(self.error, 1 - said @ shown)

    def error_of(self, guess: np.ndarray | np.integer | int) -> float:
        wrong = np.abs(guess - self.true).mean(1) if self.true.ndim == 2 else guess != self.true
        return float(np.average(wrong, weights=self.weights))
