"""The power spectrum of a voxel or region."""

import numpy as np

from ml_core.arrays import Floats


def power_spectrum(signal: Floats, tr: float) -> tuple[Floats, Floats]:
    """Frequencies in Hz above zero and up to Nyquist, and the power density at each.

    `signal` is time, or time by n. Its linear trend is removed, and a Hann window keeps drift
    from leaking over the rest. Missing values count as the mean.
    """
    values = np.ma.masked_invalid(np.asarray(signal, float).T)  # type: ignore[no-untyped-call]
    centred = (values - values.mean(axis=-1, keepdims=True)).filled(0)
    count = centred.shape[-1]
    ramp, window = np.linspace(-1, 1, count), np.hanning(count + 1)[:-1]
    centred = centred - (centred @ ramp / (ramp @ ramp))[..., None] * ramp
    power = 2 * tr * np.abs(np.fft.rfft(centred * window)) ** 2 / max(window @ window, 1)
    if count % 2 == 0:
        power[..., -1] /= 2  # Nyquist has no negative twin
    return np.fft.rfftfreq(count, tr)[1:], power[..., 1:].T
