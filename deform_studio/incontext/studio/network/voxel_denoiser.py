"""Denoising on a grid, for noise so heavy that a point's neighbours show no surface.

The points are counted in voxels one standard deviation of the noise wide, which keeps all that the
noise has left of the shape. A 3D U-Net (Çiçek et al., 2016) reads the counts, and a small network
walks each point to the surface through its features, as in convolutional occupancy networks (Peng
et al., 2020). Lengths are in voxels. B grids, N points, Q queries, C channels.
"""

import torch
from torch import Tensor, nn
from torch.backends import mkldnn
from torch.nn import functional

from deform_studio.nn.linear import Linear
from deform_studio.nn.neighbours import gather

COARSEST = 4  # a grid's sides are multiples of this
DENSITIES = (0.4, 14.0)  # the points on a square voxel of surface that training shows
_STEPS = 3

Sides = tuple[int, int, int]


class VoxelDenoiser(nn.Module):
    def __init__(self, fine: int = 32, coarse: int = 64) -> None:
        super().__init__()
        self.stem = _Convolution(2, fine, 4, stride=2)
        self.from_density = nn.Linear(1, fine, bias=False)
        self.before = nn.Sequential(*(_Block(fine) for _ in range(2)))
        self.down = _Convolution(fine, coarse, 2, stride=2)
        self.middle = nn.Sequential(*(_Block(coarse) for _ in range(3)))
        self.up = nn.Linear(coarse, 8 * fine)
        self.after = nn.Sequential(*(_Block(fine) for _ in range(3)))
        self.steps = nn.ModuleList(_Step(fine, coarse) for _ in range(_STEPS))

    def forward(self, points: Tensor, real: Tensor, queries: Tensor, sides: Sides) -> list[Tensor]:
        """`queries` (B, Q, 3) after each step towards the surface.

        The grid reaches from the origin to `sides`, and counts the `real` (B, N) `points` in it.
        """
        features = self._encode(_counted(points, real, sides))
        with torch.autocast(points.device.type, enabled=False):
            features, path = features.float(), [queries]
            for step in self.steps:
                here = path[-1].detach()
                path.append(path[-1] + step(_interpolated(features, here / 2), here - queries))
            return path[1:]

    @property
    def device(self) -> torch.device:
        return self.stem.weight.device

    def _encode(self, counts: Tensor) -> Tensor:
        """Features (B, X/2, Y/2, Z/2, C) of counts (B, X, Y, Z)."""
        crowding = _crowding(counts)
        counts = counts / functional.interpolate(crowding, scale_factor=2)[:, 0]
        density = (4 * crowding).clamp_max(2 * DENSITIES[1]).log().movedim(1, -1) - 1
        x = self.stem(torch.stack([counts, (counts + 0.04).sqrt() - 0.2], -1))
        x = self.before(x + self.from_density(density))
        wide = self.up(self.middle(self.down(x))).unflatten(-1, (2, 2, 2, -1))
        return self.after(x + wide.permute(0, 1, 4, 2, 5, 3, 6, 7).reshape(x.shape))


class _Convolution(nn.Linear):
    """With the channels last, and the kernel kept as a matrix, which Muon can train."""

    def __init__(self, inputs: int, outputs: int, side: int, stride: int = 1) -> None:
        super().__init__(side**3 * inputs, outputs)
        self.side, self.stride = side, stride

    def forward(self, input: Tensor) -> Tensor:
        kernel = self.weight.unflatten(1, (self.side, self.side, self.side, -1)).movedim(-1, 1)
        padding = (self.side - self.stride) // 2
        grid, strides, paddings = input.movedim(-1, 1), [self.stride] * 3, [padding] * 3
        if input.is_cpu and torch.is_inference_mode_enabled() and mkldnn.is_available():
            # For one small grid, torch would choose a kernel that is four times as slow.
            grid = torch.mkldnn_convolution(grid, kernel, self.bias, paddings, strides, [1] * 3, 1)
        else:
            grid = functional.conv3d(grid, kernel, self.bias, strides, paddings)
        return grid.movedim(1, -1)


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolution = _Convolution(width, width, 3)
        self.project = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.project(functional.gelu(self.convolution(x)))


class _Step(nn.Module):
    """A point's next move, from the features where it is and the way that it has come."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.gated = Linear(inputs + 3, 2 * width)
        self.layers = nn.Sequential(Linear(width, width), nn.GELU())
        self.to_move = Linear(2 * width, 3)
        nn.init.zeros_(self.to_move.weight)
        nn.init.zeros_(self.to_move.bias)

    def forward(self, features: Tensor, travelled: Tensor) -> Tensor:
        x = functional.glu(self.gated(torch.cat([features, travelled], -1)))
        return self.to_move(torch.cat([x, self.layers(x)], -1))


def _corners(places: Tensor, sides: Sides) -> tuple[Tensor, Tensor]:
    """The eight voxels (B, N, 8) whose centres surround each place, and its trilinear weights."""
    rows, weights = torch.zeros_like(places[..., :1]).long(), torch.ones_like(places[..., :1])
    for along, side in zip(places.unbind(-1), sides, strict=True):
        along = (along - 0.5).clamp(0, side - 1)
        low = along.floor().clamp_max(side - 2)
        pair, shares = (
            torch.stack([low, low + 1], -1),
            torch.stack([low + 1 - along, along - low], -1),
        )
        rows = (rows[..., None] * side + pair.long()[..., None, :]).flatten(-2)
        weights = (weights[..., None] * shares[..., None, :]).flatten(-2)
    return rows, weights


def _counted(points: Tensor, real: Tensor, sides: Sides) -> Tensor:
    for along, side in zip(points.unbind(-1), sides, strict=True):
        real = real & (along >= 0) & (along <= side)
    rows, weights = _corners(points, sides)
    counts = points.new_zeros(len(points), sides[0] * sides[1] * sides[2])
    counts.scatter_add_(1, rows.flatten(1), (weights * real[..., None]).flatten(1))
    return counts.unflatten(1, sides)


def _crowding(counts: Tensor) -> Tensor:
    """(B, 1, X/2, Y/2, Z/2): what a point's voxel holds on average, within 20 voxels around."""
    blurred = functional.avg_pool3d(counts[:, None], 2)
    sums = functional.avg_pool3d(torch.cat([blurred.square(), blurred], 1), 2)
    sums = functional.avg_pool3d(functional.pad(sums, (2,) * 6), 5, stride=1)
    squares, total = functional.interpolate(sums, scale_factor=2, mode="trilinear").chunk(2, 1)
    return squares / (total + 1e-9) + 0.02


def _interpolated(grid: Tensor, places: Tensor) -> Tensor:
    """(B, Q, C) from a grid (B, X, Y, Z, C)."""
    rows, weights = _corners(places, (grid.shape[1], grid.shape[2], grid.shape[3]))
    return (gather(grid.flatten(1, 3), rows) * weights[..., None]).sum(2)
