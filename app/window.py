"""Assembles the window: the slices at once, the plots and panels once those are on the screen."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6 import QtCore, QtGui, QtWidgets
from PySide6.QtCore import QMargins, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent
from PySide6.QtWidgets import QApplication, QMainWindow, QMenu, QVBoxLayout, QWidget

from app import theme
from app.chrome.banner import Banner
from app.chrome.menus import Menus
from app.chrome.notices import Notices
from app.chrome.status import StatusBar
from app.chrome.toolbar import ToolBar
from app.chrome.transport import Transport
from app.commands import Command
from app.dialogs.choices import ChoiceDialog
from app.dialogs.crash import CrashReporter
from app.state.opener import Opener
from app.state.session import Session
from app.state.worklist import Worklist
from app.views.slices.navigation import Navigation
from app.views.slices.orthogonal import SlicesView
from app.widgets import with_spacing
from app.workspaces.arrangement import Arrangement
from app.workspaces.centre import Centre
from app.workspaces.docks import as_bytes, as_text
from ml_core.cases.store import CaseStore
from ml_core.findings import ChoiceNeeded
from ml_core.io.filenames import is_image_name
from ml_core.progress import Progress
from ml_core.values import Inputs

if TYPE_CHECKING:
    from app.chrome.plots import Plots
    from app.dialogs.help import Manual
    from app.dialogs.pacs_search import PacsSearch
    from app.report.commands import ReportCommands
    from app.state.study.state import StudyState

STEP_PAUSE_MS = 2
CLASSES_A_STEP = 60
TITLE_BAR = 18  # the least that a window manager adds, in pixels


class Window(QMainWindow):
    completed = Signal()  # every plot and panel is there

    def __init__(
        self, session: Session, size: tuple[int, int], store: CaseStore | None = None
    ) -> None:
        super().__init__()
        self.worklist = Worklist(session, store) if store else None
        self.session, self.opener = session, Opener(session, self.worklist)
        self.slices = SlicesView(session)
        self.navigation = Navigation(self.slices)
        self.banner, self.status = Banner(session, self.opener), StatusBar(session)
        self.notices, self.transport = Notices(session), Transport(session)
        self.centre = Centre(session, self.slices, self.transport)
        self.arrangement = Arrangement(self, session, self.centre, self._make_start_page)
        self.docks, self.panels = self.arrangement.docks, self.arrangement.docks.panels
        self.menus = Menus(self)
        self.toolbar = ToolBar(session, self.menus)
        self.crashes = CrashReporter(self)
        self.plots: Plots | None = None
        self.manual: Manual | None = None
        self.pacs: PacsSearch | None = None
        self.is_complete = False
        self._middle = QWidget(focusPolicy=Qt.FocusPolicy.ClickFocus)
        self.study: StudyState | None = None  # made with the panels
        self.reports: ReportCommands | None = None
        self._awaited_study: Path | None = None  # asked for before then
        self._steps: Iterator[None] | None = None
        self._stepper = QTimer(self, interval=STEP_PAUSE_MS)
        self._stepper.timeout.connect(self._step)
        self._lay_out(size)
        self.notices.answered.connect(self.focus_slices)
        self.centre.extended.connect(self._bind_commands)
        self.arrangement.changed.connect(self._follow_arrangement)
        self.opener.chosen.connect(self.docks.by_title["Why"].hide)
        self.banner.retitled.connect(self._name_window)
        session.choice_needed.connect(self._ask_choice)
        session.details_requested.connect(self.ask_details)
        session.study_requested.connect(self._open_study)
        session.messages.panel_requested.connect(self.docks.reveal)
        session.messages.help_requested.connect(self.show_manual)
        session.messages.crashed.connect(self.crashes.report)
        session.preferences.theme.changed.connect(self._apply_theme)
        if session.preferences.problem:
            self.notices.show_problem(session.preferences.problem)

    def use_commands(self, table: Callable[[], Sequence[Command]]) -> None:
        self.menus.table = table
        self.menus.bind_keys()

    def setVisible(self, visible: bool) -> None:
        if visible:
            self.arrangement.begin()
        super().setVisible(visible)

    def restore_or_maximise(self) -> None:
        """Restore the last size and place, or maximise if those no longer fit the screen."""
        was_restored = self.restoreGeometry(as_bytes(self.session.preferences.geometry.value))
        room = self.screen().availableGeometry().marginsRemoved(QMargins(0, TITLE_BAR, 0, 0))
        if not (was_restored and (self.isMaximized() or room.contains(self.geometry()))):
            self.setGeometry(room)
            self.setWindowState(Qt.WindowState.WindowMaximized)

    def complete_soon(self) -> None:
        """Import the plots and panels on a thread, then build them between other events."""
        if self._steps is None:
            self._steps = self._build()
            self._stepper.start()

    def focus_slices(self) -> None:
        self.activateWindow()
        page = self.arrangement.pages.currentWidget()
        home = page if page and page.focusProxy() else self._middle
        (self.slices if self.slices.isVisible() else home).setFocus()

    def scroll_plots(self, pages: int) -> None:
        if self.plots is not None:
            self.plots.scroll_page(pages)

    def escape(self) -> None:
        """Leave a text field, dismiss a message, or leave a tool. No job is stopped."""
        focused = QApplication.focusWidget()
        if focused and focused.testAttribute(Qt.WidgetAttribute.WA_InputMethodEnabled):
            self.focus_slices()
        elif self.notices.problem.isVisible():
            self.notices.dismiss()
        else:
            self.session.display.ruler.set(False)
            self.focus_slices()

    def close_input(self) -> None:
        self.session.close_subject()
        self.opener.listed.set(())
        if self.study is not None:
            self.study.leave_if_of_one_person()

    def show_worklist(self) -> None:
        self.close_input()
        if self.study is not None:
            self.study.close()

    def search_pacs(self) -> None:
        """With a patient open, the search starts with their studies."""
        from app.dialogs.pacs_search import PacsSearch

        if self.pacs is None:
            self.pacs = PacsSearch(self, self.session)
            for signal in (self.pacs.fetched, self.pacs.earlier_fetched):
                signal.connect(self._take_fetched)
        subject = self.session.subject
        self.pacs.present(subject.identity if subject and subject.dicom_study else None)

    def set_up_pacs(self) -> None:
        from app.dialogs.pacs_setup import PacsSetup

        PacsSetup(self, self.session).open()

    def show_manual(self, page: str = "walk-throughs") -> None:
        from app.dialogs.help import Manual

        self.manual = self.manual or Manual(self)
        self.manual.show_page(page)

    def ask_to_clear_cache(self) -> None:
        from app.dialogs.cache import ClearCacheDialog

        ClearCacheDialog(self, self.session, self._take_cleared).open()

    def show_keys(self) -> None:
        from app.dialogs.help import ShortcutSheet

        ShortcutSheet(self, self.menus.table()).open()

    def show_about(self) -> None:
        from app.dialogs.help import AboutDialog

        AboutDialog(self).open()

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
        paths = [Path(url.toLocalFile()) for url in urls if url.isLocalFile()]
        on_slices = self.childAt(event.position().toPoint()) is self.slices and self.slices.scene
        if not (on_slices and all(is_image_name(path.name) for path in paths)):
            self.opener.open_paths(paths)
            return
        menu = QMenu(self)  # it may be this person's map, or the next person's scan
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction("&Lay over these slices", lambda: self.session.layers.add_files(paths))
        menu.addAction("&Open instead", lambda: self.opener.open_paths(paths))
        menu.popup(self.mapToGlobal(event.position().toPoint()))

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.reports is not None and not self.reports.may_quit():
            event.ignore()
            return
        preferences = self.session.preferences
        preferences.geometry.set(as_text(self.saveGeometry()))
        self.arrangement.remember()
        self._stepper.stop()
        self.hide()  # at once, though a thread may take a moment to stop
        self.session.shut_down()

    def _lay_out(self, size: tuple[int, int]) -> None:
        column = with_spacing(QVBoxLayout(self._middle))
        column.addWidget(self.notices)
        column.addWidget(self.arrangement.pages, 1)
        self.setCentralWidget(self._middle)
        self.addToolBar(self.banner)
        self.addToolBarBreak()
        self.addToolBar(self.toolbar)
        self.setStatusBar(self.status)
        self.setAcceptDrops(True)
        # Qt's own menu would offer panels that have nothing to show.
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self.notices.follow_for_tab(self.slices)
        self._name_window()

        self.resize(*size)
        self.slices.setFocus()

    def _build(self) -> Iterator[None]:
        yield from _make_qt_classes()
        self._stepper.stop()
        self.session.jobs.start(
            "Starting", _import_parts, lambda _: self._stepper.start(), quiet=True
        )
        yield
        from app import deferred

        self.plots = deferred.Plots(self.session)
        self.centre.add_plots(self.plots)
        yield from self.plots.build()
        self.study = deferred.StudyState(self.session, self)
        self.reports = deferred.ReportCommands(deferred.ReportDesk(self.slices, self.study), self)
        self.reports.desk.done.connect(self.status.show_done)
        subjects = deferred.SubjectsPanel(self.study)
        self.study.replaced.connect(self._follow_study)
        subjects.wanted.connect(self._reveal_study)
        yield
        self.docks.fill("Subjects", subjects)
        for title, make in deferred.PANELS.items():
            yield
            self.docks.fill(title, make(self.session))
        yield
        self.centre.allow_building()
        self.banner.show_icons()
        self.arrangement.fit_panels_soon()
        self._bind_commands()
        if self.worklist is not None:
            from app.chrome.earlier import EarlierStudies

            self.notices.add_last(EarlierStudies(self.worklist))
            self.worklist.begin()
        if self._awaited_study is not None:
            self.study.open(self._awaited_study)

    def _bind_commands(self) -> None:
        self.menus.bind_keys()
        self.toolbar.fill()

    def _make_start_page(self) -> QWidget:
        from app.chrome.start_page import Home

        return Home(self.session, self.opener, self.worklist, self.search_pacs)

    def _take_fetched(self, folder: Path) -> None:
        if self.worklist is not None:
            self.worklist.add(folder)

    def _take_cleared(self, text: str) -> None:
        if self.worklist is not None:
            self.worklist.drop_memory()
        self.status.show_done(text)

    def _step(self) -> None:
        if self._steps is None or next(self._steps, True):
            self._stepper.stop()
            self.is_complete = True
            self.completed.emit()

    def _open_study(self, path: Path) -> None:
        if self.is_complete and self.study is not None:
            self.study.open(path)
        else:
            self._awaited_study = path

    def _follow_study(self) -> None:
        runs = self.study.runs if self.study else ()
        if runs:
            self.opener.follow_study([run.inputs for run in runs])
        self.arrangement.list_runs(len(runs) > 1)

    def _reveal_study(self) -> None:
        if self.arrangement.can_show("Subjects"):
            self.docks.reveal("Subjects")

    def _ask_choice(self, inputs: Inputs, need: ChoiceNeeded) -> None:
        ChoiceDialog(self, self.session, inputs, need).open()

    def _follow_arrangement(self) -> None:
        for bar in (self.banner, self.toolbar):
            bar.setVisible(self.arrangement.shown is not None)
        if not self.toolBarBreak(self.toolbar):  # 0.1.0's saved layout has one row
            self.insertToolBarBreak(self.toolbar)
        if self.focusWidget() in (None, self._middle) and self.slices.isVisibleTo(self):
            self.slices.setFocus()

    def _name_window(self) -> None:
        name = self.banner.title.replace("[*]", "[*][*]")  # Qt's placeholder
        self.setWindowTitle(f"{name} – boldscope" if name else "boldscope")

    def _apply_theme(self) -> None:
        theme.apply(self.session.preferences.theme.value)


def _make_qt_classes() -> Iterator[None]:
    """PySide makes each class on first use, and can crash if two threads do so at once.

    Importing pyqtgraph uses them all, so they are made on the UI thread first, a few at a time.
    """
    for module in (QtCore, QtGui, QtWidgets):
        for number, name in enumerate(dir(module)):
            getattr(module, name)
            if number % CLASSES_A_STEP == 0:
                yield


def _import_parts(progress: Progress) -> None:
    from app import deferred
    from ml_core.scratch import remove_leftovers

    deferred.warm_up()
    remove_leftovers()
