"""The eight measures of the paper's table 1."""

import numpy as np

from ml_core.arrays import Floats, Integers

DISTANCES = ("chebyshev", "kl", "clark", "canberra", "intersection", "cosine")


def distances(true: Floats, predicted: Floats) -> Floats:
    """`DISTANCES` between distributions along the last axis. The last two are similarities."""
    predicted = np.maximum(predicted, 1e-12)
    gap = np.abs(true - predicted)
    share = gap / (true + predicted)
    lengths = np.linalg.norm(true, axis=-1) * np.linalg.norm(predicted, axis=-1)
    found = [
        gap.max(axis=-1),
        (true * np.log(true / predicted)).sum(axis=-1),
        np.linalg.norm(share, axis=-1),
        share.sum(axis=-1),
        np.minimum(true, predicted).sum(axis=-1),
        (true * predicted).sum(axis=-1) / lengths,
    ]
    return np.stack(found, axis=-1)


def rates(labels: Integers, decisions: Integers, weights: Floats) -> tuple[float, float]:
    """Accuracy and the mean class rate, which the paper calls precision and mAP."""
    sizes = np.bincount(labels, weights)
    hits = np.bincount(labels, weights * (labels == decisions))
    return float(hits.sum() / sizes.sum()), float(np.mean(hits[sizes > 0] / sizes[sizes > 0]))
