"""What the networks read: a run's spectral peaks and time points, and the cohort's norms."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy import fft, ndimage

from ml_core.arrays import Floats, Integers
from ml_core.grids import sample_nearest
from ml_core.models.mcnne.grid import GRID_AFFINE, GRID_SHAPE, painter
from ml_core.progress import Progress
from ml_core.quality.masks import template_brain
from ml_core.signals.cleaning import clean
from ml_core.signals.regional import tissue_signals
from ml_core.values import Confounds, RegionalSeries, Scan

PEAKS = ("magnitude", "position")
SMOOTHING_SIGMA_MM = 8 / np.sqrt(8 * np.log(2))  # 8 mm at half height
_VOXELS_AT_ONCE = 10_000


@dataclass(frozen=True, eq=False)
class Spectra:
    """One run, a column for each region or for each pixel. NaN where it was not covered."""

    peaks: Floats
    time_points: Floats


@dataclass(frozen=True)
class Reduction:
    """How the time axis is reduced."""

    peak: str
    window_s: float  # 0 is the whole run
    relative: bool  # to the person's median, and time points as sizes; otherwise from 0 to 1
    time_points: int
    view: str

    def of_signals(self, signals: Floats, tr: float) -> Spectra:
        # Not `regress_global_signal`, which gives every column the same size.
        mean = np.nanmean(signals, axis=1)
        signals = signals - np.outer(mean, np.linalg.pinv(mean[:, None]) @ signals)
        peaks = self.peaks(signals, tr)
        # Midpoints of equal stretches, which avoids the filter's edges.
        times = (np.arange(self.time_points) + 0.5) * len(signals) / self.time_points
        sample = signals[times.astype(int)]
        if self.relative:
            peaks = peaks / np.nanmedian(peaks)
            sample = np.abs(sample) / np.nanmedian(signals.std(axis=0))
        else:
            peaks = peaks / np.nanmax(peaks)
            sample = (sample - np.nanmin(signals)) / (np.nanmax(signals) - np.nanmin(signals))
        return Spectra(peaks.astype(np.float32), sample.astype(np.float32))

    def peaks(self, signals: Floats, tr: float) -> Floats:
        """Each column's highest FFT peak above 0 Hz, averaged over overlapping windows."""
        length = len(signals)
        if self.window_s:
            length = min(length, max(4, round(self.window_s / tr)))
        starts = range(0, len(signals) - length + 1, max(1, length // 3))
        hertz = fft.rfftfreq(length, tr)[1:]
        total = np.zeros(signals.shape[1])
        for start in starts:
            size = np.abs(fft.rfft(signals[start : start + length], axis=0)[1:])
            total += hertz[size.argmax(axis=0)] if self.peak == "position" else size.max(axis=0)
        return np.where(np.isfinite(signals[0]), total / len(starts), np.nan)

    def of_voxels(self, signals: Floats, sources: Integers, tr: float) -> Spectra:
        """The three images, from what `brain_signals` gives."""
        voxels = self.of_signals(signals, tr)
        values = np.vstack([voxels.peaks, voxels.time_points]).T
        paint = painter(sources, len(values), self.view)
        weight = paint @ np.isfinite(values[:, :1])
        pixels = (paint @ np.nan_to_num(values) / np.where(weight > 0, weight, np.nan)).T
        return Spectra(pixels[0].astype(np.float32), pixels[1:].astype(np.float32))


def brain_signals(
    scan: Scan, series: RegionalSeries, confounds: Confounds | None, progress: Progress
) -> tuple[Floats, Integers]:
    """An MNI scan's smoothed and cleaned voxels by time, and which each of the paper's shows."""
    signals, sources = _smoothed_signals(scan, progress.part(0, 0.5))
    tissues = tissue_signals(scan, progress.part(0.5, 0.6))
    starts = range(0, signals.shape[1], _VOXELS_AT_ONCE)
    for start in progress.part(0.6, 1).each(starts, "Cleaning voxels"):
        block = signals[:, start : start + _VOXELS_AT_ONCE]
        block[:] = clean(replace(series, values=block, coverage=None), tissues, confounds).values
    return signals, sources


def _smoothed_signals(scan: Scan, progress: Progress) -> tuple[Floats, Integers]:
    inside = template_brain(scan.grid_shape, scan.affine)
    inside &= scan.stored.max(axis=3) > scan.stored.min(axis=3)
    signals = np.empty((scan.volume_count, inside.sum()), np.float32)
    for index in progress.each(range(scan.volume_count), "Smoothing volumes"):
        volume = np.where(inside, scan.volume(index), 0)
        signals[index] = ndimage.gaussian_filter(volume, SMOOTHING_SIGMA_MM / scan.voxel_mm)[inside]
    numbers = np.zeros(scan.grid_shape, dtype=int)
    numbers[inside] = np.arange(signals.shape[1]) + 1
    return signals, sample_nearest(numbers, scan.affine, GRID_SHAPE, GRID_AFFINE)


_LARGEST_Z = 3.0
_SMALLEST_PEAK = 1e-3
_SMALLEST_SPREAD = 0.02


@dataclass(frozen=True, eq=False)
class Norms:
    """On a log scale, where peaks are about normal. NaN is a source that was not covered."""

    OUTLIER_LIMIT: ClassVar[float] = 1.5

    mean: Floats  # geometric; zero for a source that nobody had
    spread: Floats
    limit: float  # the root mean square z that 99% of the cohort stay under

    @staticmethod
    def of(peaks: Floats) -> "Norms":
        logs = np.ma.masked_invalid(_log(peaks))  # type: ignore[no-untyped-call]
        spread = np.maximum(logs.std(axis=0).filled(1), _SMALLEST_SPREAD)
        usual = Norms(np.exp(logs.mean(axis=0).filled(-np.inf)), spread, 1.0)
        return replace(usual, limit=float(np.percentile(list(map(usual.outlier_score, peaks)), 99)))

    def winsorise(self, peaks: Floats) -> Floats:
        """Gaps take the mean, which is neutral, and no one source can decide the answer."""
        return np.asarray(self.mean * np.exp(self.deviations(peaks) * self.spread))

    def deviations(self, peaks: Floats) -> Floats:
        return np.asarray(np.clip(np.nan_to_num(self._z(peaks)), -_LARGEST_Z, _LARGEST_Z))

    def outlier_score(self, peaks: Floats) -> float:
        """One at the edge of the cohort."""
        size = np.sqrt(np.nanmean(self._z(peaks)[self.mean > 0] ** 2))
        return float(size / max(self.limit, 1))

    def _z(self, peaks: Floats) -> Floats:
        return np.asarray((_log(peaks) - _log(self.mean)) / self.spread)


def _log(peaks: Floats) -> Floats:
    return np.asarray(np.log(np.maximum(peaks, _SMALLEST_PEAK)))
