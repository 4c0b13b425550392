"""Tools, instruments, devices and hats."""

import numpy as np

from deform_studio.geometry.procedural.family import Dice, Parts, family
from deform_studio.geometry.procedural.kit import (
    Piece,
    ball,
    box,
    cylinder,
    hull,
    join,
    lathe,
    limb,
    loft,
    smooth,
    torus,
    tube,
    vessel,
)


def _grip(d: Dice, length: float, radius: float) -> Piece:
    """A shaped handle that hangs from the origin."""
    bend, flat = d.pick(0, d(-0.2, 0.2)), d(0.5, 1)
    sizes = d.several(0.75, 1.25, 5) * radius
    rows = [
        (z, s, s * flat, bend * z * z)
        for z, s in zip(np.linspace(-length, 0, 5), sizes, strict=True)
    ]
    return loft(smooth(rows), d(0.4, 1), 14)


@family("blade", "handle", "guard")
def knife(d: Dice) -> Parts:
    length, wide, curve = d(0.7, 2), d(0.05, 0.17), d(-0.15, 0.15)
    stations = [
        (0, d(0.6, 1), 0),
        (0.3, 1, 0),
        (d(0.6, 0.9), d(0.7, 1.3), curve / 3),
        (1, 0.04, curve),
    ]
    yield (
        "blade",
        loft(smooth([(z * length, wide * s, 0.012 * s, x) for z, s, x in stations]), 1.2, 12),
    )
    yield "handle", _grip(d, d(0.45, 0.8), d(0.05, 0.085))
    if d.chance(0.45):
        yield "guard", ball(wide + d(0.03, 0.18), 0.05, 0.025, 0.6, 6).bowed("z", "x", d(-1, 1))


@family("handle", "shaft", "head")
def tool(d: Dice) -> Parts:
    length, radius = d(0.5, 1.6), d(0.02, 0.05)
    yield "handle", _grip(d, d(0.3, 0.7), radius * d(1.4, 2.2))
    yield "shaft", cylinder(radius, 0, length, 10)
    size, style = d(0.15, 0.35), d.pick("hammer", "pick", "axe", "spade", "fork", "ring", "spoon")
    if style == "hammer":
        head = cylinder(size * d(0.25, 0.5), -size, size, d.pick(4, 8, 16)).along("x")
    elif style == "pick":
        head = limb(
            [
                (-size * 2, 0, -size / 2, 0.01),
                (0, 0, size / 3, 0.1),
                (size * d(0.5, 2), 0, -size / 2, 0.02),
            ]
        )
    elif style == "axe":
        head = hull(
            smooth(
                [(-0.1, 0.08, 0.06, 0), (size, 0.08, 0.03, 0), (size * 1.5, size, 0.004, -0.04)]
            ),
            0.4,
        )
    elif style == "spade":
        rows = [
            (0, 0.02, size, 0),
            (size * 1.8, 0.012, size, 0),
            (size * 2.5, 0.005, size * d(0.1, 1), 0),
        ]
        head = loft(smooth(rows), 0.8).bowed("x", "y", d(0, 1))
    elif style == "fork":
        tines = lathe([(0.02, 0), (0.006, size * 2)], 6).row("y", -size, size, d.count(3, 7))
        head = join(box(0.02, size, 0.03), tines).bowed("x", "z", d(0, 0.4))
    elif style == "ring":
        head = torus(size * 0.7, radius, 0.5, d.pick(6, 24)).along("x").at(z=size * 0.7)
    else:
        bowl = vessel(
            smooth([(0.02, -size * d(0.3, 0.8)), (size, -size * 0.3), (size, 0)]), 0.015, 20
        )
        head = bowl.along("x").scaled(y=0.75).at(z=size)
    yield "head", head.at(z=length)


@family("barrel", "grip", "trigger", "tip", "battery")
def drill(d: Dice) -> Parts:
    length, r, drop, rake = d(0.6, 1.2), d(0.06, 0.16), d(0.45, 0.7), d(0.03, 0.22)
    rows = [
        (-0.2, r, r * 0.8, 0),
        (length * 0.6, r, r * 0.8, 0),
        (length, r * d(0.5, 1), r * 0.6, 0),
    ]
    yield "barrel", hull(rows, d(0.2, 1))
    yield "grip", loft([(-drop, d(0.1, 0.14), 0.07, -rake), (-r / 2, 0.1, 0.06, 0)], d(0.3, 0.8))
    yield (
        "trigger",
        tube(smooth([(0.17, 0, -r), (0.14, 0, -r - 0.06), (0.19, 0, -r - 0.11)]), 0.018, 6),
    )
    if d.chance(0.6):
        yield (
            "trigger",
            tube(smooth([(0.32, 0, -r), (0.32, 0, -r - 0.17), (0.03, 0, -r - 0.15)]), 0.014, 4),
        )
    if d.chance(0.6):
        yield "tip", cylinder(r * d(0.1, 0.4), length, length + d(0.05, 0.4), 10).along("x")
    if d.chance(0.4):
        yield "battery", ball(0.2, 0.13, 0.08, 0.3, 7).at(0.04 - rake, 0, -drop)


