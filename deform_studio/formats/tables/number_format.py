"""How a table writes its numbers: with which decimal mark, and with or without thousands."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from deform_studio.formats.tables.options import AmbiguousTable

MISSING = ["", "nan", "-nan", "-nan(ind)", "n/a", "#n/a", "na", "null", "none"]
# Besides a point or comma, these stand between thousands, and never for anything else.
GROUP_MARKS = "'’\xa0\u202f"

_PLAIN = r"(\d+([.,]\d*)?|[.,]\d+)([ed][-+]?\d+)?"  # Fortran writes D for E
# Grouped in a way that cannot be taken for a decimal: by two different marks, or by one twice.
_GROUPED = {
    decimal: "|".join(
        rf"[1-9]\d{{0,2}}(([{group}]\d{{3}})+[{decimal}]\d*|([{group}]\d{{3}}){{2,}})"
        for group in other + GROUP_MARKS
    )
    for decimal, other in (".,", ",.")
}
_SPACED = rf"[1-9]\d{{0,2}}[{GROUP_MARKS}]\d{{3}}"
_NUMBER = re.compile(
    rf"[-+−]?({_PLAIN}|{_GROUPED['.']}|{_GROUPED[',']}|{_SPACED}|nan|inf|infinity)", re.IGNORECASE
)
_EITHER = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")  # a decimal, or thousands


class NumberFormat(NamedTuple):
    decimal: str
    grouped: bool = False  # whether the other mark is known to stand between thousands

    @property
    def other_mark(self) -> str:
        return "." if self.decimal == "," else ","

    @property
    def pattern(self) -> str:
        """A regular expression for one number."""
        mark = f"[{self.decimal}]"
        groups = f"[{GROUP_MARKS}{self.other_mark if self.grouped else ''}]"
        plain = rf"(\d+{mark}?\d*|{mark}\d+)([ed][-+]?\d+)?"
        grouped = rf"[1-9]\d{{0,2}}({groups}\d{{3}})+({mark}\d*)?|{_GROUPED[self.decimal]}"
        return rf"^(?i)[-+]?({plain}|{grouped}|inf|infinity)$"


@lru_cache(4096)
def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def count_numbers(cells: list[str]) -> int:
    return sum(map(is_number, cells))


def rough_values(cells: Sequence[str]) -> list[float]:
    """Before the format is known: whichever mark comes last is taken for the decimal one."""
    return [_rough_value(cell) if is_number(cell) else math.nan for cell in cells]


def _rough_value(cell: str) -> float:
    digits = re.sub(r"[^\d.e+-]", "", cell.lower().replace("d", "e").replace(",", "."))
    whole, mark, fraction = digits.rpartition(".")
    number = whole.replace(".", "") + mark + fraction
    return float(number) if is_number(number) else math.nan


def find_number_format(rows: list[list[str]], delimiter: str, has_commas: bool) -> NumberFormat:
    """From the first `rows`. `has_commas` tells whether a comma precedes a digit anywhere."""
    numbers = [cell.lstrip("-+−") for row in rows for cell in row if is_number(cell)]
    for decimal, other in (".,", ",."):
        if any(other in cell and re.fullmatch(_GROUPED[decimal], cell) for cell in numbers):
            return NumberFormat(decimal, grouped=True)
    marked = {mark: [cell for cell in numbers if mark in cell] for mark in ".,"}
    certain = {mark: sum(not _EITHER.fullmatch(c) for c in marked[mark]) for mark in ".,"}
    if any(certain.values()):
        decimal, other = ".," if certain["."] >= certain[","] else ",."
        return NumberFormat(decimal, grouped=bool(marked[other]) and not certain[other])
    # Points are what programs write, unless a column runs from 999 to 1.110 between semicolons.
    if marked[","] or (marked["."] and delimiter == ";" and _runs_into_thousands(rows)):
        example = (marked[","] or marked["."])[0]
        mark, other = ",." if marked[","] else ".,"
        raise AmbiguousTable(
            f"The mark in {example} may stand for thousands or for decimals.",
            [
                (f"{example} is {example.replace(',', '.')}", {"decimal": mark}),
                (f"{example} is {example.replace(mark, '')}", {"decimal": other}),
            ],
        )
    return NumberFormat("," if not marked["."] and delimiter != "," and has_commas else ".")


def _runs_into_thousands(rows: list[list[str]]) -> bool:
    return any(
        any(map(_EITHER.fullmatch, cells)) and any(re.fullmatch(r"-?[1-9]\d\d", c) for c in cells)
        for cells in zip(*rows, strict=True)
    )
