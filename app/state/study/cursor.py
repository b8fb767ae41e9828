"""Which run of a study is chosen, and the reading ahead of the one that comes next."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QObject, Signal

from app.jobs import Job, State
from app.state import tasks
from app.state.session import Session
from ml_core.cohort.study import StudyRun
from ml_core.subject import Subject


@dataclass
class _Ahead:
    index: int
    job: Job | None = None
    subject: Subject | None = None


class StudyCursor(QObject):
    changed = Signal()  # `current` or `on_screen`

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._session = session
        self._runs: Sequence[StudyRun] = ()
        self.order: Sequence[int] = ()  # the listed runs, as the list has them
        self.current: int | None = None  # chosen; it may be still opening, or unreadable
        self.on_screen: int | None = None
        self._direction = 1
        self._ahead: _Ahead | None = None
        session.subject_changed.connect(self._find_subject)
        session.opened.connect(self._follow_opened)

    @property
    def opening(self) -> bool:
        """The chosen run is on its way to the screen."""
        ahead = self._ahead
        awaited = ahead is not None and ahead.index == self.current and _is_running(ahead.job)
        return self.current != self.on_screen and (awaited or self._session.busy)

    def reset(self, runs: Sequence[StudyRun]) -> None:
        self._drop_ahead()
        self._runs, self.order = runs, range(len(runs))
        self.current = self.on_screen = None
        self._find_subject()
        self._follow_opened()

    def arrange(self, order: Sequence[int]) -> None:
        self.order = order
        self._read_ahead()

    def neighbour(self, direction: int) -> int | None:
        """From a run that is not listed, either direction leads to the top of the list."""
        place = self.order.index(self.current) + direction if self.current in self.order else 0
        return self.order[place] if 0 <= place < len(self.order) else None

    def step(self, direction: int) -> None:
        if (index := self.neighbour(direction)) is not None:
            self._direction = direction
            self.go_to(index)

    def go_to(self, index: int) -> None:
        if index == self.current and (index == self.on_screen or self.opening):
            return
        self.current = index
        ahead = self._ahead if self._ahead and self._ahead.index == index else None
        if ahead and ahead.subject:
            self._session.adopt(ahead.subject)
        elif not (ahead and _is_running(ahead.job)):
            self._drop_ahead()
            self._session.open(self._runs[index].inputs)
        self.changed.emit()

    def _find_subject(self) -> None:
        subject = self._session.subject
        if subject is None or subject.synthetic:
            self.on_screen = None
        elif self.current is not None and _is_of(subject, self._runs[self.current]):
            self.on_screen = self.current
        else:
            matches = [i for i, run in enumerate(self._runs) if _is_of(subject, run)]
            self.on_screen = matches[0] if len(matches) == 1 else None
        self.changed.emit()

    def _follow_opened(self) -> None:
        """However it was opened. An unreadable run stays chosen, so that Next gets past it."""
        self.current = self.on_screen
        self._read_ahead()
        self.changed.emit()

    def _read_ahead(self) -> None:
        if self.current != self.on_screen or self._session.previewing.value:
            return
        index = None if self.current is None else self.neighbour(self._direction)
        if self._ahead is not None and self._ahead.index == index:
            return
        self._drop_ahead()
        if index is not None:
            ahead = self._ahead = _Ahead(index)
            ahead.job = self._session.jobs.start(
                "Reading ahead",
                partial(tasks.read, self._runs[index].inputs, on_first_volume=None),
                partial(self._arrived, ahead),
                on_failed=lambda _: self._arrived(ahead, None),
                quiet=True,
            )

    def _arrived(self, ahead: _Ahead, subject: Subject | None) -> None:
        ahead.subject = subject
        if ahead.index != self.current:
            return
        if subject is None:  # the session says why, or asks what it needs
            self._session.open(self._runs[ahead.index].inputs)
        else:
            self._session.adopt(subject)

    def _drop_ahead(self) -> None:
        ahead, self._ahead = self._ahead, None
        if ahead and ahead.job:
            self._session.jobs.cancel(ahead.job)


def _is_running(job: Job | None) -> bool:
    return job is not None and job.state is State.RUNNING


def _is_of(subject: Subject, run: StudyRun) -> bool:
    shown, listed = subject.inputs, run.inputs
    return (
        shown.name in (None, listed.name)
        and listed.row in (None, shown.row)
        and shown.path.absolute() == listed.path
    )
