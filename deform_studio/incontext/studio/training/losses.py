"""The `studio` network's losses. Lengths are in point spacings."""

import torch
from torch import Tensor
from torch.nn import functional

from deform_studio.incontext.studio.network.graph import real_rows
from deform_studio.incontext.studio.network.model import (
    LABEL_SLOTS,
    PromptReading,
    StudioNetwork,
    TransferOutput,
)
from deform_studio.incontext.studio.network.prompt_features import AlignedPair
from deform_studio.incontext.studio.network.selection import nearest_kept
from deform_studio.incontext.studio.training.examples import under
from deform_studio.incontext.studio.training.options import Options
from deform_studio.nn.neighbours import gather, knn
from deform_studio.training.recipe import Batch


def transfer(network: StudioNetwork, batch: Batch) -> tuple[PromptReading, TransferOutput, Tensor]:
    """The reading of the prompts, the network's answer, and that answer's points."""
    reading = network.read(AlignedPair(**under("prompt", batch)))
    query, total = batch["query"], batch["truth"].shape[1]
    answer = network.transfer(query, batch["counts"], total, reading.token, batch["seen_whole"])
    return reading, answer, gather(query, answer.parents) + answer.offsets


def shape_loss(batch: Batch, answer: TransferOutput, points: Tensor, options: Options) -> Tensor:
    """(B,): Chamfer distance, with a repulsion loss (PU-Net: Yu et al., 2018).

    The square root keeps the hardest examples from drowning out the rest.
    """
    truth, points = batch["truth"] / batch["spacing"], points / batch["spacing"]
    parents, is_new = answer.parents, answer.is_new
    neighbours = gather(points.detach(), knn(points, points, 2)[..., 1])
    repulsion = (gather(batch["min_gap"], parents) - _length(points - neighbours)).relu().square()
    repulsion = (repulsion * torch.where(is_new, 1.0, gather(batch["repelled"], parents))).mean(1)
    pinned = gather(batch["pinned"], parents) * ~is_new
    slip = (_length(points - gather(truth, parents)) * pinned).mean(1)
    # Noise along a surface cannot be seen, so moving that way only makes clumps.
    normals, moves = gather(batch["normals"], parents), answer.offsets / batch["spacing"]
    slide = torch.linalg.cross(moves, normals).square().sum(-1).clamp_max(4)
    slide = (slide * ~is_new * ~gather(batch["is_outlier"], parents)).mean(1)
    targets = knn(points, truth, 1)[..., 0]
    misfit, _ = _chamfer(points, torch.ones_like(is_new), targets, truth, batch["normals"])
    squares = misfit + options.evenness * repulsion + options.sliding_weight * slide
    return squares.sqrt() + options.pinning_weight * slip


def selection_loss(batch: Batch, answer: TransferOutput, options: Options) -> Tensor:
    """(B,). Choosing has no gradient, so all that goes into the choice is taught directly."""
    allocation, size, spacing = answer.allocation, batch["query"].shape[1], batch["spacing"]
    truth, placed = batch["truth"] / spacing, answer.placed / spacing
    owners = nearest_kept(batch["truth"], batch["query"], allocation.kept)
    missing = (batch["truth"] != gather(batch["query"], owners)).any(-1)
    missing[:, 0] |= ~missing.any(1)
    # Proposals aim for what is missing, or they would all shelter beside known points.
    targets = (
        knn(placed[:, :size], truth, 1)[..., 0],
        nearest_kept(placed[:, size:], truth, missing),
    )
    new = 1 - allocation.kept.sum(1) / truth.shape[1]
    # Only some proposals are taken, so it is better to offer a wrong one than to lack a right one.
    taken = new * truth.shape[1] / allocation.real.sum(1).clamp_min(1)
    weights = torch.cat([allocation.kept, allocation.real * taken[:, None] * 0.7], 1)
    misfit, misses = _chamfer(placed, weights, torch.cat(targets, 1), truth, batch["normals"])
    min_gap = gather(batch["min_gap"], allocation.parents)
    repulsion = _mean((min_gap - answer.gaps / spacing[:, 0]).relu().square(), allocation.real)
    error_loss = _huber(answer.errors / spacing[:, 0] - misses[:, size:].detach())

    outliers = functional.binary_cross_entropy_with_logits(
        -answer.inlier_logits, batch["is_outlier"][:, :size].float(), reduction="none"
    )
    # Under noise, nothing shows where a few outliers once were.
    telling = torch.where(missing.all(1), new, 1.0)
    choosing = options.allocation_weight * (
        _allocation_loss(answer, owners) * telling + _mean(error_loss, allocation.real) * new.sqrt()
    )
    return (
        options.proposal_weight * (misfit + options.evenness * new * repulsion).sqrt()
        + options.inlier_weight * _mean(outliers, real_rows(batch["counts"], size))
        + choosing
    )


