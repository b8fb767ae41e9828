"""The stored cases and who they are, kept in step with the store and so with other windows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from functools import partial

from PySide6.QtCore import QFileSystemWatcher, QObject, QTimer, Signal

from app.jobs import Jobs, Latest
from app.state.case_writer import CaseWriter
from ml_core.cases.case import Case
from ml_core.cases.store import CaseStore, Version
from ml_core.files import make_private_folder
from ml_core.findings import BoldscopeError
from ml_core.progress import Progress
from ml_core.values import Identity

SETTLE_MS = 200  # after a change in the store
NAMES_A_STEP = 100


class CaseList(QObject):
    changed = Signal()  # which cases there are, or who they are
    updated = Signal()  # something about one of them
    reread = Signal(object, object)  # a Case as this window knew it, and as the store now has it
    forgotten = Signal(str)  # the key of a case that another window has removed
    failed = Signal(str)

    def __init__(self, jobs: Jobs, store: CaseStore) -> None:
        super().__init__()
        self.store = store
        self.by_key: dict[str, Case] = {}  # without their reports
        self.identities: dict[str, Identity | None] = {}  # None where the scan is gone
        self.is_loaded = self._has_begun = False
        self._jobs, self._latest, self._writer = jobs, Latest(jobs), CaseWriter(store)
        self._versions: Mapping[str, Version] = {}
        self._by_patient: dict[object, dict[date, str]] | None = None
        self._stale = QTimer(self, singleShot=True, interval=SETTLE_MS)
        self._stale.timeout.connect(self._refresh)
        self._watcher = QFileSystemWatcher(self)
        self._watcher.directoryChanged.connect(lambda _: self._stale.start())
        self._writer.failed.connect(self.failed)

    @property
    def has_cases(self) -> bool:
        with suppress(BoldscopeError):  # loading says what is wrong
            return bool(self.by_key if self.is_loaded else self.store.versions())
        return False

    @property
    def is_behind(self) -> bool:
        return self._writer.is_behind

    def begin(self) -> None:
        """Read the store, and watch it from now on."""
        self._has_begun = True
        with suppress(OSError):  # writing a case says what is wrong
            make_private_folder(self.store.folder)
            self._watcher.addPath(str(self.store.folder))
        self._refresh()

    def close(self) -> None:
        self._watcher.blockSignals(True)
        self._stale.stop()
        self.is_loaded = False
        self._writer.close()

    def written(self) -> CaseStore:
        """Return the store once it holds this window's changes. Call it within a job."""
        return self._writer.written()

    def newest_first(self) -> list[Case]:
        return sorted(self.by_key.values(), key=lambda case: -case.added)

    def earlier_studies(self, key: str) -> list[Case]:
        """Return the earlier cases with the same name, ID and birth date, one for each day."""
        if self._by_patient is None:
            self._by_patient = {}
            for each, who in self.identities.items():
                if who and who.id and who.scan_date and each in self.by_key:
                    self._by_patient.setdefault(_patient(who), {})[who.scan_date] = each
        own = self.identities.get(key)
        if own is None or own.scan_date is None:
            return []
        days = self._by_patient.get(_patient(own), {})
        return [self.by_key[days[day]] for day in sorted(days) if day < own.scan_date]

    def add(self, cases: Sequence[Case]) -> None:
        for case in cases:
            self._writer.put(case)
            if self.identities.get(case.key) is None:  # its scan has been found again
                self.identities.pop(case.key, None)
        self._take(cases)

    def change(self, key: str, change: Callable[[Case], Case]) -> None:
        """Apply `change` here at once, and to the stored case soon."""
        if (before := self.by_key.get(key)) is None:
            return
        self._writer.update(key, change)
        if (after := change(before)).inputs == before.inputs:
            self.by_key[key] = after.without_report()
        else:
            self._take([after])
        self.updated.emit()

    def forget(self, keys: Iterable[str]) -> None:
        gone = [self.by_key.pop(key) for key in keys if key in self.by_key]
        in_use = {path for case in self.by_key.values() for path in case.decisions.paths}
        self._writer.forget(gone, in_use)
        self._announce()

    def _take(self, cases: Iterable[Case]) -> None:
        for case in cases:
            if case.key not in self.by_key or self.by_key[case.key].inputs != case.inputs:
                self.identities.pop(case.key, None)
            self.by_key[case.key] = case.without_report()
        self._announce()

    def _refresh(self) -> None:
        if "refresh" in self._latest or not self._writer.is_idle:
            self._stale.start()
            return
        store, known = self.store, self._versions
        take = partial(self._take_changed, self._writer.count)
        self._latest["refresh"] = self._jobs.start(
            "Reading the worklist", lambda _: store.read_changed(known), take, quiet=True
        )

    def _take_changed(
        self, writes: int, read: tuple[dict[str, Version], list[Case], list[str]]
    ) -> None:
        if writes != self._writer.count:
            self._stale.start()  # this window has changed a case since it was read
            return
        versions, cases, problems = read
        gone = [
            key
            for key in self._versions.keys() - versions.keys()
            if self.by_key.pop(key, None) is not None
        ]
        known = [(self.by_key[case.key], case) for case in cases if case.key in self.by_key]
        self._versions, self.is_loaded = versions, True
        self._take(cases)
        for before, after in known:
            self.reread.emit(before, after)
        for key in gone:
            self.forgotten.emit(key)
        for problem in problems[:1]:
            self.failed.emit(problem)

    def _announce(self) -> None:
        self._by_patient = None
        self.changed.emit()
        unknown = [case for case in self.newest_first() if case.key not in self.identities]
        if unknown and self._has_begun and "identities" not in self._latest:
            step = unknown[:NAMES_A_STEP]
            take = partial(self._take_identities, step)
            self._latest["identities"] = self._jobs.start(
                "Reading names", partial(_identities, step), take, quiet=True
            )

    def _take_identities(self, cases: Sequence[Case], found: Sequence[Identity | None]) -> None:
        for case, identity in zip(cases, found, strict=True):
            if self.by_key.get(case.key, case).inputs == case.inputs:  # not corrected meanwhile
                self.identities[case.key] = identity
        self._announce()


def _identities(cases: Sequence[Case], progress: Progress) -> list[Identity | None]:
    from ml_core.cases.rows import identity_of

    return [identity_of(case) for case in progress.quiet.each(cases, "")]


def _patient(who: Identity) -> object:
    return who.name.casefold(), who.id, who.birth_date
