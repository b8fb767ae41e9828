"""Whether a run can be trusted: its measures, the checks on them, and the verdict."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ml_core.arrays import Floats, Mask
from ml_core.findings import NOT_BOLD, Finding, Level, Topic, info
from ml_core.progress import SILENT, Progress
from ml_core.quality.checks import CHECKS, coupling, input_errors
from ml_core.quality.masks import regions_filled
from ml_core.quality.measures import Carpet, Maps, Measures, measure_scan, measure_series
from ml_core.quality.motion import jenkinson_displacement, motion_percentile, moved_volumes
from ml_core.quality.run import MARKED, MOVED, Context, MeasuredRun
from ml_core.quality.verdict import (
    CheckLevel,
    CheckResult,
    Limits,
    Verdict,
    headline_of,
    verdict_of,
    worst_first,
)
from ml_core.signals.cleaning import usable_regions
from ml_core.signals.lesions import AFFINE, signal_map
from ml_core.values import POWER_OVER_JENKINSON, Confounds, RegionalSeries, Scan, Space

_UNUSABLE = "unusable"
_CHECK_BY_ID = {check.id: check for check in CHECKS}


@dataclass(frozen=True, eq=False)
class Quality:
    """Traces have a value for each volume. What the input cannot tell is None."""

    checks: tuple[CheckResult, ...]  # worst first
    reasons: tuple[Finding, ...]  # the checks worth saying: an error fails, a warning cautions
    unusable: str  # why these are no brain's signals; empty for a brain, however much it moved
    motion: Floats | None  # volume, 6: millimetres, then radians
    framewise_displacement: Floats | None  # Power's, in millimetres
    mean_fd: float | None  # Power's: of that trace, or converted from the mean that was given
    jenkinson_fd: float | None  # the same on ABIDE's scale, to compare with its people
    dvars: Floats  # in multiples of the run's median; zero at the first volume
    dvars_limit: float
    global_signal: Floats
    flagged: Mask  # the volumes that are censored
    flags: Mapping[str, Mask]  # and why
    steps: tuple[int, ...]  # the first volume after each step that is regressed out
    slice_spikes: Floats | None  # slice as acquired, volume; see `artefacts.SPIKE_LIMIT`
    carpet: Carpet
    maps: Maps | None
    acquired: Measures  # of the raw run where we have it, with any dropped volumes
    coverage: Floats | None  # share of each region
    limits: Mapping[str, Limits] = field(default_factory=dict)  # that `with_limits` was given

    @property
    def verdict(self) -> Verdict:
        return verdict_of(check.level for check in self.checks)

    @property
    def headline(self) -> str:
        return headline_of(self.checks)

    @property
    def is_partial_pass(self) -> bool:
        """True if no check is beyond its limit, but some could not be made."""
        return self.verdict is Verdict.PASS and any(each.value is None for each in self.checks)

    @property
    def median_tsnr(self) -> float | None:
        return self.maps.median_tsnr if self.maps else None

    @property
    def motion_percentile(self) -> float | None:
        """0 to 100 among ABIDE; higher moved more."""
        return None if self.jenkinson_fd is None else motion_percentile(self.jenkinson_fd)

    def __repr__(self) -> str:
        return f"Quality({self.headline!r}, {len(self.checks)} checks)"

    def flagged_at(self, fd_limit_mm: float) -> Mask:
        """Return the volumes to censor under another limit on framewise displacement."""
        if (displacement := self.framewise_displacement) is None:
            return self.flagged
        # A confounds file marks the volumes that passed the usual limit too.
        flags = dict(self.flags)
        flags[MARKED] = flags[MARKED] & ~flags[MOVED]
        flags[MOVED] = moved_volumes(displacement, fd_limit_mm)
        return np.asarray(np.any(list(flags.values()), axis=0))

    def with_limits(self, limits: Mapping[str, Limits]) -> Quality:
        """Judge by a lab's own limits. `reasons`, which guard the models, stay as they are."""
        judged = (each.judged(limits.get(each.id, each.limits)) for each in self.checks)
        return replace(self, checks=worst_first(judged), limits=limits)

    def to_json(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict.value,
            "headline": self.headline,
            "checks": [check.to_json() for check in self.checks],
        }


