"""The Morlet wavelet transform that the PFT is compared with."""

import numpy as np
import pywt

from ml_core.arrays import Array, Floats

_WAVELET = "cmor1.5-1.0"


def morlet(signals: Floats, tr: float, frequencies: Floats) -> Array:
    """Signals of time by n give n by frequency by time, as `pft` does."""
    scales = pywt.frequency2scale(_WAVELET, frequencies * tr)
    rows = signals.reshape(len(signals), -1).T
    coefficients, _ = pywt.cwt(rows, scales, _WAVELET, sampling_period=tr, method="fft")
    return np.moveaxis(coefficients, 0, 1)
