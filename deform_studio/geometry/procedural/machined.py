"""Machined parts, and random assemblies of primitives."""

import numpy as np

from deform_studio.geometry.procedural.family import Dice, Parts, family
from deform_studio.geometry.procedural.kit import (
    Piece,
    ball,
    box,
    circle,
    cylinder,
    extrude,
    lathe,
    limb,
    perforated,
    smooth,
    torus,
    tube,
    vessel,
)


def _holes(d: Dice, rows: int, columns: int) -> np.ndarray:
    radii = np.where(d.several(0, 1, rows, columns) < 0.3, d(0.1, 0.4), d(0.15, 0.3))
    return radii * (d.several(0, 1, rows, columns) < d(0.5, 1.2))


@family("plate", "boss")
def plate(d: Dice) -> Parts:
    radii, thick = _holes(d, d.count(2, 5), d.count(1, 3)), d(0.08, 0.5)
    yield "plate", perforated(radii, thick)
    for x, y in np.argwhere(radii > 0)[: d.pick(0, 0, 1, 2)]:
        boss = extrude(circle(24) * 0.47, d(0.2, 0.8), circle(24) * radii[x, y])
        yield "boss", boss.at(x + 0.5, y + 0.5, thick)


@family("body")
def bracket(d: Dice) -> Parts:
    """One closed surface: a plate with holes, folded square with a mitred corner."""
    up, out, thick = d.count(1, 3), d.count(1, 3), d(0.12, 0.35)
    flat = perforated(_holes(d, up + out, d.count(1, 3)), thick).at(-up)
    x, y, z = flat.points.T
    folded = [np.where(x > 0, x + thick, z), y, np.where(x < 0, thick - x, z)]
    yield "body", Piece(np.stack(folded, axis=1), flat.faces)


@family("wheel", "hub", "shaft")
def gear(d: Dice) -> Parts:
    teeth, thick, hub = d.count(8, 24), d(0.1, 0.5), d(0.2, 0.35)
    ring, spoked = circle(4 * teeth), d.chance(0.5)
    outline = ring * np.tile([1, 1, 0, 0], teeth)[:, None] * d(1.5, 3) / teeth + ring
    yield "wheel", extrude(outline, thick, ring * (d(0.65, 0.85) if spoked else hub))
    if spoked:
        yield (
            "wheel",
            box(0.35, d(0.04, 0.1), thick / 3).at(hub + 0.33, 0, thick / 2).around(d.count(3, 6)),
        )
    yield "hub", extrude(circle(24) * hub, thick + d(0.02, 0.4), circle(24) * hub * 0.6)
    if d.chance(0.3):
        yield "shaft", cylinder(hub * 0.6, -d(0.2, 1), d(0.8, 1.5))


@family("head", "shank", "nut")
def bolt(d: Dice) -> Parts:
    r, length = d(0.12, 0.3), d(0.8, 2)
    yield "head", cylinder(r * d(1.5, 2), length, length + r * d(0.6, 1.5), d.pick(6, 6, 4, 24))
    if d.chance(0.5):
        heights = np.linspace(0, length * d(0.4, 0.9), 2 * d.count(5, 12))
        profile = [(r * (0.82 + 0.18 * (i % 2)), z) for i, z in enumerate(heights)] + [(r, length)]
    else:
        levels = np.repeat(np.linspace(0, length, 5), 2)[1:-1]
        profile = list(zip(np.repeat(d.several(0.5, 1.4, 4) * r, 2), levels, strict=True))
    yield "shank", lathe(profile)
    if d.chance(0.4):
        yield "nut", extrude(circle(6) * r * 1.9, r, circle(6) * r).at(z=length * d(0.1, 0.5))


@family("pipe", "flange")
def pipe(d: Dice) -> Parts:
    r, a, b = d(0.1, 0.28), d(0.6, 1.3), d(0.6, 1.3)
    flange = extrude(circle(24) * r * d(1.4, 2), 0.09, circle(24) * r * 0.85)
    if d.chance(0.5):
        yield (
            "pipe",
            tube(smooth([(0, 0, -a), (0, 0, -0.5), (0, 0, 0), (0.5, 0, 0), (b, 0, 0)], 3), r, 20),
        )
    else:
        yield "pipe", extrude(circle(24) * r, 2 * a, circle(24) * r * 0.8).at(z=-a)
        yield "pipe", vessel([(r * 0.9, 0), (r * 0.9, b)], r / 5, 24).along("x")
        yield "flange", flange.at(z=a - 0.07)
    yield "flange", flange.at(z=-a - 0.02)
    yield "flange", flange.at(z=b - 0.07).along("x")


def _primitive(d: Dice) -> Piece:
    x, y, z = d(0.1, 0.5), d(0.1, 0.5), d(0.02, 0.6)
    makers = (
        lambda: box(x, y, z),
        lambda: ball(x, y, z, d(0.2, 1.6)),
        lambda: lathe([(x, -z), (y, z)], d.pick(3, 4, 6, 24)),
        lambda: torus(x + 0.1, d(0.02, 0.09)),
        lambda: vessel(smooth([(x / 2, -z - 0.1), (x + 0.1, 0), (y, z + 0.1)]), 0.02, 20),
        lambda: limb([(0, 0, 0, x / 4), (*d.several(-0.5, 0.5, 3), y / 4), (0.8, 0, z, 0.02)]),
        lambda: box(0.02, 0.02, z + 0.2).row("x", -x, x, d.count(2, 6)),
    )
    return d.pick(*makers)()


@family("core", "first", "second", "third", "fourth", "fifth")
def assembly(d: Dice) -> Parts:
    """Primitives stuck together, labelled in the order of joining."""
    last = _primitive(d).scaled(1.4, 1.4, 1.4)
    yield "core", last
    square = d.chance(0.6)
    for name in assembly.parts[1 : d.count(3, 6)]:
        piece = _primitive(d)
        for axis in "xz":
            piece = piece.turned(axis, 90 * d.count(0, 3) if square else d(0, 360))
        last = piece.at(*last.points[d.count(0, len(last.points) - 1)])
        yield name, d.pick(last, last, last.pair(), last.around(3))


FAMILIES = (plate, bracket, gear, bolt, pipe, assembly)
