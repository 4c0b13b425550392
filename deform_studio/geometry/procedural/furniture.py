"""Furniture and lamps."""

import numpy as np

from deform_studio.geometry.procedural.family import Dice, Parts, family
from deform_studio.geometry.procedural.kit import (
    Piece,
    ball,
    box,
    cylinder,
    join,
    lathe,
    limb,
    loft,
    smooth,
    tube,
    vessel,
)


def _slab(d: Dice, x: float, y: float, z: float) -> Piece:
    """A board or a cushion."""
    return box(x, y, z) if d.chance(0.55) else ball(x, y, z, d(0.15, 0.45))


def _spindle(d: Dice, radius: float, height: float) -> Piece:
    """A turned post that stands on z = 0."""
    profile = np.stack([d.several(0.5, 1.6, 7) * radius, np.linspace(0, height, 7)], axis=1)
    return lathe(smooth(profile, 1), 12)


def _pedestal(d: Dice, reach: float, height: float) -> Piece:
    radius = d(0.03, 0.08)
    if d.chance(0.5):
        flare = [(reach, 0), (reach, 0.03), (radius, d(0.03, 0.2)), (radius, height * 0.6)]
        return lathe(smooth([*flare, (radius * d(1, 3), height)]), d.pick(24, 24, 4))
    foot = limb(
        [(0, 0, d(0.1, 0.3), 0.04), (reach / 2, 0, d(0.1, 0.2), 0.035), (reach, 0, 0.05, 0.03)]
    )
    foot = join(foot, ball(0.045, rings=4).at(reach, 0, 0.03))
    return join(cylinder(radius, 0.1, height, 12), foot.around(d.count(3, 5)))


def _legs(d: Dice, x: float, y: float, height: float) -> Piece:
    """Something that holds up a top with these half sizes."""
    radius, sides = d(0.018, 0.06), d.pick(4, 4, 10)
    x, y = x * d(0.8, 1) - radius, y * d(0.8, 1) - radius
    style = d.pick(
        "posts", "posts", "posts", "posts", "turned", "pedestal", "sled", "panel", "cross"
    )
    if style == "pedestal":
        return _pedestal(d, min(x, y) * d(0.8, 1.3), height)
    if style == "panel":
        return box(x, radius / 1.5, height / 2).at(0, y, height / 2).pair()
    if style == "cross":
        return join(
            tube([(x, y, 0), (-x, y, height)], radius, sides).four(),
            tube([(0, -y, height / 2), (0, y, height / 2)], radius, sides),
        )
    if style == "sled":
        path = [
            (x, y, height),
            (x, y, 0.1),
            (x, y, 0),
            (x - 0.1, y, 0),
            (0.1 - x, y, 0),
            (-x, y, 0),
        ]
        path += [(-x, y, 0.1), (-x, y, height)] if d.chance(0.6) else []
        return tube(smooth(path), radius * 0.7, sides).pair()
    splay = d.pick(0, 0, d(0, 0.2)) * height
    if style == "turned":
        leg, splay = _spindle(d, radius, height).at(x, y), 0
    else:
        taper = d.pick(1, d(0.5, 1))
        leg = tube([(x + splay, y + splay, 0), (x, y, height)], [radius * taper, radius], sides)
    pieces = [leg.four()]
    for share, chance in ((d(0.2, 0.5), 0.35), (0.93, 0.35)):
        if d.chance(chance):
            a, b, z = x + splay * (1 - share), y + splay * (1 - share), height * share
            rails = join(
                box(a, radius / 2, radius).at(0, b, z), box(radius / 2, b, radius).at(a, 0, z)
            )
            pieces += [rails, rails.turned("z", 180)]
    return join(*pieces)


