"""Whether volumes follow each other as in one run. Signals are time by region or patch of brain."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from ml_core.arrays import Floats, Integers, Mask, zscore
from ml_core.signals.nuisance import detrend, regress_out

FEWEST_VOLUMES = 30  # fewer cannot tell any of this from chance
STEP_LIMIT = 3.0  # a step of this size is regressed out
_STEP_WINDOW = 10
_MOST_ECHOES = 6
_ABRUPT_SHARE = 0.15
_NEIGHBOURLY = 0.001  # the variance that smoothing alone gives, by joining neighbouring places


def step_sizes(signals: Floats, kept: Mask) -> Floats:
    """At each volume, the change that is both sudden and lasting, in SDs of the usual fluctuation.

    It is the upper quartile over places, so a task that drives one cortex is no step.
    """
    sizes, signals, width = np.zeros(len(kept)), signals[kept], _STEP_WINDOW
    if len(signals) < FEWEST_VOLUMES:
        return sizes
    edged = np.pad(signals, ((width, width), (0, 0)), mode="symmetric")
    levels = np.median(sliding_window_view(edged, width, axis=0), axis=-1)
    lasting = levels[width + 1 : -1] - levels[1 : -width - 1]
    sudden = np.diff(signals, axis=0)
    both = np.minimum(np.abs(lasting), np.abs(sudden)) * (lasting * sudden > 0)
    spread = 1.4826 / np.sqrt(2) * np.median(np.abs(signals[width:] - signals[:-width]), axis=0)
    sizes[np.flatnonzero(kept)[:-1] + 1] = np.percentile(
        both / np.where(spread > 0, spread, np.inf), 75, axis=1
    )
    return sizes


def alternation(signals: Floats) -> tuple[float, int]:
    """How many times further a volume is from the next than from a later one, and which one."""
    scores = zscore(signals)
    distances = np.array(
        [_distance(scores[lag:], scores[:-lag]) for lag in range(1, _MOST_ECHOES + 1)]
    )
    ratios = distances[0] / np.maximum(distances[1:], 1e-6)
    # Every multiple of the period does about as well as the period.
    return float(ratios.max()), 2 + int(np.argmax(ratios >= 0.5 * ratios.max()))


def text_order(signals: Floats) -> float:
    """How many times closer neighbours become when a sorting as text (1, 10, 100) is undone."""
    scores, count = zscore(signals), len(signals)
    ratios = [0.0]
    for first in (0, 1):
        for ending in (".", "_"):  # what follows the number sorts before digits, or after them
            order = np.argsort(np.argsort([f"{first + index}{ending}" for index in range(count)]))
            ratios.append(_gain_from_order(scores, order))
    return max(ratios)


def _gain_from_order(scores: Floats, order: Integers) -> float:
    """Over the pairs of neighbours that `order` breaks and those that it makes."""
    made = np.flatnonzero(np.diff(order) != 1)
    broken = np.flatnonzero(np.diff(np.argsort(order)) != 1)
    after = _distance(scores[order[made]], scores[order[made + 1]])
    return _distance(scores[broken], scores[broken + 1]) / max(after, 1e-6)


def discontinuity(signals: Floats) -> float:
    """The distance between neighbours over that between volumes far apart: 1 if shuffled."""
    scores = zscore(signals)
    far = np.roll(scores, len(scores) // 3, axis=0)
    return _distance(scores[1:], scores[:-1]) / max(_distance(scores, far), 1e-6)


def is_abrupt(signals: Floats, change: Floats) -> Mask:
    """Where a change is too fast to have passed a low-pass filter.

    A filter spreads an artefact over the volumes around it, and censoring cannot undo that.
    """
    spectrum = fft.dct(signals, axis=0, norm="ortho")
    spectrum[: len(spectrum) * 3 // 4] = 0
    fast = np.sqrt(np.square(fft.idct(spectrum, axis=0, norm="ortho")).mean(axis=1))
    return np.asarray(np.maximum(fast, np.roll(fast, 1)) > _ABRUPT_SHARE * change)


def correlation_variance(signals: Floats) -> float:
    """Variance of the correlations between places, over what unrelated signals would show.

    About 1 for noise of any spectrum: the chance level is Bartlett's, from the spectra. Drift and
    the signal common to all places are removed first, because a phantom has those too.
    """
    scaled = zscore(detrend(np.diff(signals, axis=0)))
    count, places = scaled.shape
    own = zscore(regress_out(scaled, scaled.mean(axis=1, keepdims=True)))
    correlations = (own.T @ own / count)[~np.eye(places, dtype=bool)]
    power = np.abs(np.fft.rfft(own, axis=0)) ** 2 / count**2
    chance = 2 * (np.square(power.sum(axis=1)).sum() - np.square(power).sum()) / len(correlations)
    return float(correlations.var() / (chance + _NEIGHBOURLY))


def _distance(first: Floats, second: Floats) -> float:
    """The median over rows, so that a few spikes change nothing."""
    return float(np.median(np.linalg.norm(first - second, axis=1)))
