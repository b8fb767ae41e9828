"""What all views share: they redraw only while visible, and can be exported."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from PySide6.QtCore import QSize, QTimer
from PySide6.QtGui import QColor, QImage, QShowEvent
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
        self.outdated = False  # paint nothing until the next `redraw`
        self._figure_scale: float | None = None
        self._stale = True
        self._soon = QTimer(self, singleShot=True)
        self._soon.timeout.connect(self._take_turn)
        session.subject_changed.connect(self.blank)
        theme.current.changed.connect(self.invalidate)

    def redraw(self) -> None:
        raise NotImplementedError

    def numbers(self) -> Columns:
        """What is drawn, as columns of equal length; empty while nothing is."""
        raise NotImplementedError

    def figure(self, size: QSize, scale: float) -> QImage:
        """Laid out at `size` with `scale` pixels for each of its own, and complete in itself."""
        geometry, views = self.geometry(), (self, *self.findChildren(View))
        image = QImage(size * scale, QImage.Format.Format_RGB32)
        image.setDevicePixelRatio(scale)
        image.fill(QColor(theme.colours().plot))
        least, most = self.minimumSize(), self.maximumSize()
        for view in views:
            view.refresh()
            view._figure_scale = scale
        self.setFixedSize(size)  # or its layout would take the size back
        self.render(image)
        for view in views:
            view._figure_scale = None
        self.setMinimumSize(least)
        self.setMaximumSize(most)
        self.setGeometry(geometry)
        image.setDevicePixelRatio(1)
        return image

    @property
    def pixel_ratio(self) -> float:
        """For pictures that are kept between paints."""
        return self._figure_scale or self.devicePixelRatioF()

    def invalidate(self) -> None:
        self._stale = True
        self._soon.start(0)

    def blank(self) -> None:
        """As `invalidate`, where what is drawn would be wrong and not merely out of style."""
        self.outdated = True
        self.update()
        self.invalidate()

    def refresh(self) -> None:
        if self._stale and self.isVisible():
            self._stale = self.outdated = False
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
