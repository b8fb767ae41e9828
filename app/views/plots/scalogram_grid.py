"""The scalograms of the whole network, on one colour scale."""

import math

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap

from app import theme
from app.state.session import Session
from app.state.spectra import Scalograms, Spectra
from app.views.base import Columns, View
from app.views.drawing import Align, apply_colour_map, draw_colour_bar, draw_message, picture
from app.views.plots.lanes import SCALOGRAM_COLOURS, TRANSFORM_TITLES
from app.views.plots.time_marks import RIGHT_MARGIN, draw_cursor, shade_flagged, x_of_volume

NAME_HEIGHT = 14
CAPTION_HEIGHT = 18
LEAST_CELL_HEIGHT = 44
GAP = 5


class ScalogramGrid(View):
    def __init__(self, session: Session, spectra: Spectra) -> None:
        super().__init__(session, "All scalograms")
        self._spectra = spectra
        self._pictures: dict[int, QImage | None] = {}  # by region; None without a signal
        self._highest = 1.0
        self._backdrop: QPixmap | None = None
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        spectra.changed.connect(self.blank)
        session.series.plotted.changed.connect(self.blank)
        session.cursor.volume.changed.connect(self.update)
        session.cursor.region.changed.connect(self.update)

    def redraw(self) -> None:
        regions = self.session.series.plotted.value
        self._pictures, self._backdrop = {}, None
        if scalograms := self._spectra.scalograms:
            peaks = {region: scalograms.sizes[region].max() for region in regions}
            self._highest = float(np.nan_to_num(list(peaks.values())).max()) or 1
            for region, peak in peaks.items():
                sizes = scalograms.sizes[region].T
                rgba = apply_colour_map(sizes, (0, self._highest), SCALOGRAM_COLOURS)
                self._pictures[region] = None if np.isnan(peak) else picture(rgba)
        self.setMinimumHeight(_shape(len(regions))[0] * LEAST_CELL_HEIGHT + CAPTION_HEIGHT)
        self.update()

    def numbers(self) -> Columns:
        scalograms, subject = self._spectra.scalograms, self.session.subject
        if scalograms is None or subject is None or subject.tr is None:
            return {}
        times, hz = np.meshgrid(
            np.arange(subject.volume_count) * subject.tr, scalograms.frequencies
        )
        regions = self.session.series.plotted.value
        names = self.session.series.atlas.names
        sizes = {names[region]: scalograms.sizes[region].ravel() for region in regions}
        return {"frequency_hz": hz.ravel(), "time_s": times.ravel()} | sizes

    @property
    def cells(self) -> dict[int, QRectF]:
        """Where each region's picture lies."""
        rows, columns = _shape(len(self._pictures))
        width = (self.width() - RIGHT_MARGIN) // columns
        height = (self.height() - CAPTION_HEIGHT) // rows
        return {
            region: QRectF(n % columns * width, n // columns * height, width, height).adjusted(
                GAP, NAME_HEIGHT + 2, 0, 0
            )
            for n, region in enumerate(self._pictures)
        }

    def paintEvent(self, event: QPaintEvent) -> None:
        scalograms, cursor = self._spectra.scalograms, self.session.cursor
        with QPainter(self) as painter:
            if scalograms is None or not self._pictures or self.outdated:
                draw_message(painter, self.rect(), self._spectra.problem)
                return
            if self._backdrop is None or self._backdrop.size() != self.size() * self.pixel_ratio:
                self._backdrop = self._paint_backdrop(scalograms)
            painter.drawPixmap(0, 0, self._backdrop)
            for region, cell in self.cells.items():
                x = x_of_volume(cell, cursor.volume.value, cursor.volume_count.value)
                draw_cursor(painter, cell, x, theme.colours())
                if region == cursor.region.value:
                    painter.setPen(QPen(QColor(theme.colours().accent), 2))
                    painter.drawRect(cell.adjusted(-2, -NAME_HEIGHT, 1, 0))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        cursor, point = self.session.cursor, event.position()
        for region, cell in self.cells.items():
            if cell.adjusted(0, -NAME_HEIGHT, 0, 0).contains(point):
                share = (point.x() - cell.left()) / cell.width()
                cursor.go_to_volume(int(share * cursor.volume_count.value))
                self.session.go_to_region(region, self.session.series.atlas)
                self.session.display.enlarged_scalogram.set(True)

    def _paint_backdrop(self, scalograms: Scalograms) -> QPixmap:
        backdrop = QPixmap(self.size() * self.pixel_ratio)
        backdrop.setDevicePixelRatio(self.pixel_ratio)
        backdrop.fill(QColor(theme.colours().plot))
        with QPainter(backdrop) as painter:
            painter.setFont(theme.small_font())
            painter.setPen(QColor(theme.colours().muted))
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            for region, cell in self.cells.items():
                name = painter.fontMetrics().elidedText(
                    *_short_title(self.session.series.short_title(region)),
                    int(cell.width()),
                )
                painter.drawText(cell.adjusted(0, -NAME_HEIGHT, 0, 0), Align.AlignTop, name)
                if (image := self._pictures[region]) is None:
                    painter.drawText(cell, Align.AlignCenter, "no signal")
                else:
                    painter.drawImage(cell, image)
                    if self.session.subject and (quality := self.session.subject.quality):
                        shade_flagged(painter, cell, quality.flagged, theme.colours())
            whole = QRectF(self.rect())
            bar = whole.adjusted(whole.width() - RIGHT_MARGIN + 6, NAME_HEIGHT, 0, -CAPTION_HEIGHT)
            draw_colour_bar(painter, bar, SCALOGRAM_COLOURS, (0, self._highest), scalograms.unit)
            painter.drawText(
                whole.adjusted(GAP, 0, 0, -2), Align.AlignBottom, self._caption(scalograms)
            )
        return backdrop

    def _caption(self, scalograms: Scalograms) -> str:
        subject = self.session.subject
        seconds = (subject.volume_count - 1) * (subject.tr or 0) if subject else 0
        low, high = scalograms.frequencies[[0, -1]]
        return (
            f"{TRANSFORM_TITLES[scalograms.transform]}. Across: time, 0 to {seconds:.0f} s. "
            f"Up: frequency, {low:.3f} to {high:.3f} Hz. Click one to enlarge it."
        )


def _short_title(title: str) -> tuple[str, Qt.TextElideMode]:
    """Return the title with its side first, and where to shorten it if it does not fit."""
    name, _, side = title.rpartition(", ")
    if side in ("left", "right"):
        return f"{side[0].upper()}  {name}", Qt.TextElideMode.ElideRight
    return title, Qt.TextElideMode.ElideMiddle


def _shape(count: int) -> tuple[int, int]:
    """Return rows and columns. An even number of columns keeps left beside right."""
    columns = 6 if count > 8 else 4
    return max(1, math.ceil(count / columns)), columns
