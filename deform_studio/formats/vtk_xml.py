"""VTK's XML files: unstructured grids (VTU) and polygons (VTP), in every encoding."""

import binascii
import lzma
import math
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from deform_studio.formats import text, vtk_cells
from deform_studio.formats.contents import RECORD, Contents, merge
from deform_studio.formats.limits import check_bytes, check_cells, check_points
from deform_studio.formats.stream import Stream, cut_short
from deform_studio.geometry.shapes import Shape
from deform_studio.runtime.errors import InputError

_DATA_TAG = re.compile(rb"<(DataArray|AppendedData)\b[^>]*>")
_LISTS = {"Lines": vtk_cells.LINE, "Strips": vtk_cells.STRIP, "Polys": vtk_cells.POLYGON}


def _unpack_lz4(block: bytes, size: int) -> bytes:
    import pyarrow as pa

    return pa.decompress(block, size, "lz4_raw", asbytes=True)


_UNPACKERS: dict[str, Callable[[bytes, int], bytes]] = {
    "vtkZLibDataCompressor": lambda block, size: zlib.decompress(block, bufsize=size),
    "vtkLZMADataCompressor": lambda block, size: lzma.decompress(block),
    "vtkLZ4DataCompressor": _unpack_lz4,
}


class _Document:
    def __init__(self, data: bytes) -> None:
        if b"</VTKFile>" not in data[-1024:]:
            raise cut_short("data") if b"<VTKFile" in data[:1024] else InputError("it is not VTK.")
        self.data, self.appended = data, 0
        # Raw appended data are not XML, and long arrays are only slow to pass through its parser.
        markup, position, self.bodies = [], 0, list[slice]()
        while tag := _DATA_TAG.search(data, position):
            markup.append(data[position : tag.end()])
            position = tag.end()
            if tag[1] == b"AppendedData":
                self.appended, position = data.index(b"_", position) + 1, len(data)
                markup.append(b"</AppendedData></VTKFile>")
            elif not tag[0].endswith(b"/>"):
                self.bodies.append(slice(position, position := data.index(b"<", position)))
                markup.append(b"%d" % (len(self.bodies) - 1))
        self.root = ElementTree.fromstring(b"".join(markup) + data[position:])
        self.order: Literal["<", ">"] = ">" if self.root.get("byte_order") == "BigEndian" else "<"
        self.size_type = np.dtype(self.root.get("header_type", "UInt32").lower())
        self.compressor = self.root.get("compressor")

    def values(self, array: Element | None, count: int | None = None) -> np.ndarray:
        if array is None:
            raise InputError("it is damaged: its points or cells are missing.")
        dtype, name = np.dtype(array.attrib["type"].lower()), f"array {array.get('Name', '')}"
        if array.get("format") == "appended":
            start = self.appended + int(array.attrib["offset"])
            encoded = self.root.find("AppendedData[@encoding='raw']") is None
            payload = self._payload(memoryview(self.data)[start:], encoded, name)
            values = np.frombuffer(payload, dtype.newbyteorder(self.order))
        else:
            body = self.data[self.bodies[int(array.text)]].strip() if array.text else b""
            if array.get("format") == "binary":
                unbroken = b"".join(body.split()) if b"\n" in body else body
                payload = self._payload(memoryview(unbroken), True, name)
                values = np.frombuffer(payload, dtype.newbyteorder(self.order))
            elif dtype.kind == "f":
                values = text.numbers(body)
            else:
                values = text.numbers(body, np.int64).astype(dtype)
        if count is not None and len(values) != count:
            raise InputError(f"it is damaged: its {name} has {len(values):,} of {count:,} values.")
        return values

    def _payload(self, data: memoryview, encoded: bool, name: str) -> bytes | memoryview:
        """The bytes of one array, which come after their size, or their blocks' sizes."""

        def first(size: int, start: int = 0) -> bytes | memoryview:
            stored = data[start:][: _encoded_size(size) if encoded else size]
            found = binascii.a2b_base64(stored)[:size] if encoded else stored
            if len(found) < size:
                raise InputError(f"it is damaged: its {name} is incomplete.")
            return found

        def sizes(count: int) -> list[int]:
            head = bytes(first(count * self.size_type.itemsize))
            return Stream(head, self.order).integers(self.size_type, count, name)

        width = self.size_type.itemsize
        if not self.compressor:
            size = check_bytes(sizes(1)[0])
            # Some writers encode the size apart from the data, which leaves padding after it.
            if encoded and data[_encoded_size(width) - 1] == ord("="):
                return first(size, _encoded_size(width)) if size else b""
            return memoryview(first(width + size))[width:]
        count, full, last, *packed = sizes(3 + sizes(1)[0])
        check_bytes(count * full)
        head = (3 + count) * width
        blocks = first(sum(packed), _encoded_size(head) if encoded else head)
        ends = np.cumsum(packed).tolist()
        return b"".join(
            _UNPACKERS[self.compressor](
                bytes(blocks[end - size : end]), last if last and end == ends[-1] else full
            )
            for size, end in zip(packed, ends, strict=True)
        )


def read(path: Path) -> list[Contents]:
    document = _Document(path.read_bytes())
    if (kind := document.root.get("type")) not in ("UnstructuredGrid", "PolyData"):
        raise InputError(f"it holds VTK's {kind}, not an unstructured grid or polygons.")
    found = [p for p in document.root.iter("Piece") if int(p.attrib["NumberOfPoints"])]
    check_points(sum(int(piece.attrib["NumberOfPoints"]) for piece in found))
    pieces = [_read_piece(document, piece) for piece in found]
    if not pieces:
        return []
    contents = pieces[0] if len(pieces) == 1 else merge(pieces)
    if (record := document.root.find(f"*/FieldData/DataArray[@Name='{RECORD}']")) is not None:
        contents.restore(document.values(record).tobytes())
    return [contents]


def write(path: Path, shape: Shape, suffix: str) -> list[str]:
    from deform_studio.formats.vtk_writing import write_vtu

    return write_vtu(path, shape)


def _encoded_size(size: int) -> int:
    return 4 * math.ceil(size / 3)


def _read_piece(document: _Document, piece: Element) -> Contents:
    count = int(piece.attrib["NumberOfPoints"])
    points = document.values(piece.find("Points/DataArray"), 3 * count).reshape(count, 3)
    arrays = {}
    for array in piece.findall("PointData/DataArray"):
        if array.get("type") not in ("String", "Bit"):
            width = int(array.get("NumberOfComponents") or 1)
            values = vtk_cells.as_field(document.values(array, count * width), count, width)
            if "Shape" in array.attrib:
                values = values.reshape(count, *map(int, array.attrib["Shape"].split()))
            arrays[array.get("Name", "field")] = values
    lists = []
    for tag in ("Cells", *_LISTS):
        if size := check_cells(int(piece.get(f"NumberOf{tag}", 0))):
            named = {array.get("Name"): array for array in piece.findall(f"{tag}/DataArray")}
            types = _LISTS.get(tag) or document.values(named.get("types"), size)
            if np.all(types == vtk_cells.VERTEX):
                continue
            ends = document.values(named.get("offsets"), size).astype(np.int64, copy=False)
            counts = np.diff(ends, prepend=0)
            nodes = text.whole(document.values(named.get("connectivity"), ends[-1]))
            lists.append(vtk_cells.CellList(nodes, ends - counts, counts, types))
    cell_data = [array.get("Name", "") for array in piece.findall("CellData/*")]
    return vtk_cells.assemble(points, arrays, lists, cell_data)
