"""What can be told of a prompt without a network."""

from dataclasses import dataclass, replace

import numpy as np

from deform_studio.geometry.shapes import Cloud, Shape

# Two scans of one thing differ in size too. From this ratio on, the difference is the point.
DENSIFYING_FROM = 1.5
LABEL_FIELDS = ("classification", "part", "label")
DELETED = "deleted"
"""A field of an after that shows a deletion: 1 goes, 0 stays and -1 is unknown."""
SYNTHETIC = "synthetic"
"""The field of an answer that is 1 for a point that was not measured."""


@dataclass(frozen=True, eq=False)
class Example:
    before: Shape
    after: Shape


def unknown_label(field: str) -> int:
    """What an unpainted point has in this field. LAS has class 0 for "never classified"."""
    return 0 if field == "classification" else -1


def is_unknown(field: str, values: np.ndarray) -> np.ndarray:
    """Which of a field's labels (N,) say nothing."""
    if values.ndim != 1 or values.dtype.kind not in "iuf":
        return np.zeros(len(values), bool)
    return (values == -1) | (values == unknown_label(field)) | np.isnan(values)


def label_pair(labelled: Shape, field: str) -> tuple[Shape, Shape]:
    """The before and after that teach `field` afresh, whatever a query has in it already."""
    others = {name: values for name, values in labelled.fields.items() if name != field}
    return replace(labelled, fields=others), labelled


def shows_parts(before: Shape, after: Shape) -> bool:
    """Whether the after is the before with new labels in its "part" field."""
    if "part" not in after.fields:
        return False
    if "part" in before.fields:
        return np.array_equal(before.points, after.points) and not np.array_equal(
            before.fields["part"], after.fields["part"]
        )
    clouds = isinstance(before, Cloud) and isinstance(after, Cloud)
    if clouds and len(after.points) >= DENSIFYING_FROM * len(before.points):
        return False
    if len(before.points) == len(after.points):
        theirs, own = (np.sort(shape.points, axis=0) for shape in (before, after))
        if np.abs(theirs - own).max() <= 1e-4 * after.diagonal:
            return True
    return bool(np.abs(np.subtract(before.bounds, after.bounds)).max() <= 0.02 * after.diagonal)
