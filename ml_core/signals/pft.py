"""The progressive Fourier transform: X(f, u) = sum over t ≤ u of x(t) exp(-2πi f t) Δt."""

import numpy as np

from ml_core.arrays import Array, Floats

HIGHEST_HZ = 0.125


def frequency_grid(tr: float, count: int = 64, highest: float = HIGHEST_HZ) -> Floats:
    """`count` evenly spaced frequencies above zero, up to `highest` or the Nyquist frequency."""
    return np.arange(1, count + 1) * (min(highest, 0.5 / tr) / count)


def pft(signals: Floats, tr: float, frequencies: Floats) -> Array:
    """Signals of time by n give n by frequency by time. Single precision stays single."""
    precision = np.result_type(signals.dtype, np.complex64)
    rows = np.ascontiguousarray(signals.reshape(len(signals), -1).T, dtype=precision)
    angles = -2 * np.pi * np.outer(frequencies, np.arange(len(signals)) * tr)
    terms = rows[:, None, :] * (np.exp(1j * angles) * tr).astype(precision)
    return np.asarray(np.cumsum(terms, axis=-1, out=terms))


def invert(transform: Array, tr: float, frequencies: Floats) -> Floats:
    """The signals, as time by n, from the transform's differences along time."""
    time = np.arange(transform.shape[-1]) * tr
    terms = np.diff(transform, axis=-1, prepend=0)
    return np.asarray(
        (terms * np.exp(2j * np.pi * np.outer(frequencies, time))).real.mean(1).T / tr
    )


def denoise(signal: Floats, tr: float, threshold: float) -> Floats:
    """Drop coefficients under `threshold` times the largest of their column, and transform back.

    Column u is the spectrum of the signal up to u, so every column from t on gives an estimate
    of x(t). They are averaged, the later ones weighing more because they resolve more.
    """
    count = len(signal)
    level = signal.mean()
    transform = pft(signal - level, tr, np.fft.rfftfreq(count, tr))[0]
    size = np.abs(transform)
    transform[size < threshold * size.max(axis=0)] = 0
    estimates = np.fft.irfft(transform, count, axis=0) / tr
    time = np.arange(count)
    weights = np.maximum(time[None, :] - time[:, None] + 1, 0) ** 2.0
    return np.asarray((estimates * weights).sum(axis=1) / weights.sum(axis=1) + level)
