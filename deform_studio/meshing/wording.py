"""Words for notes and refusals."""

from deform_studio.runtime.errors import InputError


class Unmeshable(InputError):
    """One way of making the solid failed. The message completes "The shape ..."."""


class NoInside(Unmeshable):
    def __init__(self) -> None:
        super().__init__(
            "has no inside: it is a single sheet, such as a terrain or one view of an object, or "
            "its walls are too thin to make out. Give it a wall thickness, or close its underside "
            "if it is a scan of something that stood on a table"
        )


def counted(count: int, noun: str, plural: str = "") -> str:
    """A count with its noun.

    >>> counted(1, "hole"), counted(1200, "body", "bodies")
    ('1 hole', '1,200 bodies')
    """
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
