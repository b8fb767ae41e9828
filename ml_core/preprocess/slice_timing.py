"""Moves every slice's signal to one moment of the TR."""

import numpy as np
from scipy import fft

from ml_core.arrays import Floats
from ml_core.preprocess.settings import SliceOrder
from ml_core.progress import SILENT, Progress


def slice_fractions(order: SliceOrder, count: int) -> Floats:
    """When each slice was acquired, as a share of the TR, if they follow each other evenly."""
    slices = np.arange(count)
    sequences = {
        "ascending": slices,
        "descending": slices[::-1],
        "interleaved-odd": np.r_[slices[::2], slices[1::2]],
        "interleaved-even": np.r_[slices[1::2], slices[::2]],
        "interleaved-descending": np.r_[slices[::-2], slices[-2::-2]],
    }
    return np.argsort(sequences[order]) / count


def correct_slice_timing(
    run: Floats, axis: int, fractions: Floats, reference: float, progress: Progress = SILENT
) -> None:
    """Shift the slices along spatial `axis` of `run` (time first), in place."""
    slices = np.moveaxis(run, axis + 1, 0)
    for index in progress.each(range(len(slices)), "Correcting slice timing"):
        slices[index] = shift_in_time(slices[index], reference - fractions[index])


def shift_in_time(signals: Floats, volumes: float) -> Floats:
    """Each signal as it was that much later: sinc interpolation, mirrored so that no end rings."""
    count = len(signals)
    spectrum = fft.rfft(np.concatenate([signals, signals[::-1]]), axis=0)
    turn = np.exp(2j * np.pi * fft.rfftfreq(2 * count) * volumes)
    spectrum *= turn.reshape(-1, *[1] * (signals.ndim - 1))
    return np.asarray(fft.irfft(spectrum, axis=0)[:count])