def _back(d: Dice, width: float, height: float) -> Piece:
    """A backrest or headboard of this half width, standing on the origin."""
    thick, style = (
        d(0.018, 0.05),
        d.pick("panel", "panel", "shell", "slats", "rails", "pad", "hoop"),
    )
    if style == "panel":
        return _slab(d, thick * d(1, 2), width, height / 2).at(z=height / 2)
    if style == "shell":
        widths = [width * d(0.6, 1), width * d(0.7, 1.15), width * d(0.9, 1.1), width * d(0.4, 1)]
        rows = [(height * i / 3, thick, w, d(-0.04, 0.04)) for i, w in enumerate(widths)]
        return loft(smooth(rows), 0.7).bowed("x", "y", d(0, 0.5) / width)
    if style == "pad":
        pad = height * d(0.2, 0.42)
        posts = tube([(0, 0, 0), (0, 0, height - pad)], thick).at(y=width * d(0, 0.8)).pair()
        return join(posts, ball(thick * 1.5, width, pad, d(0.3, 0.9)).at(0.02, 0, height - pad))
    y = width - thick
    if style == "hoop":
        frame = tube(smooth([(0, y, 0), (0, y, height), (0, -y, height), (0, -y, 0)], 3), thick)
        return join(
            frame, cylinder(thick / 2, 0, height * 0.9, 6).row("y", -y / 2, y / 2, d.count(2, 5))
        )
    rail = box(thick * 0.7, y, d(0.025, 0.08))
    posts = tube([(0, y, 0), (0, y, height)], thick, d.pick(4, 10)).pair()
    if style == "rails":
        return join(posts, rail.row("z", height * 0.92, height * d(0.25, 0.6), d.count(1, 4)))
    slat = box(thick / 2, d(0.012, 0.04), height * 0.45).at(z=height * 0.45)
    return join(posts, rail.at(z=height * 0.92), slat.row("y", -y * 0.6, y * 0.6, d.count(2, 6)))


def _arm(d: Dice, depth: float, height: float) -> Piece:
    thick, reach = d(0.02, 0.045), depth * d(0.4, 0.95)
    style = d.pick("bent", "post", "panel", "tee")
    if style == "panel":
        return _slab(d, depth, thick * d(1, 3), height / 2 + 0.03).at(z=height / 2)
    if style == "bent":
        path = [(-depth, 0, height * d(1, 1.3)), (0, 0, height), (reach, 0, height), (reach, 0, 0)]
        return tube(smooth(path), thick, d.pick(4, 10))
    rear = -depth if style == "post" else -depth / 2
    post = cylinder(thick, 0, height, d.pick(4, 10)).at(reach - thick if style == "post" else 0)
    return join(
        post, _slab(d, (reach - rear) / 2, thick * 1.8, thick).at((reach + rear) / 2, 0, height)
    )


@family("seat", "back", "leg", "arm")
def chair(d: Dice) -> Parts:
    x, y, z, thick = (
        d(0.36, 0.52),
        d(0.36, 0.55),
        d(0.45, 1.1),
        d.pick(d(0.02, 0.05), d(0.04, 0.13)),
    )
    if d.chance(0.12):
        y *= d(1.8, 3)  # a bench
    seat = _slab(d, x, y, thick) if d.chance(0.8) else ball(x * 1.1, y * 1.1, thick, 0.7)
    yield "seat", seat.at(z=z + thick)
    yield "leg", _legs(d, x, y, z + thick / 2)
    if d.chance(0.95):
        yield "back", _back(d, y, d(0.55, 1.3)).turned("y", -d(0, 20)).at(-x * 0.9, 0, z + thick)
        if d.chance(0.45):
            yield "arm", _arm(d, x, d(0.25, 0.42)).at(0, y * 0.95, z + thick).pair()


@family("top", "leg", "drawer", "shelf")
def table(d: Dice) -> Parts:
    x, z, thick = d(0.35, 0.65), d(0.35, 1.1), d(0.012, 0.05)
    y = x * d.pick(1, d(1.2, 2.6), d(1.2, 2.6))
    if d.chance(0.3):
        yield "top", loft([(z, x, y, 0), (z + 2 * thick, x, y, 0)], d.pick(1, 1, 0.4), 36)
        yield "leg", _legs(d, x * 0.72, y * 0.72, z)
        return
    yield "top", box(x, y, thick).at(z=z + thick)
    yield "leg", _legs(d, x, y, z)
    if d.chance(0.25):
        yield "shelf", box(x * 0.88, y * 0.88, thick * 0.7).at(z=z * d(0.2, 0.6))
    elif d.chance(0.3):
        wide, tall = y * d(0.2, 0.35), z * d(0.1, 0.48)
        drawers = box(x * 0.9, wide, tall).at(0, y * 0.92 - wide, z - tall)
        yield "drawer", drawers.pair() if d.chance(0.5) else drawers


