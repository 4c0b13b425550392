"""Showing the progress of long work in a terminal."""

from collections.abc import Iterator
from contextlib import contextmanager

from deform_studio.runtime.progress import watch


@contextmanager
def progress_bar() -> Iterator[None]:
    """Draw the block's progress reports on one line of standard error, if that is a terminal."""
    from tqdm import tqdm

    with tqdm(disable=None, leave=False, bar_format="{desc}") as line:

        def show(stage: str, fraction: float | None) -> None:
            text = f"{stage}…" if fraction is None else f"{stage}: {fraction:.0%}"
            if not line.disable and text != line.desc:
                line.set_description_str(text)

        with watch(show):
            yield
