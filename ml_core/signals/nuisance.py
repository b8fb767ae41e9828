"""Nuisance signals from the image: tissue means and aCompCor. A pipeline's own columns come first,
because its masks fit the person better than the template's."""

import numpy as np
from scipy import fft

from ml_core.arrays import Floats, Mask, zscore
from ml_core.signals.regional import VENTRICLES, WHITE_MATTER, tissue_signals, tissue_voxels
from ml_core.values import Confounds, Scan

_TISSUE_COLUMNS = ("white_matter", "csf")
_SLOWEST_PERIOD_S = 128  # fMRIPrep's high-pass before CompCor


def tissue_regressors(scan: Scan | None, confounds: Confounds | None) -> Floats | None:
    """Time by white matter and CSF. `scan` is in MNI space."""
    given = _given(confounds, *_TISSUE_COLUMNS)
    return tissue_signals(scan) if given is None and scan is not None else given


def compcor_regressors(
    scan: Scan | None, confounds: Confounds | None, count: int, kept: Mask
) -> Floats | None:
    given = _given(confounds, *(f"a_comp_cor_{index:02}" for index in range(count)))
    return acompcor(scan, count, kept) if given is None and scan is not None else given


def acompcor(scan: Scan, count: int, kept: Mask | None = None) -> Floats:
    """Time by the leading principal components of white matter and CSF (Behzadi 2007).

    The voxels are high-passed and z-scored first. Volumes that are not `kept` are NaN.
    """
    kept = np.ones(scan.volume_count, bool) if kept is None else kept
    voxels = tissue_voxels(scan, WHITE_MATTER, VENTRICLES)[kept].astype(float)
    voxels = voxels[:, np.isfinite(voxels).all(axis=0)]
    slow = 1 + int(2 * len(kept) * scan.tr / _SLOWEST_PERIOD_S) if scan.tr else 2
    cosines = fft.idct(np.eye(len(kept), slow), axis=0, norm="ortho")[kept]
    scores = zscore(regress_out(voxels - voxels[0], cosines))
    leading = np.linalg.eigh(scores @ scores.T).eigenvectors[:, ::-1]
    components = np.full((len(kept), min(count, *scores.shape)), np.nan)
    components[kept] = leading[:, : components.shape[1]]
    return components


def regress_out(signals: Floats, regressors: Floats) -> Floats:
    """What least squares leaves of each column of `signals`."""
    return np.asarray(signals - regressors @ (np.linalg.pinv(regressors) @ signals))


def detrend(signals: Floats) -> Floats:
    return regress_out(signals - signals[0], np.vander(np.linspace(-1, 1, len(signals)), 2))


def _given(confounds: Confounds | None, *names: str) -> Floats | None:
    if confounds is None or not all(name in confounds.columns for name in names):
        return None
    return np.column_stack([confounds.columns[name] for name in names])
