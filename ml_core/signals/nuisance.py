"""Nuisance signals from the image: tissue means and aCompCor.

A pipeline's own columns come first, because its masks fit the person better than the template's.
"""

import numpy as np
from scipy import fft

from ml_core.arrays import Floats, Mask, zscore
from ml_core.signals.regional import VENTRICLES, WHITE_MATTER, tissue_signals, tissue_voxels
from ml_core.values import Confounds, Scan

_TISSUE_COLUMNS = ("white_matter", "csf")
SLOWEST_PERIOD_S = 128  # fMRIPrep's high-pass before CompCor


def tissue_regressors(scan: Scan | None, confounds: Confounds | None) -> Floats | None:
    """Time by white matter and CSF. `scan` is in MNI space."""
    given = _given(confounds, *_TISSUE_COLUMNS)
    return tissue_signals(scan) if given is None and scan is not None else given


def compcor_regressors(
    scan: Scan | None, confounds: Confounds | None, count: int, kept: Mask
) -> Floats | None:
    """aCompCor: from white matter and CSF together. `scan` is in MNI space."""
    given = _given(confounds, *(f"a_comp_cor_{index:02}" for index in range(count)))
    if given is not None or scan is None:
        return given
    return compcor(tissue_voxels(scan, WHITE_MATTER, VENTRICLES), scan.tr, count, kept)[0]


def compcor(
    voxels: Floats, tr: float | None, count: int, kept: Mask | None = None
) -> tuple[Floats, Floats]:
    """The leading components of time by voxel (Behzadi 2007), and each one's share of variance.

    The voxels are high-passed and z-scored first. Volumes that are not `kept` are NaN.
    """
    kept = np.ones(len(voxels), bool) if kept is None else kept
    voxels = voxels[kept].astype(float)
    voxels = voxels[:, np.isfinite(voxels).all(axis=0)]
    slow = np.column_stack([np.ones(len(kept)), cosine_basis(len(kept), tr)])
    scores = zscore(regress_out(voxels - voxels[0], slow[kept]))
    variances, axes = np.linalg.eigh(scores @ scores.T)
    count = min(count, *scores.shape)
    components = np.full((len(kept), count), np.nan)
    components[kept] = axes[:, ::-1][:, :count]
    return components, variances[::-1][:count] / max(variances.sum(), np.finfo(float).tiny)


def cosine_basis(volumes: int, tr: float | None) -> Floats:
    """Time by the cosines of a 128 s high-pass, without the constant; one if the TR is unknown."""
    count = min(int(2 * volumes * tr / SLOWEST_PERIOD_S) if tr else 1, volumes - 1)
    return np.asarray(fft.idct(np.eye(volumes, count + 1), axis=0, norm="ortho")[:, 1:])


def regress_out(signals: Floats, regressors: Floats) -> Floats:
    """What least squares leaves of each column of `signals`."""
    return np.asarray(signals - regressors @ (np.linalg.pinv(regressors) @ signals))


def detrend(signals: Floats) -> Floats:
    """Each column less its straight line. A constant one becomes exactly zero."""
    ramp, centred = np.linspace(-1, 1, len(signals)), signals - signals[0]
    return np.asarray(
        centred - centred.mean(axis=0) - np.outer(ramp, ramp @ centred / (ramp @ ramp))
    )


def _given(confounds: Confounds | None, *names: str) -> Floats | None:
    if confounds is None or not all(name in confounds.columns for name in names):
        return None
    return np.column_stack([confounds.columns[name] for name in names])
