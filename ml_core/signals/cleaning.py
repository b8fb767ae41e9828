"""Censoring, nuisance regression and band-pass, and the strategies that combine them.

Filter and regression together are one orthogonal projection, so cleaning a series that is
already clean changes nothing. A Butterworth filter would narrow the band again on each pass,
and the training series arrive filtered.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from ml_core.arrays import Floats, Mask
from ml_core.findings import Finding, InputError, Topic, info, warning
from ml_core.values import Confounds, RegionalSeries

BAND_HZ = (0.01, 0.1)
FD_LIMIT_MM = 0.5
MIN_COVERAGE = 0.25
MAX_CENSORED_SHARE = 0.5
TOO_SHORT, TOO_MUCH_TO_CENSOR = "too_short_to_clean", "too_much_to_censor"
TRENDS = 2  # linear and quadratic
_MAX_GAP_SHARE = 0.1
_MIN_FREE_COMPONENTS = 8


@dataclass(frozen=True)
class Strategy:
    """What to take out of a run, besides its linear and quadratic trends.

    Parameters
    ----------
    title : str
    motion, tissues, global_signal : bool
        Regress out the six motion parameters; mean white matter and CSF; the brain's mean.
    compcor : int
        And this many aCompCor components.
    expanded : bool
        With the derivatives and squares of all but the components.
    band_hz : (float, float) or None
    censor : bool
        Censor the volumes that the quality checks flagged, and regress out the steps they found.
    optional : bool
        Go on without a signal that the input lacks.
    fd_limit_mm : float
        The framewise displacement over which a volume is censored.
    """

    title: str
    motion: bool = True
    tissues: bool = False
    compcor: int = 0
    global_signal: bool = False
    expanded: bool = False
    band_hz: tuple[float, float] | None = BAND_HZ
    censor: bool = True
    optional: bool = False
    fd_limit_mm: float = FD_LIMIT_MM

    def __post_init__(self) -> None:
        if self.band_hz and not 0 <= self.band_hz[0] < self.band_hz[1]:
            raise InputError("The band's lower edge must be from 0 Hz, and below its upper edge.")
        if not self.fd_limit_mm > 0:
            raise InputError("The limit on framewise displacement must be above 0 mm.")


MODELS_STRATEGY = Strategy("As the models read it", tissues=True, optional=True)
STRATEGIES = {
    "default": MODELS_STRATEGY,
    "none": Strategy("No nuisance signals", motion=False),
    "6p": Strategy("6 parameters"),
    "9p": Strategy("9 parameters", tissues=True, global_signal=True),
    "24p": Strategy("24 parameters", expanded=True),
    "36p": Strategy("36 parameters", tissues=True, global_signal=True, expanded=True),
    "acompcor": Strategy("aCompCor and 6 parameters", compcor=5),
}


def as_strategy(strategy: Strategy | str) -> Strategy:
    """Look a strategy up by its name in `STRATEGIES`, unless it is one already."""
    if isinstance(strategy, Strategy):
        return strategy
    if not isinstance(strategy, str):
        raise TypeError(f"A strategy is a name or a Strategy, not {type(strategy).__name__}.")
    if strategy.lower() not in STRATEGIES:
        raise InputError(f"There is no strategy “{strategy}”: choose from {', '.join(STRATEGIES)}.")
    return STRATEGIES[strategy.lower()]


def degrees_of_freedom(
    censored: Mask, regressors: int, tr: float | None, band_hz: tuple[float, float] | None
) -> int:
    """Count the frequencies that pass, in the share of volumes kept, less trends and regressors."""
    passed = _pass_band(len(censored), tr, band_hz)[0].sum()
    return max(0, int(passed * np.mean(~censored)) - TRENDS - regressors)


@dataclass(frozen=True, eq=False)
class Cleaner:
    """One run's cleaning, which is the same linear map for every region or voxel."""

    censored: Mask
    passed: Mask  # which cosine components the filter keeps
    regressors: Floats  # interpolated, filtered and scaled; the first is the constant
    findings: tuple[Finding, ...]

    @classmethod
    def of(
        cls,
        regressors: Floats,
        censored: Mask,
        tr: float | None,
        band_hz: tuple[float, float] | None,
        most_censored: float = MAX_CENSORED_SHARE,
    ) -> "Cleaner":
        count = len(censored)
        censored, findings = _limit_censoring(censored, most_censored)
        passed, band_findings = _pass_band(count, tr, band_hz)
        time = np.linspace(-1, 1, count)
        design = _interpolate(np.column_stack([time, time**2, regressors]), censored)
        if min(passed.sum(), count - censored.sum()) < design.shape[1] + _MIN_FREE_COMPONENTS:
            message = "The run is too short to filter and regress: only each mean was removed."
            band_findings = (warning(TOO_SHORT, message, Topic.RUN),)
            passed, design = np.arange(count) > 0, design[:, :0]
        # Scaling by the whole size lets lstsq drop a constant regressor's rounding residue.
        design = design / np.maximum(np.linalg.norm(design, axis=0), np.finfo(float).tiny)
        design = np.column_stack([np.full(count, count**-0.5), _band_pass(design, passed)])
        return cls(censored, passed, design, findings + band_findings)

    def clean(self, raw: RegionalSeries) -> RegionalSeries:
        """Clean the usable regions, and make the others NaN."""
        usable = usable_regions(raw)
        values, findings = np.full(raw.values.shape, np.nan), self.findings
        values[:, usable] = self.apply(raw.values[:, usable])
        if gaps := int((~np.isfinite(raw.values[:, usable])).any(axis=1).sum()):
            message = f"Missing values in {gaps} volumes were filled in from their neighbours."
            findings = (warning("gaps_filled", message, Topic.RUN), *findings)
        return replace(raw, values=values, censored=self.censored, findings=findings)

    def apply(self, signals: Floats) -> Floats:
        """Censored volumes are interpolated for the filter, and left out of the regression."""
        filtered, kept = (
            _band_pass(_interpolate(signals, self.censored), self.passed),
            ~self.censored,
        )
        weights = np.linalg.pinv(self.regressors[kept], rcond=1e-9) @ filtered[kept]
        return np.asarray(filtered - self.regressors @ weights)

    def projection(self) -> Floats:
        """Return the matrix that takes a raw signal to its clean form in an orthonormal basis.

        Dot products, and so correlations, survive, and there are far fewer components than volumes.
        """
        identity, kept = np.eye(len(self.censored)), ~self.censored
        spanning = self.passed | (np.arange(len(kept)) == 0)
        basis = np.linalg.qr(fft.idct(identity[:, spanning], axis=0, norm="ortho")[kept]).Q
        return np.asarray(basis.T @ self.apply(identity)[kept])


