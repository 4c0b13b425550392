"""Pairs of shapes from which the `studio` network learns to copy labels."""

import torch
from torch import Tensor

from deform_studio.incontext.corruptions import POINTS, turn_about
from deform_studio.incontext.studio.network.model import LABEL_SLOTS
from deform_studio.incontext.studio.training.views import ViewPool, poses
from deform_studio.nn.neighbours import gather, knn
from deform_studio.nn.random import RandomGenerator
from deform_studio.nn.sampling import unit_ball
from deform_studio.training.recipe import Batch

_MOST_PARTS = 256
_SHORTEST_DIVIDED = 0.3  # of a shape's half size


def labelled_pairs(pool: ViewPool, size: int, random: RandomGenerator) -> Batch:
    """Pairs of related shapes in about the same pose, with labels dealt out at random."""
    pair = pool.draw_related(size, random)
    # Users paint what they like, so shapes of one part are divided into patches.
    painted = (pair[0][1] == pair[0][1][:, :1]).all(1, keepdim=True)
    seeds = gather(_whitened(pair[0][0]), random.integers(size, LABEL_SLOTS, below=POINTS))
    brushes = 2 + random.integers(size, below=5)
    # Users lump parts together and divide them, so the prompt alone must say what a part is.
    deal = random.orders(size, LABEL_SLOTS).repeat(1, _MOST_PARTS // LABEL_SLOTS + 1)
    lumps = random.integers(*deal.shape, below=4)
    deal = torch.where(random.chance(size, 1, of=0.35), deal.gather(1, lumps), deal)
    pose = poses(size, random, tumbling=0.08)

    batch = {}
    for role, (points, parts), labels in zip(
        ("labelled", "unlabelled"), pair, _divided(pair, random), strict=True
    ):
        patches = knn(_whitened(points), seeds, 1, brushes)[..., 0]
        parts, labels = (torch.where(painted, patches, each) for each in (parts, labels))
        batch[role] = unit_ball(_vary(points, parts % LABEL_SLOTS, random) @ pose)
        batch[f"{role}_parts"] = deal.gather(1, labels)
    return batch


def _divided(pair: list[tuple[Tensor, Tensor]], random: RandomGenerator) -> list[Tensor]:
    """Both shapes' parts (B, N). In some pairs, one part's end or two ends become a new part."""
    (_, first), (_, second) = pair
    size = len(first)
    part = first.gather(1, random.integers(size, 1, below=first.shape[1]))
    new = (torch.maximum(first, second).amax(1, keepdim=True) + 1) % _MOST_PARTS
    axis, side = random.integers(size, 1, below=3), 2 * random.integers(size, 1, below=2) - 1
    # Most shapes are symmetric along y, where one end could not be told from the other.
    both_ends = random.chance(size, 1, of=0.25 + 0.6 * (axis == 1))
    start, wanted = random.uniform(size, 1, low=0.55, high=0.9), random.chance(size, 1, of=0.4)
    ends = []
    for points, parts in pair:
        along, inside = side * points.take_along_dim(axis[..., None], 2)[..., 0], parts == part
        low = along.masked_fill(~inside, torch.inf).amin(1, keepdim=True)
        length = along.masked_fill(~inside, -torch.inf).amax(1, keepdim=True) - low
        share = (along - low) / length
        ends.append(inside & (torch.where(both_ends, (2 * share - 1).abs(), share) > start))
        wanted = wanted & (length > _SHORTEST_DIVIDED)
    return [
        torch.where(end & wanted, new, parts) for end, (_, parts) in zip(ends, pair, strict=True)
    ]


def _whitened(points: Tensor) -> Tensor:
    """Undoes the stretch by which two samplings of one shape differ."""
    return (points - points.mean(1, keepdim=True)) / (points.std(1, keepdim=True) + 0.05)


def _vary(points: Tensor, parts: Tensor, random: RandomGenerator) -> Tensor:
    """Another shape of the same kind: parts resized, the whole stretched, warped and turned."""
    size = len(points)
    members = torch.nn.functional.one_hot(parts, LABEL_SLOTS).float()
    centres = members.mT @ points / members.sum(1).clamp_min(1)[..., None]
    boldness = random.uniform(size, 1, 1)
    growth = (0.18 * boldness * random.normal(size, LABEL_SLOTS, 3)).exp() - 1
    points = points + (points - gather(centres, parts)) * gather(growth, parts)
    points = points * (0.2 * random.normal(size, 1, 3)).exp()
    points = points + 0.09 * random.uniform(size, 1, 1) ** 2 * random.waves(points, 3, 1.5)
    jitter = 0.015 * random.uniform(size, 1, 1) ** 3
    askew = 0.15 * random.normal(size) * random.chance(size, of=0.25)
    heading = askew + random.uniform(size, high=2 * torch.pi) * random.chance(size, of=0.03)
    heading = heading + random.integers(size, below=4) * random.chance(size, of=0.05) * torch.pi / 2
    return (points + jitter * random.normal(size, POINTS, 3)) @ turn_about(2, heading)
