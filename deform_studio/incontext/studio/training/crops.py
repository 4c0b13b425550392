"""Dense, clean crops of procedural shapes. No torch, so that children can share the work.

Lengths are in standard deviations of the noise that a crop will be given.
"""

from collections.abc import Sequence

import numpy as np
from manifold3d import Manifold, OpType

from deform_studio.geometry.mesh.triangles import face_areas, is_closed
from deform_studio.geometry.procedural import FAMILIES, make_shape
from deform_studio.geometry.sampling import sample_surface
from deform_studio.geometry.shapes import Surface
from deform_studio.geometry.vectors import length
from deform_studio.incontext.studio.training.samplings import join, on_all_cores
from deform_studio.meshing.repair.union import as_manifold
from deform_studio.runtime.progress import report

POINTS = 8192
RADIUS = 21
_DEVIATIONS = (0.004, 0.018)  # of a shape's longest side

Crops = dict[str, np.ndarray]
"""The "points" and "normals" (n, POINTS, 3) in random order, and their "area" (n,)."""


def of_procedural(numbers: Sequence[int]) -> Crops:
    return on_all_cores(_of_numbers, numbers)


def _of_numbers(numbers: Sequence[int]) -> Crops:
    crops = []
    for index, number in enumerate(numbers):
        report("Making shapes", index / len(numbers))
        random = np.random.default_rng(number)
        deviation = np.exp(random.uniform(*np.log(_DEVIATIONS)))
        crops += [_crop(mesh, random) for mesh in (_thing(number, deviation), _carving(random))]
    return join(crops)


def _thing(number: int, deviation: float) -> Surface:
    """An everyday thing, without the overlaps of its parts, which no scanner sees."""
    seed, group = divmod(number, len(FAMILIES))
    mesh = make_shape(FAMILIES[group], seed)
    if not is_closed(mesh.faces):
        return mesh.with_points(mesh.points / deviation)
    parts = as_manifold(mesh.points / deviation, mesh.faces).decompose()
    return _surface(Manifold.batch_boolean(parts, OpType.Add))


def _carving(random: np.random.Generator) -> Surface:
    """A lump with bosses, pockets and holes of the sizes that noise blurs but does not erase."""
    machined = random.random() < 0.6
    body = _primitive(random, machined, 14, 50)
    for _ in range(random.integers(3, 7)):
        places = sample_surface(_surface(body), 4, int(random.integers(2**31))).points
        for place in places + random.normal(0, 1.5, places.shape):
            feature = _primitive(random, machined, 2.5, 22).translate(place)
            changed = body - feature if random.random() < 0.3 + 0.25 * machined else body + feature
            body = body if changed.is_empty() else changed
    return _surface(body)


def _primitive(random: np.random.Generator, machined: bool, least: float, most: float) -> Manifold:
    x, y, z = np.exp(random.uniform(np.log(least), np.log(most), 3))
    roll = random.random() + (0 if machined else 0.65)
    if roll < 0.35:
        body = Manifold.cube((x, y, z), center=True)
    elif roll < 0.7:
        body = Manifold.cylinder(1.5 * z, x / 2, x / 2, 28, center=True)
    elif roll < 0.85:
        body = Manifold.hull_points(random.normal(0, 0.4, (random.integers(5, 20), 3)) * (x, y, z))
    elif roll < 1.15:
        ends = [Manifold.sphere(side / 3, 24) for side in (x, y)]
        body = Manifold.batch_hull([ends[0], ends[1].translate((0, 0, z))])
    else:
        body = Manifold.sphere(0.6, 36).scale((x, y, z))
    square = machined and random.random() < 0.85
    return body.rotate(90.0 * random.integers(4, size=3) if square else random.uniform(0, 360, 3))


def _surface(body: Manifold) -> Surface:
    """With short edges, so that a crop's triangles lie mostly inside it."""
    mesh = body.refine_to_length(RADIUS).to_mesh64()
    return Surface(mesh.vert_properties, mesh.tri_verts.astype(np.int64))


def _crop(mesh: Surface, random: np.random.Generator) -> Crops:
    seed = int(random.integers(2**31))
    points = mesh.points - sample_surface(mesh, 1, seed).points[0] + random.normal(0, 2, 3)
    corners = points[mesh.faces]
    near = length(np.maximum(corners.min(1), -corners.max(1)).clip(0)) < RADIUS
    piece = Surface(points, mesh.faces[near])
    share = float(np.mean(length(sample_surface(piece, 2000, seed).points) < RADIUS))
    cloud = sample_surface(piece, int(1.1 * POINTS / max(share, 0.05)), seed)
    rows = np.resize(np.flatnonzero(length(cloud.points) < RADIUS), POINTS)
    crop = {
        "points": cloud.points[rows].astype(np.float16),
        "normals": cloud.fields["normal"][rows].astype(np.float16),
        "area": np.float32(share * face_areas(piece.points, piece.faces).sum()),
    }
    return {name: np.asarray(values)[None] for name, values in crop.items()}
