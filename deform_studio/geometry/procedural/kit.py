"""The pieces that procedural shapes are built from. Each is closed and wound outward."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class Piece:
    """A bare triangle mesh. Every method returns a new one."""

    points: np.ndarray
    faces: np.ndarray

    def at(self, x: float = 0, y: float = 0, z: float = 0) -> "Piece":
        return Piece(self.points + np.array([x, y, z]), self.faces)

    def scaled(self, x: float = 1, y: float = 1, z: float = 1) -> "Piece":
        faces = self.faces if x * y * z > 0 else self.faces[:, ::-1]
        return Piece(self.points * np.array([x, y, z]), faces)

    def turned(self, axis: str, degrees: float) -> "Piece":
        """Turned about an axis through the origin, by the right-hand rule."""
        first, second = {"x": (1, 2), "y": (2, 0), "z": (0, 1)}[axis]
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        turn = np.eye(3)
        turn[first, first] = turn[second, second] = cos
        turn[first, second], turn[second, first] = sin, -sin
        return Piece(self.points @ turn, self.faces)

    def along(self, axis: str) -> "Piece":
        """Laid down so that what pointed up points along +X or +Y."""
        return self.turned("y", 90) if axis == "x" else self.turned("x", -90)

    def bowed(self, axis: str, along: str, amount: float) -> "Piece":
        """Shifted on `axis` by `amount` times the square of the coordinate `along`."""
        points = self.points.copy()
        points[:, "xyz".index(axis)] += amount * points[:, "xyz".index(along)] ** 2
        return Piece(points, self.faces)

    def pair(self) -> "Piece":
        """With its mirror image on the other side, left or right."""
        return join(self, self.scaled(y=-1))

    def four(self) -> "Piece":
        """With its mirror images at the other three corners."""
        return join(self, self.scaled(x=-1)).pair()

    def around(self, count: int, axis: str = "z") -> "Piece":
        return join(*(self.turned(axis, 360 * copy / count) for copy in range(count)))

    def row(self, axis: str, start: float, stop: float, count: int) -> "Piece":
        return join(*(self.at(**{axis: place}) for place in np.linspace(start, stop, count)))


def join(*pieces: Piece) -> Piece:
    faces, start = [], 0
    for piece in pieces:
        faces.append(piece.faces + start)
        start += len(piece.points)
    return Piece(np.concatenate([piece.points for piece in pieces]), np.concatenate(faces))


@cache
def circle(sides: int) -> np.ndarray:
    """Points (sides, 2) of the unit circle, anticlockwise. Four make an upright square."""
    angles = (np.arange(sides) + 0.5) * 2 * np.pi / sides
    return np.stack([np.cos(angles), np.sin(angles)], axis=1) * (2**0.5 if sides == 4 else 1)


def squared(values: np.ndarray, roundness: float) -> np.ndarray:
    """Sines and cosines pushed towards ±1: a circle at roundness 1, a square near 0."""
    return np.sign(values) * np.abs(values) ** roundness


def smooth(controls: ArrayLike, rounds: int = 2) -> np.ndarray:
    """A curve from the first row to the last, made by cutting the corners between (Chaikin)."""
    rows = np.asarray(controls, dtype=float)
    return _corner_cutter(len(rows), rounds) @ rows


@cache
def _corner_cutter(count: int, rounds: int) -> np.ndarray:
    rows = np.eye(count)
    for _ in range(rounds):
        cuts = np.stack([3 * rows[:-1] + rows[1:], rows[:-1] + 3 * rows[1:]], axis=1) / 4
        rows = np.vstack([rows[:1], cuts.reshape(-1, count)[1:-1], rows[-1:]])
    return rows


def skin(rings: np.ndarray, loop: bool = False) -> Piece:
    """A surface over rings (R, S, 3), each anticlockwise seen from the next; capped or looped."""
    points = rings.reshape(-1, 3)
    if not loop:
        points = np.concatenate([points, rings[[0, -1]].sum(axis=1) / rings.shape[1]])
    return Piece(points, _skin_faces(rings.shape[0], rings.shape[1], loop))


@cache
def _skin_faces(rings: int, sides: int, loop: bool) -> np.ndarray:
    grid = np.arange(rings * sides).reshape(rings, sides)
    if loop:
        grid = np.vstack([grid, grid[:1]])
    else:
        grid = np.vstack([np.full(sides, grid.size), grid, np.full(sides, grid.size + 1)])
    beside = np.roll(grid, -1, axis=1)
    a, b, c, d = grid[:-1], beside[:-1], beside[1:], grid[1:]
    faces = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
    return faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]


def loft(sections: ArrayLike, roundness: float = 1, sides: int = 24, loop: bool = False) -> Piece:
    """Level sections from the bottom up, each (z, half depth, half width, x of its centre)."""
    rows = np.asarray(sections, dtype=float)[:, None]
    rings = np.empty((len(rows), sides, 3))
    rings[..., :2] = rows[..., 1:3] * squared(circle(sides), roundness if sides > 4 else 1)
    rings[..., 0] += rows[..., 3]
    rings[..., 2] = rows[..., 0]
    return skin(rings, loop)


def hull(sections: ArrayLike, roundness: float = 1, sides: int = 20) -> Piece:
    """Upright sections from the rear forward, each (x, half height, half width, z of centre)."""
    return loft(np.asarray(sections) * [1, 1, 1, -1], roundness, sides).along("x")


def lathe(profile: ArrayLike, sides: int = 24, roundness: float = 1, loop: bool = False) -> Piece:
    """A profile of (radius, z) turned about Z. Go up the outside, and down the inside if hollow."""
    sections = np.asarray(profile, dtype=float)[:, [1, 0, 0, 0]] * [1, 1, 1, 0]
    return loft(sections, roundness, sides, loop)


def vessel(outside: ArrayLike, wall: float, sides: int = 32, roundness: float = 1) -> Piece:
    """A hollow lathe that is open at the top."""
    profile = np.asarray(outside, dtype=float)
    inside = np.maximum(profile[::-1] - [wall, 0], [wall / 4, profile[0, 1] + wall])
    return lathe(np.vstack([profile, inside]), sides, roundness)


def cylinder(radius: float, low: float, high: float, sides: int = 24) -> Piece:
    return lathe([(radius, low), (radius, high)], sides)


def torus(radius: float, thickness: float, roundness: float = 1, sides: int = 28) -> Piece:
    return lathe(squared(circle(10), roundness) * thickness + [radius, 0], sides, loop=True)


def ball(
    x: float, y: float | None = None, z: float | None = None, roundness: float = 1, rings: int = 10
) -> Piece:
    """A superellipsoid with these half sizes: a sphere at roundness 1, a cushion at 0.3."""
    profile = squared(circle(2 * rings)[rings - 1 :: -1, ::-1], roundness)
    return lathe(profile, 2 * rings, roundness).scaled(x, y or x, z or x)


_CUBE = lathe([(1, -1), (1, 1)], sides=4)


def box(x: float, y: float, z: float) -> Piece:
    """A box with these half sizes."""
    return _CUBE.scaled(x, y, z)


def tube(path: ArrayLike, radius: ArrayLike, sides: int = 10, loop: bool = False) -> Piece:
    """A round or, with four sides, square bar along a path, with one radius or one a point."""
    line = np.asarray(path, dtype=float)
    ends = (line[-1:], line, line[:1]) if loop else (line[:1], line, line[-1:])
    padded = np.concatenate(ends)
    ahead = _unit(padded[2:] - padded[:-2])
    # A direction that the path never takes gives a frame that cannot flip. Ties favour the axes.
    aside = np.linalg.eigh(ahead.T @ ahead + np.diag([2e-3, 0, 1e-3]))[1][:, :1].T
    first = _unit(_cross(ahead, aside))
    offsets = circle(sides) @ np.stack([first, _cross(ahead, first)], axis=1)
    return skin(line[:, None] + np.reshape(radius, (-1, 1, 1)) * offsets, loop)


def limb(joints: ArrayLike, sides: int = 10) -> Piece:
    """A smooth tube past joints of (x, y, z, radius)."""
    curve = smooth(joints)
    return tube(curve[:, :3], curve[:, 3], sides)


def wing(span: float, root: float, tip: float, sweep: float, thickness: float = 0.1) -> Piece:
    """An aerofoil from the origin towards +Y, by its chords and how far back its tip lies."""
    sections = [
        (0, root / 2, root * thickness / 2, 0),
        (span, tip / 2, tip * thickness / 2, -sweep),
    ]
    return loft(sections, sides=12).along("y")


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt((vectors * vectors).sum(axis=1, keepdims=True))


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    # Several times faster than np.cross on a few rows.
    return a[:, [1, 2, 0]] * b[:, [2, 0, 1]] - a[:, [2, 0, 1]] * b[:, [1, 2, 0]]


def extrude(outline: ArrayLike, height: float, hole: ArrayLike | None = None) -> Piece:
    """An anticlockwise outline (S, 2), all in view from its middle, raised from z = 0.

    A `hole` has as many points as the outline, in the same order.
    """
    levels = [(outline, 0.0), (outline, height)]
    if hole is not None:
        levels += [(hole, height), (hole, 0.0)]
    rings = [np.insert(np.asarray(ring, dtype=float), 2, z, axis=1) for ring, z in levels]
    return skin(np.stack(rings), loop=hole is not None)


def perforated(radii: np.ndarray, height: float) -> Piece:
    """A plate of unit cells from the origin, each with a hole of its radius (X, Y) unless 0."""
    angles = np.arange(24) * np.pi / 12
    ring = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    square = ring / np.abs(ring).max(axis=1, keepdims=True) / 2
    centres = np.argwhere(np.ones_like(radii))[:, None] + 0.5
    cells = np.hstack([centres + square, centres + radii.reshape(-1, 1, 1) * ring])
    places, rows = np.unique(cells.round(9).view(complex), return_inverse=True)
    top = rows.reshape(len(cells), -1)[:, _skin_faces(2, 24, True)[:48]].reshape(-1, 3)
    top = top[(top != np.roll(top, 1, axis=1)).all(axis=1)]
    start, end, count = top.ravel(), np.roll(top, -1, axis=1).ravel(), len(places)
    rim = ~np.isin(end * count + start, start * count + end, assume_unique=True)
    a, b = start[rim], end[rim]
    walls = np.stack([a, b, b + count, a, b + count, a + count], axis=1).reshape(-1, 3)
    flat = np.stack([places.real, places.imag, np.zeros(count)], axis=1)
    points = np.vstack([flat, flat + np.array([0, 0, height])])
    return Piece(points, np.vstack([top[:, ::-1], top + count, walls]))
