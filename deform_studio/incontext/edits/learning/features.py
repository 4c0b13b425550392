"""The table of features from which a learner tells points apart, for scans of any size."""

import zlib
from collections import OrderedDict
from dataclasses import dataclass
from threading import Lock

import numpy as np

from deform_studio.geometry.axes import upright_axes
from deform_studio.geometry.colours import unit_colours
from deform_studio.geometry.shapes import Shape
from deform_studio.incontext.edits.learning.neighbourhoods import pyramid, segments
from deform_studio.incontext.edits.learning.terrain import Terrain
from deform_studio.incontext.prompts import LABEL_FIELDS

# Fields that say what a point is. Others, such as its time or scan angle, say only where it lies.
ATTRIBUTES = ("intensity", "number_of_returns", "return_number", "colour", *LABEL_FIELDS)
_TILE_POINTS = 600_000
_TILE_MARGIN = 48  # in point spacings
CACHED_POINTS = 1_500_000
_LARGEST_SEGMENT = 2000
_FEWEST_IN_A_SHARE = 2000


def compress(heights: np.ndarray | float) -> np.ndarray:
    """Heights on a scale that is fine near the ground and logarithmic far from it."""
    return np.arcsinh(4 * heights)


class Features:
    """`table` (N, F) describes `points`, which are in point spacings with z up."""

    def __init__(self, points: np.ndarray, attributes: np.ndarray) -> None:
        self.points, self.levels = points, pyramid(points)
        finest = self.levels[0]
        self._segments = segments(points, finest)
        # An outlier under the ground would drag the whole terrain down to it.
        sparse = np.flatnonzero(finest.gaps > 3)
        reliable = np.ones(len(points), bool)
        around = np.median(finest.gaps[finest.neighbours[sparse]], axis=1)
        reliable[sparse] = finest.gaps[sparse] <= 2.5 * around
        self.terrain = terrain = Terrain(points, reliable)

        heights = [compress(np.stack(terrain.columns, 1))]
        others = [level.table[level.voxels.index] for level in self.levels]
        elevation = np.stack([compress(terrain.above_ground), terrain.raised], 1, dtype=np.float32)
        for groups in self._segments:
            means = groups.means(elevation)[groups.index]
            size = np.log(np.minimum(groups.sizes, _LARGEST_SEGMENT), dtype=np.float32)
            size = size[groups.index, None]
            heights.append(means[:, :1])
            others += [means[:, 1:], size, self.levels[1].smooth(size)]
        others += [self.levels[scale].smooth(finest.thickness[:, None]) for scale in (1, 2)]
        others += [attributes, finest.smooth(attributes), self.levels[2].smooth(attributes)]
        # A laser reaches the ground through foliage, but not through a roof.
        layers = np.c_[np.abs(terrain.above_ground) < 1, finest.thickness, attributes[:, :2]]
        others += [terrain.raster.column_means(layers, window) for window in (3, 9)]
        self.height_columns = sum(block.shape[1] for block in heights)
        """How many of the table's first columns are heights."""
        self.table = np.concatenate(heights + others, axis=1, dtype=np.float32)

    def with_context(self, probabilities: np.ndarray, ground: int, rows: np.ndarray) -> np.ndarray:
        """The table's `rows`, and what a first pass says of their surroundings.

        Column `ground` of the `probabilities` (N, C) is the lowest class's.
        """
        columns = [level.smooth(probabilities, rows) for level in self.levels[:4]]
        columns += [groups.means(probabilities)[groups.index[rows]] for groups in self._segments]
        columns.append(self.terrain.raster.column_means(probabilities, 5, rows))
        heights = self.terrain.heights_above(probabilities[:, ground] > 0.6, rows)
        columns = [self.table[rows], *columns, compress(np.stack(heights, 1))]
        return np.concatenate(columns, axis=1, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Tile:
    """Some `rows` of a shape. It answers for its `own`, and the rest are a margin."""

    rows: np.ndarray
    own: np.ndarray
    points: np.ndarray
    attributes: np.ndarray


class FeatureCache:
    """The features of the last few tiles, so that a corrected prompt is learned again quickly."""

    def __init__(self) -> None:
        self._known: OrderedDict[tuple[int, ...], Features] = OrderedDict()
        self._lock = Lock()

    def of(self, tile: Tile) -> Features:
        arrays = (tile.points, tile.attributes)
        key = (*tile.attributes.shape, *(zlib.crc32(each.ravel().data) for each in arrays))
        with self._lock:
            features = self._known.pop(key, None)
        features = features or Features(tile.points, tile.attributes)
        with self._lock:
            self._known[key] = features
            while sum(key[0] for key in self._known) > CACHED_POINTS:
                self._known.popitem(last=False)
        return features


def attribute_table(shape: Shape, names: list[str], brightness: float = 1.0) -> np.ndarray:
    """The fields `names` as float32 columns. Intensities are divided by `brightness`."""
    columns = [np.empty((len(shape.points), 0))]
    for name in names:
        values = shape.fields[name]
        if name == "intensity":
            values = np.arcsinh(3 * (values / brightness))
        elif name == "colour":
            values = unit_colours(values)
        elif name == "return_number" and "number_of_returns" in names:
            values = values >= shape.fields["number_of_returns"]
        elif name in ("number_of_returns", "return_number"):
            values = values > 1
        columns.append(values.reshape(len(values), -1))
    return np.nan_to_num(np.concatenate(columns, axis=1, dtype=np.float32), posinf=0, neginf=0)


def cut_into_tiles(
    shape: Shape, attributes: np.ndarray, unit: float, excess_density: float = 1.0
) -> list[Tile]:
    """Overlapping tiles in plan, with lengths in `unit`.

    A shape that is much denser than the prompt is first dealt into shares of the prompt's density.
    """
    points = shape.points if shape.up == "z" else shape.points @ upright_axes(shape.up).T
    count = min(round(excess_density), len(points) // _FEWEST_IN_A_SHARE)
    shares = [np.arange(len(points))]
    if count >= 3:
        shares = np.array_split(np.random.default_rng(0).permutation(len(points)), count)
    tiles = []
    for share in shares:
        for rows, own in _halved(points, np.sort(share), np.ones(len(share), bool), unit):
            centre = np.median(points[rows[:: len(rows) // 1000 + 1]], axis=0)
            tiles.append(Tile(rows, own, (points[rows] - centre) / unit, attributes[rows]))
    return tiles


def _halved(
    points: np.ndarray, rows: np.ndarray, own: np.ndarray, unit: float
) -> list[tuple[np.ndarray, np.ndarray]]:
    if own.sum() <= _TILE_POINTS:
        return [(rows, own)]
    probes = points[rows[own][:: own.sum() // 4096], :2]
    axis = int(np.ptp(np.quantile(probes, [0.1, 0.9], axis=0), axis=0).argmax())
    beyond = (points[rows, axis] - np.median(probes[:, axis])) / unit
    if not (own & (beyond > 0)).any():
        return [(rows, own)]
    tiles = []
    for side, near in ((beyond <= 0, beyond < _TILE_MARGIN), (beyond > 0, beyond > -_TILE_MARGIN)):
        tiles += _halved(points, rows[near], (own & side)[near], unit)
    return tiles
