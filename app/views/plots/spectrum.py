"""The power spectrum of the voxel under the crosshair, up to the Nyquist frequency."""

import numpy as np
from PySide6.QtWidgets import QVBoxLayout

from app import theme
from app.state.session import Session
from app.views.base import Columns, View
from app.views.plots.chart import Band, Chart, Lane, Line
from app.views.plots.plot import Plot
from app.views.plots.traces import signal_at_crosshair
from app.widgets import with_spacing
from ml_core.arrays import Floats
from ml_core.signals.cleaning import BAND_HZ
from ml_core.signals.spectrum import power_spectrum

DEPTH_DB = 40  # below the peak
FEWEST_VOLUMES = 8


def spectrum_chart(hz: Floats, power: Floats, tr: float, colours: theme.Colours) -> Chart:
    decibels = 10 * np.log10(np.maximum(power, 1e-300))
    top = float(decibels.max())
    lane = Lane(
        f"Power spectrum (dB)\npeak at {hz[power.argmax()]:.3f} Hz\nshaded: resting band",
        [Line(decibels, colours.curves[2], "dB")],
        bands=[Band(BAND_HZ, colours.accent + "22", upright=True)],
        y_range=(top - DEPTH_DB, top + 1),
        key=[(f"Nyquist\n{0.5 / tr:.3g} Hz", colours.muted)],
    )
    return Chart(hz, "Frequency (Hz)", "{x:.3f} Hz", [lane], (0, 0.5 / tr))


class SpectrumView(View):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Power spectrum")
        self.setMinimumHeight(90)
        self.plot = Plot()
        with_spacing(QVBoxLayout(self)).addWidget(self.plot)
        cursor = session.cursor
        for source in (cursor.position, cursor.region, session.layers, session.series):
            source.changed.connect(self.invalidate)

    def blank(self) -> None:
        self.plot.show_message("")
        super().blank()

    def redraw(self) -> None:
        subject, spectrum, colours = self.session.subject, self._spectrum(), theme.colours()
        if spectrum is None or subject is None or subject.tr is None:
            why = "needs the TR" if subject and not subject.tr else "there is no signal here"
            self.plot.show_message(f"{self.title}: {why}.")
        else:
            self.plot.show_chart(spectrum_chart(*spectrum, subject.tr, colours), colours)

    def numbers(self) -> Columns:
        return dict(zip(("frequency_hz", "power"), self._spectrum() or (), strict=False))

    def _spectrum(self) -> tuple[Floats, Floats] | None:
        subject, signal = self.session.subject, signal_at_crosshair(self.session)
        if subject is None or subject.tr is None or signal is None:
            return None
        if np.isfinite(signal).sum() < FEWEST_VOLUMES or np.nanmin(signal) == np.nanmax(signal):
            return None
        return power_spectrum(signal, subject.tr)
