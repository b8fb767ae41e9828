"""The queue of studies that are being fetched from the PACS."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from app.jobs import Job, Jobs, State
from ml_core.pacs.server import Server
from ml_core.progress import Progress

if TYPE_CHECKING:
    from ml_core.pacs.fetching import Fetched
    from ml_core.pacs.finding import RemoteStudy


@dataclass(frozen=True, repr=False)
class Order:
    server: Server
    study: RemoteStudy
    usable_only: bool
    is_earlier: bool = False  # than the study that the user chose


class Fetches(QObject):
    """Fetches one study at a time, since a C-MOVE needs our one port."""

    changed = Signal()
    arrived = Signal(object, object)  # the order, and what was fetched
    failed = Signal(object, object)  # the order, and the exception

    def __init__(self, jobs: Jobs, parent: QObject) -> None:
        super().__init__(parent)
        self._jobs = jobs
        self.orders: deque[Order] = deque()  # the first is being fetched
        self.job: Job | None = None

    def add(self, order: Order) -> None:
        if all(each.study.uid != order.study.uid for each in self.orders):
            self.orders.append(order)
        self._start_next()

    def cancel(self) -> None:
        if self.job:
            self._jobs.cancel(self.job)

    def _start_next(self) -> None:
        if self.job is None and self.orders:
            order = self.orders[0]
            self.job = self._jobs.start(
                "Asking the PACS",
                partial(_fetch, order),
                partial(self.arrived.emit, order),
                on_failed=partial(self.failed.emit, order),
                on_end=self._ended,
            )
        self.changed.emit()

    def _ended(self, state: State) -> None:
        self.job = None
        self.orders.popleft()
        if state is State.CANCELLED:
            self.orders.clear()
        self._start_next()


def _fetch(order: Order, progress: Progress) -> Fetched:
    from ml_core.pacs.fetching import fetch_to_inbox

    uid, usable_only = order.study.uid, order.usable_only
    return fetch_to_inbox(order.server, uid, usable_only=usable_only, progress=progress)
