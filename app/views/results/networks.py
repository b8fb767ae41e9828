"""The pictures beside the network map: a percentile on its scale, and a typical map."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QResizeEvent

from app import theme
from app.state.cursor import Point
from app.state.layers import MNI_BRAIN, Layer
from app.views.drawing import Align
from app.views.figure import Figure, fill, write
from app.views.results.scales import MARK_RADIUS, draw_mark
from app.views.slices.layout import NAME_ROOM, Camera, lay_out
from app.views.slices.painting import paint_layer
from ml_core.signals.network_norms import USUAL
from ml_core.signals.networks import Estimate

OFF_MIDLINE_MM = -5.0  # a cut through the midline would pass between the atlas's regions


class PercentileScale(Figure):
    """A scale from 0 to 100 with its unusual ends marked, and the person's place on it."""

    def __init__(self) -> None:
        super().__init__(1.3, "The percentile on its scale")
        self._percentile: Estimate | None = None

    def show_percentile(self, percentile: Estimate | None) -> None:
        self._percentile = percentile
        self.setVisible(percentile is not None)
        self.update()

    def x_of(self, percentile: float) -> float:
        return MARK_RADIUS + percentile / 100 * (self.width() - 2 * MARK_RADIUS)

    def draw(self, painter: QPainter) -> None:
        if (placed := self._percentile) is None:
            return
        colours, middle = theme.colours(), self.height() / 2
        for (start, end), colour in (((0, 100), colours.caution), (USUAL, colours.faint)):
            left, right = self.x_of(start), self.x_of(end)
            fill(painter, QRectF(left, middle - 2, right - left, 4), colour)
        interval = self.x_of(placed.low), self.x_of(placed.high)
        draw_mark(painter, self.x_of(placed.value), middle, interval)


class TypicalMap(Figure):
    """A sagittal and an axial cut through the seed, in the slices' colours and convention."""

    def __init__(self) -> None:
        super().__init__(1, "A typical map of this network")
        self._layers: Sequence[Layer] = ()
        self._seed: Point = (0, 0, 0)
        self._radiological = False

    def show_map(self, layers: Sequence[Layer], seed: Point, *, radiological: bool) -> None:
        self._layers, self._seed, self._radiological = layers, seed, radiological
        self.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.setFixedHeight(round(0.46 * self.width()))

    def draw(self, painter: QPainter) -> None:
        area, (x, _, z) = QRectF(self.rect()), self._seed
        fill(painter, area, "black")
        camera = Camera(MNI_BRAIN, np.eye(4), np.zeros(3), 1, self._radiological)
        planes = [(0, x or OFF_MIDLINE_MM), (2, z)]
        unnamed = area.adjusted(0, 2 - NAME_ROOM, 0, -2)
        for pane in lay_out(unnamed, planes, camera, tiled=False, paired=False):
            for layer in self._layers:
                paint_layer(painter, pane, layer, 0, smooth=True)
        axial = QRectF(pane.frame.left() + 3, 1, pane.frame.width() - 6, self.line_height)
        letters = pane.letters(sides_known=True)
        write(painter, axial, letters[0], theme.DARK.text)
        write(painter, axial, letters[1], theme.DARK.text, Align.AlignRight)
