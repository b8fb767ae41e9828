"""Opens what was chosen, dropped or named, and keeps the list when that was several files."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from PySide6.QtCore import QObject

from app.state.observable import Observable
from app.state.session import Session
from ml_core.values import Inputs


class Opener(QObject):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.listed = Observable[tuple[Inputs, ...]](())
        self._index = 0
        session.opened.connect(self._remember)
        session.study_requested.connect(session.preferences.remember_opened)

    @property
    def last_folder(self) -> str:
        recent = self._session.preferences.recent.value
        return str(Path(recent[0]).parent) if recent else ""

    def open(self, inputs: Sequence[Inputs]) -> None:
        if inputs:
            self.listed.set(tuple(inputs))
            self.open_listed(0)

    def open_paths(self, paths: Iterable[str | Path]) -> None:
        self.open([Inputs(Path(path)) for path in paths])

    def open_listed(self, index: int) -> None:
        self._index = index
        self._session.open(self.listed.value[index])

    def can_step(self, files: int) -> bool:
        return 0 <= self._index + files < len(self.listed.value)

    def step(self, files: int) -> None:
        self.open_listed(self._index + files)

    def _remember(self) -> None:
        """The runs of a study are not listed, and so do not crowd out the recent files."""
        subject = self._session.subject
        if subject and any(each.path == subject.inputs.path for each in self.listed.value):
            self._session.preferences.remember_opened(subject.inputs.path)
