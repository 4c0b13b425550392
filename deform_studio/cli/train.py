"""`deform-studio --train`."""

import argparse
import json
import time
from importlib import import_module
from pathlib import Path
from typing import Any

from deform_studio.runtime.errors import InputError
from deform_studio.training.config import DEVICES, SETTINGS, UP_AXES, RunConfig, read_config_file

PACKAGES = {"deformpic": "deform_studio.incontext", "physics": "deform_studio.pretraining"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--train", nargs="?", choices=PACKAGES, help="the model; both if none is named")
    add("--out", metavar="RUN", help="the folder for the new run")
    add("--resume", metavar="RUN", help="continue a run from its last checkpoint")
    add("--data", metavar="PATH", help="a pack, or a folder of shapes or of before/after pairs")
    add("--up", choices=UP_AXES, help="the data's up axis")
    add("--preset", metavar="NAME")
    add("--config", metavar="JSON", help="settings from a file; flags go on top")
    add("--start-from", metavar="WEIGHTS")
    add("--steps", type=int, metavar="N")
    add("--minutes", type=float, metavar="M")
    add("--batch-size", type=int, metavar="N")
    add("--learning-rate", type=float, metavar="RATE")
    add("--seed", type=int)
    add("--checkpoint-every", type=int, metavar="N")
    add("--evaluate-every", type=int, metavar="N")
    add("--device", choices=DEVICES)
    add("--compile", action="store_true", default=None)
    add("--cuda-graph", action="store_true", default=None)
    add("--set", action="append", default=[], metavar="NAME=VALUE")


def run(arguments: argparse.Namespace) -> int:
    from deform_studio.training.folder import RunFolder, State
    from deform_studio.training.run import train
    from deform_studio.training.team import join_team

    if arguments.resume:
        folders = [RunFolder(arguments.resume)]
    else:
        values = read_config_file(arguments.config) if arguments.config else {}
        values |= dict(map(_assignment, arguments.set))
        values |= {n: v for n in SETTINGS if (v := getattr(arguments, n, None)) is not None}
        model = arguments.train or values.get("model")
        out = Path(values.get("out") or time.strftime("runs/%Y-%m-%d-%H%M%S"))
        folders = []
        for name in [model] if model else PACKAGES:
            presets = import_module(f"{PACKAGES[name]}.presets")
            preset = values.get("preset") or presets.DEFAULT_PRESET
            if preset not in presets.PRESETS:
                raise InputError(f"The presets of {name} are {', '.join(presets.PRESETS)}.")
            folder = RunFolder(out if model else out / name)
            fixed = {"model": name, "preset": preset, "out": str(folder.path)}
            folder.create(RunConfig(**presets.PRESETS[preset].values).updated(values | fixed))
            folders.append(folder)
    last_print = 0.0

    def listen(status: Any, row: dict[str, Any]) -> None:
        nonlocal last_print
        if "scores" in row or time.monotonic() - last_print > 5:
            last_print = time.monotonic()
            print(f"{status.progress:.0%} {json.dumps(row)}", flush=True)

    for folder in folders:
        config = folder.read_config()
        with join_team(config.device) as team:
            build = import_module(f"{PACKAGES[config.model]}.recipe").build
            status = train(folder, build, team, listen)
        print(f"{status.state} at step {status.step}: {folder.path}")
        if status.state != State.FINISHED:
            return 130
    return 0


def _assignment(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set takes NAME=VALUE, not {text!r}.")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value
