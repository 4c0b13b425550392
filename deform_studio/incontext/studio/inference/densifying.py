"""Densifying: new points on the surface. The measured ones stay exactly where they are."""

import numpy as np
import torch
from torch import Tensor

from deform_studio.geometry.cloud.neighbour_graph import NeighbourGraph
from deform_studio.incontext.studio.inference.interpolation import (
    MOST_ISOLATION,
    PROPOSALS,
    interpolate,
)
from deform_studio.incontext.studio.inference.transfer import Restored, distinct_rows, transfer
from deform_studio.incontext.studio.network.model import PromptReading, StudioNetwork
from deform_studio.incontext.studio.network.selection import apportion

_MOST_GROWTH = 32  # the most that training shows. Beyond it, a cloud grows in several rounds
_ALONE = 10  # the isolation of an outlier, around which nothing is added
_PLANES_FROM = 2000  # points, from which flat places are filled on their planes instead
_DENSE_FROM = 60_000  # points, from which a neighbourhood is thick with noise, and not curved
_FLAT, _FLAT_IF_DENSE = 0.02, 0.12  # the thickness of a neighbourhood, in point spacings


def densify(
    network: StudioNetwork, points: np.ndarray, total: int, reading: PromptReading
) -> Restored:
    """`points` (N, 3), followed by new ones up to `total`. Most go where the cloud is sparse."""
    grown, source = points, np.arange(len(points))
    while len(grown) < total:
        too_far = total > _MOST_GROWTH * len(grown)
        size = (
            min(round((total * len(grown)) ** 0.5), _MOST_GROWTH * len(grown)) if too_far else total
        )
        rows = distinct_rows(grown)[0]
        graph = NeighbourGraph.of(grown[rows])
        alone = graph.isolation > _ALONE
        rows, graph = rows[~alone], graph.without(alone)
        new, parents = _new_points(network, graph, size - len(grown), reading.token)
        grown, source = np.r_[grown, new], np.r_[source, source[rows[parents]]]
    return Restored(grown, source, np.arange(len(grown)) >= len(points))


def _new_points(
    network: StudioNetwork, graph: NeighbourGraph, count: int, token: Tensor
) -> tuple[np.ndarray, np.ndarray]:
    points, areas = graph.points, np.square(graph.spacing.astype(np.float64))
    # The cap keeps outliers, which look like very sparse regions, from drawing all new points.
    shares = (areas / np.median(areas)).clip(0.2, 3)
    additions = _apportioned(shares, count)
    planes, flat = None, np.zeros(len(points), bool)
    if len(points) >= _PLANES_FROM:
        planes = graph.planes(~flat)
        limit = _FLAT
        if len(points) >= _DENSE_FROM:
            limit = max(2.5 * float(np.quantile(planes.thickness, 0.25)), _FLAT_IF_DENSE)
        flat = (planes.thickness < limit) & (graph.isolation < MOST_ISOLATION)

    new, parents = np.empty((0, 3)), np.empty(0, int)
    if additions[~flat].any():
        seen = np.flatnonzero(graph.dilated(~flat, 1))
        result = transfer(
            network, points[seen], token, additions=additions[seen], wanted=~flat[seen]
        )
        new, parents = result.new, seen[result.parents]
    if planes and (missing := count - len(new)):
        proposing = np.flatnonzero(flat).repeat(
            _apportioned(shares[flat], int(PROPOSALS * missing))
        )
        more, theirs = interpolate(graph, planes, proposing, missing, new)
        new, parents = np.r_[new, more], np.r_[parents, theirs]
    return new, parents


def _apportioned(shares: np.ndarray, total: int) -> np.ndarray:
    return apportion(torch.from_numpy(shares[None]), torch.tensor([total]))[0].numpy()
