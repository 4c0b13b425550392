"""Choosing the device that the window's networks run on."""

from dataclasses import dataclass

from deform_studio.document.core.startup import start_torch


@dataclass(frozen=True)
class Devices:
    present: str
    available: list[str]
    notes: list[str]
    """Why a GPU that is there cannot be used."""


def use_device(name: str | None) -> Devices:
    """Run networks on this device from now on, if it works. For a background job."""
    start_torch()
    from deform_studio.nn import device

    available = device.available_devices()
    if name in available:
        device.set_default_device(name)
    return Devices(str(device.best_device()), available, device.device_notes())


def device_title(name: str) -> str:
    kind, _, number = name.partition(":")
    title = {"cpu": "CPU", "cuda": "GPU (CUDA)", "mps": "GPU (Metal)"}[kind]
    return title if number in ("", "0") else f"{title} {number}"
