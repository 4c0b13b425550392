"""Running the transfer network over a whole cloud."""

import numpy as np
import torch
from torch import Tensor

from deform_studio.geometry.frame import Frame
from deform_studio.incontext.studio.graph import family_sizes
from deform_studio.incontext.studio.network import StudioNetwork
from deform_studio.incontext.studio.tiles import canonical_order, cut
from deform_studio.incontext.studio.transfer import OVERVIEW_POINTS
from deform_studio.runtime.errors import InputError, StudioError
from deform_studio.runtime.progress import report

FEWEST_POINTS = 8
_TILE_POINTS = 12_000
# The most that training shows. Beyond it, a cloud grows in several rounds.
_MOST_GROWTH = 32


def reshape(
    network: StudioNetwork, points: np.ndarray, total: int, token: Tensor
) -> tuple[np.ndarray, np.ndarray]:
    """`total` points, and the row of `points` that each came from. The first rows are its own."""
    if total > _MOST_GROWTH * len(points):
        between, origins = reshape(network, points, round((total * len(points)) ** 0.5), token)
        answer, parents = reshape(network, between, total, token)
        return answer, origins[parents]
    rows, places = canonical_order(points)
    if len(rows) < FEWEST_POINTS:
        raise InputError(
            f"The query has {len(rows)} distinct points. At least {FEWEST_POINTS} are needed "
            "to see a surface in them."
        )
    distinct = points[rows]
    sizes = _family_sizes(distinct, total - len(points))
    starts = sizes.cumsum() - sizes
    offsets = np.empty((sizes.sum(), 3))
    tiles = cut(distinct, max(512, _TILE_POINTS * len(rows) // len(offsets)))
    for index, (tile, own) in enumerate(tiles):
        report("Predicting", index / len(tiles))
        parents, moves = _run(network, distinct[tile], sizes[tile], token, len(tiles) == 1)
        ranks = np.arange(len(parents)) - np.searchsorted(parents, parents)
        offsets[(starts[tile][parents] + ranks)[own[parents]]] = moves[own[parents]]
    newborn = np.ones(len(offsets), bool)
    newborn[starts] = False
    origins = np.r_[np.arange(len(points)), np.repeat(rows, sizes - 1)]
    return points[origins] + np.r_[offsets[starts[places]], offsets[newborn]], origins


def _family_sizes(points: np.ndarray, added: int) -> np.ndarray:
    if not added:
        return np.ones(len(points), np.int64)
    cloud = torch.from_numpy(Frame.around(points).enter(points)).float()[None]
    return family_sizes(cloud, torch.tensor([len(points)]), len(points) + added)[0].numpy()


@torch.inference_mode()
def _run(
    network: StudioNetwork, points: np.ndarray, sizes: np.ndarray, token: Tensor, whole: bool
) -> tuple[np.ndarray, np.ndarray]:
    frame, device = Frame.around(points), network.device
    cloud = torch.from_numpy(frame.enter(points)).float().to(device)
    seen_whole = whole and len(points) <= OVERVIEW_POINTS
    overview = torch.ones(1, dtype=torch.bool, device=device) if seen_whole else None
    parents, _, offsets = network.transfer(
        cloud[None], torch.from_numpy(sizes).to(device)[None], int(sizes.sum()), token, overview
    )
    if not offsets.isfinite().all():
        raise StudioError("The network answered with NaN: its weights are broken.")
    return parents[0].cpu().numpy(), offsets[0].cpu().double().numpy() * frame.radius
