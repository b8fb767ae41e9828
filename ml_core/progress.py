"""Progress reports and cancellation for long work."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

T = TypeVar("T")


class Cancelled(Exception):
    """The person cancelled the work."""


@dataclass(frozen=True)
class Progress:
    """Called by long work with the fraction done. Every call may raise `Cancelled`.

    Parameters
    ----------
    listener : callable, optional
        Gets the fraction done and a message.
    is_cancelled : callable, optional
        Returns True to stop the work.
    """

    listener: Callable[[float, str], None] = lambda fraction, message: None
    is_cancelled: Callable[[], bool] = lambda: False
    start: float = 0.0
    end: float = 1.0

    def __call__(self, fraction: float, message: str) -> None:
        self.check()
        self.listener(self._overall(fraction), message)

    def check(self) -> None:
        if self.is_cancelled():
            raise Cancelled

    @property
    def quiet(self) -> "Progress":
        """Reports nothing, and can still be cancelled."""
        return Progress(is_cancelled=self.is_cancelled)

    def part(self, start: float, end: float) -> "Progress":
        """A reporter whose 0 to 1 covers only this stretch of ours."""
        return replace(self, start=self._overall(start), end=self._overall(end))

    def parts(self, items: Sequence[T]) -> Iterator[tuple[T, "Progress"]]:
        """Each item, with a reporter for its equal share of ours."""
        for index, item in enumerate(items):
            yield item, self.part(index / len(items), (index + 1) / len(items))

    def each(self, items: Sequence[T], message: str) -> Iterator[T]:
        for index, item in enumerate(items):
            self(index / len(items), message)
            yield item

    def _overall(self, fraction: float) -> float:
        return self.start + fraction * (self.end - self.start)


SILENT = Progress()
