"""The three kinds of shape. They are values: an edit returns a new one."""

from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from deform_studio.geometry.axes import axis_index
from deform_studio.runtime.errors import InputError

# The corners that each mid-edge node of a 10-node tetrahedron joins, in VTK's order.
TET_EDGES = np.array([[0, 1], [1, 2], [0, 2], [0, 3], [1, 3], [2, 3]])
# The faces of a positive tetrahedron, wound outward. Face i lies opposite corner i.
TET_FACES = np.array([[1, 2, 3], [0, 3, 2], [0, 1, 3], [0, 2, 1]])
UP = "up_axis"  # the key of `Shape.metadata` that names the upward axis, where it is not z


@dataclass(frozen=True, eq=False, repr=False)
class Shape:
    """Points with named per-point arrays.

    `points` is (N, 3) float64. Of the `fields`, "colour" is (N, 3) unsigned integers that span
    their type's range, "normal" is (N, 3) and "part" holds labels. `notes` tells the user what
    was dropped or repaired on the way here, and `metadata` holds JSON-like facts about the whole
    shape, such as its coordinate system.
    """

    points: np.ndarray
    _: KW_ONLY
    fields: dict[str, np.ndarray] = field(default_factory=dict)
    name: str = ""
    notes: tuple[str, ...] = ()
    metadata: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "points", as_points(self.points))
        fields = {name: np.asarray(values) for name, values in (self.fields or {}).items()}
        for name, values in fields.items():
            if values.shape[:1] != (len(self.points),):
                raise InputError(
                    f"The field {name!r} has shape {values.shape}, but needs one row for each "
                    f"of the {len(self.points):,} points."
                )
        object.__setattr__(self, "fields", fields)

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and the highest corner of the bounding box."""
        columns = self.points.T
        return np.array([c.min() for c in columns]), np.array([c.max() for c in columns])

    @property
    def diagonal(self) -> float:
        low, high = self.bounds
        return float(np.linalg.norm(high - low))

    @property
    def up(self) -> str:
        """The axis that points up: "y" for what came from OBJ or glTF, and otherwise "z"."""
        return self.metadata.get(UP, "z")

    def with_points(self, points: np.ndarray) -> Self:
        """The same shape and fields, with its points somewhere else.

        A shape that this turns onto another axis forgets its file's `up`.
        """
        moved = replace(self, points=points)
        if UP in self.metadata and _is_turned(self.points, moved.points, axis_index(self.up)):
            return replace(moved, metadata={k: v for k, v in self.metadata.items() if k != UP})
        return moved

    def with_fields(self, **fields: np.ndarray) -> Self:
        return replace(self, fields={**self.fields, **fields})

    def take(self, rows: np.ndarray) -> "Cloud":
        """The points at `rows` (indices or a mask) with their fields, as a cloud."""
        fields = {name: values[rows] for name, values in self.fields.items()}
        return Cloud(self.points[rows], fields=fields, name=self.name, metadata=self.metadata)

    def describe(self) -> str:
        return f"{len(self.points):,} points"

    def __repr__(self) -> str:
        fields = f"; fields: {', '.join(self.fields)}" if self.fields else ""
        return f"<{type(self).__name__}: {self.describe()}{fields}>"


@dataclass(frozen=True, eq=False, repr=False)
class Cloud(Shape):
    """Points with nothing between them."""


@dataclass(frozen=True, eq=False, repr=False)
class Surface(Shape):
    """A triangle mesh: `faces` is (F, 3), rows of `points`."""

    faces: np.ndarray

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "faces", _as_cells(self.faces, "faces", (3,), len(self.points)))

    def describe(self) -> str:
        return f"{super().describe()}, {len(self.faces):,} triangles"


@dataclass(frozen=True, eq=False, repr=False)
class Solid(Shape):
    """A volume mesh: `tets` is (T, 4), or (T, 10) with mid-edge nodes in VTK's order."""

    tets: np.ndarray

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "tets", _as_cells(self.tets, "tets", (4, 10), len(self.points)))

    @cached_property
    def signed_volumes(self) -> np.ndarray:
        """Each tetrahedron's volume with straight sides, negative where it is inside out."""
        a, b, c = (self.points[self.tets[:, i]] - self.points[self.tets[:, 0]] for i in (1, 2, 3))
        return np.einsum("ij,ij->i", np.cross(a, b), c) / 6

    @property
    def volume(self) -> float:
        return float(np.abs(self.signed_volumes).sum())

    @cached_property
    def neighbours(self) -> np.ndarray:
        """(T, 4): the tetrahedron across the face opposite each corner, or −1 at the boundary."""
        a, b, c = self.tets[:, TET_FACES].reshape(-1, 3).T
        low, high = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
        ends, sums = low * len(self.points) + high, a + b + c
        order = np.lexsort((sums, ends))
        repeats = np.flatnonzero((np.diff(ends[order]) == 0) & (np.diff(sums[order]) == 0))
        first, second, across = order[repeats], order[repeats + 1], np.full(len(order), -1)
        across[first], across[second] = second // 4, first // 4
        return across.reshape(-1, 4)

    @cached_property
    def faces(self) -> np.ndarray:
        """The boundary triangles (F, 3), wound outward, by their corner nodes."""
        cells, sides = np.nonzero(self.neighbours < 0)
        faces = self.tets[cells[:, None], TET_FACES[sides]]
        return np.where(self.signed_volumes[cells, None] < 0, faces[:, ::-1], faces)

    def boundary(self) -> Surface:
        """The outside of the solid, with its fields."""
        rows, faces = np.unique(self.faces, return_inverse=True)
        nodes = self.take(rows)
        return Surface(
            nodes.points,
            faces.reshape(-1, 3),
            fields=nodes.fields,
            name=self.name,
            metadata=self.metadata,
        )

    def describe(self) -> str:
        return f"{super().describe()}, {len(self.tets):,} tetrahedra"


