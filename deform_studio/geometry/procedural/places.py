"""Buildings, stairs, fences and terrain."""

import numpy as np

from deform_studio.geometry.procedural.family import Dice, Parts, family
from deform_studio.geometry.procedural.kit import (
    Piece,
    ball,
    box,
    cylinder,
    extrude,
    join,
    lathe,
    smooth,
    tube,
)


@family("wall", "roof", "chimney", "window", "door")
def house(d: Dice) -> Parts:
    x, y, floors, pitch = d(0.35, 0.6), d(0.45, 1), d.pick(1, 1, 2, 2, 4), d(0.2, 0.55)
    top, eave = 0.42 * floors, d(1.02, 1.2)
    yield "wall", box(x, y, top / 2).at(z=top / 2)
    gable = (
        extrude([(-x * eave, 0), (x * eave, 0), (0, pitch)], 2 * y * eave)
        .at(z=-y * eave)
        .turned("x", 90)
    )
    hipped = lathe([(eave, 0), (d(0.02, 0.5), pitch)], 4).scaled(x, y)
    roof = d.pick(gable, gable, hipped, box(x * eave, y * eave, 0.03))
    yield "roof", roof.at(z=top)
    if d.chance(0.4):
        place = (-x * 1.3, d(-0.4, 0.4) * y, 0)
        yield "wall", box(y * 0.6, x * 0.6, 0.18).at(*place).at(z=0.18)
        yield "roof", roof.scaled(0.6, 0.6, 0.6).turned("z", 90).at(*place).at(z=0.36)
    if d.chance(0.5):
        yield "chimney", box(0.06, 0.06, pitch / 2).at(x * 0.4, y * d(-0.7, 0.7), top + pitch / 2)
    pane = box(x + 0.02, 0.07, 0.08).row("y", -y * 0.65, y * 0.65, d.pick(2, 4))
    yield "window", pane.row("z", 0.25, top - 0.17, floors)
    yield "door", box(0.025, 0.08, 0.16).at(x, 0, 0.16)


@family("wall", "roof", "column", "base")
def tower(d: Dice) -> Parts:
    r, sides, z = d(0.3, 0.6), d.pick(4, 4, 6, 8, 24), 0.1
    yield "base", lathe([(r * 1.4, 0), (r * 1.4, 0.05), (r * 1.2, 0.05), (r * 1.2, z)], sides)
    for _ in range(d.count(1, 3)):
        height = d(0.4, 0.9)
        if d.chance(0.3):
            yield "column", cylinder(r * 0.1, z, z + height, 10).at(r * 0.85).around(d.count(4, 10))
        else:
            yield "wall", lathe([(r, z), (r * d(0.8, 1), z + height)], sides)
        z += height
        yield "wall", cylinder(r * 1.12, z - 0.02, z + 0.04, sides)
        eave, r = r * 1.1, r * d(0.65, 1)
    spire = smooth([(eave, 0), (eave * d(0.2, 1.1), d(0.2, 0.4)), (0.01, d(0.45, 0.9))])
    battlements = box(0.04, eave / 5, 0.08).at(eave * 0.9, 0, 0.08).around(8)
    yield "roof", d.pick(lathe(spire, sides), lathe(spire, sides), battlements).at(z=z + 0.04)


@family("step", "post", "rail")
def stairs(d: Dice) -> Parts:
    count, wide, rise, turn = d.count(4, 14), d(0.3, 0.7), d(0.12, 0.2), d.pick(0, 0, d(15, 30))
    solid, railed, tops = not turn and d.chance(0.5), d.chance(0.6), []

    def placed(piece: Piece, step: int) -> Piece:
        return piece.turned("z", turn * step) if turn else piece.at(-0.25 * step)

    for step in range(count):
        z = rise * (step + 1)
        half = z / 2 if solid else 0.025
        yield "step", placed(box(0.125, wide, half).at(0, wide, z - half), step)
        if railed:
            post = placed(box(0.015, 0.015, 0.3).at(0, 2 * wide - 0.03, z + 0.3), step)
            tops.append(post.points[-1])
            yield "post", post
    if turn:
        yield "post", cylinder(0.07, 0, rise * count + 0.3, 12)
    elif not solid:
        yield (
            "step",
            tube(
                [(0, wide, rise - 0.07), (-0.25 * (count - 1), wide, rise * count - 0.07)], 0.05, 4
            ),
        )
    if railed:
        yield "rail", tube(tops, 0.025, 8)


@family("post", "rail", "picket")
def fence(d: Dice) -> Parts:
    y, height, r = d(0.6, 1.5), d(0.5, 1.1), d(0.03, 0.07)
    post = join(cylinder(r, 0, height, d.pick(4, 12)), ball(r * 1.3, rings=5).at(z=height))
    yield "post", post.row("y", -y, y, d.count(2, 4))
    yield "rail", box(r / 2, y, d(0.015, 0.06)).row("z", height * 0.2, height * 0.8, d.count(2, 4))
    if d.chance(0.7):
        picket = lathe([(1, 0.05), (1, height * 0.9), (0.1, height)], 4).scaled(
            0.012, d(0.012, 0.05)
        )
        yield "picket", picket.at(r / 2).row("y", -y * 0.88, y * 0.88, d.count(5, 14))


@family("ground", "rock", "block")
def terrain(d: Dice) -> Parts:
    """An open sheet with things on it, as a scan of a site is."""
    waves, phases = d.several(-1, 1, 2, 8) * np.geomspace(2, 16, 8), d.several(0, 6.3, 8)
    heights = d(0.02, 0.25) * np.geomspace(1, d(0.02, 0.15), 8)
    plan = np.mgrid[-1:1:40j, -1:1:40j].reshape(2, -1).T * [1, d(0.6, 1)]
    ground = np.column_stack([plan, np.sin(plan @ waves + phases) @ heights])
    corner = np.arange(1600).reshape(40, 40)[:-1, :-1].reshape(-1, 1)
    yield "ground", Piece(ground, (corner + np.array([0, 40, 41, 0, 41, 1])).reshape(-1, 3))
    for _ in range(d.count(0, 6)):
        place, (x, y, z) = ground[d.count(5, 34) * 40 + d.count(5, 34)], d.several(0.06, 0.22, 3)
        name, piece = d.pick(("rock", ball(x, y, z, d(0.7, 1.3), 5)), ("block", box(x, y, z)))
        yield name, piece.turned("z", d(0, 90)).at(*place)


FAMILIES = (house, tower, stairs, fence, terrain)
