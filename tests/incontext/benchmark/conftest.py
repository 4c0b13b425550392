import json

import numpy as np
import pytest

from deform_studio.cli.main import main
from deform_studio.geometry.frame import Frame
from deform_studio.geometry.procedural import make_shape
from deform_studio.geometry.sampling import sample_evenly


@pytest.fixture(scope="package")
def pack(tmp_path_factory):
    """Chairs and mugs in turn: 20 for training, then 4 for the test."""
    labels = np.arange(24) % 2
    clouds = [sample_evenly(make_shape(("chair", "mug")[i % 2], i), 1024) for i in range(24)]
    path = tmp_path_factory.mktemp("data") / "things.npz"
    np.savez(
        path,
        points=[Frame.around(cloud.points).enter(cloud.points) for cloud in clouds],
        parts=np.array([cloud.fields["part"] for cloud in clouds]) + 4 * labels[:, None],
        labels=labels,
        classes=["chair", "mug"],
        split=["train"] * 20 + ["test"] * 4,
    )
    return path


@pytest.fixture
def evaluate(capsys):
    """Runs the command, and returns its JSON or, where it refuses, its message."""

    def run(*words):
        status = main(["evaluate", "deformpic", "--json", *map(str, words)])
        printed = capsys.readouterr()
        assert status in (0, 2)
        return printed.err if status else json.loads(printed.out)

    return run
