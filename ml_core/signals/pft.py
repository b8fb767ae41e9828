"""The progressive Fourier transform: X(f, u) = sum over t ≤ u of x(t) exp(-2πi f t) Δt."""

import numpy as np

from ml_core.arrays import Array, Floats

HIGHEST_HZ = 0.125


def frequency_grid(tr: float, count: int = 64, highest: float = HIGHEST_HZ) -> Floats:
    """`count` evenly spaced frequencies above zero, up to `highest` or the Nyquist frequency."""
    return np.arange(1, count + 1) * (min(highest, 0.5 / tr) / count)


def pft(signals: Floats, tr: float, frequencies: Floats) -> Array:
    """The progressive Fourier transform of each signal.

    Parameters
    ----------
    signals : ndarray of shape (time,) or (time, n)
    tr : float
        Seconds between time points.
    frequencies : ndarray
        In Hz.

    Returns
    -------
    ndarray of shape (n, frequency, time)
        Complex. Single precision stays single.
    """
    precision = np.result_type(signals.dtype, np.complex64)
    rows = np.ascontiguousarray(signals.reshape(len(signals), -1).T, dtype=precision)
    angles = -2 * np.pi * np.outer(frequencies, np.arange(len(signals)) * tr)
    terms = rows[:, None, :] * (np.exp(1j * angles) * tr).astype(precision)
    return np.asarray(np.cumsum(terms, axis=-1, out=terms))


def invert(transform: Array, tr: float, frequencies: Floats) -> Floats:
    """The signals back from their transform, by its differences along time.

    Parameters
    ----------
    transform : ndarray of shape (n, frequency, time)
        What `pft` returned.
    tr, frequencies
        As they were given to `pft`.

    Returns
    -------
    ndarray of shape (time, n)
    """
    time = np.arange(transform.shape[-1]) * tr
    terms = np.diff(transform, axis=-1, prepend=0)
    return np.asarray(
        (terms * np.exp(2j * np.pi * np.outer(frequencies, time))).real.mean(1).T / tr
    )


def denoise(signal: Floats, tr: float, threshold: float) -> Floats:
    """Drop the transform's small coefficients, and transform back.

    Parameters
    ----------
    signal : ndarray of shape (time,) or (time, n)
        Each column is denoised by itself.
    tr : float
        Seconds between time points.
    threshold : float
        From 0 to 1: a share of the largest coefficient at the same time.

    Returns
    -------
    ndarray
        Of the same shape as `signal`.
    """
    return np.apply_along_axis(_denoise_column, 0, signal, tr, threshold)


def _denoise_column(signal: Floats, tr: float, threshold: float) -> Floats:
    """Column u of the transform is the spectrum up to u, so each from t on estimates x(t).

    The estimates are averaged, the later ones weighing more because they resolve more.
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
