"""DeformPIC as its authors' code has it. Attribute names are the keys of their checkpoint.

B clouds, each of 64 patches of 32 points; T tokens; C = 384 channels.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from deform_studio.incontext.paper.patches import (
    PATCH_SIZE,
    PATCHES,
    centre_rows,
    joint_patches,
    patches_at,
)
from deform_studio.incontext.paper.tasks import TASKS
from deform_studio.runtime.errors import InputError

WIDTH, HEADS = 384, 6
DROP_PATH_RATES = (0, 1 / 30, 2 / 30, 0.1)
CONDITIONINGS = ("extracted", "identity", "none")
MAX_BLOCKS = 64


class Pointwise(nn.Conv1d):
    """A kernel-1 convolution with its channels last, which makes it one matrix product."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.weight[..., 0], self.bias)


class PatchEncoder(nn.Module):
    """A small PointNet: one token a patch."""

    def __init__(self) -> None:
        super().__init__()
        self.first_conv = nn.Sequential(
            Pointwise(3, 128), nn.BatchNorm1d(128), nn.ReLU(inplace=True), Pointwise(128, 256)
        )
        self.second_conv = nn.Sequential(
            Pointwise(512, 512), nn.BatchNorm1d(512), nn.ReLU(inplace=True), Pointwise(512, WIDTH)
        )

    def forward(self, patches: Tensor) -> Tensor:
        """(B, 64, 32, 3) to (B, 64, C)."""
        mix, norm, activation, project = self.second_conv
        assert isinstance(mix, Pointwise)
        local = self.first_conv(patches.reshape(-1, 3))  # (B·64·32, 256)
        # `mix` sees [patch maximum, point feature]. The first half is the same for a whole
        # patch, so it is multiplied once a patch instead of once a point.
        for_maximum, for_point = mix.weight[..., 0].chunk(2, dim=1)
        shared = functional.linear(_patch_maximum(local), for_maximum, mix.bias)
        mixed = functional.linear(local, for_point).view(-1, PATCH_SIZE, 512) + shared[:, None]
        features = project(activation(norm(mixed.flatten(0, 1))))  # (B·64·32, C)
        return _patch_maximum(features).view(len(patches), -1, WIDTH)


def _patch_maximum(features: Tensor) -> Tensor:
    patches = features.view(-1, PATCH_SIZE, features.shape[-1])
    # `max` has the cheaper backward pass, and `amax` the cheaper forward one.
    return patches.max(1).values if patches.requires_grad else patches.amax(1)


class Attention(nn.Module):
    def __init__(self, bias: bool) -> None:
        super().__init__()
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH, bias=bias)
        self.proj = nn.Linear(WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)  # (B, 6, T, 64)
        return self.proj(
            functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        )


class Mlp(nn.Module):
    def __init__(self, approximate: str) -> None:
        super().__init__()
        self.fc1, self.fc2 = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
        self.activation = nn.GELU(approximate)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc2(self.activation(self.fc1(x)))


class ExtractionBlock(nn.Module):
    def __init__(self, drop_rate: float) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.attn, self.mlp = Attention(bias=False), Mlp("none")
        self.drop_rate = drop_rate

    def forward(self, x: Tensor) -> Tensor:
        x = x + self._drop_path(self.attn(self.norm1(x)))
        return x + self._drop_path(self.mlp(self.norm2(x)))

    def _drop_path(self, branch: Tensor) -> Tensor:
        if not self.training:
            return branch
        return branch * functional.dropout(torch.ones_like(branch[:, :1, :1]), self.drop_rate)


class Extraction(nn.Module):
    """The deformation extraction network: the prompt's 128 tokens become one task token."""

    def __init__(self) -> None:
        super().__init__()
        self.cls_token = nn.Parameter(torch.zeros(1, 1, WIDTH))
        self.cls_pos = nn.Parameter(torch.zeros(1, 1, WIDTH))
        self.blocks = nn.Sequential(*map(ExtractionBlock, DROP_PATH_RATES))
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        first = (self.cls_token + self.cls_pos).expand(len(tokens), -1, -1)
        return self.norm(self.blocks(torch.cat([first, tokens], 1))[:, 0])


def _modulation(runs: int) -> nn.Sequential:
    return nn.Sequential(nn.SiLU(), nn.Linear(WIDTH, runs * WIDTH))


