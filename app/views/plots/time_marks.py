"""What every time axis carries: the cursor, and a shade over flagged volumes."""

import numpy as np
from PySide6.QtCore import QRect, QRectF
from PySide6.QtGui import QColor, QPainter

from app import theme
from app.state.cursor import Cursor
from ml_core.subject import Subject

LEFT_MARGIN = 182
RIGHT_MARGIN = 62
SHADE_ALPHA = 60
TICK_HEIGHT = 3


def x_of_volume(cursor: Cursor, area: QRectF, index: int) -> float:
    return area.left() + (index + 0.5) / max(1, cursor.volume_count.value) * area.width()


def volume_at(cursor: Cursor, area: QRectF, x: float) -> int:
    return int((x - area.left()) / area.width() * cursor.volume_count.value)


def draw_cursor(painter: QPainter, cursor: Cursor, area: QRectF) -> QRect:
    """Returns the strip to repaint when the cursor leaves."""
    x = round(x_of_volume(cursor, area, cursor.volume.value))
    painter.fillRect(QRectF(x, area.top(), 1, area.height()), QColor(theme.colours().cursor))
    return QRect(x - 2, int(area.top()) - 1, 5, int(area.height()) + 3)


def shade_flagged(painter: QPainter, subject: Subject | None, area: QRectF) -> None:
    """A tint, and a solid tick on top that shows over any picture."""
    if subject is None or subject.quality is None or not subject.quality.flagged.any():
        return
    flagged = subject.quality.flagged
    solid, tint = QColor(theme.colours().bad), QColor(theme.colours().bad)
    tint.setAlpha(SHADE_ALPHA)
    steps = np.flatnonzero(np.diff(flagged.astype(int), prepend=0, append=0))
    for start, end in (area.left() + steps * area.width() / len(flagged)).reshape(-1, 2).tolist():
        width = max(1, end - start)
        painter.fillRect(QRectF(start, area.top(), width, area.height()), tint)
        painter.fillRect(QRectF(start, area.top(), width, TICK_HEIGHT), solid)