def as_points(values: ArrayLike, what: str = "Points") -> np.ndarray:
    """Check that `values` are finite 3D points, and return them as (N, 3) float64."""
    try:
        points = np.ascontiguousarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{what} must be a shape or numbers of shape (N, 3), not {type(values).__name__}."
        ) from error
    if points.ndim != 2 or points.shape[1] != 3:
        raise InputError(f"{what} must have shape (N, 3), not {points.shape}.")
    if len(points) == 0:
        raise InputError(f"{what}: there are no points.")
    # A sum of squares is the quickest proof that all are finite, short of overflow.
    if not np.isfinite(np.vdot(points, points)) and not np.isfinite(points).all():
        missing = int((~np.isfinite(points).all(axis=1)).sum())
        raise InputError(f"{what}: {missing:,} of {len(points):,} points are NaN or infinite.")
    return points


def as_shape(value: Shape | ArrayLike, what: str = "Points") -> Shape:
    """A shape as it is, or an (N, 3) array as a cloud."""
    return value if isinstance(value, Shape) else Cloud(as_points(value, what))


def _is_turned(before: np.ndarray, after: np.ndarray, axis: int) -> bool:
    """Whether heights along `axis` went to another axis, or were turned over."""
    some = slice(None, None, len(before) // 1000 + 1)
    if len(before) != len(after) or not np.ptp(before[some, axis]):
        return False
    with np.errstate(invalid="ignore"):
        correlation = np.nan_to_num(np.corrcoef(before[some, axis], after[some].T)[0, 1:])
    return bool(correlation[axis] < np.abs(correlation).max() - 1e-6)


def _as_cells(values: ArrayLike, what: str, widths: tuple[int, ...], count: int) -> np.ndarray:
    cells = np.asarray(values)
    if cells.ndim != 2 or cells.shape[1] not in widths or len(cells) == 0:
        wanted = " or ".join(f"(n, {width})" for width in widths)
        raise InputError(f"The {what} must have shape {wanted}, not {cells.shape}.")
    if cells.dtype.kind not in "iu":
        raise InputError(f"The {what} must be whole numbers, not {cells.dtype}.")
    cells = np.ascontiguousarray(cells, dtype=np.int64)
    if cells.view(np.uint64).max() >= count:  # unsigned, a negative number is a huge one
        wrong = cells.min() if cells.min() < 0 else cells.max()
        raise InputError(
            f"The {what} refer to point {wrong}, but points run from 0 to {count - 1}."
        )
    return cells
