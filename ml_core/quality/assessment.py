"""Whether a run can be trusted: every measure, and the verdict drawn from them."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from ml_core.arrays import Floats, Mask
from ml_core.findings import Finding, Level
from ml_core.progress import SILENT, Progress
from ml_core.quality import rules
from ml_core.quality.masks import regions_filled, share_outside
from ml_core.quality.measures import Carpet, Maps, Measures, measure_scan, measure_series
from ml_core.quality.motion import jenkinson_displacement, motion_percentile
from ml_core.quality.rules import implausibility
from ml_core.values import Confounds, RegionalSeries, Scan, Space


class Verdict(StrEnum):
    PASS = "pass"
    CAUTION = "caution"
    FAIL = "fail"


@dataclass(frozen=True, eq=False)
class Quality:
    """Traces have a value for each volume. What the input cannot tell is None."""

    reasons: tuple[Finding, ...]  # worst first: an error fails the run, a warning cautions
    unusable: str  # why no model may read this; empty for a brain, however much it moved
    motion: Floats | None  # volume, 6: millimetres, then radians
    framewise_displacement: Floats | None  # Power's, in millimetres
    mean_fd: float | None  # of that trace, or else as it was given
    jenkinson_fd: float | None  # the mean on ABIDE's scale; a mean given alone is taken to be so
    motion_percentile: float | None  # 0 to 100 among ABIDE; higher moved more
    dvars: Floats  # in multiples of the run's median; zero at the first volume
    global_signal: Floats
    flagged: Mask  # over rules.FD_LIMIT_MM or rules.DVARS_LIMIT
    carpet: Carpet
    maps: Maps | None
    median_tsnr: float | None
    coverage: Floats | None  # share of each of the 116 regions

    @property
    def verdict(self) -> Verdict:
        levels = {reason.level for reason in self.reasons}
        if Level.ERROR in levels:
            return Verdict.FAIL
        return Verdict.CAUTION if Level.WARNING in levels else Verdict.PASS


def assess(
    scan: Scan | None,
    space: Space,
    raw_series: RegionalSeries | None,
    confounds: Confounds | None,
    mean_fd: float | None,
    progress: Progress = SILENT,
    *,
    registration_problem: str = "",
) -> Quality:
    """Judge a run from its voxels, or else from its regional series. One of them is needed."""
    coverage = regional = None
    if raw_series is not None:
        regional, usable = measure_series(raw_series.values)
        coverage = usable * (1.0 if raw_series.coverage is None else raw_series.coverage)
    measures = regional if scan is None else measure_scan(scan, space == "mni", progress)
    if measures is None:
        raise ValueError("assess needs a scan or a regional series")

    problems = [implausibility(measures), registration_problem]
    if scan is not None and (maps := measures.maps) is not None:
        problems.append(str(scan.metadata.get(rules.PROBLEM_FIELD, "")))
        if maps.has_baseline:
            problems.append(rules.size_problem(maps.mask, scan.voxel_mm))
        if space == "mni":
            filled = regions_filled(maps.mask, scan.affine)
            coverage = np.minimum(filled, 1 if coverage is None else coverage)
            problems.append(rules.alignment_problem(share_outside(maps.mask, scan.affine)))
    problems.append(rules.coverage_problem(coverage))

    quality = _from_measures(measures, confounds, mean_fd, coverage)
    unusable = next(filter(None, problems), "")
    return replace(quality, unusable=unusable, reasons=_reasons(quality, unusable))


def _from_measures(
    measures: Measures, confounds: Confounds | None, mean_fd: float | None, coverage: Floats | None
) -> Quality:
    changes = measures.change[measures.change > 0]
    dvars = measures.change / (np.median(changes) if changes.size else 1)
    flagged = dvars > (rules.DVARS_LIMIT if measures.maps else rules.REGIONAL_DVARS_LIMIT)
    displacement = None if confounds is None else confounds.framewise_displacement
    motion = None if confounds is None else confounds.motion
    jenkinson_fd = mean_fd if displacement is None else None
    if motion is not None and len(motion) > 1:
        jenkinson_fd = float(jenkinson_displacement(motion)[1:].mean())
    if displacement is not None and len(displacement) > 1:
        flagged |= displacement > rules.FD_LIMIT_MM
        mean_fd = float(displacement[1:].mean())
    tsnr = np.empty(0) if measures.maps is None else measures.maps.tsnr[measures.maps.mask]
    tsnr = tsnr[np.isfinite(tsnr)]
    return Quality(
        reasons=(),
        unusable="",
        motion=motion,
        framewise_displacement=displacement,
        mean_fd=mean_fd,
        jenkinson_fd=jenkinson_fd,
        motion_percentile=None if jenkinson_fd is None else motion_percentile(jenkinson_fd),
        dvars=dvars,
        global_signal=measures.global_signal,
        flagged=flagged,
        carpet=measures.carpet,
        maps=measures.maps,
        median_tsnr=float(np.median(tsnr)) if tsnr.size else None,
        coverage=coverage,
    )


def _reasons(quality: Quality, unusable: str) -> tuple[Finding, ...]:
    if unusable:
        return (Finding(Level.ERROR, "unusable", unusable),)
    found = (
        rules.judge_motion(quality.mean_fd),
        rules.judge_volumes(quality.flagged),
        rules.judge_tsnr(quality.median_tsnr),
        rules.judge_coverage(quality.coverage),
    )
    worst_first = list(Level)[::-1]
    return tuple(sorted(filter(None, found), key=lambda reason: worst_first.index(reason.level)))
