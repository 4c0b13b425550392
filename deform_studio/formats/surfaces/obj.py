"""Wavefront OBJ: points, their colours and normals, and polygons."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from deform_studio.formats.contents import Contents, left_out
from deform_studio.formats.limits import check_cells, check_points
from deform_studio.formats.parsing import cells, columns, text
from deform_studio.geometry.shapes import UP, Shape, Surface
from deform_studio.geometry.units import LENGTH_UNITS, UNIT, length_unit
from deform_studio.runtime.errors import InputError

_SLASH = ord("/")
# A backslash joins two lines, unless it ends a Windows path and a statement follows.
_CONTINUED = re.compile(rb"\\\n(?![ \t]*[a-z#])")
# MeshLab and others count their points and faces in a comment at the top.
_ANNOUNCED = re.compile(rb"^# Vertices: (\d+)\n# Faces: (\d+)$", re.MULTILINE)
# OBJ is Y-up by custom. What we write states its own axis in a comment.
_STATED_UP = re.compile(rb"^# Up: (-?[xyz])$", re.MULTILINE)
# It has no unit either, but SketchUp and we state one in a comment.
_STATED_UNIT = re.compile(rb"^# *(?:file +)?units? *[=:] *(\S+) *$", re.MULTILINE | re.IGNORECASE)


class _Lines:
    """A file's lines, sorted by their first word."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.ends = text.line_ends(data)
        self.starts = np.r_[0, self.ends[:-1]]
        codes = np.frombuffer(data, np.uint8)
        self.first, self.second = (codes.take(self.starts + n, mode="clip") for n in (0, 1))

    def of(self, keyword: bytes) -> np.ndarray:
        second = self.second == keyword[1] if keyword[1:] else self.second <= ord(" ")
        return np.flatnonzero((self.first == keyword[0]) & second)

    def body(self, lines: np.ndarray, keyword: bytes) -> bytes:
        body = text.slices(self.data, self.starts[lines] + len(keyword), self.ends[lines])
        return text.without_comments(text.concatenated(body))

    def rows(self, lines: np.ndarray, keyword: bytes) -> text.Rows:
        rows = text.rows(self.body(lines, keyword))
        if len(rows.counts) < len(lines):
            raise InputError(f"it is damaged or cut short: a '{keyword.decode()}' line is empty.")
        return rows


def read(path: Path) -> list[Contents]:
    data = text.load_text(path)
    lines = _Lines(_CONTINUED.sub(b" ", data) if b"\\\n" in data else data)
    if ((lines.first == ord(" ")) | (lines.first == ord("\t"))).any():
        lines = _Lines(re.sub(rb"\n[ \t]+", b"\n", lines.data.lstrip()))
    vertex_lines, face_lines = lines.of(b"v"), lines.of(b"f")
    if check_points(len(vertex_lines)) == 0:
        return []
    check_cells(len(face_lines))
    _check_lines(lines, len(vertex_lines), len(face_lines))
    vertices = lines.rows(vertex_lines, b"v")
    table = vertices.table(6 if vertices.counts.min() >= 6 else 3, "point")
    contents = Contents(table[:, :3], notes=text.check_ending(data))
    stated = _STATED_UP.search(data, 0, 2000)
    if (up := stated[1].decode() if stated else "y") != "z":
        contents.metadata[UP] = up
    if unit := _STATED_UNIT.search(data, 0, 2000):
        with suppress(InputError):
            contents.metadata[UNIT] = length_unit(unit[1].decode())
    if table.shape[1] == 6:
        contents.fields = columns.name_fields({"colour": table[:, 3:]})
    elif vertices.counts.max() >= 6:
        contents.notes.append("Left out the colours: only some points have one.")
    normal_lines = lines.of(b"vn")
    normals = lines.rows(normal_lines, b"vn").table(3, "normal")
    if len(face_lines) == 0:
        contents.notes.append("It has no faces, so it is a cloud.")
        if len(normals) == len(table):
            contents.fields["normal"] = np.ascontiguousarray(normals)
        return [contents]
    corners, normal_rows, sizes = _read_faces(lines.body(face_lines, b"f"))
    if len(sizes) < len(face_lines) or sizes[-1] < 3:
        raise InputError("it is damaged or cut short: a face has fewer than three corners.")
    corners = _from_zero(corners, vertex_lines, face_lines, sizes)
    tables = cells.by_size(corners, np.cumsum(sizes) - sizes, sizes)
    contents = cells.with_cells(contents, cells.polygons(tables))
    if len(normal_rows) == len(corners) and len(normals):
        normal_rows = _from_zero(normal_rows, normal_lines, face_lines, sizes)
        contents.fields |= _point_normals(normals, normal_rows, corners, len(table))
    if unused := len(table) - np.count_nonzero(cells.used_points([corners], len(table))):
        contents.notes.append(f"{unused:,} points belong to no face. Was the file cut short?")
    return [contents]