@family("seat", "back", "leg", "arm", "pillow")
def sofa(d: Dice) -> Parts:
    places, x, lift, thick = d.count(1, 4), d(0.4, 0.55), d(0.04, 0.25), d(0.08, 0.18)
    each, soft, tall = d(0.33, 0.45), d(0.2, 0.5), d(0.28, 0.5)
    y, top = each * places, lift + 2 * thick
    yield "seat", _slab(d, x, y, thick).at(z=lift + thick)
    yield (
        "seat",
        ball(x, each, 0.08, soft).at(0.03, 0, top + 0.05).row("y", each - y, y - each, places),
    )
    if places > 2 and d.chance(0.35):
        yield "seat", ball(x, each, thick + 0.07, soft).at(x * 1.9, y - each, lift + thick + 0.06)
    back = ball(d(0.08, 0.18), y * 1.05, tall + thick, soft).at(z=tall + thick)
    yield "back", back.turned("y", -d(0, 14)).at(-x, 0, lift)
    yield "leg", cylinder(d(0.03, 0.06), 0, lift + 0.03, d.pick(4, 10)).at(x * 0.85, y * 0.9).four()
    if d.chance(0.85):
        wide, high = d(0.06, 0.16), thick + d(0.12, 0.25)
        yield "arm", _slab(d, x * 1.05, wide, high).at(0, y + wide * 0.8, lift + high).pair()
    if d.chance(0.4):
        pillow = ball(0.07, 0.2, 0.2, 0.6).turned("y", -25).turned("z", d(-40, 0))
        yield "pillow", pillow.at(0.25 - x, y - 0.25, top + 0.3)


@family("mattress", "frame", "headboard", "pillow")
def bed(d: Dice) -> Parts:
    y, lift, thick = d(0.45, 0.9), d(0.1, 0.35), d(0.06, 0.14)
    levels = (lift, lift + d(0.9, 1.1)) if y < 0.6 and d.chance(0.4) else (lift,)
    yield "frame", cylinder(d(0.03, 0.06), 0, levels[-1], d.pick(4, 10)).at(0.96, y - 0.03).four()
    for z in levels:
        yield "frame", box(1, y, d(0.03, 0.09)).at(z=z)
        yield "mattress", ball(0.97, y * 0.97, thick, d(0.15, 0.3)).at(z=z + thick + 0.03)
        pillow = ball(0.17, 0.28, 0.06, 0.6).at(-0.72, 0, z + 2 * thick + 0.07)
        yield "pillow", pillow.at(y=y / 2).pair() if y > 0.62 else pillow
    yield "headboard", _back(d, y, d(0.5, 0.9)).at(-1, 0, lift)
    if d.chance(0.4):
        yield "frame", _back(d, y, d(0.3, 0.5)).at(1, 0, lift)


@family("side", "shelf", "back", "contents")
def shelves(d: Dice) -> Parts:
    x, y, z, thick, count = d(0.12, 0.3), d(0.3, 1), d(0.8, 2), d(0.01, 0.03), d.count(3, 7)
    yield "shelf", box(x, y, thick).row("z", 0.08, z, count)
    if d.chance(0.35):
        yield "side", cylinder(thick * 1.4, 0, z, d.pick(4, 10)).at(x, y).four()
    else:
        yield "side", box(x, thick, z / 2).at(z=z / 2).row("y", -y, y, d.pick(2, 2, 3, 4))
        if d.chance(0.6):
            yield "back", box(thick / 2, y, z / 2).at(-x, 0, z / 2)
    gap = (z - 0.08) / (count - 1)
    for _ in range(d.pick(0, 0, 3, 8)):
        tall, level = gap * d(0.2, 0.42), 0.08 + gap * d.count(0, count - 2)
        yield "contents", box(x * 0.7, d(0.02, 0.1), tall).at(0, y * d(-0.65, 0.65), level + tall)


