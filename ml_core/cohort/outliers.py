"""A study's quality measures side by side, and the runs that stand out for the worse."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ml_core.arrays import Floats, Mask
from ml_core.cohort.outcome import Measures

FEWEST_RUNS = 5  # below it, quartiles say nothing
FENCE_IQRS = 1.5


@dataclass(frozen=True)
class Measure:
    field: str  # of `Measures`
    title: str
    least_gap: float  # beyond the quartile, for a measure on which most runs are equal
    higher_is_worse: bool = True


MEASURES = (
    Measure("mean_fd", "Mean FD (mm)", 0.02),
    Measure("flagged_percent", "Flagged volumes (%)", 5.0),
    Measure("peak_dvars", "Peak DVARS (× median)", 0.1),
    Measure("median_tsnr", "Median tSNR", 2.0, higher_is_worse=False),
)


@dataclass(frozen=True, eq=False)
class Spread:
    measure: Measure
    values: Floats  # a run each; NaN where it is not known
    quartiles: tuple[float, float, float]
    outliers: Mask  # beyond Tukey's fence, on the bad side


def spreads(runs: Sequence[Measures]) -> list[Spread]:
    """One for each measure that is known of any run."""
    found = []
    for measure in MEASURES:
        values = np.array([getattr(run, measure.field) for run in runs], dtype=float)
        known = values[np.isfinite(values)]
        if known.size:
            low, middle, high = np.percentile(known, [25, 50, 75]).tolist()
            gap = max(FENCE_IQRS * (high - low), measure.least_gap)
            beyond = values > high + gap if measure.higher_is_worse else values < low - gap
            outliers = beyond & (known.size >= FEWEST_RUNS)
            found.append(Spread(measure, values, (low, middle, high), outliers))
    return found
