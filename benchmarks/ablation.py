"""The physics paper's ablation and our aids', at equal steps, by linear SVM accuracy.

python -m benchmarks.ablation --data open_shapes.npz --probe modelnet40.npz
"""

import argparse
import json
import tempfile
from typing import Any

import numpy as np
import torch

from deform_studio.pretraining.encoder import Encoder, load_encoder
from deform_studio.pretraining.evaluation import untrained_like
from deform_studio.pretraining.network import PhysicsNetwork
from deform_studio.pretraining.options import Options
from deform_studio.pretraining.presets import PRESETS
from deform_studio.pretraining.probes import Labelled, linear_probe
from deform_studio.pretraining.recipe import build
from deform_studio.training.config import RunConfig
from deform_studio.training.folder import RunFolder
from deform_studio.training.packs import load_shapes
from deform_studio.training.run import train_new

PAPER = {"contrast": 0, "mask": 0}
NO_PHYSICS = {"fidelity": 0, "equilibrium": 0}
ARMS: dict[str, dict[str, Any]] = {
    "untrained": {},
    "implicit": PAPER | NO_PHYSICS,
    "physics": PAPER | {"implicit": 0},
    "both": PAPER,
    "both+mask": {"contrast": 0},
    "both+mask+contrast": {},
    "both-beam_prior": PAPER | {"beam_prior": False},
}


def pretrained(config: RunConfig) -> tuple[Encoder, dict[str, float]]:
    """The last weights of a run, and their held-out scores."""
    with tempfile.TemporaryDirectory() as out:
        train_new(config.updated({"out": out, "evaluate_every": config.steps}), build)
        folder = RunFolder(out)
        return load_encoder(folder.last_file), folder.read_metrics()[-1]["scores"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", required=True, help="the shapes to pretrain on")
    add("--probe", required=True, help="a pack with classes, and train and test splits")
    add("--preset", default="quick", choices=PRESETS)
    add("--set", type=json.loads, default={}, help='settings as JSON, such as {"steps": 200}')
    add("--arms", nargs="+", default=list(ARMS), choices=ARMS)
    add("--seeds", type=int, default=3)
    add("--every", type=int, default=1, help="give the SVM only every nth training shape")
    arguments = parser.parse_args()

    base = RunConfig(model="physics", data=arguments.data, **PRESETS[arguments.preset].values)
    base = base.updated(arguments.set)
    blank = Encoder(PhysicsNetwork(Options.of(base.options)))
    shapes = load_shapes(arguments.probe, up="auto")
    training = shapes.subset("train", "val").take(slice(None, None, arguments.every))
    parts = [
        (s, list(blank.prepare(s.points(), up="z"))) for s in (training, shapes.subset("test"))
    ]
    for arm in arguments.arms:
        accuracies, errors = [], []
        for seed in range(arguments.seeds):
            if arm == "untrained":
                encoder, scores = untrained_like(blank, torch.cat(parts[0][1]), seed), {}
            else:
                encoder, scores = pretrained(base.updated({**ARMS[arm], "seed": seed}))
            known, unknown = (
                Labelled(np.concatenate([encoder.describe(b) for b in batches]), part.labels)
                for part, batches in parts
            )
            accuracies.append(linear_probe(known, unknown).accuracy)
            errors += [100 * scores["displacement_error"]] if "displacement_error" in scores else []
        line = f"{arm:<20} {np.mean(accuracies):.1f} {np.round(accuracies, 1)}"
        print(line + (f"  displacement error {np.mean(errors):.1f}%" if errors else ""), flush=True)


if __name__ == "__main__":
    main()
