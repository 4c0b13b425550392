"""What the `studio` network is trained to lower. Lengths are in point spacings."""

import torch
from torch import Tensor
from torch.nn import functional

from deform_studio.incontext.studio.extraction import AlignedPair
from deform_studio.incontext.studio.labelling import SLOTS
from deform_studio.incontext.studio.learning.examples import under
from deform_studio.incontext.studio.network import Reading, StudioNetwork
from deform_studio.incontext.studio.transfer import SEVERALFOLD
from deform_studio.nn.neighbours import gather, knn
from deform_studio.training.recipe import Batch


def reshape(
    network: StudioNetwork, batch: Batch, few: bool
) -> tuple[Reading, Tensor, Tensor, Tensor]:
    """The reading of the prompts, each answer point's parent, and the points placed and settled.

    With `few`, every query is to grow severalfold, and the padding beyond that is cut off.
    """
    reading = network.read(AlignedPair(**under("prompt", batch)))
    total = batch["truth"].shape[1]
    rows = slice(int(total / SEVERALFOLD) if few else None)
    query, sizes = batch["query"][:, rows], batch["sizes"][:, rows]
    parents, placed, settled = network.transfer(
        query, sizes, total, reading.token, batch["overview"]
    )
    starts = gather(query, parents)
    return reading, parents, starts + placed, starts + settled


def shape_loss(
    batch: Batch, parents: Tensor, placed: Tensor, settled: Tensor, evenness: float
) -> Tensor:
    """(B,). The square root keeps the hardest examples from drowning out the rest."""
    truth, placed, settled = (p / batch["spacing"] for p in (batch["truth"], placed, settled))
    newborn = functional.pad(parents[:, 1:] == parents[:, :-1], (1, 0))
    neighbours = gather(settled.detach(), knn(settled, settled, 2)[..., 1])
    crowding = (gather(batch["room"], parents) - _length(settled - neighbours)).relu().square()
    crowding = (crowding * torch.where(newborn, 1.0, gather(batch["jostled"], parents))).mean(1)
    pinned = gather(batch["pinned"], parents) * ~newborn
    slip = (_length(settled - gather(truth, parents)) * pinned).mean(1)
    final = _misfit(settled, truth, batch["normals"]) + evenness * crowding
    return final.sqrt() + 0.25 * _misfit(placed, truth, batch["normals"]).sqrt() + 0.15 * slip


def reading_loss(reading: Reading, batch: Batch) -> Tensor:
    """Prompts with something to do are known as such, and so is how much."""
    noise = functional.smooth_l1_loss(reading.noise, batch["noise"].sqrt(), beta=0.1)
    strays = functional.smooth_l1_loss(reading.strays, batch["strays"].sqrt(), beta=0.1)
    return functional.softplus(-reading.change).mean() + noise + strays


def idle_loss(reading: Reading) -> Tensor:
    return functional.softplus(reading.change).mean()


def label(network: StudioNetwork, batch: Batch) -> tuple[Tensor, Tensor]:
    """The loss and the accuracy, over the query's points whose part the prompt has."""
    given, wanted = batch["labelled_parts"], batch["unlabelled_parts"]
    chances = network.labelling(batch["labelled"], given, batch["unlabelled"], SLOTS)
    slots = torch.arange(SLOTS, device=given.device)
    known = (given[..., None] == slots).any(1).gather(1, wanted)
    # Small parts count for more, as they do in a mean over parts.
    weights = known / (wanted[..., None] == slots).sum(1).gather(1, wanted).add(8).sqrt()
    weights = weights / weights.sum(1, keepdim=True).clamp_min(1e-6)
    surprise = -(chances.gather(2, wanted[..., None])[..., 0] + 1e-3).log()
    right = chances.argmax(-1) == wanted
    return (weights * surprise).sum(1).mean(), (weights * right).sum(1).mean()


def _misfit(points: Tensor, truth: Tensor, normals: Tensor) -> Tensor:
    """Chamfer distance or, where noise is removed and normals are known, mostly height."""
    rows = knn(points, truth, 1)[..., 0]
    away = points - gather(truth, rows)
    bare = truth - gather(points, knn(truth, points, 1)[..., 0])
    height = (away * gather(normals, rows)).sum(-1).abs().mean(1)
    on_surface = (normals != 0).flatten(1).any(1)
    # Where the height is known, a point need not seek out the truth's own samples.
    off = _tamed_square((_length(away) - 0.8 * on_surface[:, None]).relu()).mean(1)
    uncovered = _tamed_square(_length(bare)).mean(1) * (1 - 0.65 * on_surface)
    return off + uncovered + 8 * height.square() + 1e-3


def _tamed_square(lengths: Tensor) -> Tensor:
    return 2 * functional.huber_loss(lengths, torch.zeros_like(lengths), "none", delta=2.0)


def _length(offsets: Tensor) -> Tensor:
    return (offsets.square().sum(-1) + 1e-6).sqrt()
