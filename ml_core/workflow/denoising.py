"""A subject's signals under any atlas and denoising strategy, and their seed maps."""

from dataclasses import replace

import numpy as np

from ml_core.arrays import Floats, Mask
from ml_core.findings import InputError
from ml_core.progress import SILENT, Progress
from ml_core.regions import Atlas
from ml_core.signals.cleaning import MODELS_STRATEGY, TOO_SHORT, Cleaner, Strategy, clean, expand
from ml_core.signals.nuisance import compcor_regressors, tissue_regressors
from ml_core.signals.regional import regional_means
from ml_core.signals.seed import SeedMapper, regional_mapper, voxel_mapper
from ml_core.subject import Subject
from ml_core.values import RegionalSeries

SEED_STRATEGY = Strategy("Seed maps", global_signal=True, optional=True)


def atlas_series(subject: Subject, atlas: Atlas, progress: Progress = SILENT) -> RegionalSeries:
    """Plain regional means under any atlas.

    Parameters
    ----------
    subject : Subject
        With a scan in MNI space.
    atlas : Atlas
        From `read_atlas`.
    progress : Progress, optional

    Returns
    -------
    RegionalSeries
    """
    if subject.raw_series is not None and subject.raw_series.atlas is atlas:
        return subject.raw_series
    if subject.scan is None:
        raise InputError(f"{subject.name} has no voxels, so no other atlas can be laid over it.")
    if subject.space != "mni":
        raise InputError(f"{subject.name} is not in MNI space, where atlases lie: preprocess it.")
    return regional_means(subject.scan, progress, atlas)


def denoise_series(
    subject: Subject,
    raw: RegionalSeries,
    strategy: Strategy = MODELS_STRATEGY,
    progress: Progress = SILENT,
) -> RegionalSeries:
    """Clean regional means of the subject's run. What the models read does not change.

    Parameters
    ----------
    subject : Subject
    raw : RegionalSeries
        `subject.raw_series`, or from `atlas_series`.
    strategy : Strategy, optional
        One of `STRATEGIES`, or your own.
    progress : Progress, optional

    Returns
    -------
    RegionalSeries

    Raises
    ------
    InputError
        If the input lacks a signal that the strategy needs, or is too short for it.
    """
    progress(0, "Denoising")
    censored = _censored(subject, strategy)
    regressors = _regressors(subject, strategy, censored)
    series = clean(replace(raw, censored=censored), regressors, band_hz=strategy.band_hz)
    if not strategy.optional and any(finding.code == TOO_SHORT for finding in series.findings):
        raise InputError(
            f"The run is too short for {regressors.shape[1]} regressors in this band: choose a "
            "smaller strategy or a wider band."
        )
    return series


def seed_mapper(subject: Subject, progress: Progress = SILENT) -> SeedMapper:
    """Prepare seed correlation maps. `correlate()` of the result is the default mode network.

    A scan is smoothed by 6 mm and band-passed, with motion and the global signal regressed out. For
    a regional series, each region's correlation is painted on the template.

    Parameters
    ----------
    subject : Subject
        Outside MNI space, seeds are in the scan's own millimetres.
    progress : Progress, optional

    Returns
    -------
    SeedMapper
    """
    scan, maps = subject.scan, subject.quality.maps if subject.quality else None
    if scan is None and subject.series is not None:
        return regional_mapper(subject.series)
    if scan is None or maps is None:
        raise InputError(f"{subject.name} is not a time series, so it has no networks to map.")
    censored = _censored(subject, SEED_STRATEGY)
    regressors = _regressors(subject, SEED_STRATEGY, censored)
    cleaner = Cleaner.of(regressors, censored, scan.tr, SEED_STRATEGY.band_hz)
    return voxel_mapper(scan, maps.mask, cleaner, progress)


def _censored(subject: Subject, strategy: Strategy) -> Mask:
    if strategy.censor and subject.quality is not None:
        return subject.quality.flagged
    return np.zeros(subject.volume_count, bool)


def _regressors(subject: Subject, strategy: Strategy, censored: Mask) -> Floats:
    quality, confounds = subject.quality, subject.confounds
    scan = subject.scan if subject.space == "mni" else None
    nothing = np.empty((subject.volume_count, 0))

    def required(signals: Floats | None, columns: int, name: str) -> Floats:
        if not strategy.optional and (signals is None or signals.shape[1] < columns):
            raise InputError(f"This strategy needs {name}, which {subject.name} does not give.")
        return nothing if signals is None else signals

    means: list[Floats] = [nothing]
    if strategy.motion:
        motion = confounds.motion if confounds else None
        means.append(required(motion, 6, "the six motion parameters"))
    if strategy.tissues:
        means.append(required(tissue_regressors(scan, confounds), 2, "white matter and CSF"))
    if strategy.global_signal and quality is not None:
        means.append(quality.global_signal[:, None])
    regressors = [expand(np.hstack(means)) if strategy.expanded else np.hstack(means)]
    if count := strategy.compcor:
        components = compcor_regressors(scan, confounds, count, ~censored)
        regressors.append(required(components, count, "voxels of white matter and CSF"))
    if strategy.censor and quality is not None:
        regressors.append(1.0 * (np.arange(len(nothing))[:, None] >= np.array(quality.steps)))
    return np.hstack(regressors)
