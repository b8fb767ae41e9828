"""A volume among the norms, painted alike for the window and the report. Needs no widget."""

import math
from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QPen, QPolygonF

from app.theme import Colours
from app.views.drawing import Align
from app.views.figure import write
from ml_core.anatomy import summary
from ml_core.anatomy.structures import HIPPOCAMPUS, LATERAL_VENTRICLES, OCCUPANCY, WHOLE_BRAIN
from ml_core.anatomy.volumetry import CURVES, USUAL, AgeCurves, Anatomy, Volume
from ml_core.arrays import Floats, Mask

_CHARTED = (HIPPOCAMPUS, LATERAL_VENTRICLES, OCCUPANCY, WHOLE_BRAIN)
_YEARS_SHOWN = 46
_MOST_TICKS = 6

Place = Callable[[float, float], QPointF]


def charted(anatomy: Anatomy) -> list[str]:
    """The structures whose curves matter most, in that order."""
    keys = (structure.key for structure in _CHARTED)
    return [key for key in keys if key in anatomy.volumes and anatomy.volumes[key].norm]


def mark_colour(volume: Volume, colours: Colours) -> str:
    return colours.bad if volume.suggests_atrophy else colours.text


def draw_percentile(painter: QPainter, area: QRectF, volume: Volume, colours: Colours) -> None:
    """A track from 0 to 100, shaded where usual, with the person and their measurement's error."""
    if volume.percentile is None:
        return
    radius, y = area.height() * 0.19, area.center().y()

    def x_of(percentile: float) -> float:
        return area.left() + radius + (area.width() - 2 * radius) * percentile / 100

    def span(low: float, high: float, half: float, colour: QColor) -> None:
        painter.fillRect(QRectF(x_of(low), y - half, x_of(high) - x_of(low), 2 * half), colour)

    span(0, 100, radius * 0.8, _faded(colours.muted, 0.18))
    span(*USUAL, radius * 0.8, _faded(colours.accent, 0.28))
    ink = QColor(mark_colour(volume, colours))
    if interval := volume.percentile_interval:
        span(*interval, radius * 0.2, ink)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(ink)
    painter.drawEllipse(QPointF(x_of(volume.percentile), y), radius, radius)


def draw_age_curves(
    painter: QPainter, area: QRectF, anatomy: Anatomy, key: str, colours: Colours
) -> None:
    """Sized by the painter's font."""
    volume, curves = anatomy.volumes[key], anatomy.age_curves(key)
    line = painter.fontMetrics().height()
    _draw_title(painter, QRectF(area.left(), area.top(), area.width(), 1.3 * line), volume, colours)
    frame = area.adjusted(2.3 * line, 1.6 * line, -2.3 * line, -1.4 * line)
    if curves is None:
        write(painter, frame, "No norm for these measures", colours.muted, Align.AlignHCenter)
        return
    shown = _ages_shown(curves)
    ages, values = curves.ages[shown], curves.values[:, shown]
    own = [value for _, value, _ in curves.visits] + list(volume.interval or ())
    low, high = min([values.min(), *own]), max([values.max(), *own])
    low, high = max(low - 0.07 * (high - low), 0), high + 0.07 * (high - low)
    first, last = ages[0], max([ages[-1], *(age + 1 for age, *_ in curves.visits)])

    def place(age: float, value: float) -> QPointF:
        across, up = (age - first) / (last - first), (value - low) / (high - low)
        return QPointF(frame.left() + across * frame.width(), frame.bottom() - up * frame.height())

    for tick in _ticks(low, high):
        y = place(first, tick).y()
        painter.setPen(QPen(_faded(colours.muted, 0.2), line / 16))
        painter.drawLine(QPointF(frame.left(), y), QPointF(frame.right(), y))
        label = QRectF(area.left(), y - line / 2, 2 * line, line)
        write(painter, label, f"{tick:g}", colours.muted, Align.AlignRight)
    for age in range(10 * math.ceil(first / 10), int(last), 10):
        label = QRectF(place(age, low).x() - line, frame.bottom() + line / 5, 2 * line, line)
        write(painter, label, str(age), colours.muted, Align.AlignHCenter)
    unit = QRectF(frame.right(), frame.bottom() + line / 5, 2.3 * line, line)
    write(painter, unit, "age", colours.muted, Align.AlignRight)
    _draw_norms(painter, place, ages, values, colours)
    _draw_person(painter, place, volume, curves, colours)


def _draw_title(painter: QPainter, row: QRectF, volume: Volume, colours: Colours) -> None:
    if volume.percentile is not None:
        rank = f"percentile {summary.whole_percentile(volume.percentile)}"
        write(painter, row, rank, mark_colour(volume, colours), Align.AlignRight)
        row = row.adjusted(0, 0, -painter.fontMetrics().horizontalAdvance(f" {rank}"), 0)
    painter.save()
    font = QFont(painter.font())
    font.setBold(True)
    painter.setFont(font)
    title = volume.structure.title + ("" if volume.structure.is_ratio else ", mL")
    write(painter, row, title, colours.text)
    painter.restore()


def _draw_norms(
    painter: QPainter, place: Place, ages: Floats, values: Floats, colours: Colours
) -> None:
    line = painter.fontMetrics().height()
    paths = [list(map(place, ages.tolist(), row.tolist())) for row in values]
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(_faded(colours.accent, 0.15))
    for lower, upper in ((0, -1), (1, -2)):
        painter.drawPolygon(QPolygonF([*paths[lower], *reversed(paths[upper])]))
    for index in (0, len(CURVES) // 2, -1):
        is_median = CURVES[index] == 50
        painter.setPen(QPen(_faded(colours.accent, 1 if is_median else 0.55), line / 12))
        painter.drawPolyline(QPolygonF(paths[index]))
        end = paths[index][-1]
        label = QRectF(end.x() + line / 5, end.y() - line / 2, 2.2 * line, line)
        write(painter, label, f"{CURVES[index]}th", colours.muted)


def _draw_person(
    painter: QPainter, place: Place, volume: Volume, curves: AgeCurves, colours: Colours
) -> None:
    line, ink = painter.fontMetrics().height(), QColor(mark_colour(volume, colours))
    painter.setPen(QPen(ink, line / 10))
    painter.drawPolyline(QPolygonF([place(age, value) for age, value, _ in curves.visits]))
    for age, value, is_open in sorted(curves.visits, key=lambda visit: visit[2]):
        if is_open and volume.interval:
            painter.drawLine(*(place(age, end) for end in volume.interval))
        painter.setBrush(ink if is_open else QColor(colours.plot))
        radius = line * (0.26 if is_open else 0.18)
        painter.drawEllipse(place(age, value), radius, radius)


def _ages_shown(curves: AgeCurves) -> Mask:
    """The decades around the person's visits, or all of adult life."""
    ages = curves.ages
    if not curves.visits:
        return np.ones(len(ages), bool)
    own = [age for age, *_ in curves.visits]
    start = np.clip(np.mean(own) - _YEARS_SHOWN / 2, ages[0], ages[-1] - _YEARS_SHOWN)
    return np.asarray(
        (ages >= min(start, min(own) - 3)) & (ages <= max(start + _YEARS_SHOWN, max(own) + 3))
    )


def _ticks(low: float, high: float) -> list[float]:
    power = 10 ** math.floor(math.log10((high - low) / _MOST_TICKS))
    step = next(n * power for n in (1, 2, 5, 10) if (high - low) / (n * power) <= _MOST_TICKS)
    return [round(n * step, 6) for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _faded(colour: str, opacity: float) -> QColor:
    faded = QColor(colour)
    faded.setAlphaF(opacity)
    return faded
