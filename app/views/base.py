"""What all views share: they redraw only while visible, and can be exported."""

from collections.abc import Mapping, Sequence
from typing import Any

from PySide6.QtCore import QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from app import theme
from app.state.session import Session
from ml_core.arrays import Array

Columns = Mapping[str, Sequence[Any] | Array]


class View(QWidget):
    """File ▸ Export offers every visible view by its title: its picture, and its `numbers`.

    `redraw` runs soon after the subject or theme changes. Connect other signals to `invalidate`.
    """

    def __init__(self, session: Session, title: str) -> None:
        super().__init__()
        self.session = session
        self.title = title
        self.setAccessibleName(title)
        self._stale = True
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(self.refresh)
        session.subject_changed.connect(self.invalidate)
        theme.current.changed.connect(self.invalidate)

    def redraw(self) -> None:
        raise NotImplementedError

    def numbers(self) -> Columns:
        """What is drawn, as columns of equal length; empty while nothing is."""
        raise NotImplementedError

    def invalidate(self) -> None:
        self._stale = True
        self._soon.start()

    def refresh(self) -> None:
        if self._stale and self.isVisible():
            self._stale = False
            self.redraw()

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()
