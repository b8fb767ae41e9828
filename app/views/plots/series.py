"""The time series of the default mode network's regions."""

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from app import theme
from app.state.session import Session
from app.views.base import Columns
from app.views.drawing import Align
from app.views.plots.time_marks import LEFT_MARGIN
from app.views.plots.time_plot import TimePlot
from ml_core.arrays import Floats
from ml_core.signals.connectivity import standardised

ROW_SD = 4.5  # standard deviations from one stacked curve to the next
NAME_HEIGHT = 10.5
LEAST_ROW_HEIGHT = 5.3
TALLEST = 100_000
SIDE_ROOM = 12
STRIPE = QColor(128, 140, 160, 22)
UNCLIPPED = Align.AlignVCenter | Qt.TextFlag.TextDontClip


class NetworkPlot(TimePlot):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "DMN time series", time_axis=False)
        self._regions: tuple[int, ...] = ()
        self._curves: Floats = np.empty((0, 0))  # time by `_regions`, as drawn
        self._y_range = 0.0, 1.0
        for source in (session.series, session.series.plotted):
            source.changed.connect(self.blank)
        session.display.stacked.changed.connect(self.invalidate)
        session.cursor.region.changed.connect(self.update)

    def draw(self) -> None:
        shown = self.session.series
        self._regions = shown.plotted.value if shown.shown else ()
        self.least_height = max(26, round(min(30, len(self._regions)) * LEAST_ROW_HEIGHT))
        self.setMaximumHeight(TALLEST if self._regions else 2 * self.least_height)
        self.updateGeometry()
        if (series := shown.shown) is None:
            self.show_message(shown.problem)
            return
        scores = standardised(series.values[:, self._regions])
        if self._stacked:
            self._curves = scores / ROW_SD - np.arange(len(self._regions))
            self._y_range = 0.5 - len(self._regions), 0.5
            self.label = ""
            self.name_rows([])
        else:
            reach = float(np.abs(np.nan_to_num(scores)).max()) or 1
            self._curves, self._y_range = scores, (-reach, reach)
            self.label = f"{len(self._regions)} regions\n(SD)"
        self.plot.setYRange(*self._y_range, padding=0)
        for curve in self._curves.T[np.isfinite(self._curves).all(axis=0)]:
            self.add_curve(curve, theme.colours().muted + ("ff" if self._stacked else "70"))

    def numbers(self) -> Columns:
        if (series := self.session.series.shown) is None:
            return {}
        regions, names = self.session.series.plotted.value, series.atlas.names
        return self.time_column | {names[each]: series.values[:, each] for each in regions}

    def row_area(self, row: int) -> QRectF:
        area = self.data_area
        height = area.height() / len(self._regions)
        return QRectF(0, area.top() + row * height, area.right(), height)

    def paint_margins(self, painter: QPainter) -> None:
        super().paint_margins(painter)
        if not self._stacked:
            return
        has_sides, free_from = self.row_area(0).height() >= NAME_HEIGHT, -np.inf
        groups = self._groups()
        for number, (rows, name) in enumerate(groups):
            area = self.row_area(rows[0]).united(self.row_area(rows[-1]))
            if number % 2 == 0:
                painter.fillRect(area, STRIPE)
            if area.center().y() >= free_from:
                free_from = area.center().y() + NAME_HEIGHT - 0.01
                self._write_name(painter, area, name, SIDE_ROOM * (has_sides and len(rows) > 1))
            for row, side in zip(rows, "LR" if has_sides and len(rows) > 1 else "", strict=False):
                place = self.row_area(row).adjusted(LEFT_MARGIN - SIDE_ROOM, 0, 0, 0)
                painter.drawText(place, UNCLIPPED, side)
        for row in np.flatnonzero(np.isnan(self._curves).any(axis=0)).tolist():
            area = self.row_area(row).adjusted(LEFT_MARGIN, 0, 0, 0)
            painter.drawText(area, Align.AlignHCenter | UNCLIPPED, "no signal")
        is_paired = not has_sides and len(groups) < len(self._regions)
        key = f"{ROW_SD:g} SD\na row" + "\n\nleft over\nright" * is_paired
        painter.drawText(self.bar_area, Align.AlignVCenter, key)

    def paint_live(self, painter: QPainter) -> None:
        region = self.session.cursor.region.value
        if region not in self._regions:
            return
        row, accent = self._regions.index(region), theme.colours().accent
        if self._stacked:
            band = QColor(accent)
            band.setAlpha(45)
            painter.fillRect(self.row_area(row).adjusted(LEFT_MARGIN, 0, 0, 0), band)
        else:
            painter.setPen(QColor(accent))
            title = self.session.series.atlas.titles[region]
            painter.drawText(self.data_area.adjusted(4, 0, 0, 0), Align.AlignTop, title)
        self.stroke(painter, self._curves[:, row], self._y_range, accent)

    def clicked(self, seconds: float, y: float) -> None:
        if self._stacked:
            distances = np.abs(-np.arange(len(self._regions)) - y)
        else:
            distances = np.abs(self._curves[self.session.cursor.volume.value] - y)
        if np.isfinite(distances).any():
            region = self._regions[int(np.nanargmin(distances))]
            self.session.go_to_region(region, self.session.series.atlas)

    @property
    def _stacked(self) -> bool:
        return self.session.display.stacked.value

    def _groups(self) -> list[tuple[list[int], str]]:
        """Rows, and their name. A left region shares one with its right twin below it."""
        atlas = self.session.series.atlas
        groups: list[tuple[list[int], str]] = []
        for row, region in enumerate(self._regions):
            name, sided, _ = atlas.titles[region].rpartition(", ")
            if sided and row and (self._regions[row - 1], region) in atlas.pairs:
                groups[-1] = [row - 1, row], name
            else:
                groups.append(([row], self.session.series.short_title(region)))
        return groups

    def _write_name(self, painter: QPainter, area: QRectF, name: str, side_room: int) -> None:
        mode = Qt.TextElideMode.ElideMiddle
        fitted = painter.fontMetrics().elidedText(name, mode, LEFT_MARGIN - 8 - side_room)
        painter.drawText(area.adjusted(6, 0, 0, 0), UNCLIPPED, fitted)
