"""Lets several requests for one slow step share one job."""

import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from ml_core.progress import Cancelled, Progress

_POLL_SECONDS = 0.05


@dataclass
class _Step:
    turn: threading.Lock = field(default_factory=threading.Lock)
    askers: list[Progress] = field(default_factory=list)

    def report(self, fraction: float, message: str) -> None:
        for asker in tuple(self.askers):
            with suppress(Cancelled):
                asker(fraction, message)

    def is_abandoned(self) -> bool:
        return all(asker.is_cancelled() for asker in tuple(self.askers))


_guard = threading.Lock()
_steps: dict[Hashable, _Step] = {}


@contextmanager
def shared(key: Hashable, progress: Progress) -> Iterator[Progress]:
    """Take turns at a step whose result is cached, so that only the first to ask does the work.

    Everyone who waits sees its progress, and it stops only when all of them have cancelled.
    """
    with _guard:
        step = _steps.setdefault(key, _Step())
        step.askers.append(progress)
    try:
        while not step.turn.acquire(timeout=_POLL_SECONDS):
            progress.check()
        try:
            yield Progress(step.report, step.is_abandoned)
        finally:
            step.turn.release()
    finally:
        with _guard:
            step.askers.remove(progress)
            if not step.askers:
                del _steps[key]
    progress.check()
