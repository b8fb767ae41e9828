"""Starts the window, for a person or for one unattended picture."""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from PySide6.QtCore import QEvent, QEventLoop, QLoggingCategory, Qt, QTimer, Signal
from PySide6.QtGui import QFileOpenEvent, QIcon, QImageReader
from PySide6.QtWidgets import QApplication

from app import theme
from app.actions import command_table
from app.dialogs.export import write_picture
from app.responsiveness import keep_responsive
from app.state.preferences import Preferences, WorkspaceName
from app.state.session import Session
from app.views.base import View
from app.window import Window
from ml_core.cases.store import CaseStore
from ml_core.files import cache_folder, data_folder, refuse_existing
from ml_core.findings import InputError
from ml_core.models.registry import MODELS
from ml_core.models.result import RESEARCH_NOTICE
from ml_core.values import Inputs

PICTURE_SIZE = (1600, 1000)
SCREENSHOT_MARK = "boldscope --screenshot"
SETTLE_MS = 150
PATIENCE_MS = 2000  # after which the panels no longer wait for the first slices


class Application(QApplication):
    file_opened = Signal(str)

    def event(self, event: QEvent) -> bool:
        """macOS sends this for a file that is opened in the Finder or dropped on the Dock."""
        # It also sends each file of the command line, which is being opened with its options.
        if isinstance(event, QFileOpenEvent) and event.file() and not _is_argument(event.file()):
            self.file_opened.emit(event.file())
            return True
        return super().event(event)


def run_window(
    inputs: Sequence[Inputs],
    *,
    demo: bool,
    classify: bool,
    screenshot: Path | None,
    size: tuple[int, int] | None,
    models: Sequence[str],
    workspace: WorkspaceName | None = None,
    overlays: Sequence[Path] = (),
) -> int:
    application = start_application()
    has_display = application.platformName() not in ("offscreen", "minimal")
    if not has_display:
        QLoggingCategory.setFilterRules("default.warning=false")  # of what this platform lacks
    unattended = screenshot is not None or not has_display
    if screenshot is not None:
        _check_screenshot_path(screenshot)
    # A picture neither depends on the person's settings and cases, nor changes them.
    preferences = Preferences(None if unattended else data_folder() / "settings.json")
    store = None if unattended else CaseStore()
    window = open_window(preferences, size or (PICTURE_SIZE if unattended else None), store)
    session = window.session
    if workspace:
        window.opener.start_in(workspace)
    if overlays:
        lay_over = partial(session.layers.add_files, overlays)
        session.opened.connect(lay_over, Qt.ConnectionType.SingleShotConnection)
    if demo:
        window.opener.open_demo()
    window.opener.open(inputs)
    names = [name if name in MODELS else preferences.add_model(Path(name)) for name in models]
    if classify or (demo and not has_display):
        session.run_models(names)
    if isinstance(application, Application):
        application.file_opened.connect(lambda path: window.opener.open_paths([path]))
    show(window)
    picture = screenshot or cache_folder() / "window.png"
    with faults_reported_to(session):
        if not unattended:
            return application.exec()
        status = _take_picture(window, picture)
    if not has_display:
        _print_results(session)
        print(f"There is no display, so a picture of the window was saved as {picture}.")
    return status


def start_application() -> QApplication:
    if sys.platform == "linux" and "WAYLAND_DISPLAY" not in os.environ:
        platforms = "xcb;offscreen" if os.environ.get("DISPLAY") else "offscreen"
        os.environ.setdefault("QT_QPA_PLATFORM", platforms)
    if isinstance(existing := QApplication.instance(), QApplication):
        return existing
    application = Application(["boldscope"])
    keep_responsive(application)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    application.setStyle("Fusion")
    application.setDesktopFileName("boldscope")
    application.setWindowIcon(QIcon(str(theme.ICONS / "boldscope.png")))
    return application


def open_window(
    preferences: Preferences, size: tuple[int, int] | None, store: CaseStore | None = None
) -> Window:
    """Make the window. Without a `size` it is as it was left, or else fills the screen."""
    theme.apply(preferences.theme.value)
    screen = QApplication.primaryScreen().availableSize()
    window = make_window(Session(preferences), size or (screen.width(), screen.height()), store)
    if size is None:
        window.restore_or_maximise()
    return window


def make_window(session: Session, size: tuple[int, int], store: CaseStore | None = None) -> Window:
    window = Window(session, size, store)
    window.use_commands(partial(command_table, window))
    return window


@contextmanager
def faults_reported_to(session: Session) -> Iterator[None]:
    hooks = sys.excepthook, threading.excepthook
    sys.excepthook = lambda kind, error, trace: session.messages.crashed.emit(error)
    threading.excepthook = lambda details: session.messages.crashed.emit(details.exc_value)
    try:
        yield
    finally:
        sys.excepthook, threading.excepthook = hooks


def show(window: Window) -> None:
    """The rest of the window follows the first slices, or the news that there are none."""

    def complete_unless_busy() -> None:
        if not window.session.busy:
            window.complete_soon()

    window.slices.painted.connect(window.complete_soon, Qt.ConnectionType.QueuedConnection)
    window.session.jobs.changed.connect(complete_unless_busy)
    QTimer.singleShot(PATIENCE_MS, window, window.complete_soon)
    window.show()
    complete_unless_busy()


def _is_argument(path: str) -> bool:
    return any(Path(each).absolute() == Path(path) for each in sys.argv)


def _check_screenshot_path(path: Path) -> None:
    """An earlier screenshot may be replaced, and nothing else."""
    if path.suffix.lower() != ".png":
        raise InputError(f"{path} must end in .png.")
    if QImageReader(str(path)).text("Software") != SCREENSHOT_MARK:
        refuse_existing(path)


def _take_picture(window: Window, path: Path) -> int:
    session = window.session
    problems: list[str] = []
    faults: list[BaseException] = []
    session.messages.problem.connect(problems.append)
    session.choice_needed.connect(lambda inputs, need: problems.append(str(need)))
    session.messages.crashed.connect(faults.append)
    try:
        quiet_turns = 0
        while quiet_turns < 2 and not faults:
            loop = QEventLoop()
            QTimer.singleShot(SETTLE_MS, loop.quit)
            loop.exec()
            quiet_turns = quiet_turns + 1 if window.is_complete and session.jobs.idle else 0
        if problems:
            raise InputError(problems[0])
        for view in window.findChildren(View):
            view.refresh()
        image = window.grab().toImage()
        image.setText("Software", SCREENSHOT_MARK)
        write_picture(image, path, overwrite=True)
    finally:
        window.close()
    for fault in faults:
        traceback.print_exception(fault)
    return 1 if faults else 0


def _print_results(session: Session) -> None:
    from ml_core.models.summary import describe

    results = session.results.by_model
    if session.subject is not None and results:
        described = (describe(results[name]) for name in session.model_names if name in results)
        print(session.subject.name, *described, RESEARCH_NOTICE, sep="\n")
