"""Things that hold other things."""

import numpy as np

from deform_studio.geometry.procedural.family import Dice, Parts, family
from deform_studio.geometry.procedural.kit import (
    Piece,
    ball,
    cylinder,
    lathe,
    limb,
    loft,
    smooth,
    torus,
    tube,
    vessel,
)


def _outline(radii: list[float], height: float) -> np.ndarray:
    """A smooth profile past evenly spaced radii."""
    return smooth(np.stack([radii, np.linspace(0, height, len(radii))], axis=1))


def _ear(d: Dice, outline: np.ndarray, low: float, high: float, reach: float) -> Piece:
    """A handle at the rear of a lathe, between two heights."""
    a, b = np.interp([low, high], outline[:, 1], outline[:, 0])
    out = max(a, b) + reach
    path = [
        (-a, 0, low),
        (-out + reach * d(0, 0.5), 0, low + d(-0.05, 0.1)),
        (-out, 0, high + d(0, 0.08)),
        (-b, 0, high),
    ]
    return tube(smooth(path, d.pick(1, 3, 3)), d(0.025, 0.05)).scaled(y=d(1, 2))


@family("body", "handle", "saucer")
def mug(d: Dice) -> Parts:
    height = d(0.65, 1.4)
    outline = _outline(
        [0.5 * d.pick(1, d(0.55, 1.1)), 0.5 * d(0.95, 1.15), 0.5 * d(0.9, 1.1)], height
    )
    yield "body", vessel(outline, d(0.02, 0.05))
    yield "handle", _ear(d, outline, height * d(0.15, 0.35), height * d(0.72, 0.9), d(0.28, 0.5))
    if d.chance(0.12):
        yield "saucer", vessel([(0.4, -0.04), (0.65, 0), (0.85, 0.08)], 0.04)


@family("body", "neck", "cap")
def bottle(d: Dice) -> Parts:
    r, neck, shoulder = d(0.2, 0.45), d(0.06, 0.13), d(0.7, 1.3)
    top, flat, roundness = shoulder + d(0.15, 0.4), d.pick(1, 1, d(0.5, 0.8)), d.pick(1, 1, 0.45)
    waist = [
        (r * d(0.8, 1), 0),
        (r, 0.05),
        (r * d(0.75, 1.15), shoulder / 2),
        (r, shoulder * 0.9),
        (r, shoulder),
    ]
    yield (
        "body",
        lathe(smooth([*waist, (neck, top - d(0, 0.1)), (neck, top)]), 28, roundness).scaled(flat),
    )
    mouth = top + d(0.03, 0.5)
    yield "neck", cylinder(neck, top - 0.02, mouth).scaled(flat)
    if d.chance(0.8):
        yield "cap", cylinder(neck * d(1.1, 1.5), mouth, mouth + d(0.05, 0.18))


@family("body", "foot", "handle")
def vase(d: Dice) -> Parts:
    height = d(0.9, 2)
    outline = _outline(
        [d(0.15, 0.3), d(0.25, 0.65), d(0.3, 0.65), d(0.1, 0.4), d(0.08, 0.25), d(0.15, 0.4)],
        height,
    )
    body = vessel(outline, 0.025, 40, d.pick(1, 1, 1, 0.5))
    x, y, z = body.points.T
    flutes = 1 + d.pick(0, 0, 0.06) * np.cos(d.count(4, 8) * np.arctan2(y, x) + d(-5, 5) * z)
    yield "body", Piece(np.stack([x * flutes, y * flutes, z], axis=1), body.faces)
    if d.chance(0.4):
        yield (
            "foot",
            lathe(smooth([(d(0.25, 0.35), -d(0.1, 0.3)), (0.08, -0.06), (outline[0, 0], 0)])),
        )
    if d.chance(0.35):
        yield (
            "handle",
            _ear(d, outline, height * 0.5, height * 0.85, d(0.1, 0.3)).around(d.count(1, 2)),
        )


