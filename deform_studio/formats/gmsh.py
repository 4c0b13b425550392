"""Gmsh meshes, versions 2 and 4.1, text or binary. Physical groups become sets of points."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from deform_studio.formats import cells, columns, text, vtk_cells
from deform_studio.formats.contents import Contents
from deform_studio.formats.limits import check_cells, check_points
from deform_studio.formats.stream import Stream, cut_short
from deform_studio.runtime.errors import InputError

# For each kind of element: its dimension, and the number of nodes of each of Gmsh's types.
_KINDS = {
    "point": (0, {15: 1}),
    "line": (1, {1: 2, 8: 3, 26: 4, 27: 5, 28: 6}),
    "triangle": (2, {2: 3, 9: 6, 20: 9, 21: 10, 22: 12, 23: 15, 25: 21}),
    "quad": (2, {3: 4, 10: 9, 16: 8, 36: 16, 37: 25}),
    "tetra": (3, {4: 4, 11: 10, 29: 20, 30: 35, 31: 56}),
    "hexahedron": (3, {5: 8, 12: 27, 17: 20, 92: 64, 93: 125}),
    "wedge": (3, {6: 6, 13: 18, 18: 15}),
    "pyramid": (3, {7: 5, 14: 14, 19: 13}),
}
_TYPES = {code: (kind, n) for kind, (_, sizes) in _KINDS.items() for code, n in sizes.items()}
_QUADRATIC_TET, _TO_VTK_ORDER = 11, [0, 1, 2, 3, 4, 5, 6, 7, 9, 8]
_HEADER = re.compile(rb"\$MeshFormat\s+([\d.]+) +([01]) +([48])\s")

# A type, the node numbers (n, k) of elements of that type, and their physical groups.
_Elements = tuple[int, np.ndarray, list[int]]


class _Mesh:
    """Gathers the sections of a file as they come."""

    def __init__(self, stream: Stream, modern: bool, size_type: str) -> None:
        self.stream, self.modern, self.size_type = stream, modern, size_type
        self.names: dict[tuple[int, int], str] = {}
        self.groups: dict[tuple[int, int], list[int]] = {}
        self.numbers, self.points = np.empty(0, int), np.empty((0, 3))
        self.elements: list[_Elements] = []
        self.data: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def read_names(self) -> None:
        for _ in range(int(self.stream.line())):
            dimension, tag, name = self.stream.line().split(maxsplit=2)
            self.names[int(dimension), int(tag)] = name.strip('"')

    def read_entities(self) -> None:
        for dimension, count in enumerate(self._sizes(4)):
            for _ in range(count):
                (tag,) = self._integers(1)
                self.stream.take("f8", 6 if dimension else 3, "entities")
                self.groups[dimension, tag] = self._integers(*self._sizes(1))
                if dimension:
                    self._integers(*self._sizes(1))

    def read_nodes(self) -> None:
        if not self.modern:
            self.numbers, self.points = self._numbered(check_points(int(self.stream.line())), 3)
            return
        blocks, count, _, _ = self._sizes(4)
        check_points(count)
        numbers, points = [], []
        for _ in range(blocks):
            (dimension, _, parametric), (size,) = self._integers(3), self._sizes(1)
            numbers.append(self.stream.take(self.size_type, size, "nodes"))
            width = 3 + dimension * parametric
            points.append(self.stream.take("f8", size * width, "nodes").reshape(-1, width)[:, :3])
        if blocks:
            self.numbers, self.points = cells.joined(numbers), cells.joined(points)

    def read_elements(self) -> None:
        if not self.modern:
            self._read_old_elements()
            return
        blocks, count, _, _ = self._sizes(4)
        check_cells(count)
        for _ in range(blocks):
            (dimension, entity, code), (size,) = self._integers(3), self._sizes(1)
            width = 1 + _element(code)[1]
            table = self.stream.take(self.size_type, size * width, "elements").reshape(-1, width)
            self.elements.append((code, table[:, 1:], self.groups.get((dimension, entity), [])))

    def read_node_data(self) -> None:
        names, _, integers = (
            [self.stream.line() for _ in range(int(self.stream.line()))] for _ in range(3)
        )
        name = names[0].strip('"') if names else "field"
        self.data[name] = self._numbered(int(integers[2]), int(integers[1]))

    def _read_old_elements(self) -> None:
        read_tables = self._old_binary if self.stream.order else self._old_text
        for code, tags, table in read_tables(check_cells(int(self.stream.line()))):
            if table.shape[1] != tags + _element(code)[1]:
                raise InputError("it is damaged: an element has the wrong number of nodes.")
            groups = np.unique(table[:, 0]).tolist() if tags else [0]
            for group in groups:
                chosen = table[:, 0] == group if len(groups) > 1 else slice(None)
                self.elements.append((code, table[chosen, tags:], [group] if group else []))

    def _sizes(self, count: int) -> list[int]:
        return self.stream.integers(self.size_type, count, "tables")

    def _integers(self, count: int) -> list[int]:
        return self.stream.integers("i4", count, "tables")

    def _numbered(self, count: int, width: int) -> tuple[np.ndarray, np.ndarray]:
        """`count` records of a node's number and `width` values."""
        if self.stream.order:
            records = self.stream.take([("tag", "i4"), ("values", "f8", (width,))], count, "nodes")
            return records["tag"], records["values"]
        table = self.stream.take("f8", count * (1 + width), "nodes").reshape(count, -1)
        return text.whole(table[:, 0]), table[:, 1:]

    def _old_text(self, count: int) -> Iterator[tuple[int, int, np.ndarray]]:
        """Version 2's elements as their type, their number of tags, and tags then nodes."""
        start, end = self.stream.position, self.stream.data.find(b"$", self.stream.position)
        rows = text.rows(self.stream.data[start:end], np.int64)
        if end < 0 or len(rows.counts) != count:
            raise cut_short("elements")
        self.stream.position = end
        for table in cells.by_size(rows.values, rows.starts, rows.counts):
            kinds = table[:, 1] * 1000 + table[:, 2]
            for kind in np.unique(kinds).tolist():
                yield kind // 1000, kind % 1000, table[kinds == kind, 3:]

    def _old_binary(self, count: int) -> Iterator[tuple[int, int, np.ndarray]]:
        stream, found = self.stream, defaultdict(list)
        while count > 0:
            header = code, size, tags = self._integers(3)
            if size < 1 or tags < 0:
                raise InputError("it is damaged: a block of its elements has no size.")
            width = 1 + tags + _element(code)[1]
            if size == 1:  # Gmsh repeats the header for each element, so take a run at once
                stream.position -= 12
                most = min(count, 4096, (len(stream.data) - stream.position) // (4 * (3 + width)))
                ahead = Stream(stream.data, stream.order, stream.position)
                heads = ahead.take("i4", most * (3 + width), "elements").reshape(-1, 3 + width)
                size = int(np.append((heads[:, :3] == header).all(axis=1), False).argmin()) or 1
                width += 3
            table = stream.take("i4", size * width, "elements").reshape(size, width)
            found[code, tags].append(table[:, -tags - _element(code)[1] :])
            count -= size
        yield from ((*key, np.concatenate(tables)) for key, tables in found.items())


def read(path: Path) -> list[Contents]:
    mesh = _open(path.read_bytes())
    stream = mesh.stream
    readers = {
        "$PhysicalNames": mesh.read_names,
        "$Entities": mesh.read_entities,
        "$Nodes": mesh.read_nodes,
        "$Elements": mesh.read_elements,
        "$NodeData": mesh.read_node_data,
    }
    seen = set()
    while section := stream.line():
        seen.add(section)
        ending = f"$End{section[1:]}"
        if section in readers:
            readers[section]()
        else:
            stream.position = max(
                stream.data.find(ending.encode(), stream.position), stream.position
            )
        if stream.line() != ending:
            raise InputError(f"it is damaged or cut short, within its {section[:30]} section.")
    if "$Elements" not in seen:
        raise cut_short("nodes or elements")
    return [_assemble(mesh, cells.note_cell_data(["ElementData"] * ("$ElementData" in seen)))]


def _open(data: bytes) -> _Mesh:
    header = _HEADER.search(data, 0, 1 << 16)
    if not header or header[2] == b"0":
        data = text.as_text(data)
        header = _HEADER.search(data, 0, 1 << 16)
    if not header:
        raise InputError("it is not a Gmsh mesh: it has no $MeshFormat. (Fluent's is not read.)")
    version = float(header[1])
    if not (2 <= version < 3 or version == 4.1):
        raise InputError(f"it is Gmsh's version {version:g}. Save it as version 4.1 or 2.2.")
    # A binary file holds the number 1, which shows its byte order.
    little = data[header.end() : header.end() + 8].lstrip().startswith(b"\1")
    order = "" if header[2] == b"0" else "<" if little else ">"
    return _Mesh(Stream(data, order, header.start()), version > 4, f"i{int(header[3])}")


def _element(code: int) -> tuple[str, int]:
    if code not in _TYPES:
        raise InputError(f"it has elements of Gmsh type {code}. Mesh it with order 1 or 2.")
    return _TYPES[code]


def _assemble(mesh: _Mesh, notes: list[str]) -> Contents:
    numbers, count = cells.NodeNumbers(mesh.numbers), len(mesh.points)
    blocks, sets = [], defaultdict(list)
    for code, nodes, groups in mesh.elements:
        kind, rows = _element(code)[0], numbers.rows(nodes)
        if kind != "point":
            blocks.append((kind, rows[:, _TO_VTK_ORDER] if code == _QUADRATIC_TET else rows))
        for group in groups:
            dimension = _KINDS[kind][0]
            sets[mesh.names.get((dimension, abs(group)), f"{dimension}d_{group}")].append(rows)
    arrays = {}
    for name, (tags, values) in mesh.data.items():
        spread = np.full((count, values.shape[1]), np.nan)
        spread[numbers.rows(tags)] = values
        arrays[name] = vtk_cells.as_field(spread, count, values.shape[1])
    fields = columns.name_fields(arrays) | cells.set_fields(sets, count)
    return cells.with_cells(Contents(mesh.points, fields, notes=notes), _once_each(mesh, blocks))


def _once_each(mesh: _Mesh, blocks: list[cells.Block]) -> list[cells.Block]:
    """Version 2 repeats an element for each group that it is in."""
    alike = defaultdict(list)
    for kind, rows in blocks:
        alike[kind, rows.shape[1]].append(rows)
    merged = []
    for (kind, _), tables in alike.items():
        rows = cells.joined(tables)
        if len(tables) > 1 and not mesh.modern:
            keys = np.ascontiguousarray(rows).view(f"V{rows[0].nbytes}")
            rows = rows[np.sort(np.unique(keys, return_index=True)[1])]
        merged.append((kind, rows))
    return merged
