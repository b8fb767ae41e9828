"""Whether signals could have come from a living brain."""

import numpy as np

from ml_core.arrays import Floats
from ml_core.quality.measures import Measures, trends, without, z_scores

FEWEST_VOLUMES = 30  # fewer cannot tell a network from chance
FEWEST_SIGNALS = 30
LEAST_COUPLING = 1.3
BLANK_SHARE = 0.001  # of the brightest volume
NEIGHBOURLY = 0.001  # the variance that smoothing alone gives, by joining neighbouring places


def coupling(signals: Floats) -> float:
    """Variance of the correlations between places, over what unrelated signals would show.

    About 1 for noise of any spectrum: the chance level is Bartlett's, from the spectra. Drift and
    the signal common to all places are removed first, because a phantom has those too.
    """
    steps = np.diff(signals, axis=0)
    count, places = steps.shape
    scaled = z_scores(without(steps, trends(count, 1)))
    own = z_scores(without(scaled, scaled.mean(axis=1, keepdims=True)))
    correlations = (own.T @ own / count)[~np.eye(places, dtype=bool)]
    power = np.abs(np.fft.rfft(own, axis=0)) ** 2 / count**2
    chance = 2 * (np.square(power.sum(axis=1)).sum() - np.square(power).sum()) / len(correlations)
    return float(correlations.var() / (chance + NEIGHBOURLY))


def lifeless(measures: Measures) -> str:
    """Why these are not a brain's signals; empty if they may be."""
    count, places = measures.signals.shape
    if count > 1 and np.mean(measures.change[1:] == 0) > 0.5:
        return "The signal is frozen: most volumes are the same as the one before."
    if blank := _blank_volumes(measures.global_signal):
        return (
            f"{blank} of the {count} volumes hold no signal, as when a run is cut short or padded."
        )
    testable = count >= FEWEST_VOLUMES and places >= FEWEST_SIGNALS
    if testable and coupling(measures.signals) < LEAST_COUPLING:
        return (
            "The signals are no more related to each other than chance would make them, "
            "as in noise or a phantom."
        )
    return ""


def _blank_volumes(global_signal: Floats) -> int:
    """The jump to an empty volume outweighs every real fluctuation. Demeaned data make none."""
    faint = BLANK_SHARE * global_signal.max()
    return int(np.sum(global_signal < faint)) if global_signal.min() > -faint else 0
