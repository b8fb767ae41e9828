"""Joins the session to the stored cases: opens each as it was left, and keeps its work going."""

from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from PySide6.QtCore import QObject, QTimer, Signal

from app.jobs import Job
from app.state import tasks
from app.state.case_list import CaseList
from app.state.case_queue import CaseQueue, Ready, ReadyCases
from app.state.preferences import WorkspaceName
from app.state.session import Recalled, Session
from ml_core.cases.case import Case
from ml_core.cases.store import CaseStore
from ml_core.decisions import Decisions
from ml_core.findings import ATTACHMENT_MISSING, BoldscopeError
from ml_core.models.pft.location import local_weights
from ml_core.progress import Progress
from ml_core.subject import Need, Subject
from ml_core.values import Inputs

READ_AHEAD = 6  # cases
T = TypeVar("T", Decisions, Inputs)


class Worklist(QObject):
    progressed = Signal()  # the work on a case has moved on
    opening = Signal()  # a case has been chosen from the list

    def __init__(self, session: Session, store: CaseStore) -> None:
        super().__init__()
        self.session, self.cases = session, CaseList(session.jobs, store)
        self.problems: dict[str, str] = {}  # these may quote a file, so are never stored
        self._has_begun = self._is_on_show = False
        self._recalled: dict[str, Case] = {}  # by opening jobs, on their way to the list
        self._ready = ReadyCases()
        self._read_ahead: set[str] = set()  # each is read once, even if it does not stay
        self._noted: Ready | None = None  # the open case, when its row was last worked out
        self._queue = CaseQueue(
            session.jobs, self.reopened, self._note_opened, self._next, self._take, self._fail
        )
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(self._queue.start_next)
        for signal in (self.cases.changed, self.cases.updated, session.jobs.changed):
            signal.connect(self._soon.start)
            signal.connect(self.progressed)
        self.cases.reread.connect(self._follow_other_window)
        self.cases.forgotten.connect(self._follow_forgotten)
        self.cases.failed.connect(session.messages.problem)
        session.keeper = self
        session.opened.connect(self._follow_opened)
        session.stopped.connect(lambda: self.stop([session.case]))
        session.workspace.changed.connect(self._follow_workspace)
        session.jobs.changed.connect(self._follow_work)
        session.closing.connect(self.cases.close)

    def begin(self) -> None:
        """Read the store, and resume its work. This waits until the first slices are on show."""
        if self._has_begun:
            return
        self._has_begun, preferences = True, self.session.preferences
        self.cases.begin()
        if not preferences.problem:  # or the time that the user chose is not known
            expire = partial(self.cases.store.expire_inbox, preferences.inbox_days.value)
            self.session.jobs.start(
                "Tidying the inbox", lambda _: expire(), lambda _: None, quiet=True
            )

    @property
    def is_behind(self) -> bool:
        return self.cases.is_behind

    def set_on_show(self, is_on_show: bool) -> None:
        """The newest cases are read ahead only while the user is looking at the list."""
        self._is_on_show = is_on_show
        self._soon.start()

    def job_of(self, key: str) -> Job | None:
        return self._queue.running.get(key)

    def workspace_left_in(self) -> WorkspaceName | None:
        return cast(WorkspaceName, self._open.workspace or None) if self._open else None

    def open(self, key: str) -> None:
        case = self.cases.by_key[key]
        ready = self._ready.get(case)

        def recall(progress: Progress) -> Recalled:
            if ready is None:
                return self._recall(self.reopened(key))
            stored = self.cases.written().read(key) or case
            return Recalled(key, stored.decisions, (), ready.subject, ready.results)

        self.problems.pop(key, None)
        self.opening.emit()
        self.session.open(case.inputs, recall)

    def add(self, path: Path) -> None:
        """Queue the studies in a folder, and leave the open case on the screen."""
        work = partial(self._cases_in, Inputs(path), every_run=True)
        self.session.jobs.start("Adding to the worklist", work, self._add)

    def process(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.problems.pop(key, None)
            self.cases.change(key, partial(_asking_for, self.session.model_names))

    def stop(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.cases.change(key, lambda case: case if case.is_ready else replace(case, models=()))
            self._queue.stop(key)

    def forget(self, keys: Sequence[str]) -> None:
        """Remove these cases, all that was cached from them, and what a PACS sent for them."""
        for case in filter(None, map(self.cases.by_key.get, keys)):
            self._let_go(case.key)
            self.session.forget_corrections([case.inputs.path])
        self.cases.forget(keys)

    def drop_memory(self) -> None:
        """Drop the cases in memory, whose preprocessed images lay in a cache that is cleared."""
        self._ready.drop()

    def reopened(self, key: str) -> Case:
        """Return a case whose scan is still in its place. Call it within a job."""
        from ml_core.cases.recalling import reopened

        return reopened(self.cases.written(), key)

    def recall(self, inputs: Inputs, progress: Progress) -> Recalled | None:
        """Find the input's case. A study's runs have names, and the study keeps their decisions."""
        from ml_core.io.kinds import Kind, kind_of

        if inputs.name or not inputs.find_companions or kind_of(inputs.path) is Kind.COHORT:
            return None
        cases = self._cases_in(inputs, progress.quiet)
        if len(cases) > 1:
            self.session.jobs.post(progress, partial(self._add, cases))
            raise tasks.AreCases
        return self._recall(cases[0])

    def take_over(self, key: str, job: Job) -> None:
        self._queue.watch(key, job)

    def keep(self, key: str, after: Decisions, before: Decisions) -> None:
        """Store only the fields that changed, so that another window's changes to others stay."""
        from ml_core.cases.recalling import with_decisions

        subject = self.session.subject if self.session.case == key else None

        def change(case: Case) -> Case:
            changes = _changes(after, before)
            if "inputs" in changes and after.inputs and before.inputs:
                # The stored inputs keep an attached file that is missing for now.
                changes["inputs"] = replace(case.inputs, **_changes(after.inputs, before.inputs))
            return with_decisions(case, changes, subject)

        self.cases.change(key, change)

    @property
    def _open(self) -> Case | None:
        return self.cases.by_key.get(self.session.case)

    def _cases_in(self, inputs: Inputs, progress: Progress, every_run: bool = False) -> list[Case]:
        from ml_core.cases.recalling import cases_in

        # Work that starts unasked must not download DenseNet.
        models = [each for each in self.session.model_names if each != "pft" or local_weights()]
        return cases_in(self.cases.written(), inputs, progress, models=models, every_run=every_run)

    def _recall(self, case: Case) -> Recalled:
        from ml_core.cases.recalling import usable_inputs

        self._recalled[case.key] = case
        inputs, findings = usable_inputs(case)
        return Recalled(case.key, replace(case.decisions, inputs=inputs), findings)

    def _add(self, cases: Sequence[Case]) -> None:
        for case in cases:
            self.problems.pop(case.key, None)
        self.cases.add(cases)

    def _note_opened(self, key: str, subject: Subject) -> None:
        """Record the digests, by which the case's files and its cached work are known."""
        from ml_core.cases.recalling import with_digests
        from ml_core.cases.rows import with_subject_facts

        self.cases.change(key, lambda c: with_subject_facts(with_digests(c, subject), subject))

    def _follow_other_window(self, before: Case, after: Case) -> None:
        session, key = self.session, after.key

        def show(stored: Case | None) -> None:
            if stored is not None and session.case == key and session.decisions.value is shown:
                session.remember(replace(stored.decisions, inputs=shown.inputs))

        if key != session.case or before == after:
            return
        shown = session.decisions.value
        if _are_alike(before.inputs, after.inputs):
            read = self.cases.written
            session.start("Reading the case", lambda _: read().read(key), show, quiet=True)
        else:
            self.open(key)

    def _let_go(self, key: str) -> None:
        if key == self.session.case:
            self.session.close_subject()
        self._queue.stop(key)
        self._ready.drop(key)

    def _follow_forgotten(self, key: str) -> None:
        """Close the case, since nothing that is decided about it could be stored."""
        was_open = key == self.session.case
        self._let_go(key)
        if was_open:
            self.session.messages.problem.emit("The open case was forgotten in another window.")

    def _follow_opened(self) -> None:
        session, self._noted = self.session, None
        if (recalled := self._recalled.pop(session.case, None)) is not None:
            self._add([recalled])
        if (subject := session.subject) is None or (case := self._open) is None:
            return
        self._note_opened(case.key, subject)
        if missing := [name for name in case.models if name not in session.results.by_model]:
            session.run_models(missing)
        if case.models and subject.inputs.visits and subject.visits is None:
            session.prepare(Need.VISITS)

    def _follow_workspace(self) -> None:
        session = self.session
        if not session.previewing.value:
            self.cases.change(session.case, partial(replace, workspace=session.workspace.value))

    def _follow_work(self) -> None:
        """Note which models the user has asked for, and when they have all answered."""
        session, results = self.session, self.session.results
        if (case := self._open) is None or session.subject is None or not session.can_revise:
            return
        if not results.pending <= {*case.models}:
            asked = [name for name in session.model_names if name in results.pending]
            self.cases.change(case.key, partial(_asking_for, asked))
        elif not session.busy and results.by_model.keys() >= {*case.models}:
            noted = self._noted
            if not (
                noted and noted.subject is session.subject and noted.results is results.by_model
            ):
                self._noted = Ready(case, session.subject, results.by_model)
                self._take(self._noted)

    def _next(self) -> str | None:
        """Return the first case that waits, or else one of the newest, to have it in memory."""
        if self.session.busy or not self.cases.is_loaded:
            return None
        cases = [
            case
            for case in self.cases.newest_first()
            if case.models and case.key != self.session.case and case.key not in self.problems
        ]
        if waiting := [case for case in cases if not case.is_ready]:
            return waiting[0].key
        for case in cases[:READ_AHEAD] if self._is_on_show else ():
            if case.key not in self._read_ahead and not case.report_status.endswith("sent"):
                self._read_ahead.add(case.key)
                return case.key
        return None

    def _take(self, ready: Ready) -> None:
        from ml_core.cases.rows import with_answers

        key, subject, results = ready.case.key, ready.subject, ready.results
        case = self.cases.by_key.get(key)
        if case is None or not _are_alike(case.inputs, ready.case.inputs):
            return  # forgotten or corrected meanwhile
        self._read_ahead.add(key)
        self.cases.change(key, partial(with_answers, subject=subject, results=results))
        has_all = not any(each.code == ATTACHMENT_MISSING for each in subject.findings)
        if failed := [each.reason for each in results.values() if each.status == "failed"]:
            self.problems[key] = failed[0]
        elif subject.failures:
            self.problems[key] = subject.failures[0].message
        elif has_all:
            self.problems.pop(key, None)
            self._ready.put(replace(ready, case=case), is_ahead=key != self.session.case)

    def _fail(self, key: str, error: Exception) -> None:
        is_expected = isinstance(error, BoldscopeError | MemoryError)
        self.problems[key] = str(error) if is_expected else "The program failed on this case."
        if not is_expected:
            self.session.messages.report(error)


def _changes(after: T, before: T) -> dict[str, Any]:
    values = {each.name: getattr(after, each.name) for each in fields(after)}
    return {name: value for name, value in values.items() if value != getattr(before, name)}


def _asking_for(models: Iterable[str], case: Case) -> Case:
    asked = tuple(dict.fromkeys((*case.models, *models)))
    return case if asked == case.models else replace(case, models=asked, is_ready=False)


def _are_alike(first: Inputs, second: Inputs) -> bool:
    """Compare two inputs of one case, whose series may have got another label."""
    return replace(first, series=None) == replace(second, series=None)