def clean(
    raw: RegionalSeries,
    nuisance: Floats | None = None,
    confounds: Confounds | None = None,
    band_hz: tuple[float, float] | None = BAND_HZ,
) -> RegionalSeries:
    """Clean `raw` of `nuisance`, of its motion where known, and of its `censored` volumes."""
    count = len(raw.values)
    regressors = [np.empty((count, 0)) if nuisance is None else nuisance]
    if confounds is not None and confounds.motion is not None:
        regressors.append(confounds.motion)
    censored = np.zeros(count, bool) if raw.censored is None else raw.censored
    return Cleaner.of(np.column_stack(regressors), censored, raw.tr, band_hz).clean(raw)


def expand(regressors: Floats) -> Floats:
    """Add backward differences and the squares of both, as fMRIPrep expands its confounds."""
    changes = np.diff(regressors, axis=0, prepend=np.nan)
    return np.column_stack([regressors, changes, regressors**2, changes**2])


def usable_regions(raw: RegionalSeries) -> Mask:
    """Mark the regions that vary, have few gaps and are enough in view."""
    present = np.isfinite(raw.values)
    varies = np.fmax.reduce(raw.values) > np.fmin.reduce(raw.values)
    usable = varies & (present.mean(axis=0) >= 1 - _MAX_GAP_SHARE)
    return np.asarray(usable if raw.coverage is None else usable & (raw.coverage >= MIN_COVERAGE))


def _limit_censoring(flagged: Mask, most: float) -> tuple[Mask, tuple[Finding, ...]]:
    count = f"{flagged.sum()} of {len(flagged)} volumes"
    if flagged.mean() > most:
        message = f"{count} are flagged: too many to censor."
        return np.zeros_like(flagged), (warning(TOO_MUCH_TO_CENSOR, message, Topic.RUN),)
    message = f"{count} were censored, and are left out of correlations."
    return flagged, (info("censored", message),) if flagged.any() else ()


def _pass_band(
    count: int, tr: float | None, band: tuple[float, float] | None
) -> tuple[Mask, tuple[Finding, ...]]:
    """Mark the cosine components that the filter keeps."""
    all_but_mean = np.arange(count) > 0
    if band is None:
        return all_but_mean, ()
    if tr is None:
        message = "The signals were not band-pass filtered, because the TR is unknown."
        return all_but_mean, (warning("not_filtered", message),)
    low, high = band
    if low >= (nyquist := 0.5 / tr):
        raise InputError(
            f"A TR of {tr:g} s shows nothing above {nyquist:.3g} Hz, so the band must start below "
            "that."
        )
    hertz = np.arange(count) / (2 * count * tr)
    passed = all_but_mean & (hertz >= low) & (hertz <= high)
    if np.inf > high > nyquist:
        message = f"A TR of {tr:g} s shows nothing above {nyquist:.3f} Hz, so the band ends there."
        return passed, (warning("band_above_nyquist", message, Topic.RUN),)
    return passed, ()


def _interpolate(columns: Floats, censored: Mask) -> Floats:
    filled = np.array(columns, dtype=float)
    unknown = ~np.isfinite(filled) | censored[:, None]
    time = np.arange(len(filled))
    for index in np.flatnonzero(unknown.any(axis=0)):
        known = ~unknown[:, index]
        filled[:, index] = np.interp(time, time[known], filled[known, index]) if known.any() else 0
    return filled


def _band_pass(columns: Floats, passed: Mask) -> Floats:
    spectrum = fft.dct(columns, axis=0, norm="ortho")
    spectrum[~passed] = 0
    return np.asarray(fft.idct(spectrum, axis=0, norm="ortho"))
