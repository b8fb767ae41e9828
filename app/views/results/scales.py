"""Pictures that place one person on a scale: class shares, severity bands, other people."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QPainter, QPen

from app import theme
from app.views.drawing import Align
from app.views.figure import Figure, class_colour, fill, write, write_around
from ml_core.arrays import Floats
from ml_core.models import summary
from ml_core.models.result import Result

MARK_RADIUS = 7


def draw_mark(painter: QPainter, x: float, y: float, interval: tuple[float, float] | None) -> None:
    """Draw the person's dot on a scale, inside a band between the ends of its interval."""
    colours = theme.colours()
    if interval:
        band = QColor(colours.text)
        band.setAlphaF(0.25)
        painter.setPen(QPen(QColor(colours.text), 1))
        painter.setBrush(band)
        outline = QRectF(interval[0], y - MARK_RADIUS, interval[1] - interval[0], 2 * MARK_RADIUS)
        painter.drawRoundedRect(outline, 3, 3)
    painter.setPen(QPen(QColor(colours.surface), 2))
    painter.setBrush(QColor(colours.text))
    painter.drawEllipse(QPointF(x, y), MARK_RADIUS, MARK_RADIUS)


class PlaceScale(Figure):
    """A scale from one group to the other: the hatched zone, the person, and their repeat band."""

    def __init__(self) -> None:
        super().__init__(3, "")
        self._result: Result | None = None

    def show_result(self, result: Result | None) -> None:
        self._result = result
        self.setVisible(result is not None)
        self.setAccessibleName(summary.probabilities_line(result) if result else "")
        self.update()

    def x_of(self, share: float) -> float:
        return MARK_RADIUS + share * (self.width() - 2 * MARK_RADIUS)

    def draw(self, painter: QPainter) -> None:
        result, colours, line = self._result, theme.colours(), self.line_height
        if result is None or result.probability is None:
            return
        low, high = (result.zone.low, result.zone.high) if result.zone else (0, 1)
        middle = 1.5 * line
        for start, end, colour in ((0, low, class_colour(0)), (high, 1, class_colour(1))):
            fill(painter, self._span(start, end, middle, 4), colour)
        fill(painter, self._span(low, high, middle, 10), colours.raised)
        fill(painter, self._span(low, high, middle, 10), colours.muted, hatched=True)
        dot, repeat = self.x_of(result.probability), result.repeat_interval
        draw_mark(painter, dot, middle, repeat and (self.x_of(repeat[0]), self.x_of(repeat[1])))
        row = QRectF(0, 0, self.width(), line)
        unaffected, affected = summary.group_names(result)
        write(painter, row, unaffected, class_colour(0))
        write(painter, row, affected, class_colour(1), Align.AlignRight)
        under = row.translated(0, 2 * line)
        write_around(painter, under, dot, summary.share_line(result), colours.text)

    def _span(self, start: float, end: float, middle: float, height: float) -> QRectF:
        left = self.x_of(start)
        return QRectF(left, middle - height / 2, self.x_of(end) - left, height)


@dataclass(frozen=True, eq=False)
class Group:
    title: str
    quantiles: Floats  # at 5, 25, 50, 75 and 95%


class AmongOthers(Figure):
    """A box with whiskers for each group, crossed by a line at this person's value."""

    def __init__(self, value: float, groups: list[Group], ends: tuple[str, str]) -> None:
        super().__init__(2 + 1.7 * len(groups), f"This person among {len(groups)} groups")
        self._value, self._groups, self._ends = value, groups, ends
        everything = np.concatenate([[value], *(group.quantiles for group in groups)])
        self._range = everything.min(), everything.max()

    def x_of(self, value: float) -> float:
        return float(np.interp(value, self._range, (3, self.width() - 3)))

    def draw(self, painter: QPainter) -> None:
        colours, line = theme.colours(), self.line_height
        row = QRectF(0, 0, self.width(), line)
        person = self.x_of(self._value)
        write_around(painter, row, person, "This person", colours.text)
        for index, group in enumerate(self._groups):
            top = line * (1 + 1.7 * index)
            low, first, median, third, high = map(self.x_of, group.quantiles)
            colour, middle = class_colour(index), top + 1.3 * line
            fill(painter, QRectF(low, middle - 0.75, high - low, 1.5), colour)
            fill(painter, QRectF(first, middle - 4, third - first, 8), colour)
            fill(painter, QRectF(median - 1, middle - 4, 2, 8), colours.window)
            clear_side = Align.AlignRight if person < self.width() / 2 else Align.AlignLeft
            write(painter, row.translated(0, top), group.title, colour, clear_side)
        bottom = self.height() - line
        fill(painter, QRectF(person - 1, line, 2, bottom - line), colours.text)
        write(painter, row.translated(0, bottom), f"← {self._ends[0]}", colours.muted)
        write(
            painter,
            row.translated(0, bottom),
            f"{self._ends[1]} →",
            colours.muted,
            Align.AlignRight,
        )


def class_groups(reference_scores: Mapping[str, Floats]) -> list[Group]:
    """Make a group from each class's percentiles 1 to 99, which are given by its title."""
    return [
        Group(title, np.asarray(scores)[[4, 24, 49, 74, 94]])
        for title, scores in reference_scores.items()
    ]
