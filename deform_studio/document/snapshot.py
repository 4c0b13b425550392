"""Everything that the user has chosen, as one immutable value."""

from dataclasses import dataclass
from typing import Any

from deform_studio.geometry.shapes import Shape

FILES, RESULTS, SAMPLES = GROUPS = ("Files", "Results", "Samples")


@dataclass(frozen=True)
class Entry:
    """A shape in the library. `source` is the file that holds exactly this shape, if one does."""

    shape: Shape
    name: str
    group: str = RESULTS
    source: str = ""


@dataclass(frozen=True)
class Snapshot:
    """The library, and at most one frozen state of each type. Snapshots share their shapes."""

    library: tuple[Entry, ...] = ()
    states: tuple[Any, ...] = ()
