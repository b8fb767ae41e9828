"""A subject's signals under any atlas and denoising strategy, and their seed maps."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from nibabel import Nifti1Image
from nibabel.spatialimages import SpatialImage

from ml_core.arrays import Floats, Mask
from ml_core.findings import InputError
from ml_core.grids import nifti_image
from ml_core.io.atlas import as_atlas
from ml_core.progress import SILENT, Progress
from ml_core.regions import Atlas
from ml_core.signals.cleaning import (
    BAND_HZ,
    FD_LIMIT_MM,
    MAX_CENSORED_SHARE,
    MODELS_STRATEGY,
    TOO_SHORT,
    Cleaner,
    Strategy,
    as_strategy,
    degrees_of_freedom,
    expand,
)
from ml_core.signals.nuisance import compcor_regressors, tissue_regressors
from ml_core.signals.regional import regional_means
from ml_core.signals.seed import SeedMapper, regional_mapper, voxel_mapper
from ml_core.subject import Subject
from ml_core.values import RegionalSeries
from ml_core.workflow.arguments import check_subject

SEED_STRATEGY = Strategy("Seed maps", global_signal=True, optional=True)


@dataclass(frozen=True, eq=False)
class Denoising:
    """A strategy as it applies to one run."""

    cleaner: Cleaner
    regressors: dict[str, int]  # how many of each kind, besides the trends
    degrees_of_freedom: int


def atlas_series(
    subject: Subject, atlas: Atlas | str | Path | SpatialImage, progress: Progress = SILENT
) -> RegionalSeries:
    """Return plain regional means under any atlas.

    Parameters
    ----------
    subject : Subject
        With a scan in MNI space.
    atlas : Atlas, path or nibabel image
        A label image in MNI space, or "aal". `read_atlas` gives its regions names.
    progress : Progress, optional

    Returns
    -------
    RegionalSeries
    """
    check_subject(subject)
    atlas = as_atlas(atlas)
    if subject.raw_series is not None and subject.raw_series.atlas is atlas:
        return subject.raw_series
    if subject.scan is None:
        raise InputError(f"{subject.name} has no voxels, so no other atlas can be laid over it.")
    if subject.space != "mni":
        raise InputError(f"{subject.name} is not in MNI space, where atlases lie: preprocess it.")
    return regional_means(subject.scan, progress, atlas)


def denoise_series(
    subject: Subject,
    raw: RegionalSeries | None = None,
    strategy: Strategy | str = MODELS_STRATEGY,
    progress: Progress = SILENT,
) -> RegionalSeries:
    """Clean regional means of the subject's run. What the models read does not change.

    Parameters
    ----------
    subject : Subject
    raw : RegionalSeries, optional
        From `atlas_series`; by default, the AAL means.
    strategy : str or Strategy, optional
        "default", "none", "6p", "9p", "24p", "36p" or "acompcor", or your own.
    progress : Progress, optional

    Returns
    -------
    RegionalSeries

    Raises
    ------
    InputError
        If the input lacks a signal that the strategy needs, or is too short for it.
    """
    raw = atlas_series(subject, "aal") if raw is None else raw
    if not isinstance(raw, RegionalSeries):
        raise TypeError(
            f"raw is a RegionalSeries from atlas_series, not {type(raw).__name__}. To choose a "
            "strategy, write strategy=…."
        )
    progress(0, "Denoising")
    return plan_denoising(subject, strategy).cleaner.clean(raw)


def denoise_run(
    subject: Subject, strategy: Strategy | str = MODELS_STRATEGY, *, interpolate: bool = False
) -> Nifti1Image:
    """Clean every voxel of the subject's run, as `denoise_series` cleans regions.

    Parameters
    ----------
    subject : Subject
        With a BOLD run.
    strategy : str or Strategy, optional
    interpolate : bool, default=False
        Fill the censored volumes. They are otherwise zero, which leaves correlations unchanged.

    Returns
    -------
    nibabel.Nifti1Image
        In float32, with each voxel's mean removed.
    """
    cleaner = plan_denoising(subject, strategy).cleaner
    if (scan := subject.scan) is None:
        raise InputError(f"{subject.name} is a regional series, and has no voxels to denoise.")
    cleaning = cleaner.apply(np.eye(scan.volume_count))
    cleaning[cleaner.censored & (not interpolate)] = 0
    cleaned = np.empty(scan.stored.shape, np.float32, order="F")
    for z in range(scan.grid_shape[2]):
        values = scan.scaled(scan.stored[:, :, z]).astype(float)
        # A voxel with a missing value has no signal to clean.
        cleaned[:, :, z] = np.nan_to_num(values.reshape(-1, len(cleaning)) @ cleaning.T).reshape(
            values.shape
        )
    return nifti_image(cleaned, scan.affine, subject.tr)


def seed_mapper(
    subject: Subject, progress: Progress = SILENT, *, strategy: Strategy | str | None = None
) -> SeedMapper:
    """Prepare seed correlation maps. `correlate()` of the result is the default mode network.

    A scan is smoothed by 6 mm. For a regional series, each region's correlation is painted on the
    template.

    Parameters
    ----------
    subject : Subject
        Outside MNI space, seeds are in the scan's own millimetres.
    progress : Progress, optional
    strategy : str or Strategy, optional
        By default, the run is band-passed, with motion and the global signal regressed out.

    Returns
    -------
    SeedMapper
    """
    check_subject(subject)
    scan, maps = subject.scan, subject.quality.maps if subject.quality else None
    if scan is None and subject.series is not None:
        if strategy is None:
            return regional_mapper(subject.series)
        return regional_mapper(denoise_series(subject, strategy=strategy), keep_global=True)
    if scan is None or maps is None:
        raise InputError(f"{subject.name} is not a time series, so it has no networks to map.")
    cleaner = plan_denoising(subject, strategy or SEED_STRATEGY).cleaner
    return voxel_mapper(scan, maps.mask, cleaner, progress)


def plan_denoising(subject: Subject, strategy: Strategy | str) -> Denoising:
    """Work out what a strategy removes from this run, or raise if it cannot be carried out.

    Only the two built-in recipes fall back, with a finding, on a run too short or too restless.
    """
    check_subject(subject)
    strategy, tr = as_strategy(strategy), subject.tr
    may_fall_back = strategy in (MODELS_STRATEGY, SEED_STRATEGY)
    if tr is None and strategy.band_hz not in (None, BAND_HZ):
        raise InputError(f"The TR of {subject.name} is unknown, and a band in Hz needs it.")
    censored = _censored(subject, strategy)
    kinds = _regressors(subject, strategy, censored)
    regressors = np.hstack([np.empty((len(censored), 0)), *kinds.values()])
    most_censored = MAX_CENSORED_SHARE if may_fall_back else 1
    cleaner = Cleaner.of(regressors, censored, tr, strategy.band_hz, most_censored)
    count = regressors.shape[1]
    if not may_fall_back and any(finding.code == TOO_SHORT for finding in cleaner.findings):
        raise InputError(
            f"The run is too short for {count} regressors in this band, with {(~censored).sum()} "
            f"of its {len(censored)} volumes kept: choose a smaller strategy or a wider band."
        )
    return Denoising(
        cleaner,
        {kind: columns.shape[1] for kind, columns in kinds.items() if columns.size},
        degrees_of_freedom(cleaner.censored, count, tr, strategy.band_hz),
    )


def _censored(subject: Subject, strategy: Strategy) -> Mask:
    """Mark the volumes to leave out. Those without values in the input always are."""
    quality, raw = subject.quality, subject.raw_series
    empty = np.zeros(subject.volume_count, bool)
    if raw is not None and raw.censored is not None:
        empty |= raw.censored
    if not strategy.censor or quality is None:
        return empty
    if strategy.fd_limit_mm == FD_LIMIT_MM:
        return quality.flagged
    if quality.framewise_displacement is None:
        raise InputError(
            f"A limit on displacement needs a motion trace, and {subject.name} has none."
        )
    return np.asarray(empty | quality.flagged_at(strategy.fd_limit_mm))


def _regressors(subject: Subject, strategy: Strategy, censored: Mask) -> dict[str, Floats]:
    """Return the nuisance signals, time by signal, under the name of their kind."""
    quality, confounds = subject.quality, subject.confounds
    scan = subject.scan if subject.space == "mni" else None
    nothing = np.empty((subject.volume_count, 0))

    def required(signals: Floats | None, columns: int, name: str) -> Floats:
        if not strategy.optional and (signals is None or signals.shape[1] < columns):
            raise InputError(f"This strategy needs {name}, which {subject.name} does not give.")
        return nothing if signals is None else signals

    kinds = {}
    if strategy.motion:
        motion = confounds.motion if confounds else None
        kinds["motion"] = required(motion, 6, "the six motion parameters")
    if strategy.tissues:
        kinds["tissues"] = required(tissue_regressors(scan, confounds), 2, "white matter and CSF")
    if strategy.global_signal and quality is not None:
        kinds["global_signal"] = quality.global_signal[:, None]
    if strategy.expanded:
        kinds = {kind: expand(signals) for kind, signals in kinds.items()}
    if count := strategy.compcor:
        components = compcor_regressors(scan, confounds, count, ~censored)
        kinds["acompcor"] = required(components, count, "voxels of white matter and CSF")
    if strategy.censor and quality is not None:
        kinds["steps"] = 1.0 * (np.arange(len(nothing))[:, None] >= np.array(quality.steps))
    return kinds
