"""Where networks run. A GPU is tried before it is chosen, and runs one job at a time."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import RLock

import torch
from torch.nn import functional

from deform_studio.runtime.errors import InputError
from deform_studio.runtime.progress import report

DEFAULT_DEVICE_VARIABLE = "DEFORM_STUDIO_DEVICE"
_gpu_lock = RLock()


def best_device(wanted: str | torch.device | None = None) -> torch.device:
    """The device named or set as the default, or else the first CUDA GPU that works, or the CPU.

    Apple's GPU, "mps", is used only by name: these networks have never been run on one.
    """
    name = str(wanted or "auto")
    if name == "auto":
        name = os.environ.get(DEFAULT_DEVICE_VARIABLE) or "auto"
    if name in ("auto", "cuda"):
        cards = [gpu for gpu in _gpus() if gpu != "mps"]
        fallback = "cpu" if name == "auto" else next(iter(cards), "cuda")
        name = next((card for card in cards if not _failure(card)), fallback)
    if name != "cpu" and name not in _gpus():
        choices = " or ".join(available_devices())
        raise InputError(f"There is no device {name!r} here. Use {choices}.")
    if name != "cpu" and _failure(name):
        raise InputError(f"{_failure(name)} Use the device cpu instead.")
    return torch.device(name)


def available_devices() -> list[str]:
    """The devices that work, such as "cuda:0", "mps" and "cpu"."""
    return [*(gpu for gpu in _gpus() if not _failure(gpu)), "cpu"]


def device_notes() -> list[str]:
    """Why each GPU that is present cannot be used."""
    return [failure for failure in map(_failure, _gpus()) if failure]


def set_default_device(name: str | None) -> None:
    """Choose what "auto" means, for this process and those that it starts. None undoes that."""
    if name in (None, "auto"):
        os.environ.pop(DEFAULT_DEVICE_VARIABLE, None)
    else:
        os.environ[DEFAULT_DEVICE_VARIABLE] = str(best_device(name))


@contextmanager
def exclusive(device: torch.device) -> Iterator[None]:
    """Wait until no other thread uses a GPU. Two at once can fill it, and abort torch on MPS."""
    if device.type == "cpu":
        yield
        return
    while not _gpu_lock.acquire(timeout=0.1):
        report("Waiting for the GPU")
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise InputError(
            f"The GPU {device} ran out of memory. Close what else uses it, or use the device cpu."
        ) from error
    finally:
        if device.type == "mps":
            torch.mps.empty_cache()  # it would keep a compiled graph for every size of input
        _gpu_lock.release()


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware itself multiplies in bfloat16. Emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def _gpus() -> list[str]:
    cards = torch.cuda.device_count() if torch.cuda.is_available() else 0
    return [f"cuda:{index}" for index in range(cards)] + ["mps"] * torch.backends.mps.is_available()


@cache
def _failure(gpu: str) -> str:
    """Why a GPU cannot be used, or "". One that torch has no kernels for fails only when used."""
    try:
        with exclusive(torch.device(gpu)):
            ours, theirs = _trial("cpu"), _trial(gpu)
        reason = (
            "" if torch.allclose(ours, theirs, rtol=0.02, atol=0.02) else "its results are wrong"
        )
    except (RuntimeError, AssertionError, TypeError, InputError) as error:
        reason = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    if not reason:
        return ""
    message = f"The GPU {gpu} cannot be used: {reason}."
    logging.getLogger(__name__).warning(message)
    return message


@torch.inference_mode(False)
@torch.enable_grad()
def _trial(device: str) -> torch.Tensor:
    """The kinds of operation that the networks use, forward and backward."""
    x = torch.linspace(0, 50, 2048).sin().view(1, 1, 64, 32).to(device).requires_grad_()
    y = functional.scaled_dot_product_attention(x, x, x)[0, 0]
    y = functional.gelu(functional.layer_norm(y @ y.mT, (64,)))
    kernel = y[:, :27].reshape(8, 8, 3, 3, 3) / 216
    y = y + functional.conv3d(y.view(1, 8, 8, 8, 8), kernel, padding=1).view_as(y)
    order = torch.arange(64, device=device).neg().argsort()
    y.index_select(0, order).topk(4).values.cumsum(0).mean().backward()
    assert x.grad is not None
    return torch.cat([y.detach().flatten(), x.grad.flatten()]).cpu()
