"""Running the voxel denoiser over a cloud of any size. A deviation is in the cloud's own unit."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from deform_studio.geometry.cloud.neighbour_graph import NeighbourGraph
from deform_studio.geometry.cloud.normals import local_planes
from deform_studio.geometry.cloud.pca import principal_axes
from deform_studio.geometry.vectors import dot, length
from deform_studio.incontext.studio.network.voxel_denoiser import COARSEST, Sides, VoxelDenoiser
from deform_studio.nn.device import exclusive
from deform_studio.nn.linear import quick_linear
from deform_studio.nn.threads import parallel_map
from deform_studio.runtime.progress import check_cancelled, report

_FEWEST_VOXELS, _MOST_VOXELS = 40**3, 64**3
_ENOUGH_FOR_AXES = 2000
# A face that lies along the voxels has the same error all over, which is rare in training.
_TILT = Rotation.from_euler("xyz", (8, 8, 8), degrees=True).as_matrix()
_RIM, _MARGIN = 7, 3  # voxels of context round a block's own points, and empty ones round that
_PROBES, _PROBE_SIDE, _ROUNDS = 20, 20, 5
_FEWEST_PROBED, _MOST_PROBED, _PLANE_POINTS = 40, 500, 24
_TOO_SMALL = 1.04


@dataclass(frozen=True, eq=False)
class _Block:
    rows: np.ndarray
    own: np.ndarray
    """Which of the rows it answers for. The others are context."""
    places: np.ndarray
    """Of the rows, in the block's voxels."""
    axes: np.ndarray
    sides: Sides


@dataclass(frozen=True, eq=False)
class _Probe:
    places: np.ndarray
    moves: np.ndarray

    @property
    def deviation(self) -> float:
        return float(length(self.moves).clip(max=3).mean()) * math.sqrt(math.pi / 2)

    @property
    def heights(self) -> np.ndarray:
        """Of some points over the denoised surface, with a mean square of 1."""
        moved, some = self.places + self.moves, slice(_MOST_PROBED)
        normals = local_planes(moved, moved[some], _PLANE_POINTS).normals
        heights = np.abs(dot(self.moves[some], normals)).clip(1e-6, 3)
        return heights / np.sqrt(np.square(heights).mean())


def voxel_denoised(
    denoiser: VoxelDenoiser, points: np.ndarray, deviation: float, wanted: np.ndarray
) -> np.ndarray:
    """`points` (N, 3), with the `wanted` (N,) ones moved onto the surface."""
    moved = points.copy()
    blocks = _blocks((points - points[0]) / deviation, np.arange(len(points)), wanted)
    answers = parallel_map(partial(_moves, denoiser), blocks, denoiser.device)
    for done, (block, moves) in enumerate(zip(blocks, answers, strict=True)):
        report("Smoothing", done / len(blocks))
        moved[block.rows[block.own]] += moves * deviation
    return moved


def measured_deviation(denoiser: VoxelDenoiser, graph: NeighbourGraph, guess: float) -> float:
    """The voxel size at which the denoiser moves points by one voxel, in a few probes.

    The smoother probes decide, since edges and small details are not noise. It is 0 if the noise is
    too slight to fill voxels of its own size.
    """

    def probe(centre: np.ndarray) -> _Probe:
        rows = np.sort(graph.tree.query_ball_point(centre, _PROBE_SIDE / 2 * guess, p=np.inf))
        places = (graph.points[rows] - centre) / guess
        own = np.abs(places).max(1) < _PROBE_SIDE / 2 - 4
        block = _Block(rows, own, places + _PROBE_SIDE / 2, np.eye(3), (_PROBE_SIDE,) * 3)
        return _Probe(places[own], _moves(denoiser, block))

    for _ in range(_ROUNDS):
        tried = parallel_map(probe, list(graph.points[:_PROBES]), denoiser.device)
        if not (probes := [each for each in tried if len(each.places) >= _FEWEST_PROBED]):
            return 0.0
        ratio = max(float(np.quantile([each.deviation for each in probes], 0.15)), 0.5)
        guess *= ratio
        if ratio > _TOO_SMALL:
            guess *= 1.4  # in small voxels a noisy sheet looks like two, so come down from above
        elif ratio > 0.93:
            break
    return guess * _noise_share(np.concatenate([each.heights for each in probes]))


def _noise_share(heights: np.ndarray) -> float:
    """How much of the scatter is noise, if the rest is the two sides of a wall that is all thin.

    Their heights have a dip in the middle, which no noise has. The method of moments then parts
    the two Gaussians (Pearson, 1894).
    """
    middle, shoulders = np.sum(heights < 0.4), np.sum((heights > 0.6) & (heights < 1))
    if middle > 0.9 * shoulders - 3 * math.sqrt(shoulders):
        return 1.0
    half_gap_squared = math.sqrt(max(3 - np.mean(heights**4), 0) / 2)
    return math.sqrt(max(1 - half_gap_squared, 0.1))


def _blocks(points: np.ndarray, rows: np.ndarray, own: np.ndarray) -> list[_Block]:
    """Boxes along the surface, halved for as long as that saves voxels."""
    check_cancelled()
    axes = principal_axes(points[own][:_ENOUGH_FOR_AXES]).axes @ _TILT
    places = points @ axes
    low, high = places[own].min(0), places[own].max(0)
    near = ((places > low - _RIM) & (places < high + _RIM)).all(1)
    points, rows, own, places = points[near], rows[near], own[near], places[near]
    x, y, z = COARSEST * np.ceil((np.ptp(places, axis=0) + 2 * _MARGIN) / COARSEST)
    whole = [_Block(rows, own, places - places.min(0) + _MARGIN, axes, (int(x), int(y), int(z)))]
    if x * y * z <= _FEWEST_VOXELS:
        return whole
    longest = (high - low).argmax()
    lower = places[:, longest] < (low + high)[longest] / 2
    halves = [*_blocks(points, rows, own & lower), *_blocks(points, rows, own & ~lower)]
    in_halves = sum(math.prod(block.sides) for block in halves)
    return whole if x * y * z <= min(in_halves, _MOST_VOXELS) else halves


@torch.inference_mode()
def _moves(denoiser: VoxelDenoiser, block: _Block) -> np.ndarray:
    """Of the block's own points, in voxels."""
    with exclusive(denoiser.device), quick_linear(False):
        places = torch.from_numpy(block.places).float().to(denoiser.device)[None]
        queries = places[:, torch.from_numpy(block.own)]
        real = torch.ones_like(places[..., 0], dtype=torch.bool)
        moves = denoiser(places, real, queries, block.sides)[-1] - queries
        return moves[0].cpu().numpy() @ block.axes.T
