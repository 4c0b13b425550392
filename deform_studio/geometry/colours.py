"""The field "colour", whose range follows from its type."""

import numpy as np


def full_brightness(colours: np.ndarray) -> int:
    """What white is in these colours. Signed integers, as Python's are, say nothing by type."""
    if colours.dtype.kind == "i":
        return 255 if colours.max(initial=0) <= 255 else 65_535
    return int(np.iinfo(colours.dtype).max) if colours.dtype.kind == "u" else 1


def unit_colours(colours: np.ndarray) -> np.ndarray:
    """Colours from 0 to 1, whether they have 8 bits or 16."""
    return colours / full_brightness(colours) if colours.dtype.kind in "iu" else colours
