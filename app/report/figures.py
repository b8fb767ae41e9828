"""The report's pictures, drawn as vectors and real text around small images."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.ticker import MaxNLocator
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QPolygonF

from app.report.layout import ACCENT, FAINT, GREY, INK, SMALL, Block, Drawing, Style
from ml_core.arrays import Array, Floats, Mask
from ml_core.signals.pft import frequency_grid, pft

LEFT_MARGIN = 290  # shared, so that the time axes line up
RIGHT_MARGIN = 150
AXIS_HEIGHT = 76
TRACE_HEIGHT = 28
TALLEST_TRACES = 1000
FLAGGED = "#f6dfc0"
TICK = Style(21, colour=GREY)
_Align = Qt.AlignmentFlag


@dataclass(frozen=True)
class TimeAxis:
    count: int
    tr: float | None

    def across(self, plot: QRectF, volumes: Floats) -> Floats:
        return np.asarray(plot.left() + (volumes + 0.5) / self.count * plot.width())

    def paint(self, painter: QPainter, plot: QRectF) -> None:
        step = self.tr or 1.0
        for tick in _ticks(0, (self.count - 1) * step, 10):
            x = float(self.across(plot, np.array(tick / step)))
            _line(painter, [x, x], [plot.bottom(), plot.bottom() + 8], GREY)
            label(painter, f"{tick:g}", x, plot.bottom() + 24, TICK)
        title = "Time (s)" if self.tr else "Volume"
        label(painter, title, plot.center().x(), plot.bottom() + 58, SMALL)


def network_series(
    signals: Mapping[str, Floats], axis: TimeAxis, flagged: Mask | None, displacement: Floats | None
) -> Block:
    """The default mode regions' signals, each on its own scale, over the head's movement."""
    pitch = min(TRACE_HEIGHT, TALLEST_TRACES / len(signals))
    traces, names = pitch * len(signals), Style(min(TICK.size, int(pitch * 0.8)), colour=GREY)
    strip = 0 if displacement is None else 100

    def draw(painter: QPainter, area: QRectF) -> None:
        plot = _plot_area(area)
        x = axis.across(plot, np.arange(axis.count, dtype=float))
        width = plot.width() / axis.count
        for centre in [] if flagged is None else x[flagged]:
            band = QRectF(centre - width / 2, plot.top(), width, plot.height())
            painter.fillRect(band, QColor(FLAGGED))
        for row, (name, signal) in enumerate(signals.items()):
            middle = plot.top() + (row + 0.5) * pitch
            label(painter, name, plot.left() - 12, middle, names, _Align.AlignRight)
            _trace(painter, x, signal, middle, pitch, ACCENT if row % 2 else INK)
        if displacement is not None:
            _displacement(painter, plot.adjusted(0, traces + 20, 0, 0), x, displacement)
        _frame(painter, plot)
        axis.paint(painter, plot)

    return Drawing(traces + strip + AXIS_HEIGHT, draw)


def scalogram(signal: Floats, tr: float) -> Block:
    frequencies = frequency_grid(tr, 128)
    magnitude = np.abs(pft(_standardised(signal), tr, frequencies)[0])
    highest = float(magnitude.max())

    def draw(painter: QPainter, area: QRectF) -> None:
        plot = _plot_area(area)
        painter.drawImage(plot, _coloured(magnitude[::-1] / highest))
        half = frequencies[0] / 2
        for tick, y in _tick_heights(plot, half, frequencies[-1] + half, 6):
            _line(painter, [plot.left() - 8, plot.left()], [y, y], GREY)
            label(painter, f"{tick:.2f}", plot.left() - 14, y, TICK, _Align.AlignRight)
        _upright(painter, "Frequency (Hz)", plot.left() - 96, plot.center().y())
        TimeAxis(len(signal), tr).paint(painter, plot)

        bar = QRectF(plot.right() + 20, plot.top(), 24, plot.height())
        painter.drawImage(bar, _coloured(np.linspace(1, 0, 256)[:, None]))
        for tick, y in _tick_heights(bar, 0, highest, 4):
            label(painter, f"{tick:g}", bar.right() + 8, y, TICK, _Align.AlignLeft)
        _upright(painter, "Magnitude (SD·s)", bar.right() + 88, bar.center().y())

    return Drawing(300 + AXIS_HEIGHT, draw)


def bar(share: float, colour: str) -> Block:
    def draw(painter: QPainter, area: QRectF) -> None:
        track = area.adjusted(0, 7, 0, -5)
        painter.fillRect(track, QColor("#e6e9ee"))
        track.setWidth(track.width() * share)
        painter.fillRect(track, QColor(colour))

    return Drawing(28, draw)


def label(
    painter: QPainter,
    text: str,
    x: float,
    y: float,
    style: Style,
    side: Qt.AlignmentFlag = _Align.AlignHCenter,
) -> None:
    style.apply(painter)
    flags = side.value | _Align.AlignVCenter.value | Qt.TextFlag.TextDontClip.value
    painter.drawText(QRectF(x - 1, y - 1, 2, 2), flags, text)


def rgb_image(pixels: Array) -> QImage:
    """From bytes of row, column, channel; the first row is the top."""
    height, width, _ = pixels.shape
    data = pixels[..., :3].tobytes()
    return QImage(data, width, height, 3 * width, QImage.Format.Format_RGB888).copy()


def _coloured(shares: Floats) -> QImage:
    return rgb_image(np.asarray(colormaps["viridis"](shares, bytes=True)))


def _plot_area(area: QRectF) -> QRectF:
    return area.adjusted(LEFT_MARGIN, 0, -RIGHT_MARGIN, -AXIS_HEIGHT)


def _standardised(signal: Floats) -> Floats:
    return np.asarray((signal - signal.mean()) / signal.std())


def _trace(
    painter: QPainter, x: Floats, signal: Floats, middle: float, pitch: float, colour: str
) -> None:
    if not signal.std() > 0:
        label(painter, "no signal", x[0] + 12, middle, TICK, _Align.AlignLeft)
        return
    shape = _standardised(signal)
    _line(painter, x, middle - shape / np.abs(shape).max() * pitch * 0.55, colour)


def _displacement(painter: QPainter, strip: QRectF, x: Floats, displacement: Floats) -> None:
    top = max(0.5, float(np.ceil(displacement.max() * 2) / 2))
    _line(painter, [strip.left(), strip.right()], [strip.top(), strip.top()], FAINT)
    _line(painter, x, strip.bottom() - displacement / top * strip.height(), "#9a4a00")
    label(painter, "Head motion", strip.left() - 12, strip.center().y(), TICK, _Align.AlignRight)
    label(painter, f"{top:g} mm", strip.right() + 10, strip.top(), TICK, _Align.AlignLeft)
    label(painter, "0", strip.right() + 10, strip.bottom(), TICK, _Align.AlignLeft)


def _ticks(low: float, high: float, count: int) -> list[float]:
    ticks = MaxNLocator(count, steps=[1, 2, 5, 10]).tick_values(low, high)
    return [float(tick) for tick in ticks if low <= tick <= high]


def _tick_heights(plot: QRectF, low: float, high: float, count: int) -> list[tuple[float, float]]:
    scale = plot.height() / (high - low)
    return [(tick, plot.bottom() - (tick - low) * scale) for tick in _ticks(low, high, count + 1)]


def _line(
    painter: QPainter, x: Floats | Sequence[float], y: Floats | Sequence[float], colour: str
) -> None:
    painter.setPen(QPen(QColor(colour), 1.8))
    painter.drawPolyline(QPolygonF([QPointF(*point) for point in zip(x, y, strict=True)]))


def _frame(painter: QPainter, plot: QRectF) -> None:
    painter.setPen(QPen(QColor(FAINT), 2))
    painter.drawRect(plot)


def _upright(painter: QPainter, text: str, x: float, y: float) -> None:
    painter.save()
    painter.translate(x, y)
    painter.rotate(-90)
    label(painter, text, 0, 0, SMALL)
    painter.restore()
