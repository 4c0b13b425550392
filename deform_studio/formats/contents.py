"""What a reader finds in a file, and the way from there to a shape."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from deform_studio.formats.limits import check_points, spend
from deform_studio.geometry.axes import UP_AXES
from deform_studio.geometry.shapes import UP, Cloud, Shape, Solid, Surface
from deform_studio.runtime.errors import InputError

DROPPED = "dropped_points"  # the key of `Shape.metadata` that counts missing points
DEFAULT_UNIT = "default_unit"  # the key for a unit that is only the format's convention
UNJOINED = "unjoined_nodes"  # the key that counts nodes which lie on others
RECORD = "deform_studio"  # the name under which a file keeps a shape's notes and metadata


@dataclass
class Contents:
    """A shape as stored: points may still be NaN. `cells` is (n, 3), (n, 4), (n, 10) or None."""

    points: np.ndarray
    fields: dict[str, np.ndarray] = field(default_factory=dict)
    cells: np.ndarray | None = None
    name: str = ""
    notes: list[str] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)

    def to_shape(self, name: str) -> Shape:
        if len(self.points) == 0:
            raise InputError("it holds no points.")
        try:
            return self._build(name)
        except InputError:
            # Shapes refuse NaN, so a complete file is searched for it only once.
            return self._without_missing()._build(name)

    def keep(self, wanted: np.ndarray) -> "Contents":
        """Only the points of the mask `wanted`, and the cells that use no others."""
        rows = np.flatnonzero(wanted)
        cells = self.cells
        if cells is not None:
            check_indices(cells, len(wanted))
            cells = (np.cumsum(wanted) - 1)[cells[wanted[cells].all(axis=1)]]
        fields = {name: values.take(rows, axis=0) for name, values in self.fields.items()}
        return replace(self, points=self.points.take(rows, axis=0), fields=fields, cells=cells)

    def restore(self, record: str | bytes) -> None:
        """Take back the notes and metadata that `record_of` gave."""
        stored = json.loads(record)
        if not _is_sound(stored["metadata"]):
            raise InputError("it is damaged: the metadata that Deform Studio saved in it is wrong.")
        self.notes[:0] = map(str, stored["notes"])
        self.metadata = {**stored["metadata"], **self.metadata}

    def _build(self, name: str) -> Shape:
        rest: dict[str, Any] = {"fields": self.fields, "metadata": self.metadata, "name": name}
        rest["notes"] = tuple(dict.fromkeys(self.notes))
        # Readers may hand over a view of the file's bytes.
        points = np.require(self.points, np.float64, ("C", "A", "W"))
        if self.cells is None or len(self.cells) == 0:
            return Cloud(points, **rest)
        kind = Surface if self.cells.shape[1] == 3 else Solid
        return kind(points, np.require(self.cells, np.int64, ("C", "A", "W")), **rest)

    def _without_missing(self) -> "Contents":
        x, y, z = np.isfinite(self.points).T
        kept = self.keep(x & y & z)
        dropped = len(self.points) - len(kept.points)
        if len(kept.points) == 0:
            raise InputError(f"none of its {dropped:,} points has three finite coordinates.")
        note = f"Dropped {dropped:,} of {len(self.points):,} points as missing (NaN or infinite)"
        if self.cells is not None and kept.cells is not None:
            cells = "triangles" if self.cells.shape[1] == 3 else "tetrahedra"
            note += f", and {len(self.cells) - len(kept.cells):,} {cells} with them"
        metadata = {**self.metadata, DROPPED: dropped}
        return replace(kept, notes=[*self.notes, note + "."], metadata=metadata)


def _is_sound(metadata: dict[str, Any]) -> bool:
    """Whether the entries that others rely on have their types."""
    kinds = {"las": dict, "print_settings": dict, "object_names": list, DROPPED: int}
    kinds |= {"object_print_settings": list, "unit": str, "vertical_unit": str}
    typed = all(isinstance(metadata.get(key, kind()), kind) for key, kind in kinds.items())
    return typed and metadata.get(UP, "z") in UP_AXES


def cut_short(what: str) -> InputError:
    return InputError(f"it is cut short, within its {what}. Copy or export it again.")


def check_indices(cells: np.ndarray, count: int) -> None:
    if cells.size and (cells.min() < 0 or cells.max() >= count):
        raise InputError(
            f"it is damaged or cut short: a face or element uses a point beyond its {count:,}."
        )


def merge(pieces: list[Contents], label: str = "") -> Contents:
    """The pieces as one. The field `label` numbers them, and a field that one lacks is 0 there."""
    sizes = [len(piece.points) for piece in pieces]
    check_points(sum(sizes))
    whole = Contents(np.concatenate([piece.points for piece in pieces]))
    blocks = []
    for piece, start, size in zip(pieces, np.cumsum([0, *sizes[:-1]]), sizes, strict=True):
        whole.notes += piece.notes
        whole.metadata |= piece.metadata
        if piece.cells is not None:
            check_indices(piece.cells, size)
            blocks.append(piece.cells.astype(np.int64) + start)
    whole.cells = np.concatenate(blocks) if blocks else None
    for name in dict.fromkeys(name for piece in pieces for name in piece.fields):
        whole.fields[name] = _joined([piece.fields.get(name) for piece in pieces], sizes, name)
    if label:
        whole.fields[label] = np.repeat(np.arange(len(pieces), dtype=np.int32), sizes)
    return whole


def _joined(parts: list[np.ndarray | None], sizes: list[int], name: str) -> np.ndarray:
    widest = max((part for part in parts if part is not None), key=lambda part: part.itemsize)
    missing = sum(size for part, size in zip(parts, sizes, strict=True) if part is None)
    spend(missing * widest[:1].nbytes + 200 * len(parts))
    filled = [
        np.zeros((size, *widest.shape[1:]), widest.dtype) if part is None else part
        for part, size in zip(parts, sizes, strict=True)
    ]
    if name == "colour" and widest.dtype == np.uint16:
        filled = [part * np.uint16(257 if part.dtype == np.uint8 else 1) for part in filled]
    return np.concatenate(filled)


def record_of(shape: Shape) -> str:
    """The notes and metadata as ASCII JSON, or "" where there are none."""
    metadata = {key: item for key, item in shape.metadata.items() if key not in (DROPPED, UNJOINED)}
    if not metadata and not shape.notes:
        return ""
    return json.dumps({"notes": shape.notes, "metadata": metadata}, default=_plain)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def left_out(names: list[str], reason: str) -> list[str]:
    """The sentence for fields that a writer skips, if there are any."""
    return [f"Left out {', '.join(names)}: {reason}."] if names else []
