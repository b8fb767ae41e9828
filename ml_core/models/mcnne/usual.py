"""The training cohort's usual peaks: what fills a gap, and what a person is compared with."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ml_core.arrays import Floats

_LARGEST_Z = 3.0
_SMALLEST_PEAK = 1e-3
_SMALLEST_SPREAD = 0.02


@dataclass(frozen=True, eq=False)
class Usual:
    """On a log scale, where peaks are about normal. NaN is a source that was not covered."""

    TOO_STRANGE: ClassVar[float] = 1.5

    mean: Floats  # geometric; zero for a source that nobody had
    spread: Floats
    limit: float  # the root mean square z that 99% of the cohort stay under

    @staticmethod
    def of(peaks: Floats) -> "Usual":
        logs = np.ma.masked_invalid(_log(peaks))  # type: ignore[no-untyped-call]
        spread = np.maximum(logs.std(axis=0).filled(1), _SMALLEST_SPREAD)
        usual = Usual(np.exp(logs.mean(axis=0).filled(-np.inf)), spread, 1.0)
        return replace(usual, limit=float(np.percentile(list(map(usual.strangeness, peaks)), 99)))

    def tamed(self, peaks: Floats) -> Floats:
        """Gaps take the mean, which is neutral, and no one source can decide the answer."""
        return np.asarray(self.mean * np.exp(self.deviations(peaks) * self.spread))

    def deviations(self, peaks: Floats) -> Floats:
        return np.asarray(np.clip(np.nan_to_num(self._z(peaks)), -_LARGEST_Z, _LARGEST_Z))

    def strangeness(self, peaks: Floats) -> float:
        """One at the edge of the cohort."""
        size = np.sqrt(np.nanmean(self._z(peaks)[self.mean > 0] ** 2))
        return float(size / max(self.limit, 1))

    def _z(self, peaks: Floats) -> Floats:
        return np.asarray((_log(peaks) - _log(self.mean)) / self.spread)


def _log(peaks: Floats) -> Floats:
    return np.asarray(np.log(np.maximum(peaks, _SMALLEST_PEAK)))
