"""Sections: lines through the walls at singular edges and notches, and their stress."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from deform_studio.elasticity import tensors
from deform_studio.elasticity.analyses.solution import Solution
from deform_studio.elasticity.assessment.stress.facets import chains
from deform_studio.elasticity.assessment.stress.features import ON_EDGE, Features, Sites
from deform_studio.elasticity.assessment.stress.ledges import bypassing_load
from deform_studio.elasticity.assessment.stress.linearisation import Lines
from deform_studio.elasticity.assessment.stress.singularities import SingularEdges, Singularity
from deform_studio.geometry.vectors import dot, length, unit

_SHORTEST = 0.01  # of the longest reading length: no wall is thinner
_CLEARANCE = 0.06  # radians
_FLAT_DEGREES = 30.0
_BESIDE = 0.25  # of a wall's thickness: how far from its edge it is crossed
_HIDDEN = 0.8  # walls: it gives square tubes 0.95 to 1.16 times the stress of frame theory
_CORED = 4  # walls, from which a print is thick enough to have a core
_NEAR, _FAR, _BETWEEN = range(3)  # where a line starts: on the free face, the other, or the edge


@dataclass(frozen=True, eq=False)
class Sections:
    """Lines through the walls beside a singular edge, or under round notches."""

    cause: str
    points: np.ndarray
    lines: Lines
    extents: np.ndarray  # how much of the edge or the notch each line stands for
    groups: np.ndarray  # lines of one group cross the same wall from the same edge or notch
    sizes: np.ndarray
    read: Callable[[Solution], np.ndarray]


def sections_at(part: Features, edges: SingularEdges) -> Sections:
    """Lines through each wall beside an edge, and between the two at a corner.

    A line from the edge itself converges slowly. So a wall is crossed a little way off, and its
    shear force carries the moment back to the edge: the structural stress of Dong (2001).
    """
    boundary = part.boundary
    clamped = edges.kind == Singularity.SUPPORT_EDGE
    rows, faces, ways, sides = _crossings(part, edges)
    pairs = edges.pairs[rows]
    # The wall under a clamp is not the wall beside it.
    groups = chains(boundary.edges[pairs] * 2 + (clamped & (sides == _FAR))[:, None], ways)
    start, end = boundary.points[boundary.edges[pairs].T]
    points, tangents = ON_EDGE[0] * start + ON_EDGE[1] * end, unit(end - start)
    away = np.cross(tangents, boundary.normals[faces])
    away *= np.sign(dot(away, boundary.centres[faces] - points))[:, None]
    walls, in_core = _walls(part, faces, points, ways, edges.length)
    beside = (sides != _BETWEEN) & (clamped or edges.kind == Singularity.SHARP_CORNER)
    faces, starts = _step_aside(part, faces, points, ways, away * beside[:, None], walls, edges)
    # A print's wall has one moment round its corner, which the lines on both sides have read.
    rows = np.flatnonzero((sides != _BETWEEN) | ~in_core)
    kept, lines = _through_walls(part, faces[rows], starts[rows], ways[rows], edges.length)
    rows = rows[kept]
    pairs, sizes, away = pairs[rows], boundary.longest_edges[faces[rows]], away[rows]

    # A line from a pad into a thick body measures bearing, which acts along it.
    flat = boundary.neighbours[2][pairs] < _FLAT_DEGREES
    on_pad = flat & (sides[rows] == _FAR if clamped else True)
    bearing = on_pad & ~lines.through
    # A clamp stops a wall from thinning. Cells longer than the wall is thick spread that
    # restraint over their whole length, and would read a fifth too much.
    relaxed = np.clip(sizes / lines.lengths - 0.5, 0, 1) * clamped
    # The same restraint bends and stretches the wall of a print, though no load needs it to.
    thin = ~lines.through & ~on_pad & bool(clamped and part.wall)
    lateral = _dyads(lines.ways) + _dyads(tangents[rows])
    offsets = dot(starts[rows] - points[rows], away)
    levers = 6 * offsets / lines.lengths * ~thin * ~on_pad
    ledge = np.flatnonzero(clamped & (sides[rows] == _FAR) & ~flat & lines.through)
    bypassing = bypassing_load(
        part, pairs[ledge], boundary.neighbours[0][pairs[ledge]], offsets[ledge]
    )
    # A unit of shear between two square directions is a pull and a push along their diagonals.
    sheared = (_dyads(lines.ways + away) - _dyads(lines.ways - away))[:, ledge] / 2

    def read(solution: Solution) -> np.ndarray:
        stress = lines.linearise(solution, bearing, relaxed * ~thin, ~thin)
        traction = np.einsum("kij,kj->ki", tensors.as_matrices(stress), lines.ways)
        through, shear = dot(traction, lines.ways), dot(traction, away)
        stress[:, ledge] += (
            sheared * bypassing(solution) / (lines.lengths[ledge] * part.mesh.metres)
        )
        return stress - lateral * through * thin + _dyads(away) * levers * shear

    extents = boundary.edge_lengths(pairs)
    return Sections(edges.kind, points[rows], lines, extents, groups[rows], sizes, read)


def sections_under_round_notches(part: Features) -> Sections:
    (nodes, faces), points = part.round_notches, part.mesh.points
    ways = -part.boundary.normals[faces]
    rows, lines = _through_walls(part, faces, points[nodes], ways, part.longest)
    nodes = nodes[rows]
    areas, sizes = part.creases.areas[nodes], part.node_sizes[nodes]
    groups = part.notch_labels[faces[rows]]
    return Sections("", points[nodes], lines, areas, groups, sizes, lines.linearise)


def hollow_walls(part: Features) -> list[Sites]:
    """The linearised stress on both sides of a hollow print's walls, which bend freely."""
    boundary = part.boundary
    faces = np.flatnonzero((part.node_causes[boundary.faces] == "").all(axis=1))
    rows, lines = _through_walls(
        part, faces, boundary.centres[faces], -boundary.normals[faces], part.longest
    )
    faces = faces[rows]

    def read(side: int, solution: Solution) -> np.ndarray:
        stress = lines.linearise(solution, bends=side)
        traction = np.einsum("kij,kj->ki", tensors.as_matrices(stress), lines.ways)
        shear = traction - lines.ways * dot(traction, lines.ways)[:, None]
        # The moment peaks at a corner hidden inside, which the cells round off by this much.
        return stress + _dyads(unit(shear)) * 6 * _HIDDEN * length(shear)

    where = boundary.centres[faces], boundary.longest_edges[faces], lines.lengths / 2
    return [Sites(partial(read, side), *where, fitted_through=lines.lengths) for side in (1, -1)]


