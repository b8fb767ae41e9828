"""Assembles the window: the slices at once, the plots and panels once those are on the screen."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent
from PySide6.QtWidgets import QMainWindow, QVBoxLayout, QWidget

from app import theme
from app.actions import command_table
from app.chrome.docks import Docks, as_bytes, as_text
from app.chrome.header import Header
from app.chrome.notices import Notices
from app.chrome.split import Split
from app.chrome.status import StatusBar
from app.chrome.transport import Transport
from app.dialogs.choices import ChoiceDialog
from app.dialogs.crash import CrashReporter
from app.menus import Menus
from app.state.opener import Opener
from app.state.session import Session
from app.views.slices.navigation import Navigation
from app.views.slices.orthogonal import SlicesView
from app.widgets import with_spacing
from ml_core.findings import ChoiceNeeded
from ml_core.progress import Progress
from ml_core.values import Inputs

if TYPE_CHECKING:
    from pathlib import Path

    from app.chrome.plots import Plots
    from app.panels.subjects.panel import SubjectsPanel

STEP_PAUSE_MS = 2


class Window(QMainWindow):
    completed = Signal()  # every plot and panel is there

    def __init__(self, session: Session, size: tuple[int, int]) -> None:
        super().__init__()
        self.session, self.opener = session, Opener(session)
        self.slices = SlicesView(session)
        self.navigation = Navigation(self.slices)
        self.header, self.status = Header(session, self.opener), StatusBar(session)
        self.notices, self.transport = Notices(session), Transport(session)
        self.split = Split(session, self.slices, self.transport)
        self.docks = Docks(self)
        self.menus = Menus(self, partial(command_table, self))
        self.crashes = CrashReporter(self)
        self.plots: Plots | None = None
        self.panels = self.docks.panels
        self.is_complete = False
        self._subjects: SubjectsPanel | None = None
        self._study: Path | None = None  # asked for before there was a panel for it
        self._steps: Iterator[None] | None = None
        self._stepper = QTimer(self, interval=STEP_PAUSE_MS)
        self._stepper.timeout.connect(self._step)
        self._lay_out(size)
        self.menus.bind_keys()
        session.subject_changed.connect(self._name_window)
        self.notices.answered.connect(self.focus_slices)
        session.choice_needed.connect(self._ask_choice)
        session.details_requested.connect(self.ask_details)
        session.study_requested.connect(self._open_study)
        session.why_requested.connect(partial(self.docks.reveal, "Why"))
        session.crashed.connect(self.crashes.report)
        session.preferences.theme.changed.connect(self._apply_theme)
        if session.preferences.problem:
            self.notices.show_problem(session.preferences.problem)

    def complete_soon(self) -> None:
        """Import the plots and panels on a thread, then build them between other events."""
        if self._steps is None:
            self._steps = self._build()
            self.session.jobs.start(
                "Starting", _import_parts, lambda _: self._stepper.start(), quiet=True
            )

    def reset_layout(self) -> None:
        self.docks.reset()
        self.split.reset()

    def focus_slices(self) -> None:
        self.activateWindow()
        self.slices.setFocus()

    def scroll_plots(self, pages: int) -> None:
        if self.plots is not None:
            self.plots.scroll_page(pages)

    def escape(self) -> None:
        if self.notices.problem.isVisible():
            self.notices.dismiss()
        elif self.session.jobs.shown:
            self.session.cancel()
        else:
            self.focus_slices()

    def ask_details(self) -> None:
        from app.dialogs.details import DetailsDialog

        if self.session.subject is not None and self.session.can_revise:
            DetailsDialog(self, self.session, self.session.subject).open()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        event.setAccepted(self.menus.take_key(event))

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.setDropAction(Qt.DropAction.CopyAction)  # a move would delete the file
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        urls = event.mimeData().urls()
        self.opener.open_paths(url.toLocalFile() for url in urls if url.isLocalFile())

    def closeEvent(self, event: QCloseEvent) -> None:
        preferences = self.session.preferences
        preferences.geometry.set(as_text(self.saveGeometry()))
        self.docks.take_room_from_study()
        preferences.docks.set(self.docks.saved())
        preferences.splitter.set(as_text(self.split.saved()))
        self._stepper.stop()
        self.hide()  # at once, though a thread may take a moment to stop
        self.session.shut_down()

    def _lay_out(self, size: tuple[int, int]) -> None:
        centre = QWidget(focusPolicy=Qt.FocusPolicy.ClickFocus)
        centre.setFocusProxy(self.slices)
        column = with_spacing(QVBoxLayout(centre))
        column.addWidget(self.notices)
        column.addWidget(self.split, 1)
        self.setCentralWidget(centre)
        self.addToolBar(self.header)
        self.setStatusBar(self.status)
        self.setAcceptDrops(True)
        self.notices.follow_for_tab(self.slices)
        self._name_window()

        preferences = self.session.preferences
        self.resize(*size)
        self.restoreGeometry(as_bytes(preferences.geometry.value))
        self.reset_layout()
        self.docks.restore(preferences.docks.value)
        self.split.restoreState(as_bytes(preferences.splitter.value))
        self.slices.setFocus()

    def _build(self) -> Iterator[None]:
        from app import deferred

        self.plots = deferred.Plots(self.session)
        self.split.add_plots(self.plots)
        yield from self.plots.build()
        self._subjects = deferred.SubjectsPanel(self.session)
        self._subjects.wanted.connect(self.docks.make_room_for_study)
        self._subjects.emptied.connect(self.docks.take_room_from_study)
        yield
        self.docks.fill("Subjects", self._subjects)
        for title, make in deferred.PANELS.items():
            yield
            self.docks.fill(title, make(self.session))
        self.menus.bind_keys()
        if self._study is not None:
            self._subjects.open_study(self._study)

    def _step(self) -> None:
        if self._steps is None or next(self._steps, True):
            self._stepper.stop()
            self.is_complete = True
            self.completed.emit()

    def _open_study(self, path: Path) -> None:
        if self.is_complete and self._subjects is not None:
            self._subjects.open_study(path)
        else:
            self._study = path

    def _ask_choice(self, inputs: Inputs, need: ChoiceNeeded) -> None:
        ChoiceDialog(self, self.session, inputs, need).open()

    def _name_window(self) -> None:
        subject = self.session.subject
        name = subject.name.replace("[*]", "[*][*]") if subject else ""  # Qt's placeholder
        self.setWindowTitle(f"{name} – boldscope" if name else "boldscope")

    def _apply_theme(self) -> None:
        theme.apply(self.session.preferences.theme.value)


def _import_parts(progress: Progress) -> None:
    from app import deferred

    deferred.warm_up()
