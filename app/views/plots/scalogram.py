"""The selected region's scalogram."""

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter

from app import theme
from app.state.layers import MapName
from app.state.session import Session
from app.state.spectra import Scalograms, Spectra
from app.views.base import Columns
from app.views.drawing import Align, apply_colour_map, draw_colour_bar, picture
from app.views.plots.time_plot import TimePlot
from ml_core.arrays import Floats

COLOUR_MAP: MapName = "viridis"
TRANSFORM_TITLES = {"pft": "PFT", "cwt": "Morlet CWT"}


def scalogram_picture(sizes: Floats, highest: float) -> QImage:
    return picture(apply_colour_map(sizes.T, (0, highest), COLOUR_MAP))


def frequency_range(scalograms: Scalograms) -> tuple[float, float]:
    """From the lower edge of the first row to the upper edge of the last."""
    first, last = map(float, scalograms.frequencies[[0, -1]])
    return first / 2, last + first / 2


class ScalogramView(TimePlot):
    def __init__(self, session: Session, spectra: Spectra) -> None:
        super().__init__(session, "Scalogram")
        self._spectra = spectra
        self._shown: tuple[QImage, float] | None = None
        spectra.changed.connect(self.blank)
        spectra.denoised_changed.connect(self._renew)
        session.cursor.region.changed.connect(self._renew)

    def draw(self) -> None:
        self._shown = None
        if (scalograms := self._spectra.scalograms) is None:
            self.show_message(self._spectra.problem)
            return
        self.label = f"{TRANSFORM_TITLES[scalograms.transform]}\nFrequency (Hz)"
        low, high = frequency_range(scalograms)
        self.plot.setYRange(low, high, padding=0)
        self.name_rows(
            [(hz, f"{hz:.2f}") for hz in np.arange(0.02, high, 0.02 + 0.02 * (high > 0.1))]
        )

    def numbers(self) -> Columns:
        if (scalograms := self._spectra.scalograms) is None:
            return {}
        rows = zip(scalograms.frequencies, self._sizes(scalograms), strict=True)
        return self.time_column | {f"{hz:.5f}_hz": row for hz, row in rows}

    def paint_live(self, painter: QPainter) -> None:
        if (scalograms := self._spectra.scalograms) is None:
            return
        area, name = (
            self.data_area,
            self.session.series.atlas.titles[self.session.cursor.region.value],
        )
        if self._shown is None:
            sizes = self._sizes(scalograms)
            self._shown = scalogram_picture(sizes, float(sizes.max())), float(sizes.max())
        image, highest = self._shown
        if np.isnan(highest):
            painter.drawText(area, Align.AlignCenter, f"{name} has no signal in this scan.")
            return
        painter.drawImage(area, image)
        draw_colour_bar(painter, self.bar_area, COLOUR_MAP, (0, highest), scalograms.unit)
        painter.setPen(QColor(theme.DARK.text))
        corner = QRectF(area.left() + 5, area.top() + 3, area.width(), area.height())
        title = f"{name}, denoised" if self._is_denoised else name
        painter.drawText(corner, Align.AlignTop | Qt.TextFlag.TextDontClip, title)

    @property
    def _is_denoised(self) -> bool:
        denoised = self._spectra.denoised
        return denoised is not None and denoised.region == self.session.cursor.region.value

    def _sizes(self, scalograms: Scalograms) -> Floats:
        if self._spectra.denoised and self._is_denoised:
            return self._spectra.denoised.sizes
        return np.asarray(scalograms.sizes[self.session.cursor.region.value])

    def _renew(self) -> None:
        self._shown = None
        self.update()
