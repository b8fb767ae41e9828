"""Plots of one signal, light enough to follow the crosshair."""

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter

from app import theme
from app.state.grid import Grid
from app.state.session import Session
from app.state.spectra import MOST_DENOISED_VOLUMES, Spectra
from app.views.base import Columns
from app.views.drawing import Align, short_number
from app.views.plots.time_marks import LEFT_MARGIN
from app.views.plots.time_plot import TimePlot
from ml_core.arrays import Floats


class TracePlot(TimePlot):
    """The scale is written to the right; the last of `traces` is the main one."""

    def caption(self) -> str:
        raise NotImplementedError

    def traces(self) -> dict[str, Floats]:
        raise NotImplementedError

    def draw(self) -> None:
        self.name_rows([])

    def numbers(self) -> Columns:
        traces = {} if self.message else self.traces()
        return self.time_column | traces if traces else {}

    def paint_live(self, painter: QPainter) -> None:
        area = self.data_area
        margin = QRectF(8, area.top(), LEFT_MARGIN, area.height())
        fit = painter.fontMetrics().elidedText
        lines = (
            fit(line, Qt.TextElideMode.ElideMiddle, LEFT_MARGIN - 12)
            for line in self.caption().splitlines()
        )
        painter.drawText(margin, Align.AlignVCenter | Qt.TextFlag.TextDontClip, "\n".join(lines))
        traces = list(self.traces().values())
        present = np.ravel(traces)[np.isfinite(traces).ravel()]
        if not present.size:
            painter.drawText(area, Align.AlignCenter, "No time series here")
            return
        low, high = float(present.min()), float(present.max())
        painter.drawText(self.bar_area, Align.AlignTop, short_number(high))
        painter.drawText(self.bar_area, Align.AlignBottom, short_number(low))
        y_range = (low, high) if high > low else (low - 1, high + 1)
        for trace in traces[:-1]:
            self.stroke(painter, trace, y_range, theme.colours().muted)
        self.stroke(painter, traces[-1], y_range, self.colour())

    def colour(self) -> str:
        return theme.colours().accent


class MeanPlot(TracePlot):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "DMN mean", time_axis=False)
        for source in (session.series, session.series.plotted):
            source.changed.connect(self.update)

    def caption(self) -> str:
        series = self.session.series
        return f"DMN mean\n{'raw' if series.shown is series.raw else 'cleaned'} (a.u.)"

    def colour(self) -> str:
        return theme.colours().curves[1]

    def traces(self) -> dict[str, Floats]:
        if (series := self.session.series.shown) is None:
            return {}
        covered = series.covered
        regions = [each for each in self.session.series.network if covered[each]]
        return {"dmn_mean": series.values[:, regions].mean(axis=1)} if regions else {}


class VoxelPlot(TracePlot):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Voxel")
        cursor = session.cursor
        for source in (cursor.position, cursor.region, session.series, session.layers):
            source.changed.connect(self.update)

    def caption(self) -> str:
        if self.session.layers.run is None:
            return f"{self.session.series.atlas.titles[self.session.cursor.region.value]}\n(a.u.)"
        return "Voxel at the crosshair\nuncleaned (a.u.)"

    def colour(self) -> str:
        return theme.colours().curves[2] if self.session.layers.run else theme.colours().accent

    def traces(self) -> dict[str, Floats]:
        session = self.session
        region = session.series.atlas.names[session.cursor.region.value]
        signal = signal_at_crosshair(session)
        return {} if signal is None else {"voxel" if session.layers.run else region: signal}


def signal_at_crosshair(session: Session) -> Floats | None:
    """The voxel's, or without voxels the selected region's."""
    cursor, scan, series = session.cursor, session.layers.run, session.series.shown
    if scan is None:
        return None if series is None else series.values[:, cursor.region.value]
    voxel = Grid.of(scan.stored, scan.affine).voxel_at(cursor.position.value)
    if voxel is None or scan.volume_count != cursor.volume_count.value:
        return None
    return scan.scaled(scan.stored[voxel])


class DenoisedPlot(TracePlot):
    def __init__(self, session: Session, spectra: Spectra) -> None:
        super().__init__(session, "Denoised series")
        self._spectra = spectra
        spectra.changed.connect(self.blank)
        spectra.denoised_changed.connect(self.update)

    def draw(self) -> None:
        super().draw()
        if self._spectra.scalograms is None:
            self.show_message(self._spectra.problem)
        elif len(self.times) > MOST_DENOISED_VOLUMES:
            self.show_message(f"Denoising takes at most {MOST_DENOISED_VOLUMES:,} volumes.")

    def caption(self) -> str:
        denoised = self._spectra.denoised
        region = denoised.region if denoised else self.session.cursor.region.value
        name = self.session.series.atlas.titles[region]
        return f"{name}\ndenoised (SD)\ngrey: before"

    def traces(self) -> dict[str, Floats]:
        denoised, scores = self._spectra.denoised, self._spectra.scores
        if denoised is None or scores is None:
            return {}
        return {"before_sd": scores[:, denoised.region], "denoised_sd": denoised.signal}
