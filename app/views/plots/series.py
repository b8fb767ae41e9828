"""The time series of the default mode network's regions."""

from collections.abc import Sequence

from app import theme
from app.state.session import Session
from app.views.base import Columns
from app.views.plots.chart import Lane
from app.views.plots.lanes import RegionCurves
from app.views.plots.time_plot import TimePlot
from ml_core.signals.connectivity import standardised

LEAST_ROW_HEIGHT = 5.3
TALLEST = 100_000


class NetworkPlot(TimePlot):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "DMN time series")
        self._curves: RegionCurves | None = None
        for source in (session.series, session.series.plotted):
            source.changed.connect(self.blank)
        for state in (session.display.stacked, session.cursor.region):
            state.changed.connect(self.invalidate)

    def lanes(self) -> Sequence[Lane] | str:
        shown, stacked = self.session.series, self.session.display.stacked.value
        regions = shown.plotted.value if shown.shown else ()
        self.least_height = max(26, round(min(30, len(regions)) * LEAST_ROW_HEIGHT))
        self.setMaximumHeight(TALLEST if regions else 2 * self.least_height)
        if shown.shown is None:
            return shown.problem
        scores, names = (
            standardised(shown.shown.values[:, regions]),
            map(shown.short_title, regions),
        )
        self._curves = RegionCurves(scores, regions, shown.atlas, list(names), stacked)
        return [self._curves.lane(theme.colours(), self.session.cursor.region.value)]

    def columns(self) -> Columns:
        if (series := self.session.series.shown) is None:
            return {}
        regions, names = self.session.series.plotted.value, series.atlas.names
        return {names[each]: series.values[:, each] for each in regions}

    def clicked(self, volume: int, y: float) -> None:
        if curves := self._curves:
            self.session.go_to_region(curves.regions[curves.row_at(volume, y)], curves.atlas)
