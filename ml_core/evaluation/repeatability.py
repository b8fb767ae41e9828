"""How far another run of the same person would move an answer."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ml_core.arrays import Floats

COVERAGE = 0.8
_NORMAL_QUANTILE = 1.2816  # for that coverage
_SUREST = 1e-9


@dataclass(frozen=True)
class Repeatability:
    """The standard deviation of one person's log odds, between runs that last `seconds`."""

    log_odds_sd: float
    seconds: float
    runs: int  # whose halves it was estimated from

    @staticmethod
    def of_halves(probabilities: Floats, seconds: Floats) -> Repeatability:
        """Estimate it from the probabilities of each run's two halves, and their length."""
        shares = np.clip(probabilities, _SUREST, 1 - _SUREST)
        gaps = np.diff(np.log(shares / (1 - shares)), axis=1)[:, 0]
        typical = float(np.median(seconds))
        variance = np.mean(gaps**2 / 2 * seconds / typical)
        return Repeatability(float(np.sqrt(variance)), typical, len(gaps))

    def interval(self, probability: float, seconds: float) -> tuple[float, float]:
        """Where a repeat of this run would fall. Both runs carry noise, which falls with length."""
        reach = _NORMAL_QUANTILE * self.log_odds_sd * math.sqrt(2 * self.seconds / seconds)
        low, high = (probability * math.exp(shift) for shift in (-reach, reach))
        return low / (low + 1 - probability), high / (high + 1 - probability)
