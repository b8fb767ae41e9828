"""Draws a chart with pyqtgraph, which gives it axes, ticks, zoom and panning."""

from itertools import pairwise
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QWheelEvent

from app import theme
from app.views.drawing import Align, apply_colour_map, draw_colour_bar, draw_message, short_number
from app.views.plots.chart import Chart, Lane, Line, Range
from app.views.plots.time_marks import (
    LEFT_MARGIN,
    RIGHT_MARGIN,
    cursor_strip,
    draw_cursor,
    shade_flagged,
    x_of_volume,
)

AXIS_HEIGHT = 18
PADDING = 4
NUMBERS_WIDTH = 40  # of the left margin
LEAST_TICK_GAP = 10.4
RING_RADIUS = 7
UNCLIPPED = Align.AlignVCenter | Qt.TextFlag.TextDontClip


class Axis(pg.AxisItem):  # type: ignore[misc]
    def __init__(self, side: str) -> None:
        super().__init__(side)
        self.setStyle(tickFont=theme.small_font(), tickLength=3, maxTickLevel=1, maxTextLevel=1)
        self.enableAutoSIPrefix(False)
        self._look: object = None

    def restyle(self, colours: theme.Colours, names: list[tuple[float, str]] | None = None) -> None:
        """Do nothing if nothing changed, since pyqtgraph would lay the labels out again."""
        if self._look != (colours, names):
            self._look = colours, names
            self.setPen(colours.border)
            self.setTextPen(colours.muted)
            self.setTicks(None if names is None else [names])
            self.setStyle(hideOverlappingLabels=3 if names is None else False)

    def place(self, area: QRectF) -> None:
        if area != self.geometry():
            self.setWidth(area.width())
            self.setHeight(area.height())
            self.setGeometry(area)

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        return [text.replace("-", "−") for text in super().tickStrings(values, scale, spacing)]

    def generateDrawSpecs(self, painter: QPainter) -> Any:
        """Keep labels out of the next lane, and leave out any that would lie on an earlier one."""
        specs = super().generateDrawSpecs(painter)
        if specs is None or self.orientation != "left":
            return specs
        kept: list[Any] = []
        top, bottom = LEAST_TICK_GAP / 2, self.height() - LEAST_TICK_GAP / 2
        for spec in specs[2]:
            middle = spec[0].center().y()
            spec[0].translate(0, min(max(middle, top), bottom) - middle)
            if all(abs(spec[0].top() - other[0].top()) >= LEAST_TICK_GAP for other in kept):
                kept.append(spec)
        return *specs[:2], kept


