"""Things that fly, drive, roll and float."""

import numpy as np

from deform_studio.geometry.procedural.family import Dice, Parts, family
from deform_studio.geometry.procedural.kit import (
    Piece,
    ball,
    box,
    cylinder,
    extrude,
    hull,
    join,
    lathe,
    loft,
    smooth,
    torus,
    tube,
    vessel,
    wing,
)


def _wheel(radius: float, width: float) -> Piece:
    """A solid wheel of this half width, with its axle along Y."""
    side = np.array([(0.55, 0.5), (0.65, 1), (0.9, 1), (1, 0.6)])
    return lathe(np.vstack([side * [1, -1], side[::-1]]) * [radius, width], 20).along("y")


def _pod(radius: float, length: float) -> Piece:
    profile = [
        (radius * 0.5, -length),
        (radius, -length / 3),
        (radius, length * 0.7),
        (radius * 0.8, length),
    ]
    return lathe(profile, 14).along("x")


@family("body", "wing", "tail", "engine", "wheel")
def aeroplane(d: Dice) -> Parts:
    style = d.pick("airliner", "airliner", "fighter", "propeller")
    r, nose = d(0.07, 0.13), d(0.4, 0.55) if style == "fighter" else d(0.7, 0.9)
    stations = [
        (-1, 0.25, r * d(0, 0.7)),
        (d(-0.7, -0.4), 1, 0),
        (0, 1, 0),
        (nose, 1.05, 0),
        (1, 0.1, -r / 4),
    ]
    wide = d(1, 1.6) if style == "fighter" else 1
    yield "body", hull(smooth([(x, r * s, r * s * wide, z) for x, s, z in stations]))
    span, root, x, z, sweep, rise = (
        d(0.8, 1.1),
        d(0.3, 0.5),
        d(-0.05, 0.2),
        -r / 2,
        d(0.2, 0.55),
        d(0, 8),
    )
    if style == "fighter":
        span, root, x, z, rise = d(0.5, 0.75), d(0.7, 1.1), d(-0.35, -0.1), 0, d(-4, 2)
    elif style == "propeller":
        span, x, z, sweep = d(1, 1.4), d(0.2, 0.45), r * d.pick(-0.6, 0.9), d(0, 0.08)
    tip = root * (d(0.5, 1) if style == "propeller" else d(0.12, 0.35))
    wings = wing(span, root, tip, sweep, d(0.03, 0.04) / root).turned("x", rise).at(x, 0, z).pair()
    yield "wing", wings
    if style != "airliner":
        yield "body", ball(d(0.15, 0.25), r * 0.6, r * 0.7, rings=6).at(0.45, 0, r * 0.7)
    tall, chord, rake = d(0.25, 0.42), d(0.22, 0.38), d(0.05, 0.25)
    fin = wing(tall, chord, chord * d(0.35, 0.6), rake)
    twin = style == "fighter" and d.chance(0.5)
    fin = fin.turned("x", d(60, 90)).at(y=r * 0.6).pair() if twin else fin.turned("x", 90)
    yield "tail", fin.at(-0.8, 0, r * 0.3)
    place = (-0.8 - rake, 0, tall + r * 0.3) if not twin and d.chance(0.25) else (-0.84, 0, r * 0.3)
    yield "tail", wing(d(0.28, 0.42), chord * 0.75, chord * 0.35, sweep / 3).at(*place).pair()
    pod = _pod(d(0.04, 0.065), d(0.09, 0.15))
    if style == "propeller":
        yield "engine", wing(d(0.2, 0.3), 0.02, 0.02, 0, 2.5).around(d.count(2, 4), "x").at(1)
        if d.chance(0.25):
            yield "wing", wings.at(z=0.3 if z < 0 else -0.2)
    elif d.chance(0.25):
        yield "engine", pod.at(-0.55, r + 0.04, r / 2).pair()
    elif style == "airliner":
        for out in d.pick((0.35,), (0.35,), (0.3, 0.58)):
            low = z - 0.06 + out * span * np.sin(np.radians(rise))
            yield "engine", pod.at(x - sweep * out + root * 0.4, span * out, low).pair()
    if d.chance(0.35):
        gear = join(_wheel(0.04, 0.02), cylinder(0.01, 0, 0.14, 6)).at(z=-r - 0.09)
        yield "wheel", join(gear.at(x - 0.05, 0.15).pair(), gear.at(0.7))


@family("body", "rotor", "tail", "skid")
def helicopter(d: Dice) -> Parts:
    x, y, z, boom = d(0.35, 0.6), d(0.14, 0.24), d(0.17, 0.26), d(1, 1.4)
    yield "body", ball(x, y, z, d(0.6, 1))
    yield "tail", tube([(-x * 0.7, 0, z / 4), (-boom, 0, z / 2)], [z * 0.45, 0.03])
    yield "tail", wing(d(0.15, 0.3), 0.16, 0.08, 0.1).turned("x", 90).at(-boom, 0, z / 2)
    blades = wing(d(0.8, 1.1), 0.08, 0.07, 0).around(d.count(2, 5)).turned("z", d(0, 90))
    yield "rotor", join(blades.at(z=z + 0.12), cylinder(0.03, z * 0.9, z + 0.14, 8))
    yield "rotor", blades.scaled(0.18, 0.18).along("y").at(-boom, 0.04, z / 2)
    low = -z - d(0.06, 0.14)
    runner = tube(
        smooth([(-x * 0.7, y, low), (x * 0.6, y, low), (x * 0.8, y, low + 0.05)]), 0.015, 6
    )
    yield (
        "skid",
        join(runner.pair(), tube([(x / 3, y, low), (x / 3, y / 2, -z / 2)], 0.012, 6).four()),
    )


