"""Denoising real scans, whose flaws may be wider than the network can see at full density.

The network looks a few point spacings far. On a thinned cloud those spacings are longer, so heavy
noise and distant strays are first given to it in thinned shares of the cloud.
"""

import numpy as np
from torch import Tensor

from deform_studio.geometry.neighbours import build_tree, nearest
from deform_studio.geometry.noise import roughness
from deform_studio.incontext.studio.network import StudioNetwork
from deform_studio.incontext.studio.reshaping import reshape
from deform_studio.incontext.studio.tiles import canonical_order
from deform_studio.runtime.progress import report

_FEWEST_POINTS = 2500
_SMALLEST_SHARE = 12_000  # a thinner one has lost the thin parts of the shape
_HEAVY_NOISE = 1.4  # in point spacings
_LONELY = 5  # times the usual spacing
_BACKDROP_THINNING = 16
_BACKDROP_POINTS = (1000, 30_000)
_STRAY_SHARE = 0.06
_CHUNK = 50_000


def roughed_in(network: StudioNetwork, points: np.ndarray, token: Tensor) -> np.ndarray:
    """`points`, with whatever is out of the network's reach brought within it."""
    if len(points) < _FEWEST_POINTS:
        return points
    rows, places = canonical_order(points)
    cloud = points[rows]
    _fetch_strays(network, cloud, token)
    shares = 1
    while len(cloud) >= 4 * shares * _SMALLEST_SHARE:
        if roughness(cloud[::shares]).noise < _HEAVY_NOISE:
            break
        shares *= 4
    if shares > 1:
        for share in range(shares):
            cloud[share::shares] = _cleaned(network, cloud[share::shares], token)
    return cloud[places]


def slid_back(start: np.ndarray, cleaned: np.ndarray) -> np.ndarray:
    """`cleaned`, with each point returned along the new surface to above or below its start.

    Noise along a surface cannot be seen. Whatever the network moves that way only gathers points
    into clumps, and takes their colours from where they were measured.
    """
    tree, answer = build_tree(cleaned), cleaned.copy()
    for first in range(0, len(cleaned), _CHUNK):
        report("Evening out", first / len(cleaned))
        rows = tree.indices[first : first + _CHUNK]  # in the tree's order, which the cache likes
        distances, near = nearest(tree, cleaned[rows], 16)
        patches = cleaned[near] - cleaned[rows, None]
        patches -= patches.mean(1, keepdims=True)
        spreads, axes = np.linalg.eigh(patches.mT @ patches)
        normals, back = axes[..., 0], start[rows] - cleaned[rows]
        back -= normals * np.einsum("ij,ij->i", back, normals)[:, None]
        # An edge has no plane to slide on, and a stray no place to return to.
        flatness = np.clip(1.2 - 4 * spreads[:, 0] / (spreads[:, 1] + 1e-300), 0, 1)
        nearness = np.clip(2 - np.linalg.norm(back, axis=1) / (distances[:, -1] + 1e-300), 0, 1)
        answer[rows] += back * (flatness * nearness)[:, None]
    return answer


def _fetch_strays(network: StudioNetwork, cloud: np.ndarray, token: Tensor) -> None:
    """Strays that see only each other are shown to the network a few at a time, in place."""
    size = int(np.clip(len(cloud) // _BACKDROP_THINNING, *_BACKDROP_POINTS))
    gaps = nearest(cloud, cloud, 4)[0][:, -1]
    lonely = gaps > _LONELY * np.median(gaps)
    # More than this is no scatter of strays but the thin, far part of a scan.
    if not 0 < lonely.mean() < _STRAY_SHARE:
        return
    backdrop, strays = cloud[~lonely][:size], np.flatnonzero(lonely)
    for some in np.array_split(strays, 1 + int(len(strays) / (_STRAY_SHARE * size))):
        moved = _cleaned(network, np.r_[cloud[some], backdrop], token)[: len(some)]
        far = np.linalg.norm(moved - cloud[some], axis=1) > gaps[some] / 2
        cloud[some[far]] = moved[far]


def _cleaned(network: StudioNetwork, points: np.ndarray, token: Tensor) -> np.ndarray:
    return reshape(network, points, len(points), token)[0]
