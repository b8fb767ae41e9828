"""An unexpected exception gives a dialog and a log entry, and the window lives on."""

import platform
import traceback
from datetime import UTC, datetime
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QPlainTextEdit, QWidget

import ml_core
from app import theme
from app.dialogs.base import Dialog
from ml_core.files import data_folder

APOLOGY = "Something went wrong inside boldscope. Your files are unchanged, and you can carry on."
MOST_LOGGED = 20  # in one run of the program


def log_path() -> Path:
    return data_folder() / "errors.log"


def anonymous_trace(error: BaseException) -> str:
    """Types, modules and lines. Messages and paths are left out, since they can name a patient."""
    lines: list[str] = []
    seen: list[BaseException] = []
    cause: BaseException | None = error
    while cause is not None and cause not in seen:
        lines.append(f"{'caused by ' if seen else ''}{type(cause).__name__}")
        lines += [
            f"  {frame.f_globals.get('__name__')}.{frame.f_code.co_qualname}, line {line}"
            for frame, line in traceback.walk_tb(cause.__traceback__)
        ]
        seen.append(cause)
        cause = cause.__cause__ or cause.__context__
    return "\n".join(lines)


class CrashReporter(QObject):
    """Tells of each fault once, so that one in a paint routine cannot bury the window."""

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self._window = window
        self._told: set[str] = set()

    def report(self, error: BaseException) -> None:
        trace = anonymous_trace(error)
        if trace in self._told or len(self._told) >= MOST_LOGGED:
            return
        self._told.add(trace)
        CrashDialog(self._window, trace, _log(trace)).open()


class CrashDialog(Dialog):
    def __init__(self, parent: QWidget, trace: str, where: str) -> None:
        super().__init__(parent, "Unexpected error", asks=False)
        self.body.addWidget(theme.plain_label(APOLOGY, "heading", wrap=True))
        self.body.addWidget(theme.plain_label(where, "muted", wrap=True))
        self.body.addWidget(QPlainTextEdit(trace, readOnly=True, tabChangesFocus=True))
        self.fit(640, 360)


def _log(trace: str) -> str:
    heading = (
        f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC, boldscope {ml_core.__version__}, "
        f"Python {platform.python_version()}, {platform.system()}"
    )
    try:
        log_path().parent.mkdir(parents=True, exist_ok=True)
        with log_path().open("a", encoding="utf-8") as log:
            log.write(f"{heading}\n{trace}\n\n")
    except OSError as error:
        return f"The log could not be written ({error.strerror}), so copy the text below."
    return f"The text below names no patient or file. It was added to {log_path()}."