def _allocation_loss(answer: TransferOutput, owners: Tensor) -> Tensor:
    """KL divergence of the upsampling logits from the share of the truth nearest to each point."""
    owned = torch.zeros_like(answer.upsampling_logits).scatter_add(
        1, owners, torch.ones_like(owners).float()
    )
    owed = (owned - 1).relu()
    wanted = (owed / owed.sum(1, keepdim=True).clamp_min(1) + 1e-9).log()
    shares = answer.upsampling_logits.masked_fill(~answer.allocation.kept, -1e4).log_softmax(1)
    return _mean(wanted - shares, owed)


def jet_loss(network: StudioNetwork, batch: Batch, answer: TransferOutput) -> Tensor:
    """(B,): how far jet fitting leaves points from the true surface, and it from them."""
    points = gather(batch["query"], answer.parents) + network.smoothed(batch["query"], answer)
    points, truth, probes = (p / batch["spacing"] for p in (points, batch["truth"], batch["twin"]))
    rows = knn(points, truth, 1)[..., 0]
    away, normals = points - gather(truth, rows), gather(batch["normals"], rows)
    off = (away * normals).sum(-1).abs() + 0.5 * (_length(away) - 1).relu()
    bare = _length(probes - gather(points, knn(probes, points, 1)[..., 0])).clamp_max(2)
    # In proportion, since a tenth less noise is as welcome in a good scan as in a bad one.
    loss = (off.mean(1) + 0.02).log() + 1.5 * bare.mean(1).log()
    return (loss + 4) * (normals != 0).flatten(1).any(1)


def reading_loss(reading: PromptReading, batch: Batch) -> Tensor:
    """Prompts with something to do are known as such, and so is how much."""
    noise = functional.smooth_l1_loss(reading.noise, batch["noise"].sqrt(), beta=0.1)
    outliers = functional.smooth_l1_loss(reading.outliers, batch["outliers"].sqrt(), beta=0.1)
    return functional.softplus(-reading.change).mean() + noise + outliers


def idle_loss(reading: PromptReading) -> Tensor:
    return functional.softplus(reading.change).mean()


def label(network: StudioNetwork, batch: Batch) -> tuple[Tensor, Tensor]:
    """The loss and the accuracy, over the query's points whose part the prompt has.

    The loss is cross-entropy with a soft Jaccard loss (Rahman and Wang, 2016).
    """
    given, wanted = batch["labelled_parts"], batch["unlabelled_parts"]
    probabilities = network.labelling(batch["labelled"], given, batch["unlabelled"], LABEL_SLOTS)
    slots = torch.arange(LABEL_SLOTS, device=given.device)
    shown, true = (given[..., None] == slots).any(1), wanted[..., None] == slots
    known = shown.gather(1, wanted)
    # Small parts count for more, as they do in a mean over parts.
    weights = known / true.sum(1).gather(1, wanted).add(8).sqrt()
    weights = weights / weights.sum(1, keepdim=True).clamp_min(1e-6)
    log_loss = -(probabilities.gather(2, wanted[..., None])[..., 0] + 1e-3).log()
    right = probabilities.argmax(-1) == wanted
    said = probabilities * known[..., None]
    overlap = (said * true).sum(1)
    jaccard = _mean(overlap / ((said + true).sum(1) - overlap + 1), shown & true.any(1))
    return ((weights * log_loss).sum(1) + 1 - jaccard).mean(), (weights * right).sum(1).mean()


def _chamfer(
    points: Tensor, weights: Tensor, targets: Tensor, truth: Tensor, normals: Tensor
) -> tuple[Tensor, Tensor]:
    """Chamfer distance or, where noise is removed and normals are known, mostly height.

    Each point is measured from the row of the truth in `targets`. Also returns how far each is off.
    """
    away = points - gather(truth, targets)
    bare = truth - gather(points, nearest_kept(truth, points, weights > 0))
    heights = (away * gather(normals, targets)).sum(-1).abs()
    on_surface = (normals != 0).flatten(1).any(1)
    # Where the height is known, a point need not seek out the truth's own samples.
    off = (_length(away) - 0.8 * on_surface[:, None]).relu()
    uncovered = _huber(_length(bare)).mean(1) * (1 - 0.65 * on_surface)
    misfit = _mean(_huber(off), weights) + uncovered + 8 * _mean(heights, weights).square()
    return misfit + 1e-3, off + 2 * heights


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum(1) / weights.sum(1).clamp_min(1)


def _huber(lengths: Tensor) -> Tensor:
    """The Huber loss: the square up to three spacings, and linear beyond."""
    return 2 * functional.huber_loss(lengths, torch.zeros_like(lengths), "none", delta=3.0)


def _length(offsets: Tensor) -> Tensor:
    return (offsets.square().sum(-1) + 1e-6).sqrt()
