"""The selected region's scalogram."""

from collections.abc import Sequence

import numpy as np

from app.state.session import Session
from app.state.spectra import Scalograms, Spectra
from app.views.base import Columns
from app.views.plots.chart import Lane
from app.views.plots.lanes import scalogram_lane
from app.views.plots.time_plot import TimePlot
from ml_core.arrays import Floats


class ScalogramView(TimePlot):
    def __init__(self, session: Session, spectra: Spectra) -> None:
        super().__init__(session, "Scalogram")
        self._spectra = spectra
        spectra.changed.connect(self.blank)
        spectra.denoised_changed.connect(self.invalidate)
        session.cursor.region.changed.connect(self.invalidate)

    def lanes(self) -> Sequence[Lane] | str:
        if (found := self._spectra.scalograms) is None:
            return self._spectra.problem
        sizes, title = self._selected(found)
        if np.isnan(sizes).any():
            return f"{title} has no signal in this scan."
        return [scalogram_lane(sizes, found.frequencies, found.transform, found.unit, title)]

    def columns(self) -> Columns:
        if (found := self._spectra.scalograms) is None:
            return {}
        rows = zip(found.frequencies, self._selected(found)[0], strict=True)
        return {f"{hz:.5f}_hz": row for hz, row in rows}

    def _selected(self, scalograms: Scalograms) -> tuple[Floats, str]:
        region, denoised = self.session.cursor.region.value, self._spectra.denoised
        name = self.session.series.atlas.titles[region]
        if denoised is not None and denoised.region == region:
            return denoised.sizes, f"{name}, denoised"
        return np.asarray(scalograms.sizes[region]), name
