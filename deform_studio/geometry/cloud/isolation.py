"""The outliers that Denoise deletes: isolated points, but no wires, foliage or far returns.

`outliers.outlier_mask` readies one object for meshing, and takes every speck. This is for whole
scenes, where much that is sparse is real, and so it asks for more evidence.
"""

import numpy as np

from deform_studio.geometry.cloud.duplicates import merge_duplicates
from deform_studio.geometry.cloud.neighbour_graph import CHUNK, NeighbourGraph
from deform_studio.geometry.cloud.neighbours import build_tree, nearest
from deform_studio.geometry.cloud.pca import principal_axes
from deform_studio.geometry.mesh.topology import connected_labels
from deform_studio.geometry.sampling import random_indices
from deform_studio.runtime.progress import check_cancelled

_FEWEST_POINTS = 32
_RANDOM_CONTRAST = 1.25  # the ninth decile of spacing over its median, for random surface samples
_FOG = 0.004  # as a fraction of the points
_DEVIATIONS = 4.0
_LINE_COSINE = np.cos(np.radians(5))
_FLAT, _ROUGHLY_FLAT = 0.12, 0.3  # a neighbourhood's thickness over its width
_GRADUAL = 3.0  # the longest step along a surface, in spacings of its denser end


def isolated_points(points: np.ndarray, noise: float = 0.0) -> np.ndarray:
    """Which points (N,) are outliers, beyond a `noise` in point spacings. Copies count once.

    >>> floor = np.mgrid[:20, :20, :1].reshape(3, -1).T.astype(float)
    >>> wire = np.linspace((-20, 9, 8), (40, 9, 8), 16)
    >>> np.flatnonzero(isolated_points(np.vstack([(5, 5, 90), floor, wire]))).tolist()
    [0]
    """
    distinct, places = merge_duplicates(points)
    return isolated_in(NeighbourGraph.of(distinct), noise)[places]


def isolated_in(graph: NeighbourGraph, noise: float) -> np.ndarray:
    """`isolated_points`, for a cloud whose graph is known."""
    spacing = graph.spacing
    if len(spacing) < _FEWEST_POINTS:
        return np.zeros(len(spacing), bool)
    median, decile = np.quantile(spacing[~_thick_fog(graph)], [0.5, 0.9])
    # The more a scan's spacing varies anyway, as it does with range, the less a gap tells.
    contrast = decile / median
    dense = spacing <= decile
    outside, aloft = _above_or_below(graph.points, dense)
    remote = spacing > np.where(outside, max(3.5 * median, decile), 2.8 * decile * contrast**0.5)
    sparse = spacing > 2 * median
    suspects = remote & ~_in_a_scan_line(graph, remote)
    stray = suspects & ~_lined_up(graph.points, suspects, sparse, median, _FLAT)
    rough = _lined_up(graph.points, stray, sparse, median, _ROUGHLY_FLAT)
    stray &= ~_in_a_corner(graph, stray, remote & (rough | ~stray))
    # Outliers can line up too. High above the scan, a wall must also lead back to it.
    adrift = suspects & aloft & ~stray
    if adrift.any():
        adrift &= ~_attached(graph, dense, rough | ~stray)
    outliers = stray | adrift
    # Where a fog of outliers fills the scan, what hovers over its surfaces is more of the same.
    foggy = bool((outliers & ~outside).mean() > _FOG and contrast < 1.25 * _RANDOM_CONTRAST)
    least_scatter = 0.15 if foggy else 0.3 * np.clip(contrast / _RANDOM_CONTRAST, 1, 1.5) ** 2
    off = _off_the_surface(graph, remote, max(noise, least_scatter), foggy)
    return outliers | (off & ~_lined_up(graph.points, off, sparse, median, flatness=0))


def _thick_fog(graph: NeighbourGraph) -> np.ndarray:
    """The sparse points (N,), if they are so many that they would pass for the scan's own spacing.

    They must fill a volume, and be a kind apart: far returns thin out gradually.
    """
    relative = graph.spacing / np.median(graph.spacing)
    sparse, between = relative > 3, (relative > 2) & (relative <= 3)
    if sparse.mean() > 0.03 and between.sum() < 0.3 * sparse.sum():
        thickness = graph.planes(sparse).thickness[sparse]
        if np.median(thickness) > 0.25:
            return sparse
    return np.zeros_like(sparse)


def _lined_up(
    points: np.ndarray, suspects: np.ndarray, sparse: np.ndarray, width: float, flatness: float
) -> np.ndarray:
    """Which `suspects` (N,) form lines or planes with other `sparse` points: wires and walls."""
    found, rows = np.zeros(len(points), bool), np.flatnonzero(suspects)
    if len(rows) == 0:
        return found
    others = build_tree(points[suspects | sparse])
    for start in range(0, len(rows) if others.n > 4 else 0, CHUNK):
        check_cancelled()
        some = rows[start : start + CHUNK]
        around = nearest(others, points[some], min(13, others.n))[1][:, 1:]
        offsets = others.data[around] - points[some, None]
        found[some] = _on_a_line(offsets, width) | _on_a_plane(offsets, flatness)
    return found


def _attached(graph: NeighbourGraph, dense: np.ndarray, through: np.ndarray) -> np.ndarray:
    """Which points (N,) lead to the `dense` ones in short steps, `through` the marked ones."""
    rows, spacing = np.flatnonzero(through & ~dense), graph.spacing
    others = graph.neighbours[rows]
    short = graph.distances[rows] < _GRADUAL * np.minimum(spacing[rows, None], spacing[others])
    links = short & through[others]
    nodes = np.where(dense, 0, (~dense).cumsum())  # all dense points are one
    groups = connected_labels(
        nodes.max() + 1, nodes[rows[links.nonzero()[0]]], nodes[others[links]]
    )
    return groups[nodes] == groups[0]


