"""Keeping a hole open where its wall was not scanned.

A scanner sees little of the wall of a narrow hole, and an indicator function then plugs it. But the
hole shows all the same: as a gap in one face, in line with a gap in the face behind. Everything
here is in a grid's coordinates.
"""

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from deform_studio.geometry.cloud.neighbours import nearest
from deform_studio.geometry.cloud.pca import principal_axes
from deform_studio.geometry.mesh.topology import by_falling_size, piece_labels
from deform_studio.geometry.vectors import frames_along, length, unit
from deform_studio.meshing.reconstruction.grid import contour, values_at
from deform_studio.runtime.progress import check_cancelled

_MOST_PATCHES, _WIDEST = 300, 30  # the second in cells, as a radius
_DEEPEST = 16  # in radii of the hole


def open_through_holes(field: np.ndarray, tree: cKDTree, normals: np.ndarray, gap: float) -> None:
    """Carve them out of a field that is positive inside. Scanned faces have no gap that wide."""
    corners, faces = contour(field)
    unseen = nearest(tree, corners)[0][:, 0] > gap
    labels = piece_labels(len(corners), faces[unseen[faces].all(axis=1)])[unseen]
    if not len(labels):
        return
    corners, patches = corners[unseen], by_falling_size(labels)
    for patch in range(min(patches.max() + 1, _MOST_PATCHES)):
        check_cancelled()
        places = corners[patches == patch]
        centre = places.mean(axis=0)
        radius = length(places - centre).max() + gap
        if radius > _WIDEST:
            continue
        around = normals[tree.query_ball_point(centre, 1.5 * radius + 2)]
        axes = principal_axes(np.vstack([around, -around])).axes
        # The hole runs along the normal of the face round it, and across the normals of its wall.
        for axis in (axes[:, 2], axes[:, 0]):
            if _drill(field, tree, normals, centre, axis, radius, gap):
                break


def _drill(
    field: np.ndarray,
    tree: cKDTree,
    normals: np.ndarray,
    centre: np.ndarray,
    axis: np.ndarray,
    radius: float,
    gap: float,
) -> bool:
    """Carve the hole that runs past `centre` roughly along `axis`, if there is one."""
    width = 2 * radius + 3
    near = tree.query_ball_point(centre, width + _DEEPEST * min(radius, 8))
    points, normals = tree.data[near] - centre, normals[near]
    beside = length(np.cross(points, axis)) < width
    points, normals = points[beside], normals[beside]
    front = _first_face(points @ axis, normals @ axis > 0.8, -radius)
    back = _first_face(-points @ axis, normals @ axis < -0.8, -radius)
    if not (front.any() and back.any()):
        return False
    axis = unit(normals[front].sum(axis=0) - normals[back].sum(axis=0))
    frame = frames_along(axis)
    points = points @ frame.T
    low, high = points[back, 2].min() - 1, points[front, 2].max() + 1

    # How far each place of a cross-section, in half cells, is from any point between the faces.
    steps = np.arange(-width, width, 0.5)
    section = np.stack(np.meshgrid(steps, steps, indexing="ij"), axis=-1)
    between = points[(points[:, 2] > low) & (points[:, 2] < high), :2]
    if not len(between):
        return False
    clearance = nearest(between, section.reshape(-1, 2))[0].reshape(section.shape[:2])
    regions, _ = ndimage.label(clearance > gap)
    middle = np.where(length(section) < radius, clearance, 0).argmax()
    clear = regions == regions.flat[middle]
    if not regions.flat[middle] or length(section[clear]).max() > width - gap:
        return False
    depths = gap - ndimage.distance_transform_edt(~clear, 0.5)
    outline = section[(depths < 0) & (depths > -0.7)]
    # A dropout in one face of a plate is no hole, nor is a gap above an unscanned underside.
    enclosed = all(
        np.mean(nearest(points[f, :2], outline)[0] < 2 * gap) > 0.85 for f in (front, back)
    )
    if not enclosed or high - low > _DEEPEST * clearance.flat[middle]:
        return False

    ends = centre + np.outer([low, high], axis)
    first = np.maximum(ends.min(axis=0) - width, 0).astype(int)
    last = np.minimum(ends.max(axis=0) + width, field.shape).astype(int)
    box = field[tuple(map(slice, first, last))]
    nodes = (np.indices(box.shape).reshape(3, -1).T + first - centre) @ frame.T
    depth = values_at(depths, 2 * (nodes[:, :2] + width))
    inside = (nodes[:, 2] > low) & (nodes[:, 2] < high)
    np.minimum(box, np.where(inside, -depth, np.inf).reshape(box.shape), out=box)
    return True


def _first_face(heights: np.ndarray, facing: np.ndarray, start: float) -> np.ndarray:
    """Which points make up the lowest layer of those `facing` the right way, above `start`."""
    levels = np.sort(heights[facing & (heights > start)])
    dense = levels[:-12][levels[12:] - levels[:-12] < 1]
    return facing & (np.abs(heights - dense[0] - 1) < 2) if len(dense) else np.zeros_like(facing)
