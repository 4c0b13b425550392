"""Local refinement of tetrahedra by longest-edge bisection (Rivara, 1984).

Every cell splits its marked edges from the longest down, so neighbours cut the face between them
alike and the mesh stays conforming. Old points keep their rows, and the shape does not change.
"""

from collections.abc import Iterable
from itertools import combinations

import numpy as np

from deform_studio.elasticity.fem.elements import element
from deform_studio.elasticity.fem.mesh import Mesh, with_midside_nodes
from deform_studio.elasticity.regions.boundary import Boundary, boundary_of
from deform_studio.elasticity.regions.selections import Region
from deform_studio.geometry.mesh.thin_walls import SizeField
from deform_studio.geometry.shapes import Solid
from deform_studio.runtime.progress import check_cancelled

_MOST_PASSES = 40  # three halve a cell's size
_NEAR_END = 0.1  # a plane this near to an edge's end would cut a sliver off it
_SHIFT = 32  # an edge's key holds its lower end above this bit


def refine(
    mesh: Mesh, size_at: SizeField, most_cells: float = np.inf, trimmed: Iterable[Region] = ()
) -> Solid:
    """The mesh's solid with cells no longer than `size_at` their centres, or about `most_cells`.

    Regions select exactly the same area on it as on the mesh's own solid, but for the `trimmed`
    ones: where whole faces made their rim jagged, it now follows their plane.
    """
    pieces, boundary = _Pieces(mesh), boundary_of(mesh.solid)
    cut = [region for region in trimmed if _cut_rim(pieces, boundary, region)]
    if cut:
        boundary = boundary_of(pieces.solid(boundary))
        boundary.trimmed = True
    fresh = np.ones(len(pieces.tets), dtype=bool)
    for _ in range(_MOST_PASSES):
        check_cancelled()
        points, tets = pieces.points, pieces.tets
        keys, lengths = _longest_edges(points, tets[fresh])
        marked = np.unique(keys[lengths > size_at(points[tets[fresh]].mean(axis=1))])
        if not len(marked) or len(tets) >= most_cells:
            break
        marked = _closure(points, tets, marked)
        pieces.split(marked, points[_ends(marked)].mean(axis=1))
        fresh = pieces.tets.max(axis=1) >= len(points)
    return pieces.solid(boundary)


class _Pieces:
    """A mesh while it is being cut, and the cell or face that each piece came from."""

    def __init__(self, mesh: Mesh) -> None:
        self._mesh = mesh
        self.points, self.tets, self.faces = mesh.solid.points, mesh.cells[:, :4], mesh.solid.faces
        self._cells, self.parents = np.arange(len(self.tets)), np.arange(len(self.faces))

    def split(self, edges: np.ndarray, places: np.ndarray) -> None:
        """Cut the edges, given by their sorted keys, at these places."""
        first_new, self.points = len(self.points), np.vstack([self.points, places])
        self.tets, rows = _split(self.points, self.tets, edges, first_new)
        self._cells = self._cells[rows]
        self.faces, rows = _split(self.points, self.faces, edges, first_new)
        self.parents = self.parents[rows]

    def solid(self, coarser: Boundary) -> Solid:
        """The pieces so far, whose faces are then the parents of any further ones."""
        points, tets, whole = self.points, self.tets, self._mesh.solid
        if whole.tets.shape[1] == 10:
            points, tets = _curved(self._mesh, points, tets, self._cells)
        solid = Solid(points, tets, name=whole.name, metadata=whole.metadata)
        rows = np.empty_like(self.parents)
        rows[_order(solid.faces)] = _order(self.faces)
        boundary_of(solid).coarser = coarser, self.parents[rows]
        self.faces, self.parents = self.faces[rows], np.arange(len(rows))
        return solid


def _cut_rim(pieces: _Pieces, boundary: Boundary, region: Region) -> bool:
    """Cut along a region's planes where its rim crosses a smooth face, and say whether any does."""
    (first, second, _), chosen = boundary.neighbours, region.on(boundary)
    rim = boundary.edges[chosen[first] & ~chosen[second] & boundary.smooth]
    beside, count = np.isin(boundary.faces, rim).sum(axis=1) > 0, len(pieces.points)
    for normal, height in region.planes(boundary):
        edges = np.unique(_keys(pieces.faces[beside[pieces.parents]]))
        starts, ends = pieces.points[_ends(edges).T]
        with np.errstate(divide="ignore", invalid="ignore"):
            along = ((height - starts @ normal) / ((ends - starts) @ normal))[:, None]
        if (crossed := np.abs(along[:, 0] - 0.5) < 0.5 - _NEAR_END).any():
            pieces.split(
                edges[crossed], starts[crossed] + along[crossed] * (ends - starts)[crossed]
            )
    return len(pieces.points) > count


