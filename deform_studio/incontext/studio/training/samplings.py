"""Many different samplings of each training shape. NumPy only, so that children can share it."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from deform_studio.geometry.procedural import FAMILIES, make_shape
from deform_studio.geometry.sampling import sample_surface
from deform_studio.geometry.shapes import Cloud, Surface
from deform_studio.runtime.child import run_in_child
from deform_studio.runtime.progress import report

POINTS = 1024
CANDIDATES = 3 * POINTS
# Procedural shapes are numbered, and those from here on are never trained on.
FIRST_HELD_OUT = 10**7
_SHAPES_A_CHILD = 250
# Whole shapes, sampled at random or evenly; pieces of a dense scan; a pack's own rows.
RANDOM, EVEN, PATCH, STORED = range(4)

Candidates = dict[str, np.ndarray]
"""Samplings that farthest-point sampling will thin to `POINTS`, stacked along the first axis.

"points" and "normals" (zero where unknown) are (n, CANDIDATES, 3), and "parts" (n, CANDIDATES).
"twin" (n, POINTS, 3) is another sampling of the same surface. The "style" is one of
`RANDOM`, `EVEN` and `PATCH`. Samplings of one "group" have parts that mean the same.
"""


def of_procedural(numbers: Sequence[int]) -> Candidates:
    """Two whole samplings and three patches of each of the numbered procedural shapes."""
    return on_all_cores(_of_numbers, numbers)


def on_all_cores(make: Callable[[Sequence[int]], Candidates], numbers: Sequence[int]) -> Candidates:
    shares = [numbers[i : i + _SHAPES_A_CHILD] for i in range(0, len(numbers), _SHAPES_A_CHILD)]
    if len(shares) == 1:
        return make(numbers)
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        made = []
        for share in threads.map(lambda share: run_in_child(make, share), shares):
            made.append(share)
            report("Making shapes", len(made) / len(shares))
    return join(made)


def of_clouds(
    clouds: np.ndarray, parts: np.ndarray, groups: np.ndarray, repeats: int, seed: int
) -> Candidates:
    """`repeats` whole samplings of each of `clouds` (n, P, 3)."""
    random = np.random.default_rng(seed)
    samplings = []
    for index, (points, labels, group) in enumerate(zip(clouds, parts, groups, strict=True)):
        report("Sampling shapes", index / len(clouds))
        cloud = Cloud(points, fields={"part": labels, "normal": np.zeros_like(points)})
        samplings += [_sampling(cloud, random, group, patch=False) for _ in range(repeats)]
    return join(samplings)


def join(sets: list[Candidates]) -> Candidates:
    return {name: np.concatenate([each[name] for each in sets]) for name in sets[0]}


def _of_numbers(numbers: Sequence[int]) -> Candidates:
    samplings = []
    for index, number in enumerate(numbers):
        report("Making shapes", index / len(numbers))
        seed, group = divmod(number, len(FAMILIES))
        random = np.random.default_rng(number)
        mesh = make_shape(FAMILIES[group], seed)
        dense = sample_surface(mesh, 4 * CANDIDATES, number)
        samplings += [_sampling(dense, random, group, patch=False) for _ in range(2)]
        for cloud in (dense, dense, _close_up(mesh, dense, random)):
            size = int(random.integers(2 * POINTS, 4 * POINTS))
            samplings.append(_sampling(_nearest(cloud, size, random), random, group, patch=True))
    return join(samplings)


def _nearest(cloud: Cloud, size: int, random: np.random.Generator) -> Cloud:
    centre = cloud.points[random.integers(len(cloud.points))]
    return cloud.take(np.argpartition(np.square(cloud.points - centre).sum(1), size)[:size])


def _close_up(mesh: Surface, dense: Cloud, random: np.random.Generator) -> Cloud:
    """Points on the triangles around one place, as dense as in a scan of millions."""
    centre, corners = dense.points[0], mesh.points[mesh.faces]
    outside = np.maximum(corners.min(1) - centre, centre - corners.max(1)).max(1)
    near = outside < random.uniform(0.03, 0.2)
    piece = Surface(mesh.points, mesh.faces[near], fields=mesh.fields)
    return sample_surface(piece, 6 * CANDIDATES, int(random.integers(2**31)))


def _sampling(cloud: Cloud, random: np.random.Generator, group: int, patch: bool) -> Candidates:
    stretch = np.exp(random.normal(0, 0.15, 3))
    points = cloud.points * stretch
    # The fewer candidates, the less even the thinned sampling: from random to very regular.
    style = random.choice(
        ["random", "uneven", "even"], p=(0.4, 0.3, 0.3) if patch else (0.25, 0.08, 0.67)
    )
    size = random.integers(POINTS * 3 // 2, CANDIDATES + 1) if style == "even" else POINTS
    weights = _uneven(points, random) if style == "uneven" else 0
    order = np.argsort(random.gumbel(size=len(points)) + weights)[::-1]
    rows = np.resize(order[:size], CANDIDATES)
    twin = np.resize(
        random.permutation(order if len(order) < 2 * POINTS else order[POINTS:]), POINTS
    )
    normals = cloud.fields["normal"][rows] / stretch
    centre = points[rows].mean(0)
    radius = np.abs(points[rows] - centre).max() or 1.0
    sampling = {
        "points": ((points[rows] - centre) / radius).astype(np.float16),
        "twin": ((points[twin] - centre) / radius).astype(np.float16),
        "normals": (normals / (np.linalg.norm(normals, axis=1)[:, None] + 1e-9)).astype(np.float16),
        "parts": cloud.fields["part"][rows].astype(np.uint8),
        "style": np.array(PATCH if patch else EVEN if style == "even" else RANDOM),
        "group": np.array(group),
    }
    return {name: values[None] for name, values in sampling.items()}


def _uneven(points: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Log densities that fall off across the shape, or come in a scanner's lines."""
    along = points @ random.normal(size=3)
    along = along / (along.std() or 1.0)
    if random.random() < 0.4:
        return 3 * np.sin(along * random.uniform(15, 40))
    return random.uniform(1, 2.5) * np.sin(along + random.uniform(0, 2 * np.pi))
