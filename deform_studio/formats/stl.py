"""STL, binary or text. Corners at exactly the same place become one point."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from deform_studio.formats import text
from deform_studio.formats.contents import Contents, left_out
from deform_studio.formats.duplicates import merge_duplicates, merge_parts
from deform_studio.formats.limits import check_cells
from deform_studio.formats.stream import cut_short
from deform_studio.geometry.shapes import Shape, Surface
from deform_studio.runtime.errors import InputError
from deform_studio.runtime.progress import report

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
        return _read_text(text.load_text(path))
    if count == 0 and spare % _FACET.itemsize == 0:  # some writers never fill the count in
        count, spare = spare // _FACET.itemsize, 0
    if check_cells(count) == 0:
        return []
    if spare < 0:
        raise cut_short("triangles")
    if spare >= _FACET.itemsize and np.fromfile(path, np.uint8, offset=size - spare).any():
        raise InputError("it is damaged: it holds more triangles than its header declares.")
    corners = np.fromfile(path, _FACET, count, offset=_HEADER)["corners"]
    if not corners[-3:].any():
        raise InputError("it is damaged: it ends in zeros, as an interrupted copy does.")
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
    # The header is the only place where STL can carry a warning.
    header = ". ".join(["Deform Studio", *shape.notes]).encode("ascii", "ignore")[:80]
    with path.open("wb") as file:
        file.write(header.ljust(80) + len(facets).to_bytes(4, "little"))
        facets.tofile(file)
    losses = left_out(list(shape.fields), "STL holds no fields")
    if error:
        losses.append(f"Rounded the coordinates by at most {error:.1g}: STL keeps 7 digits.")
    if unused := np.count_nonzero(np.bincount(shape.faces.ravel(), minlength=len(narrow)) == 0):
        losses.append(f"Left out {unused:,} points that belong to no triangle.")
    return losses


def _read_text(data: bytes) -> list[Contents]:
    if not re.match(rb"\s*(solid|facet)", data, re.IGNORECASE):
        raise InputError("it is cut short, or not an STL file.")
    if not re.search(rb"end ?solid", data[-1024:], re.IGNORECASE):
        raise cut_short("triangles")

    def corners_in(span: slice) -> tuple[np.ndarray, np.ndarray, int]:
        return _corners(data[span])

    spans = list(text.line_spans(data, 4 * text.CACHED))
    parts, facets = [], 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for start in range(0, len(spans), 32):
            report("Reading triangles", start / len(spans))
            for *part, count in pool.map(corners_in, spans[start : start + 32]):
                parts.append(part)
                facets = check_cells(facets + count)
    if sum(len(rows) for _, rows in parts) != 3 * facets:
        raise InputError("it is damaged: not every facet has three corners.")
    if facets == 0:
        return []
    points, faces = merge_parts(parts)
    return [Contents(points, cells=faces.reshape(-1, 3))]


def _corners(lines: bytes) -> tuple[np.ndarray, np.ndarray, int]:
    """The differently written corners, each corner's row among them, and the number of facets."""
    if b"s" in lines or b"S" in lines:  # a solid's name may hold anything
        lines = re.sub(rb"solid[^\n]*", b"", lines.lower()) + b"\n"
    codes = np.frombuffer(lines, np.uint8)
    letters = codes | 0x20  # in lower case
    # Of the keywords, only "vertex" has an x, and only "normal" an m.
    marks = np.flatnonzero((letters == ord("x")) | (codes == ord("\n")))
    places = np.flatnonzero(codes[marks] != ord("\n"))
    written = text.excerpts(lines, marks[places] + 1, marks[places + 1] + 1).dictionary_encode()
    values = text.numbers(text.run_together(written.dictionary))
    if len(values) != 3 * len(written.dictionary):
        raise InputError("it is damaged: not every corner has three numbers.")
    facets = int(np.count_nonzero(letters == ord("m")))
    return values.reshape(-1, 3) + 0, written.indices.to_numpy(), facets
