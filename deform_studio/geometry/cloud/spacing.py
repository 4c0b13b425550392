"""A cloud's point spacing and noise, measured from the cloud alone.

The spacings differ in what they are for. `nearest_spacing` is the smallest, and says when two
points are the same one. `patch_spacing` is the networks' unit of length. `area_spacing` is the side
of the square that a point has to itself, whether the points are random or even.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from deform_studio.geometry.cloud.neighbours import build_tree, nearest
from deform_studio.geometry.cloud.pca import principal_axes
from deform_studio.geometry.sampling import random_indices

_PROBES = 1500
_THINNING = 2.0  # a cloud of one density varies less, even in the fringe of heavy noise


@dataclass(frozen=True)
class Roughness:
    noise: float
    """The scatter about the surface, in units of `patch_spacing`."""
    outliers: float
    """The fraction of points that lie apart from all others."""


def nearest_spacing(among: np.ndarray | cKDTree, probes: np.ndarray) -> float:
    """The median distance to the nearest other point, from `probes`, which are among the points."""
    return float(np.median(nearest(among, probes, 2)[0][:, 1]))


def area_spacing(points: np.ndarray) -> tuple[float, float]:
    """The side of the square that a point has to itself, and the radius of the widest gaps."""
    gaps = nearest(points, points[random_indices(len(points), 5000)], 7)[0]
    ring = np.median(gaps[:, 6])
    # Random points have close pairs, and gaps nearly twice as wide as evenly spread points.
    evenness = np.quantile(gaps[:, 1], 0.1) / ring
    widening = np.interp(evenness, (0.2, 0.55), (1.45, 0.85))
    return float(ring / 1.34), float(widening * np.quantile(gaps[:, 6], 0.8))


def patch_spacing(points: np.ndarray) -> float:
    """The usual mean distance from a point to the twelve nearest, itself among them."""
    probes = points[random_indices(len(points), _PROBES)]
    return float(np.median(nearest(points, probes, 12)[0].mean(1)))


def roughness(points: np.ndarray) -> Roughness:
    if len(points) < 100:
        return Roughness(0.0, 0.0)
    tree = build_tree(points)
    probes = points[random_indices(len(points), _PROBES)]
    distances, neighbours = nearest(tree, probes, 96)
    units = np.maximum(distances[:, :12].mean(1), 1e-300)
    patches = (points[neighbours] - probes[:, None]) / units[:, None, None]
    dense, usual, sparse = np.quantile(distances[:, -1], [0.1, 0.5, 0.9]) + 1e-300
    sparseness = distances[:, -1] / usual if sparse > _THINNING * dense else np.ones(len(probes))
    noise = _scatter(patches[:, :14], sparseness)
    # A small patch of heavy noise is a ball with no surface in it, and a large patch of a small
    # cloud is the whole shape.
    if noise > 0.2 and len(points) > 3000:
        noise = max(noise, _scatter(patches, sparseness))
    noise *= 1 + 2 * noise**2  # noise widens the spacing that it is measured in; fitted by trial
    theirs = nearest(tree, points[neighbours[:, 1:8]].reshape(-1, 3), 12)[0].mean(1).reshape(-1, 7)
    outliers = units > 2 * np.median(theirs, axis=1)
    return Roughness(noise, float(outliers.mean()))


def _scatter(patches: np.ndarray, sparseness: np.ndarray) -> float:
    """The residual of a quadric in the smoothest patches: edges and thin parts are not noise.

    A scan thins out with range. Its noise may grow with the spacing or stay the same, and to assume
    the wrong one makes one end look too smooth. So the higher of both readings counts.
    """
    centres, _, axes = principal_axes(patches)
    height, u, v = np.moveaxis((patches - centres[:, None]) @ axes, -1, 0)
    basis = np.linalg.qr(np.stack([np.ones_like(u), u, v, u * u, u * v, v * v], -1))[0]
    residual = height - (basis @ (basis.mT @ height[..., None]))[..., 0]
    freedom = patches.shape[1] - 6
    # Noise alone puts the lowest tenth of the patches at about this fraction of its size.
    expected = 1 - 1.28 / np.sqrt(2 * freedom)
    scatters = np.sqrt(np.square(residual).sum(1) / freedom)
    return float(np.quantile([scatters, scatters * sparseness], 0.1, axis=1).max() / expected)
