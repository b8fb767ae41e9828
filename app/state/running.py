"""Preprocessing and the models for the open subject: one job at a time, and who waits for it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from app.jobs import Job, Jobs, State
from app.state import work
from app.state.results import Results
from ml_core.models.result import Result
from ml_core.progress import Progress
from ml_core.subject import Subject

if TYPE_CHECKING:
    from ml_core.preprocess.settings import Settings

T = TypeVar("T")


class Running:
    """`ready` gives the subject to work on, or None while one is being opened."""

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

    def ask(self, names: Sequence[str]) -> None:
        # During an opening, what is running is for the person who is about to be replaced.
        asked = self._results.pending if self._ready() else self.waiting
        wanted = [name for name in names if name not in asked]
        self.waiting += wanted
        self._results.expect({*self._results.pending, *wanted})
        self.go_on()

    def preprocess(self, settings: Settings | None) -> None:
        if self.job is None and (subject := self._ready()):
            task = partial(work.preprocess, subject, settings)
            self._start("Preprocessing", task, lambda done: self._show(done, {}))

    def go_on(self) -> None:
        subject = self._ready()
        if self.job is not None or subject is None or not self.waiting:
            return
        names, self.waiting, results = self.waiting, [], self._results

        def classify(progress: Progress) -> None:
            def on_prepared(prepared: Subject) -> None:
                self._jobs.post(progress, lambda: self._show(prepared, results.by_model))

            def on_result(name: str, result: Result) -> None:
                self._jobs.post(progress, partial(results.add, name, result))

            work.classify(subject, names, progress, on_prepared, on_result)

        self._start("Running the models", classify, lambda _: None)

    def forget_waiting(self) -> None:
        waiting, self.waiting = self.waiting, []
        self._results.expect(self._results.pending - set(waiting))

    def _start(
        self, message: str, task: Callable[[Progress], T], on_done: Callable[[T], object]
    ) -> None:
        self.job = self._jobs.start(message, task, on_done, on_end=self._ended)
        self._jobs.changed.emit()

    def _ended(self, state: State) -> None:
        self.job = None
        self._results.expect(self.waiting)
        self.go_on()