@family("body", "neck", "head")
def guitar(d: Dice) -> Parts:
    wide, deep, neck, top = (
        d(0.28, 0.42),
        d.pick(d(0.03, 0.05), d(0.07, 0.13)),
        d(0.7, 1.2),
        d(0.8, 1),
    )
    widths = d.pick(
        (0.3, 1.1, 1.05, d(0.4, 0.7), d(0.75, 1), d(0.7, 0.9), 0.25),
        (0.2, 0.9, 1.1, 0.9, 0.6, 0.3, 0.15),
        (1.1, 1, 0.85, 0.7, 0.55, 0.4, 0.2),
    )
    levels, lean = (0, 0.03, 0.35, 0.55, 0.75, 0.97, 1), d.pick(0, d(-0.3, 0.3))
    body = loft(
        smooth([(z * top, deep, w * wide, 0) for z, w in zip(levels, widths, strict=True)]), 0.25
    )
    yield "body", Piece(body.points + np.outer(body.points[:, 1], [0, 0, lean]), body.faces)
    yield "body", box(0.015, 0.1, 0.02).at(deep, 0, top * 0.25)
    yield "neck", loft([(top * 0.8, 0.025, 0.055, deep), (top + neck, 0.02, 0.04, deep)], 0.5, 12)
    long = d(0.18, 0.3)
    head = loft(
        [(0, 0.018, 0.04, 0), (0.05, 0.018, d(0.06, 0.08), 0), (long, 0.018, d(0.03, 0.08), 0)],
        0.3,
        12,
    )
    pegs = box(0.008, 0.11, 0.012).row("z", 0.07, long - 0.03, d.count(2, 3))
    yield "head", join(head, pegs).turned("y", -d(0, 15)).at(deep, 0, top + neck)


@family("base", "screen")
def laptop(d: Dice) -> Parts:
    y, thick = d(0.62, 0.85), d(0.01, 0.04)
    yield "base", ball(0.5, y, thick, 0.1).at(0.5)
    if d.chance(0.6):
        yield "base", box(0.03, y * 0.85, 0.006).at(z=thick).row("x", 0.14, 0.52, 5)
    yield "screen", ball(0.5, y, thick * d(0.4, 0.9), 0.1).at(0.5).turned("y", -d(75, 135))


@family("screen", "stand", "foot")
def monitor(d: Dice) -> Parts:
    y, lift, thick = d(0.55, 1.1), d(0.1, 0.4), d(0.02, 0.06)
    back = d.pick(thick * 2, thick * 2, d(0.4, 0.8))
    panel = hull(
        [(-back, 0.3, y * 0.6, 0), (-thick, 0.5, y, 0), (thick, 0.5, y, 0)], d(0.05, 0.2), 32
    )
    yield "screen", panel.turned("y", -d(0, 10)).at(z=0.5 + lift)
    yield (
        "stand",
        loft([(0, 0.03, d(0.04, 0.15), -0.08), (lift + 0.3, 0.03, 0.06, -0.08)], d(0.2, 1)),
    )
    yield (
        "foot",
        lathe([(1, -0.03), (1, 0), (0.3, d(0.005, 0.05))], roundness=d(0.2, 1)).scaled(
            d(0.18, 0.3), d(0.22, 0.45)
        ),
    )


@family("band", "cup", "cable")
def headphones(d: Dice) -> Parts:
    y, top, cup, deep = d(0.3, 0.5), d(0.7, 1), d(0.16, 0.3), d(0.05, 0.13)
    arch = smooth(
        [(0, y, 0), (0, y * d(1.1, 1.5), top * 0.6), (0, y * 0.6, top), (0, -y * 0.6, top)]
    )
    arch = arch[arch[:, 1] > 0]
    yield (
        "band",
        tube(np.vstack([arch, arch[::-1] * [1, -1, 1]]), d(0.015, 0.035)).scaled(x=d(1, 3.5)),
    )
    shell = join(
        ball(cup, cup, deep, d(0.6, 1), 8), torus(cup * 0.72, cup * 0.28, sides=18).at(z=-deep)
    )
    yield "cup", shell.scaled(y=d(1, 1.3)).along("y").turned("x", -d(0, 20)).at(y=y).pair()
    if d.chance(0.4):
        slack = d.several(-0.4, 0.4, 4, 3) * [1, 1, 0.4] + np.outer([0.5, 0.7, 0.9, 1], [0, 0, -1])
        yield "cable", tube(smooth([(0, y, -cup), *slack]), 0.01, 6)


@family("crown", "brim", "button")
def hat(d: Dice) -> Parts:
    cap, height, oval = d.chance(0.55), d(0.45, 0.7), d(1, 1.15)
    height *= 1 if cap else d(0.8, 1.8)
    side = 0.5 * (d(0.9, 1.05) if cap else d(0.5, 1.1))
    profile = smooth(
        [(0.03, 0), (side * d(0.6, 1), 0.02), (side, height * d(0.1, 0.5)), (0.5, height)]
    )
    yield "crown", vessel(profile, 0.012).scaled(oval, 1, -1).at(z=height)
    reach, droop = d(0.3, 0.6), d(-0.25, 0.1)
    if cap:
        # A crescent: a thin ring, pulled forward where it faces the front.
        ring = lathe([(0.49, 0), (0.505, 0), (0.505, 0.015), (0.49, 0.015)], 40, loop=True)
        x, y, _ = ring.points.T
        pull = (np.hypot(x, y) > 0.5) * np.clip((x - 0.1) / 0.4, 0, 1) ** 0.5 * reach
        peak = Piece(ring.points + np.outer(pull, [1, 0, droop]), ring.faces)
        peak.points[:, 2] -= pull * y * y * d(0, 2)
        yield "brim", peak.scaled(oval)
        yield "button", ball(0.04, z=0.02, rings=4).at(z=height)
        return
    edge = 0.5 + reach * d(0.4, 1)
    under = smooth([(0.49, 0), ((0.5 + edge) / 2, 0), (edge, droop / 2)])
    brim = lathe(np.vstack([under, under[::-1] + np.array([0, 0.015])]), 32, loop=True)
    yield "brim", brim.scaled(oval).bowed("z", "y", d.pick(0, d(0, 0.2)))


FAMILIES = (knife, tool, drill, guitar, laptop, monitor, headphones, hat)
