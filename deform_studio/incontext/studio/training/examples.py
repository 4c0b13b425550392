"""Batches for the `studio` network. Every tensor has one entry for each of B examples."""

import torch
from torch import Tensor

from deform_studio.incontext.corruptions import POINTS
from deform_studio.incontext.studio.network.prompt_features import AlignedPair
from deform_studio.incontext.studio.training.corruption import (
    DENOISING,
    NOISY,
    NOTHING,
    RECONSTRUCTION,
    SPARSE,
    Corruption,
    corrupt,
    lowest_first,
    scanner_noise,
    spacings,
    typical_spacing,
)
from deform_studio.incontext.studio.training.options import Options
from deform_studio.incontext.studio.training.views import ViewPool, draw_styles
from deform_studio.nn.neighbours import gather, knn
from deform_studio.nn.random import RandomGenerator
from deform_studio.training.recipe import Batch

# Chamfer alone rewards piling new points onto known ones, so they keep this many spacings apart.
MIN_GAP = 0.4


def transfer(
    pool: ViewPool, corruption: Corruption, options: Options, random: RandomGenerator
) -> Batch:
    """Corrupted queries with their truth, and prompts that show the repair on other shapes."""
    smoothed = (corruption.kinds == NOISY) & (corruption.noise > 0)
    styles = draw_styles(corruption.patch_chance, random)
    views = pool.draw(styles, smoothed, random)
    spacing = typical_spacing(views.points)
    actual = corruption.sometimes_absent(options, random)
    query = corrupt(actual, views.points, views.normals, spacing, random)
    shown = corruption.as_shown(options, random)
    density = (spacings(query.clean, query.clean) / spacing[:, 0]).clamp_max(1)
    # A point may slide to make room only as far as noise has made its place uncertain.
    min_gap = density * torch.where(smoothed, actual.noise.clamp_max(MIN_GAP), MIN_GAP)[:, None]
    # Nor is an answer to be more even than its truth, whose style the prompt mostly shares.
    min_gap = torch.minimum(
        min_gap,
        _close_gap(views.points) / spacing[:, 0] + (corruption.kinds != RECONSTRUCTION)[:, None],
    )
    alike = random.chance(len(styles), of=0.5 + 0.45 * (corruption.kinds <= DENOISING))
    styles = torch.where(alike, styles, draw_styles(shown.patch_chance, random))
    scattered = shown.levels * (shown.kinds == DENOISING) * 100 / POINTS
    return {
        "query": query.points,
        "counts": corruption.counts,
        "is_outlier": query.is_outlier,
        "truth": query.clean,
        "normals": query.normals * smoothed[:, None, None],
        "twin": views.twin,
        "spacing": spacing,
        # Large clouds are densified without global attention, so that must be practised too.
        "seen_whole": random.chance(len(spacing), of=0.92 - 0.55 * (corruption.kinds == SPARSE)),
        "min_gap": min_gap,
        "repelled": torch.where(smoothed[:, None], 1.0, 0.15 * query.is_outlier),
        "pinned": ~query.is_outlier & (actual.noise == 0)[:, None],
        "noise": shown.noise,
        "outliers": shown.outliers + 1 - (-scattered).exp(),
        **prefixed("prompt", vars(prompts(pool, shown, styles, random))),
    }


def _close_gap(points: Tensor) -> Tensor:
    """(B, 1): two thirds of the distance within which a quarter of the points have a neighbour."""
    some = points[:, ::8]
    gaps = (gather(points, knn(some, points, 2)[..., 1]) - some).norm(dim=-1)
    return 2 / 3 * gaps.kthvalue(gaps.shape[1] // 4, keepdim=True).values


def idle_prompts(
    pool: ViewPool, size: int, options: Options, random: RandomGenerator
) -> AlignedPair:
    """Prompts with nothing left to do: all that registration leaves once its motion is undone."""
    kinds = torch.full((size,), NOTHING, device=random.device)
    corruption = Corruption.of_kinds(kinds, kinds, torch.full_like(kinds, POINTS), options, random)
    return prompts(pool, corruption, draw_styles(corruption.patch_chance, random), random)


def prompts(
    pool: ViewPool, corruption: Corruption, styles: Tensor, random: RandomGenerator
) -> AlignedPair:
    """Pairs whose rows match, pairs with shuffled rows, and pairs that were sampled separately."""
    size, idle = len(corruption.kinds), corruption.kinds == NOTHING
    views = pool.draw(styles, torch.zeros_like(idle), random)
    spacing = typical_spacing(views.points)
    corrupted = corrupt(corruption, views.points, views.normals, spacing, random)
    before, after = corrupted.points, corrupted.clean

    rescanned = random.chance(size, of=0.25 + 0.3 * idle)
    lasting = spacing * corruption.lasting_noise[:, None, None]
    twin = views.twin + lasting * scanner_noise(torch.zeros_like(after), random)
    swapped = (idle & random.chance(size, of=0.5))[:, None, None] & rescanned[:, None, None]
    after = torch.where(rescanned[:, None, None], twin, after)
    before, after = torch.where(swapped, after, before), torch.where(swapped, before, after)

    # No fitted motion is perfect, no file keeps every digit, and a prompt may even add noise.
    misfit = (
        random.log_uniform(size, 1, 1, low=0.005, high=0.3)
        * (1 + 3 * (idle & ~rescanned))[:, None, None]
    )
    inexact = random.chance(size, of=0.1 + 0.4 * (idle | rescanned))[:, None, None]
    before = before + inexact * misfit * spacing * random.waves(before, 3, 2.0)
    worse = (idle & random.chance(size, of=0.2))[:, None, None]
    added = random.log_uniform(size, 1, 1, low=0.002, high=1)
    after = after + worse * added * spacing * random.normal(size, POINTS, 3)

    whole = corruption.counts == POINTS
    matched = whole & ~rescanned & random.chance(size, of=0.7)
    # An after may lack its outliers, and a second scan may be thinner or miss one side.
    fewer_before = whole & rescanned & random.chance(size, of=0.4)
    fewer_after = whole & ~matched & random.chance(size, of=0.2 + 0.4 * rescanned)
    before_counts, after_counts = (
        torch.where(fewer, random.uniform(size, low=least * POINTS, high=POINTS).long(), most)
        for fewer, least, most in (
            (fewer_before, 0.7, corruption.counts),
            (fewer_after, 0.5, POINTS),
        )
    )
    sides = random.waves(after, 1, 0.7)[..., 0]
    keys = torch.where(random.chance(size, 1, of=0.5), sides, random.uniform(size, POINTS))
    shuffled = gather(after, lowest_first(keys, after_counts, random))
    after = torch.where(matched[:, None, None], after, shuffled)
    return AlignedPair(before, before_counts, after, after_counts, matched)


def prefixed(prefix: str, batch: Batch) -> Batch:
    """A batch that can be merged with others."""
    return {f"{prefix}/{name}": values for name, values in batch.items()}


def under(prefix: str, batch: Batch, rows: slice | Tensor = slice(None)) -> Batch:
    """The reverse of `prefixed`, for some rows."""
    start = f"{prefix}/"
    return {
        name.removeprefix(start): values[rows]
        for name, values in batch.items()
        if name.startswith(start)
    }
