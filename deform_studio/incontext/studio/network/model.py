"""The `studio` network. Its layers are in layers.py.

As in DeformPIC ("Deformation-based In-Context Learning for Point Cloud Understanding"), an
extraction network reads the prompt into a task token, which steers a transfer network through
AdaLN-Zero. This transfer network keeps the query's points and adds to them, where the paper's
redraws them.

B clouds, N query points, P proposed points, S = N + P, M output points, C channels, T token width.
"""

import math
from dataclasses import asdict, dataclass
from typing import Any

import torch
from torch import Tensor, nn

from deform_studio.incontext.studio.network import selection
from deform_studio.incontext.studio.network.graph import Level, real_rows
from deform_studio.incontext.studio.network.jet_fitting import JetFitting
from deform_studio.incontext.studio.network.layers import (
    POSITION_FEATURES,
    AttentionBlock,
    Kernel,
    MLPHead,
    OffsetHead,
    PointUNet,
    Resample,
    UpsamplingBranch,
    fourier_features,
    layer_norm,
    mlp,
    pool,
)
from deform_studio.incontext.studio.network.prompt_features import FEATURES, AlignedPair, describe
from deform_studio.incontext.studio.network.selection import Allocation, Region
from deform_studio.incontext.studio.network.voxel_denoiser import VoxelDenoiser
from deform_studio.nn.linear import Linear
from deform_studio.nn.neighbours import gather
from deform_studio.runtime.errors import InputError
from deform_studio.training.weights import network_holding

CONDITIONINGS = ("extracted", "identity", "none")
WIDE_BRANCH_RATIO = 3.5  # from this ratio of output to input points, the upsampling branch runs
LABEL_POINTS, LABEL_SLOTS, MOST_LABELS = 1024, 12, 256
_INLIER_PRIOR = 2.0  # the inlier logit of an untrained network
_SMALLEST_MOVE = 0.01  # in point spacings


@dataclass(frozen=True)
class Architecture:
    """The default sizes are the shipped network's."""

    widths: tuple[int, ...] = (80, 128, 160)
    """The transfer network's channels on all points, a quarter and a sixteenth of them."""
    depths: tuple[int, ...] = (2, 2, 3)
    token: int = 48
    label_local: int = 96
    label_width: int = 160
    label_depth: int = 6
    named_parts: int = 0
    """How many parts of a labelled training set it knows by number."""
    heavy_noise: bool = False
    """Whether it has the voxel denoiser, which is trained apart and added. The shipped one has."""
    conditioning: str = "extracted"
    """The paper's ablations replace the task token by a static "identity", or by "none"."""
    motion: str = "smooth"
    """The richest motion that is fitted in closed form: "none", "rigid" or "smooth"."""

    def __post_init__(self) -> None:
        if self.conditioning not in CONDITIONINGS:
            choices = ", ".join(CONDITIONINGS)
            raise InputError(f"conditioning must be one of {choices}, not {self.conditioning!r}.")


@dataclass
class PromptReading:
    """What the network reads in each prompt. All are (B,) but the token."""

    token: Tensor
    change: Tensor  # the logit of there being anything to do beyond the closed-form motion
    noise: Tensor  # the square root of the noise removed, in point spacings
    outliers: Tensor  # the square root of the fraction of points that were outliers

    @property
    def noise_level(self) -> float:
        return float(self.noise.clamp_min(0)) ** 2

    @property
    def outlier_fraction(self) -> float:
        return float(self.outliers.clamp_min(0)) ** 2


@dataclass
class TransferOutput:
    allocation: Allocation
    inlier_logits: Tensor  # (B, N)
    upsampling_logits: Tensor  # (B, N): of each point's share of the proposals
    placed: Tensor  # (B, S, 3): query points and proposals, before refinement
    gaps: Tensor  # (B, P): from each proposal to the nearest kept point
    errors: Tensor  # (B, P): each proposal's predicted distance from any true point
    chosen: Tensor  # (B, M): indices into S, in rising order
    parents: Tensor  # (B, M): indices into N
    offsets: Tensor  # (B, M, 3): from the parent, after refinement

    @property
    def is_new(self) -> Tensor:
        """(B, M): which output points were proposals."""
        return self.chosen >= self.inlier_logits.shape[1]


class Extraction(nn.Module):
    """The deformation extraction network: a PointNet (Qi et al., 2017) over anchors' features."""

    def __init__(self, token: int, width: int = 64) -> None:
        super().__init__()
        self.sides = nn.ModuleList(mlp(FEATURES, width, width, width) for _ in range(2))
        self.summary = mlp(4 * width + 1, 2 * token, token)

    def forward(self, pair: AlignedPair) -> Tensor:
        pooled = [(pair.after_counts / pair.before_counts).log()[:, None]]
        for side, features in zip(self.sides, describe(pair), strict=True):
            x = side(features)  # (B, anchors, C)
            pooled += [x.mean(1), x.amax(1)]
        return layer_norm(self.summary(torch.cat(pooled, -1)))  # (B, T)


