"""Training one run from start to end, with whatever may befall it on the way."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch

from deform_studio.runtime.errors import InputError
from deform_studio.training.config import RunConfig
from deform_studio.training.folder import RunFolder, State, Status
from deform_studio.training.loop import Listener, Loop
from deform_studio.training.recipe import Recipe
from deform_studio.training.team import Team, join_team

Build = Callable[[RunConfig, torch.device], Recipe]


def train_new(config: RunConfig, build: Build) -> Status:
    """Train a new run into `config.out`, in this process alone."""
    folder = RunFolder(config.out)
    folder.create(config)
    with join_team(config.device) as team:
        return train(folder, build, team)


def train(
    folder: RunFolder, build: Build, team: Team, listener: Listener = lambda status, row: None
) -> Status:
    """Train the run in `folder`, from its checkpoint if it has one."""
    config = folder.read_config()
    if config.batch_size < team.size:
        raise InputError(f"A batch of {config.batch_size} cannot feed {team.size} processes.")
    # Distances need all of float32: TF32's ten bits would swap near neighbours.
    torch.set_float32_matmul_precision("highest")
    with folder.lock() if team.leads else nullcontext():
        torch.manual_seed(config.seed)
        with team.leader_first():
            recipe = build(config, team.device)
        recipe.network.to(team.device)
        with _stop_on_signals() as stop:
            loop = Loop(
                recipe,
                config,
                team,
                lambda: State.STOPPED if stop.is_set() else State.RUNNING,
                listener,
            )
            return loop.run()


@contextmanager
def _stop_on_signals() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into a wish to stop, so that the loop saves first."""
    stop = threading.Event()

    def ask(*_: Any) -> None:
        stop.set()

    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    before = {number: signal.signal(number, ask) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
