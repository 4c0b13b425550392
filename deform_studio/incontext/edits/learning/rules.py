"""Plain rules that tell classes apart: a table of one field's values, or thresholds on a number."""

from collections.abc import Callable

import numpy as np

from deform_studio.geometry.sampling import random_indices
from deform_studio.geometry.shapes import Shape
from deform_studio.incontext.edits.learning.validation import (
    HeldOut,
    held_out_masks,
    stratified_folds,
)
from deform_studio.incontext.edits.setting import Marks

UNSEEN = -1
"""The class of a point whose value the prompt never showed."""
_ROWS_A_CLASS = 1500
_MOST_VALUES = 64
_METHOD = "on blocks of the prompt that the rule was not fitted to"

Column = Callable[[Shape], np.ndarray]
Rule = Callable[[np.ndarray], np.ndarray]


class Sample:
    """Some marks of each class, in spatial folds."""

    def __init__(self, examples: list[Marks]) -> None:
        self._rows, columns = [], []
        for each in examples:
            members = [np.flatnonzero(each.groups == group) for group in np.unique(each.groups)]
            chosen = [own[random_indices(len(own), _ROWS_A_CLASS)] for own in members]
            weights = [
                np.full(len(some), len(own) / len(some))
                for own, some in zip(members, chosen, strict=True)
            ]
            marks = np.concatenate(chosen)
            points, classes = each.shape.points[each.rows[marks]], each.values[marks]
            folds = stratified_folds(points, np.arange(len(points)), classes)
            self._rows.append((each.shape, each.rows[marks]))
            columns.append((classes, folds, np.concatenate(weights)))
        self.classes, self.folds, self.weights = map(np.concatenate, zip(*columns, strict=True))

    def values(self, column: Column) -> np.ndarray:
        return np.concatenate([column(shape)[rows] for shape, rows in self._rows])


class RuleLearner:
    """A rule on one `column`, which `about` names for the user."""

    method = _METHOD

    def __init__(
        self,
        about: str,
        column: Column,
        sample: Sample,
        fit: Callable[[np.ndarray, np.ndarray, np.ndarray], Rule],
    ) -> None:
        self.about, self._column = about, column
        values, predicted = sample.values(column), sample.classes.copy()
        self._rule = fit(values, sample.classes, sample.weights)
        for held in held_out_masks(sample.folds):
            rule = fit(values[~held], sample.classes[~held], sample.weights[~held])
            predicted[held] = rule(values[held]).clip(0)
        self.held_out = HeldOut(predicted, sample.classes, sample.weights)

    def predict(self, shape: Shape) -> tuple[np.ndarray, np.ndarray | None]:
        classes = self._rule(self._column(shape))
        return classes, (classes == UNSEEN).astype(np.float32)


def is_categorical(values: np.ndarray) -> bool:
    """Whether a field has few enough values for a table."""
    if values.ndim != 1:
        return False
    seen = np.unique(values[random_indices(len(values), 5000)])
    return len(seen) <= _MOST_VALUES and (values.dtype.kind != "f" or bool((seen % 1 == 0).all()))


def fit_table(values: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> Rule:
    """Each value's commonest class."""
    keys, index = np.unique(values, return_inverse=True)
    votes = np.zeros((len(keys), classes.max() + 1))
    np.add.at(votes, (index, classes), weights)
    winners = votes.argmax(1)

    def rule(others: np.ndarray) -> np.ndarray:
        places = np.searchsorted(keys, others).clip(max=len(keys) - 1)
        return np.where(keys[places] == others, winners[places], UNSEEN)

    return rule


def fit_thresholds(values: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> Rule:
    """A small decision tree (CART) on one number."""
    from sklearn.tree import DecisionTreeClassifier

    centre = np.nanmedian(values)  # trees work in float32, which would lose survey digits
    tree = DecisionTreeClassifier(max_leaf_nodes=len(np.unique(classes)) + 1, min_samples_leaf=2)
    tree.fit(np.nan_to_num(values - centre)[:, None].clip(-1e30, 1e30), classes, weights)
    return lambda others: tree.predict(np.nan_to_num(others - centre)[:, None].clip(-1e30, 1e30))


def may_separate(values: np.ndarray, classes: np.ndarray) -> bool:
    """A quick test: in the order of `values`, few neighbours differ in class."""
    changes = np.count_nonzero(np.diff(classes[np.argsort(values)]))
    ties = len(values) - len(np.unique(values))
    by_chance = len(classes) * (1 - np.square(np.bincount(classes) / len(classes)).sum())
    return changes <= 0.08 * by_chance + 2 and ties < len(values) - 1
