"""Moving a cloud without outliers onto its surface, by the quickest means that loses nothing.

Noise is in point spacings, and a deviation in the cloud's own unit.
"""

import numpy as np
from torch import Tensor

from deform_studio.geometry.cloud.neighbour_graph import NeighbourGraph
from deform_studio.geometry.cloud.neighbours import nearest
from deform_studio.geometry.cloud.spacing import roughness
from deform_studio.geometry.vectors import length
from deform_studio.incontext.studio.inference.smooth_patches import project_smooth_points
from deform_studio.incontext.studio.inference.transfer import FEWEST_POINTS, fit_jets, transfer
from deform_studio.incontext.studio.network.model import StudioNetwork

SLIGHT_NOISE = 0.15  # under it, foliage can be told from noise, and the spacing is undisturbed
_HEAVY_NOISE = 1.2  # over it, the network's twelve neighbours show no surface
_HOPELESS_NOISE = 1.1  # in a quarter of the points: over it, the whole cloud shows no detail
_FOLIAGE_THICKNESS = 0.27
_SMALLEST_SHARE = 7000  # a thinner one has lost the thin parts of the shape
_LARGE = 150_000  # points, from which the network is spared wherever it can be
_CLUTTERED = 0.2  # a large cloud with more than this fraction left over, as a town has
_PROBES, _PROBE_POINTS = 10, 500


def smooth(
    network: StudioNetwork, graph: NeighbourGraph, token: Tensor, noise: float
) -> np.ndarray:
    """The graph's points (N, 3), which are in random order, without `noise` or less."""
    points, large = graph.points, len(graph.points) >= _LARGE
    if noise > _HEAVY_NOISE and len(points) >= 4 * _SMALLEST_SHARE:
        # A quarter of the points lie twice as far apart, so to them the noise is half as heavy.
        quarters = [NeighbourGraph.of(points[share::4]) for share in range(4)]
        measured = _measured_noise(network, quarters[0], token)[1]
        if measured > _HEAVY_NOISE / 2:
            lighter = min(noise, max(measured, roughness(quarters[0].points).noise))
            guide = np.empty_like(points)
            for share, quarter in enumerate(quarters):
                guide[share::4] = smooth(network, quarter, token, lighter)
            if measured < _HOPELESS_NOISE:
                # The quarters round off small details. The whole keeps them, but stays rougher.
                guide = (guide + transfer(network, points, token, jet_fitting=True).moved) / 2
            return fit_jets(network, points, guide)

    moved, wanted = points.copy(), np.ones(len(points), bool)
    if large:
        deviation, measured = _measured_noise(network, graph, token)
        deviation = min(deviation, 1.5 * noise * float(np.median(graph.spacing)))
        noise = min(noise, measured)
        offsets, done = project_smooth_points(graph, deviation)
        moved, wanted = points + offsets, ~done
    if noise < SLIGHT_NOISE:
        planes = graph.planes(wanted)
        wanted &= planes.thickness[graph.neighbours].mean(1) < _FOLIAGE_THICKNESS

    seen = np.flatnonzero(graph.dilated(wanted, 2))
    if len(seen) < FEWEST_POINTS:
        return moved
    if large and noise < SLIGHT_NOISE and len(seen) > _CLUTTERED * len(points):
        # Edges stand out of slight noise, so planes guide jet fitting nearly as the network does.
        flatness = 1 / (1 + (planes.thickness / max(2 * noise, 1e-3)) ** 4)
        guide = moved + (flatness * planes.heights)[:, None] * planes.normals
        smoothed = fit_jets(network, points[seen], guide[seen])
    else:
        smoothed = transfer(network, points[seen], token, jet_fitting=True).moved
    moved[wanted] = smoothed[wanted[seen]]
    return moved


def _measured_noise(
    network: StudioNetwork, graph: NeighbourGraph, token: Tensor
) -> tuple[float, float]:
    """The deviation and the noise, from how far the network moves a few patches.

    Unlike `roughness`, this does not take the two sides of a thin wall for noise.
    """
    patches = nearest(graph.tree, graph.points[:_PROBES], _PROBE_POINTS)[1]
    seen, places = np.unique(patches, return_inverse=True)
    points = graph.points[seen]
    moves = length(transfer(network, points, token, jet_fitting=True).moved - points)
    inner = moves[places.reshape(patches.shape)[:, : _PROBE_POINTS // 2]]
    deviation = float(np.quantile(np.median(inner, axis=1), 0.4)) / 0.6745  # |N(0, 1)|'s median
    ratio = deviation / float(np.median(graph.spacing))
    return deviation, ratio * (1 + ratio / 3)  # noise widens the spacing that it is measured in
