"""Whether volumes follow each other as in one run.

Signals are time by region or patch of brain, and scores are their z-scores.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from ml_core.arrays import Floats, Integers, Mask, zscore
from ml_core.signals.nuisance import detrend, regress_out

FEWEST_VOLUMES = 30  # fewer cannot tell any of this from chance
STEP_LIMIT = 3.0  # a step of this size is regressed out
_STEP_WINDOW = 9  # odd, so that its median is one of its values
_MOST_STEPS = 12
_MOST_ECHOES = 6
_ABRUPT_SHARE = 0.15
_NEIGHBOURLY = 0.001  # the variance that smoothing alone gives, by joining neighbouring places


def step_sizes(signals: Floats, change: Floats, kept: Mask) -> Floats:
    """At each volume, the change that is both sudden and lasting, in SDs of the usual fluctuation.

    It is the upper quartile over places, so a task that drives one cortex is no step. Only the
    most sudden changes are measured.
    """
    sizes, signals, width = np.zeros(len(kept)), signals[kept], _STEP_WINDOW
    if len(signals) < FEWEST_VOLUMES:
        return sizes
    spread = 1.4826 / np.sqrt(2) * np.median(np.abs(signals[width:] - signals[:-width]), axis=0)
    signals = signals / np.where(spread > 0, spread, np.inf)
    changes = np.diff(signals, axis=0)
    last = np.argsort(-np.abs(changes).sum(axis=1))[:_MOST_STEPS]  # the volumes before the largest
    edged = np.pad(signals, ((width, width), (0, 0)), mode="symmetric")
    windows = sliding_window_view(edged, width, axis=0)[[last + 1, last + 1 + width], :]
    before, after = np.sort(windows, axis=-1)[..., width // 2]
    sudden, lasting = changes[last], after - before
    both = np.minimum(np.abs(lasting), np.abs(sudden)) * (lasting * sudden > 0)
    volumes = np.flatnonzero(kept)
    for index, size in zip(last, np.percentile(both, 75, axis=1), strict=True):
        gap = (
            np.arange(volumes[index], volumes[index + 1]) + 1
        )  # the step may be among the censored
        sizes[gap[change[gap].argmax()]] = size
    return sizes


def alternation(scores: Floats) -> tuple[float, int]:
    """How many times further a volume is from the next than from a later one, and which one."""
    distances = np.array([_distance_at(scores, lag) for lag in range(1, _MOST_ECHOES + 1)])
    ratios = distances[0] / np.maximum(distances[1:], 1e-6)
    # Every multiple of the period does about as well as the period.
    return float(ratios.max()), 2 + int(np.argmax(ratios >= 0.5 * ratios.max()))


def text_order(scores: Floats) -> float:
    """How many times further apart neighbours are where a sorting as text (1, 10, 100) joins them.

    They are compared both with the neighbours that they would have had, and with all the others.
    """
    as_stored, ratios = _distances(scores[1:], scores[:-1]), []
    for order in _text_orders(len(scores)):
        made = np.flatnonzero(np.diff(order) != 1)
        broken = np.diff(np.argsort(order)) != 1
        restored = _distances(scores[order[made]], scores[order[made + 1]])
        usual = max(np.median(restored), np.median(as_stored[~broken]), 1e-6)
        ratios.append(float(np.median(as_stored[broken]) / usual))
    return max(ratios)


@cache
def _text_orders(count: int) -> list[Integers]:
    """Where each volume ends up, counted from 0 or 1, with an ending that sorts first or last."""
    return [
        np.argsort(np.argsort([f"{first + index}{ending}" for index in range(count)]))
        for first in (0, 1)
        for ending in "._"
    ]


def discontinuity(scores: Floats) -> float:
    """The distance between near volumes over that between volumes far apart: 1 if shuffled."""
    # Breathing can alias to a period of two volumes, which parts neighbours.
    near = min(_distance_at(scores, 1), _distance_at(scores, 2))
    return near / max(_distance_at(scores, len(scores) // 3), 1e-6)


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


def _distance_at(scores: Floats, lag: int) -> float:
    """The median over volumes, so that a few spikes change nothing."""
    return float(np.median(_distances(scores[lag:], scores[:-lag])))


def _distances(first: Floats, second: Floats) -> Floats:
    changes = first - second
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", changes, changes)))