@family("body", "front", "handle", "leg", "top")
def cabinet(d: Dice) -> Parts:
    x, y, z, lift = d(0.2, 0.4), d(0.3, 0.9), d(0.3, 0.9), d.pick(0, d(0.05, 0.35))
    rows, columns = d.count(1, 5), d.count(1, 3)
    yield "body", box(x, y, z)
    yield "top", box(x * d(1, 1.15), y * d(1, 1.1), 0.02).at(z=z + 0.02)
    if lift:
        yield "leg", _legs(d, x, y, lift).at(z=-z - lift)
    wide, tall, grip = y / columns, z / rows, d(0.03, 0.1)
    bar = tube(
        smooth([(0, -grip, 0), (0.06, -grip, 0), (0.06, grip, 0), (0, grip, 0)], 1), 0.012, 6
    )
    handle = d.pick(bar.turned("x", 90 * (rows == 1)), ball(0.03, rings=4).at(0.03))
    for name, piece in (("front", box(0.015, wide * 0.93, tall * 0.9)), ("handle", handle)):
        yield (
            name,
            piece.at(x).row("y", wide - y, y - wide, columns).row("z", tall - z, z - tall, rows),
        )


def _shade(d: Dice, radius: float) -> Piece:
    """A lampshade that hangs from the origin."""
    height, style = radius * d(0.7, 1.7), d.pick("cone", "cone", "drum", "dome", "globe")
    if style == "globe":
        return ball(radius * 0.8, z=radius * d(0.6, 1.1)).at(z=-radius / 2)
    if style == "dome":
        dome = smooth([(0.03, 0), (radius * d(0.3, 1), height * 0.1), (radius, height)])
        return vessel(dome, 0.008, 24).scaled(z=-1)
    top = radius * (1 if style == "drum" else d(0.3, 0.75))
    profile = [(radius, -height), (top, 0), (top - 0.008, 0), (radius - 0.008, -height)]
    return lathe(profile, d.pick(28, 28, 4, 6), loop=True).at(z=height * 0.4)


@family("base", "stem", "shade", "canopy")
def lamp(d: Dice) -> Parts:
    style = d.pick("table", "table", "floor", "desk", "arc", "pendant", "chandelier")
    radius, wire, height = d(0.16, 0.36), d(0.008, 0.025), d(0.5, 1)
    if style in ("pendant", "chandelier"):
        yield "canopy", lathe([(d(0.03, 0.1), height - d(0.02, 0.08)), (d(0.08, 0.16), height)])
        yield "stem", cylinder(wire, -0.05, height, 8)
        if style == "pendant":
            yield "shade", _shade(d, radius)
            return
        count, reach = d.count(3, 6), d(0.3, 0.55)
        arm = tube(
            smooth([(0, 0, 0), (reach / 2, 0, d(-0.3, 0)), (reach, 0, -0.1), (reach, 0, 0.1)]),
            wire,
            6,
        )
        yield "stem", arm.around(count)
        yield (
            "shade",
            _shade(d, radius * 0.4).scaled(z=d.pick(1, -1)).at(reach, 0, 0.12).around(count),
        )
        return
    foot, plinth = d(0.12, 0.26), d(0.02, 0.08)
    profile = [(foot, 0), (foot, plinth / 2), (foot * d(0.2, 1), plinth)]
    yield "base", lathe(profile, d.pick(24, 24, 4))
    if style in ("table", "floor"):
        height *= d(2, 2.6) if style == "floor" else 1
        yield "stem", d.pick(cylinder(wire, 0, height, 10), _spindle(d, d(0.03, 0.13), height))
        yield "shade", _shade(d, radius).at(z=height)
        return
    reach, height = d(0.3, 0.8), height * 1.5
    path = [
        (0, 0, 0),
        (d(-0.35, 0), 0, height * d(0.5, 0.9)),
        (reach / 2, 0, height * 1.1),
        (reach, 0, height),
    ]
    yield "stem", tube(smooth(path, 3) if style == "arc" else path, wire)
    yield "shade", _shade(d, radius * 0.7).turned("y", -d(0, 45)).at(reach, 0, height)


FAMILIES = (chair, table, sofa, bed, shelves, cabinet, lamp)
