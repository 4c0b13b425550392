"""Animals, figures, plants and smooth free forms."""

import numpy as np

from deform_studio.geometry.procedural.family import Dice, Parts, family
from deform_studio.geometry.procedural.kit import (
    Piece,
    ball,
    cylinder,
    hull,
    join,
    lathe,
    limb,
    loft,
    smooth,
    tube,
    wing,
)


def _lumpy(d: Dice, piece: Piece, bumps: int, height: float) -> Piece:
    """A piece about the origin, with smooth bumps and dents along its rays."""
    rays = piece.points / np.linalg.norm(piece.points, axis=1, keepdims=True)
    towards = d.several(-1, 1, 3, bumps)
    nearness = rays @ (towards / np.linalg.norm(towards, axis=0)) - 1
    swell = np.exp(nearness * d.several(4, 30, bumps)) @ d.several(-height / 2, height, bumps)
    return Piece(piece.points * np.exp(swell)[:, None], piece.faces)


@family("body", "head", "leg", "tail", "ear", "horn")
def animal(d: Dice) -> Parts:
    r, leg, thick, skull = d(0.16, 0.32), d(0.35, 0.85), d(0.04, 0.1), d(0.11, 0.2)
    girths = [
        (-0.62, 0.2),
        (-0.55, d(0.9, 1.15)),
        (0, d(0.8, 1.2)),
        (0.5, d(0.95, 1.25)),
        (0.62, 0.3),
    ]
    slim = d(0.7, 1)
    yield "body", hull(smooth([(x, r * s, r * s * slim, 0) for x, s in girths]))
    for x, knee in ((0.38, 0.04), (-0.4, -0.1)):
        for y in (r * slim * 0.55, -r * slim * 0.55):
            step, floor = d(-0.12, 0.12), -leg - r / 2
            joints = [(x, y, 0, thick * 1.8), (x + knee + step, y, floor * 0.55, thick * 0.8)]
            yield (
                "leg",
                limb(
                    [
                        *joints,
                        (x + step, y, floor * 0.9, thick * 0.6),
                        (x + step + 0.03, y, floor, thick),
                    ]
                ),
            )
    x, z = 0.6 + d(0.05, 0.3), d(0.05, 0.35) * d.pick(1, 1, 1, 2.5)
    yield (
        "body",
        limb([(0.35, 0, 0, r * 0.75), (x - 0.1, 0, z * 0.5, skull * 0.8), (x, 0, z, skull * 0.7)]),
    )
    snout = skull * d(1.3, 2.6)
    profile = [
        (-skull, 0.2, 0),
        (-skull * 0.7, 1.1, 0),
        (skull * 0.7, 1, 0),
        (skull, 0.6, -0.3),
        (snout, 0.55, -0.3),
        (snout + 0.02, 0.1, -0.3),
    ]
    face = {
        "head": hull(
            smooth([(at, skull * s, skull * s * 0.9, skull * low) for at, s, low in profile]),
            sides=14,
        )
    }
    ear = skull * d(0.3, 0.9)
    face["ear"] = (
        ball(0.02, ear * d(0.4, 0.8), ear, rings=5)
        .at(z=skull * 0.8 + ear * 0.7)
        .turned("x", -d(20, 80))
        .pair()
    )
    if d.chance(0.3):
        tip = (d(-0.2, 0.2), d(0.1, 0.3), skull + d(0.1, 0.35), 0.004)
        face["horn"] = limb(
            [(0.03, 0.04, skull * 0.7, 0.035), (0, 0.15, skull * 1.3, 0.025), tip], 6
        ).pair()
    nod, turn = d(0, 35), d.pick(0, d(-40, 40))
    for name, piece in face.items():
        yield name, piece.turned("y", nod).turned("z", turn).at(x, 0, z)
    long = d(0.15, 0.7)
    tip = (-0.6 - long, d(-0.2, 0.2), d(-0.7, 0.7) * long, 0.012)
    yield (
        "tail",
        limb([(-0.52, 0, r / 3, thick * 0.7), (-0.65 - long / 2, 0, r / 3, d(0.02, 0.08)), tip]),
    )


