"""Showing a command's progress."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from deform_studio.runtime.progress import watch


@contextmanager
def show_progress() -> Iterator[None]:
    """Draw the block's progress reports on one line of standard error, if that is a terminal."""
    from tqdm import tqdm

    with tqdm(total=1.0, file=sys.stderr, disable=None, leave=False, bar_format="{desc}") as line:

        def listen(stage: str, fraction: float | None) -> None:
            line.set_description_str(
                f"{stage}…" if fraction is None else f"{stage}: {fraction:.0%}"
            )

        with watch(listen):
            yield
