"""`merge`: aligning many scans, and joining them into one cloud."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from deform_studio.geometry.cloud.neighbours import nearest
from deform_studio.geometry.cloud.normals import refined_normals
from deform_studio.geometry.colours import unit_colours
from deform_studio.geometry.georeference import LocalMetres
from deform_studio.geometry.registration.alignment import in_coordinates_of, in_unit_of
from deform_studio.geometry.registration.evidence import weigh
from deform_studio.geometry.registration.icp import multiview_icp
from deform_studio.geometry.registration.poses import transformed, translation
from deform_studio.geometry.registration.scan import Scan
from deform_studio.geometry.registration.search import Match, UnsureAlignment, search
from deform_studio.geometry.sampling import random_indices
from deform_studio.geometry.shapes import Cloud, Shape, as_shape
from deform_studio.geometry.vectors import dot
from deform_studio.runtime.errors import InputError
from deform_studio.runtime.progress import report

MOST_SCANS = 200
MATRICES = "scan_matrices"  # the metadata that holds each scan's matrix (4, 4), as lists
NAMES = "scan_names"  # and its name, by the text of its number
_NORMALS_A_SCAN = 200_000  # further points take the nearest one's
_CLEAR = 1.5  # a match with this margin is taken without trying the other scans first
_SEARCHES_A_SCAN = 10  # so that scans of unrelated things do not take quadratic time


class UnplacedScans(UnsureAlignment):
    """Some scans, by their indices in `unplaced`, fit none of those that are in `merged`."""

    def __init__(self, message: str, unplaced: list[int], merged: Cloud | None) -> None:
        super().__init__(message)
        self.unplaced, self.merged = unplaced, merged


def merge(scans: Sequence[Shape | ArrayLike], *, aligned: bool = False) -> Cloud:
    """Overlapping scans in any poses, as one cloud in the coordinates of the first.

    The field "scan" numbers them, and `metadata["scan_matrices"]` holds their matrices. Scans that
    are already roughly `aligned` are only refined. One that finds no place is an `InputError`.
    """
    if isinstance(scans, Shape) or not 2 <= len(scans) <= MOST_SCANS:
        raise InputError(f"Merging takes a list of 2 to {MOST_SCANS} scans.")
    shapes = [as_shape(scan, f"Scan {number}") for number, scan in enumerate(scans, 1)]
    local = LocalMetres.around(shapes[0])
    first, scalings = local.enter(shapes[0]), []
    for index, shape in enumerate(shapes):
        shape, scaling = in_unit_of(local.near(shape).enter(shape), first)
        shapes[index] = replace(shape, name=shape.name or f"scan {index + 1}")
        scalings.append(scaling)
    reduced: list[Scan] = []
    for shape in shapes:
        report("Measuring the scans", len(reduced) / len(shapes))
        reduced.append(Scan.of(shape))
    placed = _as_they_lie(reduced) if aligned else _placed(reduced)
    merged = local.leave(_joined(shapes, reduced, placed, scalings)) if len(placed) > 1 else None
    if merged is None or len(placed) < len(shapes):
        left = [index for index in range(len(shapes)) if merged is None or index not in placed]
        raise UnplacedScans(
            f"Found no sure place for {', '.join(shapes[index].name for index in left)}: too "
            "little in common with the other scans, or only what is symmetric. Align by three "
            "pairs of picked points, and then merge as already aligned.",
            left,
            merged,
        )
    return merged


# For each scan that has a place: its pose among the others, and -1 if its normals must be turned.
Places = dict[int, tuple[np.ndarray, int]]


@dataclass(frozen=True, eq=False)
class _Group:
    """Scans that were placed among each other, and the one `Scan` that they make."""

    model: Scan
    places: Places

    def joined(self, other: "_Group", match: Match) -> "_Group":
        added = {
            index: (match.pose @ pose, match.side * side)
            for index, (pose, side) in other.places.items()
        }
        model = self.model.joined(other.model.moved(match.pose, match.side))
        return _Group(model, self.places | added)


def _placed(scans: list[Scan]) -> Places:
    """The largest group that sure matches join. A group tells more than any one scan of it."""
    groups = [_Group(scan, {index: (np.eye(4), 1)}) for index, scan in enumerate(scans)]
    groups.sort(key=lambda group: -group.model.area)
    matches: dict[tuple[_Group, _Group], Match] = {}
    while len(groups) > 1 and (pair := _surest_pair(groups, matches, len(scans))):
        first, second = pair
        groups = [group for group in groups if group not in pair]
        groups.insert(0, first.joined(second, matches[pair]))
    return max((group.places for group in groups), key=len)


def _surest_pair(
    groups: list[_Group], matches: dict[tuple[_Group, _Group], Match], total: int
) -> tuple[_Group, _Group] | None:
    """The first pair that clearly fits, or else the best that fits at all. Adds to `matches`."""
    failures = Counter(second for _, second in matches)
    pairs = [
        (first, second)
        for position, first in enumerate(groups)
        for second in sorted(groups[position + 1 :], key=failures.__getitem__)
    ]
    for pair in pairs:
        if pair not in matches and len(matches) < _SEARCHES_A_SCAN * total:
            report("Placing the scans", 1 - (len(groups) - 1) / total)
            matches[pair] = search(pair[1].model, pair[0].model)
        if pair in matches and matches[pair].margin > _CLEAR:
            return pair
    fitting = [pair for pair in pairs if pair in matches and matches[pair].margin >= 0]
    return max(fitting, key=lambda pair: matches[pair].margin, default=None)


def _as_they_lie(scans: list[Scan]) -> Places:
    model, places = scans[0], {0: (np.eye(4), 1)}
    for index, scan in enumerate(scans[1:], 1):
        pose = translation(scan.centre - model.centre)
        places[index] = pose, int(weigh(scan, model, pose[None], 3000).side[0])
        model = model.joined(scan.moved(*places[index]))
    return places


def _joined(
    shapes: list[Shape], scans: list[Scan], places: Places, scalings: list[np.ndarray]
) -> Cloud:
    report("Spreading the error over all scans")
    order = sorted(places)
    moved = [scans[index].moved(*places[index]) for index in order]
    spacing = max(scan.spacing for scan in moved)
    corrections, rms = multiview_icp(moved, spacing * np.array([5, 3, 2, 1.5, 1, 1]))
    moved = [scan.moved(pose) for scan, pose in zip(moved, corrections, strict=True)]
    matrices = [
        correction @ places[index][0] @ translation(-scans[index].centre)
        for index, correction in zip(order, corrections, strict=True)
    ]
    to_first = np.linalg.inv(matrices[0])
    matrices = [np.eye(4), *(to_first @ matrix for matrix in matrices[1:])]
    parts = [transformed(shapes[i], matrix) for i, matrix in zip(order, matrices, strict=True)]
    if all(scan.oriented for scan in moved) and not all("normal" in p.fields for p in parts):
        parts = _with_normals(parts, [scan.moved(to_first) for scan in moved])

    shared = [name for name in parts[0].fields if all(_alike(p, parts[0], name) for p in parts)]
    fields = {name: _concatenated(name, [part.fields[name] for part in parts]) for name in shared}
    fields["scan"] = np.repeat(order, [len(part.points) for part in parts]).astype(np.int32)
    notes = [f"Merged {len(parts)} scans. Where they overlap, their RMS distance is {rms:.3g}."]
    if lost := sorted({name for part in parts for name in part.fields} - set(fields)):
        notes.append(f"Left out fields that not every scan has: {', '.join(lost)}.")
    scaled = [m @ scalings[i] for i, m in zip(order, matrices, strict=True)]
    points = np.vstack([part.points for part in parts])
    merged = Cloud(points, fields=fields, name="merged", notes=tuple(notes))
    names = {str(index): shapes[index].name for index in order}
    facts = {NAMES: names, MATRICES: [matrix.tolist() for matrix in scaled], "rms": rms}
    merged = in_coordinates_of(merged, shapes[order[0]])
    return replace(merged, metadata=merged.metadata | facts)


def _with_normals(parts: list[Shape], scans: list[Scan]) -> list[Shape]:
    """Each scan knows which side its scanner saw, which a merged cloud could only guess."""
    points = np.vstack([scan.points for scan in scans])
    outward = dot(np.vstack([scan.normals for scan in scans]), points - points.mean(axis=0)).sum()
    side = 1 if outward > 0 else -1
    result = []
    for part, scan in zip(parts, scans, strict=True):
        some = part.points[random_indices(len(part.points), _NORMALS_A_SCAN)]
        normals = refined_normals(some, scan.points, side * scan.normals).astype(np.float32)
        if len(some) < len(part.points):
            normals = normals[nearest(some, part.points)[1][:, 0]]
        result.append(part.with_fields(normal=normals))
    return result


def _alike(shape: Shape, other: Shape, name: str) -> bool:
    if name not in shape.fields:
        return False
    ours, theirs = shape.fields[name], other.fields[name]
    numbers = ours.dtype.kind in "biuf", theirs.dtype.kind in "biuf"
    return ours.shape[1:] == theirs.shape[1:] and numbers[0] == numbers[1]


def _concatenated(name: str, arrays: list[np.ndarray]) -> np.ndarray:
    if name == "colour" and all(values.dtype.kind == "u" for values in arrays):
        # Colours span their type's range, so 8 bits beside 16 are stretched.
        widest = np.result_type(*arrays)
        arrays = [
            a.astype(widest) * (np.iinfo(widest).max // np.iinfo(a.dtype).max) for a in arrays
        ]
    elif name == "colour" and len({values.dtype.kind for values in arrays}) > 1:
        arrays = [unit_colours(values) for values in arrays]
    return np.concatenate(arrays)
