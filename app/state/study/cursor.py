"""Which run of a study is chosen, and the reading ahead of the one that comes next."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QObject, Signal

from app.jobs import Job, Latest, State
from app.state.session import Session
from app.state.study import tasks
from ml_core.cohort.fingerprint import sampled_digest
from ml_core.cohort.study import StudyRun
from ml_core.subject import Subject
from ml_core.values import Inputs


@dataclass
class _Ahead:
    index: int
    inputs: Inputs  # with the user's corrections
    job: Job | None = None
    subject: Subject | None = None
    digest: str = ""


class StudyCursor(QObject):
    changed = Signal()  # `current` or `on_screen`
    arrived = Signal()  # the chosen run has been read, and `digest` is its file's

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._session = session
        self._runs: Sequence[StudyRun] = ()
        self.order: Sequence[int] = ()  # the listed runs, as the list has them
        self.current: int | None = None  # chosen; it may be still opening, or unreadable
        self.on_screen: int | None = None
        self.digest = ""  # of the file that is on screen, which may since have been replaced
        self._digesting = Latest(session.jobs)
        self._direction = 1
        self._ahead: _Ahead | None = None
        session.subject_changed.connect(self._find_subject)
        session.opening.connect(self._stop_awaiting)
        session.opened.connect(self._follow_opened)

    @property
    def opening(self) -> bool:
        """The chosen run is on its way to the screen."""
        ahead = self._ahead
        awaited = ahead is not None and ahead.index == self.current and _is_running(ahead.job)
        return self.current != self.on_screen and (awaited or self._session.busy)

    @property
    def shows_current(self) -> bool:
        """The chosen run is the one on screen, and has been read whole."""
        is_chosen = self.current is not None and self.current == self.on_screen
        return is_chosen and not self._session.previewing.value

    def inputs_of(self, index: int) -> Inputs:
        return self._session.corrected(self._runs[index].inputs)

    def reset(self, runs: Sequence[StudyRun]) -> None:
        self._drop_ahead()
        self._runs, self.order = runs, range(len(runs))
        self.current = self.on_screen = None
        self._find_subject()
        self._follow_opened()

    def arrange(self, order: Sequence[int]) -> None:
        self.order = order
        self._read_ahead()

    def read_ahead_again(self) -> None:
        """Read the next run again after a batch, which may have preprocessed it."""
        if self._ahead and self._ahead.subject and self._ahead.subject.needs_preprocessing:
            self._drop_ahead()
            self._read_ahead()

    def neighbour(self, direction: int) -> int | None:
        """Return the next or previous run. From one that is not listed, it is the top one."""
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
        ahead = self._ahead_of(index)
        if ahead and ahead.subject:
            self._session.adopt(ahead.subject)
        elif not (ahead and _is_running(ahead.job)):
            self._drop_ahead()
            self._session.open(self._runs[index].inputs)
        self.changed.emit()

    def _ahead_of(self, index: int | None) -> _Ahead | None:
        ahead = self._ahead
        fits = ahead and ahead.index == index and ahead.inputs == self.inputs_of(ahead.index)
        return ahead if fits else None

    def index_of(self, subject: Subject | None) -> int | None:
        if subject is None or subject.synthetic:
            return None
        return self.index_of_inputs(subject.inputs)

    def index_of_inputs(self, inputs: Inputs) -> int | None:
        if self.current is not None and _is_of(inputs, self._runs[self.current]):
            return self.current
        matches = [i for i, run in enumerate(self._runs) if _is_of(inputs, run)]
        return matches[0] if len(matches) == 1 else None

    def _find_subject(self) -> None:
        if (index := self.index_of(self._session.subject)) != self.on_screen:
            self._digesting.cancel_all()
        self.on_screen = index
        self.changed.emit()

    def _follow_opened(self) -> None:
        """Choose the run that was opened. An unreadable one stays chosen, so Next gets past it."""
        self._digesting.cancel_all()
        self.current, subject = self.on_screen, self._session.subject
        if self.current is not None and subject is not None:
            ahead = self._ahead
            is_adopted = ahead and ahead.subject and ahead.subject.inputs is subject.inputs
            if ahead and is_adopted:
                self._arrive(ahead.digest)
            else:  # the file may lie on a slow share
                inputs = subject.inputs
                self._digesting["file"] = self._session.jobs.start(
                    "Checking the file", lambda _: sampled_digest(inputs), self._arrive, quiet=True
                )
        self._read_ahead()
        self.changed.emit()

    def _arrive(self, digest: str) -> None:
        self.digest = digest
        self.arrived.emit()

    def _read_ahead(self) -> None:
        if self.current != self.on_screen or self._session.previewing.value:
            return
        index = None if self.current is None else self.neighbour(self._direction)
        if self._ahead_of(index):
            return
        self._drop_ahead()
        if index is not None:
            ahead = self._ahead = _Ahead(index, self.inputs_of(index))
            ahead.job = self._session.jobs.start(
                "Reading ahead",
                partial(tasks.read_ahead, self._session.subject, ahead.inputs),
                partial(self._take, ahead),
                on_failed=lambda _: self._take(ahead, (None, "")),
                quiet=True,
            )

    def _take(self, ahead: _Ahead, read: tuple[Subject | None, str]) -> None:
        ahead.subject, ahead.digest = read
        if ahead.index != self.current:
            return
        if ahead.subject is None:  # too large to read ahead; or else the session says why
            self._session.open(self._runs[ahead.index].inputs)
        else:
            self._session.adopt(ahead.subject)

    def _stop_awaiting(self) -> None:
        """Drop the awaited run, or it would replace what the user has opened since."""
        if self._ahead and self._ahead.index == self.current:
            self._drop_ahead()

    def _drop_ahead(self) -> None:
        ahead, self._ahead = self._ahead, None
        if ahead and ahead.job:
            self._session.jobs.cancel(ahead.job)


def _is_running(job: Job | None) -> bool:
    return job is not None and job.state is State.RUNNING


def _is_of(shown: Inputs, run: StudyRun) -> bool:
    listed = run.listed
    return (
        shown.name in (None, listed.name)
        and listed.row in (None, shown.row)
        and listed.series in (None, shown.series)
        and shown.path.absolute() == listed.path
    )
