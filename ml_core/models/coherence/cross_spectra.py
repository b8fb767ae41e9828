"""How regions move together at each frequency, from the complex PFT."""

from collections.abc import Sequence

import numpy as np

from ml_core.arrays import Floats
from ml_core.signals.pft import pft

FREQUENCIES = np.arange(1, 10) * 0.01  # Hz
BAND_COUNT = 3
_WINDOW_SECONDS = 50.0
_HOP_SECONDS = 10.0


def coherencies(signals: Floats, tr: float, seeds: Sequence[int]) -> Floats:
    """The in-phase coherency of each seed column with every column: [band, seed, column].

    The first band is all frequencies, and the others are its thirds. A difference between two
    columns of the PFT is the spectrum of the stretch between them, so this is Welch's estimate.
    """
    transform = np.pad(pft(signals.astype(np.float32), tr, FREQUENCIES), [(0, 0), (0, 0), (1, 0)])
    middles = np.arange(0, len(signals) * tr, _HOP_SECONDS)
    edges = middles + np.array([[-0.5], [0.5]]) * _WINDOW_SECONDS
    starts, ends = np.searchsorted(np.arange(len(signals)) * tr, edges)
    spectra = transform[..., ends] - transform[..., starts]
    by_band = spectra.reshape(len(spectra), BAND_COUNT, -1).swapaxes(0, 1)
    cross = _with_sum((by_band[:, list(seeds)] @ by_band.conj().swapaxes(1, 2)).real)
    amplitude = np.sqrt(_with_sum((np.abs(by_band) ** 2).sum(axis=2)))
    return np.asarray(cross / (amplitude[:, list(seeds), None] * amplitude[:, None]))


def seed_profiles(found: Floats, seeds: Sequence[int], *, whole_brain: bool, alike: bool) -> Floats:
    """Each seed's `coherencies` with the other seeds or all other columns; the rest are NaN.

    `alike` scales each to a mean square of 1: how strongly a region couples overall depends on
    its noise; to whom it couples, less so.
    """
    own = np.eye(found.shape[-1], dtype=bool)[list(seeds)]
    profiles = np.where(~own & (whole_brain | own.any(axis=0)), found, np.nan)
    if not alike:
        return profiles
    known = np.isfinite(profiles).sum(axis=-1, keepdims=True, dtype=np.float32)
    power = np.nansum(profiles**2, axis=-1, keepdims=True)
    return np.asarray(profiles * np.sqrt(known / np.maximum(power, 1e-12)))


def _with_sum(bands: Floats) -> Floats:
    return np.concatenate([bands.sum(axis=0, keepdims=True), bands])
