"""The open subject with its decisions, and the change from one subject to the next."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

from PySide6.QtCore import QObject, Signal

from app.jobs import Job, Jobs, State
from app.state import tasks
from app.state.cursor import Cursor, Point, same_place, starting_point
from app.state.decision_book import DecisionBook, as_said, is_about
from app.state.display import Display
from app.state.messages import Messages
from app.state.observable import Observable, Switch
from app.state.plots import OpenPlots
from app.state.preferences import Preferences, WorkspaceName
from app.state.series import ShownSeries
from app.state.stack import LayerStack
from app.state.work import Results, WorkQueue
from ml_core.decisions import Decisions
from ml_core.findings import ATTACHMENT_MISSING, ChoiceNeeded, Finding
from ml_core.models.registry import MODELS
from ml_core.models.result import Result
from ml_core.preprocess.settings import Settings
from ml_core.progress import Progress
from ml_core.regions import AAL, Atlas
from ml_core.subject import Need, Subject
from ml_core.values import Identity, Inputs, Scan

T = TypeVar("T")


@dataclass(frozen=True)
class _Covered:
    """What was open before a preview took its place, in case the new file proves unreadable."""

    subject: Subject | None
    results: Mapping[str, Result]
    position: Point
    volume: int


@dataclass(frozen=True)
class Recalled:
    """An input's stored case."""

    key: str
    decisions: Decisions  # whose inputs are to be opened
    findings: Sequence[Finding] = ()
    subject: Subject | None = None  # if it is still in memory
    results: Mapping[str, Result] | None = None


Recall = Callable[[Progress], Recalled | None]


class Keeper(Protocol):
    """Keeps cases, and the work on those that are not open."""

    @property
    def is_behind(self) -> bool:
        """Whether a change to a case could not be written."""

    def recall(self, inputs: Inputs, progress: Progress) -> Recalled | None:
        """Find the input's case. This runs in the opening job."""

    def keep(self, key: str, after: Decisions, before: Decisions) -> None:
        """Store a change to a case's decisions."""

    def take_over(self, key: str, job: Job) -> None:
        """Watch a job that goes on after its case has been left."""


def with_companion(inputs: Inputs, name: str, path: Path | None) -> Inputs:
    """Attach another file, or go without one. What was said about the former file is dropped."""
    if path == inputs.attached.get(name):
        return inputs
    without = {*inputs.without} - {name} if path else {*inputs.without, name}
    same_person = {*inputs.same_person} - {name}
    return replace(inputs.attach({name: path}), without=(*without,), same_person=(*same_person,))


def _named(subject: Subject, identity: Identity | None) -> Subject:
    if identity == subject.inputs.identity:
        return subject
    return replace(subject, inputs=replace(subject.inputs, identity=identity))


def _is_revision(inputs: Inputs, subject: Subject) -> bool:
    """Return True unless the inputs name another file, another series or another person's row."""
    own = subject.inputs
    compared = inputs if own.morphometry == own.path else replace(inputs, row=own.row)
    return inputs.series == own.series and is_about(Decisions(compared), own)


def _reread(revised: Subject, inputs: Inputs, progress: Progress) -> Subject:
    """Open with a correction. A scan that was replaced meanwhile may be another person's."""
    paths = Decisions(inputs).paths
    for source in filter(None, (revised.source, *revised.sources.values())):
        if source is revised.source or source.path in paths:
            source.check()
    subject = tasks.read(inputs, progress, None)
    own = revised.inputs
    if (inputs.without, inputs.visits) != (own.without, own.visits):
        return subject
    return subject.with_findings(e for e in revised.findings if e.code == ATTACHMENT_MISSING)


