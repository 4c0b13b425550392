"""Running a function in a child process, which can be stopped at once and may crash alone.

The child is a fresh interpreter that imports only the function's own module. It never imports the
caller's `__main__`, so notebooks and scripts without a guard work.
"""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import IO, Any, TypeVar

from deform_studio.runtime.errors import StudioError
from deform_studio.runtime.progress import check_cancelled, report, watch

Answer = TypeVar("Answer")

_POLL_SECONDS = 0.05
# The search path arrives first, so that the child finds the same packages as its parent.
_BOOT = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    f"import {__name__} as child; child._serve()"
)


class ChildFailed(StudioError):
    """The child process crashed, or ran out of time."""


def run_in_child(
    function: Callable[..., Answer], *arguments: Any, seconds: float | None = None
) -> Answer:
    """Return `function(*arguments)`, computed in another process within `seconds`.

    The function must be importable by name. Its exceptions and progress reports arrive here, and
    cancelling kills it. It runs in a temporary folder, so give it absolute paths. What it prints
    is discarded.
    """
    search_path = [os.path.abspath(entry) for entry in sys.path]  # noqa: PTH100
    request = pickle.dumps(search_path) + pickle.dumps((function, arguments))
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        subprocess.Popen(
            [sys.executable, "-c", _BOOT],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=folder,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        ) as process,
    ):
        messages: SimpleQueue[tuple[str, Any]] = SimpleQueue()
        courier = Thread(target=_exchange, args=(process.stdin, process.stdout, request, messages))
        courier.start()
        try:
            return _await_answer(process, messages, seconds)
        finally:
            process.kill()
            courier.join()


def _exchange(
    to_child: IO[bytes], from_child: IO[bytes], request: bytes, messages: SimpleQueue
) -> None:
    # Whatever cuts a message short, the child has gone and the caller must hear of it.
    with suppress(Exception):
        to_child.write(request)
        to_child.flush()
        while True:
            messages.put(pickle.load(from_child))
    with suppress(OSError):
        to_child.close()
    messages.put(("ended", None))


def _await_answer(process: subprocess.Popen, messages: SimpleQueue, seconds: float | None) -> Any:
    started = time.monotonic()
    while seconds is None or time.monotonic() - started < seconds:
        check_cancelled()
        try:
            kind, content = messages.get(timeout=_POLL_SECONDS)
        except Empty:
            continue
        if kind == "progress":
            report(*content)
        elif kind == "answer":
            return content
        elif kind == "error":
            raise content
        else:
            raise ChildFailed(f"A worker process crashed (exit code {process.wait()}).")
    raise ChildFailed(f"A worker process was stopped after {seconds:g} s without an answer.")


def _serve() -> None:
    # Native code prints to descriptor 1, so messages travel on a private copy of it.
    to_parent = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def send(kind: str, content: Any) -> None:
        to_parent.write(pickle.dumps((kind, content)))
        to_parent.flush()

    try:
        function, arguments = pickle.load(sys.stdin.buffer)
        Thread(target=_exit_with_parent, daemon=True).start()
        with watch(lambda stage, fraction: send("progress", (stage, fraction))):
            send("answer", function(*arguments))
    except Exception as error:
        send("error", error)


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)