def _crossings(part: Features, edges: SingularEdges) -> tuple[np.ndarray, ...]:
    """For each line: its edge, the face that it starts on, its direction, and which side it is."""
    boundary, pairs = part.boundary, edges.pairs
    first, second, bend = (column[pairs] for column in boundary.neighbours)
    clamped, flat = edges.kind == Singularity.SUPPORT_EDGE, bend < _FLAT_DEGREES
    corner = boundary.concave[pairs] & ~flat
    # At an outer edge a line runs along the face beyond it. Keep it a little inside that.
    inward, beyond = -boundary.normals[second], boundary.normals[first]
    outside = np.maximum(dot(inward, beyond) + _CLEARANCE, 0) * ~boundary.concave[pairs]
    kinds = (
        _some(np.ones_like(corner), second, unit(inward - outside[:, None] * beyond), _NEAR),
        _some(corner | (flat & clamped), first, -beyond, _FAR),
        _some(corner, second, -boundary.edge_normals(pairs), _BETWEEN),
    )
    return tuple(np.concatenate(column) for column in zip(*kinds, strict=True))


def _step_aside(
    part: Features,
    faces: np.ndarray,
    points: np.ndarray,
    ways: np.ndarray,
    away: np.ndarray,
    walls: np.ndarray,
    edges: SingularEdges,
) -> tuple[np.ndarray, np.ndarray]:
    """The faces and points a fraction of a wall `away` from the edge, where the lines start."""
    steps = away * (_BESIDE * walls)[:, None]
    found, starts = part.beside(faces, points, steps)
    # The edge may lie on a thick rib, and the wall beside it be far thinner.
    thinner = _walls(part, found, starts, ways, edges.length)[0] / np.maximum(walls, 1e-300)
    again = np.flatnonzero(thinner < 0.5)
    steps = steps[again] * thinner[again, None]
    found[again], starts[again] = part.beside(faces[again], points[again], steps)
    return found, starts


def _some(
    chosen: np.ndarray, faces: np.ndarray, ways: np.ndarray, side: int
) -> tuple[np.ndarray, ...]:
    return np.flatnonzero(chosen), faces[chosen], ways[chosen], np.full(chosen.sum(), side)


def _dyads(ways: np.ndarray) -> np.ndarray:
    """(6, k): a unit of normal stress along each direction."""
    return ways.T[tensors.TENSOR_ROWS] * ways.T[tensors.TENSOR_COLUMNS]


def _walls(
    part: Features, faces: np.ndarray, points: np.ndarray, ways: np.ndarray, longest: float
) -> tuple[np.ndarray, np.ndarray]:
    """The thickness under each point, and whether that is a print's wall over its core.

    A wall with hardly any core behind it is crossed together with the wall opposite.
    """
    reach = _CORED * part.wall if part.wall else longest
    trial = part.trace(faces, part.inside(faces, points), ways, reach)
    in_core = ~trial.through & bool(part.wall)
    return np.minimum(np.where(in_core, part.wall or 0, trial.lengths), longest), in_core


def _through_walls(
    part: Features, faces: np.ndarray, points: np.ndarray, ways: np.ndarray, longest: float
) -> tuple[np.ndarray, Lines]:
    """The rows that cross a wall instead of clipping the surface, and their lines."""
    shortest = min(_SHORTEST * part.longest, (part.wall or np.inf) / 2)
    walls, in_core = _walls(part, faces, points, ways, longest if part.wall else 2 * shortest)
    # A fin on a large body is thin too, but a line across it comes out square to the surface.
    short = np.flatnonzero((walls <= shortest) & (walls > shortest / 20))
    square = part.comes_out_square(points[short], ways[short], walls[short])
    rows = np.union1d(np.flatnonzero(walls > shortest), short[square])
    starts, limits = part.inside(faces, points)[rows], np.where(in_core, walls, longest)[rows]
    return rows, part.trace(faces[rows], starts, ways[rows], limits)
