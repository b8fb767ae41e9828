"""The open study: its runs, what is known of each, their ratings, and the lab's limits."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from PySide6.QtCore import QObject, QTimer, Signal

from app.jobs import Job, State
from app.state.session import Session
from app.state.study import tasks
from app.state.study.cursor import StudyCursor
from ml_core.cohort.limits import LabLimits, judged_under, read_limits, verdict_under, write_limits
from ml_core.cohort.outcome import Measures, Outcome, answer_of, measures_of
from ml_core.cohort.outliers import Spread, spreads
from ml_core.cohort.ratings import Grade, Rating, Ratings
from ml_core.cohort.study import Study, StudyRun
from ml_core.findings import InputError, Topic, bearing_on
from ml_core.models.registry import MODELS
from ml_core.progress import Progress
from ml_core.subject import Subject
from ml_core.values import Inputs

if TYPE_CHECKING:
    from ml_core.cohort.qc_fc import QcFc

OTHER_WINDOWS_MS = 1000
REDRAW_MS = 500  # at most this often while a batch reports
LINGER_MS = 300  # stepping quickly through the list starts no model

T = TypeVar("T")


class StudyState(QObject):
    replaced = Signal()  # another study, or none
    measured = Signal()  # `outcomes`, `limits` or `qc_fc` changed
    rated = Signal()
    settled = Signal()  # many outcomes have come in, and no more are expected

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self.session = session
        self.cursor = StudyCursor(session, self)
        self._jobs: dict[str, Job] = {}
        self._start_afresh(None)
        self._listed_answers = ListedAnswers(self)
        self._watch = QTimer(self, interval=OTHER_WINDOWS_MS)
        self._watch.timeout.connect(self._take_others_ratings)
        self._watch.timeout.connect(self._take_others_limits)
        self._unannounced = QTimer(self, singleShot=True, interval=REDRAW_MS)
        self._unannounced.timeout.connect(self._announce)
        self.cursor.arrived.connect(self._take_arrived)
        session.results.changed.connect(self._take_open_subject)
        session.preferences.priors.changed.connect(self._follow_priors)
        session.judge = self._judge

    def _start_afresh(self, opened: tuple[Study, Ratings] | None) -> None:
        self.study = opened[0] if opened else None
        self.ratings = opened[1] if opened else None
        self.limits: LabLimits = {}
        self.limits_fallback = ""  # says so, if they could not be saved with the study
        self.outcomes = [_unmeasured(run.inputs) for run in self.runs]
        self.qc_fc: QcFc | None = None
        self.has_earlier_results = False  # of another version of the program
        self.checks_made: set[str] = set()  # of any run
        self._batch_folder: Path | None = None  # the source of `qc_fc`; None for our own
        self._spreads: list[Spread] | None = None
        self._digests: dict[int, str] = {}  # of the files that were shown, or that are rated
        self._inputs: dict[int, Inputs] = {}  # behind each outcome, with the user's corrections
        self._graded = set(filter(self.grade, range(len(self.runs))))

    @property
    def runs(self) -> tuple[StudyRun, ...]:
        return self.study.runs if self.study else ()

    @property
    def spreads(self) -> list[Spread]:
        if self._spreads is None:
            self._spreads = spreads([outcome.measures for outcome in self.outcomes], self.limits)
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
        self._replace_job("open", self.session.jobs.start("Opening the study", read, self._show))

    def close(self) -> None:
        self._show(None)

    def name(self, index: int) -> str:
        is_hidden = self.session.preferences.hide_identity.value
        return f"Run {index + 1}" if is_hidden else self.runs[index].name

    def verdict(self, index: int) -> str:
        """Under the study's limits. Empty for a run that has not been measured."""
        measures = self.outcomes[index].measures
        if measures.verdict and self.limits:
            return verdict_under(measures.checks, self.limits).value
        return measures.verdict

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

    def set_limits(self, limits: LabLimits) -> None:
        """Raises `InputError` if they cannot be saved, and then changes nothing."""
        if self.study is not None:
            self.limits_fallback = write_limits(self.study.path, limits)
            self._take_limits(limits)

    def run_on_all(self, *, quality_only: bool = False) -> None:
        if self.study is None or self.batch_running:
            return
        study, jobs = self._corrected(self.study), self.session.jobs
        models = () if quality_only else self.session.model_names
        priors, self._batch_folder = self.session.preferences.priors.value, None

        def run(progress: Progress) -> None:
            def on_outcomes(outcomes: Mapping[int, Outcome]) -> None:
                jobs.post(progress, partial(self._take, study, outcomes))

            tasks.run_on_all(study, models, priors, progress, on_outcomes)

        def done(_: None) -> None:
            self.has_earlier_results = False
            self.cursor.read_ahead_again()

        job = jobs.start("Running on all", run, done, on_end=lambda _: self._settle())
        self._replace_job("batch", job)
        jobs.changed.emit()

    def stop_batch(self) -> None:
        if self.batch_running:
            self.session.jobs.cancel(self._jobs["batch"])

    def recall(self, folder: Path | None = None) -> None:
        """Show what a batch left in `folder`, or else what "Run on all" found before."""
        if self.study is None:
            return
        study, session = self._corrected(self.study), self.session

        def show(recalled: tuple[Mapping[int, Outcome], bool]) -> None:
            outcomes, self.has_earlier_results = recalled
            self._batch_folder = folder
            self._take(study, outcomes)
            self._settle()

        priors = session.preferences.priors.value
        work = partial(tasks.recall, study, folder, session.model_names, priors)
        self._replace_job(
            "recall", session.jobs.start("Reading results", work, show, quiet=not folder)
        )

    def _replace_job(self, role: str, job: Job) -> None:
        if role in self._jobs:
            self.session.jobs.cancel(self._jobs[role])
        self._jobs[role] = job

    def _show(self, opened: tuple[Study, Ratings] | None) -> None:
        while self._jobs:
            self.session.jobs.cancel(self._jobs.popitem()[1])
        self.cursor.reset(())  # while the old study is still here to take an unsaved note
        self._start_afresh(opened)
        try:
            self.limits = read_limits(self.study.path) if self.study else {}
        except InputError as error:
            self.session.messages.problem.emit(
                f"{error} Until then, boldscope’s own limits are in use."
            )
        self.cursor.reset(self.runs)
        self.replaced.emit()
        self.session.judge_again()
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

    def _take_limits(self, limits: LabLimits) -> None:
        self.limits = limits
        self.session.judge_again()
        self._announce()
        self._settle()

    def _take_others_limits(self) -> None:
        with suppress(InputError):  # opening the study has said so
            if self.study and (limits := read_limits(self.study.path)) != self.limits:
                self._take_limits(limits)

    def _judge(self, subject: Subject) -> Subject:
        is_ours = self.limits and self.cursor.index_of(subject) is not None
        return judged_under(subject, self.limits if is_ours else {})

    def _facts(self, index: int) -> Inputs:
        """The run's inputs with the user's corrections, less a typed name: nothing rests on it."""
        inputs = self.cursor.inputs_of(index)
        return replace(inputs, identity=None) if inputs.identity else inputs

    def _corrected(self, study: Study) -> Study:
        pairs = ((run, self._facts(index)) for index, run in enumerate(study.runs))
        runs = (run if facts is run.inputs else replace(run, inputs=facts) for run, facts in pairs)
        return replace(study, runs=tuple(runs))

    def _save(self, setter: Callable[[Ratings, str, T, str], object], index: int, value: T) -> None:
        if self.ratings is not None:
            self._take_others_ratings()
            try:
                setter(self.ratings, self.runs[index].identity, value, self._digests.get(index, ""))
            except InputError as error:
                self.session.messages.report(error)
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

    def _put(self, index: int, outcome: Outcome) -> None:
        self.outcomes[index] = outcome
        checks = outcome.measures.checks
        self.checks_made.update(name for name, value in checks.items() if value is not None)

    def _take(self, study: Study, outcomes: Mapping[int, Outcome]) -> None:
        for index, outcome in outcomes.items():
            if (inputs := study.runs[index].inputs) == self._facts(index):  # not corrected since
                self._inputs[index] = inputs
                self._put(index, outcome)
        if self.cursor.on_screen in outcomes:
            self._listed_answers.show_soon()
        if not self._unannounced.isActive():
            self._unannounced.start()

    def _take_arrived(self) -> None:
        """What is listed of a run holds only for the file and the facts that it came from."""
        if (index := self.cursor.on_screen) is not None:
            digest, inputs = self.cursor.digest, self._facts(index)
            was = self._digests.get(index, digest), self._inputs.get(index, self.runs[index].inputs)
            if was != (digest, inputs):
                self.outcomes[index] = Outcome()
            self._digests[index], self._inputs[index] = digest, inputs
            self._take_open_subject()
            self._count_graded([index])

    def _take_open_subject(self) -> None:
        session, index = self.session, self.cursor.on_screen
        if session.subject is None or index is None or session.previewing.value:
            return
        known, measures = self.outcomes[index], measures_of(session.subject)
        # A batch measured the preprocessed run, of which the raw one on screen tells less.
        if known.measures.is_final and not measures.is_final:
            measures = known.measures
        elif failures := bearing_on(session.subject.failures, [Topic.RUN]):
            measures = Measures(warnings=failures[0].message)
        results = session.results.by_model.items()
        answers = {name: answer_of(session.preferences.at_prior(each)) for name, each in results}
        outcome = replace(known, measures=measures, answers={**known.answers, **answers})
        if outcome != known:
            self._put(index, outcome)
            self._announce()

    def _follow_priors(self) -> None:
        """A grade that rests on another prior than the user's leaves the list."""
        priors = self.session.preferences.priors.value
        for index, outcome in enumerate(self.outcomes):
            kept = {
                name: answer
                for name, answer in outcome.answers.items()
                if answer.prior
                in (None, priors.get(MODELS[answer.model].condition.name, answer.prior))
            }
            if len(kept) < len(outcome.answers):
                self.outcomes[index] = replace(outcome, answers=kept)
        self._take_open_subject()
        self._announce()

    def _take_qc_fc(self, qc_fc: QcFc | None) -> None:
        self.qc_fc = qc_fc
        self.measured.emit()

    def _announce(self) -> None:
        self._unannounced.stop()
        self._spreads = None
        self.measured.emit()

    def _settle(self) -> None:
        if self._unannounced.isActive():
            self._announce()
        if self.study is not None:
            outcomes = list(self.outcomes)
            work = partial(tasks.qc_fc, self.study, self._batch_folder, outcomes, self.limits)
            job = self.session.jobs.start("Comparing the runs", work, self._take_qc_fc, quiet=True)
            self._replace_job("qc_fc", job)
        self.settled.emit()


def _unmeasured(inputs: Inputs) -> Outcome:
    return Outcome(
        measures=Measures(checks={} if inputs.mean_fd is None else {"fd_mean": inputs.mean_fd})
    )


class ListedAnswers(QObject):
    """A study keeps no evidence or record, so the models that answered are run again."""

    def __init__(self, state: StudyState) -> None:
        super().__init__(state)
        self._state, self._session = state, state.session
        self._lingering = QTimer(self, singleShot=True, interval=LINGER_MS)
        self._lingering.timeout.connect(self._run)
        session = self._session
        for signal in (
            session.opened,
            session.workspace.changed,
            session.preferences.blind.changed,
        ):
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
        # Preprocessing waits to be asked for, and a T1 until its panel is on show.
        waits = {
            Topic.RUN: subject.needs_preprocessing,
            Topic.ANATOMY: subject.inputs.t1 and session.workspace.value == "quality",
        }
        names = [
            name
            for name in filter(outcome.has_answer, session.model_names)
            if name not in session.results.by_model
            and not waits[MODELS[outcome.answers[name].model].reads]
        ]
        if names:
            session.run_models(names)
