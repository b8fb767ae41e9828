"""The open subject's results, and the queue of work that leads to them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from PySide6.QtCore import QObject, Signal

from app.jobs import Job, Jobs, State
from app.state import tasks
from ml_core.findings import MachineError
from ml_core.models.result import Result
from ml_core.progress import Progress
from ml_core.subject import Need, Subject

if TYPE_CHECKING:
    from ml_core.preprocess.settings import Settings

T = TypeVar("T")


class Results(QObject):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.by_model: Mapping[str, Result] = {}
        self.pending: frozenset[str] = frozenset()  # running, or waiting their turn

    def expect(self, names: Iterable[str]) -> None:
        self.pending = frozenset(names)
        self.changed.emit()

    def add(self, name: str, result: Result) -> None:
        self.by_model = {**self.by_model, name: result}
        self.expect(self.pending - {name})


class WorkQueue:
    """Runs one job at a time on the open subject, so that each starts from the last one's result.

    `ready` gives the subject to work on, or None while one is being opened.
    """

    def __init__(
        self,
        jobs: Jobs,
        results: Results,
        ready: Callable[[], Subject | None],
        show: Callable[[Subject, Mapping[str, Result]], None],
    ) -> None:
        self._jobs, self._results, self._ready, self._show = jobs, results, ready, show
        self.job: Job | None = None
        self.waiting: list[str] = []
        self._needs: set[Need] = set()
        self._settings: Settings | None = None  # of a preprocessing that waits
        self._turn = 0  # counts the jobs that were let go

    def ask(self, names: Sequence[str] = (), needs: Iterable[Need] = ()) -> None:
        # During an opening, what is running is for the person who is about to be replaced.
        asked = self._results.pending if self._ready() else self.waiting
        wanted = [name for name in names if name not in asked]
        self.waiting += wanted
        self._needs.update(needs)
        self._results.expect({*self._results.pending, *wanted})
        self.start_next()

    def preprocess(self, settings: Settings) -> None:
        """Preprocess anew. The answers go, since they rest on the earlier run."""
        self._settings = settings
        self.start_next()

    def start_next(self) -> None:
        subject = self._ready()
        if self.job is not None or subject is None:
            return
        if self._settings is not None:
            task, self._settings = partial(tasks.preprocess, subject, self._settings), None
            self._start("Preprocessing", task, lambda done: self._show(done, {}))
        elif self.waiting:
            names, self.waiting = self.waiting, []
            self._start("Running the models", self._classify(subject, names), lambda _: None)
        elif self._needs:
            needs, self._needs = self._needs, set()
            self._start("Preparing", partial(tasks.prepare, subject, needs), self._prepared)

    def let_go(self) -> Job | None:
        """Leave the running job to finish unseen, for the sake of the cache, and return it."""
        job, self.job = self.job, None
        self._turn += 1
        if job is not None:
            job.quiet = True
            self._results.expect(self.waiting)
            self._jobs.changed.emit()
        return job

    def _in_turn(self, deliver: Callable[..., object]) -> Callable[..., object]:
        """Return `deliver`, made to do nothing once the present job has been let go."""
        turn = self._turn
        return lambda *values: deliver(*values) if turn == self._turn else None

    def _classify(self, subject: Subject, names: Sequence[str]) -> Callable[[Progress], None]:
        learn, add = self._in_turn(self._learn), self._in_turn(self._results.add)

        def classify(progress: Progress) -> None:
            def on_prepared(prepared: Subject) -> None:
                self._jobs.post(progress, partial(learn, prepared))

            def on_result(name: str, result: Result) -> None:
                self._jobs.post(progress, partial(add, name, result))

            tasks.classify(subject, names, progress, on_prepared, on_result)

        return classify

    def _prepared(self, prepared: Subject) -> None:
        """No model's row says why a step failed, so a fault of the machine is reported here."""
        self._learn(prepared)
        if prepared.failures:
            self._jobs.failed.emit(MachineError(prepared.failures[0].message))

    def _learn(self, prepared: Subject) -> None:
        self._show(prepared, self._results.by_model)

    def forget_waiting(self) -> None:
        waiting, self.waiting, self._needs = self.waiting, [], set()
        self._settings = None
        self._results.expect(self._results.pending - set(waiting))

    def _start(
        self, message: str, task: Callable[[Progress], T], on_done: Callable[[T], object]
    ) -> None:
        self.job = self._jobs.start(
            message,
            task,
            self._in_turn(on_done),
            on_failed=self._in_turn(self._jobs.failed.emit),
            on_end=self._in_turn(self._ended),
        )
        self._jobs.changed.emit()

    def _ended(self, state: State) -> None:
        self.job = None
        self._results.expect(self.waiting)
        self.start_next()
