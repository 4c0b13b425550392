"""A linear layer that predicts faster on the CPU."""

import platform

import torch
from torch import Tensor, nn

# The kernel that torch.compile itself picks. On AMD processors it is twice as fast as the default.
_HAS_ONEDNN = platform.machine() in ("x86_64", "AMD64") and hasattr(
    torch.ops.mkldnn, "_linear_pointwise"
)
_WORTHWHILE_SIZE = 4096


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        quick = _HAS_ONEDNN and input.is_cpu and input.numel() >= _WORTHWHILE_SIZE
        if quick and torch.is_inference_mode_enabled():
            return torch.ops.mkldnn._linear_pointwise(input, self.weight, self.bias, "none", [], "")
        return super().forward(input)
