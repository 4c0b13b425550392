"""Arrays of vectors (..., 3)."""

import numpy as np


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", a, b)


def length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(dot(vectors, vectors))


def unit(vectors: np.ndarray) -> np.ndarray:
    """The vectors at length 1. Zero vectors stay zero."""
    return vectors / np.maximum(length(vectors), 1e-300)[..., None]


def frames_along(directions: np.ndarray) -> np.ndarray:
    """Right-handed orthonormal axes (..., 3, 3), as rows, with each unit direction last."""
    across = unit(np.cross(directions, np.eye(3)[np.abs(directions).argmin(axis=-1)]))
    return np.stack([across, np.cross(directions, across), directions], axis=-2)
