"""The deformation transfer network: it places the answer's points, then settles them.

B clouds, N query points, M answer points, K neighbours, C channels.
"""

import math

import torch
from torch import Tensor, nn

from deform_studio.incontext.studio.graph import EDGE_FEATURES, Edges, Level, descent
from deform_studio.incontext.studio.layers import Pyramid, perceptron, plain_norm
from deform_studio.nn.neighbours import gather

_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
_BIRTH_FEATURES = 10


class Step(nn.Module):
    """A gated offset: towards chosen neighbours, which lie on the surface, plus a free part."""

    def __init__(self, width: int, keys: int = 8) -> None:
        super().__init__()
        self.key = nn.Linear(width, keys)
        self.edge_key = nn.Linear(EDGE_FEATURES, keys)
        self.head = nn.Linear(width, keys + 5)
        nn.init.normal_(self.head.weight, std=0.02)

    def forward(self, x: Tensor, sources: Tensor, edges: Edges) -> Tensor:
        keys = gather(self.key(plain_norm(sources)), edges.rows) + self.edge_key(edges.features)
        # Offsets need more digits than mixed precision keeps.
        with torch.autocast(x.device.type, enabled=False):
            out = self.head(plain_norm(x.float()))
            free, reach, gate, query = out[..., :3], out[..., 3:4], out[..., 4:5], out[..., 5:]
            weights = (keys * query[:, :, None]).sum(-1, keepdim=True).softmax(2)  # (B, M, K, 1)
            pull = (weights * edges.features[..., :3]).sum(2)
            return edges.spacing * (2 * gate).sigmoid() * (free / 2 + (0.5 + reach) * pull)


class Transfer(nn.Module):
    def __init__(self, widths: tuple[int, ...], depths: tuple[int, ...], token: int) -> None:
        super().__init__()
        width = widths[0]
        self.growth = perceptron(1, token, token)
        self.survey = Pyramid(widths, depths, token)
        self.birth = perceptron(_BIRTH_FEATURES, 32, width)
        self.child = perceptron(width, 2 * width, width)
        self.place = Step(width)
        self.placed = nn.Linear(3, width)
        self.review = Pyramid((width,), (depths[0],), token)
        self.settle = Step(width)

    def forward(
        self, points: Tensor, sizes: Tensor, total: int, token: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Turn each of `points` (B, N, 3), in random order, into `sizes` (B, N) points.

        A size of 0 marks padding. Returns each answer point's parent (B, M) and its offset
        (B, M, 3) from the parent after placing and after settling.
        """
        counts = (sizes > 0).sum(1)
        token = token + self.growth((total / counts).log()[:, None] / 2)
        level = Level.of(points, counts)
        features = self.survey(level, token)  # (B, N, C)

        parents, ranks = descent(sizes, total)
        x = gather(features, parents) + self.birth(_birth_order(ranks, gather(sizes, parents)))
        x = x + self.child(plain_norm(x))  # (B, M, C)
        inherited = Edges(*(gather(values, parents) for values in vars(level.edges).values()))
        placed = self.place(x, features, inherited)

        level = Level.of(gather(points, parents) + placed.detach(), torch.full_like(counts, total))
        x = self.review(level, token, x + self.placed((placed / level.edges.spacing).asinh()))
        return parents, placed, placed + self.settle(x, x, level.edges)


def _birth_order(ranks: Tensor, sizes: Tensor) -> Tensor:
    """Tells siblings apart, as seeds in a sunflower are, for a family of any size."""
    share = ranks / sizes
    angles = torch.stack([ranks * _GOLDEN_ANGLE, ranks * math.sqrt(2)], -1)
    radius = share.sqrt()[..., None]
    facts = [ranks == 0, ranks == 1, sizes == 1, share, 1 / sizes, sizes.log() / 2]
    stacked = torch.stack([fact.float() for fact in facts], -1)
    return 2 * torch.cat([stacked, radius * angles.cos(), radius * angles.sin()], -1)
