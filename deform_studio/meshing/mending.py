"""Mending a surface into closed shells while keeping its own triangles."""

from dataclasses import dataclass

import numpy as np

from deform_studio.geometry.topology import connected_labels, drop_unused, piece_labels
from deform_studio.meshing.holes import hole_patches
from deform_studio.meshing.triangles import (
    enclosed_volumes,
    face_areas,
    half_edges,
    is_closed,
    twins,
)
from deform_studio.meshing.welding import open_edges, weld
from deform_studio.meshing.wording import counted

# A shell whose holes are larger than this share of it is a sheet. Half a ball has 0.5.
_MOST_PATCHED = 0.4


@dataclass
class Mended:
    """Shells wound outward, each with points of its own. `closed` says whether mending worked."""

    points: np.ndarray
    faces: np.ndarray
    patches: np.ndarray  # the corners (P, 3, 3) of the triangles that fill holes
    sheet_share: float  # of the area, left out because it encloses nothing
    closed: bool
    notes: list[str]


def mend(points: np.ndarray, faces: np.ndarray) -> Mended:
    """Weld cracks, settle the winding, fill holes, and set aside what has no inside."""
    points, faces, notes = weld(points, faces)
    points, faces, turned = wound_shells(points, faces)
    holes = hole_patches(points, faces)
    given = len(faces)
    faces = np.vstack([faces, *holes])
    is_patch = np.arange(len(faces)) >= given

    point_shell = piece_labels(len(points), faces)
    shell, areas = point_shell[faces[:, 0]], face_areas(points, faces)
    real, patched = np.bincount(shell, areas * ~is_patch), np.bincount(shell, areas * is_patch)
    volumes = np.bincount(shell, enclosed_volumes(points, faces))
    solid = (patched <= _MOST_PATCHED * real) & (np.abs(volumes) > 1e-6 * real)
    inward = volumes[shell] < 0
    faces[inward] = faces[inward, ::-1]

    # Turning a whole shell is no repair: that is how files mark a void.
    wrong = np.bincount(shell[:given], turned)
    if mixed := int(np.minimum(wrong, np.bincount(shell[:given]) - wrong)[solid].sum()):
        notes.append(f"Turned {counted(mixed, 'triangle')} that faced the wrong way.")
    if filled := sum(solid[point_shell[hole[0, 0]]] for hole in holes):
        share = patched[solid].sum() / real.sum()
        notes.append(f"Filled {counted(filled, 'hole')} ({share:.1%} of the surface).")
    kept = solid[shell]
    return Mended(
        *drop_unused(points, faces[kept]),
        patches=points[faces[kept & is_patch]],
        sheet_share=real[~solid].sum() / real.sum(),
        closed=kept.any() and is_closed(faces[kept]),
        notes=notes,
    )


def wound_shells(
    points: np.ndarray, faces: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points and faces with each shell wound one way and set apart, and which faces were turned.

    A shell is what hangs together across edges that have exactly two faces.
    """
    count = len(faces)
    start, end, _ = half_edges(faces)
    twin = twins(faces)
    edges = np.flatnonzero(twin >= 0)
    # Each face appears twice, as it is and turned over, and is linked to the sides that agree.
    face, other = edges // 3, twin[edges] // 3 + count * (start[twin[edges]] != end[edges])
    links = np.r_[face, face + count], np.r_[other, (other + count) % (2 * count)]
    sides = connected_labels(2 * count, *links).reshape(2, count)
    turned = sides[0] > sides[1]
    faces = np.where(turned[:, None], faces[:, ::-1], faces)
    keys, rows = np.unique(sides.min(axis=0)[:, None] * len(points) + faces, return_inverse=True)
    return points[keys % len(points)], rows.reshape(-1, 3), turned


def cut_and_patch(
    points: np.ndarray, faces: np.ndarray, spoilt: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """A closed surface with the `spoilt` faces and those round them replaced, if that works."""
    touched = np.zeros(len(points), dtype=bool)
    touched[faces[spoilt]] = True
    kept = faces[~touched[faces].any(axis=1)]
    # Scraps that the cut sets free would be closed into bodies of their own.
    pieces = piece_labels(len(points), kept)[kept[:, 0]]
    kept = kept[
        (np.bincount(pieces)[pieces] > 40) | ~np.isin(pieces, pieces[open_edges(kept) // 3])
    ]
    if not len(kept):
        return None
    faces = np.vstack([kept, *hole_patches(points, kept)])
    return drop_unused(points, faces) if is_closed(faces) else None
