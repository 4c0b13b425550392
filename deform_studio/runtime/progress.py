"""Progress and cancellation for long work.

Work calls `report` wherever it could stop. Whoever runs it may listen with `watch`, so the
functions in between need no progress argument.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event
from typing import TypeVar

from deform_studio.runtime.errors import Cancelled

T = TypeVar("T")
Listener = Callable[[str, float | None], None]

_watcher: ContextVar[tuple[Listener | None, Event | None]] = ContextVar(
    "watcher", default=(None, None)
)


@contextmanager
def watch(listener: Listener | None = None, cancel: Event | None = None) -> Iterator[None]:
    """Send this thread's reports to `listener`, and stop its work once `cancel` is set."""
    token = _watcher.set((listener, cancel))
    try:
        yield
    finally:
        _watcher.reset(token)


def quietly(work: Callable[[], T]) -> Callable[[], T]:
    """`work` that reports to nobody. On any thread, it is cancelled with this one's."""
    _, cancel = _watcher.get()

    def run() -> T:
        with watch(None, cancel):
            return work()

    return run


def check_cancelled() -> None:
    """Raise `Cancelled` if the user has asked to stop."""
    _, cancel = _watcher.get()
    if cancel is not None and cancel.is_set():
        raise Cancelled


def report(stage: str, fraction: float | None = None) -> None:
    """Say what is being done and how much of it is (0 to 1, if known). May raise `Cancelled`."""
    check_cancelled()
    listener, _ = _watcher.get()
    if listener is not None:
        listener(stage, fraction)
