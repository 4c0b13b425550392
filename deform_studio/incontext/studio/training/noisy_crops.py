"""Batches for the voxel denoiser. Lengths are in voxels."""

import torch
from torch import Tensor
from torch.nn import functional

from deform_studio.incontext.studio.network.voxel_denoiser import DENSITIES
from deform_studio.incontext.studio.training import crops
from deform_studio.incontext.studio.training.corruption import scanner_noise
from deform_studio.nn.neighbours import gather
from deform_studio.nn.random import RandomGenerator
from deform_studio.training.recipe import Batch

SIDE, _RIM = 32, 3  # points in the rim lack context, and are not judged
_MOST_POINTS, _QUERIES, _PROBES = 2 * crops.POINTS, 1536, 768


def noisy(clean: Batch, random: RandomGenerator) -> Batch:
    """Noisy versions of crops, in any pose and at any density."""
    size = len(clean["area"])
    points, normals = _warped(clean["points"].float(), clean["normals"].float(), random)
    turn, scale = random.rotations(size), random.log_uniform(size, 1, 1, low=0.85, high=1.25)
    truth, normals = points @ turn * scale, normals @ turn

    density = random.log_uniform(size, low=DENSITIES[0], high=DENSITIES[1])
    counts = (density * clean["area"] * scale.flatten() ** 2).clamp(64, _MOST_POINTS)
    # Real scans thin out with range and slant.
    patchiness = 0.5 * random.uniform(size, 1) * random.chance(size, 1, of=0.3)
    chances = (patchiness * random.waves(truth, 1, 0.08)[..., 0]).exp() * counts[:, None]
    drawn = random.uniform(size, crops.POINTS) * crops.POINTS
    real = torch.cat([drawn < chances, drawn + crops.POINTS < chances], 1)

    # The voxel is only an estimate of the deviation, which also varies across a real scan.
    misjudged = torch.where(random.chance(size, of=0.15), 0.3, 0.07) * random.normal(size)
    misjudged = misjudged.clamp(-0.8, 0.6)
    noise = scanner_noise(normals.repeat(1, 2, 1), random)
    heights = (noise * normals.repeat(1, 2, 1)).sum(-1).abs().mean(1) * (torch.pi / 2) ** 0.5
    noise = noise * (misjudged.exp() / heights)[:, None, None]
    stray = random.chance(size, _MOST_POINTS, of=0.03 * random.uniform(size, 1) ** 4)
    points = truth.repeat(1, 2, 1) + noise * (1 + 3 * stray[..., None])

    def inside(places: Tensor, rim: float) -> Tensor:
        return places.abs().amax(-1) < SIDE / 2 - rim

    def leading(marked: Tensor, count: int) -> Tensor:
        return (~marked).byte().argsort(dim=1, stable=True)[:, :count]

    asked, probed = real & inside(points, _RIM), inside(truth, _RIM + 2)
    queries, probes = leading(asked, _QUERIES), leading(probed, _PROBES)
    asked = gather(asked, queries)
    area = clean["area"] * scale.flatten() ** 2 * inside(truth, _RIM).float().mean(1)
    return {
        "points": points + SIDE / 2,
        "real": real,
        "queries": gather(points, queries) + SIDE / 2,
        "asked": asked,
        "truth": truth + SIDE / 2,
        "normals": normals,
        "probes": probes,
        "probed": gather(probed, probes),
        "truth_gap": (clean["area"] / crops.POINTS).sqrt() * scale.flatten(),
        "query_gap": (area / asked.sum(1).clamp_min(1)).sqrt(),
    }


def _warped(points: Tensor, normals: Tensor, random: RandomGenerator) -> tuple[Tensor, Tensor]:
    """Half of the crops bent and dimpled, as things are that grew or were sculpted."""
    size = len(points)
    wanted = random.chance(size, 1, 1, of=0.55)
    for low, high in ((0.03, 0.08), (0.08, 0.3)):
        rates = random.log_uniform(size, 1, 1, low=low, high=high) * random.normal(size, 3, 4)
        slopes = 0.16 * wanted * random.uniform(size, 1, 1) * random.normal(size, 4, 3)
        heights = slopes / rates.norm(dim=1)[..., None].clamp_min(low)
        phases = points @ rates + random.uniform(size, 1, 4, high=2 * torch.pi)
        # Normals go by the inverse transpose of the Jacobian, here summed as a series.
        term, turned = normals, normals
        for _ in range(4):
            term = -((term @ heights.mT) * phases.cos()) @ rates.mT
            turned = turned + term
        points, normals = points + phases.sin() @ heights, functional.normalize(turned, dim=-1)
    return points, normals
