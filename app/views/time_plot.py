"""The base of every plot against time: one cursor, flagged volumes shaded, axes in line."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QObject, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QGraphicsItem, QWidget

from app import theme
from app.state.session import Session
from app.views.base import View
from app.views.colour_maps import MapName, coloured
from app.views.drawing import Align, draw_colour_bar
from ml_core.arrays import Array, Floats

LEFT_MARGIN = 132
RIGHT_MARGIN = 62
AXIS_HEIGHT = 18


class TimePlot(View):
    """A subclass fills `draw` with `add_curve`, `add_image` and the like, or calls `show_message`.

    x is in seconds (`times`), or in volumes from 1 while the TR is unknown. `label` is written in
    the left margin; `plot` is the pyqtgraph PlotItem.
    """

    def __init__(
        self, session: Session, title: str, *, label: str = "", time_axis: bool = True
    ) -> None:
        super().__init__(session, title)
        self.label = label
        self.message = ""
        self._time_axis = time_axis
        self._bar: tuple[MapName, tuple[float, float], str] | None = None
        self._canvas = pg.PlotWidget(self, enableMenu=False)
        self._canvas.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._canvas.viewport().installEventFilter(self)
        self.plot = self._canvas.getPlotItem()
        self._lay_out_plot()
        self._margins = _Margins(self)
        self._line = _CursorLine(self)
        self.setMinimumHeight(36 + time_axis * AXIS_HEIGHT)
        session.cursor.volume.changed.connect(self._place_cursor)
        self.plot.vb.sigResized.connect(self._place_cursor)

    def draw(self) -> None:
        """Fill the emptied plot. Called only while a whole subject with several volumes is open."""
        raise NotImplementedError

    def clicked(self, seconds: float, y: float) -> None:
        """A press in the plot or on its labels, after the time cursor has gone there."""

    @property
    def times(self) -> Floats:
        volumes = np.arange(self.session.cursor.volume_count.value, dtype=float)
        return volumes * self._tr if self._tr else volumes + 1

    @property
    def time_column(self) -> dict[str, Floats]:
        """The first column of `numbers`."""
        return {"time_s" if self._tr else "volume": self.times}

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
        image = pg.ImageItem(coloured(values, levels, colour_map), axisOrder="col-major")
        image.setRect(QRectF(start, y_range[0], end - start, y_range[1] - y_range[0]))
        self.plot.addItem(image)
        self.plot.setYRange(*y_range, padding=0)
        self._bar = colour_map, levels, unit

    def name_rows(self, names: Sequence[tuple[float, str]]) -> None:
        """Names at these heights in place of the y axis's numbers."""
        self.plot.getAxis("left").setTicks([list(names)])

    def x_of_volume(self, index: int) -> float:
        """In this widget's pixels."""
        area = self.data_area
        count = max(1, self.session.cursor.volume_count.value)
        return area.left() + (index + 0.5) / count * area.width()

    @property
    def data_area(self) -> QRectF:
        return QRectF(self.plot.vb.sceneBoundingRect()).adjusted(0, 0, -0.5, -0.5)

    def redraw(self) -> None:
        self.plot.clear()
        self.plot.getAxis("left").setTicks(None)
        self.plot.enableAutoRange(y=True)
        self._bar = None
        self.message = self._why_empty()
        if not self.message:
            self.plot.setXRange(*self._time_range, padding=0)
            self.draw()
        if not self.message:
            self._shade_flagged()
        self._restyle()
        self._place_cursor()

    def paint_margins(self, painter: QPainter) -> None:
        """Whatever lies outside the plot: the label, the time unit, the colour bar, a message."""
        painter.setPen(QColor(theme.colours().muted))
        wrapped = Qt.TextFlag.TextWordWrap
        if self.message:
            painter.fillRect(self.rect(), QColor(theme.colours().plot))
            painter.drawText(
                self.rect().adjusted(24, 0, -24, 0), Align.AlignCenter | wrapped, self.message
            )
            return
        painter.setFont(theme.small_font())
        area = self.data_area
        left = QRectF(8, area.top(), LEFT_MARGIN - 44, area.height())
        painter.drawText(left, Align.AlignVCenter | wrapped, self.label)
        if self._time_axis:
            unit = QRectF(8, area.bottom(), LEFT_MARGIN, AXIS_HEIGHT)
            painter.drawText(unit, Align.AlignVCenter, "Time (s)" if self._tr else "Volume")
        if self._bar:
            right = QRectF(area.right() + 6, area.top(), RIGHT_MARGIN - 6, area.height())
            draw_colour_bar(painter, right, *self._bar)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._canvas.setGeometry(self.rect())
        self._margins.setGeometry(self.rect())

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QMouseEvent):
            return False
        if event.buttons() & Qt.MouseButton.LeftButton and not self.message:
            self._press(event.position(), dragged=event.type() == QEvent.Type.MouseMove)
        return True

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
            return "Loading…"
        return (
            "" if self.session.subject.volume_count > 1 else f"{self.title}: no time series here."
        )

    def _lay_out_plot(self) -> None:
        self.plot.hideButtons()
        self.plot.setMouseEnabled(False, False)
        self.plot.layout.setContentsMargins(0, 4, RIGHT_MARGIN, 0 if self._time_axis else 4)
        self.plot.getAxis("left").setWidth(LEFT_MARGIN)
        self.plot.getAxis("bottom").setHeight(AXIS_HEIGHT)
        self.plot.showAxis("bottom", self._time_axis)
        for side in ("left", "bottom"):
            axis = self.plot.getAxis(side)
            axis.setStyle(tickFont=theme.small_font(), tickLength=3, maxTickLevel=1, maxTextLevel=1)
            axis.enableAutoSIPrefix(False)

    def _restyle(self) -> None:
        colours = theme.colours()
        self._canvas.setBackground(colours.plot)
        for side in ("left", "bottom"):
            self.plot.getAxis(side).setPen(colours.border)
            self.plot.getAxis(side).setTextPen(colours.muted)
        # Moving the cursor then copies pixels, where it would stroke every curve again.
        for item in self.plot.items:
            item.setCacheMode(QGraphicsItem.CacheMode.DeviceCoordinateCache)
        self._margins.update()

    def _shade_flagged(self) -> None:
        subject = self.session.subject
        if subject is None or subject.quality is None or not subject.quality.flagged.any():
            return
        shade = QColor(theme.colours().bad)
        shade.setAlpha(60)
        steps = np.diff(subject.quality.flagged.astype(int), prepend=0, append=0)
        edges = self._time_range[0] + np.flatnonzero(steps) * (self._tr or 1)
        for span in edges.reshape(-1, 2):
            band = pg.LinearRegionItem(tuple(span), movable=False, brush=shade, pen=pg.mkPen(None))
            band.setZValue(1)
            self.plot.addItem(band, ignoreBounds=True)

    def _place_cursor(self) -> None:
        area = self.data_area.toRect()
        x = round(self.x_of_volume(self.session.cursor.volume.value))
        self._line.setGeometry(x, area.top(), 1, area.height())
        self._line.setVisible(not self.message)

    def _press(self, position: QPointF, *, dragged: bool) -> None:
        area, cursor = self.data_area, self.session.cursor
        if dragged or position.x() >= area.left():
            share = (position.x() - area.left()) / area.width()
            cursor.go_to_volume(int(share * cursor.volume_count.value))
        if not dragged and position.y() <= area.bottom():
            point = self.plot.vb.mapSceneToView(position)
            self.clicked(point.x(), point.y())


class _Margins(QWidget):
    def __init__(self, plot: TimePlot) -> None:
        super().__init__(plot)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self._plot = plot

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._plot.message or not self._plot.data_area.adjusted(-1, -1, 1, 1).contains(
            event.rect()
        ):
            with QPainter(self) as painter:
                self._plot.paint_margins(painter)


class _CursorLine(QWidget):
    def __init__(self, plot: TimePlot) -> None:
        super().__init__(plot)
        self.setObjectName("time cursor")
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.colours().cursor))