def longest_edges(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The length of each triangle's or tetrahedron's longest edge."""
    return _longest_edges(points, cells)[1]


def _closure(points: np.ndarray, tets: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """Mark the longest edge of every cell that has a marked one, so that shapes stay sound."""
    added = marked
    while len(added):
        near = tets[_may_have(added, tets, len(points))]
        touched = near[np.isin(_keys(near), added).any(axis=1)]
        added = np.setdiff1d(_longest_edges(points, touched)[0], marked)
        marked = np.union1d(marked, added)
    return marked


def _split(
    points: np.ndarray, cells: np.ndarray, marked: np.ndarray, first_new: int
) -> tuple[np.ndarray, np.ndarray]:
    """Triangles or tetrahedra cut at the marked edges' middles, and the row that each came from."""
    near = _may_have(marked, cells, len(points))
    done = [(cells[~near], np.flatnonzero(~near))]
    cells, rows = cells[near], np.flatnonzero(near)
    pairs = _corner_pairs(cells)
    while len(cells):
        keys = _keys(cells)
        slots = np.searchsorted(marked, keys).clip(max=len(marked) - 1)
        is_marked = marked[slots] == keys
        whole = ~is_marked.any(axis=1)
        done.append((cells[whole], rows[whole]))
        cells, rows, slots = cells[~whole], rows[~whole], slots[~whole]
        each = np.arange(len(cells))
        edge = _first_to_cut(keys[~whole], _lengths(points, keys[~whole]) * is_marked[~whole])
        halves = np.stack([cells, cells])
        for half, corner in zip(halves, pairs[edge].T, strict=True):
            half[each, corner] = first_new + slots[each, edge]
        cells, rows = np.concatenate(halves), np.r_[rows, rows]
    return np.vstack([cells for cells, _ in done]), np.concatenate([rows for _, rows in done])


def _curved(
    mesh: Mesh, points: np.ndarray, tets: np.ndarray, parents: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """10-node cells whose nodes follow the curves of the cells that they were cut from."""
    cells, edges = with_midside_nodes(tets, len(points))
    points = np.vstack([points, points[edges].mean(axis=1)])
    nodes, slots = np.unique(cells, return_index=True)
    old = mesh.points[mesh.cells[parents[slots // 10]]]
    sides = (old[:, 1:4] - old[:, :1]).transpose(0, 2, 1)
    places = np.linalg.solve(sides, (points[nodes] - old[:, 0])[..., None])[..., 0]
    points[nodes] = np.einsum("na,nai->ni", element(10).values(places), old)
    return points, cells


def _longest_edges(points: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    keys = _keys(cells)
    lengths = _lengths(points, keys)
    return keys[np.arange(len(cells)), _first_to_cut(keys, lengths)], lengths.max(axis=1, initial=0)


def _first_to_cut(keys: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The longest edge of each row. Keys break ties, so that all cells agree on the order."""
    # Rounded, so that a change of unit or origin does not decide between equal edges.
    ranks = np.round(1e4 * np.log(lengths + 1e-300))
    return np.where(ranks == ranks.max(axis=1, keepdims=True), keys, -1).argmax(axis=1)


def _may_have(edges: np.ndarray, cells: np.ndarray, point_count: int) -> np.ndarray:
    """Whether at least two corners of each cell are ends of these edges."""
    is_end = np.zeros(point_count, dtype=np.int8)
    is_end[_ends(edges)] = 1
    return is_end[cells].sum(axis=1) >= 2


def _corner_pairs(cells: np.ndarray) -> np.ndarray:
    return np.array(list(combinations(range(cells.shape[1]), 2)))


def _keys(cells: np.ndarray) -> np.ndarray:
    first, second = (cells[:, corners] for corners in _corner_pairs(cells).T)
    return np.minimum(first, second) << _SHIFT | np.maximum(first, second)


def _ends(keys: np.ndarray) -> np.ndarray:
    return np.stack([keys >> _SHIFT, keys & (1 << _SHIFT) - 1], axis=-1)


def _lengths(points: np.ndarray, keys: np.ndarray) -> np.ndarray:
    x, y, z = np.moveaxis(points[keys >> _SHIFT] - points[keys & (1 << _SHIFT) - 1], -1, 0)
    return np.sqrt(x * x + y * y + z * z)


def _order(faces: np.ndarray) -> np.ndarray:
    return np.lexsort(np.sort(faces, axis=1).T)
