"""The open study: its runs, what is known of each, their ratings, and the lab's limits."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, QTimer, Signal

from app.jobs import Latest
from app.state.session import Session
from app.state.study import tasks
from app.state.study.answers import ListedAnswers
from app.state.study.cursor import StudyCursor
from app.state.study.decisions import StudyDecisions
from app.state.study.ratings import StudyRatings
from ml_core.cohort.limits import LabLimits, judged_under, write_limits
from ml_core.cohort.outcome import Measures, Outcome, Request, answer_of, measures_of
from ml_core.cohort.outliers import Spread, spreads
from ml_core.cohort.ratings import Grade
from ml_core.cohort.settings import StudySettings
from ml_core.cohort.study import Study, StudyRun
from ml_core.decisions import Decisions
from ml_core.findings import Finding, Topic, bearing_on
from ml_core.models.registry import MODELS
from ml_core.progress import Progress
from ml_core.regions import AAL, Atlas
from ml_core.signals.cleaning import MODELS_STRATEGY, Strategy
from ml_core.subject import Need, Subject
from ml_core.values import POWER_OVER_JENKINSON, Inputs

if TYPE_CHECKING:
    from ml_core.cohort.export import ExportSummary
    from ml_core.cohort.groups import Comparison, GroupResults
    from ml_core.cohort.inclusion import Decision
    from ml_core.cohort.qc_fc import QcFc

OTHER_WINDOWS_MS = 1000
REDRAW_MS = 500  # at most this often while a batch reports
COMPARE_MS, COMPARE_IN_BATCH_MS = 400, 10_000  # after a change, before the runs are compared anew


class StudyState(QObject):
    replaced = Signal()  # another study, or none
    measured = Signal()  # `outcomes` or `limits` changed
    compared = Signal()  # `comparison` or `protocols` changed
    settled = Signal()  # many outcomes have come in, and no more are expected

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self.session = session
        self.cursor = StudyCursor(session, self)
        self.ratings = StudyRatings(session.jobs, self)
        self._decisions = StudyDecisions(session, self.cursor, self.ratings)
        self._jobs = Latest(session.jobs)
        self._start_afresh(None)
        self._listed_answers = ListedAnswers(session, self._listed_outcome, self)
        self._watch = QTimer(self, interval=OTHER_WINDOWS_MS)
        self._watch.timeout.connect(self._look_for_changes)
        self._unannounced = QTimer(self, singleShot=True, interval=REDRAW_MS)
        self._unannounced.timeout.connect(self._announce)
        self._uncompared = QTimer(self, singleShot=True)
        self._uncompared.timeout.connect(self._compare)
        self.ratings.changed.connect(self._compare_soon)
        self.cursor.arrived.connect(self._take_arrived)
        session.results.changed.connect(self._take_open_subject)
        session.priors.changed.connect(self._follow_priors)
        session.opened.connect(self.leave_if_of_one_person)
        session.closing.connect(self._watch.stop)
        session.judge = self._judge

    def _start_afresh(self, opened: tasks.Opened | None) -> None:
        self.study = opened.study if opened else None
        self.limits: LabLimits = opened.limits if opened else {}
        self.limits_fallback = ""  # says so, if they could not be saved with the study
        self.outcomes = [_unmeasured(run.inputs) for run in self.runs]
        self.settings = opened.settings if opened else StudySettings()
        self.atlas = opened.atlas if opened else AAL
        self.comparison: Comparison | None = None
        self.protocols: list[dict[Any, Any]] = []  # the rows of `protocol_table`
        self.exported = ""  # what the last export came to
        self.export_folder: Path | None = None  # the last that was chosen
        self.has_earlier_results = False  # of another version of the program
        self.checks_made: set[str] = set()  # of any run
        self._batch_folder: Path | None = None  # the source of `comparison`; None for our own
        self._spreads: list[Spread] | None = None
        self._inputs: dict[int, Inputs] = {}  # behind each outcome, with the user's corrections
        self.ratings.reset((opened.study, opened.ratings) if opened else None)

    @property
    def runs(self) -> tuple[StudyRun, ...]:
        return self.study.runs if self.study else ()

    @property
    def spreads(self) -> list[Spread]:
        if self._spreads is None:
            self._spreads = spreads([outcome.measures for outcome in self.outcomes], self.limits)
        return self._spreads

    @property
    def group_results(self) -> GroupResults | None:
        return self.comparison.results if self.comparison else None

    @property
    def qc_fc(self) -> QcFc | None:
        return self.group_results.qc_fc if self.group_results else None

    @property
    def included_count(self) -> int:
        decisions = self.comparison.decisions.values() if self.comparison else ()
        return sum(each.included for each in decisions)

    @property
    def _strategy(self) -> Strategy | None:
        return None if self.settings.strategy == MODELS_STRATEGY else self.settings.strategy

    @property
    def batch_running(self) -> bool:
        return "batch" in self._jobs

    def open(self, path: Path) -> None:
        """Open a study in the background. If that fails, the open study stays."""
        read = partial(tasks.read, path)
        self._jobs["open"] = self.session.jobs.start("Opening the study", read, self._show)

    def leave_if_of_one_person(self) -> None:
        """Close one person's runs with that person, so they are not listed beside the next."""
        if self.cursor.on_screen is None and len({run.subject for run in self.runs}) == 1:
            self.close()

    def close(self) -> None:
        self._show(None)

    def name(self, index: int) -> str:
        is_hidden = self.session.preferences.hide_identity.value
        return f"Run {index + 1}" if is_hidden else self.runs[index].name

    def verdict(self, index: int) -> str:
        return self.outcomes[index].measures.verdict_for(self.limits)

    def findings(self, index: int) -> tuple[Finding, ...]:
        """Return what the comparison with the other runs has found."""
        return self.comparison.findings.get(index, ()) if self.comparison else ()

    def decision(self, index: int) -> Decision | None:
        """Return whether the run goes into the group results, or None until it is measured."""
        return self.comparison.decisions.get(index) if self.comparison else None

    def is_included(self, index: int) -> bool:
        return (decision := self.decision(index)) is not None and decision.included

    def rate(self, grade: Grade | None) -> None:
        """Rate the chosen run, if it is the one on screen."""
        if self.cursor.current is not None and self.cursor.shows_current:
            self.ratings.set_grade(self.cursor.current, grade)

    def set_limits(self, limits: LabLimits) -> None:
        """Apply them now, and save them in the background. If that fails, the old ones return."""

        def saved(fallback: str) -> None:
            self.limits_fallback = fallback

        if (stored := self.ratings.stored) is not None:
            self._jobs.cancel("others")
            self._jobs["limits"] = self.session.jobs.start(
                "Saving the limits",
                lambda _: write_limits(stored.folder, limits),
                saved,
                quiet=True,
            )
            self._take_limits(limits)

    def set_settings(
        self,
        settings: StudySettings,
        on_saved: Callable[[], object],
        on_refused: Callable[[Exception], object],
    ) -> None:
        """Check and save them in the background, then open the study again under them."""

        def saved(fallback: str) -> None:
            on_saved()
            if fallback:
                self.session.messages.problem.emit(fallback)
            if study is not None:
                self.open(study.path)

        if (study := self.study) is not None:
            work = partial(tasks.save_settings, study, settings)
            self.session.jobs.start("Saving the settings", work, saved, on_failed=on_refused)

    def run_on_all(self, *, quality_only: bool = False, export_to: Path | None = None) -> None:
        """Check every run, with the models unless `quality_only`. An export comes first."""
        if self.study is None or self.ratings.stored is None or self.batch_running:
            return
        study, jobs, ratings = self._corrected(self.study), self.session.jobs, self.ratings.stored
        models, settings = () if quality_only else self.session.model_names, self.settings
        priors, self._batch_folder = self.session.preferences.priors.value, None

        self.exported = ""

        def run(progress: Progress) -> None:
            def on_outcomes(outcomes: Mapping[int, Outcome]) -> None:
                jobs.post(progress, partial(self._take, study, outcomes))

            if export_to is not None:
                summary = tasks.export(study, ratings, export_to, settings, progress.part(0, 0.85))
                jobs.post(progress, partial(self._announce_export, export_to, summary))
                progress = progress.part(0.85, 1)
            tasks.run_on_all(study, models, priors, settings, progress, on_outcomes)

        def done(_: None) -> None:
            self.has_earlier_results = False
            self.cursor.read_ahead_again()
            self._catch_up()

        title = "Exporting the study" if export_to else "Checking the study"
        self._jobs["batch"] = jobs.start(title, run, done, on_end=lambda _: self._settle())
        jobs.changed.emit()

    def stop_batch(self) -> None:
        self._jobs.cancel("batch")

    def recall(self, folder: Path | None = None) -> None:
        """Show what a batch left in `folder`, or else what checking the study found before."""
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
        self._jobs["recall"] = session.jobs.start("Reading results", work, show, quiet=not folder)

    def _show(self, opened: tasks.Opened | None) -> None:
        self._jobs.cancel_all()
        self._jobs.cancel_all()  # a batch that is cancelled starts a last comparison
        self.cursor.reset(())  # while the old study is still here to take an unsaved note
        before = self.settings, self.atlas
        self._start_afresh(opened)
        self._show_settings(before)
        self._decisions.reset(self.runs)
        self.cursor.reset(self.runs)
        self.replaced.emit()
        self._decisions.reset(self.runs)  # again, since a new input makes the session forget
        self.compared.emit()
        self.session.judge_again()
        self._watch.stop()
        if opened is not None:
            if opened.problem:
                self.session.messages.problem.emit(opened.problem)
            self.session.preferences.remember_opened(opened.study.path)
            self._watch.start()
            self.recall()
            if self.cursor.current is None:
                self.cursor.go_to(0)
            elif self._is_outdated(inputs := self.runs[self.cursor.current].inputs):
                self.session.open(inputs)

    def _is_outdated(self, inputs: Inputs) -> bool:
        """Return True if the run on screen was opened under another slice order."""
        subject = self.session.subject
        return subject is not None and subject.inputs.slice_order != inputs.slice_order

    def _take_limits(self, limits: LabLimits) -> None:
        self.limits = limits
        self.session.judge_again()
        self._announce()
        self._settle()

    def _look_for_changes(self) -> None:
        """Read what other windows have saved. One look at a time, however slow the drive is."""

        def take(found: tuple[bool, LabLimits | None]) -> None:
            has_new_ratings, limits = found
            if has_new_ratings:
                self.ratings.recount()
            if limits is not None and limits != self.limits:
                self._take_limits(limits)

        stored = self.ratings.stored
        if stored is not None and "others" not in self._jobs and "limits" not in self._jobs:
            work = partial(tasks.read_changes, stored)
            self._jobs["others"] = self.session.jobs.start(
                "Reading ratings", work, take, quiet=True
            )

    def _listed_outcome(self) -> Outcome | None:
        index = self.cursor.on_screen
        return None if index is None else self.outcomes[index]

    def _judge(self, subject: Subject) -> Subject:
        is_ours = self.limits and self.cursor.index_of(subject) is not None
        return judged_under(subject, self.limits if is_ours else {})

    def _facts(self, index: int) -> Inputs:
        """Return the run's corrected inputs, without a typed name, on which nothing rests."""
        inputs = self.cursor.inputs_of(index)
        return replace(inputs, identity=None) if inputs.identity else inputs

    def _corrected(self, study: Study) -> Study:
        runs = list(study.runs)
        for index, run in enumerate(runs):
            if (facts := self._facts(index)) is not run.inputs:
                decisions = self._decisions.of(index)
                runs[index] = replace(run, inputs=facts, decisions=decisions)
        return replace(study, runs=tuple(runs))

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
            if self.batch_running:
                self._catch_up()
        if not self._unannounced.isActive():
            self._unannounced.start()

    def _take_arrived(self) -> None:
        """Drop what is listed of a run if its file or its facts have changed."""
        if (index := self.cursor.on_screen) is not None:
            digest, inputs = self.cursor.digest, self._facts(index)
            was = (
                self.ratings.digests.get(index, digest),
                self._inputs.get(index, self.runs[index].inputs),
            )
            if was != (digest, inputs):
                self.outcomes[index] = Outcome()
            self.ratings.digests[index], self._inputs[index] = digest, inputs
            self._take_open_subject()
            self.ratings.recount([index])
            if self.session.display.strategy.value is None:  # it could not apply to the last run
                self.session.display.strategy.set(self._strategy)
            if self.batch_running:
                self._catch_up()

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
        answers = {name: answer_of(session.at_prior(each)) for name, each in results}
        outcome = replace(known, measures=measures, answers={**known.answers, **answers})
        if outcome != known:
            self._put(index, outcome)
            self._announce()

    def _catch_up(self) -> None:
        """Show the open run as a batch has preprocessed it, which is then in the cache."""
        subject, listed = self.session.subject, self._listed_outcome()
        is_done = listed and listed.measures.is_final and not listed.failure
        if is_done and subject and subject.needs_preprocessing and not self.session.busy:
            self.session.prepare(Need.MNI)

    def _announce_export(self, folder: Path, summary: ExportSummary) -> None:
        included = f"{summary.included:,} of {len(self.runs):,} runs included"
        self.exported = f"Exported to {folder.name}, with {included}."
        if failed := summary.counts.failed:
            self.exported += f" {failed:,} could not be exported: inclusion.tsv says why."
        self.session.messages.saved.emit(folder / "inclusion.tsv")
        self.session.jobs.changed.emit()

    def _show_settings(self, before: tuple[StudySettings, Atlas]) -> None:
        """Let the plots use the study's atlas and strategy, and leave the last study's."""
        display, (settings, atlas) = self.session.display, before
        if self.atlas is not AAL or display.atlas.value is atlas:
            display.atlas.set(self.atlas)
        if self._strategy or display.strategy.value == settings.strategy:
            display.strategy.set(self._strategy)

    def _follow_priors(self) -> None:
        """Take grades that rest on another prior than the user's off the list."""
        usual = self.session.preferences.priors.value
        for index, outcome in enumerate(self.outcomes):
            if not outcome.answers:
                continue
            priors = {**usual, **(self._decisions.of(index) or Decisions()).priors}
            conditions = {
                name: MODELS[a.model].condition.name for name, a in outcome.answers.items()
            }
            by_model = {name: priors[each] for name, each in conditions.items() if each in priors}
            request = Request(outcome.program, {}, priors, by_model)
            self.outcomes[index] = request.reusable(outcome, outcome.fingerprint)
        self._take_open_subject()
        self._announce()

    def _take_comparison(self, found: tuple[Comparison, list[dict[Any, Any]]]) -> None:
        self.comparison, self.protocols = found
        self.compared.emit()

    def _announce(self) -> None:
        self._unannounced.stop()
        self._spreads = None
        self.measured.emit()
        self._compare_soon()

    def _settle(self) -> None:
        if self._unannounced.isActive():
            self._announce()
        self._compare()
        self.settled.emit()

    def _compare_soon(self) -> None:
        if self.study is not None and not self._uncompared.isActive():
            self._uncompared.start(COMPARE_IN_BATCH_MS if self.batch_running else COMPARE_MS)

    def _compare(self) -> None:
        self._uncompared.stop()
        if self.study is not None:
            grades = [
                self.ratings.grade(i) if self.verdict(i) else None for i in range(len(self.runs))
            ]
            known = list(self.outcomes), self.limits, grades, self.settings, self.atlas
            work = partial(tasks.compare, self.study, self._batch_folder, *known)
            self._jobs["compare"] = self.session.jobs.start(
                "Comparing the runs", work, self._take_comparison, quiet=True
            )


def _unmeasured(inputs: Inputs) -> Outcome:
    given = inputs.mean_fd
    checks = {} if given is None else {"fd_mean": POWER_OVER_JENKINSON * given}
    return Outcome(measures=Measures(checks=checks))
