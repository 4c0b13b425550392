"""A displacement that follows the surface: offsetting it, smoothing it or flattening its bumps.

Each point has a few candidate directions: its outward normal, and the way to its surface's plane at
several scales. The displacement is a sum of at most three, by forward selection on held-out blocks.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from deform_studio.geometry.cloud.duplicates import merge_duplicates
from deform_studio.geometry.cloud.neighbours import build_tree, nearest
from deform_studio.geometry.cloud.normals import local_planes, normals_of
from deform_studio.geometry.cloud.spacing import roughness
from deform_studio.geometry.cloud.voxels import voxel_means
from deform_studio.geometry.sampling import random_indices
from deform_studio.geometry.shapes import Cloud, Shape, Solid, Surface
from deform_studio.geometry.vectors import dot, length, unit
from deform_studio.incontext.edits.draft import Draft, Step
from deform_studio.incontext.edits.learning.validation import held_out_masks, skill, spatial_folds
from deform_studio.incontext.edits.setting import Setting, point_spacing
from deform_studio.incontext.motion.maps import IDENTITY, Motion, fit_rigid
from deform_studio.runtime.progress import report

_ROWS = 3000
_MOST_TERMS = 3
_PATCHES = 24  # that each point chooses among
_NOISY = 0.15  # in point spacings: small planes then show only the noise
_PROBES = 20_000
_CHUNK = 30_000


@dataclass(frozen=True, eq=False)
class Displacement:
    step: Step
    motion: Motion
    """The rigid motion that follows it, in the prompt's frame."""


class Directions:
    """The candidate directions of a shape's points. Radius 0 stands for the outward normal."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape

    def at(self, rows: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
        """Vectors (K, 3), and how doubtful each is: its surface's thickness, or `_doubled`."""
        if radius == 0:
            return self._normals[rows], _doubled(self._shape, self._normals, rows)
        return _to_planes(self._shape.points, rows, radius, self._spacing)

    @cached_property
    def _spacing(self) -> float:
        return point_spacing(self._shape.points)

    @cached_property
    def _normals(self) -> np.ndarray:
        shape = self._shape
        if isinstance(shape, Surface | Solid):
            # Files such as STL repeat a vertex for each triangle, and copies must stay together.
            places, index = merge_duplicates(shape.points)
            return normals_of(Surface(places, index[shape.faces]))[index]
        normals, own = normals_of(shape), shape.fields.get("normal")
        if (
            own is not None
            and own.shape == normals.shape
            and np.allclose(unit(own), normals, atol=1e-3)
        ):
            return normals
        return _sharpened(shape.points, normals)


