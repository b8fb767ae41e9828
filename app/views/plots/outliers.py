"""A strip of dots for each check of the study, with its limits. A click opens the run."""

import math
from dataclasses import dataclass, replace

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt
from PySide6.QtGui import (
    QColor,
    QHelpEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QPolygonF,
    QResizeEvent,
)
from PySide6.QtWidgets import QToolTip

from app import theme
from app.marks import MARKS
from app.state.study.state import StudyState
from app.views.base import Columns, View
from app.views.drawing import Align, draw_message, short_number
from ml_core.arrays import Floats, Mask
from ml_core.cohort.outliers import NO_GROUP, Spread, motion_by_group

MARGIN = 10
REACH = 8  # pixels from a dot within which a click takes it
GOLDEN_RATIO = 0.618034  # spreads the dots evenly, and the same way each time


@dataclass(frozen=True, eq=False)
class Strip:
    spread: Spread
    area: QRectF  # of the dots
    shared_extent: tuple[float, float] | None = None  # for strips that are compared

    @property
    def extent(self) -> tuple[float, float]:
        """The values, and a limit that is no further from them than they are from each other."""
        if self.shared_extent:
            return self.shared_extent
        low, high = float(np.nanmin(self.spread.values)), float(np.nanmax(self.spread.values))
        limits = (self.spread.limits.caution, self.spread.limits.fail)
        near = [x for x in limits if x is not None and 2 * low - high <= x <= 2 * high - low]
        return min([low, *near]), max([high, *near])

    def across(self, values: Floats) -> Floats:
        low, high = self.extent
        shares = (values - low) / (high - low) if high > low else values * 0 + 0.5
        return self.area.left() + shares * self.area.width()

    def places(self) -> Floats:
        """Return each run's x and y; x is NaN where it has no value."""
        jitter = (0.5 + np.arange(len(self.spread.values)) * GOLDEN_RATIO) % 1
        y = self.area.top() + jitter * self.area.height()
        return np.column_stack([self.across(self.spread.values), y])


