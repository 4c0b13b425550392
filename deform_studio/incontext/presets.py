"""Starting points for `deform-studio --train deformpic`."""

from dataclasses import asdict

from deform_studio.incontext.paper.presets import PRESETS as PAPER_PRESETS
from deform_studio.incontext.studio.training.options import Options
from deform_studio.training.config import Preset

_STUDIO_OPTIONS = asdict(Options())

PRESETS = {
    "studio": Preset(
        "The studio network from scratch, for two minutes on a laptop.",
        {"minutes": 2, "batch_size": 2, "learning_rate": 2e-3, "options": _STUDIO_OPTIONS},
    ),
    "studio-full": Preset(
        "The studio network as it is shipped, for a large GPU.",
        {
            "minutes": 30,
            "batch_size": 48,
            "optimiser": "muon",
            "learning_rate": 2e-3,
            "weight_decay": 0.03,
            "warmup": 0.03,
            "cuda_graph": True,
            "options": _STUDIO_OPTIONS
            | {"procedural": 12_000, "samplings": 6, "validation_size": 200},
        },
    ),
    "fine-tune": Preset(
        "The shipped studio network, adapted to your shapes or your before/after pairs.",
        {
            "start_from": "shipped",
            "minutes": 5,
            "batch_size": 2,
            "learning_rate": 5e-4,
            "options": _STUDIO_OPTIONS,
        },
    ),
    "named-parts": Preset(
        "The shipped studio network, taught the parts of your labelled shapes by their numbers.",
        {
            "start_from": "shipped",
            "minutes": 30,
            "batch_size": 16,
            "optimiser": "muon",
            "learning_rate": 4e-3,
            "weight_decay": 0.05,
            "options": {},
        },
    ),
    "heavy-noise": Preset(
        "The part of the studio network that removes heavy noise, on procedural shapes alone.",
        {
            "start_from": "shipped",
            "steps": 11_000,
            "batch_size": 4,
            "optimiser": "muon",
            "learning_rate": 2e-3,
            "warmup": 0.02,
            "weight_decay": 0.05,
            "ema_decay": 0.997,
            "options": {"procedural": 2940, "validation_size": 49},
        },
    ),
    **PAPER_PRESETS,
}
DEFAULT_PRESET = "studio"
