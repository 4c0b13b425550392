"""The errors that users are meant to read."""


class StudioError(Exception):
    """A job failed, and the message says why in the user's terms."""


class InputError(StudioError, ValueError):
    """The input is at fault. The message names it, the cause and what to try."""


class Cancelled(Exception):
    """The user stopped the job."""
