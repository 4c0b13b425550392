"""A background job's result, held together with the inputs that it answers."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from deform_studio.document.document import Document

T = TypeVar("T")


class Answer(Generic[T]):
    """For results that are quick to redo and not worth saving. A failure is not retried."""

    def __init__(
        self, document: Document, title: str, work: Callable[..., T], arrived: Callable[[], None]
    ) -> None:
        self._jobs, self._title, self._work, self._arrived = document.jobs, title, work, arrived
        self._inputs: tuple[Any, ...] | None = None
        self.value: T | None = None
        self.failure = ""

    def to(self, *inputs: Any) -> T | None:
        """The result of `work(*inputs)`, or None while it is under way or if it failed."""
        dropped = self.value is None and not self.failure and not self._jobs.is_running(self._title)
        if inputs != self._inputs or dropped:
            self._inputs, self.value, self.failure = inputs, None, ""
            self._jobs.submit(
                self._title, self._title, lambda: self._work(*inputs), self._done, self._failed
            )
        return self.value

    def retry(self) -> None:
        self._inputs = None
        self._arrived()

    def _done(self, value: T) -> None:
        self.value = value
        self._arrived()

    def _failed(self, message: str) -> None:
        self.failure = message
        self._arrived()
