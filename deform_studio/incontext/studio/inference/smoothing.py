"""Moving a cloud without outliers onto its surface, by the quickest means that loses nothing.

Noise is in point spacings, and a deviation in the cloud's own unit.
"""

import numpy as np
from torch import Tensor

from deform_studio.geometry.cloud.neighbour_graph import NeighbourGraph
from deform_studio.geometry.cloud.neighbours import nearest
from deform_studio.geometry.vectors import length
from deform_studio.incontext.studio.inference.heavy_noise import measured_deviation, voxel_denoised
from deform_studio.incontext.studio.inference.smooth_patches import project_smooth_points
from deform_studio.incontext.studio.inference.transfer import FEWEST_POINTS, fit_jets, transfer
from deform_studio.incontext.studio.network.model import StudioNetwork

SLIGHT_NOISE = 0.15  # under it, foliage can be told from noise, and the spacing is undisturbed
_PERHAPS_HEAVY = 0.7  # by the rough estimate. It is then measured
_HEAVY_NOISE = 0.5  # over it, voxels show more of a surface than a point's neighbours do
_HEAVY_IF_LARGE = 1.0  # under it, most voxels are empty, and quadrics are far quicker
_FEWEST_FOR_VOXELS = 2000
_FOLIAGE_THICKNESS = 0.27
_DENSE_END = 0.75  # of the usual spacing. In a cloud of one density, under a tenth is so dense
_UNEVEN = 1.6  # a place must be so much denser or sparser to be judged apart from its scan
_LARGE = 150_000  # points, from which the network is spared wherever it can be
_CLUTTERED = 0.2  # a large cloud with more than this fraction left over, as a town has
_PROBES, _PROBE_POINTS = 10, 500


def smooth(
    network: StudioNetwork, graph: NeighbourGraph, token: Tensor, noise: float
) -> np.ndarray:
    """The graph's points (N, 3), which are in random order, without `noise` or less."""
    points, large = graph.points, len(graph.points) >= _LARGE
    moved, wanted = points.copy(), np.ones(len(points), bool)
    denoiser, usual = network.voxel_denoiser, float(np.median(graph.spacing))
    # Noise is judged by the spacing around each point, since a scan thins out with range.
    spacings = graph.spacing[graph.neighbours].mean(1)
    heavy, densest = _HEAVY_IF_LARGE if large else _HEAVY_NOISE, np.quantile(spacings, 0.1) / usual
    heavy_where_dense = densest < _DENSE_END and noise > max(heavy * densest, SLIGHT_NOISE)
    perhaps_heavy = noise > _PERHAPS_HEAVY or heavy_where_dense
    if denoiser and perhaps_heavy and len(points) >= _FEWEST_FOR_VOXELS:
        deviation = measured_deviation(denoiser, graph, noise * usual)
        wanted = deviation < heavy * spacings
        for _ in range(2):  # the fringe of heavy noise is sparse too
            wanted &= wanted[graph.neighbours].all(1)
        if not wanted.all():
            moved = voxel_denoised(denoiser, points, deviation, ~wanted)
    if large and wanted.any():
        deviation, measured = _measured_noise(network, graph, token)
        deviation = min(deviation, 1.5 * noise * usual)
        noise = min(noise, measured)
        offsets, done = project_smooth_points(graph, deviation)
        moved, wanted = moved + offsets * wanted[:, None], wanted & ~done
    slight = noise * usual < SLIGHT_NOISE * spacings * _UNEVEN ** np.sign(SLIGHT_NOISE - noise)
    planes = graph.planes(wanted & slight)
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