@family("body", "head", "wing", "tail", "leg")
def bird(d: Dice) -> Parts:
    r, skull, tilt = d(0.17, 0.3), d(0.09, 0.16), d(0, 45)
    yield "body", ball(0.45, r * 0.9, r).turned("y", -tilt)
    x, z = d(0.35, 0.55), d(0.3, 0.7)
    yield "body", limb([(0.2, 0, 0.1, r * 0.6), (x, 0, z / 2, skull * 0.6), (x, 0, z, skull * 0.6)])
    beak = lathe([(skull * 0.4, skull * 0.7), (0.004, skull + d(0.06, 0.3))], 8).along("x")
    yield "head", join(ball(skull, rings=7), beak).at(x, 0, z)
    yield (
        "tail",
        wing(d(0.3, 0.6), 0.15, d(0.1, 0.4), 0)
        .turned("z", 90)
        .at(-0.3)
        .turned("y", d(-10, 30) - tilt),
    )
    if d.chance(0.5):
        spread = loft(
            smooth(
                [
                    (0, 0.2, 0.04, 0),
                    (d(0.5, 0.8), 0.28, 0.02, 0.1),
                    (d(0.9, 1.4), 0.03, 0.005, -0.2),
                ]
            ),
            sides=12,
        )
        yield (
            "wing",
            spread.along("y")
            .bowed("z", "y", d(-0.3, 0.1))
            .turned("x", d(0, 40))
            .at(z=r / 3)
            .pair(),
        )
        return
    yield "wing", ball(0.38, 0.05, r * 0.65, rings=7).at(-0.1, r * 0.8).turned("y", -tilt).pair()
    floor = -r - d(0.15, 0.6)
    yield (
        "leg",
        join(cylinder(0.018, floor, 0, 6), ball(0.09, 0.05, 0.015, rings=4).at(0.04, 0, floor))
        .at(y=r / 3)
        .pair(),
    )


@family("body", "fin", "tail")
def fish(d: Dice) -> Parts:
    z, y, swim = d(0.15, 0.5), d(0.08, 0.2), d(-0.25, 0.25)
    girths = [
        (-0.8, 0.15),
        (-0.5, d(0.3, 0.6)),
        (d(-0.1, 0.3), 1.15),
        (0.7, d(0.6, 0.9)),
        (0.9, 0.08),
    ]
    pieces = [
        ("body", hull(smooth([(x, z * s, y * s, 0) for x, s in girths], 3))),
        (
            "tail",
            wing(d(0.2, 0.45), 0.25, 0.06, d(0.1, 0.3))
            .pair()
            .turned("x", d.pick(90, 90, 0))
            .at(-0.82),
        ),
        ("fin", wing(d(0.2, 0.4), d(0.3, 0.8), 0.08, 0.25, 0.05).turned("x", 90).at(z=z * 0.7)),
        (
            "fin",
            wing(d(0.2, 0.45), 0.2, 0.08, 0.2)
            .turned("x", -d(10, 50))
            .at(0.4, y * 0.6, -z / 4)
            .pair(),
        ),
    ]
    for name, piece in pieces:
        yield name, piece.bowed("y", "x", swim)


@family("torso", "head", "arm", "hand", "leg", "foot")
def figure(d: Dice) -> Parts:
    wide, deep, leg, thick = d(0.16, 0.27), d(0.1, 0.18), d(0.45, 0.95), d(0.045, 0.085)
    skull, roundness = d.pick(d(0.1, 0.13), d(0.13, 0.28)), d.pick(1, 0.8, 0.35)
    girths = [
        (-0.08, 0.6),
        (0, 1),
        (0.25, d(0.65, 1.15)),
        (0.52, 1.15),
        (0.62, 0.8),
        (0.65, 0.25),
        (0.72, 0.25),
    ]
    yield "torso", loft(smooth([(z, deep * s, wide * s, 0) for z, s in girths]), roundness, 16)
    yield "head", ball(skull, skull * 0.9, skull * 1.15, roundness, 8).at(0.02, 0, 0.68 + skull)
    lift, posed = d(10, 90), d.chance(0.6)
    for side in (1, -1):
        wrist = (d(0.02, 0.28) if posed else 0.02, 0, -0.6)
        arm = limb([(0, 0, 0.03, thick), (0, 0, -0.33, thick * 0.85), (*wrist, thick * 0.6)])
        hand = ball(thick * 0.9, thick * 0.6, thick * 1.5, rings=5).at(*wrist).at(z=-thick)
        out, swing = (d(10, 130), d(-60, 30)) if posed else (lift, 0)
        for name, piece in (("arm", arm), ("hand", hand)):
            yield (
                name,
                piece.turned("x", out).turned("y", swing).at(0, wide * 0.9, 0.54).scaled(y=side),
            )
        ankle = (d(-0.3, 0.25) * posed, wide * d(0.5, 0.9), -leg)
        knee = (ankle[0] / 2 + 0.06, wide * 0.6, -leg / 2, thick * 1.15)
        yield (
            "leg",
            limb([(0, wide / 2, 0.03, thick * 1.5), knee, (*ankle, thick * 0.75)]).scaled(y=side),
        )
        yield (
            "foot",
            ball(thick * 2, thick, thick * 0.7, 0.7, 5).at(*ankle).at(thick).scaled(y=side),
        )