class OutliersView(View):
    empty = "Choose Check the study to measure the quality of every run."
    dots_height = 30
    least_width = 300  # of a strip, before another column of them fits

    def __init__(self, state: StudyState, title: str = "Study quality") -> None:
        super().__init__(state.session, title)
        self._state = state
        self.setFont(theme.small_font())
        for signal in (state.replaced, state.measured, state.cursor.changed):
            signal.connect(self.invalidate)

    @property
    def spreads(self) -> list[Spread]:
        return self._state.spreads

    def redraw(self) -> None:
        bottoms = (strip.area.bottom() for strip in self.strips())
        self.setMinimumHeight(math.ceil(max(bottoms, default=0)) + self.fontMetrics().height() + 6)
        self.update()

    def numbers(self) -> Columns:
        if not self.spreads:
            return {}
        names = {"run": list(map(self._state.name, range(len(self._state.runs))))}
        return {**names, **{spread.id: spread.values for spread in self.spreads}}

    def strips(self) -> list[Strip]:
        line, columns = self.fontMetrics().height(), max(1, self.width() // self.least_width)
        width, height = self.width() / columns, self.dots_height + 2 * line + 14
        dots = QRectF(MARGIN, line + 8, width - 2 * MARGIN, self.dots_height)
        return [
            Strip(spread, dots.translated(i % columns * width, i // columns * height))
            for i, spread in enumerate(self.spreads)
        ]

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.invalidate()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            draw_message(painter, self.rect(), "" if self.spreads else self.empty)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for strip in self.strips():
                if self._frame(strip).adjusted(-4, -4, 4, 4).intersects(QRectF(event.rect())):
                    self._paint_labels(painter, strip)
                    self._paint_dots(painter, strip)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if found := self._nearest(event.position()):
            self._state.cursor.go_to(found[1])

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (found := self._nearest(QPointF(event.pos()))):
            spread, index = found
            text = f"{self._state.name(index)}: {short_number(spread.values[index])}"
            QToolTip.showText(event.globalPos(), theme.plain_tip(text), self)
            return True
        return super().event(event)

    def _frame(self, strip: Strip) -> QRectF:
        line = self.fontMetrics().height()
        return strip.area.adjusted(4 - MARGIN, -line - 4, MARGIN - 4, line + 3)

    def _nearest(self, point: QPointF) -> tuple[Spread, int] | None:
        for strip in (each for each in self.strips() if self._frame(each).contains(point)):
            distances = np.linalg.norm(strip.places() - (point.x(), point.y()), axis=1)
            if np.nanmin(distances) <= REACH:
                return strip.spread, int(np.nanargmin(distances))
        return None

    def _paint_labels(self, painter: QPainter, strip: Strip) -> None:
        colours, frame, spread = theme.colours(), self._frame(strip), strip.spread
        painter.setPen(QColor(colours.text))
        painter.drawText(frame, Align.AlignTop, spread.title)
        right = frame.right()
        for sign, runs, colour in (
            ("◆", spread.outliers, colours.text),
            (MARKS["caution"].sign, spread.cautioned, colours.caution),
            (MARKS["fail"].sign, spread.failed, colours.bad),
        ):
            if count := int(runs.sum()):
                painter.setPen(QColor(colour))
                place = QRectF(frame.topLeft(), QPointF(right, frame.bottom()))
                painter.drawText(place, Align.AlignRight, text := f"{sign} {count:,}")
                right -= self.fontMetrics().horizontalAdvance(text) + 7
        painter.setPen(QColor(colours.muted))
        known, total = int(np.isfinite(spread.values).sum()), len(spread.values)
        middle = [f"{known:,} of {total:,} runs"] if known < total else []
        low, high = strip.extent
        if low == high:
            middle.insert(0, short_number(low) + (" in every run" if known == total else " in"))
        else:
            for value, side in ((low, Align.AlignLeft), (high, Align.AlignRight)):
                painter.drawText(frame, Align.AlignBottom | side, short_number(value))
        painter.drawText(frame, Align.AlignBottom | Align.AlignHCenter, " ".join(middle))

    def _paint_dots(self, painter: QPainter, strip: Strip) -> None:
        colours, spread, area, places = theme.colours(), strip.spread, strip.area, strip.places()
        known, (low, high) = np.isfinite(places[:, 0]), strip.extent
        painter.fillRect(area.adjusted(-4, -3, 4, 3), QColor(colours.window))
        ordinary = QColor(colours.accent)
        ordinary.setAlphaF(max(0.3, min(1.0, 60 / known.sum())))
        size = 4 if known.sum() < 40 else 3
        for runs, colour, limit in (
            (known & ~spread.cautioned & ~spread.failed, ordinary, None),
            (spread.cautioned, QColor(colours.caution), spread.limits.caution),
            (spread.failed, QColor(colours.bad), spread.limits.fail),
        ):
            if limit is not None and low <= limit <= high and low < high:
                painter.setPen(QPen(colour, 1, Qt.PenStyle.DashLine))
                _upright(painter, area, float(strip.across(np.array(limit))))
            _dots(painter, places, runs & ~spread.outliers, QPen(colour, size))
            painter.save()
            painter.rotate(45)  # turns square dots into diamonds
            turned = places @ np.array([[1, -1], [1, 1]]) / np.sqrt(2)
            _dots(painter, turned, runs & spread.outliers, QPen(QColor(colour.rgb()), size + 2))
            painter.restore()
        first, median, third = strip.across(np.array(spread.quartiles))
        painter.setPen(QColor(colours.muted))
        painter.drawRect(QRectF(first, area.top() - 2, third - first, area.height() + 4))
        _upright(painter, area, median)
        current = self._state.cursor.current
        if current is not None and known[current]:
            painter.setPen(QPen(QColor(colours.text), 2))
            painter.drawEllipse(QPointF(*places[current]), 5, 5)


class MotionByGroupView(OutliersView):
    """The included runs' head motion, in a strip for each group, all on one scale."""

    empty = "No included run has a known head motion."
    dots_height, least_width = 90, 10_000

    def __init__(self, state: StudyState) -> None:
        super().__init__(state, "Head motion by group")
        self._spreads: list[Spread] = []
        for signal in (state.compared, state.session.preferences.blind.changed):
            signal.connect(self.invalidate)

    @property
    def spreads(self) -> list[Spread]:
        return self._spreads

    def redraw(self) -> None:
        state = self._state
        motion = [
            outcome.measures.mean_fd if state.is_included(index) else None
            for index, outcome in enumerate(state.outcomes)
        ]
        groups = [run.group or NO_GROUP for run in state.runs]
        if self.session.preferences.blind.value or set(groups) == {NO_GROUP}:
            groups = ["Everyone"] * len(groups)
        self._spreads = motion_by_group(motion, groups, state.limits)
        super().redraw()

    def strips(self) -> list[Strip]:
        most = max((float(np.nanmax(each.values)) for each in self.spreads), default=0)
        return [replace(each, shared_extent=(0, most)) for each in super().strips()]


def _upright(painter: QPainter, area: QRectF, x: float) -> None:
    painter.drawLine(QPointF(x, area.top() - 2), QPointF(x, area.bottom() + 2))


def _dots(painter: QPainter, places: Floats, chosen: Mask, pen: QPen) -> None:
    painter.setPen(pen)
    distinct = np.unique(places[chosen].round(), axis=0).tolist()
    painter.drawPoints(QPolygonF([QPointF(x, y) for x, y in distinct]))
