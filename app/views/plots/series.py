"""The default mode network's time series, their mean, and the voxel under the crosshair."""

import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter
from PySide6.QtWidgets import QVBoxLayout

from app import theme
from app.state.session import Session
from app.state.shown import shown_series, standard_scores
from app.views.base import Columns, View
from app.views.drawing import Align
from app.views.plots.time_marks import LEFT_MARGIN
from app.views.plots.time_plot import TimePlot
from app.views.plots.traces import MeanPlot, VoxelPlot
from app.widgets import with_spacing
from ml_core.arrays import Floats
from ml_core.regions import AAL

ROW_SD = 4.5  # standard deviations from one stacked curve to the next
NAME_HEIGHT = 10.5
LEAST_ROW_HEIGHT = 7
STRIPE = QColor(128, 140, 160, 22)


class SeriesView(View):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "DMN time series")
        self.network = NetworkPlot(session)
        self.mean = MeanPlot(session)
        self.voxel = VoxelPlot(session)
        column = self._column = with_spacing(QVBoxLayout(self))
        for plot, stretch in ((self.network, 14), (self.mean, 2), (self.voxel, 3)):
            column.addWidget(plot, stretch)

    def redraw(self) -> None:
        subject = self.session.subject
        has_regions = subject is not None and subject.raw_series is not None
        self.mean.setVisible(has_regions)
        self.voxel.setVisible(subject is not None and subject.volume_count > 1)
        self._column.setStretchFactor(self.network, 14 if has_regions else 2)

    def show_time_axis(self, shown: bool) -> None:
        self.voxel.show_time_axis(shown)

    def figure(self, size: QSize, scale: float) -> QImage:
        had_axis = self.voxel.has_time_axis
        self.show_time_axis(True)
        picture = super().figure(size, scale)
        self.show_time_axis(had_axis)
        return picture

    def numbers(self) -> Columns:
        return {**self.network.numbers(), **self.mean.numbers(), **self.voxel.numbers()}


class NetworkPlot(TimePlot):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "DMN time series", time_axis=False)
        self._regions: tuple[int, ...] = ()
        self._curves: Floats = np.empty((0, 0))  # time by `_regions`, as drawn
        self._y_range = 0.0, 1.0
        display = session.display
        for source in (display.stacked, display.cleaned, session.preferences.dmn_regions):
            source.changed.connect(self.invalidate)
        session.cursor.region.changed.connect(self.update)

    def draw(self) -> None:
        subject, series = self.session.subject, shown_series(self.session)
        if series is None:
            self.setMinimumHeight(0)
            self.show_message(
                (subject and subject.series_problem) or "There are no regional series."
            )
            return
        self._regions = self.session.preferences.dmn_regions.value
        self.setMinimumHeight(max(60, min(30, len(self._regions)) * LEAST_ROW_HEIGHT))
        scores = standard_scores(series.values[:, self._regions])
        if self._stacked:
            self._curves = scores / ROW_SD - np.arange(len(self._regions))
            self._y_range = 0.5 - len(self._regions), 0.5
            self.label = ""
            self.name_rows([])
        else:
            reach = float(np.abs(np.nan_to_num(scores)).max()) or 1
            self._curves, self._y_range = scores, (-reach, reach)
            self.label = f"{len(self._regions)} DMN regions\n(SD)"
        self.plot.setYRange(*self._y_range, padding=0)
        for curve in self._curves.T[np.isfinite(self._curves).all(axis=0)]:
            self.add_curve(curve, theme.colours().muted + ("ff" if self._stacked else "70"))

    def numbers(self) -> Columns:
        series = shown_series(self.session)
        if series is None:
            return {}
        regions = self.session.preferences.dmn_regions.value
        return self.time_column | {AAL.names[each]: series.values[:, each] for each in regions}

    def row_area(self, row: int) -> QRectF:
        area = self.data_area
        height = area.height() / len(self._regions)
        return QRectF(0, area.top() + row * height, area.right(), height)

    def paint_margins(self, painter: QPainter) -> None:
        super().paint_margins(painter)
        if not self._stacked:
            return
        for row in range(0, len(self._regions) - 1, 4):
            painter.fillRect(self.row_area(row).united(self.row_area(row + 1)), STRIPE)
        for rows, name in self._row_names():
            area = self.row_area(rows[0]).united(self.row_area(rows[-1])).adjusted(8, 0, 0, 0)
            flags = Align.AlignVCenter | Qt.TextFlag.TextDontClip
            painter.drawText(area, flags, name.replace("_", " "))
        for row in np.flatnonzero(np.isnan(self._curves).any(axis=0)):
            area = self.row_area(int(row)).adjusted(LEFT_MARGIN, 0, 0, 0)
            painter.drawText(area, Align.AlignCenter | Qt.TextFlag.TextDontClip, "no signal")
        scale = f"{ROW_SD:g} SD\na row"
        painter.drawText(self.bar_area, Align.AlignVCenter, scale)

    def paint_live(self, painter: QPainter) -> None:
        region = self.session.cursor.region.value
        if region not in self._regions:
            return
        row, accent = self._regions.index(region), theme.colours().accent
        if self._stacked:
            band = QColor(accent)
            band.setAlpha(45)
            area = self.row_area(row)
            area.setLeft(LEFT_MARGIN if area.height() < NAME_HEIGHT else 0)
            painter.fillRect(area, band)
        else:
            painter.setPen(QColor(accent))
            painter.drawText(self.data_area.adjusted(4, 0, 0, 0), Align.AlignTop, AAL.names[region])
        self.stroke(painter, self._curves[:, row], self._y_range, accent)

    def clicked(self, seconds: float, y: float) -> None:
        if self._stacked:
            distances = np.abs(-np.arange(len(self._regions)) - y)
        else:
            distances = np.abs(self._curves[self.session.cursor.volume.value] - y)
        if np.isfinite(distances).any():
            self.session.go_to_region(self._regions[int(np.nanargmin(distances))])

    @property
    def _stacked(self) -> bool:
        return self.session.display.stacked.value

    def _row_names(self) -> list[tuple[list[int], str]]:
        """Where rows are too low for a name each, left and right share one."""
        height = self.row_area(0).height()
        named: list[tuple[list[int], str]] = []
        for row, region in enumerate(self._regions):
            name = AAL.names[region]
            if height < NAME_HEIGHT and named and named[-1][1] == name[:-1] + "L":
                named[-1] = [row - 1, row], name[:-1] + "L/R"
            else:
                named.append(([row], name))
        spaced, free_from = [], -np.inf
        for rows, name in named:
            if (middle := np.mean(rows) * height) >= free_from:
                spaced.append((rows, name))
                free_from = middle + NAME_HEIGHT - 0.01
        return spaced
