"""The base of every plot against time: one cursor, flagged volumes shaded, axes in line."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRect, QRectF, QSize, Qt
from PySide6.QtGui import (
    QColor,
    QImage,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QPixmap,
    QShowEvent,
)

from app import theme
from app.state.layers import MapName
from app.state.session import Session
from app.views.base import View
from app.views.drawing import Align, apply_colour_map, draw_colour_bar, draw_message
from app.views.plots.canvas import AXIS_HEIGHT, PADDING, PlotCanvas
from app.views.plots.time_marks import (
    LEFT_MARGIN,
    RIGHT_MARGIN,
    draw_cursor,
    shade_flagged,
    volume_at,
    x_of_volume,
)
from ml_core.arrays import Array, Floats


class TimePlot(View):
    """A subclass fills `draw` with `add_curve`, `add_image` and the like, or calls `show_message`.

    x is in seconds (`times`), or in volumes from 1 while the TR is unknown. `label` is written in
    the left margin; `plot` is the pyqtgraph PlotItem. It is painted once into a picture, so that
    moving the cursor only copies pixels; what changes as often as that belongs in `paint_live`.
    """

    least_height = 26  # of the data area

    def __init__(
        self, session: Session, title: str, *, label: str = "", time_axis: bool = True
    ) -> None:
        super().__init__(session, title)
        self.label = label
        self.message = " "
        self.has_time_axis = time_axis
        self._bar: tuple[MapName, tuple[float, float], str] | None = None
        self._picture = QPixmap()
        self._with_live: QPixmap | None = None
        self._picture_for = QSize(), 1.0  # the widget's size and scaling
        self._cursor_strip = QRect()
        self._canvas: PlotCanvas | None = None
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        session.cursor.volume.changed.connect(self._move_cursor)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, self.least_height + PADDING + self._below)

    def draw(self) -> None:
        """Fill the emptied plot. Called only while a whole subject with several volumes is open."""
        raise NotImplementedError

    def paint_live(self, painter: QPainter) -> None:
        """Painted over the plot whenever `update` is called."""

    def clicked(self, seconds: float, y: float) -> None:
        """A press in the plot or on its labels, after the time cursor has gone there."""

    @property
    def plot(self) -> Any:
        return self.make_canvas().plot

    def make_canvas(self) -> PlotCanvas:
        """Slow enough that the window has it done ahead, for one plot at a time."""
        if self._canvas is None:
            self._canvas = PlotCanvas(self)
        return self._canvas

    @property
    def times(self) -> Floats:
        volumes = np.arange(self.session.cursor.volume_count.value, dtype=float)
        return np.asarray(volumes * self._tr if self._tr else volumes + 1)

    @property
    def time_column(self) -> dict[str, Floats]:
        """The first column of `numbers`."""
        return {"time_s" if self._tr else "volume": self.times}

    def show_time_axis(self, shown: bool) -> None:
        if shown != self.has_time_axis:
            self.has_time_axis = shown
            self.updateGeometry()
            self._take_picture()
            self.update()

    def figure(self, size: QSize, scale: float) -> QImage:
        had_axis = self.has_time_axis
        self.show_time_axis(True)
        picture = super().figure(size, scale)
        self.show_time_axis(had_axis)
        return picture

    def show_message(self, text: str) -> None:
        self.message = text

    def add_curve(self, values: Floats, colour: str, *, width: float = 1, **style: Any) -> Any:
        pen = pg.mkPen(colour, width=width, **style)
        curve = pg.PlotCurveItem(self.times, values, pen=pen, connect="finite", antialias=True)
        self.plot.addItem(curve)
        return curve

    def add_image(
        self,
        values: Array,
        y_range: tuple[float, float],
        colour_map: MapName,
        levels: tuple[float, float],
        unit: str,
    ) -> None:
        """`values[time, y]`, filling `y_range` upwards, with its colour bar."""
        start, end = self._time_range
        image = pg.ImageItem(apply_colour_map(values, levels, colour_map), axisOrder="col-major")
        image.setRect(QRectF(start, y_range[0], end - start, y_range[1] - y_range[0]))
        self.plot.addItem(image)
        self.plot.setYRange(*y_range, padding=0)
        self._bar = colour_map, levels, unit

    def name_rows(self, names: Sequence[tuple[float, str]]) -> None:
        """Names at these heights in place of the y axis's numbers."""
        self.plot.getAxis("left").setTicks([list(names)])

    def x_of_volume(self, index: int) -> float:
        """In this widget's pixels."""
        return x_of_volume(self.session.cursor, self.data_area, index)

    @property
    def data_area(self) -> QRectF:
        return QRectF(self.rect()).adjusted(LEFT_MARGIN, PADDING, -RIGHT_MARGIN, -self._below)

    @property
    def bar_area(self) -> QRectF:
        area = self.data_area
        return QRectF(area.right() + 6, area.top(), RIGHT_MARGIN - 6, area.height())

    def stroke(
        self, painter: QPainter, values: Floats, y_range: Sequence[float], colour: str
    ) -> None:
        """A curve for `paint_live`, with `y_range` filling the plot's height."""
        area, (low, high) = self.data_area, y_range
        x = area.left() + (np.arange(len(values)) + 0.5) * area.width() / len(values)
        y = area.bottom() - (values - low) * (area.height() / ((high - low) or 1))
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor(colour), 0))
        path = pg.arrayToQPath(x, y, connect="finite")
        # Two hairlines side by side look like one wide line, at a twentieth of its cost.
        for shift in np.array([-0.3, 0.3]) / self.pixel_ratio:
            painter.drawPath(path.translated(shift, shift))
        painter.restore()

    def redraw(self) -> None:
        self.make_canvas().clear()
        self._bar = None
        self.message = self._why_empty()
        if not self.message:
            self.plot.setXRange(*self._time_range, padding=0)
            self.draw()
        self._take_picture()
        self.update()

    def paint_margins(self, painter: QPainter) -> None:
        """Whatever lies outside the plot: the label, the time unit and the colour bar."""
        area = self.data_area
        left = QRectF(8, 0, LEFT_MARGIN - 44, area.bottom() + PADDING)
        painter.drawText(left, Align.AlignVCenter | Qt.TextFlag.TextWordWrap, self.label)
        if self.has_time_axis:
            unit = QRectF(8, area.bottom(), LEFT_MARGIN, AXIS_HEIGHT)
            painter.drawText(unit, Align.AlignVCenter, "Time (s)" if self._tr else "Volume")
        if self._bar:
            draw_colour_bar(painter, self.bar_area, *self._bar)

    def showEvent(self, event: QShowEvent) -> None:
        if self._stale:
            self.invalidate()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._picture_for != (self.size(), self.pixel_ratio):
            self._take_picture()
        with QPainter(self) as painter:
            if self.message or self.outdated:
                draw_message(painter, self.rect(), "" if self.outdated else self.message)
                return
            only_the_cursor = event.rect().width() < self.width()
            if self._with_live is None or not (only_the_cursor or self._stale):
                self._with_live = self._add_live_layer()
            painter.drawPixmap(0, 0, self._with_live)
            self._cursor_strip = draw_cursor(painter, self.session.cursor, self.data_area)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        position, area = event.position(), self.data_area
        if event.button() != Qt.MouseButton.LeftButton or self.message or self._stale:
            return
        if position.x() >= area.left():
            self.mouseMoveEvent(event)
        if position.y() <= area.bottom():
            point = self.plot.vb.mapSceneToView(position)
            self.clicked(point.x(), point.y())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton and not self.message:
            cursor = self.session.cursor
            cursor.go_to_volume(volume_at(cursor, self.data_area, event.position().x()))

    @property
    def _below(self) -> int:
        return AXIS_HEIGHT if self.has_time_axis else PADDING

    @property
    def _tr(self) -> float | None:
        return self.session.subject.tr if self.session.subject else None

    @property
    def _time_range(self) -> tuple[float, float]:
        times, half_step = self.times, (self._tr or 1) / 2
        return times[0] - half_step, times[-1] + half_step

    def _why_empty(self) -> str:
        if self.session.subject is None:
            return f"{self.title}: open a 4D scan or a regional series."
        if self.session.previewing.value:
            return f"{self.title}: loading…"
        if self.session.subject.volume_count < 2:
            return f"{self.title}: this input has no time axis."
        return ""

    def _take_picture(self) -> None:
        self._picture_for, self._with_live = (self.size(), self.pixel_ratio), None
        if self.message or self.outdated:
            return
        canvas = self.make_canvas()
        self._picture = canvas.picture(self.size(), self.pixel_ratio, time_axis=self.has_time_axis)
        with QPainter(self._picture) as painter:
            _prepare_for_labels(painter)
            self.paint_margins(painter)

    def _add_live_layer(self) -> QPixmap:
        picture = self._picture.copy()
        if not self._stale:
            with QPainter(picture) as painter:
                _prepare_for_labels(painter)
                self.paint_live(painter)
                shade_flagged(painter, self.session.subject, self.data_area)
        return picture

    def _move_cursor(self) -> None:
        x = round(self.x_of_volume(self.session.cursor.volume.value))
        self.update(self._cursor_strip)
        self.update(x - 2, 0, 5, self.height())


def _prepare_for_labels(painter: QPainter) -> None:
    painter.setPen(QColor(theme.colours().muted))
    painter.setFont(theme.small_font())
