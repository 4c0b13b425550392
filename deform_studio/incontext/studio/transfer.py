"""The deformation transfer network: it places the answer's points, then settles them.

B clouds, N query points, M answer points, K neighbours, C channels.
"""

import math

import torch
from torch import Tensor, nn

from deform_studio.incontext.studio.attention import POSITION_FEATURES, AttentionBlock, positions
from deform_studio.incontext.studio.graph import EDGE_FEATURES, Edges, Level, descent, real_rows
from deform_studio.incontext.studio.layers import Block, Kernel, Pyramid, perceptron, plain_norm
from deform_studio.nn.linear import Linear
from deform_studio.nn.neighbours import gather

_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
_BIRTH_FEATURES = 10
_STILL = 0.01
SEVERALFOLD = 3.5
OVERVIEW_POINTS = 288


class Step(nn.Module):
    """A gated offset: towards chosen neighbours, which lie on the surface, plus a free part."""

    def __init__(self, width: int, keys: int = 8) -> None:
        super().__init__()
        self.key = Linear(width, keys)
        self.edge_key = Linear(EDGE_FEATURES, keys)
        self.head = Linear(width, keys + 5)
        nn.init.normal_(self.head.weight, std=0.02)
        self.projection = Linear(width, 9, bias=False)
        nn.init.zeros_(self.projection.weight)

    def forward(self, x: Tensor, sources: Tensor, edges: Edges) -> Tensor:
        keys = gather(self.key(plain_norm(sources)), edges.rows) + self.edge_key(edges.features)
        # Offsets need more digits than mixed precision keeps.
        with torch.autocast(x.device.type, enabled=False):
            x = plain_norm(x.float())
            out = self.head(x)
            free, reach, gate, query = out[..., :3], out[..., 3:4], out[..., 4:5], out[..., 5:]
            weights = (keys * query[:, :, None]).sum(-1, keepdim=True).softmax(2)  # (B, M, K, 1)
            pull = (weights * edges.features[..., :3]).sum(2)
            # Following the pull along the surface as well would gather points into clumps.
            across = (self.projection(x).unflatten(-1, (3, 3)) * pull[:, :, None]).sum(-1)
            return edges.spacing * (2 * gate).sigmoid() * (free / 2 + (0.5 + reach) * pull + across)


class Imagination(nn.Module):
    """Wider layers for clouds that are to grow severalfold: the work is on their few points."""

    def __init__(self, outer: int, token: int, width: int = 160, depth: int = 3) -> None:
        super().__init__()
        self.enter = Linear(outer, width)
        self.kernel = Kernel(width // 2)
        self.position = Linear(POSITION_FEATURES, width)
        self.local = nn.ModuleList(Block(width, width // 2, token) for _ in range(depth))
        self.whole = nn.ModuleList(AttentionBlock(width) for _ in range(depth))
        self.leave = Linear(width, 3 * outer)
        nn.init.zeros_(self.leave.weight)
        nn.init.zeros_(self.leave.bias)

    def forward(self, x: Tensor, level: Level, token: Tensor, overview: Tensor | None) -> Tensor:
        """Features (B, N, 3C). `overview` (B,) marks the clouds that are seen whole."""
        x, kernel = self.enter(plain_norm(x)).float(), self.kernel(level.edges.features)
        if overview is not None:
            seen, real = overview[:, None, None], real_rows(level.counts, x.shape[1])
            points = torch.where(real[..., None], level.points, level.points[:, :1])
            middle = (points.amin(1, keepdim=True) + points.amax(1, keepdim=True)) / 2
            radius = (points - middle).norm(dim=-1, keepdim=True).amax(1, keepdim=True)
            x = x + seen * self.position(positions((points - middle) / radius.clamp_min(1e-9)))
        for local, whole in zip(self.local, self.whole, strict=True):
            x = local(x, level.edges.rows, kernel, token)
            if overview is not None:
                x = torch.where(seen, whole(x, real), x)
        return self.leave(plain_norm(x))


class Transfer(nn.Module):
    def __init__(self, widths: tuple[int, ...], depths: tuple[int, ...], token: int) -> None:
        super().__init__()
        width = widths[0]
        self.growth = perceptron(1, token, token)
        self.survey = Pyramid(widths, depths, token)
        self.imagination = Imagination(width, token)
        self.birth = perceptron(_BIRTH_FEATURES, 32, width)
        self.child = perceptron(width, 2 * width, width)
        self.place = Step(width)
        self.placed = Linear(3, width)
        self.review = Pyramid((width,), (depths[0],), token)
        self.settle = Step(width)

    def forward(
        self,
        points: Tensor,
        sizes: Tensor,
        total: int,
        token: Tensor,
        overview: Tensor | None = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Turn each of `points` (B, N, 3), in random order, into `sizes` (B, N) points.

        A size of 0 marks padding, and `overview` (B,) the clouds of at most `OVERVIEW_POINTS`
        that may be seen whole. Returns each answer point's parent (B, M) and its offset
        (B, M, 3) from the parent after placing and after settling.
        """
        counts = (sizes > 0).sum(1)
        token = token + self.growth((total / counts).log()[:, None] / 2)
        level = Level.of(points, counts)
        features = self.survey(level, token)  # (B, N, C)

        parents, ranks = descent(sizes, total)
        x = self.birth(_birth_order(ranks, gather(sizes, parents)))
        if total >= SEVERALFOLD * points.shape[1]:
            more, gain, crossed = self.imagination(features, level, token, overview).chunk(3, -1)
            features = features + more
            # Products let each sibling take its own direction from what its parent sees.
            x = x * (1 + gather(gain, parents)) + x.flip(-1) * gather(crossed, parents)
        x = x + gather(features, parents)
        x = x + self.child(plain_norm(x))  # (B, M, C)
        inherited = Edges(*(gather(values, parents) for values in vars(level.edges).values()))
        placed = self.place(x, features, inherited)

        level = Level.of(gather(points, parents) + placed.detach(), torch.full_like(counts, total))
        x = self.review(level, token, x + self.placed((placed / level.edges.spacing).asinh()))
        settled = placed + self.settle(x, x, level.edges)
        if not self.training:  # a gate never shuts fully, but what was right should stay exact
            settled = settled * (settled.norm(dim=-1, keepdim=True) > _STILL * level.edges.spacing)
        return parents, placed, settled


def _birth_order(ranks: Tensor, sizes: Tensor) -> Tensor:
    """Tells siblings apart, as seeds in a sunflower are, for a family of any size."""
    share = ranks / sizes
    angles = torch.stack([ranks * _GOLDEN_ANGLE, ranks * math.sqrt(2)], -1)
    radius = share.sqrt()[..., None]
    facts = [ranks == 0, ranks == 1, sizes == 1, share, 1 / sizes, sizes.log() / 2]
    stacked = torch.stack([fact.float() for fact in facts], -1)
    return 2 * torch.cat([stacked, radius * angles.cos(), radius * angles.sin()], -1)
