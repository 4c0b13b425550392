"""Which points, edges and cells of a mesh belong together."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def connected_labels(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A label from 0 up for each of `count` items, shared wherever `first[i]` meets `second[i]`."""
    links = coo_array((np.ones(len(first), dtype=bool), (first, second)), shape=(count, count))
    return connected_components(links, directed=False)[1].astype(np.int64)


def piece_labels(count: int, cells: np.ndarray) -> np.ndarray:
    """The piece that each of `count` points is in, where cells that share a point are one piece."""
    return connected_labels(count, np.repeat(cells[:, 0], cells.shape[1] - 1), cells[:, 1:].ravel())


def drop_unused(points: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points that `cells` use, and the cells renumbered to match."""
    used = np.zeros(len(points), dtype=bool)
    used[cells] = True
    return points[used], (np.cumsum(used) - 1)[cells]
