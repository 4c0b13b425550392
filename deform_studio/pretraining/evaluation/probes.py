"""What frozen features are worth: linear SVMs, on all the labels or on a few. No torch."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC

from deform_studio.runtime.errors import InputError
from deform_studio.runtime.progress import report

PENALTIES = (1.0, 3.0, 10.0, 30.0, 100.0)
# The table of dot products grows as the square: 3.2 GB here. ModelNet40 has 9,843.
MOST_TRAINING_SHAPES = 20_000
_FOLDS = 3
_FEW_SHOT_PENALTY = 10.0
_QUERIES_A_CLASS = 20


@dataclass(frozen=True, eq=False)
class LabelledFeatures:
    features: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True)
class LinearScore:
    accuracy: float
    """In percent, on the test shapes."""
    class_accuracy: float
    """The mean of each class's accuracy."""
    penalty: float
    """The SVM's C, chosen by cross-validation on the training shapes."""


def linear_probe(training: LabelledFeatures, test: LabelledFeatures) -> LinearScore:
    """Fit one-against-one linear SVMs to standardised features, and score them."""
    centre, spread = training.features.mean(axis=0), training.features.std(axis=0) + 1e-9
    known, unknown = (_unit((part.features - centre) / spread) for part in (training, test))
    products = (known @ known.T).astype(np.float64)
    accuracies = cross_validate(products, training.labels)
    penalty = max(accuracies, key=accuracies.__getitem__, default=_FEW_SHOT_PENALTY)
    machine = SVC(C=penalty, kernel="precomputed").fit(products, training.labels)
    right = machine.predict(unknown @ known.T) == test.labels
    by_class = [right[test.labels == label].mean() for label in np.unique(test.labels)]
    return LinearScore(100 * float(right.mean()), 100 * float(np.mean(by_class)), penalty)


def cross_validate(products: np.ndarray, labels: np.ndarray) -> dict[float, float]:
    """Held-out accuracy by penalty. Empty when some class is too small to divide."""
    if np.unique(labels, return_counts=True)[1].min() < _FOLDS:
        return {}
    right = dict.fromkeys(PENALTIES, 0)
    for fold, (fit, held) in enumerate(StratifiedKFold(_FOLDS).split(labels, labels)):
        among, across = products[np.ix_(fit, fit)], products[np.ix_(held, fit)]
        for penalty in PENALTIES:
            report("Choosing the SVM's penalty", fold / _FOLDS)
            machine = SVC(C=penalty, kernel="precomputed").fit(among, labels[fit])
            right[penalty] += int((machine.predict(across) == labels[held]).sum())
    return {penalty: 100 * count / len(labels) for penalty, count in right.items()}


def few_shot(
    training: LabelledFeatures, test: LabelledFeatures, ways: int, shots: int, episodes: int
) -> np.ndarray:
    """Accuracy in percent of each seeded episode. Empty if too few classes have enough shapes.

    An episode learns from `shots` training shapes of each of `ways` classes, and is scored on up
    to 20 test shapes of each.
    """
    classes = [c for c in np.unique(test.labels) if (training.labels == c).sum() >= shots]
    accuracies = []
    for episode in range(episodes if len(classes) >= ways else 0):
        report(f"{ways} ways, {shots} shots", episode / episodes)
        random = np.random.default_rng([ways, shots, episode])
        chosen = random.choice(classes, ways, replace=False)
        support = _some_of_each(training, chosen, shots, random)
        queries = _some_of_each(test, chosen, _QUERIES_A_CLASS, random)
        accuracies.append(100 * np.mean(classify(support, queries.features) == queries.labels))
    return np.array(accuracies)


def classify(examples: LabelledFeatures, features: np.ndarray) -> np.ndarray:
    """The class of each row of `features`, from a few labelled rows of `Encoder.embed`."""
    if len(np.unique(examples.labels)) < 2:
        raise InputError("Sorting needs examples of at least two classes.")
    machine = SVC(C=_FEW_SHOT_PENALTY, kernel="precomputed", break_ties=True)
    with warnings.catch_warnings():  # one example a class looks to scikit-learn like regression
        warnings.filterwarnings("ignore", "The number of unique classes")
        machine.fit(examples.features @ examples.features.T, examples.labels)
    return machine.predict(features @ examples.features.T)


def _some_of_each(
    shapes: LabelledFeatures, classes: np.ndarray, count: int, random: np.random.Generator
) -> LabelledFeatures:
    rows = np.concatenate(
        [random.permutation(np.flatnonzero(shapes.labels == label))[:count] for label in classes]
    )
    return LabelledFeatures(shapes.features[rows], shapes.labels[rows])


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
