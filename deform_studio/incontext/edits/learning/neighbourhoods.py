"""The shape of each point's neighbourhood, on a pyramid of voxel grids.

These are the covariance features of Weinmann et al. (2015), at several scales as in Hackel, Wegner
and Schindler (2016). Lengths are in point spacings, and z is up.
"""

import numpy as np
from scipy.sparse import csr_array

from deform_studio.geometry.cloud.neighbours import nearest
from deform_studio.geometry.cloud.voxels import voxel_means
from deform_studio.geometry.mesh.topology import connected_labels

_NEIGHBOURS = 10
_CELLS = (2, 4, 8, 16)
_LINKS = 6  # the neighbours that a point may share a segment with
_CHUNK = 16_384  # patches that fit in the cache

Rows = np.ndarray | slice
ALL = slice(None)


class Groups:
    """A partition of N points, into voxels or segments. `index` (N,) is each one's group."""

    def __init__(self, index: np.ndarray) -> None:
        self.index, self.sizes = index, np.bincount(index)
        weights = (1 / self.sizes).astype(np.float32)[index]
        self._averaging = csr_array((weights, index, np.arange(len(index) + 1))).T

    def means(self, values: np.ndarray) -> np.ndarray:
        """Each group's mean (G, C) of `values` (N, C)."""
        return self._averaging @ values


class Level:
    """One scale: `points` are the means of the `voxels`, and `table` (V, 7) describes each."""

    def __init__(self, points: np.ndarray, cell: float, voxels: Groups) -> None:
        distances, neighbours = nearest(points, points, _NEIGHBOURS)
        self.voxels, self.neighbours = voxels, neighbours.astype(np.int32)
        self.gaps = (distances.mean(1) / cell).astype(np.float32)
        columns = np.ascontiguousarray(points.T / cell, np.float32)
        parts = [
            _describe(columns, slice(first, first + _CHUNK), neighbours[first : first + _CHUNK].T)
            for first in range(0, len(points), _CHUNK)
        ]
        table, self.normals, self.thickness = map(np.concatenate, zip(*parts, strict=True))
        self.table = np.c_[table, np.log(self.gaps + 0.05)]
        weights = np.full(neighbours.size, 1 / _NEIGHBOURS, np.float32)
        starts = np.arange(0, neighbours.size + 1, _NEIGHBOURS)
        self._averaging = csr_array((weights, self.neighbours.ravel(), starts), (len(points),) * 2)

    def smooth(self, values: np.ndarray, rows: Rows = ALL) -> np.ndarray:
        """For the points at `rows`, the mean of `values` (N, C) over their neighbourhoods."""
        return (self._averaging @ self.voxels.means(values)).take(self.voxels.index[rows], axis=0)


def pyramid(points: np.ndarray) -> list[Level]:
    """The points themselves, and then ever coarser voxel grids."""
    index = np.arange(len(points))
    levels = [Level(points, 1, Groups(index))]
    for cell in _CELLS:
        points, parents = voxel_means(points, cell)
        index = parents[index]
        levels.append(Level(points, cell, Groups(index)))
    return levels


def segments(points: np.ndarray, level: Level) -> list[Groups]:
    """Two segmentations by region growing: smooth faces, and surfaces that could be walked on."""
    first = np.repeat(np.arange(len(points), dtype=np.int32), _LINKS)
    linked = level.neighbours[:, 1 : _LINKS + 1]
    places, normals = points.astype(np.float32), level.normals
    steps, theirs = places[linked] - places[:, None], normals[linked]
    lengths = np.sqrt(np.einsum("nkd,nkd->nk", steps, steps)) + 1e-6
    off_plane = np.maximum(
        np.abs(np.einsum("nkd,nd->nk", steps, normals)),
        np.abs(np.einsum("nkd,nkd->nk", steps, theirs)),
    )
    parallel = np.abs(np.einsum("nkd,nd->nk", theirs, normals)) > 0.95
    smooth = (off_plane < 0.15 * lengths) & parallel & (level.thickness[:, None] < 0.2)
    walkable = (np.abs(steps[..., 2]) < 0.3 * lengths) & (lengths < 3)
    return [
        Groups(connected_labels(len(points), first[joined.ravel()], linked[joined]))
        for joined in (smooth, walkable)
    ]


def _describe(
    columns: np.ndarray, own: slice, neighbours: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Features (V, 6), normals and thicknesses of the patches at rows `neighbours` (K, V)."""
    offsets = np.stack([column[neighbours] - column[own] for column in columns])  # (3, K, V)
    centres, lowest, highest = offsets.mean(1), offsets[2].min(0), offsets[2].max(0)
    offsets -= centres[:, None]
    covariances = np.einsum("akv,bkv->abv", offsets, offsets) / len(neighbours)
    (length, width, thickness), normals = _spreads_and_normals(covariances)
    above_plane = -(centres * normals).sum(0)
    table = [width / length, thickness / length, normals[2], above_plane, lowest, highest]
    return np.stack(table, 1), normals.T, thickness


def _spreads_and_normals(covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Standard deviations along the principal axes, falling, and the last axis, turned upward.

    The closed form for symmetric matrices (3, 3, V) of Smith (1961) is far quicker than LAPACK.
    """
    identity = np.eye(3, dtype=np.float32)[..., None]
    mean = np.trace(covariances) / 3
    deviator = covariances - mean * identity
    scale = np.sqrt(np.square(deviator).sum((0, 1)) / 6) + 1e-9
    deviator /= scale
    determinant = (deviator[0] * np.cross(deviator[1], deviator[2], axis=0)).sum(0)
    angle = np.arccos(np.clip(determinant / 2, -1, 1)) / 3
    roots = 2 * np.cos(angle + np.array([[0], [4 * np.pi / 3], [2 * np.pi / 3]], np.float32))
    # Every row of the adjugate of (matrix - eigenvalue) lies along the eigenvector.
    shifted = deviator - roots[2] * identity
    adjugate = np.cross(shifted[[1, 2, 0]], shifted[[2, 0, 1]], axis=1)
    longest = np.einsum("aav->av", adjugate).argmax(0)
    normals = np.take_along_axis(adjugate, longest[None, None], 0)[0]
    normals /= np.copysign(np.linalg.norm(normals, axis=0) + 1e-20, normals[2])
    return np.sqrt(np.maximum(mean + scale * roots, 1e-8)), normals
