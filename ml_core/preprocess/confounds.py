"""A run's nuisance signals, under fMRIPrep's column names."""

import numpy as np

from ml_core.arrays import Floats, Mask
from ml_core.io.confounds import MOTION_COLUMNS
from ml_core.signals.regional import tissue_signals
from ml_core.values import Confounds, Scan

DVARS_MEDIAN = 1000.0  # fMRIPrep scales the image to this before it takes DVARS
DVARS_VOXELS = 20_000


def confound_columns(run: Scan, brain: Mask, movement: Confounds | None) -> dict[str, Floats]:
    """`run` is in MNI space. What is not known has no column; a difference starts with NaN."""
    signals = run.stored[brain].T
    columns: dict[str, Floats] = {}
    if movement is not None and movement.motion is not None:
        columns |= zip(MOTION_COLUMNS, movement.motion.T, strict=True)
    columns["global_signal"] = signals.sum(axis=1, dtype=float) / max(signals.shape[1], 1)
    tissues = tissue_signals(run)
    if tissues.shape[1] == 2:
        columns["white_matter"], columns["csf"] = tissues.T
    for name, values in list(columns.items()):
        change = np.diff(values, prepend=np.nan)
        columns[f"{name}_derivative1"] = change
        columns[f"{name}_power2"] = values**2
        columns[f"{name}_derivative1_power2"] = change**2
    if movement is not None and (displacement := movement.framewise_displacement) is not None:
        columns["framewise_displacement"] = np.r_[np.nan, displacement[1:]]
    return columns | _dvars(signals[:, :: signals.shape[1] // DVARS_VOXELS + 1].astype(float))


def _dvars(signals: Floats) -> dict[str, Floats]:
    """Plain, and over what each voxel's spread and autocorrelation predict (Nichols 2017)."""
    signals = signals[:, np.ptp(signals, axis=0) > 0]
    if not signals.size:
        return {}
    change = np.r_[np.nan, np.sqrt(np.square(np.diff(signals, axis=0)).mean(axis=1))]
    centred = signals - signals.mean(axis=0)
    autocorrelation = (centred[1:] * centred[:-1]).sum(axis=0) / np.square(centred).sum(axis=0)
    spread = np.subtract(*np.percentile(signals, [75, 25], axis=0)) / 1.349
    expected = np.mean(spread * np.sqrt(2 * (1 - autocorrelation)))
    level = np.median(np.abs(signals))
    scales = {"dvars": level / DVARS_MEDIAN, "std_dvars": expected}
    return {name: change / scale for name, scale in scales.items() if scale > 0}
