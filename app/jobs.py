"""The one way to run work in the background."""

import threading
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from ml_core.progress import Cancelled, Progress

T = TypeVar("T")


class State(Enum):
    RUNNING = auto()
    DONE = auto()
    FAILED = auto()
    CANCELLED = auto()


@dataclass(eq=False)
class Job:
    """Ends as exactly one of done, failed or cancelled. Callbacks run on the UI thread."""

    message: str
    quiet: bool  # no progress bar, and Cancel leaves it alone
    on_end: Callable[[State], object] | None
    fraction: float = 0.0
    state: State = State.RUNNING


class Jobs(QObject):
    changed = Signal()  # a job started, moved on or ended
    failed = Signal(object)  # the exception of a job that has no `on_failed`
    _posted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._running: list[Job] = []
        self._threads: list[threading.Thread] = []
        self._closed = self._is_delivering = False
        self._arrived: deque[Callable[[], object]] = deque()
        self._turns = QTimer(self, interval=0)
        self._turns.timeout.connect(self._call_next)
        self._posted.connect(self._enqueue, Qt.ConnectionType.QueuedConnection)

    @property
    def shown(self) -> list[Job]:
        """The running jobs that a person is waiting for."""
        return [job for job in self._running if not job.quiet]

    @property
    def idle(self) -> bool:
        return not self._running and not self._arrived

    def start(
        self,
        message: str,
        work: Callable[[Progress], T],
        on_done: Callable[[T], object],
        *,
        on_failed: Callable[[Exception], object] | None = None,
        on_end: Callable[[State], object] | None = None,
        quiet: bool = False,
    ) -> Job:
        """Run `work` on a thread. `on_end` comes last, however the job ends."""
        if self._closed:
            return Job(message, quiet, None, state=State.CANCELLED)
        job = Job(message, quiet, on_end)
        thread = threading.Thread(
            target=self._run, args=(job, work, on_done, on_failed or self.failed.emit), name="job"
        )
        self._running.append(job)
        if self._is_delivering:
            # A result is being shown, and a new thread would slow that by contending for the GIL.
            self._enqueue(partial(self._launch, job, thread))
        else:
            self._launch(job, thread)
            self.changed.emit()
        return job

    def post(self, progress: Progress, callback: Callable[[], object]) -> None:
        """Let a job run `callback` on the UI thread, unless the job ends first."""
        self._posted.emit(lambda: progress.is_cancelled() or callback())

    def cancel(self, job: Job) -> None:
        """The job ends now. Its thread stops at its next report, and what it made is dropped."""
        self._end(job, State.CANCELLED)

    def shut_down(self) -> None:
        """Cancel everything, and wait for every thread. No job starts after this."""
        self._closed = True
        while self._running:
            self.cancel(self._running[-1])
        for thread in self._threads:
            thread.join()

    def _launch(self, job: Job, thread: threading.Thread) -> None:
        if job.state is State.RUNNING:
            self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
            thread.start()

    def _run(
        self,
        job: Job,
        work: Callable[[Progress], T],
        on_done: Callable[[T], object],
        on_failed: Callable[[Exception], object],
    ) -> None:
        progress = Progress(partial(self._report, job), lambda: job.state is not State.RUNNING)
        outcome: tuple[State, Callable[[], object] | None]
        try:
            outcome = State.DONE, partial(on_done, work(progress))
        except Cancelled:
            outcome = State.CANCELLED, None
        except Exception as error:
            outcome = State.FAILED, partial(on_failed, error)
        self._posted.emit(partial(self._end, job, *outcome))
        del outcome  # an exception's traceback holds this frame, and with it whole scans

    def _report(self, job: Job, fraction: float, message: str) -> None:
        if message != job.message or abs(fraction - job.fraction) >= 0.01:
            job.fraction, job.message = fraction, message
            self._posted.emit(self.changed.emit)

    def _end(self, job: Job, state: State, deliver: Callable[[], object] | None = None) -> None:
        if job.state is not State.RUNNING:
            return
        job.state = state
        self._running.remove(job)
        on_end, job.on_end = job.on_end, None
        was_delivering, self._is_delivering = (
            self._is_delivering,
            self._is_delivering or bool(deliver),
        )
        try:
            if deliver:
                deliver()
        finally:
            self._is_delivering = was_delivering
            if on_end:
                on_end(state)
            self.changed.emit()

    def _enqueue(self, callback: Callable[[], object]) -> None:
        self._arrived.append(callback)
        self._turns.start()

    def _call_next(self) -> None:
        """One at a time, so that input and painting get through between results."""
        callback = self._arrived.popleft()
        if not self._arrived:
            self._turns.stop()
        callback()


class Latest:
    """At most one job for each key: a new one cancels the one that it supersedes."""

    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs
        self._by_key: dict[Hashable, Job] = {}

    def __contains__(self, key: Hashable) -> bool:
        return self.get(key) is not None

    def __setitem__(self, key: Hashable, job: Job) -> None:
        self.cancel(key)
        self._by_key[key] = job

    def get(self, key: Hashable) -> Job | None:
        """Return this key's job, if it is still running."""
        job = self._by_key.get(key)
        return job if job is not None and job.state is State.RUNNING else None

    def cancel(self, *keys: Hashable) -> None:
        for key in keys:
            if job := self._by_key.pop(key, None):
                self._jobs.cancel(job)

    def cancel_all(self) -> None:
        self.cancel(*self._by_key)