class Session(QObject):
    subject_changed = Signal()  # another person, or more is known about this one
    opening = Signal()  # an `open` has begun
    opened = Signal()  # an `open` or `adopt` is complete
    closing = Signal()  # the last moment to save anything
    decided = Signal(object)  # the Decisions, after each change by the user
    stopped = Signal()  # the user has cancelled the work on the open subject
    why_requested = Signal()
    details_requested = Signal()  # show the companions, TR, age and sex, to be changed
    study_requested = Signal(object)  # the Path given to `open` holds many people
    choice_needed = Signal(object, object)  # the Inputs, and their ChoiceNeeded

    def __init__(self, preferences: Preferences | None = None) -> None:
        super().__init__()
        self.preferences = preferences or Preferences()
        self.jobs = Jobs()
        self.messages = Messages()
        self.cursor = Cursor()
        self.display = Display()
        self.results = Results()
        self.explained = Observable[str | None](None)  # the model whose evidence is shown
        self.previewing = Switch(False)  # `subject` is only a name and the first volume so far
        self.workspace = Observable[WorkspaceName]("review")
        self.radiological = Switch(False)  # the convention in force: the user's, or the file's
        self.open_plots = OpenPlots(self.preferences, self.workspace, self.display)
        self.series = ShownSeries(
            self.jobs, self.cursor, self.display, self.preferences.dmn_regions
        )
        self.layers = LayerStack(self.jobs, self.cursor, self.workspace, self.preferences)
        self.subject: Subject | None = None
        self.judge: Callable[[Subject], Subject] = lambda subject: subject  # by a study's limits
        self.keeper: Keeper | None = None  # the worklist, if there is one
        self._book = book = DecisionBook(self.preferences, lambda: self.subject, self._announce)
        self.decisions, self.priors = book.current, book.priors
        self.remember, self.redecide = book.remember, book.redecide
        self.corrected, self.forget_corrections = book.corrected, book.forget
        self._covered: _Covered | None = None
        self._opening: Job | None = None
        self._running = WorkQueue(
            self.jobs, self.results, lambda: None if self._opening else self.subject, self._learn
        )
        self._held: list[str] = []  # the models that wait for a choice
        self._interrupted: frozenset[str] = (
            frozenset()
        )  # the models that resume if an opening fails
        self._subject_jobs: list[Job] = []
        self.jobs.failed.connect(self.messages.report)
        self.preferences.failed.connect(self.messages.problem)
        self.preferences.radiological.changed.connect(self._follow_convention)
        self._follow_convention()

    @property
    def case(self) -> str:
        """The key of the open subject's case, if it has one."""
        return self._book.case

    @property
    def model_names(self) -> tuple[str, ...]:
        """The shipped models, then the folders of those that the user trained."""
        return (*MODELS, *self.preferences.model_folders.value)

    @property
    def busy(self) -> bool:
        """Opening, preprocessing or classifying; `jobs.changed` says when to look again."""
        return self._opening is not None or self._running.job is not None

    @property
    def can_revise(self) -> bool:
        """Whether the subject came from a file, and is not about to make way for another."""
        return self.subject is not None and not self.subject.synthetic and self._opening is None

    def open(self, inputs: Inputs, recall: Recall | None = None) -> None:
        """Open in the background, as it was left. If that fails, what was open stays."""
        if recall is None and self.keeper is not None:
            recall = partial(self.keeper.recall, inputs)
        self._open(self.corrected(inputs), recall)

    def decide(self, **changes: Any) -> None:
        """Change fields of the open subject's `Decisions`. Its inputs change through `revise`."""
        if self.subject is not None and not self.previewing.value:
            self.redecide(self.subject, partial(replace, **changes))

    def set_prior(self, condition: str, share: float) -> None:
        self.decide(priors={**self.decisions.value.priors, condition: share})

    def at_prior(self, result: Result) -> Result:
        return result.given(self.priors.value)

    def rename(self, identity: Identity) -> None:
        """Change who the open person is said to be. The results stay: no answer rests on it."""
        if self.subject is not None:
            named = _named(self.subject, identity)
            self.decide(inputs=as_said(named.inputs, named))
            self._show(named, self.results.by_model)

    def judge_again(self) -> None:
        if self.subject is not None and self.judge(self.subject) is not self.subject:
            self._show(self.subject, self.results.by_model)

    def revise(self, inputs: Inputs) -> None:
        """Open with an answer or a correction, and go on with the models that were asked for."""
        names, subject = self._held, self.subject
        if subject is not None and not self.previewing.value and _is_revision(inputs, subject):
            names = [*names, *self.results.by_model, *self.results.pending]
            self._reopen(subject, as_said(inputs, subject))
            self._leave_work(goes_on=inputs.attached == subject.inputs.attached)
        else:  # a series or a row has been chosen
            if subject and not inputs.name and inputs.path == subject.inputs.morphometry:
                # What was said about the open row does not hold for another.
                inputs = Inputs(inputs.path, row=inputs.row, find_companions=inputs.find_companions)
            self._book.note(replace(self._book.about(inputs), inputs=inputs))
            self.open(inputs)
        if again := [name for name in self.model_names if name in names]:
            self.run_models(again)

    def open_demo(self) -> None:
        self._start_opening(
            "Making the demo subject", tasks.make_demo, self._opened, self.messages.report
        )

    def attach(self, *, t1: Path | None = None, morphometry: Path | None = None) -> None:
        """Reopen the subject with this companion, or open it alone if no real subject is open."""
        if self.subject is not None and not self.subject.synthetic:
            inputs = self.subject.inputs
            if inputs.path not in (inputs.t1, inputs.morphometry):
                inputs = with_companion(inputs, "t1", t1 or inputs.t1)
                self.revise(replace(with_companion(inputs, "morphometry", morphometry), row=None))
                return
        if alone := morphometry or t1:
            self.forget_corrections([alone])
            self.open(Inputs(alone))

    def adopt(self, subject: Subject, results: Mapping[str, Result] | None = None) -> None:
        """Show a subject that is already in memory."""
        self._cancel(self._opening)
        self._opened(subject, results)

    def run_models(self, names: Sequence[str] | None = None) -> None:
        """Run these models (default: all) once the subject is open and other work has ended."""
        if self.subject is not None or self._opening is not None:
            self._running.ask(names or self.model_names)

    def prepare(self, *needs: Need) -> None:
        """Do these steps once the subject is open and other work has ended."""
        if self.subject is not None or self._opening is not None:
            self._running.ask(needs=needs)

    def preprocess(self, settings: Settings | None = None) -> None:
        """Preprocess anew. A case keeps the settings, so that it reopens with the same answers."""
        if self.subject is None or self.busy:
            return
        settings = settings or Settings.of(self.subject.inputs)
        if self.case and (inputs := settings.applied(self.subject.inputs)) != self.subject.inputs:
            self.revise(inputs)
            settings = Settings.of(inputs)
        self._running.preprocess(settings)

    def measure_volumes(self) -> None:
        self.prepare(Need.VISITS)

    def start(
        self,
        message: str,
        task: Callable[[Progress], T],
        on_done: Callable[[T], object],
        *,
        on_end: Callable[[State], None] | None = None,
        quiet: bool = False,
    ) -> Job:
        """Start a job that belongs to the open person: opening another cancels it."""
        job = self.jobs.start(message, task, on_done, on_end=on_end, quiet=quiet)
        running = [other for other in self._subject_jobs if other.state is State.RUNNING]
        self._subject_jobs = [*running, job]
        return job

    def save(self, message: str, path: Path, task: Callable[[Progress], object]) -> None:
        """Write a file in a job that goes on when another subject is opened."""
        self.jobs.start(message, task, lambda _: self.messages.saved.emit(path))

    def cancel_job(self, job: Job) -> None:
        if job is self._running.job:
            self._running.forget_waiting()
            self.stopped.emit()
        self.jobs.cancel(job)

    def cancel(self) -> None:
        """Stop the models, or the step that is being prepared."""
        if self._running.job is not None:
            self.cancel_job(self._running.job)

    def close_subject(self) -> None:
        self._cancel(self._opening)
        self._switch_to(None, {}, "", Decisions())

    def shut_down(self) -> None:
        self.closing.emit()
        self.cursor.playing.set(False)
        self._running.forget_waiting()
        self.jobs.shut_down()
        self.preferences.flush()

    def explain(self, model: str) -> None:
        self.explained.set(model)
        self.messages.panel_requested.emit("Why")
        self.why_requested.emit()

    def go_to_region(self, index: int, atlas: Atlas = AAL) -> None:
        """`index` counts in `atlas`, which need not be the one on show."""
        shown, centre = self.series.atlas, atlas.centres[index]
        region = index if atlas is shown else shown.region_at(centre)
        if region is not None:
            self.cursor.region.set(region)
        if self.layers.in_mni:
            self.cursor.move_to(centre)

    def step_region(self, steps: int) -> None:
        self.go_to_region(self.series.step_region(steps), self.series.atlas)

    def _announce(self, key: str, after: Decisions, before: Decisions) -> None:
        if key and self.keeper is not None:
            self.keeper.keep(key, after, before)
        self.decided.emit(after)

    def _follow_convention(self) -> None:
        chosen = self.preferences.radiological.value
        is_dicom = self.subject is not None and bool(self.subject.dicom_study)
        self.radiological.set(is_dicom if chosen is None else chosen)

    def _open(self, inputs: Inputs, recall: Recall | None) -> None:
        same = self.subject is not None and self.subject.inputs.path == inputs.path

        def read(progress: Progress) -> tuple[Subject, Recalled | None]:
            case = recall(progress) if recall else None
            if case is not None and case.subject is not None:
                return case.subject, case
            wanted = (case and case.decisions.inputs) or inputs

            def preview(scan: Scan) -> None:
                self.jobs.post(progress, partial(self._preview, wanted, scan))

            subject = tasks.read(wanted, progress, None if same else preview)
            return subject.with_findings(case.findings) if case else subject, case

        def show(opened: tuple[Subject, Recalled | None]) -> None:
            subject, case = opened
            self._opened(subject, case.results if case else None, case)

        self._start_opening("Opening", read, show, partial(self._refused, inputs))

    def _reopen(self, revised: Subject, inputs: Inputs) -> None:
        def show(subject: Subject) -> None:
            key, before = self._book.of(revised)
            after = replace(before, inputs=inputs)
            self._opened(subject, None, Recalled(key, after))
            self._announce(key, after, before)

        read = partial(_reread, revised, inputs)
        self._start_opening("Opening", read, show, partial(self._refused, inputs))

    def _leave_work(self, *, goes_on: bool = True) -> None:
        """The work on a case goes on in the background. Any other is cancelled."""
        if not (goes_on and self.keeper and self.case):
            self._cancel(self._running.job)
        elif job := self._running.let_go():
            self.keeper.take_over(self.case, job)

    def _start_opening(
        self,
        message: str,
        read: Callable[[Progress], T],
        on_done: Callable[[T], None],
        refused: Callable[[Exception], None],
    ) -> None:
        self._cancel(self._opening)
        self._interrupted = self.results.pending
        self._running.forget_waiting()
        self._held = []
        self.opening.emit()
        self._opening = self.jobs.start(
            message, read, on_done, on_failed=refused, on_end=self._opening_ended
        )
        self.jobs.changed.emit()

    def _refused(self, inputs: Inputs, error: Exception) -> None:
        if isinstance(error, ChoiceNeeded):
            self._held = list(self._running.waiting)
            self.choice_needed.emit(inputs, error)
        elif isinstance(error, tasks.IsStudy):
            self.study_requested.emit(inputs.path)
        elif isinstance(error, tasks.AreCases):
            self.close_subject()
        else:
            self.messages.report(error)

    def _preview(self, inputs: Inputs, scan: Scan) -> None:
        self._covered = _Covered(
            self.subject,
            self.results.by_model,
            self.cursor.position.value,
            self.cursor.volume.value,
        )
        self.previewing.set(True)
        self._switch_to(Subject(inputs.name or scan.name, inputs, scan), {}, "", Decisions())

    def _opened(
        self,
        subject: Subject,
        results: Mapping[str, Result] | None = None,
        case: Recalled | None = None,
    ) -> None:
        if case is None:
            case = Recalled("", self._book.about(subject.inputs))
        else:
            self._book.note(case.decisions)
        covered, self._covered = self._covered, None
        position = self.cursor.position.value
        was_moved = covered and self.subject and position != starting_point(self.subject)
        self.previewing.set(False)
        self._switch_to(subject, results or {}, case.key, case.decisions)
        if was_moved:
            self.cursor.move_to(position)
        elif covered and same_place(covered.subject, subject):
            self.cursor.move_to(covered.position)
        self.opened.emit()

    def _opening_ended(self, state: State) -> None:
        self._opening = None
        covered, self._covered = self._covered, None
        if covered is not None:
            self.previewing.set(False)
            key, decisions = (
                self._book.of(covered.subject) if covered.subject else ("", Decisions())
            )
            self._switch_to(covered.subject, covered.results, key, decisions)
            self.cursor.move_to(covered.position)
            self.cursor.go_to_volume(covered.volume)
        if state is not State.DONE:
            self._running.forget_waiting()
            unanswered = self._interrupted - self.results.by_model.keys()
            self._running.ask([name for name in self.model_names if name in unanswered])
        self._running.start_next()

    def _switch_to(
        self,
        subject: Subject | None,
        results: Mapping[str, Result],
        case: str,
        decisions: Decisions,
    ) -> None:
        if self._opening is None:
            self._running.forget_waiting()
        for job in self._subject_jobs:
            self._cancel(job)
        self._leave_work()
        self._book.turn_to(case)
        self.cursor.playing.set(False)
        self.cursor.go_to_volume(0)
        self._show(subject, results, decisions)

    def _learn(self, prepared: Subject, results: Mapping[str, Result]) -> None:
        """Show a prepared subject, under any name that was typed while the work ran."""
        identity = self.subject.inputs.identity if self.subject else None
        self._show(_named(prepared, identity), results)

    def _show(
        self,
        subject: Subject | None,
        results: Mapping[str, Result],
        decisions: Decisions | None = None,
    ) -> None:
        # Both change before any signal, so that no view can pair a result with another person.
        subject = subject and self.judge(subject)
        previous, self.subject = self.subject, subject
        self.results.by_model = results
        self._follow_convention()
        self.cursor.volume_count.set(subject.volume_count if subject else 0)
        self.cursor.go_to_volume(self.cursor.volume.value)  # preprocessing may drop volumes
        if subject is not None and not same_place(previous, subject):
            self.cursor.move_to(starting_point(subject))
        self.series.follow(subject)
        self.layers.follow(subject)
        if decisions is not None:
            self.decisions.set(decisions)
        self.subject_changed.emit()
        self.results.changed.emit()

    def _cancel(self, job: Job | None) -> None:
        if job is not None:
            self.jobs.cancel(job)
