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


class CaseWriter(QObject):
    """Changes that pile up during a write, as from typing, go into the next one together."""

    failed = Signal(str)

    def __init__(self, store: CaseStore) -> None:
        super().__init__()
        self.count = 0  # of the changes that have been asked for
        self._store, self._guard = store, threading.Lock()
        self._unwritten: dict[str, list[Change]] = {}
        self._thread = ThreadPoolExecutor(1, "boldscope-cases")
        self._last: Future[None] | None = None
        self._is_closed = False

    @property
    def is_idle(self) -> bool:
        return self._last is None or self._last.done()

    def put(self, case: Case) -> None:
        self._submit(partial(self._store.put, case))

    def update(self, key: str, change: Change) -> None:
        with self._guard:
            self._unwritten.setdefault(key, []).append(change)
        self._submit(self._write)

    def forget(self, cases: Sequence[Case], in_use: Collection[Path]) -> None:
        for case in cases:
            self._submit(partial(self._store.forget, case.key, in_use))

    def wait(self) -> None:
        """Return once all that was asked for so far is in the store."""
        if last := self._last:
            wait([last])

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

    def _write(self) -> None:
        """A change that cannot be written is kept, and goes with the next."""
        for key in list(self._unwritten):
            changes = tuple(self._unwritten[key])
            self._store.update(key, partial(reduce, lambda case, change: change(case), changes))
            with self._guard:
                del self._unwritten[key][: len(changes)]
                if not self._unwritten[key]:
                    del self._unwritten[key]
