"""Shows the start page or the chosen workspace, each as the user last left it."""

from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QMainWindow, QStackedWidget, QWidget

from app.state.session import Session
from app.workspaces import anatomy, quality, review
from app.workspaces.base import Workspace
from app.workspaces.centre import Centre
from app.workspaces.docks import Docks, as_bytes, as_text

LAYOUT_DELAY_MS = 30
WORKSPACES = {each.name: each for each in (review.WORKSPACE, anatomy.WORKSPACE, quality.WORKSPACE)}


class Arrangement(QObject):
    changed = Signal()  # `shown`

    def __init__(
        self,
        window: QMainWindow,
        session: Session,
        centre: Centre,
        make_start_page: Callable[[], QWidget],
    ) -> None:
        super().__init__(window)
        self._session, self._centre, self._make_start_page = session, centre, make_start_page
        self.docks = Docks(window)
        self.pages = QStackedWidget()
        self.pages.addWidget(centre)
        self.shown: Workspace | None = None  # None on the start page
        self._lists_runs = self._has_begun = False
        self._fitting = QTimer(self, singleShot=True, interval=LAYOUT_DELAY_MS)
        self._fitting.timeout.connect(lambda: self.docks.share_height("Diagnoses", "Severity"))

    def begin(self) -> None:
        """Once the window has its size, and knows whether something is being opened."""
        session = self._session
        if self._has_begun:
            return
        self._has_begun = True
        self._show(WORKSPACES[session.workspace.value] if self._is_wanted or session.busy else None)
        for signal in (session.workspace.changed, session.subject_changed, session.jobs.changed):
            signal.connect(self._follow)
        for signal in (self.changed, session.results.changed):
            signal.connect(self.fit_panels_soon)

    def list_runs(self, lists_runs: bool) -> None:
        """Whether there is a study for the Subjects panel to list."""
        self._lists_runs = lists_runs
        self._follow()
        if lists_runs and self._declares_list:
            self.docks.reveal("Subjects")
        elif not lists_runs:
            self.docks.by_title["Subjects"].hide()

    def fit_panels_soon(self) -> None:
        """Once the panels have laid out what they now hold."""
        self._fitting.start()

    def can_show(self, title: str) -> bool:
        is_filled = self._lists_runs if title == "Subjects" else title in self.docks.panels
        return self.shown is not None and is_filled

    def remember(self) -> None:
        if self.shown is not None:
            preferences, name = self._session.preferences, self.shown.name
            preferences.docks.set({**preferences.docks.value, name: self.docks.saved()})
            if all(self._centre.sizes()):
                state = as_text(self._centre.saveState())
                preferences.splitter.set({**preferences.splitter.value, name: state})

    def reset(self) -> None:
        self._session.preferences.docks.set({})
        self._session.preferences.splitter.set({})
        self._show(self.shown)

    @property
    def _is_wanted(self) -> bool:
        return self._session.subject is not None or self._lists_runs

    @property
    def _declares_list(self) -> bool:
        groups = (*self.shown.left, *self.shown.right) if self.shown else ()
        return any("Subjects" in tabs for tabs in groups)

    def _follow(self) -> None:
        # Whichever is on show stays while a file is opened, so that a refusal causes no flicker.
        stays = self.shown is not None and bool(self._session.jobs.shown)
        wanted = WORKSPACES[self._session.workspace.value] if self._is_wanted or stays else None
        if wanted is not self.shown:
            self.remember()
            self._show(wanted)

    def _show(self, workspace: Workspace | None) -> None:
        self.shown = workspace
        if workspace is None:
            self.docks.hide_all()
            if self.pages.count() == 1:
                self.pages.addWidget(self._make_start_page())
            self.pages.setCurrentIndex(1)
        else:
            self._arrange(workspace)
        self.changed.emit()

    def _arrange(self, workspace: Workspace) -> None:
        preferences = self._session.preferences
        self.pages.setCurrentIndex(0)
        self.docks.arrange(workspace)
        if saved := preferences.docks.value.get(workspace.name):
            self.docks.restore(saved)
        self.docks.by_title["Why"].hide()  # it is opened for one answer at a time
        if not self._lists_runs:
            self.docks.by_title["Subjects"].hide()
        elif self._declares_list:
            self.docks.reveal("Subjects")
        self._centre.arrange(workspace)
        self._centre.restoreState(as_bytes(preferences.splitter.value.get(workspace.name, "")))
