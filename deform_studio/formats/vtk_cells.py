"""VTK's cell types, for its XML and legacy files alike.

VTK's own readers are not used: they can crash on a damaged file, or return a part of it.
"""

from typing import NamedTuple

import numpy as np

from deform_studio.formats import cells, columns
from deform_studio.formats.contents import Contents
from deform_studio.runtime.errors import InputError

VERTEX, LINE, TRIANGLE, STRIP, POLYGON, TETRA, QUADRATIC_TETRA = 1, 4, 5, 6, 7, 10, 24
_NO_EXTENT = (0, 1, 2)
_TYPES = {
    "line": (3, 4, 21, 35, 68, 75),
    "triangle": (5, 22, 34, 69),
    "polygon": (7,),
    "quad": (8, 9, 23, 28, 30, 70),
    "tetra": (10, 24, 71),
    "hexahedron": (11, 12, 25, 29, 33, 72),
    "wedge": (13, 26, 31, 32, 73),
    "pyramid": (14, 27, 37),
}
_KINDS = {code: kind for kind, codes in _TYPES.items() for code in codes}
# Pixels and voxels number their corners row by row, not round the edge.
_REORDERED = {8: [0, 1, 3, 2], 11: [0, 1, 3, 2, 4, 5, 7, 6]}


class CellList(NamedTuple):
    """Cell i has the type `types[i]` and `counts[i]` nodes, from `nodes[starts[i]]` on."""

    nodes: np.ndarray
    starts: np.ndarray
    counts: np.ndarray
    types: np.ndarray | int


def assemble(
    points: np.ndarray, arrays: columns.Columns, lists: list[CellList], cell_data: list[str]
) -> Contents:
    contents = Contents(points, columns.name_fields(arrays), notes=cells.note_cell_data(cell_data))
    return cells.with_cells(contents, [block for each in lists for block in _blocks(each)])


def as_field(values: np.ndarray, count: int, width: int) -> np.ndarray:
    """An array of `count` tuples as a field: (N,), (N, 3, 3) or (N, width)."""
    return values.reshape(count, *{1: (), 9: (3, 3)}.get(width, (width,)))


def _blocks(listed: CellList) -> list[cells.Block]:
    types = np.atleast_1d(listed.types)
    if not isinstance(listed.types, int) and len(types) != len(listed.counts):
        raise InputError("it is damaged or cut short: not every cell has a type.")
    codes = (np.unique(types) if (types != types[:1]).any() else types[:1]).tolist()
    blocks = []
    for code in codes:
        if code in _NO_EXTENT:
            continue
        if code not in _KINDS and code != STRIP:
            raise InputError(
                f"it has cells of VTK type {code}, which cannot be used. Apply ParaView's "
                "Tetrahedralize filter first."
            )
        chosen = types == code if len(codes) > 1 else slice(None)
        for table in cells.by_size(listed.nodes, listed.starts[chosen], listed.counts[chosen]):
            if code == STRIP:
                ended = np.column_stack([table, np.full(len(table), -1)])
                blocks.append(("triangle", cells.unstrip(ended.ravel())))
            elif code == POLYGON:
                blocks += cells.polygons([table])
            else:
                blocks.append((_KINDS[code], table[:, _REORDERED.get(code, slice(None))]))
    return blocks
