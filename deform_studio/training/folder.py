"""A run folder: what a trainer writes there, and what others read from it or ask of it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from deform_studio.runtime.atomic import atomic_path
from deform_studio.runtime.errors import InputError
from deform_studio.training.config import RunConfig, read_config_file
from deform_studio.training.weights import BEST, LAST


class State(StrEnum):
    QUEUED = "queued"
    PREPARING = "preparing"
    RUNNING = "running"
    PAUSED = "paused"
    STOPPED = "stopped"
    FINISHED = "finished"
    FAILED = "failed"


@dataclass
class Status:
    """Where a run stands."""

    state: State = State.STOPPED
    step: int = 0
    progress: float = 0.0
    samples_per_second: float | None = None
    seconds_left: float | None = None
    device: str = ""
    message: str = ""
    first_scores: dict[str, float] = field(default_factory=dict)
    """Held-out scores before the first step."""


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().absolute()
        self.config_file = self.path / "config.json"
        self.metrics_file = self.path / "metrics.jsonl"
        self.status_file = self.path / "status.json"
        self.checkpoint_file = self.path / "checkpoint.safetensors"
        self.best_file = self.path / BEST
        self.last_file = self.path / LAST
        self.preview_file = self.path / "preview.npz"
        self.log_file = self.path / "log.txt"
        self._lock_file = self.path / ".lock"

    def create(self, config: RunConfig) -> None:
        """Start a new run here. An existing one is never replaced."""
        self.path.mkdir(parents=True, exist_ok=True)
        with self.lock():
            self.check_unused()
            self.write_config(config)

    def check_unused(self) -> None:
        if self.path.is_file():
            raise InputError(f"{self.path} is a file. Give a new folder for the run.")
        if any(file.exists() for file in (self.config_file, self.best_file, self.last_file)):
            raise InputError(
                f"{self.path} already holds a run. Continue it with --resume, or choose "
                "another --out."
            )

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Hold the folder for one trainer. The system lets go when the process dies."""
        lock = FileLock(self._lock_file)
        try:
            lock.acquire(timeout=1)
        except Timeout:
            raise InputError(f"Another trainer is already working in {self.path}.") from None
        try:
            for draft in self.path.glob(".draft-*"):  # left by a trainer killed while saving
                draft.unlink()
            yield
        finally:
            lock.release()

    def write_config(self, config: RunConfig) -> None:
        _write_text(self.config_file, config.to_json())

    def read_config(self) -> RunConfig:
        values = read_config_file(self.config_file)
        return RunConfig(options=values.pop("options", {})).updated(
            {**values, "out": str(self.path)}
        )

    def write_status(self, status: Status) -> None:
        _write_text(self.status_file, json.dumps(asdict(status)))

    def read_status(self) -> Status:
        if not self.status_file.exists():
            return Status()
        values = json.loads(self.status_file.read_bytes())
        return Status(**{**values, "state": State(values["state"])})

    def add_metrics(self, row: dict[str, Any]) -> None:
        with self.metrics_file.open("a", encoding="utf-8") as file:
            file.write(json.dumps(row) + "\n")

    def read_metrics(self) -> list[dict[str, Any]]:
        """Every whole line. The last may be half written."""
        if not self.metrics_file.exists():
            return []
        return [json.loads(line) for line in self.metrics_file.read_bytes().split(b"\n")[:-1]]

    def drop_metrics_after(self, step: int) -> None:
        """Forget the steps that a resumed run is about to repeat."""
        rows = [row for row in self.read_metrics() if row["step"] <= step]
        _write_text(self.metrics_file, "".join(json.dumps(row) + "\n" for row in rows))

    def write_preview(self, clouds: dict[str, Any]) -> None:
        with atomic_path(self.preview_file) as draft:
            np.savez(draft, **clouds)


def _write_text(path: Path, text: str) -> None:
    with atomic_path(path) as draft:
        draft.write_text(text, encoding="utf-8")
