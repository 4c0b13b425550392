"""The authors' training settings: 300 epochs of 174,404 entries, in batches of 128."""

from deform_studio.training.config import Preset

_OPTIONS = {
    "blocks": 8,  # in the transfer network
    "conditioning": "extracted",  # or the ablations "identity" and "none"
    "tasks": "all",  # or some of reconstruction,denoising,registration,partsegmentation
}
_SCHEDULE = {
    "steps": 300 * (174_404 // 128),
    "batch_size": 128,
    "learning_rate": 1e-4,
    "warmup": 10 / 300,
    "weight_decay": 0.05,
    "clip": 0.0,
    "ema_decay": 0.0,
    "cuda_graph": True,
}

PRESETS = {
    "paper": Preset(
        "The published network and schedule, for a large GPU.", _SCHEDULE | {"options": _OPTIONS}
    ),
    "paper-quick": Preset(
        "The published network in small batches, to watch it start learning on a laptop.",
        _SCHEDULE | {"steps": 100, "batch_size": 4, "learning_rate": 3e-4, "options": _OPTIONS},
    ),
    "paper-12": Preset(
        "The published network with 12 transfer blocks instead of 8.",
        _SCHEDULE | {"options": _OPTIONS | {"blocks": 12}},
    ),
}
