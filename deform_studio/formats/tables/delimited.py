"""Tables of points in text: XYZ, CSV, TXT, ASC and PTS."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from deform_studio.formats.contents import Contents, left_out
from deform_studio.formats.limits import MAX_POINTS, check_points
from deform_studio.formats.parsing import columns, degrees, text
from deform_studio.formats.parsing.unnamed_columns import guess_fields
from deform_studio.formats.tables.axes import degrees_or_lengths
from deform_studio.formats.tables.axis_names import are_degrees
from deform_studio.formats.tables.layout import Layout, ambiguous_in, find_layout, split_cells
from deform_studio.formats.tables.number_format import GROUP_MARKS, MISSING
from deform_studio.formats.tables.options import current_options
from deform_studio.geometry.georeference import is_geographic, unit_metadata
from deform_studio.geometry.shapes import Shape
from deform_studio.runtime.errors import InputError
from deform_studio.runtime.progress import report
from deform_studio.runtime.spreadsheet import as_text, as_typed

_PIECE = 1 << 24  # bytes parsed at a time
# An array of text is as wide as its longest cell. It may take this much, or 32 times its text.
_TEXT_BYTES = 1 << 26
# The rows that people add at the foot of a spreadsheet.
_TOTALS = re.compile(
    rb'(\n[ "]*((grand |sub)?totals?|sum|average|mean)\b[ :"]*[,;|\t ].*+(\n[ \t,;|]*+$)*+)++\Z',
    re.IGNORECASE | re.MULTILINE,
)


def read(path: Path) -> list[Contents]:
    data = text.load_text(path)
    if len(data) > len(b"0 0 0\n") * MAX_POINTS:
        check_points(data.count(b"\n"))
    if re.match(rb"\s*[(\[{]+ *-?\d", data[:100]):  # as Grasshopper and Python print points
        data = data.translate(None, b"()[]{}")
    if totals := _TOTALS.search(data, max(0, len(data) - 4096)):
        data = data[: totals.start() + 1]
    layout = find_layout(data, current_options())
    if totals:
        layout.notes.append("Left out the totals below its last point.")
    if layout.ragged:
        row = rb"(?m)^((?:\S+ +){%d}\S+).*" % (len(layout.kinds) - 1)
        data = data[: layout.start] + re.sub(row, rb"\1", data[layout.start :])
    found = _read_clean(data, layout) or _read_untidy(data, layout)
    count = check_points(len(found[0]))
    if layout.count is not None and count != layout.count:
        state = "cut short" if count < layout.count else "damaged"
        raise InputError(f"it is {state}: it announces {layout.count:,} points and has {count:,}.")
    ending = text.check_ending(data)
    del data  # as large as the points
    contents = _interpret(found, layout)
    _state_units(contents, layout)
    contents.notes += layout.notes + ending
    return [contents]


def write(path: Path, shape: Shape) -> list[str]:
    is_csv = path.suffix.lower() == ".csv"
    fields, losses = columns.numeric_fields(shape)
    if is_csv:
        words = {name: v for name, v in shape.fields.items() if v.dtype.kind == "U"}
        fields |= {name: np.vectorize(as_text)(values) for name, values in words.items()}
        lost = [name for name in shape.fields if name not in fields]
        losses = left_out(lost, "CSV holds only numbers and text")
    axes = ("longitude", "latitude", "z") if is_geographic(shape) else ("x", "y", "z")
    flat = dict(zip(axes, shape.points.T, strict=True))
    for name, values in columns.to_columns(shape, fields).items():
        flat[columns.unused_name(name, flat)] = values
    with path.open("wb") as file:
        if is_csv:
            file.write((",".join(_quoted(as_text(name)) for name in flat) + "\n").encode())
        elif fields or axes[0] != "x":
            flat, renamed = columns.with_plain_names(flat)
            losses += renamed
            file.write(f"# {' '.join(flat)}\n".encode())
        text.write_rows(file, list(flat.values()), "," if is_csv else " ")
    return losses


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if re.search(r'[,"\n]', cell) else cell


def _parse(data: bytes, start: int, layout: Layout, types: list[pa.DataType]) -> pa.Table:
    names = [str(index) for index in range(len(types))]
    options = (
        csv.ReadOptions(column_names=names),
        csv.ParseOptions(delimiter=layout.delimiter),
        csv.ConvertOptions(
            column_types=dict(zip(names, types, strict=True)),
            null_values=[""],
            decimal_point=layout.numbers.decimal,
        ),
    )
    tables = []
    for span in text.line_spans(data, _PIECE, start):
        report("Reading points", span.start / len(data))
        tables.append(csv.read_csv(text.arrow_copy(memoryview(data)[span]), *options))
    return pa.concat_tables(tables)


def _read_clean(data: bytes, layout: Layout) -> list[pa.ChunkedArray] | None:
    """The columns, if every line is like the first few."""
    body, start = (
        (_single_spaced(data[layout.start :]), 0) if layout.padded else (data, layout.start)
    )
    try:
        table = _parse(body, start, layout, [pa.type_for_alias(kind) for kind in layout.kinds])
    except pa.ArrowInvalid:
        return None
    if any(0 < column.null_count < len(column) for column in table.columns):
        return None
    return table.columns


def _read_untidy(data: bytes, layout: Layout) -> list[pa.ChunkedArray]:
    """The columns, passing over comments and empty rows, or an error that names the line."""
    body = data[layout.start :].replace("−".encode(), b"-")
    if layout.delimiter == " ":
        body = _single_spaced(body)
    # Lines are emptied rather than removed, so that the rest keep their numbers.
    body = re.sub(rb'(?m)^(?:[ \t,;|"\x1a]+|[ \t"]*(?:#|//|```).*)$', b"", body)
    if layout.count is not None:  # PTS announces each of its scans
        layout.count += sum(map(int, re.findall(rb"(?m)^\d+$", body)))
        body = re.sub(rb"(?m)^\d+$", b"", body)
    try:
        table = _parse(body, 0, layout, [pa.string()] * len(layout.kinds))
    except pa.ArrowInvalid:
        for number, line in enumerate(body.split(b"\n"), layout.first_line):
            cells = split_cells(line.decode(), layout.delimiter)
            if line and len(cells) != len(layout.kinds):
                raise InputError(
                    f"line {number:,} ({line[:60].decode(errors='replace')!r}) has {len(cells)} "
                    f"values, and the others have {len(layout.kinds)}. Is it damaged or cut short?"
                ) from None
        raise
    return [_convert(column, index, body, layout) for index, column in enumerate(table.columns)]


def _convert(cells: pa.ChunkedArray, index: int, body: bytes, layout: Layout) -> pa.ChunkedArray:
    import pyarrow.compute as pc

    if layout.kinds[index] == "string":
        return cells
    trimmed = pc.utf8_trim(cells, ' \t"\xa0')
    absent = pc.is_in(pc.utf8_lower(trimmed), pa.array(MISSING))
    readable = pc.or_(absent, pc.match_substring_regex(trimmed, layout.numbers.pattern))
    if (row := pc.index(readable, False).as_py()) < 0:
        plain = pc.if_else(absent, "nan", trimmed)
        thousands = layout.numbers.other_mark
        for old, new in ((f"[{thousands}{GROUP_MARKS}]", ""), (",", "."), ("[dD]", "e")):
            if pc.any(pc.match_substring_regex(plain, old)).as_py():
                plain = pc.replace_substring_regex(plain, old, new)
        with suppress(pa.ArrowInvalid):
            return plain.cast(layout.kinds[index])
        return plain.cast(pa.float64())
    filled = np.flatnonzero(np.diff(text.line_ends(body), prepend=0) > 1)
    place = f"line {layout.first_line + filled[row]:,} has {cells[row].as_py()[:40]!r}"
    if index in layout.axes.columns:
        raise InputError(
            f"{place} where a coordinate should be. Write numbers like "
            f"-1234{layout.numbers.decimal}5, with no unit and one decimal mark throughout."
        )
    layout.notes.append(f"Kept column {index + 1} as text, because {place}.")
    return cells


def _as_array(column: pa.ChunkedArray, out: np.ndarray | None = None) -> np.ndarray:
    if column.type == pa.string():
        return np.array([as_typed(cell.strip()) for cell in column.to_pylist()], dtype=str)
    return np.concatenate(
        [chunk.to_numpy(zero_copy_only=False) for chunk in column.chunks], out=out
    )


def _single_spaced(body: bytes) -> bytes:
    """Lines with one space between their values, and none before or after."""
    parts = []
    for piece in text.pieces(body):
        codes = np.frombuffer(piece.replace(b"\t", b" ") + b"\n", np.uint8)
        spare = codes == ord(" ")
        spare[:-1] &= codes[1:] <= ord(" ")
        parts.append(codes[~spare][:-1].tobytes().replace(b"\n ", b"\n").lstrip(b" "))
    return b"".join(parts)


def _interpret(found: list[pa.ChunkedArray], layout: Layout) -> Contents:
    points, axes = np.empty((len(found[0]), 3)), layout.axes.columns
    for axis, out in zip(axes, points.T, strict=True):
        _as_array(found[axis], out)
    rest = {}
    for index, column in enumerate(found):
        if _is_too_wide(column):
            layout.notes.append(f"Left out column {index + 1}: some of its text is very long.")
        elif index not in axes and not _is_blank(values := _as_array(column)):
            rest[index] = values
    if layout.names:
        fields = columns.gather_fields({as_typed(layout.names[i]): v for i, v in rest.items()})
    else:
        fields = {f"column_{i + 1}": v for i, v in rest.items() if i < max(axes)}
        fields |= guess_fields({i: v for i, v in rest.items() if i > max(axes)})
    return Contents(points, {name: _narrowed(values) for name, values in fields.items()})


def _state_units(contents: Contents, layout: Layout) -> None:
    """Put the length unit, or that the points are in degrees, into the metadata."""
    (x, y, _), (x_unit, y_unit, z_unit) = layout.axes.columns, layout.units
    names = [layout.names[x], layout.names[y]] if layout.names else ["", ""]
    if layout.axes.degrees or are_degrees(*names) or x_unit == y_unit == "degree":
        degrees.mark_degrees(contents, named=True)
        contents.metadata |= unit_metadata(None, None if z_unit in ("m", "degree") else z_unit)
    elif x_unit == y_unit and x_unit:
        contents.metadata |= unit_metadata(x_unit, None if z_unit == "degree" else z_unit)
    elif x_unit and y_unit:
        raise InputError(f"its x is in {x_unit} and its y in {y_unit}. Save them in one unit.")
    elif layout.axes.chosen:
        return
    elif None not in columns.find_axes(layout.names):
        degrees.mark_degrees(contents)
    elif degrees.slenderness(contents.points) > degrees.MAY_BE_DEGREES:
        question = degrees_or_lengths(layout.axes.columns, layout.names)
        raise ambiguous_in(question, layout.rows, layout.names, current_options())


def _is_too_wide(column: pa.ChunkedArray) -> bool:
    if column.type != pa.string():
        return False
    import pyarrow.compute as pc

    longest = pc.max(pc.binary_length(column)).as_py() or 0
    return 4 * longest * len(column) > max(_TEXT_BYTES, 32 * column.nbytes)


def _is_blank(values: np.ndarray) -> bool:
    if values.dtype.kind == "U":
        return not (values != "").any()
    return bool(np.isnan(values[0]) and np.isnan(values).all())


def _narrowed(values: np.ndarray) -> np.ndarray:
    """A column of whole numbers as integers, since it holds labels or counts."""
    if values.dtype.kind != "f" or values.ndim > 1:
        return values
    cast = values.astype(np.int32)
    return cast if (cast == values).all() else values