class UpsamplingHead(nn.Module):
    """The upsampling head: copies each parent's features, with a code that tells the copies apart.

    This is feature expansion as in PU-GAN (Li et al., 2019), for any number of copies a point.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.code_embedding = mlp(10, 32, width)
        self.mlp = mlp(width, 2 * width, width)

    def forward(
        self, features: Tensor, film: Tensor | None, allocation: Allocation, parents: Tensor
    ) -> Tensor:
        ranks = torch.cat([torch.zeros_like(allocation.children), allocation.ranks], 1)  # (B, S)
        x = self.code_embedding(self._codes(ranks, gather(1 + allocation.children, parents)))
        if film is not None:
            # Products let each copy take its own direction from what its parent sees.
            gain, crossed = gather(film, parents).chunk(2, -1)
            x = x * (1 + gain) + x.flip(-1) * crossed
        x = x + gather(features, parents)  # (B, S, C)
        return x + self.mlp(layer_norm(x))

    @staticmethod
    def _codes(ranks: Tensor, copies: Tensor) -> Tensor:
        """(B, S, 10): each copy's rank, and its place on two spirals that fill a disc evenly."""
        fraction, golden_angle = ranks / copies, math.pi * (3 - math.sqrt(5))
        angles = torch.stack([ranks * golden_angle, ranks * math.sqrt(2)], -1)
        radius = fraction.sqrt()[..., None]
        facts = [ranks == 0, ranks == 1, copies == 1, fraction, 1 / copies, copies.log() / 2]
        stacked = torch.stack([fact.float() for fact in facts], -1)
        return 2 * torch.cat([stacked, radius * angles.cos(), radius * angles.sin()], -1)


class Transfer(nn.Module):
    """The deformation transfer network: it drops outliers, proposes points and refines the rest."""

    def __init__(self, widths: tuple[int, ...], depths: tuple[int, ...], token: int) -> None:
        super().__init__()
        width = widths[0]
        self.ratio_embedding = mlp(1, token, token)
        self.encoder = PointUNet(widths, depths, token)
        self.upsampling_branch = UpsamplingBranch(width, token)
        self.upsampling_head = UpsamplingHead(width)
        self.offset_head = OffsetHead(width)
        self.offset_embedding = Linear(3, width)
        self.refiner = PointUNet((width,), (depths[0],), token)
        self.refinement_head = OffsetHead(width)
        self.point_head = MLPHead(width, 48, 2)
        self.error_head = MLPHead(width, 48, 1)

    def forward(
        self,
        points: Tensor,
        counts: Tensor,
        total: int,
        token: Tensor,
        seen_whole: Tensor | None = None,
        regions: list[Region] | None = None,
        inlier_threshold: float | None = 0.0,
    ) -> TransferOutput:
        """Turn the first `counts` (B,) of `points` (B, N, 3), in random order, into `total` = M.

        `seen_whole` (B,) marks small clouds that get global attention. `regions`, if given, divide
        the points and the total between them. Points whose inlier logit is under `inlier_threshold`
        are dropped. With None all are kept, and outliers only make no proposals.
        """
        batch, size, _ = points.shape
        regions = regions or [Region(real_rows(counts, size), total)]
        token = token + self.ratio_embedding((total / counts).log()[:, None] / 2)  # (B, T)

        # Encode the query.
        level = Level.of(points, counts)
        features, film = self.encoder(level, token), None  # (B, N, C)
        if total >= WIDE_BRANCH_RATIO * size:
            more, film = self.upsampling_branch(features, level, token, seen_whole)
            features = features + more

        # Decide which points are inliers, and how many proposals each makes.
        inlier, upsampling = self.point_head(layer_norm(features)).unbind(-1)  # (B, N) each
        inlier, upsampling = _INLIER_PRIOR + 4 * inlier, upsampling + level.log_areas()
        padded = selection.most_proposals(total) if self.training else None
        if inlier_threshold is None:
            keep, shares = torch.ones_like(inlier), upsampling + 4 * inlier.clamp_max(0)
        else:
            keep, shares = inlier - inlier_threshold, upsampling
        allocation = selection.allocate(keep, shares, regions, padded)

        # Place the query's points and the proposals.
        own = torch.arange(size, device=points.device).expand(batch, -1)
        parents = torch.cat([own, allocation.parents], 1)  # (B, S)
        x = self.upsampling_head(features, film, allocation, parents)  # (B, S, C)
        edges = level.edges.take(parents)
        offsets = self.offset_head(x, features, edges)  # (B, S, 3)
        placed = gather(points, parents) + offsets

        # Keep the inliers, and the proposals that fill the widest gaps.
        errors = (self.error_head(layer_norm(x[:, size:])) * edges.spacing[:, size:])[..., 0]
        gaps, chosen = errors, own
        if allocation.parents.shape[1]:
            proposals, known = placed[:, size:], placed[:, :size].detach()
            nearest = gather(known, selection.nearest_kept(proposals, known, allocation.kept))
            gaps = ((proposals - nearest).square().sum(-1) + 1e-12).sqrt()  # (B, P)
            taken = selection.choose(allocation, proposals, gaps, errors, regions)
            chosen = selection.marked_first(torch.cat([allocation.kept, taken], 1))[:, :total]

        offsets = self._refine(token, *(gather(part, chosen) for part in (x, placed, offsets)))
        parents = gather(parents, chosen)  # (B, M)
        return TransferOutput(
            allocation, inlier, upsampling, placed, gaps, errors, chosen, parents, offsets
        )

    def _refine(self, token: Tensor, x: Tensor, placed: Tensor, offsets: Tensor) -> Tensor:
        """Offsets (B, M, 3) from the parents, once the chosen points have seen each other."""
        level = Level.of(placed.detach(), torch.full((len(x),), x.shape[1], device=x.device))
        x = x + self.offset_embedding((offsets / level.edges.spacing).asinh())
        x = self.refiner(level, token, x)  # (B, M, C)
        offsets = offsets + self.refinement_head(x, x, level.edges)
        if self.training:
            return offsets
        # A gate never shuts fully, but what was right should stay exact.
        return offsets * (offsets.norm(dim=-1, keepdim=True) > _SMALLEST_MOVE * level.edges.spacing)


