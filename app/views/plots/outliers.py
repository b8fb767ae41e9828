"""A strip of dots for each quality measure of the study. A click opens the run."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QToolTip

from app import theme
from app.state.study.state import StudyState
from app.views.base import Columns, View
from app.views.drawing import Align, short_number
from ml_core.arrays import Floats, Mask
from ml_core.cohort.outliers import Spread

EMPTY = "Choose Run on all to measure the quality of every run."
MARGIN = 10
REACH = 8  # pixels from a dot within which a click takes it
TALLEST_STRIP = 130
GOLDEN_RATIO = 0.618034  # spreads the dots evenly, and the same way each time


@dataclass(frozen=True, eq=False)
class Strip:
    spread: Spread
    area: QRectF  # of the dots

    @property
    def limits(self) -> tuple[float, float]:
        return float(np.nanmin(self.spread.values)), float(np.nanmax(self.spread.values))

    def across(self, values: Floats) -> Floats:
        low, high = self.limits
        shares = (values - low) / (high - low) if high > low else values * 0 + 0.5
        return self.area.left() + shares * self.area.width()

    def places(self) -> Floats:
        """Each run's x and y; x is NaN where it has no value."""
        jitter = (0.5 + np.arange(len(self.spread.values)) * GOLDEN_RATIO) % 1
        y = self.area.top() + jitter * self.area.height()
        return np.column_stack([self.across(self.spread.values), y])


class OutliersView(View):
    def __init__(self, state: StudyState) -> None:
        super().__init__(state.session, "Study quality")
        self._state = state
        self.setFont(theme.small_font())
        for signal in (state.replaced, state.measured, state.cursor.changed):
            signal.connect(self.invalidate)

    def redraw(self) -> None:
        self.update()

    def numbers(self) -> Columns:
        if not self._state.spreads:
            return {}
        names = {"run": [run.name for run in self._state.runs]}
        return {**names, **{s.measure.field: s.values for s in self._state.spreads}}

    def strips(self) -> list[Strip]:
        spreads, line = self._state.spreads, self.fontMetrics().height()
        height = min(TALLEST_STRIP, self.height() / max(1, len(spreads)))
        dots = QRectF(MARGIN, line + 5, self.width() - 2 * MARGIN, max(2, height - 2 * line - 11))
        return [Strip(spread, dots.translated(0, i * height)) for i, spread in enumerate(spreads)]

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.colours().plot))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for strip in self.strips():
                self._paint_labels(painter, strip)
                self._paint_dots(painter, strip)
            if not self._state.spreads:
                painter.setPen(QColor(theme.colours().muted))
                painter.drawText(self.rect(), Align.AlignCenter | Qt.TextFlag.TextWordWrap, EMPTY)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if found := self._nearest(event.position()):
            self._state.cursor.go_to(found[1])

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (found := self._nearest(QPointF(event.pos()))):
            spread, index = found
            text = f"{self._state.runs[index].name}: {short_number(spread.values[index])}"
            QToolTip.showText(event.globalPos(), theme.plain_tip(text), self)
            return True
        return super().event(event)

    def _nearest(self, point: QPointF) -> tuple[Spread, int] | None:
        for strip in self.strips():
            distances = np.linalg.norm(strip.places() - (point.x(), point.y()), axis=1)
            if np.nanmin(distances) <= REACH:
                return strip.spread, int(np.nanargmin(distances))
        return None

    def _paint_labels(self, painter: QPainter, strip: Strip) -> None:
        colours, line = theme.colours(), self.fontMetrics().height()
        frame = strip.area.adjusted(4 - MARGIN, -line - 4, MARGIN - 4, line + 3)
        painter.setPen(QColor(colours.text))
        painter.drawText(frame, Align.AlignTop, strip.spread.measure.title)
        if count := int(strip.spread.outliers.sum()):
            painter.setPen(QColor(colours.caution))
            text = f"◆ {count:,} outlier{'s' * (count != 1)}"
            painter.drawText(frame, Align.AlignBottom | Align.AlignHCenter, text)
        painter.setPen(QColor(colours.muted))
        values = strip.spread.values
        if (known := int(np.isfinite(values).sum())) < len(values):
            text = f"{known:,} of {len(values):,} runs"
            painter.drawText(frame, Align.AlignTop | Align.AlignRight, text)
        for value, side in zip(strip.limits, (Align.AlignLeft, Align.AlignRight), strict=True):
            painter.drawText(frame, Align.AlignBottom | side, short_number(value))

    def _paint_dots(self, painter: QPainter, strip: Strip) -> None:
        colours, area, places = theme.colours(), strip.area, strip.places()
        known = np.isfinite(places[:, 0])
        painter.fillRect(area.adjusted(-4, -3, 4, 3), QColor(colours.surface))
        ordinary = QColor(colours.accent)
        ordinary.setAlphaF(max(0.3, min(1.0, 60 / known.sum())))
        _dots(painter, places, known & ~strip.spread.outliers, QPen(ordinary, 3))
        low, middle, high = strip.across(np.array(strip.spread.quartiles))
        painter.setPen(QColor(colours.text))
        painter.drawRect(QRectF(low, area.top() - 2, high - low, area.height() + 4))
        painter.drawLine(QPointF(middle, area.top() - 2), QPointF(middle, area.bottom() + 2))
        painter.save()
        painter.rotate(45)  # turns square dots into diamonds
        turned = places @ np.array([[1, -1], [1, 1]]) / np.sqrt(2)
        _dots(painter, turned, strip.spread.outliers, QPen(QColor(colours.caution), 4.5))
        painter.restore()
        current = self._state.cursor.current
        if current is not None and known[current]:
            painter.setPen(QPen(QColor(colours.text), 2))
            painter.drawEllipse(QPointF(*places[current]), 5, 5)


def _dots(painter: QPainter, places: Floats, chosen: Mask, pen: QPen) -> None:
    painter.setPen(pen)
    distinct = np.unique(places[chosen].round(), axis=0).tolist()
    painter.drawPoints(QPolygonF([QPointF(x, y) for x, y in distinct]))
