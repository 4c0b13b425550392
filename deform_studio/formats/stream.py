"""Reading a file front to back, for formats in which header lines alternate with numbers."""

import re
from typing import Any

import numpy as np

from deform_studio.formats import text
from deform_studio.runtime.errors import InputError

_LINE = re.compile(rb"\s*([^\r\n]*)(?:\r\n|\n|\r)?")
_WORD = re.compile(rb"\s*(\S*)")
_NUMBERS = re.compile(rb"(?:[-+.\d\s]++|[eE](?=[-+\d]))*+()")


def cut_short(what: str) -> InputError:
    return InputError(f"it is cut short, within its {what}. Copy or export it again.")


class Stream:
    """Numbers are binary in the byte order `order` ("<" or ">"), or text if that is ""."""

    def __init__(self, data: bytes, order: str = "", position: int = 0) -> None:
        self.data, self.order, self.position = data, order, position

    def line(self) -> str:
        """The next line that is not blank, or "" at the end."""
        return self._next(_LINE)

    def word(self) -> str:
        return self._next(_WORD)

    def skip_numbers(self) -> None:
        self._next(_NUMBERS)

    def take(self, dtype: Any, count: int, what: str) -> np.ndarray:
        """The next `count` numbers. Real numbers in text are float64, whatever `dtype` says."""
        kind, count = np.dtype(dtype), int(count)
        left = len(self.data) - self.position
        if count < 0 or count * (kind.itemsize if self.order else 1) > left:
            raise cut_short(what)
        if self.order:
            values = np.frombuffer(self.data, kind.newbyteorder(self.order), count, self.position)
            self.position += values.nbytes
            return values
        start, self.position = self.position, self._after_words(count, what)
        block = self.data[start : self.position]
        if kind.kind == "f":
            return text.numbers(block)
        values = text.numbers(block, np.int64)
        narrow = values.astype(kind)
        return narrow if (narrow == values).all() else values

    def integers(self, dtype: Any, count: int, what: str) -> list[int]:
        return self.take(dtype, count, what).tolist()

    def _next(self, pattern: re.Pattern[bytes]) -> str:
        match = pattern.match(self.data, self.position)
        assert match is not None  # the patterns match nothing, too
        self.position = match.end()
        return match[1].decode(errors="replace").strip()

    def _after_words(self, count: int, what: str) -> int:
        codes = np.frombuffer(self.data, np.uint8)
        position = self.position
        while count:
            if position >= len(codes):
                raise cut_short(what)
            end = self.data.find(b"\n", position + min(8 * count, text.CACHED)) + 1 or len(codes)
            starts = text.word_starts(codes[position:end])
            found = int(np.count_nonzero(starts))
            if found >= count:
                self.position = position + int(np.flatnonzero(starts)[count - 1])
                self.word()
                return self.position
            count, position = count - found, end
        return position
