"""The power spectrum of the voxel under the crosshair, up to the Nyquist frequency."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen

from app import theme
from app.state.session import Session
from app.views.base import Columns, View
from app.views.drawing import Align, draw_message
from app.views.figure import fill, write, write_around
from app.views.plots.time_marks import LEFT_MARGIN, RIGHT_MARGIN
from app.views.plots.traces import signal_at_crosshair
from ml_core.arrays import Floats
from ml_core.signals.cleaning import BAND_HZ
from ml_core.signals.spectrum import power_spectrum

AXIS_HEIGHT = 18
DEPTH_DB = 40  # below the peak
FEWEST_VOLUMES = 8
TICKS_HZ = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5)
MOST_TICKS = 8


class SpectrumView(View):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Power spectrum")
        self.setMinimumHeight(90)
        cursor = session.cursor
        for source in (cursor.position, cursor.region, session.layers, session.series):
            source.changed.connect(self.update)

    def redraw(self) -> None:
        self.update()

    def numbers(self) -> Columns:
        return dict(zip(("frequency_hz", "power"), self._spectrum() or (), strict=False))

    @property
    def data_area(self) -> QRectF:
        return QRectF(self.rect()).adjusted(LEFT_MARGIN, 6, -RIGHT_MARGIN, -AXIS_HEIGHT)

    def paintEvent(self, event: QPaintEvent) -> None:
        subject, spectrum = self.session.subject, self._spectrum()
        with QPainter(self) as painter:
            if spectrum is None or subject is None or subject.tr is None:
                why = "needs the TR" if subject and not subject.tr else "there is no signal here"
                draw_message(painter, self.rect(), f"{self.title}: {why}.")
                return
            (hz, power), nyquist = spectrum, 0.5 / subject.tr
            area, colours = self.data_area, theme.colours()
            painter.fillRect(self.rect(), QColor(colours.plot))
            painter.setFont(theme.small_font())
            self._draw_axes(painter, nyquist)
            top = 10 * np.log10(power.max())
            depth = np.minimum(DEPTH_DB, top - 10 * np.log10(np.maximum(power, 1e-300)))
            x, y = hz / nyquist * area.width(), depth / DEPTH_DB * area.height()
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(colours.curves[2]), 0))
            painter.drawPath(pg.arrayToQPath(area.left() + x, area.top() + y))
            painter.setPen(QColor(colours.muted))
            label = f"Power spectrum (dB)\npeak at {hz[power.argmax()]:.3f} Hz"
            painter.drawText(QRectF(8, 0, LEFT_MARGIN, area.bottom()), Align.AlignVCenter, label)
            scale = QRectF(area.right() + 6, area.top(), RIGHT_MARGIN, area.height())
            for end, place in ((top, Align.AlignTop), (top - DEPTH_DB, Align.AlignBottom)):
                painter.drawText(scale, place, f"{end:.0f}".replace("-", "−"))

    def _spectrum(self) -> tuple[Floats, Floats] | None:
        subject, signal = self.session.subject, signal_at_crosshair(self.session)
        if subject is None or subject.tr is None or signal is None:
            return None
        if np.isfinite(signal).sum() < FEWEST_VOLUMES or np.nanmin(signal) == np.nanmax(signal):
            return None
        return power_spectrum(signal, subject.tr)

    def _draw_axes(self, painter: QPainter, nyquist: float) -> None:
        area, colours = self.data_area, theme.colours()
        low, high = area.left() + np.minimum(1, np.divide(BAND_HZ, nyquist)) * area.width()
        band = QRectF(low, area.top(), high - low, area.height())
        fill(painter, band, "#22" + colours.accent[1:])
        line = painter.fontMetrics().height()
        caption = QRectF(low + 4, area.bottom() - line, band.width() - 4, line)
        write(painter, caption, "resting-state band", colours.muted)
        fill(painter, QRectF(area.left(), area.bottom(), area.width(), 1), colours.border)
        row = QRectF(8, area.bottom() + 2, self.width() - 12, AXIS_HEIGHT - 2)
        write(painter, row, "Frequency (Hz)", colours.muted)
        step = next((each for each in TICKS_HZ if nyquist / each <= MOST_TICKS), nyquist)
        for tick in np.arange(0, 0.9 * nyquist, step).tolist():
            x = area.left() + tick / nyquist * area.width()
            fill(painter, QRectF(x, area.bottom(), 1, 4), colours.border)
            write_around(painter, row, x, f"{tick:g}", colours.muted)
        write_around(painter, row, area.right(), f"{nyquist:.3g} (Nyquist)", colours.muted)
