"""What every time axis carries: the cursor, and a shade over flagged volumes.

`whole` is where the whole run would lie, which is wider than the plot while it is zoomed.
"""

import numpy as np
from PySide6.QtCore import QRect, QRectF
from PySide6.QtGui import QColor, QPainter

from app.theme import Colours
from ml_core.arrays import Mask

LEFT_MARGIN = 182
RIGHT_MARGIN = 62
SHADE_ALPHA = 60
TICK_HEIGHT = 3


def x_of_volume(whole: QRectF, index: int, count: int) -> float:
    return whole.left() + (index + 0.5) / max(1, count) * whole.width()


def draw_cursor(painter: QPainter, area: QRectF, x: float, colours: Colours) -> None:
    painter.fillRect(QRectF(round(x), area.top(), 1, area.height()), QColor(colours.cursor))


def cursor_strip(x: float, height: int) -> QRect:
    """Return the pixels to repaint when the cursor comes to `x` or leaves it."""
    return QRect(round(x) - 2, 0, 5, height)


def shade_flagged(painter: QPainter, whole: QRectF, flagged: Mask, colours: Colours) -> None:
    """Tint the flagged volumes, under a solid tick that shows over any picture."""
    solid, tint = QColor(colours.bad), QColor(colours.bad)
    tint.setAlpha(SHADE_ALPHA)
    steps = np.flatnonzero(np.diff(flagged.astype(int), prepend=0, append=0))
    for start, end in (whole.left() + steps * whole.width() / len(flagged)).reshape(-1, 2).tolist():
        width = max(1, end - start)
        painter.fillRect(QRectF(start, whole.top(), width, whole.height()), tint)
        painter.fillRect(QRectF(start, whole.top(), width, TICK_HEIGHT), solid)
