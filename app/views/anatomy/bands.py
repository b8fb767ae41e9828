"""The severity bands as one scale of MMSE scores, for the window and the report."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPolygonF

from app import theme
from app.theme import Colours
from app.views.drawing import Align
from app.views.figure import Figure, fill, write
from ml_core.models import summary
from ml_core.models.result import Result
from ml_core.models.severity.forecast import LOWEST_SCORE, TOP

LINES = 3.3  # of text, in height
# The bands of low scores are long, and get less room for each point.
_SCORES, _PLACES = (-0.5, 9.5, 19.5, 24.5, TOP + 0.5), (1.0, 0.79, 0.58, 0.33, 0.0)


class BandScale(Figure):
    def __init__(self) -> None:
        super().__init__(LINES, "")
        self.result: Result | None = None

    def show_result(self, result: Result | None) -> None:
        self.result = result
        self.setAccessibleName(summary.probabilities_line(result) if result else "")
        self.setVisible(result is not None)
        self.update()

    def draw(self, painter: QPainter) -> None:
        if self.result:
            draw_bands(painter, QRectF(self.rect()), self.result, theme.colours())


def draw_bands(painter: QPainter, area: QRectF, result: Result, colours: Colours) -> None:
    """Draw the bands, with their chances unless a score was measured, above the estimate."""
    line, highest = area.height() / LINES, TOP
    is_measured = result.mmse is not None and result.mmse.measured is not None

    def x_of(score: float) -> float:
        return area.left() + area.width() * float(np.interp(score, _SCORES, _PLACES))

    for name, share in result.probabilities.items():
        lowest = 0 if name == list(result.probabilities)[-1] else LOWEST_SCORE[name]
        left, right = x_of(highest + 0.5), x_of(lowest - 0.5)
        cell = QRectF(left + line / 16, area.top(), right - left - line / 8, 2.1 * line)
        is_solid = name == result.grade and (is_measured or not summary.is_unproven(result))
        fill(painter, cell, colours.accent if is_solid else colours.raised)
        chance = "" if is_measured else f": {summary.percent(share)}"
        words = result.class_title(name), f"{highest}–{lowest}{chance}"
        for row, text in enumerate(words):
            place = QRectF(cell.left(), cell.top() + (0.1 + 0.92 * row) * line, cell.width(), line)
            ink = colours.on_accent if is_solid else colours.text
            write(painter, place, text, ink, Align.AlignHCenter)
        highest = lowest - 1
    if (mmse := result.mmse) is None:
        return
    y, unit = area.top() + 2.7 * line, line / 8
    left, right = x_of(mmse.high), x_of(mmse.low)
    fill(painter, QRectF(left, y - unit / 2, right - left, unit), colours.text)
    for end in (left, right):
        fill(painter, QRectF(end - unit / 2, y - 2 * unit, unit, 4 * unit), colours.text)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(colours.text))
    painter.drawEllipse(QPointF(x_of(mmse.estimate), y), 2.2 * unit, 2.2 * unit)
    if mmse.measured is not None:
        x, reach = x_of(mmse.measured), 3.2 * unit
        painter.setBrush(QColor(colours.cursor))
        corners = ((-reach, 0), (0, -reach), (reach, 0), (0, reach))
        painter.drawPolygon(QPolygonF([QPointF(x + across, y + up) for across, up in corners]))
