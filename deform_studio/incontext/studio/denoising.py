"""Denoising clouds whose flaws are wider than the network can see at full density.

The network looks a few point spacings far. On a thinned cloud those spacings are longer, so heavy
noise and distant strays are first given to it in thinned shares of the cloud.
"""

import numpy as np
from torch import Tensor

from deform_studio.geometry.neighbours import nearest
from deform_studio.geometry.noise import roughness
from deform_studio.incontext.studio.network import StudioNetwork
from deform_studio.incontext.studio.reshaping import reshape
from deform_studio.incontext.studio.tiles import canonical_order

_FEWEST_POINTS = 2500
_SMALLEST_SHARE = 12_000  # a thinner one has lost the thin parts of the shape
_HEAVY_NOISE = 1.4  # in point spacings
_LONELY = 5  # times the usual spacing
_BACKDROP_THINNING = 16
_BACKDROP_POINTS = (1000, 30_000)
_STRAY_SHARE = 0.06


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