def _modulate(x: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    return torch.addcmul(shift, functional.layer_norm(x, (WIDTH,), eps=1e-6), 1 + scale)


class TransferBlock(nn.Module):
    """A transformer block that the task steers through AdaLN-Zero."""

    def __init__(self) -> None:
        super().__init__()
        self.attn, self.mlp = Attention(bias=True), Mlp("tanh")
        self.adaLN_modulation = _modulation(6)

    def forward(self, x: Tensor, task: Tensor) -> Tensor:
        shift1, scale1, gate1, shift2, scale2, gate2 = self.adaLN_modulation(task).chunk(6, -1)
        x = torch.addcmul(x, gate1, self.attn(_modulate(x, shift1, scale1)))
        return torch.addcmul(x, gate2, self.mlp(_modulate(x, shift2, scale2)))


class Head(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.linear = Pointwise(WIDTH, 3 * PATCH_SIZE)
        self.adaLN_modulation = _modulation(2)

    def forward(self, x: Tensor, task: Tensor) -> Tensor:
        x = _modulate(x, *self.adaLN_modulation(task).chunk(2, -1))
        with torch.autocast(x.device.type, enabled=False):  # coordinates need all their bits
            return self.linear(x.float()).unflatten(-1, (PATCH_SIZE, 3))


class Transfer(nn.Module):
    """The deformation transfer network: it redraws each patch of the query."""

    pos_embed: Tensor

    def __init__(self, blocks: int) -> None:
        super().__init__()
        self.register_buffer("pos_embed", _sinusoids(PATCHES, torch.arange(WIDTH) // 2))
        self.x_embedder = nn.ModuleDict({"proj": PatchEncoder()})
        self.y_embedder = nn.ModuleDict({"proj": nn.Linear(WIDTH, WIDTH, bias=False)})
        self.blocks = nn.ModuleList(TransferBlock() for _ in range(blocks))
        self.final_layer = Head()

    def forward(self, patches: Tensor, token: Tensor, context: Tensor | None = None) -> Tensor:
        x = self.x_embedder["proj"](patches) + self.pos_embed  # (B, 64, C)
        if context is not None:
            x = torch.cat([x, context], 1)
        task = self.y_embedder["proj"](token)[:, None]  # (B, 1, C)
        for block in self.blocks:
            x = block(x, task)
        return self.final_layer(x[:, :PATCHES], task)  # (B, 64, 32, 3)


def _sinusoids(count: int, steps: Tensor) -> Tensor:
    """A position table (1, count, C): sines in the even channels and cosines in the odd."""
    angles = torch.arange(count)[:, None] / 10000 ** (2 * steps.double() / WIDTH)
    return torch.where(torch.arange(WIDTH) % 2 == 0, angles.sin(), angles.cos()).float()[None]


class PaperNetwork(nn.Module):
    """Maps (before, after, query), each (B, 1024, 3), to patches (B, 64, 32, 3).

    `conditioning` chooses an ablation. With "identity", the extraction network only names the
    task, and that name steers the transfer. With "none" there is no extraction network, and the
    prompt's tokens join the query's instead.
    """

    prompt_positions: Tensor

    def __init__(self, blocks: int = 8, conditioning: str = "extracted") -> None:
        super().__init__()
        if conditioning not in CONDITIONINGS:
            raise InputError(
                f"conditioning must be one of {', '.join(CONDITIONINGS)}, not {conditioning!r}."
            )
        if not 1 <= blocks <= MAX_BLOCKS:
            raise InputError(f"blocks must be from 1 to {MAX_BLOCKS}, not {blocks}.")
        self.conditioning = conditioning
        self.encoder, self.dtn = PatchEncoder(), Transfer(blocks)
        table = _sinusoids(2 * PATCHES, torch.arange(WIDTH))
        self.register_buffer("prompt_positions", table, persistent=False)
        if conditioning != "none":
            self.den = Extraction()
        if conditioning != "extracted":
            self.identities = nn.Embedding(len(TASKS) if conditioning == "identity" else 1, WIDTH)
        if conditioning == "identity":
            self.classifier = nn.Linear(WIDTH, len(TASKS))
        self._initialise()

    def _initialise(self) -> None:
        query_encoder = set(self.dtn.x_embedder.modules())
        for name, layer in self.named_modules():
            if not isinstance(layer, nn.Linear | Pointwise):
                continue
            if isinstance(layer, nn.Linear) or layer in query_encoder:
                nn.init.xavier_uniform_(layer.weight)
            silent = "adaLN_modulation" in name or "final_layer" in name
            if silent:
                nn.init.zeros_(layer.weight)
            if layer.bias is not None and (silent or isinstance(layer, nn.Linear)):
                nn.init.zeros_(layer.bias)

    def read(self, before: Tensor, after: Tensor) -> Tensor:
        """The task token (B, C) of a prompt's patches, or all 128 tokens without extraction."""
        tokens = torch.cat(self.encoder(torch.cat([before, after])).chunk(2), 1)  # (B, 128, C)
        tokens = tokens + self.prompt_positions
        return tokens if self.conditioning == "none" else self.den(tokens)

    def transfer(self, reading: Tensor, query: Tensor, tasks: Tensor | None = None) -> Tensor:
        """Redraw the query's patches. Only the "identity" ablation trains on the true `tasks`."""
        if self.conditioning == "none":
            return self.dtn(query, self.identities.weight, context=reading)
        if self.conditioning == "identity":
            named = self.classifier(reading).argmax(-1) if tasks is None else tasks
            return self.dtn(query, self.identities(named))
        return self.dtn(query, reading)

    def forward(self, before: Tensor, after: Tensor, query: Tensor) -> Tensor:
        reading = self.read(*joint_patches(before, after))
        return self.transfer(reading, patches_at(query, centre_rows(query)))

    @property
    def device(self) -> torch.device:
        return self.prompt_positions.device

    def describe(self) -> dict[str, str | int]:
        blocks = len(self.dtn.blocks)
        return {"network": "paper", "blocks": blocks, "conditioning": self.conditioning}
