"""STL, binary or text. Corners at exactly the same place become one point."""

import re
from pathlib import Path

import numpy as np

from deform_studio.formats import text
from deform_studio.formats.contents import Contents, left_out
from deform_studio.formats.duplicates import merge_duplicates
from deform_studio.formats.limits import check_cells
from deform_studio.formats.stream import cut_short
from deform_studio.geometry.shapes import Shape, Surface
from deform_studio.runtime.errors import InputError

_HEADER = 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
# Rounding to float32 may move a point by this share of the shape's size, and of a usual edge.
_SHARE_OF_SIZE, _SHARE_OF_EDGE = 1e-5, 1e-2


def read(path: Path) -> list[Contents]:
    with path.open("rb") as file:
        head = file.read(1024)
    count, size = int.from_bytes(head[80:_HEADER], "little"), path.stat().st_size
    spare = size - _HEADER - count * _FACET.itemsize
    # Binary files often begin with "solid" too, so their size is the better sign.
    if spare != 0 and (b"\0" not in head or head.startswith((b"\xff\xfe", b"\xfe\xff"))):
        corners = _read_text(text.load_text(path))
    else:
        if count == 0 and spare % _FACET.itemsize == 0:  # some writers never fill the count in
            count, spare = spare // _FACET.itemsize, 0
        check_cells(count)
        if spare < 0:
            raise cut_short("triangles")
        if spare >= _FACET.itemsize and np.fromfile(path, np.uint8, offset=size - spare).any():
            raise InputError("it is damaged: it holds more triangles than its header declares.")
        corners = np.fromfile(path, _FACET, count, offset=_HEADER)["corners"]
    if len(corners) == 0:
        return []
    points, faces = merge_duplicates(corners)
    return [Contents(points, cells=faces)]


def write(path: Path, shape: Shape, suffix: str) -> list[str]:
    if not isinstance(shape, Surface):
        raise InputError(
            "STL holds only triangles, and a cloud has none. Save it as PLY, or give it a "
            "surface with `deform-studio mesh`."
        )
    with np.errstate(over="ignore"):
        narrow = shape.points.astype(np.float32)
    error = float(np.abs(narrow - shape.points).max())
    a, b, c = (shape.points[shape.faces[:, corner]] for corner in range(3))
    edge = np.median(np.linalg.norm(b - a, axis=1) + np.linalg.norm(c - a, axis=1)) / 2
    if error > min(_SHARE_OF_SIZE * shape.diagonal, _SHARE_OF_EDGE * (edge or np.inf)):
        raise InputError(
            f"STL keeps 7 digits, which this far from the origin would move points by up to "
            f"{error:.2g}. Save it as PLY or OBJ, or move it to the origin first."
        )
    normals = np.cross(b - a, c - a)
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    facets = np.zeros(len(shape.faces), _FACET)
    facets["normal"] = normals / np.where(lengths > 0, lengths, 1)
    facets["corners"] = narrow[shape.faces]
    with path.open("wb") as file:
        file.write(b"Deform Studio".ljust(80) + len(facets).to_bytes(4, "little"))
        facets.tofile(file)
    losses = left_out(list(shape.fields), "STL holds no fields")
    if error:
        losses.append(f"Rounded the coordinates by at most {error:.1g}: STL keeps 7 digits.")
    if unused := np.count_nonzero(np.bincount(shape.faces.ravel(), minlength=len(narrow)) == 0):
        losses.append(f"Left out {unused:,} points that belong to no triangle.")
    return losses


def _read_text(data: bytes) -> np.ndarray:
    if not re.match(rb"\s*(solid|facet)", data, re.IGNORECASE):
        raise InputError("it is cut short, or not an STL file.")
    if not re.search(rb"end ?solid", data[-1024:], re.IGNORECASE):
        raise cut_short("triangles")
    blocks, facets = [], 0
    for piece in text.pieces(data, 16 * text.CACHED):
        piece = piece.lower() + b"\n"
        if b"s" in piece:  # a solid's name may hold anything
            piece = re.sub(rb"solid[^\n]*", b"", piece)
        codes = np.frombuffer(piece, np.uint8)
        # Of the keywords, only "vertex" has an x, and only "normal" an m.
        starts, ends = text.find_all(codes, ord("x")) + 1, text.line_ends(piece)
        blocks.append(text.numbers(text.excerpts(piece, starts, ends[ends.searchsorted(starts)])))
        facets += int(np.count_nonzero(codes == ord("m")))
    values = np.concatenate(blocks)
    if len(values) != 9 * check_cells(facets):
        raise InputError("it is damaged: not every facet has three corners of three numbers.")
    return values.reshape(-1, 3, 3)
