"""What can be told of a prompt without a network."""

import numpy as np

from deform_studio.geometry.frame import Frame
from deform_studio.geometry.shapes import Cloud, Shape

# Two scans of one thing differ in size too. From this ratio on, the difference is the point.
DENSIFYING_FROM = 1.5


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


def choose_frame(theirs: Frame, query: Shape) -> str:
    """Whether the query seems to lie in the coordinates of a before with the frame `theirs`."""
    own = Frame.around(query.points)
    apart = float(np.linalg.norm(theirs.centre - own.centre))
    smaller, larger = sorted([theirs.radius, own.radius])
    # Far from the origin, two shapes are not neighbours by chance.
    surveyed = np.linalg.norm(theirs.centre) > 20 * (apart + larger)
    touching = apart <= 1.25 * (smaller + larger) and larger <= 8 * smaller
    return "shared" if surveyed or touching else "own"