class Labelling(nn.Module):
    """One-shot part segmentation: query points attend to prompt points and take their labels.

    Self- and cross-attention alternate as in SuperGlue (Sarlin et al., 2020), and labels are read
    out as in matching networks (Vinyals et al., 2016), so they may mean anything.
    """

    def __init__(self, local: int, width: int, depth: int, token: int = 8) -> None:
        super().__init__()
        self.token = nn.Parameter(torch.randn(1, token))
        self.position = mlp(POSITION_FEATURES, local, local)
        self.local = PointUNet((local, local, local), (2, 2, 1), token)
        self.down = Resample(local, local // 2, width)
        self.shortcut = Linear(local, width)
        # Slots only tell labels apart: training assigns them at random. The last marks the query.
        self.slots = nn.Embedding(LABEL_SLOTS + 1, width)
        nn.init.normal_(self.slots.weight, std=0.5)
        self.blocks = nn.ModuleList(AttentionBlock(width) for _ in range(depth))
        self.up = Resample(width, local, local)
        self.detail = PointUNet((local,), (2,), token)
        self.descriptor = Linear(local, 64)

    def forward(self, prompt: Tensor, labels: Tensor, query: Tensor, label_count: int) -> Tensor:
        """Probabilities (B, N, labels), for clouds in the unit ball and in farthest-point order."""
        points = torch.cat([prompt, query])  # (2B, N, 3)
        token = self.token.expand(len(points), -1)
        level = Level.of(points, torch.full_like(points[:, 0, 0], points.shape[1]).long())
        features = self.local(level, token, self.position(fourier_features(points)))  # (2B, N, C)

        coarse = level.coarser()
        size = coarse.points.shape[1]
        x = self.shortcut(features[:, :size]) + self.down(features, coarse.edges_from(level, 8))
        slots = labels[:, :size] % LABEL_SLOTS
        slots = torch.cat([slots, torch.full_like(slots, LABEL_SLOTS)])
        x = x + gather(self.slots.weight[None], slots.flatten()[None]).view_as(x)  # (2B, N/4, C)
        for index, block in enumerate(self.blocks):
            across = index % 2 == 1
            x = torch.cat(block(torch.cat(x.chunk(2), 1)).chunk(2, 1)) if across else block(x)

        features = self.detail(level, token, features + self.up(x, level.edges_from(coarse, 3)))
        keys, queries = self.descriptor(layer_norm(features)).float().chunk(2)  # (B, N, 64) each
        with torch.autocast(points.device.type, enabled=False):
            attention = (queries / 4 @ keys.mT).softmax(-1)  # (B, N, N)
            one_hot = labels[..., None] == torch.arange(label_count, device=labels.device)
            return attention @ one_hot.float()


class Naming(nn.Module):
    """Part segmentation into the K parts of a training set. The prompt only gives the category.

    It also predicts where points lie when their shape stands as in that set: normalised object
    coordinates (Wang et al., 2019), by which a turned shape can be stood up and read again.
    """

    related: Tensor  # (K, K): whether two parts occur in one category

    def __init__(
        self, parts: int, widths: tuple[int, ...] = (32, 80, 128), token: int = 32
    ) -> None:
        super().__init__()
        fine, middle, coarse = widths
        self.register_buffer("related", torch.zeros(parts, parts, dtype=torch.bool))
        self.category = Linear(parts, token)
        self.positions = nn.ModuleList(Linear(POSITION_FEATURES + token, width) for width in widths)
        self.down = nn.ModuleList([Resample(fine, 32, middle), Resample(middle, 64, coarse)])
        self.fine = Kernel(fine // 2)
        self.middle = PointUNet((middle,), (2,), token)
        self.attention = nn.Sequential(*(AttentionBlock(coarse) for _ in range(4)))
        self.up = nn.ModuleList([Resample(middle, 32, fine), Resample(coarse, 64, middle)])
        self.detail = PointUNet((middle,), (1,), token)
        self.part_head = mlp(2 * fine, 2 * fine, parts)
        self.pose_head = MLPHead(coarse, coarse, 3)

    def forward(self, points: Tensor, shown: Tensor) -> tuple[Tensor, Tensor]:
        """Logits (B, N, K), and the first N/16 points upright, for the parts `shown` (B, K).

        The clouds are in the unit ball and in farthest-point order.
        """
        possible = (shown[..., None] & self.related).any(1)  # (B, K)
        token = self.category(possible.float())  # (B, T)
        fine = Level.of(points, torch.full((len(points),), points.shape[1], device=points.device))
        middle = fine.coarser()
        coarse = middle.coarser()
        given = torch.cat(
            [fourier_features(points), token[:, None].expand(-1, len(points[0]), -1)], -1
        )
        x, y, z = (
            position(given[:, : level.points.shape[1]])
            for position, level in zip(self.positions, (fine, middle, coarse), strict=True)
        )
        x = x + pool(self.fine(fine.edges.features))  # (B, N, C)
        y = self.middle(
            middle, token, y + self.down[0](x, middle.edges_from(fine, 8))
        )  # (B, N/4, ·)
        z = self.attention(z + self.down[1](y, coarse.edges_from(middle, 8)))  # (B, N/16, ·)
        y = self.detail(middle, token, y + self.up[1](z, middle.edges_from(coarse, 3)))
        x = torch.cat([layer_norm(x), self.up[0](y, fine.edges_from(middle, 3))], -1)  # (B, N, 2C)
        logits = self.part_head(x).float().masked_fill(~possible[:, None], -1e4)
        return logits, coarse.points + self.pose_head(layer_norm(z))


class StudioNetwork(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = sizes = architecture
        if sizes.conditioning == "extracted":
            self.extraction = Extraction(sizes.token)
        else:
            self.identities = nn.Embedding(2, sizes.token)
        self.readout = nn.Linear(sizes.token, 3)
        self.transfer = Transfer(tuple(sizes.widths), tuple(sizes.depths), sizes.token)
        self.jet_fitting = JetFitting()
        self.labelling = Labelling(sizes.label_local, sizes.label_width, sizes.label_depth)
        self.naming = Naming(sizes.named_parts) if sizes.named_parts else None
        self.voxel_denoiser = VoxelDenoiser() if sizes.heavy_noise else None

    def read(self, pair: AlignedPair) -> PromptReading:
        if self.architecture.conditioning == "extracted":
            token = self.extraction(pair)  # (B, T)
        else:
            grows = pair.after_counts > 1.5 * pair.before_counts
            token = self.identities(grows.long() * (self.architecture.conditioning == "identity"))
        change, noise, outliers = self.readout(token).float().unbind(-1)
        return PromptReading(token.float(), 4 * change, noise, outliers)

    def smoothed(self, points: Tensor, output: TransferOutput) -> Tensor:
        """The output's offsets (B, M, 3) after jet fitting, for `points` with scanner noise."""
        starts, offsets = gather(points, output.parents), output.offsets.detach()
        measured = starts + offsets * output.is_new[..., None]
        return offsets + self.jet_fitting(measured, starts + offsets)

    def describe(self) -> dict[str, Any]:
        return {"network": "studio", "architecture": asdict(self.architecture)}

    @classmethod
    def holding(cls, state: dict[str, Tensor], description: dict[str, Any]) -> "StudioNetwork":
        """The network that `describe` described, with exactly the weights in `state`."""
        return network_holding(
            lambda: cls(Architecture(**description["architecture"])), state, "this file"
        )

    @property
    def device(self) -> torch.device:
        return self.readout.weight.device
