"""A layer's values, with handles for the ends of its colour map and of its threshold."""

import math

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPen

from app import theme
from app.state.layers import Image, Layer, Levels
from app.views.drawing import Align, apply_colour_map, picture, short_number
from app.views.figure import Figure, fill, write

BINS = 80
INSET = 6
STRIP_HEIGHT = 9


class Histogram(Figure):
    """A drag on the counts moves the threshold, and one on the colours below moves the range."""

    moved = Signal(str, object)  # "levels" or "threshold", and its new ends

    def __init__(self) -> None:
        super().__init__(5.5, "Histogram of the layer’s values")
        self.setToolTip("Drag the triangles for the range, and the dashed lines for the threshold")
        self._layer: Layer | None = None
        self._counted: Image | None = None
        self._span: Levels = (0.0, 1.0)
        self._heights = np.zeros(BINS)
        self._held: tuple[str, int] | None = None

    def show_layer(self, layer: Layer | None) -> None:
        self._layer = layer
        if layer is None:
            self._counted = None
        elif self._held is None:
            self._count(layer)
        self.update()

    def x_of(self, value: float) -> float:
        share = np.interp(value, self._span, (0, 1))
        return float(self._counts_area.left() + share * self._counts_area.width())

    def draw(self, painter: QPainter) -> None:
        if (layer := self._layer) is None:
            return
        colours, area = theme.colours(), self._counts_area
        fill(painter, area, colours.plot)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        width = area.width() / BINS
        for n, height in enumerate((self._heights * area.height()).tolist()):
            bar = QRectF(area.left() + n * width, area.bottom() - height, width, height)
            fill(painter, bar, colours.muted)
        values = np.linspace(*self._span, 256)
        if threshold := layer.shown_threshold:
            low, high = map(self.x_of, threshold)
            veil = QRectF(low, area.top(), high - low, area.height())
            fill(painter, veil, "#b0" + colours.window[1:])
            painter.setPen(QPen(QColor(colours.cursor), 1, Qt.PenStyle.DashLine))
            for x in (low, high):
                painter.drawLine(QPointF(x, area.top()), QPointF(x, area.bottom()))
        strip = QRectF(area.left(), area.bottom() + 1, area.width(), STRIP_HEIGHT)
        if layer.style == "fill":
            shades = layer.drawn_values(values)[:, None]
            rgba = apply_colour_map(shades, layer.shown_levels, layer.colour_map)
            painter.drawImage(strip, picture(rgba))
            self._draw_handles(painter, layer.shown_levels, strip.bottom())
        row = QRectF(area.left(), self.height() - self.line_height, area.width(), self.line_height)
        for end, side in zip(self._span, (Align.AlignLeft, Align.AlignRight), strict=True):
            write(painter, row, short_number(end), colours.muted, side)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (layer := self._layer) is None:
            return
        on_counts = event.position().y() < self._counts_area.bottom() or layer.style == "outline"
        name = "threshold" if on_counts else "levels"
        low, high = map(self.x_of, self._ends(layer, name))
        self._held = name, int(event.position().x() >= (low + high) / 2)
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._layer is None or self._held is None:
            return
        (name, end), area = self._held, self._counts_area
        ends = list(self._ends(self._layer, name))
        value = float(np.interp(event.position().x(), (area.left(), area.right()), self._span))
        ends[end] = float(f"{value:.4g}")
        if ends[0] < ends[1]:
            self.moved.emit(name, tuple(ends))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._held = None

    @property
    def _counts_area(self) -> QRectF:
        below = self.line_height + STRIP_HEIGHT + 8
        return QRectF(self.rect()).adjusted(INSET, 0, -INSET, -below)

    def _ends(self, layer: Layer, name: str) -> Levels:
        if name == "levels":
            return layer.shown_levels
        return layer.shown_threshold or (-math.inf, self._span[0])

    def _count(self, layer: Layer) -> None:
        sample, (low, high) = layer.image.sample, layer.shown_levels
        span = float(sample.min(initial=low)), float(sample.max(initial=high))
        if layer.image is not self._counted or span != self._span:
            self._counted, self._span = layer.image, span
            counts = np.log1p(np.histogram(sample.astype(float), BINS, span)[0])
            self._heights = counts / (counts.max() or 1)

    def _draw_handles(self, painter: QPainter, levels: Levels, top: float) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(theme.colours().accent))
        for x in map(self.x_of, levels):
            corners = (x, top - 2), (x - 6, top + 7), (x + 6, top + 7)
            painter.drawPolygon([QPointF(*corner) for corner in corners])
