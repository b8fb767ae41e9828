"""Plots of one signal: the network's mean, the voxel at the crosshair, and a denoised region."""

from collections.abc import Sequence

import numpy as np

from app import theme
from app.state.grid import Grid
from app.state.session import Session
from app.state.spectra import MOST_DENOISED_VOLUMES, Spectra
from app.views.plots.chart import Lane, Line
from app.views.plots.time_plot import TimePlot
from ml_core.arrays import Floats


def _one_trace(label: str, columns: dict[str, Floats], colour: str) -> list[Lane]:
    lines = [Line(y, colour, "value", width=1.5) for y in columns.values() if np.isfinite(y).any()]
    return [Lane(label, lines) if lines else Lane(label, rows=(), title="No time series here")]


class MeanPlot(TimePlot):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "DMN mean")
        for source in (session.series, session.series.plotted):
            source.changed.connect(self.blank)

    def lanes(self) -> Sequence[Lane] | str:
        series = self.session.series
        label = f"DMN mean\n{'raw' if series.shown is series.raw else 'cleaned'} (a.u.)"
        return _one_trace(label, self.columns(), theme.colours().curves[1])

    def columns(self) -> dict[str, Floats]:
        if (series := self.session.series.shown) is None:
            return {}
        covered = series.covered
        regions = [each for each in self.session.series.network if covered[each]]
        return {"dmn_mean": series.values[:, regions].mean(axis=1)} if regions else {}


class VoxelPlot(TimePlot):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Voxel")
        cursor = session.cursor
        for source in (cursor.position, cursor.region, session.series, session.layers):
            source.changed.connect(self.invalidate)

    def lanes(self) -> Sequence[Lane] | str:
        session, colours = self.session, theme.colours()
        if session.layers.run is None:
            title = session.series.atlas.titles[session.cursor.region.value]
            return _one_trace(f"{title}\n(a.u.)", self.columns(), colours.accent)
        return _one_trace(
            "Voxel at the crosshair\nuncleaned (a.u.)", self.columns(), colours.curves[2]
        )

    def columns(self) -> dict[str, Floats]:
        session = self.session
        region = session.series.atlas.names[session.cursor.region.value]
        signal = signal_at_crosshair(session)
        return {} if signal is None else {"voxel" if session.layers.run else region: signal}


def signal_at_crosshair(session: Session) -> Floats | None:
    """Return the voxel's signal, or the selected region's if there are no voxels."""
    cursor, scan, series = session.cursor, session.layers.run, session.series.shown
    if scan is None:
        return None if series is None else series.values[:, cursor.region.value]
    voxel = Grid.of(scan.stored, scan.affine).voxel_at(cursor.position.value)
    if voxel is None or scan.volume_count != cursor.volume_count.value:
        return None
    return scan.scaled(scan.stored[voxel])


class DenoisedPlot(TimePlot):
    def __init__(self, session: Session, spectra: Spectra) -> None:
        super().__init__(session, "Denoised series")
        self._spectra = spectra
        spectra.changed.connect(self.blank)
        spectra.denoised_changed.connect(self.invalidate)

    def lanes(self) -> Sequence[Lane] | str:
        if self._spectra.scalograms is None:
            return self._spectra.problem
        if self.session.cursor.volume_count.value > MOST_DENOISED_VOLUMES:
            return f"Denoising takes at most {MOST_DENOISED_VOLUMES:,} volumes."
        if (denoised := self._spectra.denoised) is None:
            return "Denoising…"
        colours, (before, after) = theme.colours(), self.columns().values()
        label = f"{self.session.series.atlas.titles[denoised.region]}\ndenoised (SD)\ngrey: before"
        lines = (
            Line(before, colours.muted, "before"),
            Line(after, colours.accent, "after", width=1.5),
        )
        return [Lane(label, lines)]

    def columns(self) -> dict[str, Floats]:
        denoised, scores = self._spectra.denoised, self._spectra.scores
        if denoised is None or scores is None:
            return {}
        return {"before_sd": scores[:, denoised.region], "denoised_sd": denoised.signal}
