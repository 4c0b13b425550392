"""The errors that users are meant to read."""

from typing import Any


class StudioError(Exception):
    """A job failed, and the message says why in the user's terms."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickle would pass the message to `__init__`, which takes other arguments in subclasses.
        return _without_init, (type(self), self.args), vars(self)


class InputError(StudioError, ValueError):
    """The input is at fault. The message names it, the cause and what to try."""


class Cancelled(Exception):
    """The user stopped the job."""


def _without_init(kind: type[StudioError], args: tuple[Any, ...]) -> StudioError:
    return kind.__new__(kind, *args)
