"""Scalograms of every region and the denoised selected one, worked out in the background."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from PySide6.QtCore import QObject, Signal

from app.jobs import Latest
from app.state.display import Transform
from app.state.session import Session
from ml_core.arrays import Floats
from ml_core.progress import Progress
from ml_core.signals import pft
from ml_core.signals.connectivity import standardised

REGIONS_AT_ONCE = 8
MOST_DENOISED_VOLUMES = 5000  # its memory grows with the square of the length


@dataclass(frozen=True, eq=False)
class Scalograms:
    transform: Transform
    frequencies: Floats
    sizes: Floats  # region, frequency, time; of standard scores, and NaN without a signal

    @property
    def unit(self) -> str:
        return "|X|\nSD·s" if self.transform == "pft" else "|W|\na.u."


@dataclass(frozen=True, eq=False)
class Denoised:
    region: int
    signal: Floats  # in standard deviations of the original
    sizes: Floats  # frequency, time


class Spectra(QObject):
    changed = Signal()
    denoised_changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.scores: Floats | None = None  # time, region
        self.scalograms: Scalograms | None = None
        self.denoised: Denoised | None = None
        self._jobs = Latest(session.jobs)
        display = session.display
        for signal in (session.series.changed, display.transform.changed):
            signal.connect(self._start_scalograms)
        for signal in (session.cursor.region.changed, display.denoising.changed):
            signal.connect(self._start_denoising)
        self._start_scalograms()

    @property
    def problem(self) -> str:
        """Why there are no scalograms."""
        subject = self._session.subject
        if subject is None or self.scores is None:
            return self._session.series.problem
        return "Scalograms need the TR." if subject.tr is None else "Working out the scalograms…"

    def _start_scalograms(self) -> None:
        series = self._session.series.shown
        self.scores = None if series is None else standardised(series.values)
        self.denoised = None
        self._set_scalograms(None)
        self._jobs.cancel("scalograms")
        if self.scores is not None and self._tr:
            task = partial(
                scalograms_of, self.scores, self._tr, self._session.display.transform.value
            )
            self._jobs["scalograms"] = self._session.start(
                "Scalograms", task, self._set_scalograms, quiet=True
            )
        self._start_denoising()

    def _start_denoising(self) -> None:
        self._jobs.cancel("denoising")
        display, region = self._session.display, self._session.cursor.region.value
        scores, threshold = self.scores, display.denoising.value
        possible = scores is not None and len(scores) <= MOST_DENOISED_VOLUMES
        possible = possible and self._session.series.shown is not None
        if scores is not None and possible and self._tr and threshold:
            task = partial(_denoised, scores, region, self._tr, threshold, display.transform.value)
            self._jobs["denoising"] = self._session.start(
                "Denoising", task, self._set_denoised, quiet=True
            )
        else:
            self._set_denoised(None)

    @property
    def _tr(self) -> float | None:
        return self._session.subject.tr if self._session.subject else None

    def _set_scalograms(self, scalograms: Scalograms | None) -> None:
        self.scalograms = scalograms
        self.changed.emit()

    def _set_denoised(self, denoised: Denoised | None) -> None:
        self.denoised = denoised
        self.denoised_changed.emit()


def scalograms_of(
    scores: Floats, tr: float, transform: Transform, progress: Progress
) -> Scalograms:
    method = pft.pft
    if transform == "cwt":
        from ml_core.signals.cwt import morlet as method
    frequencies = pft.frequency_grid(tr)
    sizes = np.full((scores.shape[1], len(frequencies), len(scores)), np.nan, np.float32)
    usable = np.flatnonzero(np.isfinite(scores).all(axis=0))
    for start in progress.each(range(0, len(usable), REGIONS_AT_ONCE), "Scalograms"):
        regions = usable[start : start + REGIONS_AT_ONCE]
        sizes[regions] = np.abs(method(scores[:, regions].astype(np.float32), tr, frequencies))
    return Scalograms(transform, frequencies, sizes)


def _denoised(
    scores: Floats,
    region: int,
    tr: float,
    threshold: float,
    transform: Transform,
    progress: Progress,
) -> Denoised:
    signal = pft.denoise(scores[:, region], tr, threshold)
    return Denoised(
        region, signal, scalograms_of(signal[:, None], tr, transform, progress).sizes[0]
    )