def _doubled(shape: Shape, normals: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Around each row, the fraction of points that have another above them, facing their way.

    That is a wall thinner than the gaps between points, whose two sides cannot be told apart.
    """
    if not isinstance(shape, Cloud):
        return np.zeros(len(rows))
    points, tree = shape.points, build_tree(shape.points)
    probes = random_indices(len(points), _PROBES)
    near = nearest(tree, points[probes], 12)[1]
    own = normals[probes, None]
    above = np.abs(dot(unit(points[near] - points[probes, None]), own)) > 0.5
    doubled = (above & (dot(normals[near], own) > 0.7)).any(1)
    around = doubled[nearest(points[probes], points[probes], 12)[1]].mean(1)
    return around[nearest(points[probes], points[rows])[1][:, 0]]


def _sharpened(points: np.ndarray, guides: np.ndarray) -> np.ndarray:
    """Normals that keep creases and thin walls, from the small planes that a point lies on."""
    if (noise := roughness(points).noise) > _NOISY:
        return guides
    tree = build_tree(points)
    chunks = np.array_split(np.arange(len(points)), len(points) // _CHUNK + 1)
    parts = [local_planes(tree, points[rows], 6 if noise < 0.03 else 12)[:3] for rows in chunks]
    centres, normals, spreads = map(np.concatenate, zip(*parts, strict=True))
    normals *= np.sign(dot(normals, guides))[:, None]
    # A few points along one scan line span no plane.
    weak = spreads[:, 1] < 0.15 * spreads[:, 2]
    normals[weak], sharp = guides[weak], np.empty_like(normals)
    for rows in chunks:
        report("Estimating normals", rows[0] / len(points))
        distances, near = nearest(tree, points[rows], 12)
        spacing = distances.mean(1, keepdims=True) + 1e-100
        heights = dot(points[rows, None] - centres[near], normals[near])
        misfit = (spreads[near, 0] ** 2 + heights**2) / spacing**2 + max(noise, 0.01) ** 2
        weights = (spreads[near, 1] / spacing + 1e-6) ** 2 * np.exp(-((distances / spacing) ** 2))
        sharp[rows] = unit(np.einsum("nk,nkd->nd", weights / misfit**2, normals[near]))
    return sharp


def fit_displacement(
    before: Shape, rows: np.ndarray, targets: np.ndarray, setting: Setting, rigid: bool
) -> Displacement:
    """The points at `rows` go to `targets`, in the prompt's frame. `rigid` allows a motion too."""
    frame, some = setting.prompt_frame, random_indices(len(rows), _ROWS)
    rows, targets, scanned = rows[some], targets[some], before
    start = frame.enter(before.points[rows])
    if (located := setting.rows_in_query(before)) is not None and (located[rows] >= 0).all():
        scanned, rows = setting.query, located[rows]
    directions, spacing = Directions(scanned), point_spacing(before.points)
    radii = [0.0, *(r for r in 2 * spacing * 2 ** np.arange(0, 7, 0.5) if r <= frame.radius)]
    report("Learning from the prompt")
    found = [directions.at(rows, radius) for radius in radii]
    # With normals as long as the frame's radius, all weights have no unit.
    terms = np.stack([vectors for vectors, _ in found], -1) / frame.radius
    terms[..., 0] *= frame.radius
    folds = spatial_folds(start, start)

    def held_out_error(chosen: list[int], moves: bool) -> float:
        errors = np.zeros(len(start))
        for held in held_out_masks(folds):
            weights, motion = _fit(start[~held], targets[~held], terms[~held][..., chosen], moves)
            moved = motion(start[held] + terms[held][..., chosen] @ weights)
            errors[held] = length(moved - targets[held])
        return float(errors.mean())

    def selected(moves: bool) -> tuple[float, list[int], bool]:
        # On a round shape raising bumps imitates an offset, but only an offset is even.
        lengths = length(targets - (_rigid(start, targets)(start) if moves else start))
        unevenness = lengths.std() / (lengths.mean() + 1e-300)
        chosen = [0] if unevenness < 0.3 else []
        error = held_out_error(chosen, moves)
        while unevenness > 0.1 and len(chosen) < min(_MOST_TERMS, len(radii)):
            trial = min(
                ([*chosen, term] for term in range(len(radii)) if term not in chosen),
                key=lambda trial: _training_error(start, targets, terms[..., trial], moves),
            )
            if (score := held_out_error(trial, moves)) > 0.85 * error:
                break
            chosen, error = trial, score
        return error, chosen, moves

    error, chosen, moves = selected(False)
    if rigid and error > 0.05 * length(targets - start).mean():
        with_motion = selected(True)
        if with_motion[0] < error / 2:
            error, chosen, moves = with_motion
    weights, motion = _fit(start, targets, terms[..., chosen], moves)
    trust = skill(error, float(length(targets - motion(start)).mean())) if chosen else 0.0
    # Beyond the prompt's own range, a plane describes something else, such as furniture.
    limits = [
        (np.quantile(length(found[t][0]), 0.99), np.quantile(found[t][1], 0.95)) for t in chosen
    ]
    scale = setting.scale

    def apply(draft: Draft) -> Draft:
        own = directions if scanned is setting.query else Directions(setting.query)
        points, novelty = draft.shape.points.copy(), np.zeros(len(draft.source))
        for term, weight, (farthest, thickest) in zip(chosen, weights, limits, strict=True):
            vectors, thickness = own.at(draft.source, radii[term] * scale)
            if term == 0:
                points += weight * frame.radius * scale * vectors
                usual = np.quantile(found[0][1], 0.75)
                novelty = np.maximum(novelty, np.clip(1.5 * (thickness - usual), 0, 1))
                continue
            excess = np.maximum(
                length(vectors) / (farthest * scale + 1e-300),
                thickness / (thickest * scale + 1e-300),
            )
            unlike = np.clip(excess - 1.5, 0, 1)
            points += weight * (1 - unlike)[:, None] * vectors
            novelty = np.maximum(novelty, unlike)
        return draft.moved_to(points).with_novelty(novelty)

    summary = _summary(chosen, weights, radii, frame.radius * scale, scale)
    method = "on blocks of the prompt that the displacement was not fitted to"
    return Displacement(Step(summary, apply, lambda: trust, method), motion)


def follows_normals(start: np.ndarray, end: np.ndarray) -> bool:
    """Whether points move mostly across their surface, but for a rigid motion."""
    some = random_indices(len(start), 500)
    normals = local_planes(start, start[some], 10).normals
    start, end = start[some], end[some]
    motion = _rigid(start, end)
    return any(
        np.abs(dot(steps, normals)).sum() > 0.75 * length(steps).sum()
        for steps in (end - start, (end - motion(start)) @ motion.linear.T)
    )


def _rigid(start: np.ndarray, end: np.ndarray) -> Motion:
    return fit_rigid(start, end, np.ones(len(start)))


def _fit(
    start: np.ndarray, targets: np.ndarray, terms: np.ndarray, moves: bool, rounds: int = 4
) -> tuple[np.ndarray, Motion]:
    """Least absolute deviations by IRLS, in turn with the rigid motion if there is one."""
    motion, row_weights = IDENTITY, np.ones(len(start))
    count = terms.shape[-1]
    columns, weights = terms, np.zeros(count)
    if moves:
        # Small turns and shifts join the fit, or alternating would crawl where they resemble it.
        turns = np.cross(np.eye(3), start[:, None]).mT
        columns = np.concatenate([terms, turns, np.broadcast_to(np.eye(3), turns.shape)], -1)
        motion = fit_rigid(start, targets, row_weights)
    for _ in range(rounds if count else 0):
        wanted = (targets - motion.shift) @ motion.linear.T - start
        flat = columns.reshape(-1, columns.shape[-1])
        weighted = flat.T * row_weights.repeat(3)
        solution = np.linalg.lstsq(weighted @ flat, weighted @ wanted.ravel(), rcond=1e-10)[0]
        weights = solution[:count]
        moved = start + terms @ weights
        motion = fit_rigid(moved, targets, row_weights) if moves else motion
        errors = length(motion(moved) - targets)
        row_weights = 1 / np.maximum(errors, 0.3 * np.median(errors) + 1e-12)
    return weights, motion


def _training_error(
    start: np.ndarray, targets: np.ndarray, terms: np.ndarray, moves: bool
) -> float:
    weights, motion = _fit(start, targets, terms, moves, rounds=2)
    return float(length(motion(start + terms @ weights) - targets).mean())


def _to_planes(
    points: np.ndarray, rows: np.ndarray, radius: float, spacing: float
) -> tuple[np.ndarray, np.ndarray]:
    """The way from each of `rows` to its surface's plane, and that surface's thickness.

    As in a Kuwahara filter, a point trusts the flattest of the patches around it, so that corners
    between walls stay sharp.
    """
    support = voxel_means(points, radius / 4)[0]
    sites = voxel_means(support, radius / 2)[0]
    site_tree, support_tree = build_tree(sites), build_tree(support)
    count = int(np.clip(np.pi * (radius / spacing) ** 2, 10, 50))
    vectors, thickness = np.empty((len(rows), 3)), np.empty(len(rows))
    for first in range(0, len(rows), _CHUNK):
        report("Fitting planes", first / len(rows))
        own = points[rows[first : first + _CHUNK]]
        distances, near = nearest(site_tree, own, _PATCHES)
        used, near = np.unique(near, return_inverse=True)
        planes = local_planes(support_tree, sites[used], count)
        near = near.reshape(distances.shape)
        normals, thick = planes.normals[near], planes.spreads[near, 0]
        heights = dot(own[:, None] - planes.centres[near], normals)
        misfit = thick**2 + 0.1 * heights**2 + (1e-3 * radius) ** 2
        weights = np.exp(-2 * (distances**2 - distances[:, :1] ** 2) / radius**2) / misfit**3
        weights /= weights.sum(1, keepdims=True)
        vectors[first : first + _CHUNK] = -np.einsum("nk,nkd->nd", weights * heights, normals)
        thickness[first : first + _CHUNK] = (weights * thick).sum(1)
    return vectors, thickness


def _summary(
    chosen: list[int], weights: np.ndarray, radii: list[float], size: float, scale: float
) -> str:
    phrases, by_term = [], dict(zip(chosen, weights, strict=True))
    if 0 in by_term:
        offset = by_term.pop(0) * size
        phrases.append(
            f"offsets the surface {'out' if offset > 0 else 'in'}ward by {abs(offset):.3g}"
        )
    if by_term:
        verb = "flattens" if sum(by_term.values()) > 0 else "raises"
        phrases.append(f"{verb} bumps up to {2 * radii[max(by_term)] * scale:.2g} wide")
    return " and ".join(phrases) or "leaves the surface as it is"
