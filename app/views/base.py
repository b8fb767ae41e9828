"""What all views share: they redraw only while visible, and can be exported."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from PySide6.QtCore import QTimer
from PySide6.QtGui import QPixmap, QShowEvent
from PySide6.QtWidgets import QWidget

from app import theme
from app.state.session import Session
from ml_core.arrays import Array

Columns = Mapping[str, Sequence[Any] | Array]

REST_MS = 2


class View(QWidget):
    """File ▸ Export offers every visible view by its title: its picture, and its `numbers`.

    `redraw` runs soon after the subject or theme changes. Connect other signals to `invalidate`.
    """

    _last_redrawn = 0.0

    def __init__(self, session: Session, title: str) -> None:
        super().__init__()
        self.session = session
        self.title = title
        self.setAccessibleName(title)
        self._stale = True
        self._soon = QTimer(self, singleShot=True)
        self._soon.timeout.connect(self._take_turn)
        session.subject_changed.connect(self.invalidate)
        theme.current.changed.connect(self.invalidate)

    def redraw(self) -> None:
        raise NotImplementedError

    def numbers(self) -> Columns:
        """What is drawn, as columns of equal length; empty while nothing is."""
        raise NotImplementedError

    def picture(self) -> QPixmap:
        """Complete in itself, for export."""
        for view in (self, *self.findChildren(View)):
            view.refresh()
        return self.grab()

    def show_time_axis(self, shown: bool) -> None:
        """In a stack of plots, only the lowest needs one."""

    def invalidate(self) -> None:
        self._stale = True
        self._soon.start(0)

    def refresh(self) -> None:
        if self._stale and self.isVisible():
            self._stale = False
            self.redraw()
            View._last_redrawn = time.monotonic()

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    def _take_turn(self) -> None:
        """Let input through between views, where a new subject has them all redraw at once."""
        if time.monotonic() - View._last_redrawn < REST_MS / 1000:
            self._soon.start(REST_MS)
        else:
            self.refresh()