def write(path: Path, shape: Shape) -> list[str]:
    import pyarrow as pa
    import pyarrow.compute as pc

    colour, normal = columns.colour_of(shape), shape.fields.get("normal")
    has_normal = normal is not None and normal.shape[1:] == (3,) and columns.is_number(normal)
    held = {"colour": colour is not None, "normal": has_normal}
    lost = [name for name in shape.fields if not held.get(name)]
    losses = left_out(lost, "OBJ holds only colours and normals")
    vertices = ["v", *shape.points.T]
    if colour is not None:
        vertices += list((colour / np.iinfo(colour.dtype).max).round(6).T)
        if colour.dtype != np.uint8:
            losses.append("The 16-bit colours will be read back from OBJ with 8 bits.")
    with path.open("wb") as file:
        if isinstance(shape, Surface):
            file.write(f"# Vertices: {len(shape.points)}\n# Faces: {len(shape.faces)}\n".encode())
        file.write(f"# Up: {shape.up}\n".encode())
        if shape.metadata.get(UNIT) in LENGTH_UNITS:
            file.write(f"# Units: {shape.metadata[UNIT]}\n".encode())
        text.write_rows(file, vertices)
        if normal is not None and has_normal:
            text.write_rows(file, ["vn", *normal.astype(np.float64).T])
        if isinstance(shape, Surface):
            corners = [pa.array(column + 1) for column in shape.faces.T]
            if has_normal:
                words = [column.cast(pa.string()) for column in corners]
                corners = [pc.binary_join_element_wise(word, word, "//") for word in words]
            text.write_rows(file, ["f", *corners])
    return losses


def _check_lines(lines: _Lines, points: int, faces: int) -> None:
    announced = _ANNOUNCED.search(lines.data, 0, 2000)
    if announced and (points < int(announced[1]) or faces < int(announced[2])):
        raise InputError(
            f"it is cut short: its opening comment announces {int(announced[1]):,} points and "
            f"{int(announced[2]):,} faces, and it has {points:,} and {faces:,}."
        )
    garbled = (lines.first > ord("z")) | ((lines.first >= ord("-")) & (lines.first <= ord("9")))
    if garbled.any():
        raise InputError(f"it is damaged: line {garbled.argmax() + 1:,} has no keyword.")


def _read_faces(body: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each corner's point and (where given) normal, from `v`, `v/t`, `v//n` or `v/t/n`."""
    values, sizes = text.numbers(body, np.int64, separators=b"/"), text.word_counts(body)
    if len(values) == sizes.sum():
        return values, values[:0], sizes
    depths = np.concatenate([_slashes_before(piece) for piece in text.pieces(body)])
    follows_texture = np.r_[False, depths[:-1] == 1] & (depths == 1)
    return values[depths == 0], values[(depths == 2) | follows_texture], sizes


def _slashes_before(piece: bytes) -> np.ndarray:
    """How many slashes (0, 1 or 2) stand just before each number."""
    codes = np.frombuffer(b"  " + piece, np.uint8)
    slash = codes == _SLASH
    digit = (codes > ord(" ")) & ~slash
    before = np.flatnonzero(digit[1:] & ~digit[:-1])
    one = slash[before]
    return one.view(np.uint8) + (one & slash[before - 1])


def _from_zero(
    numbers: np.ndarray, lines: np.ndarray, face_lines: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """Rows for numbers that count from 1, or back from the face if they are negative."""
    if numbers.min() >= 0:
        return numbers - 1
    so_far = np.repeat(np.searchsorted(lines, face_lines), sizes)
    return np.where(numbers < 0, so_far + numbers, numbers - 1)


def _point_normals(
    normals: np.ndarray, normal_rows: np.ndarray, corners: np.ndarray, count: int
) -> columns.Columns:
    """The normals as a field, unless corners at one point differ, as they do at a crease."""
    if normal_rows.min() < 0 or normal_rows.max() >= len(normals):
        return {}
    chosen = np.arange(count).clip(max=len(normals) - 1)
    chosen[corners] = normal_rows
    other = np.flatnonzero(chosen[corners] != normal_rows)
    for rows in (other[:1000], other):
        if (normals[chosen[corners[rows]]] != normals[normal_rows[rows]]).any():
            return {}
    return {"normal": normals.take(chosen, axis=0)}
