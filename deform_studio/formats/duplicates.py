"""Finding points that are stored more than once."""

import numpy as np

_RUN = 8192
# Large odd numbers, which spread the bits of x, y and z over a 64-bit hash.
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93], np.uint64)


def merge_duplicates(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct points (N, 3) among `corners` (n, ..., 3), and each corner's row among them."""
    flat = corners.reshape(-1, 3) + 0.0
    points, rows = np.unique(flat, axis=0, return_inverse=True)
    return points, rows.reshape(corners.shape[:-1])
