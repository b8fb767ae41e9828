"""The probabilities at which a result is inconclusive, and how the others read."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ml_core.arrays import Floats, Integers, Mask
from ml_core.evaluation.priors import class_ratios, reweighted

_WANTED_RIGHT = 0.77  # about four in five
_COIN_TOSS = (0.4, 0.6)  # never reads as a class, however good the model
_CONFIDENCES = np.arange(60, 100) / 100  # of the likelier side, had the cohort been half affected
# Among fewer readings than these, four in five can be right by luck.
_FEWEST_PEOPLE, _SMALLEST_SHARE = 10, 0.2


@dataclass(frozen=True)
class Zone:
    """A result is inconclusive while the condition's probability lies between `low` and `high`."""

    low: float
    high: float
    share_read: float  # of the people, those who get a reading
    share_right: float  # of those readings
    sensitivity: float  # these two are among the people who get a reading
    specificity: float

    def reads(self, probabilities: Floats) -> Mask:
        """Whether each row of probabilities by class reads as its most probable class."""
        return _outside(probabilities, self.low, self.high)

    @staticmethod
    def fit(probabilities: Floats, labels: Integers, weights: Floats) -> Zone | None:
        """The narrowest zone outside which about four readings in five are right, if any.

        A reading is right if it names the right side: the first class, or any other. The two
        sides count equally, or naming the larger group would pass for skill.
        """
        base_rate = float(np.average(labels > 0, weights=weights))
        balanced = weights * class_ratios(2, base_rate, 0.5)[np.minimum(labels, 1)]
        is_right = (probabilities.argmax(axis=1) > 0) == (labels > 0)
        for confidence in _CONFIDENCES:
            ends = np.array([[confidence, 1 - confidence], [1 - confidence, confidence]])
            low, high = reweighted(ends, 0.5, base_rate)[:, 1].round(2).tolist()
            low, high = min(low, _COIN_TOSS[0]), max(high, _COIN_TOSS[1])
            read = _outside(probabilities, low, high)
            if weights[read].sum() < max(_FEWEST_PEOPLE, _SMALLEST_SHARE * weights.sum()):
                return None
            if np.average(is_right[read], weights=balanced[read]) >= _WANTED_RIGHT:
                return Zone(low, high, 0, 0, 0, 0).measured(probabilities, labels, weights)
        return None

    def measured(self, probabilities: Floats, labels: Integers, weights: Floats) -> Zone:
        """Return the same limits, with their record among these people."""
        read = weights * self.reads(probabilities)
        said = probabilities.argmax(axis=1)
        return Zone(
            self.low,
            self.high,
            _share(read > 0, weights),
            _share((said > 0) == (labels > 0), read),
            *side_rates(said, labels, read),
        )


def side_rates(said: Integers, labels: Integers, weights: Floats) -> tuple[float, float]:
    """Sensitivity and specificity: every other class against the first."""
    return _share(said > 0, weights * (labels > 0)), _share(said == 0, weights * (labels == 0))


def _outside(probabilities: Floats, low: float, high: float) -> Mask:
    affected = 1 - probabilities[..., 0]
    is_unaffected = probabilities.argmax(axis=-1) == 0
    return np.asarray(np.where(is_unaffected, affected <= low, affected >= high))


def _share(rows: Mask, weights: Floats) -> float:
    return float(weights[rows].sum() / (weights.sum() or 1))
