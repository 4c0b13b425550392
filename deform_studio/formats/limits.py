"""How much a file may hold. Readers ask before they allocate what a header claims."""

from deform_studio.runtime.errors import InputError

MAX_POINTS = 100_000_000
MAX_CELLS = 200_000_000
MAX_BYTES = 16 * 10**9

_ADVICE = "Split or thin it first; if it should be smaller, it is damaged."


def check_points(count: int) -> int:
    return _check(count, MAX_POINTS, "points")


def check_cells(count: int) -> int:
    return _check(count, MAX_CELLS, "faces or elements")


def check_bytes(count: int) -> int:
    return _check(count, MAX_BYTES, "bytes")


def _check(count: int, limit: int, what: str) -> int:
    if count < 0:
        raise InputError(f"it is damaged: it claims {count:,} {what}.")
    if count > limit:
        raise InputError(f"it has {count:,} {what}, and the limit is {limit:,}. {_ADVICE}")
    return int(count)
