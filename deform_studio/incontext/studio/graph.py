"""Neighbourhoods measured in units of the local point spacing, so that size does not matter.

B clouds, N points, K neighbours. Clouds of one batch are padded: `counts` (B,) says how many
leading rows are real.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from deform_studio.nn.neighbours import gather, knn

NEIGHBOURS = 12
EDGE_FEATURES = 5
_THINNING = 4
_TINY = 1e-7


@dataclass
class Edges:
    rows: Tensor  # (B, N, K): the neighbours
    features: Tensor  # (B, N, K, 5): offset, length and log ratio of spacings
    spacing: Tensor  # (B, N, 1): the unit of `features`


@dataclass
class Level:
    points: Tensor
    counts: Tensor
    edges: Edges

    @classmethod
    @torch.no_grad()
    def of(cls, points: Tensor, counts: Tensor) -> "Level":
        rows = knn(points, points, NEIGHBOURS, counts)
        offsets = gather(points, rows) - points[:, :, None]
        spacing = offsets.norm(dim=-1).mean(-1, keepdim=True).clamp_min(_TINY)
        return cls(points, counts, _edges(rows, offsets, spacing, spacing))

    def thinned(self) -> "Level":
        """The leading quarter of the rows, which the caller has put in random or even order."""
        size = -(-self.points.shape[1] // _THINNING)
        return Level.of(self.points[:, :size], (self.counts + _THINNING - 1) // _THINNING)

    @torch.no_grad()
    def listening_to(self, other: "Level", neighbours: int) -> Edges:
        rows = knn(self.points, other.points, neighbours, other.counts)
        offsets = gather(other.points, rows) - self.points[:, :, None]
        return _edges(rows, offsets, self.edges.spacing, other.edges.spacing)


def _edges(rows: Tensor, offsets: Tensor, spacing: Tensor, their_spacing: Tensor) -> Edges:
    unit = spacing[:, :, None]
    # Far strays and one-point levels would otherwise give values of any size.
    offsets = offsets / torch.maximum(unit, offsets.norm(dim=-1, keepdim=True) / 6)
    contrast = (gather(their_spacing, rows) / unit).log().clamp(-4, 4)
    features = torch.cat([offsets, offsets.norm(dim=-1, keepdim=True), contrast], -1)
    return Edges(rows, features, spacing)


def real_rows(counts: Tensor, size: int) -> Tensor:
    """A mask (B, size) of the rows that are not padding."""
    return torch.arange(size, device=counts.device) < counts[:, None]


@torch.no_grad()
def family_sizes(points: Tensor, counts: Tensor, total: int) -> Tensor:
    """How many of `total` output points (B, N) each point becomes: more where the cloud is thin."""
    real = real_rows(counts, points.shape[1])
    rows = knn(points, points, 7, counts)
    gaps = (gather(points, rows[..., 1:3]) - points[:, :, None]).norm(dim=-1).mean(-1)
    areas = gather(gaps, rows).mean(-1).square().clamp_min(_TINY**2)
    typical = areas.masked_fill(~real, torch.nan).nanmedian(1, keepdim=True).values
    # The cap keeps strays, which look like very thin regions, from drawing all new points.
    shares = ((areas / typical).clamp(0.2, 3) * real).double().cumsum(1)
    added = (shares / shares[:, -1:] * (total - counts[:, None])).round().long()
    return real + added.diff(dim=1, prepend=torch.zeros_like(added[:, :1]))


def descent(sizes: Tensor, total: int) -> tuple[Tensor, Tensor]:
    """Each output point's parent and its rank in the family, both (B, total). Rank 0 is itself."""
    ends = sizes.cumsum(1)
    slots = torch.arange(total, device=sizes.device).expand(len(sizes), -1).contiguous()
    parents = torch.searchsorted(ends, slots, right=True)
    return parents, slots - (ends - sizes).gather(1, parents)