@family("body", "roof", "bonnet", "wheel")
def car(d: Dice) -> Parts:
    y, z, tyre, cabin, roundness = (
        d(0.36, 0.46),
        d(0.11, 0.18),
        d(0.13, 0.2),
        d(0.16, 0.3),
        d(0.2, 0.5),
    )
    rear, front = d.pick((-0.65, 0.4), (-0.95, 0.45), (-0.95, 0.7), (-0.15, 0.5), (-0.55, 0.3))
    stations = [(-1, 0.7, 0.85), (-0.93, 1, 1), (0, 1, 1), (0.9, 0.95, 1), (1, 0.55, 0.8)]
    yield "body", hull(smooth([(x, z * h, y * w, 0) for x, h, w in stations], 1), roundness)
    middle, half, slope = (rear + front) / 2, (front - rear) / 2, d(0.55, 0.85)
    if d.chance(0.88):
        top = (z + cabin, half * slope, y * 0.75, middle - 0.05)
        yield "body", loft([(z * 0.8, half, y * 0.93, middle), top], roundness)
        yield "roof", ball(top[1], top[2], 0.025, roundness, 8).at(top[3], 0, top[0] + 0.005)
    else:
        yield "body", box(0.01, y * 0.85, 0.1).turned("y", -35).at(front - 0.05, 0, z + 0.06)
    yield (
        "bonnet",
        ball((0.94 - front) / 2, y * 0.8, 0.025, 0.4, 8).at((0.94 + front) / 2, 0, z * 0.93),
    )
    yield "wheel", _wheel(tyre, d(0.05, 0.08)).at(d(0.55, 0.68), y * 0.92, -z * 0.8).four()
    if d.chance(0.15):
        yield (
            "body",
            join(
                box(0.06, y * 0.9, 0.01).at(z=0.1), box(0.03, 0.01, 0.05).at(0, y / 2, 0.05).pair()
            ).at(-0.92, 0, z),
        )


@family("cab", "load", "chassis", "wheel")
def lorry(d: Dice) -> Parts:
    y, cab, tall, tyre = d(0.24, 0.34), d(0.17, 0.28), d(0.2, 0.32), d(0.11, 0.16)
    yield "chassis", box(1, y * 0.8, 0.04)
    yield (
        "cab",
        loft(
            [(0, cab, y, 0), (tall, cab, y, 0), (2 * tall, cab * 0.75, y * 0.9, -cab / 4)], 0.25
        ).at(1 - cab),
    )
    half = 0.97 - cab
    tray = vessel([(1, 0), (1, d(0.1, 0.4))], 0.05, 4).scaled(half, y)
    tank = ball(y, y, half, 0.6).along("x").at(z=y)
    yield (
        "load",
        d.pick(tray, tank, box(half, y, tall * 1.2).at(z=tall * 1.2)).at(half - 1, 0, 0.04),
    )
    for x in (1 - cab, *(-0.75 + 2.2 * tyre * np.arange(d.count(1, 3)))):
        yield "wheel", _wheel(tyre, 0.06).at(x, y * 0.85, -0.1).pair()


@family("frame", "wheel", "seat", "handlebar", "tank", "light")
def bike(d: Dice) -> Parts:
    motor, x, r = d.chance(0.6), d(0.55, 0.75), d(0.28, 0.36)
    bar, tyre = (d(0.025, 0.04), d(0.045, 0.08)) if motor else (d(0.014, 0.022), d(0.015, 0.03))
    spokes = cylinder(tyre / 5, 0, r - tyre, 4).around(d.count(3, 9), "y")
    yield (
        "wheel",
        join(torus(r - tyre, tyre).along("y"), spokes, _wheel(r / 4, 0.04)).row("x", -x, x, 2),
    )
    head, saddle, crank = (
        (x - d(0.15, 0.35), 0, d(0.5, 0.65)),
        (-x * 0.4, 0, d(0.42, 0.55)),
        (-0.1, 0, 0),
    )
    for ends in ((head, saddle), (head, crank), (saddle, crank)):
        yield "frame", tube(ends, bar, 8)
    for start, hub in ((head, x), (saddle, -x), (crank, -x)):
        yield "frame", tube([start, (hub, 0.06, 0)], bar * 0.7, 6).pair()
    grip = smooth(
        [(0, 0, 0), (0, 0.08, d(0.05, 0.2)), (d(-0.15, 0.03), d(0.22, 0.34), d(0.08, 0.2))]
    )
    yield "handlebar", tube(grip, 0.017, 8).at(*head).pair()
    length = d(0.22, 0.36) if motor else 0.12
    yield "seat", ball(length, length / 2.6, length / 5, 0.7, 7).at(*saddle).at(-0.05, 0, 0.03)
    if motor:
        yield (
            "tank",
            ball(d(0.17, 0.25), 0.13, d(0.08, 0.13), 0.9, 7).at(head[0] - 0.25, 0, head[2] - 0.03),
        )
        yield "frame", ball(d(0.2, 0.3), d(0.1, 0.16), d(0.15, 0.22), 0.4, 7).at(0, 0, 0.15)
        yield "frame", tube([(0.1, 0.15, 0), (-x - 0.1, 0.15, d(0, 0.25))], [0.025, 0.05])
        yield "light", ball(0.065, rings=5).at(*head).at(0.1, 0, -0.03)


