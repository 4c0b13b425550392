"""Frozen values as JSON and arrays, and back. Nothing is pickled.

A value that several others share is stored once, so it is still one object when read back.
"""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

# A file may name the frozen dataclasses of these packages, and nothing else.
_PACKAGES = (
    "document",
    "rendering",
    "incontext",
    "pretraining",
    "elasticity",
    "meshing",
    "geometry",
)


class Encoder:
    """`objects` and `arrays` fill up as values are encoded. Each object refers to earlier ones."""

    def __init__(self) -> None:
        self.objects: list[dict[str, Any]] = []
        self.arrays: list[np.ndarray] = []
        # Each value is held, so that its id is not given to another.
        self._seen: dict[int, tuple[Any, dict[str, int]]] = {}

    def encode(self, value: Any) -> Any:
        """Raises TypeError for a value of a kind that cannot be saved."""
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if type(value) is tuple:
            return [self.encode(item) for item in value]
        if isinstance(value, list):
            return {"list": self.encode(tuple(value))}
        if isinstance(value, dict):
            return {"dict": self.encode(tuple(value.items()))}
        if isinstance(value, Path):
            return {"path": value.as_posix()}
        if id(value) not in self._seen:
            self._seen[id(value)] = value, self._store(value)
        return self._seen[id(value)][1]

    def _store(self, value: Any) -> dict[str, int]:
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            self.arrays.append(value)
            return {"array": len(self.arrays) - 1}
        kind = type(value)
        name = f"{kind.__module__.removeprefix('deform_studio.')}.{kind.__qualname__}"
        _find_type(name)
        stored = {f.name: self.encode(getattr(value, f.name)) for f in fields(value) if f.init}
        self.objects.append({"type": name, "fields": stored})
        return {"object": len(self.objects) - 1}


class Decoder:
    def __init__(self, objects: list[dict[str, Any]], array: Callable[[int], np.ndarray]) -> None:
        self._objects, self._array, self._object = objects, cache(array), cache(self._build)

    def decode(self, stored: Any) -> Any:
        match stored:
            case list():
                return tuple(self.decode(item) for item in stored)
            case {"list": items}:
                return list(self.decode(items))
            case {"dict": items}:
                return dict(self.decode(items))
            case {"path": text}:
                return Path(text)
            case {"array": index}:
                return self._array(index)
            case {"object": index}:
                return self._object(index)
        return stored

    def _build(self, index: int) -> Any:
        stored = self._objects[index]
        values = {name: self.decode(value) for name, value in stored["fields"].items()}
        return _find_type(stored["type"])(**values)


def _find_type(name: str) -> type:
    module, _, class_name = name.rpartition(".")
    if module.partition(".")[0] in _PACKAGES:
        kind = getattr(import_module(f"deform_studio.{module}"), class_name, None)
        ours = isinstance(kind, type) and kind.__module__ == f"deform_studio.{module}"
        if ours and is_dataclass(kind) and kind.__dataclass_params__.frozen:  # type: ignore[union-attr]
            return kind  # type: ignore[return-value]
    raise TypeError(f"a studio file cannot hold {name}")
