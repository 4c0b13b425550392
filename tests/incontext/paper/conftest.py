import zlib

import numpy as np
import pytest
import torch

from deform_studio.incontext.paper.network import PaperNetwork


def seeded_weight(key, built):
    """The rule by which the parity fixture's weights were made."""
    z = np.random.RandomState(zlib.crc32(key.encode())).standard_normal(built.shape)
    z = torch.tensor(z, dtype=torch.float32)
    if key == "dtn.pos_embed" or key.endswith("num_batches_tracked"):
        return built
    if key.endswith("running_var"):
        return 1 + 0.1 * z.abs()
    if z.ndim == 1:
        return 1 + 0.1 * z if key.endswith("weight") else 0.1 * z
    return z / np.sqrt(z[0].numel())


def seeded_network(blocks):
    network = PaperNetwork(blocks)
    network.load_state_dict({k: seeded_weight(k, t) for k, t in network.state_dict().items()})
    return network.eval()


@pytest.fixture(scope="module")
def network():
    return seeded_network(8)


@pytest.fixture(scope="package")
def shallow_network():
    return seeded_network(1)
