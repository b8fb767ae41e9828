"""Writes changes to cases off the UI thread, in the order in which they were made."""

import threading
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial, reduce
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from ml_core.cases.case import Case
from ml_core.cases.store import CaseStore
from ml_core.findings import BoldscopeError

Change = Callable[[Case], Case]


class _Amended(CaseStore):
    """Reads cases with the changes that could not be written yet, as on a full disk."""

    def __init__(self, folder: Path, amend: Callable[[str, Case | None], Case | None]) -> None:
        super().__init__(folder)
        self._amend = amend

    def read(self, key: str, *, with_report: bool = True) -> Case | None:
        return self._amend(key, super().read(key, with_report=with_report))


class CaseWriter(QObject):
    """Changes that pile up during a write, as from typing, go into the next one together."""

    failed = Signal(str)

    def __init__(self, store: CaseStore) -> None:
        super().__init__()
        self.count = 0  # of the changes that have been asked for
        self._store, self._guard = store, threading.Lock()
        self._unwritten: dict[str, list[Change]] = {}
        self._new: dict[str, Case] = {}  # these may have no file yet
        self._thread = ThreadPoolExecutor(1, "boldscope-cases")
        self._last: Future[None] | None = None
        self._held_up: set[str] = set()
        self._is_closed = False

    @property
    def is_idle(self) -> bool:
        return self._last is None or self._last.done()

    @property
    def is_behind(self) -> bool:
        """Whether a write has failed, and has not been made good."""
        return bool(self._held_up)

    def put(self, case: Case) -> None:
        """Store a new case. Of one that is there already, only where its files lie is updated."""
        with self._guard:
            self._new[case.key] = case
            self._unwritten.setdefault(case.key, []).append(case.placed)
        self._submit(self._write)

    def update(self, key: str, change: Change) -> None:
        with self._guard:
            self._unwritten.setdefault(key, []).append(change)
        self._submit(self._write)

    def forget(self, cases: Sequence[Case], in_use: Collection[Path]) -> None:
        for case in cases:
            self._submit(partial(self._forget, case.key, in_use))

    def written(self) -> CaseStore:
        """Wait for the writes, and return a store that reads all that was asked for so far."""
        if last := self._last:
            wait([last])
        return _Amended(self._store.folder, self._amend)

    def close(self) -> None:
        self._submit(self._write)  # once more, for what a full disk has held up
        self._is_closed = True
        self._thread.shutdown()

    def _submit(self, work: Callable[[], object]) -> None:
        def reported() -> None:
            try:
                work()
            except BoldscopeError as error:
                self.failed.emit(str(error))

        if not self._is_closed:
            self.count += 1
            self._last = self._thread.submit(reported)

    def _amend(self, key: str, case: Case | None) -> Case | None:
        with self._guard:
            case, changes = case or self._new.get(key), tuple(self._unwritten.get(key, ()))
        return case and _changed(changes, case)

    def _forget(self, key: str, in_use: Collection[Path]) -> None:
        with self._guard:
            self._unwritten.pop(key, None)
            self._new.pop(key, None)
        self._held_up.discard(key)
        self._store.forget(key, in_use)

    def _write(self) -> None:
        """A change that cannot be written waits for the next write. Other cases go on."""
        for key in list(self._unwritten):
            with self._guard:
                new, changes = self._new.get(key), tuple(self._unwritten[key])
            try:
                if new is not None:
                    self._store.create(new)
                self._store.update(key, partial(_changed, changes))
            except BoldscopeError as error:
                self._held_up.add(key)
                self.failed.emit(str(error))
                continue
            self._held_up.discard(key)
            with self._guard:
                del self._unwritten[key][: len(changes)]
                if not self._unwritten[key]:
                    del self._unwritten[key]
                    self._new.pop(key, None)


def _changed(changes: Sequence[Change], case: Case) -> Case:
    return reduce(lambda case, change: change(case), changes, case)