def assess(
    scan: Scan | None,
    space: Space,
    raw_series: RegionalSeries | None,
    confounds: Confounds | None,
    mean_fd: float | None,
    progress: Progress = SILENT,
    context: Context | None = None,
    measures: Measures | None = None,
) -> Quality:
    """Judge a run from its voxels, or else from its regional series. One of them is needed.

    `mean_fd` is Jenkinson's, and counts only where the confounds give no trace. `measures` saves
    measuring the scan again.
    """
    if scan is not None:
        measures = measures or measure_scan(scan, space == "mni", progress)
    elif raw_series is not None:
        measures = measure_series(raw_series)
    else:
        raise ValueError("assess needs a scan or a regional series")
    coverage = _coverage(raw_series, scan, measures.maps) if raw_series else None
    given = None if mean_fd is None else POWER_OVER_JENKINSON * mean_fd
    run = MeasuredRun(scan, raw_series, measures, confounds, given, coverage, context or Context())

    # Another kind of image would fail the checks of a BOLD run for false reasons.
    is_bold = all(error.code != NOT_BOLD for error in run.context.errors)
    applied = (check.apply(run) for check in CHECKS if is_bold or check.measure is input_errors)
    checks = worst_first(filter(None, applied))
    fatal = (each for each in checks if each.level is CheckLevel.FAIL and _is_fatal(each))
    motion, spikes = confounds.motion if confounds else None, run.acquired.artefacts.spike_scores
    jenkinson_fd = run.mean_fd and run.mean_fd / POWER_OVER_JENKINSON
    if motion is not None and run.displacement is not None and len(motion) > 1:
        jenkinson_fd = float((jenkinson_displacement(motion) * (run.displacement > 0))[1:].mean())
    return Quality(
        checks=checks,
        reasons=_reasons(checks, run),
        unusable=next((each.message for each in fatal), ""),
        motion=motion,
        framewise_displacement=run.displacement,
        mean_fd=run.mean_fd,
        jenkinson_fd=jenkinson_fd,
        dvars=run.dvars,
        dvars_limit=run.dvars_limit,
        global_signal=measures.global_signal,
        flagged=run.flagged,
        flags=run.flags,
        steps=run.steps,
        slice_spikes=None if spikes is None else spikes[:, run.in_step],
        carpet=measures.carpet,
        maps=measures.maps,
        acquired=run.acquired,
        coverage=coverage,
    )


def _coverage(series: RegionalSeries, scan: Scan | None, maps: Maps | None) -> Floats:
    coverage = usable_regions(series) * (1.0 if series.coverage is None else series.coverage)
    if scan is None or maps is None:
        return np.asarray(coverage)
    # Strong shading hides the middle of the brain from the plain mask.
    lit = regions_filled(signal_map(scan).lit, AFFINE, series.atlas)
    filled = np.maximum(lit, regions_filled(maps.mask, maps.affine, series.atlas))
    return np.asarray(np.minimum(coverage, filled))


def _is_fatal(result: CheckResult) -> bool:
    return _CHECK_BY_ID[result.id].fatal


def _reasons(checks: tuple[CheckResult, ...], run: MeasuredRun) -> tuple[Finding, ...]:
    """A fatal fault stands alone, since it makes other checks fail for false reasons."""
    findings = tuple(filter(None, (_finding(check, run) for check in checks)))
    return (
        tuple(each for each in findings if each.code == _UNUSABLE and each.bears_on)[:1] or findings
    )


def _finding(result: CheckResult, run: MeasuredRun) -> Finding | None:
    check = _CHECK_BY_ID[result.id]
    code = check.code or check.id
    if check.measure is input_errors:
        return None  # they are findings already
    if result.level is CheckLevel.FAIL:
        # Whether a bare series is a brain's is judged against each model's own training cohort.
        topics = () if check.measure is coupling and run.scan is None else (Topic.RUN,)
        return Finding(Level.ERROR, _UNUSABLE if check.fatal else code, result.message, topics)
    if result.level is CheckLevel.CAUTION:
        return Finding(Level.WARNING, code, result.message, (Topic.RUN,))
    if result.level is CheckLevel.NOT_MADE:
        return info("motion_unknown", result.message) if code == "motion" else None
    is_worth_saying = check.always_reported or result.measurement.acted_on
    return info(code, result.message) if is_worth_saying else None
