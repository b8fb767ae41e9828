"""Censoring, nuisance regression and band-pass of regional series.

Filter and regression together are one orthogonal projection, so cleaning a series that is
already clean changes nothing. A Butterworth filter would narrow the band again on each pass,
and the training series arrive filtered.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from ml_core.arrays import Floats, Mask
from ml_core.findings import Finding, Topic, info, warning
from ml_core.values import Confounds, RegionalSeries

MIN_COVERAGE = 0.25
MAX_CENSORED_SHARE = 0.5
_MAX_GAP_SHARE = 0.1
_MIN_FREE_COMPONENTS = 8


@dataclass(frozen=True)
class CleaningSettings:
    band_hz: tuple[float, float] | None = (0.01, 0.1)
    regress_motion: bool = True
    regress_tissues: bool = True
    censor_above_mm: float | None = 0.5


def clean(
    raw: RegionalSeries,
    nuisance: Floats | None = None,
    confounds: Confounds | None = None,
    settings: CleaningSettings = CleaningSettings(),
) -> RegionalSeries:
    """Clean `raw`, given its white matter and CSF signals and its motion where known."""
    usable = _usable_regions(raw)
    censored, censor_findings = _volumes_to_censor(raw.values[:, usable], confounds, settings)
    regressors = _regressors(len(raw.values), nuisance, confounds, settings)
    passed, band_findings = _pass_band(len(raw.values), raw.tr, settings.band_hz)

    values = np.full(raw.values.shape, np.nan)
    if passed.sum() >= regressors.shape[1] + _MIN_FREE_COMPONENTS:
        signals = _interpolated(raw.values[:, usable], censored)
        values[:, usable] = _project(signals, _interpolated(regressors, censored), passed)
    else:
        message = "The run is too short to filter and regress: only each mean was removed."
        band_findings = (warning("too_short_to_clean", message),)
        signals = _interpolated(raw.values[:, usable], np.zeros_like(censored))
        values[:, usable] = signals - signals.mean(axis=0)
    if raw.censored is not None:
        censored = censored | raw.censored
    return replace(raw, values=values, censored=censored, findings=censor_findings + band_findings)


def _usable_regions(raw: RegionalSeries) -> Mask:
    present = np.isfinite(raw.values)
    varies = np.fmax.reduce(raw.values) > np.fmin.reduce(raw.values)
    usable = varies & (present.mean(axis=0) >= 1 - _MAX_GAP_SHARE)
    return np.asarray(usable if raw.coverage is None else usable & (raw.coverage >= MIN_COVERAGE))


def _volumes_to_censor(
    values: Floats, confounds: Confounds | None, settings: CleaningSettings
) -> tuple[Mask, tuple[Finding, ...]]:
    findings = []
    if gaps := int((~np.isfinite(values)).any(axis=1).sum()):
        message = f"Missing values in {gaps} volumes were filled in from their neighbours."
        findings.append(warning("gaps_filled", message))

    censored = np.zeros(len(values), dtype=bool)
    displacement = confounds.framewise_displacement if confounds else None
    if displacement is not None and settings.censor_above_mm is not None:
        moved = displacement > settings.censor_above_mm
        count = f"{moved.sum()} of {len(moved)} volumes moved over {settings.censor_above_mm:g} mm"
        if moved.mean() > MAX_CENSORED_SHARE:
            findings.append(
                warning("too_much_to_censor", f"{count}: too many to censor.", Topic.RUN)
            )
        elif moved.any():
            censored = moved
            findings.append(info("censored", f"{count}, and were replaced by interpolation."))
    return censored, tuple(findings)


def _regressors(
    count: int, nuisance: Floats | None, confounds: Confounds | None, settings: CleaningSettings
) -> Floats:
    time = np.linspace(-1, 1, count)
    columns: list[Floats] = [time, time**2]
    if settings.regress_tissues and nuisance is not None:
        columns.append(nuisance)
    if settings.regress_motion and confounds is not None and confounds.motion is not None:
        columns.append(confounds.motion)
    return np.column_stack(columns)


def _pass_band(
    count: int, tr: float | None, band: tuple[float, float] | None
) -> tuple[Mask, tuple[Finding, ...]]:
    """Which cosine components to keep."""
    all_but_mean = np.arange(count) > 0
    if band is None:
        return all_but_mean, ()
    if tr is None:
        message = "The signals were not band-pass filtered, because the TR is unknown."
        return all_but_mean, (warning("not_filtered", message),)
    low, high = band
    hertz = np.arange(count) / (2 * count * tr)
    passed = all_but_mean & (hertz >= low) & (hertz <= high)
    if high > (nyquist := 0.5 / tr):
        message = f"A TR of {tr:g} s shows nothing above {nyquist:.3f} Hz, so the band ends there."
        return passed, (warning("band_above_nyquist", message, Topic.RUN),)
    return passed, ()


def _interpolated(columns: Floats, censored: Mask) -> Floats:
    filled = np.array(columns, dtype=float)
    unknown = ~np.isfinite(filled) | censored[:, None]
    time = np.arange(len(filled))
    for index in np.flatnonzero(unknown.any(axis=0)):
        known = ~unknown[:, index]
        filled[:, index] = np.interp(time, time[known], filled[known, index]) if known.any() else 0
    return filled


def _project(signals: Floats, regressors: Floats, passed: Mask) -> Floats:
    spectrum = fft.dct(signals, axis=0, norm="ortho")
    spectrum[~passed] = 0
    design = fft.dct(regressors, axis=0, norm="ortho")[passed]
    # Scaling by the whole size lets lstsq drop a constant regressor's rounding residue.
    design /= np.maximum(np.linalg.norm(regressors, axis=0), np.finfo(float).tiny)
    spectrum[passed] -= design @ np.linalg.lstsq(design, spectrum[passed], rcond=1e-9)[0]
    return np.asarray(fft.idct(spectrum, axis=0, norm="ortho"))
