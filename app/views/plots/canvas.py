"""The hidden pyqtgraph plot from which a time plot takes its picture."""

from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QSize
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QWidget

from app import theme
from app.views.plots.time_marks import LEFT_MARGIN, RIGHT_MARGIN

AXIS_HEIGHT = 18
PADDING = 4


class PlotCanvas:
    def __init__(self, parent: QWidget) -> None:
        self._widget = pg.PlotWidget(parent, enableMenu=False)
        self._widget.hide()
        self.plot: Any = self._widget.getPlotItem()
        self.plot.hideButtons()
        self.plot.getAxis("left").setWidth(LEFT_MARGIN)
        self.plot.getAxis("bottom").setHeight(AXIS_HEIGHT)
        for side in ("left", "bottom"):
            axis = self.plot.getAxis(side)
            axis.setStyle(tickFont=theme.small_font(), tickLength=3, maxTickLevel=1, maxTextLevel=1)
            axis.enableAutoSIPrefix(False)

    def clear(self) -> None:
        self.plot.clear()
        self.plot.getAxis("left").setTicks(None)
        self.plot.enableAutoRange(y=True)

    def picture(self, size: QSize, ratio: float, *, time_axis: bool) -> QPixmap:
        colours = theme.colours()
        self.plot.showAxis("bottom", time_axis)
        self.plot.layout.setContentsMargins(0, PADDING, RIGHT_MARGIN, 0 if time_axis else PADDING)
        self._widget.setBackground(colours.plot)
        for side in ("left", "bottom"):
            self.plot.getAxis(side).setPen(colours.border)
            self.plot.getAxis(side).setTextPen(colours.muted)
        self._widget.resize(size)
        self.plot.layout.activate()
        picture = QPixmap(size * ratio)
        picture.setDevicePixelRatio(ratio)
        QWidget.render(self._widget, picture)
        return picture