def _in_a_corner(graph: NeighbourGraph, suspects: np.ndarray, walls: np.ndarray) -> np.ndarray:
    """Which `suspects` (N,) have points of `walls` around them, and lie as close as those do."""
    found, rows = np.zeros_like(suspects), np.flatnonzero(suspects)
    others = graph.neighbours[rows]
    close = graph.spacing[rows] < 1.15 * np.median(graph.spacing[others], axis=1)
    for _ in range(2):
        found[rows] = close & ((walls | found)[others].sum(1) >= 3)
    return found


def _in_a_scan_line(graph: NeighbourGraph, suspects: np.ndarray) -> np.ndarray:
    """Which `suspects` (N,) are in a run of equal steps, as a sweeping beam leaves at any range."""
    found, rows = np.zeros_like(suspects), np.flatnonzero(suspects)
    trios = np.c_[rows, graph.neighbours[rows, :2]]
    steps = graph.distances[trios, 0]
    bends = graph.points[graph.neighbours[trios, :2]].sum(2) - 2 * graph.points[trios]
    midway = np.linalg.norm(bends, axis=-1) < 0.2 * steps
    found[rows] = (midway.sum(1) >= 2) & (steps[:, 0] < 1.5 * steps[:, 1])
    return found


def _above_or_below(points: np.ndarray, dense: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which points lie beyond the `dense` ones, along the thinnest axis of those.

    The first mask is for half of their height, and the second for half of their width.
    """
    body = points[np.flatnonzero(dense)[random_indices(int(dense.sum()), 20_000)]]
    axes = principal_axes(body).axes
    low, high = np.quantile(body @ axes, [0.001, 0.999], axis=0)
    heights = points @ axes[:, 0]
    beyond = np.maximum(heights - high[0], low[0] - heights)
    return beyond > (high - low)[0] / 2, beyond > (high - low)[1] / 2


def _off_the_surface(
    graph: NeighbourGraph, remote: np.ndarray, least_scatter: float, foggy: bool
) -> np.ndarray:
    """Which points lie alone, at a large robust Mahalanobis distance from their neighbours.

    Foliage is scattered every way, so its points pass. `least_scatter` is in spacings.
    """
    spacing, deviations = graph.spacing, np.zeros(len(remote), np.float32)
    suspects = np.flatnonzero(~remote & (graph.isolation > max(1.4, 3.5 * least_scatter)))
    neighbours = np.empty((len(suspects), 20), np.int32)
    coplanar = np.empty(len(suspects), bool)
    for start in range(0, len(suspects), CHUNK):
        check_cancelled()
        some = suspects[start : start + CHUNK]
        found = nearest(graph.tree, graph.points[some], 21)[1][:, 1:]
        neighbours[start : start + CHUNK] = found
        offsets = graph.points[found] - graph.points[some, None]
        coplanar[start : start + CHUNK] = _on_a_plane(offsets, _FLAT)
        unit = np.median(spacing[found], axis=1, keepdims=True)
        # Other outliers among the neighbours must not widen the scatter.
        weights = (np.minimum(1, unit / spacing[found]) ** 4)[..., None]
        centre = (offsets * weights).sum(1, keepdims=True) / weights.sum(1, keepdims=True)
        offsets -= centre
        axes = np.linalg.eigh((offsets * weights).mT @ offsets)[1]
        scatter = np.quantile(np.abs(offsets @ axes), 0.75, axis=1) / 1.15  # σ, if Gaussian
        scatter = np.maximum(scatter, least_scatter * unit)
        deviations[some] = np.linalg.norm((centre @ axes)[:, 0] / scatter, axis=1)
    off = deviations > _DEVIATIONS
    sparseness = spacing[suspects] / np.median(spacing[neighbours], 1)
    off[suspects] &= sparseness > 1.25  # or it is merely round a corner from most of them
    if foggy:  # also those between two walls, which are scattered on both sides of them
        off[suspects] |= sparseness > 2
    else:  # several together are a thing that is too small for the scan, such as a post
        off[suspects] &= (deviations[neighbours] > _DEVIATIONS / 2).sum(1) < 2
    off[suspects[coplanar]] = False
    return off


def _on_a_line(offsets: np.ndarray, width: float) -> np.ndarray:
    """Whether four of the neighbours at `offsets` (Q, K, 3) are spread along a line through 0."""
    lengths = np.linalg.norm(offsets, axis=-1)[:, None] + 1e-300
    along = (offsets / lengths.mT) @ offsets.mT  # (Q, line, neighbour)
    on_line = (np.abs(along) > _LINE_COSINE * lengths) & (lengths**2 - along**2 < width**2)
    places = np.concatenate([along * on_line, np.zeros_like(along[..., :1])], -1)
    steps = np.diff(np.sort(places))
    # A distant cluster also lies in one direction, but after one long step.
    return ((on_line.sum(-1) >= 4) & (steps.max(-1) < 0.6 * steps.sum(-1))).any(1)


def _on_a_plane(offsets: np.ndarray, flatness: float) -> np.ndarray:
    """Whether the neighbours at `offsets` (Q, K, 3) lie in a plane through 0."""
    variances = np.linalg.eigvalsh(offsets.mT @ offsets)
    return (variances[:, 0].clip(0) < flatness**2 * variances[:, 1]) & (offsets.shape[1] >= 8)