@family("trunk", "crown")
def tree(d: Dice) -> Parts:
    height, r, style = (
        d(0.6, 1.3),
        d(0.04, 0.12),
        d.pick("round", "round", "conifer", "palm", "bare"),
    )
    top = np.array([*d.several(-0.15, 0.15, 2) * (style != "conifer"), height])
    yield "trunk", limb([(0, 0, 0, r * 1.4), (0, 0, height / 2, r * 0.8), (*top, r * 0.6)])
    if style == "conifer":
        tiers, wide, sides = d.count(1, 5), d(0.35, 0.65), d.pick(7, 20)
        for tier in range(tiers):
            low = height * 0.4 + 1.2 * tier / tiers
            yield (
                "crown",
                lathe(
                    [(wide * (1 - 0.75 * tier / tiers), low), (0.01, low + 0.3 + 1.2 / tiers)],
                    sides,
                ),
            )
    elif style == "palm":
        yield "crown", _leaves(d, d(0.5, 0.8)).at(*top)
    else:
        for _ in range(d.count(3, 6)):
            tip = top + d.several(-0.45, 0.45, 3) + [0, 0, 0.25]
            yield (
                "trunk",
                limb(
                    [
                        (*top * 0.7, r * 0.6),
                        (*(top + tip) / 2 - [0, 0, 0.1], r * 0.4),
                        (*tip, r * 0.15),
                    ],
                    6,
                ),
            )
            if style == "round":
                yield "crown", _lumpy(d, ball(d(0.22, 0.4), rings=7), 6, 0.25).at(*tip)


def _leaves(d: Dice, length: float) -> Piece:
    """A rosette of arching leaves."""
    wide, count = length * d(0.06, 0.22), d.count(5, 11)
    leaf = hull(
        smooth(
            [(0, 0.008, 0.01, 0), (length / 2, 0.008, wide * 1.5, 0), (length, 0.003, 0.005, 0)]
        ),
        sides=6,
    )
    arched = leaf.bowed("z", "x", -d(0.2, 0.7) / length)
    return join(
        *(arched.turned("y", -d(15, 85)).turned("z", 137.5 * turn) for turn in range(count))
    )


@family("pot", "stem", "leaf", "flower")
def plant(d: Dice) -> Parts:
    r, height, style = d(0.18, 0.32), d(0.25, 0.5), d.pick("rosette", "flowers", "cactus")
    yield (
        "pot",
        lathe(
            [(r * d(0.55, 1), -height), (r, 0), (r * 0.9, 0), (r * 0.88, -0.04)], d.pick(24, 24, 4)
        ),
    )
    if style == "cactus":
        girth, top = r * d(0.3, 0.55), d(0.5, 1.1)
        yield "stem", ball(girth, z=top / 2 + 0.05, roundness=0.7).at(z=top / 2 - 0.05)
        for _ in range(d.count(0, 3)):
            z = top * d(0.25, 0.6)
            arm = limb(
                [
                    (0, 0, z, girth * 0.6),
                    (0.3, 0, z, girth * 0.6),
                    (0.3, 0, z + 0.3, girth * 0.6),
                    (0.3, 0, z + 0.34, 0.01),
                ]
            )
            yield "stem", arm.turned("z", d(0, 360))
        return
    yield "leaf", _leaves(d, d(0.4, 0.9)).at(z=-0.04)
    for _ in range(d.count(1, 4) * (style == "flowers")):
        x, y, z = d(-0.3, 0.3), d(-0.3, 0.3), d(0.6, 1.1)
        yield "stem", tube(smooth([(0, 0, -0.04), (0, 0, z / 2), (x, y, z)]), 0.01, 6)
        petals = ball(0.07, 0.04, 0.012, rings=4).at(0.07).turned("y", -d(5, 60)).around(6)
        yield "flower", petals.at(x, y, z)


@family("body")
def blob(d: Dice) -> Parts:
    """One closed, smooth surface without any symmetry."""
    body = _lumpy(d, ball(1, roundness=d(0.7, 1), rings=32), d.count(6, 24), d(0.25, 0.65))
    yield "body", body.scaled(1, d(0.55, 1), d(0.55, 1.2)).bowed("z", "x", d(-0.2, 0.2))


@family("body")
def knot(d: Dice) -> Parts:
    """A torus knot: one closed, smooth surface that never touches itself."""
    turns, lobes = d.pick((2, 3), (2, 3), (2, 5), (3, 4), (3, 2))
    angle, swing = np.arange(200) * np.pi / 100, d(0.4, 0.5)
    reach = 1 + swing * np.cos(lobes * angle)
    path = [
        reach * np.cos(turns * angle),
        reach * np.sin(turns * angle),
        swing * d(1, 1.3) * np.sin(lobes * angle),
    ]
    yield "body", tube(np.transpose(path), d(0.32, 0.46) / turns, 20, loop=True).along("x")


FAMILIES = (animal, bird, fish, figure, tree, plant, blob, knot)
