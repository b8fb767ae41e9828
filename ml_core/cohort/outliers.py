"""A study's quality measures side by side, and the runs that stand out for the worse."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ml_core.arrays import Floats, Mask
from ml_core.cohort.limits import CHECK_BY_ID, LabLimits, limits_of, title_with_unit
from ml_core.cohort.outcome import Measures
from ml_core.quality.checks import CHECKS
from ml_core.quality.verdict import Limits

FEWEST_RUNS = 5  # below it, quartiles say nothing
NO_GROUP = "No group"
FENCE_IQRS = 1.5
LEAST_GAP = 0.1  # of the way from the median to the limit, for a measure on which most runs agree


@dataclass(frozen=True, eq=False)
class Spread:
    id: str
    title: str  # with the unit
    values: Floats  # a run each; NaN where it is not known
    quartiles: tuple[float, float, float]
    limits: Limits
    cautioned: Mask  # beyond the limit for Caution, and not that for Fail
    failed: Mask
    outliers: Mask  # beyond Tukey's fence, on the bad side

    @property
    def varies(self) -> bool:
        return bool(np.nanmin(self.values) < np.nanmax(self.values))


def spreads(runs: Sequence[Measures], lab: LabLimits) -> list[Spread]:
    """Return one for each check that was made, and for peak DVARS; the most telling first."""
    found = [
        _spread(
            check.id,
            title_with_unit(check),
            [run.checks.get(check.id) for run in runs],
            limits_of(check, lab),
            check.limits.caution,
            1 if check.higher_is_worse else -1,
        )
        for check in CHECKS
    ]
    dvars = [run.peak_dvars for run in runs]
    found.append(_spread("peak_dvars", "Peak DVARS (× median)", dvars, Limits(), 0, 1))
    return sorted(filter(None, found), key=_how_telling)


def motion_by_group(
    motion: Sequence[float | None], groups: Sequence[str], lab: LabLimits
) -> list[Spread]:
    """Return the spread of the runs' mean FD within each group, with its median in the title."""
    check, found = CHECK_BY_ID["fd_mean"], []
    for name in sorted(set(groups)):
        own = [mm if group == name else None for mm, group in zip(motion, groups, strict=True)]
        if spread := _spread(name, name, own, limits_of(check, lab), check.limits.caution, 1):
            found.append(replace(spread, title=f"{name}: median FD {spread.quartiles[1]:.2f} mm"))
    return found


def _how_telling(spread: Spread) -> tuple[int, ...]:
    counts = (-int(runs.sum()) for runs in (spread.failed, spread.cautioned, spread.outliers))
    return *counts, not spread.varies, spread.limits.caution is None


def _spread(
    name: str,
    title: str,
    measured: list[float | None],
    limits: Limits,
    usual_limit: float | None,
    worse: int,
) -> Spread | None:
    """Summarise a measure. One without a `usual_limit` only detects faults, and has no outliers."""
    values = np.array(measured, dtype=float)
    known = values[np.isfinite(values)]
    if not known.size:
        return None

    def beyond(limit: float | None) -> Mask:
        return np.asarray(worse * values > (np.inf if limit is None else worse * limit))

    low, middle, high = np.percentile(known, [25, 50, 75]).tolist()
    fence = None
    if usual_limit is not None and known.size >= FEWEST_RUNS:
        gap = max(FENCE_IQRS * (high - low), LEAST_GAP * abs(usual_limit - middle))
        fence = high + gap if worse > 0 else low - gap
    failed = beyond(limits.fail)
    cautioned = beyond(limits.caution) & ~failed
    return Spread(
        name, title, values, (low, middle, high), limits, cautioned, failed, beyond(fence)
    )
