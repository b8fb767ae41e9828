"""Opens what was chosen, dropped or named, in the workspace that suits it."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from app.state.observable import Observable
from app.state.preferences import WorkspaceName
from app.state.session import Session
from app.state.worklist import Worklist
from ml_core.files import data_folder
from ml_core.subject import Subject
from ml_core.values import Inputs


def workspace_for(subject: Subject) -> WorkspaceName:
    return "review" if subject.volume_count > 1 else "anatomy"


class Opener(QObject):
    chosen = Signal()  # a new input, not merely the next of a list

    def __init__(self, session: Session, worklist: Worklist | None) -> None:
        super().__init__()
        self._session, self._worklist = session, worklist
        self.listed = Observable[tuple[Inputs, ...]](())  # files that were opened together
        self._suited: WorkspaceName | None = "review"  # to the last input; None: choose afresh
        self._named: WorkspaceName | None = None
        self._index = 0
        if worklist is not None:
            worklist.opening.connect(lambda: self._begin((), []))
        session.opened.connect(self._follow_subject)
        session.study_requested.connect(session.preferences.remember_opened)

    @property
    def last_folder(self) -> str:
        cases = self._worklist.cases.newest_first() if self._worklist else []
        paths = [
            *(str(case.inputs.path) for case in cases),
            *self._session.preferences.recent.value,
        ]
        outside = (Path(each) for each in paths if not Path(each).is_relative_to(data_folder()))
        return next((str(path.parent) for path in outside), "")

    def start_in(self, workspace: WorkspaceName) -> None:
        """Open the first input in this workspace, and not in the one that suits it."""
        self._named = workspace
        self._session.workspace.set(workspace)

    def open_demo(self) -> None:
        self._begin((), [])
        self._session.open_demo()

    def follow_study(self, runs: Sequence[Inputs]) -> None:
        """A study of one run is left to open as that run would."""
        self._begin((), runs)
        if len(runs) > 1:
            self._enter("quality")
            self._suited = "review"

    def open(self, inputs: Sequence[Inputs]) -> None:
        if inputs:
            self._begin(tuple(inputs), inputs)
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

    def _begin(self, listed: tuple[Inputs, ...], inputs: Sequence[Inputs]) -> None:
        self._suited = None
        self._session.forget_corrections(each.path for each in inputs)
        self.listed.set(listed)
        self._session.layers.forget_choices()
        self.chosen.emit()

    def _follow_subject(self) -> None:
        """A correction, or the next of several like files, keeps the workspace that is on show."""
        if (subject := self._session.subject) and workspace_for(subject) != self._suited:
            self._suited = workspace_for(subject)
            left_in = self._worklist.workspace_left_in() if self._worklist else None
            self._enter(left_in or self._suited)

    def _enter(self, workspace: WorkspaceName) -> None:
        named, self._named = self._named, None
        self._session.workspace.set(named or workspace)
