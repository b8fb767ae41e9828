"""The open study: its runs, what is known of each, and their ratings."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from typing import TypeVar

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
from ml_core.models.registry import entry_for
from ml_core.progress import Progress
from ml_core.values import Inputs

OTHER_WINDOWS_MS = 1000
REDRAW_MS = 500  # at most this often while a batch reports

T = TypeVar("T")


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
        self._digests: dict[int, str] = {}  # of the files that were shown, or that are rated
        self._inputs: dict[int, Inputs] = {}  # behind each outcome, with the user's corrections
        self._graded: set[int] = set()
        self._jobs: dict[str, Job] = {}
        self._listed_answers = ListedAnswers(self)
        self._watch = QTimer(self, interval=OTHER_WINDOWS_MS)
        self._watch.timeout.connect(self._take_others_ratings)
        self._unannounced = QTimer(self, singleShot=True, interval=REDRAW_MS)
        self._unannounced.timeout.connect(self._announce)
        self.cursor.arrived.connect(self._take_arrived)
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
        return len(self._graded)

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
        if self.ratings is None:
            return Rating()
        return self.ratings.of(self.runs[index].identity, self._digests.get(index, ""))

    def grade(self, index: int) -> Grade | None:
        """None too where the grade was given to another file."""
        rating = self.rating(index)
        return None if rating.of_another_file else rating.grade

    def rate(self, grade: Grade | None) -> None:
        """Only ever the run on screen."""
        if self.cursor.current is not None and self.cursor.shows_current:
            self._save(Ratings.set_grade, self.cursor.current, grade)

    def set_note(self, index: int, note: str) -> None:
        self._save(Ratings.set_note, index, note)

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
        self._spreads, self._digests, self._inputs, self._graded = None, {}, {}, set()
        self._graded.update(filter(self.grade, range(len(self.runs))))
        self.cursor.reset(self.runs)
        self.replaced.emit()
        self._watch.stop()
        if self.study is not None:
            self.session.preferences.remember_opened(self.study.path)
            self._watch.start()
            self.recall()
            work = partial(tasks.rated_digests, self.study)
            job = self.session.jobs.start("Checking ratings", work, self._take_digests, quiet=True)
            self._replace_job("digests", job)
            if self.cursor.current is None:
                self.cursor.go_to(0)

    def _save(self, setter: Callable[[Ratings, str, T, str], object], index: int, value: T) -> None:
        if self.ratings is not None:
            self._take_others_ratings()
            try:
                setter(self.ratings, self.runs[index].identity, value, self._digests.get(index, ""))
            except InputError as error:
                self.session.report(error)
            self._count_graded([index])

    def _take_others_ratings(self) -> None:
        if self.ratings is not None and self.ratings.refresh():
            self._count_graded(range(len(self.runs)))

    def _take_digests(self, digests: Mapping[int, str]) -> None:
        self._digests = {**digests, **self._digests}
        self._count_graded(digests)

    def _count_graded(self, changed: Collection[int]) -> None:
        self._graded.difference_update(changed)
        self._graded.update(filter(self.grade, changed))
        self.rated.emit()

    def _take_arrived(self) -> None:
        """What is listed of a run holds only for the file and the facts that it came from."""
        if (index := self.cursor.on_screen) is not None:
            digest, inputs = self.cursor.digest, self.cursor.inputs_of(index)
            was = self._digests.get(index, digest), self._inputs.get(index, self.runs[index].inputs)
            if was != (digest, inputs):
                self.outcomes[index] = Outcome()
            self._digests[index], self._inputs[index] = digest, inputs
            self._take_open_subject()
            self._count_graded([index])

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
        if session.preferences.blind.value:
            return
        outcome = self._state.outcomes[index]
        # Preprocessing waits to be asked for. A T1 that gave an answer is in the cache.
        names = [
            name
            for name in filter(outcome.has_answer, session.model_names)
            if name not in session.results.by_model
            and not (
                subject.needs_preprocessing
                and entry_for(outcome.answers[name].model).kind == "diagnosis"
            )
        ]
        if names:
            session.run_models(names)
