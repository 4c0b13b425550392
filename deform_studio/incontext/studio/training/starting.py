"""The network that a run builds on."""

from deform_studio.incontext.studio.network.model import StudioNetwork
from deform_studio.runtime.errors import InputError
from deform_studio.training.config import RunConfig
from deform_studio.training.records.folder import RunFolder
from deform_studio.training.weights import read_weights


def starting_network(config: RunConfig) -> StudioNetwork:
    """A run that resumes keeps its own: an upgrade may have changed the shipped one since."""
    folder = RunFolder(config.out)
    path = folder.last_file if folder.checkpoint_file.exists() else config.start_from
    if not path:
        raise InputError(f"The preset {config.preset!r} needs weights to start from.")
    state, description = read_weights(path, "deformpic")
    if description.get("network") != "studio":
        raise InputError(f"{path} holds no studio network, which {config.preset!r} builds on.")
    return StudioNetwork.holding(state, description)
