"""Clearing the work that is kept from people's scans."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from app import theme
from app.dialogs.base import Buttons, Dialog
from app.state.session import Session
from ml_core.cache import cache_size, clear_cache
from ml_core.files import cache_folder
from ml_core.findings import InputError

NOTE = (
    "To open a scan faster next time, boldscope keeps what it has computed from it. Clearing "
    "removes all of that, and closes the open scan. Your own files, ratings and reports stay."
)


class ClearCacheDialog(Dialog):
    def __init__(
        self, parent: QWidget, session: Session, on_cleared: Callable[[str], None]
    ) -> None:
        super().__init__(parent, "Clear the cache")
        self._session, self._on_cleared = session, on_cleared
        self.held = theme.plain_label("Measuring…", "heading")
        self.body.addWidget(self.held)
        self.body.addWidget(theme.plain_label(NOTE, wrap=True))
        self.body.addWidget(theme.plain_label(str(cache_folder()), "muted", wrap=True))
        self.buttons.button(Buttons.Ok).setText("Clear")
        self.setMinimumWidth(480)
        job = session.jobs.start("Measuring", lambda _: cache_size(), self._show_size, quiet=True)
        self.finished.connect(lambda: session.jobs.cancel(job))

    def apply(self) -> None:
        session, on_cleared = self._session, self._on_cleared
        if session.jobs.shown:
            raise InputError("Work is still running: wait for it, or cancel it first.")
        session.close_subject()  # its preprocessed images are read from the cache
        session.jobs.start(
            "Clearing the cache",
            lambda _: clear_cache(),
            lambda freed: on_cleared(f"Cleared {_megabytes(freed)}"),
        )

    def _show_size(self, size: int) -> None:
        self.held.setText(f"The cache holds {_megabytes(size)}.")


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB"