@family("body", "foot", "handle")
def bowl(d: Dice) -> Parts:
    height, base = d(0.12, 0.7), d(0.2, 0.6)
    outline = smooth(
        [(base, 0), (d(base + 0.1, 0.75), height * d(0.05, 0.4)), (d(0.65, 0.8), height)], 3
    )
    yield "body", vessel(outline, d(0.02, 0.05), 36, d.pick(1, 1, 0.4))
    rim, style = outline[-1, 0], d.pick("plain", "footed", "goblet", "pan", "pot")
    if style == "footed":
        yield "foot", cylinder(base, -d(0.03, 0.1), 0)
    elif style == "goblet":
        drop = d(0.5, 1.2)
        yield (
            "foot",
            lathe(
                smooth(
                    [
                        (0.45, -drop),
                        (0.04, 0.05 - drop),
                        (d(0.03, 0.1), -drop / 2),
                        (0.04, -0.1),
                        (base, 0),
                    ]
                )
            ),
        )
    elif style == "pan":
        yield (
            "handle",
            tube(
                [(-rim, 0, height * 0.9), (-rim - d(0.6, 1.1), 0, height + d(0, 0.2))], 0.035
            ).scaled(y=2),
        )
    elif style == "pot":
        yield "handle", torus(0.14, 0.025, sides=14).at(0, rim + 0.1, height * 0.9).pair()


@family("body", "handle", "spout", "lid")
def teapot(d: Dice) -> Parts:
    height, mouth = d(0.6, 1.2), d(0.18, 0.32)
    outline = _outline([d(0.28, 0.5), d(0.5, 0.68), d(0.4, 0.6), mouth], height)
    yield "body", lathe(outline, 36)
    knob = [(mouth, 0), (mouth * 0.8, 0.07), (0.02, 0.08), (0.03, 0.12), (0.09, 0.17), (0.01, 0.21)]
    yield "lid", lathe(smooth(knob)).at(z=height)
    reach = d(0.8, 1.05)
    joints = [
        (0.38, 0, 0.3, 0.14),
        (reach * 0.8, 0, 0.3, 0.1),
        (reach * 0.8, 0, 0.75, 0.06),
        (reach, 0, 0.9, 0.04),
    ]
    yield "spout", limb(np.array(joints) * [1, 1, height, 1], 14)
    if d.chance(0.7):
        yield "handle", _ear(d, outline, height * 0.25, height * 0.8, d(0.3, 0.5))
    else:
        yield "handle", _strap(d, mouth, d(0.4, 0.6)).turned("z", 90).at(z=height * 0.95)


def _strap(d: Dice, width: float, height: float) -> Piece:
    top = width * d(0.6, 1.2)
    arch = smooth([(0, -width, -0.05), (0, -top, height), (0, top, height), (0, width, -0.05)], 3)
    return tube(arch, d(0.012, 0.03), 8).scaled(x=d(1, 2.5))


@family("body", "handle", "pocket")
def bag(d: Dice) -> Parts:
    x, y, z = d(0.08, 0.28), d(0.35, 0.65), d(0.55, 1)
    mouth = x * d(0.3, 1)
    rows = [
        (0, x * 0.9, y * 0.95, 0),
        (0.05, x, y, 0),
        (z * 0.6, x * d(0.9, 1.2), y, 0),
        (z, mouth, y * d(0.75, 1.15), 0),
    ]
    yield "body", loft(smooth(rows), d(0.15, 0.6))
    strap = _strap(d, y * d(0.3, 0.75), d.pick(d(0.12, 0.25), d(0.25, 0.8))).at(z=z)
    yield "handle", strap.row("x", -mouth, mouth, 2) if d.chance(0.55) else strap
    if d.chance(0.3):
        yield "pocket", ball(0.06, y * d(0.4, 0.7), z * 0.22, 0.3, 7).at(x, 0, z * 0.35)


@family("body", "band", "lid")
def barrel(d: Dice) -> Parts:
    height, sides, belly = d(0.6, 1.5), d.pick(4, 4, 8, 28, 28), d.pick(0.5, d(0.5, 0.7))
    outline = _outline([d.pick(0.5, d(0.35, 0.5)), belly, 0.5], height)
    deep, closed = d(0.6, 1) if sides == 4 else 1, d.chance(0.6)
    yield "body", (lathe(outline, sides) if closed else vessel(outline, 0.03, sides)).scaled(deep)
    for z in np.linspace(0.1, 0.9, d.count(0, 4)) * height:
        radius = float(np.interp(z, outline[:, 1], outline[:, 0]))
        yield "band", torus(radius, 0.025, 0.4, sides).at(z=z).scaled(deep)
    if closed:
        yield (
            "lid",
            lathe([(0.53, 0), (0.53, 0.05), (0.2, d(0.06, 0.25))], sides).at(z=height).scaled(deep),
        )


FAMILIES = (mug, bottle, vase, bowl, teapot, bag, barrel)
