"""The worklist: every stored case, who each is, and how far its work has come."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

from PySide6.QtCore import QFileSystemWatcher, QObject, QTimer, Signal

from app.jobs import Job, Latest
from app.state import tasks
from app.state.case_queue import CaseQueue, Ready, ReadyCases
from app.state.case_writer import CaseWriter
from app.state.preferences import WorkspaceName
from app.state.session import Recalled, Session
from ml_core.cases.case import Case
from ml_core.cases.store import CaseStore, Version
from ml_core.decisions import Decisions
from ml_core.files import make_private_folder
from ml_core.findings import BoldscopeError
from ml_core.progress import Progress
from ml_core.subject import Need
from ml_core.values import Identity, Inputs

if TYPE_CHECKING:
    from ml_core.models.result import Result
    from ml_core.subject import Subject

SETTLE_MS = 200  # after a change in the store
READ_AHEAD = 6  # cases
NAMES_A_STEP = 100


class Worklist(QObject):
    changed = Signal()  # the list of cases, or who they are
    progressed = Signal()  # how far their work is
    opening = Signal()  # a case has been chosen from the list

    def __init__(self, session: Session, store: CaseStore) -> None:
        super().__init__()
        self.session, self.store = session, store
        self.cases: dict[str, Case] = {}  # without their reports
        self.identities: dict[str, Identity | None] = {}  # None where the scan is gone
        self.problems: dict[str, str] = {}  # these may quote a file, so are never stored
        self.is_loaded = self._is_on_show = False
        self._versions: Mapping[str, Version] = {}
        self._recalled: dict[str, Case] = {}  # by opening jobs, on their way to the list
        self._ready, self._tried = ReadyCases(), set[str]()
        self._latest, self._writer = Latest(session.jobs), CaseWriter(store)
        self._queue = CaseQueue(
            session.jobs,
            self._reopened,
            self._note_opened,
            self._next_key,
            self._take_ready,
            self._fail,
        )
        self._has_begun = False
        self._noted: object = None  # what the open case's row was last worked out from
        self._by_patient: dict[object, list[str]] | None = None
        self.changed.connect(self._drop_patients)
        self._stale = QTimer(self, singleShot=True, interval=SETTLE_MS)
        self._stale.timeout.connect(self.refresh)
        self._watcher = QFileSystemWatcher(self)
        self._watcher.directoryChanged.connect(lambda _: self._stale.start())
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(self._queue.start_next)
        self._writer.failed.connect(session.messages.problem)
        session.keeper = self
        session.opened.connect(self._follow_opened)
        session.stopped.connect(lambda: self.stop([session.case]))
        session.workspace.changed.connect(self._follow_workspace)
        session.jobs.changed.connect(self._follow_jobs)
        session.closing.connect(self._close)

    @property
    def has_cases(self) -> bool:
        return bool(self.cases) if self.is_loaded else bool(self.store.versions())

    def begin(self) -> None:
        """Read the store, and resume its work. This waits until the first slices are on show."""
        if not self._has_begun:
            self._has_begun = True
            with suppress(OSError):  # writing a case says what is wrong
                make_private_folder(self.store.folder)
                self._watcher.addPath(str(self.store.folder))
            self.refresh()
            if not self.session.preferences.problem:  # or the user's own time is not known
                expire = partial(_expire_inbox, self.session.preferences.inbox_days.value)
                self.session.jobs.start("Tidying the inbox", expire, lambda _: None, quiet=True)

    def refresh(self) -> None:
        """Take in what has changed in the store, as by another window."""
        if "refresh" in self._latest or not self._writer.is_idle:
            self._stale.start()
        else:
            read = partial(self._read_changed, self._versions, self._writer.count)
            self._latest["refresh"] = self.session.jobs.start(
                "Reading the worklist", read, self._take_changed, quiet=True
            )

    def set_on_show(self, is_on_show: bool) -> None:
        """The newest cases are read ahead only while the user is looking at the list."""
        self._is_on_show = is_on_show
        self._soon.start()

    def earlier_studies(self, key: str) -> list[Case]:
        """Return the earlier cases with the same name, ID and birth date, one for each day."""
        if self._by_patient is None:
            self._by_patient = {}
            for each, who in self.identities.items():
                if who and who.id and who.scan_date and each in self.cases:
                    self._by_patient.setdefault(_patient(who), []).append(each)
        own = self.identities.get(key)
        if own is None or own.scan_date is None:
            return []
        others = ((self.identities.get(k), k) for k in self._by_patient.get(_patient(own), ()))
        days = {who.scan_date: self.cases[k] for who, k in others if who and who.scan_date}
        return [days[day] for day in sorted(days) if day < own.scan_date]

    def _drop_patients(self) -> None:
        self._by_patient = None

    def job_of(self, key: str) -> Job | None:
        return self._queue.running.get(key)

    def open(self, key: str) -> None:
        case = self.cases[key]
        ready = self._ready.get(case)

        def recall(progress: Progress) -> Recalled:
            if ready is None:
                return self._recall(self._reopened(key))
            self._writer.wait()
            stored = self.store.read(key) or case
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
            self._change(key, partial(replace, models=self.session.model_names, is_ready=False))

    def stop(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._change(key, lambda case: case if case.is_ready else replace(case, models=()))
            self._queue.stop(key)

    def forget(self, keys: Sequence[str]) -> None:
        """Remove these cases, all that was cached from them, and what a PACS sent for them."""
        if self.session.case in keys:
            self.session.close_subject()
        gone = [self.cases.pop(key) for key in keys]
        for key in keys:
            self._queue.stop(key)
            self._ready.drop(key)
        self.session.forget_corrections(case.inputs.path for case in gone)
        in_use = {path for case in self.cases.values() for path in case.decisions.paths}
        self._writer.forget(gone, in_use)
        self.changed.emit()

    def drop_memory(self) -> None:
        """Drop the cases in memory, whose preprocessed images lay in a cache that is cleared."""
        self._ready.drop()

    def recall(self, inputs: Inputs, progress: Progress) -> Recalled | None:
        """Find the input's case. A study's runs have names, and the study keeps their decisions."""
        from ml_core.io.kinds import Kind, kind_of

        if inputs.name or not inputs.find_companions or kind_of(inputs.path) is Kind.COHORT:
            return None
        self._writer.wait()
        cases = self._cases_in(inputs, progress.quiet)
        if len(cases) > 1:
            self.session.jobs.post(progress, partial(self._add, cases))
            raise tasks.AreCases
        return self._recall(cases[0])

    def take_over(self, key: str, job: Job) -> None:
        self._queue.watch(key, job)

    def keep(self, key: str, after: Decisions, before: Decisions) -> None:
        """Store only the fields that changed, so that another window's changes to others stay."""
        names = [f.name for f in fields(after) if getattr(after, f.name) != getattr(before, f.name)]
        changes = {name: getattr(after, name) for name in names}
        subject = self.session.subject if self.session.case == key else None
        self._change(key, partial(_decided, changes, subject))
        if "inputs" in changes:
            self.identities.pop(key, None)
            self._read_identities()

    def _cases_in(self, inputs: Inputs, progress: Progress, every_run: bool = False) -> list[Case]:
        from ml_core.cases.recalling import cases_in

        models = self.session.model_names
        return cases_in(self.store, inputs, progress, models=models, every_run=every_run)

    def _recall(self, case: Case) -> Recalled:
        from ml_core.cases.recalling import usable_inputs

        self._recalled[case.key] = case
        inputs, findings = usable_inputs(case)
        return Recalled(case.key, replace(case.decisions, inputs=inputs), findings)

    def _reopened(self, key: str) -> Case:
        from ml_core.cases.recalling import reopened

        self._writer.wait()
        return reopened(self.store, key)

    def _add(self, cases: Sequence[Case]) -> None:
        for case in cases:
            self._writer.put(case)
            self.problems.pop(case.key, None)
        self._put(cases)

    def _note_opened(self, key: str, subject: Subject) -> None:
        """Record the digests, by which the case's files and its cached work are known."""
        from ml_core.cases.recalling import with_digests
        from ml_core.cases.rows import with_subject_facts

        self._change(key, lambda case: with_subject_facts(with_digests(case, subject), subject))

    def _put(self, cases: Iterable[Case]) -> None:
        for case in cases:
            if case.key not in self.cases or self.cases[case.key].inputs != case.inputs:
                self.identities.pop(case.key, None)
            self.cases[case.key] = case.without_report()
        self.changed.emit()
        self._read_identities()
        self._soon.start()

    def _change(self, key: str, change: Callable[[Case], Case]) -> None:
        if key in self.cases:
            self.cases[key] = change(self.cases[key]).without_report()
            self._writer.update(key, change)
            self.progressed.emit()
            self._soon.start()

    def _read_changed(
        self, known: Mapping[str, Version], writes: int, progress: Progress
    ) -> tuple[dict[str, Version], list[Case], list[str], Case | None, int]:
        versions, cases, problems = self.store.read_changed(known)
        key = self.session.case
        on_show = self.store.read(key) if any(each.key == key for each in cases) else None
        return versions, cases, problems, on_show, writes

    def _take_changed(
        self, read: tuple[dict[str, Version], list[Case], list[str], Case | None, int]
    ) -> None:
        versions, cases, problems, on_show, writes = read
        if writes != self._writer.count:
            self._stale.start()  # this window has changed a case since it was read
            return
        gone = [key for key in self._versions if key not in versions]
        self._versions, was_loaded, self.is_loaded = versions, self.is_loaded, True
        for key in gone:
            self.cases.pop(key, None)
            self._ready.drop(key)
        for problem in problems[:1]:
            self.session.messages.problem.emit(problem)
        if on_show is not None and on_show.key == self.session.case:
            self._follow_other_window(on_show)
        if cases or gone or not was_loaded:
            self._put(cases)

    def _follow_other_window(self, case: Case) -> None:
        session, known = self.session, self.cases.get(case.key)
        if known is not None and not _same_scan(known.inputs, case.inputs) and not session.busy:
            self.cases[case.key] = case.without_report()
            self.open(case.key)
        else:
            session.remember(replace(case.decisions, inputs=session.decisions.value.inputs))

    def _read_identities(self) -> None:
        unknown = [case for case in self.newest_first() if case.key not in self.identities]
        if unknown and self._has_begun and "identities" not in self._latest:
            read = partial(_identities, unknown[:NAMES_A_STEP])
            self._latest["identities"] = self.session.jobs.start(
                "Reading names", read, self._take_identities, quiet=True
            )

    def _take_identities(self, found: Mapping[str, Identity | None]) -> None:
        self.identities.update(found)
        self.changed.emit()
        self._read_identities()

    def newest_first(self) -> list[Case]:
        return sorted(self.cases.values(), key=lambda case: -case.added)

    def _follow_opened(self) -> None:
        session, subject = self.session, self.session.subject
        if (recalled := self._recalled.pop(session.case, None)) is not None:
            self._add([recalled])
        if subject is None or (case := self.cases.get(session.case)) is None:
            return
        self._noted = None
        if self.identities.get(case.key) is None:
            self.identities.pop(case.key, None)
            self._read_identities()
        self._note_opened(case.key, subject)
        if missing := [name for name in case.models if name not in session.results.by_model]:
            session.run_models(missing)
        if case.models and subject.inputs.visits and subject.visits is None:
            session.prepare(Need.VISITS)

    def workspace_left_in(self) -> WorkspaceName | None:
        case = self.cases.get(self.session.case)
        return cast(WorkspaceName, case.workspace) if case and case.workspace else None

    def _follow_workspace(self) -> None:
        if not self.session.previewing.value:
            self._change(
                self.session.case, partial(replace, workspace=self.session.workspace.value)
            )

    def _follow_asked(self) -> None:
        def with_asked(case: Case) -> Case:
            models = tuple(dict.fromkeys((*case.models, *asked)))
            return case if models == case.models else replace(case, models=models, is_ready=False)

        pending = self.session.results.pending
        asked = [name for name in self.session.model_names if name in pending]
        self._change(self.session.case, with_asked)

    def _follow_jobs(self) -> None:
        session, case = self.session, self.cases.get(self.session.case)
        if case is not None and session.subject is not None:
            results = session.results.by_model
            if session.can_revise and any(
                name not in case.models for name in session.results.pending
            ):
                self._follow_asked()
            is_done = not session.busy and all(name in results for name in case.models)
            state = (id(session.subject), id(results), case.inputs)
            if is_done and self._noted != state:
                self._noted = state
                self._take_ready(Ready(case, session.subject, results), is_ahead=False)
        self.progressed.emit()
        self._soon.start()

    def _next_key(self) -> str | None:
        """Return the first case that waits, or else one of the newest, to have it in memory."""
        if self.session.busy or not self.is_loaded:
            return None
        cases = [
            case
            for case in self.newest_first()
            if case.models and case.key != self.session.case and case.key not in self.problems
        ]
        if waiting := [case for case in cases if not case.is_ready]:
            return waiting[0].key
        unsent = [case for case in cases[:READ_AHEAD] if not case.report_status.endswith("sent")]
        for case in unsent if self._is_on_show else ():
            if case.key not in self._ready and case.key not in self._tried:
                self._tried.add(case.key)
                return case.key
        return None

    def _take_ready(self, ready: Ready, is_ahead: bool = True) -> None:
        key = ready.case.key
        if key not in self.cases or not _same_scan(self.cases[key].inputs, ready.case.inputs):
            return
        self._tried.add(key)
        ready = replace(ready, case=self.cases[key])
        self._change(key, partial(_answered, ready.subject, ready.results))
        has_all = not any(each.code == "attachment_missing" for each in ready.subject.findings)
        if has_all and not ready.subject.failures:
            self._ready.put(ready, is_ahead=is_ahead)
        if not self.cases[key].is_ready and self.cases[key].models == tuple(ready.results):
            reasons = (each.reason for each in ready.results.values() if each.status == "failed")
            self.problems[key] = next(reasons, "It could not be finished.")

    def _fail(self, key: str, error: Exception) -> None:
        is_expected = isinstance(error, BoldscopeError | MemoryError)
        self.problems[key] = str(error) if is_expected else "The program failed on this case."
        if not is_expected:
            self.session.messages.report(error)

    def _close(self) -> None:
        self._watcher.blockSignals(True)
        self._stale.stop()
        self._soon.stop()
        self.is_loaded = False
        self._writer.close()


def _expire_inbox(days: float, progress: Progress) -> None:
    from ml_core.pacs.inbox import remove_expired

    remove_expired(days)


def _identities(cases: Sequence[Case], progress: Progress) -> dict[str, Identity | None]:
    from ml_core.cases.rows import identity_of

    return {case.key: identity_of(case) for case in progress.each(cases, "Reading names")}


def _patient(who: Identity) -> object:
    return who.name.casefold(), who.id, who.birth_date


def _same_scan(first: Inputs, second: Inputs) -> bool:
    """A series may have got another label since the case was stored."""
    return replace(first, series=None) == replace(second, series=None)


def _decided(changes: Mapping[str, object], subject: Subject | None, case: Case) -> Case:
    from ml_core.cases.recalling import with_decisions

    return with_decisions(case, changes, subject)


def _answered(subject: Subject, results: Mapping[str, Result], case: Case) -> Case:
    from ml_core.cases.rows import with_answers

    return with_answers(case, subject, results)
