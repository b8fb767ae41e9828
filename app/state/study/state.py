"""The open study: its runs, what is known of each, and their ratings."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from app.jobs import Job, State
from app.state.session import Session
from app.state.study import tasks
from app.state.study.cursor import StudyCursor
from ml_core.cohort.outcome import Measures, Outcome, answer_of, measures_of
from ml_core.cohort.outliers import Spread, spreads
from ml_core.cohort.ratings import Grade, Rating, Ratings
from ml_core.cohort.study import Study, StudyRun
from ml_core.findings import InputError
from ml_core.models.severity.measures import is_graded_from_t1
from ml_core.progress import Progress

OTHER_WINDOWS_MS = 1000
REDRAW_MS = 500  # at most this often while a batch reports


class StudyState(QObject):
    replaced = Signal()  # another study, or none
    measured = Signal()  # `outcomes` changed
    rated = Signal()
    settled = Signal()  # many outcomes have come in, and no more are expected

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self.session = session
        self.cursor = StudyCursor(session, self)
        self.study: Study | None = None
        self.ratings: Ratings | None = None
        self.outcomes: list[Outcome] = []
        self._spreads: list[Spread] | None = None
        self._jobs: dict[str, Job] = {}
        self._listed_answers = ListedAnswers(self)
        self._watch = QTimer(self, interval=OTHER_WINDOWS_MS)
        self._watch.timeout.connect(self._take_others_ratings)
        self._unannounced = QTimer(self, singleShot=True, interval=REDRAW_MS)
        self._unannounced.timeout.connect(self._announce)
        session.results.changed.connect(self._take_open_subject)

    @property
    def runs(self) -> tuple[StudyRun, ...]:
        return self.study.runs if self.study else ()

    @property
    def spreads(self) -> list[Spread]:
        if self._spreads is None:
            self._spreads = spreads([outcome.measures for outcome in self.outcomes])
        return self._spreads

    @property
    def rated_count(self) -> int:
        graded = self.ratings.graded() if self.ratings else set()
        return sum(run.identity in graded for run in self.runs)

    @property
    def batch_running(self) -> bool:
        return "batch" in self._jobs and self._jobs["batch"].state is State.RUNNING

    def open(self, path: Path) -> None:
        """In the background. If that fails, the open study stays."""
        read = partial(tasks.read, path)
        self._replace_job("open", self.session.jobs.start(f"Opening {path.name}", read, self._show))

    def close(self) -> None:
        self._show(None)

    def rating(self, index: int) -> Rating:
        return self.ratings.of(self.runs[index].identity) if self.ratings else Rating()

    def set_grade(self, index: int, grade: Grade | None) -> None:
        self._save(lambda ratings: ratings.set_grade(self.runs[index].identity, grade))

    def set_note(self, index: int, note: str) -> None:
        self._save(lambda ratings: ratings.set_note(self.runs[index].identity, note))

    def run_on_all(self) -> None:
        if self.study is None or self.batch_running:
            return
        study, models, jobs = self.study, self.session.model_names, self.session.jobs

        def run(progress: Progress) -> None:
            def on_outcomes(outcomes: Mapping[int, Outcome]) -> None:
                jobs.post(progress, partial(self._take, outcomes))

            tasks.run_on_all(study, models, progress, on_outcomes)

        job = jobs.start("Running on all", run, lambda _: None, on_end=self._settle)
        self._replace_job("batch", job)
        jobs.changed.emit()

    def stop_batch(self) -> None:
        if self.batch_running:
            self.session.jobs.cancel(self._jobs["batch"])

    def recall(self, folder: Path | None = None) -> None:
        """Show what a batch left in `folder`, or else what "Run on all" found before."""
        if self.study is not None:
            work = partial(tasks.recall, self.study, folder, self.session.model_names)
            job = self.session.jobs.start(
                "Reading results", work, self._take, on_end=self._settle, quiet=folder is None
            )
            self._replace_job("recall", job)

    def _replace_job(self, role: str, job: Job) -> None:
        if role in self._jobs:
            self.session.jobs.cancel(self._jobs[role])
        self._jobs[role] = job

    def _show(self, opened: tuple[Study, Ratings] | None) -> None:
        while self._jobs:
            self.session.jobs.cancel(self._jobs.popitem()[1])
        self.cursor.reset(())  # while the old study is still here to take an unsaved note
        self.study, self.ratings = opened or (None, None)
        self.outcomes = [Outcome(measures=Measures(mean_fd=r.inputs.mean_fd)) for r in self.runs]
        self._spreads = None
        self.cursor.reset(self.runs)
        self.replaced.emit()
        self._watch.stop()
        if self.study is not None:
            self.session.preferences.remember_opened(self.study.path)
            self._watch.start()
            self.recall()
            if self.cursor.current is None:
                self.cursor.go_to(0)

    def _save(self, change: Callable[[Ratings], object]) -> None:
        if self.ratings is not None:
            try:
                change(self.ratings)
            except InputError as error:
                self.session.report(error)
            self.rated.emit()

    def _take_others_ratings(self) -> None:
        if self.ratings is not None and self.ratings.refresh():
            self.rated.emit()

    def _take(self, outcomes: Mapping[int, Outcome]) -> None:
        for index, outcome in outcomes.items():
            self.outcomes[index] = outcome
        if self.cursor.on_screen in outcomes:
            self._listed_answers.show_soon()
        if not self._unannounced.isActive():
            self._unannounced.start()

    def _take_open_subject(self) -> None:
        subject, index = self.session.subject, self.cursor.on_screen
        if subject is None or index is None or self.session.previewing.value:
            return
        known = self.outcomes[index]
        answers = {name: answer_of(r) for name, r in self.session.results.by_model.items()}
        # A batch measured the preprocessed run, of which the raw one on screen tells less.
        is_lesser = subject.needs_preprocessing and known.measures.verdict
        measures = known.measures if is_lesser else measures_of(subject)
        outcome = Outcome(known.fingerprint, measures, {**known.answers, **answers})
        if outcome != known:
            self.outcomes[index] = outcome
            self._announce()

    def _announce(self) -> None:
        self._unannounced.stop()
        self._spreads = None
        self.measured.emit()

    def _settle(self, state: State) -> None:
        if self._unannounced.isActive():
            self._announce()
        self.settled.emit()


LINGER_MS = 300  # stepping quickly through the list starts no model


class ListedAnswers(QObject):
    """A study keeps no evidence or record, so the models that answered are run again."""

    def __init__(self, state: StudyState) -> None:
        super().__init__(state)
        self._state, self._session = state, state.session
        self._lingering = QTimer(self, singleShot=True, interval=LINGER_MS)
        self._lingering.timeout.connect(self._run)
        for signal in (self._session.opened, self._session.preferences.blind.changed):
            signal.connect(self.show_soon)
        self._session.closing.connect(self._lingering.stop)

    def show_soon(self) -> None:
        if self._state.study is not None:
            self._lingering.start()

    def _run(self) -> None:
        session, index = self._session, self._state.cursor.on_screen
        subject = session.subject
        if subject is None or index is None or not session.can_revise:
            return
        # Preprocessing and measuring a T1 take a minute: those wait to be asked for.
        if session.preferences.blind.value or subject.needs_preprocessing:
            return
        outcome = self._state.outcomes[index]
        slow = {"severity"} if is_graded_from_t1(subject) else set()
        names = [
            name
            for name in filter(outcome.has_answer, session.model_names)
            if name not in session.results.by_model and outcome.answers[name].model not in slow
        ]
        if names:
            session.run_models(names)