class Plot(pg.GraphicsView):  # type: ignore[misc]
    """A chart, or a message in its place.

    The scene is painted once into a picture, so that moving the cursor only copies pixels.
    """

    pointed = Signal(int)  # the index of x under a left press or drag
    pressed = Signal(int, float)  # and the height, for a press in a lane or on its labels
    zoomed = Signal(object)  # the span that the mouse asks for

    def __init__(
        self, margins: tuple[int, int] = (LEFT_MARGIN, RIGHT_MARGIN), *, zooms: bool = False
    ) -> None:
        super().__init__(background=None)
        self.chart: Chart | None = None
        self.message = ""
        self.has_x_axis = True
        self.boxes: list[Any] = []  # a ViewBox for each lane
        self.reading = theme.plain_label(role="reading")
        self._margins, self._zooms, self._colours = margins, zooms, theme.colours()
        self._x_axis, self._y_axes = Axis("bottom"), list[Axis]()
        self._span: Range = 0.0, 1.0  # the shares of x between which it is on show
        self._volume: int | None = None
        self._picture: QImage | None = None
        self.reading.setParent(self)
        self.reading.setFont(theme.small_font())
        self.reading.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.reading.hide()
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAcceptDrops(False)
        self.setMinimumSize(1, 1)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.addItem(self._x_axis)

    def sizeHint(self) -> QSize:
        return QSize(1, 1)

    def show_message(self, text: str) -> None:
        self.chart, self.message = None, text
        self._changed()

    def show_chart(self, chart: Chart, colours: theme.Colours) -> None:
        self.chart, self.message, self._colours = chart, "", colours
        while len(self.boxes) < len(chart.lanes):
            self._add_lane()
        for index, (box, axis) in enumerate(zip(self.boxes, self._y_axes, strict=True)):
            box.clear()
            for item in (box, axis):
                item.setVisible(index < len(chart.lanes))
        for lane, box, axis in zip(chart.lanes, self.boxes, self._y_axes, strict=False):
            for item in _items(chart, lane):
                box.addItem(item, ignoreBounds=True)
            box.setYRange(*_y_range(lane), padding=0)
            axis.restyle(colours, None if lane.rows is None else self._fitted(lane))
        self._x_axis.restyle(colours)
        self.show_span(self._span)

    def show_span(self, span: Range) -> None:
        self._span = span
        if self.chart is not None:
            start, end = self.chart.x_range
            for box in self.boxes:
                box.setLimits(xMin=start, xMax=end)
                box.setXRange(*(start + share * (end - start) for share in span), padding=0)
        self._changed()

    def show_cursor(self, volume: int) -> None:
        for each in (self._volume, volume):
            if each is not None:
                self.viewport().update(cursor_strip(self.x_of(each), self.height()))
        self._volume = volume

    def show_x_axis(self, shown: bool) -> None:
        self.has_x_axis = shown
        self._changed()

    @property
    def data_area(self) -> QRectF:
        left, right = self._margins
        below = AXIS_HEIGHT if self.has_x_axis else PADDING
        return QRectF(self.rect()).adjusted(left, PADDING, -right, -below)

    @property
    def lane_areas(self) -> list[QRectF]:
        area = self.data_area
        heights = np.cumsum([0, *(lane.height for lane in self.chart.lanes)] if self.chart else [1])
        edges = np.rint(area.top() + area.height() * heights / heights[-1]).tolist()
        return [
            QRectF(area.left(), top, area.width(), bottom - top) for top, bottom in pairwise(edges)
        ]

    def x_of(self, volume: int) -> float:
        return x_of_volume(self._whole, volume, len(self.chart.x) if self.chart else 1)

    def picture(self, scale: float) -> QImage:
        """Paint the chart, without the cursor, with `scale` pixels for each of the widget's."""
        picture, whole = QImage(self.size() * scale, QImage.Format.Format_RGB32), self.rect()
        picture.setDevicePixelRatio(scale)
        picture.fill(QColor(self._colours.plot))
        if self.chart is None:
            return picture
        self._place_items()
        self.scene().prepareForPaint()
        with QPainter(picture) as painter:
            self.scene().render(painter, QRectF(whole), QRectF(whole))
            painter.setFont(theme.small_font())
            for lane, area in zip(self.chart.lanes, self.lane_areas, strict=True):
                self._write_labels(painter, lane, area)
            painter.setPen(QColor(self._colours.muted))
            if self.has_x_axis:
                corner = QRectF(8, self.data_area.bottom(), self._margins[0], AXIS_HEIGHT)
                painter.drawText(corner, UNCLIPPED, self.chart.x_label)
            if self.chart.flagged is not None:
                painter.setClipRect(self.data_area)
                shade_flagged(painter, self._whole, self.chart.flagged, self._colours)
        return picture

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            if self.chart is None:
                draw_message(painter, self.rect(), self.message)
                return
            scale, kept = painter.deviceTransform().m11(), self._picture
            if kept is None or kept.size() != self.size() * scale:
                kept = self._picture = self.picture(scale)
            painter.drawImage(0, 0, kept)
            area = self.data_area
            if self._volume is not None and area.left() <= self.x_of(self._volume) <= area.right():
                draw_cursor(painter, area, self.x_of(self._volume), self._colours)

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Zoom with Ctrl, as the slices do. The bare wheel scrolls the stack of plots."""
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            super().wheelEvent(event)
        else:
            event.ignore()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if not _moves_cursor(event):
            super().mousePressEvent(event)
        elif found := self._under(event.position()):
            if event.position().x() >= self.data_area.left():
                self.pointed.emit(found[1])
            if event.position().y() <= self.data_area.bottom():
                self.pressed.emit(*found[1:])

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = event.position()
        found = self._under(point)
        if not _moves_cursor(event):
            super().mouseMoveEvent(event)
        elif found:
            self.pointed.emit(found[1])
        is_inside = self.data_area.contains(point) and not event.buttons()
        self.reading.setVisible(bool(found) and is_inside)
        if found and self.chart and is_inside:
            self.reading.setText(_reading(self.chart, *found))
            self.reading.adjustSize()
            width = self.reading.width()
            fits = point.x() + 14 + width <= self.width()
            top = min(max(0, point.y() - 24), self.height() - self.reading.height())
            self.reading.move(int(max(0, point.x() + (14 if fits else -8 - width))), int(top))

    def leaveEvent(self, event: QEvent) -> None:
        self.reading.hide()

    @property
    def _whole(self) -> QRectF:
        area, (start, end) = self.data_area, self._span
        width = area.width() / (end - start)
        return QRectF(area.left() - start * width, area.top(), width, area.height())

    def _changed(self) -> None:
        self._picture = None
        self.reading.hide()
        self.viewport().update()

    def _add_lane(self) -> None:
        box, axis = pg.ViewBox(enableMenu=False, defaultPadding=0), Axis("left")
        box.disableAutoRange()
        box.setMouseEnabled(x=self._zooms, y=False)
        box.sigRangeChangedManually.connect(self._ask_for_span)
        axis.linkToView(box)
        if not self.boxes:
            self._x_axis.linkToView(box)
        self.addItem(box)
        self.addItem(axis)
        self.boxes.append(box)
        self._y_axes.append(axis)

    def _ask_for_span(self) -> None:
        if self.chart is not None:
            box: Any = self.sender()
            start, end = self.chart.x_range
            self.zoomed.emit(tuple((x - start) / (end - start) for x in box.viewRange()[0]))

    def _place_items(self) -> None:
        area = self.data_area
        self._x_axis.setVisible(self.has_x_axis)
        self._x_axis.place(QRectF(area.left(), area.bottom(), area.width(), AXIS_HEIGHT))
        for place, box, axis in zip(self.lane_areas, self.boxes, self._y_axes, strict=False):
            box.setGeometry(place)
            axis.place(QRectF(0, place.top(), place.left(), place.height()))

    def _fitted(self, lane: Lane) -> list[tuple[float, str]]:
        fit, room = self.reading.fontMetrics().elidedText, self._margins[0] - 12
        return [(y, fit(name, Qt.TextElideMode.ElideMiddle, room)) for y, name in lane.rows or ()]

    def _under(self, point: QPointF) -> tuple[Lane, int, float] | None:
        """Return the nearest lane, the index of the nearest x on show, and the height."""
        if self.chart is None:
            return None
        self._place_items()
        areas = self.lane_areas
        lane = sum(point.y() > area.bottom() for area in areas[:-1])
        across = min(max(point.x(), areas[0].left()), areas[0].right() - 1)
        place = self.boxes[lane].mapSceneToView(QPointF(across, point.y()))
        return self.chart.lanes[lane], int(np.abs(self.chart.x - place.x()).argmin()), place.y()

    def _write_labels(self, painter: QPainter, lane: Lane, area: QRectF) -> None:
        colours, metrics = self._colours, painter.fontMetrics()
        if area.top() > PADDING:
            painter.fillRect(QRectF(8, area.top(), area.right() - 8, 0.5), QColor(colours.border))
        painter.setPen(QColor(theme.DARK.text if lane.heatmap else colours.text))
        painter.drawText(area.adjusted(5, 1, 0, 0), Align.AlignTop, lane.title)
        painter.setPen(QColor(colours.muted))
        room = int(area.left()) - 8 - NUMBERS_WIDTH
        label = "\n".join(
            metrics.elidedText(line, Qt.TextElideMode.ElideMiddle, room)
            for line in lane.label.splitlines()
        )
        painter.drawText(QRectF(8, area.top(), room, area.height()), UNCLIPPED, label)
        right = QRectF(area.right() + 6, area.top(), self._margins[1] - 6, area.height())
        if heatmap := lane.heatmap:
            draw_colour_bar(painter, right, heatmap.colour_map, heatmap.levels, heatmap.unit)
        for words, colour in lane.key:
            painter.setPen(QColor(colour))
            painter.drawText(right, UNCLIPPED, words)
            right.translate(right.width() / len(lane.key), 0)


def _moves_cursor(event: QMouseEvent) -> bool:
    """Say whether the event is ours. With Shift or another button, pyqtgraph pans or zooms."""
    is_left = event.buttons() == Qt.MouseButton.LeftButton
    return is_left and not event.modifiers() & Qt.KeyboardModifier.ShiftModifier


def _y_range(lane: Lane) -> Range:
    if lane.y_range is not None:
        return lane.y_range
    values = np.concatenate([[np.nan], *(line.y.ravel() for line in lane.lines)])
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
    margin = 0.1 * (high - low) or 1
    return low - margin, high + margin


def _items(chart: Chart, lane: Lane) -> list[Any]:
    items: list[Any] = []
    if heatmap := lane.heatmap:
        (left, right), (low, high) = chart.x_range, _y_range(lane)
        rgba = apply_colour_map(heatmap.values, heatmap.levels, heatmap.colour_map)
        place = QRectF(left, low, right - left, high - low)
        items.append(pg.ImageItem(rgba, axisOrder="row-major", rect=place))
    if lane.bands:
        sides = [
            (*band.ends, *_y_range(lane)) if band.upright else (*chart.x_range, *band.ends)
            for band in lane.bands
        ]
        edges = dict(zip(("x0", "x1", "y0", "y1"), np.transpose(sides), strict=True))
        brushes = [band.colour for band in lane.bands]
        items.append(pg.BarGraphItem(**edges, brushes=brushes, pen=pg.mkPen(None)))
    items += [_curve(chart, line) for line in lane.lines]
    if lane.rings:
        places = [(chart.x[index], y) for index, y in lane.rings]
        ring = {"size": 2 * RING_RADIUS, "pen": "w", "brush": None, "useCache": False}
        items.append(pg.ScatterPlotItem(pos=places, antialias=True, **ring))
    return items


def _curve(chart: Chart, line: Line) -> Any:
    """Join the columns into one item, with a gap after each, which is far faster to draw."""
    columns = np.column_stack([line.y.reshape(len(chart.x), -1).T, line.y[0].reshape(-1) * np.nan])
    x = np.tile(np.append(chart.x, chart.x[-1]), len(columns))
    pen = pg.mkPen(line.colour, width=line.width, style=line.style)
    curve = pg.PlotCurveItem(x, columns.ravel(), pen=pen, connect="finite", antialias=True)
    curve.setSegmentedLineMode("on" if line.width > 1 else "off")
    return curve


def _reading(chart: Chart, lane: Lane, index: int, y: float) -> str:
    if lane.read is not None:
        values = lane.read(index, y)
    else:
        known = (each for each in lane.lines if each.name and np.isfinite(each.y[index]))
        values = ", ".join(f"{each.name} {short_number(each.y[index])}" for each in known)
    place = chart.x_reading.format(x=chart.x[index], number=index + 1).replace("-", "−")
    return f"{place}  ·  {values}" if values else place