@family("body", "nose", "fin", "booster")
def rocket(d: Dice) -> Parts:
    r, shoulder = d(0.04, 0.16), d(0.5, 0.85)
    upper, step = r * d.pick(1, 1, d(0.6, 1.2)), d(-0.3, 0.3)
    yield (
        "body",
        lathe([(r * d(0.6, 1), -1), (r, -0.9), (r, step), (upper, step + 0.1), (upper, shoulder)]),
    )
    yield (
        "nose",
        lathe(smooth([(upper, shoulder), (upper * d(0.5, 1.1), (1 + shoulder) / 2), (0.004, 1)])),
    )
    count, chord = d.pick(3, 4, 4), d(0.15, 0.45)
    fin = wing(r + d(0.08, 0.28), chord, chord * d(0.15, 0.7), d(0, 0.25), 0.05).turned("y", -90)
    yield "fin", fin.at(z=chord / 2 - 0.97).around(count)
    if d.chance(0.35):
        yield "fin", fin.scaled(1, 0.8, d(0.4, 1)).at(z=d(0, shoulder - 0.2)).around(count)
    elif d.chance(0.35):
        top = d(-0.4, 0.2)
        booster = lathe([(r / 2, -1), (r / 2, top), (0.005, top + 0.15)], 14)
        yield "booster", booster.at(r * 1.45).around(d.pick(2, count))


@family("deck", "wheel", "axle", "handle")
def skateboard(d: Dice) -> Parts:
    y, kick, thick, tyre, x = (
        d(0.2, 0.3),
        d.pick(0, d(0.04, 0.15)),
        d(0.012, 0.025),
        d(0.05, 0.09),
        d(0.5, 0.72),
    )
    half = [(1, thick, y * d(0.2, 0.6), kick), (0.9, thick, y, kick * 0.6), (0.65, thick, y, 0)]
    yield "deck", hull(smooth([*(np.array(half) * [-1, 1, 1, 1]), *half[::-1]]), 0.4)
    low = -tyre - d(0.03, 0.07)
    yield "wheel", _wheel(tyre, d(0.03, 0.055)).at(x, y * 0.85, low).four()
    axle = join(
        cylinder(0.018, -y * 0.8, y * 0.8, 8).along("y").at(z=low),
        lathe([(0.025, low), (0.06, 0)], 4),
    )
    yield "axle", axle.row("x", -x, x, 2)
    if d.chance(0.15):
        top = (0.65, 0, d(1.3, 1.8))
        yield (
            "handle",
            join(
                tube([(0.85, 0, 0), top], 0.035), cylinder(0.03, -0.35, 0.35, 8).along("y").at(*top)
            ),
        )


@family("hull", "cabin", "mast", "sail")
def boat(d: Dice) -> Parts:
    y, z = d(0.18, 0.38), d(0.15, 0.3)
    sections = smooth([(-z, d(0.6, 0.8), y * 0.15, 0), (-z * 0.7, 0.9, y * 0.9, 0), (0, 1, y, 0)])
    if d.chance(0.25):
        sections = np.vstack([sections, sections[:1:-1] - [0, 0.03, 0.03, 0]])
    shell = loft(sections, d(0.9, 1.4), 32).bowed("z", "x", d(0, 0.12))
    yield "hull", shell
    if d.chance(0.5):
        top = d(1.2, 2)
        yield "mast", cylinder(0.018, -z / 2, top, 8).at(0.2)
        for foot in (-d(0.7, 1), 0.7)[: d.count(1, 2)]:
            sail = extrude([(0, 0.2), (abs(foot), 0.2), (0, top * 0.97)], 0.008).turned("x", 90)
            yield "sail", sail.scaled(x=np.sign(foot)).turned("z", d(-15, 15)).at(0.2)
        return
    for deck in range(d.count(1, 3)):
        size = 0.75**deck
        yield "cabin", box(d(0.3, 0.5) * size, y * 0.6 * size, 0.08).at(-0.1, 0, 0.06 + 0.16 * deck)
    yield "mast", cylinder(d(0.01, 0.06), 0, d(0.45, 0.7), 10).at(-0.15)


FAMILIES = (aeroplane, helicopter, car, lorry, bike, rocket, skateboard, boat)
