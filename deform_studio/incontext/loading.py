"""Opening a DeformPIC model, whichever network it holds."""

import os
from importlib.resources import files
from pathlib import Path

from deform_studio.incontext.model import Model
from deform_studio.runtime.errors import InputError


def load_model(path: str | os.PathLike[str] | None = None, device: str | None = None) -> Model:
    """The shipped model, or the one in a weights file, a run folder or the authors' checkpoint.

    It runs on `device` or, by default, on a CUDA GPU that works, if there is one.
    """
    from deform_studio.incontext.paper.checkpoint import (
        is_checkpoint,
        network_from,
        read_checkpoint,
    )
    from deform_studio.incontext.paper.model import PaperModel
    from deform_studio.incontext.studio.model import StudioModel
    from deform_studio.incontext.studio.network.model import StudioNetwork
    from deform_studio.nn.device import best_device
    from deform_studio.training.weights import read_weights

    place = best_device(device)
    path = Path(path or str(files("deform_studio.models") / "deformpic.safetensors"))
    state, description = (
        read_checkpoint(path) if is_checkpoint(path) else read_weights(path, "deformpic")
    )
    if description.get("network") == "studio":
        return StudioModel(StudioNetwork.holding(state, description).to(place))
    if description.get("network") == "paper":
        return PaperModel(network_from(state, description).to(place))
    raise InputError(f"{path} holds no DeformPIC model. An encoder opens with load_encoder.")
