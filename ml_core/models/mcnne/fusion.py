"""Simple Bayes fusion of the three views (the paper's equations 8 to 10)."""

import numpy as np

from ml_core.arrays import Floats, Integers


def votes(probabilities: Floats) -> Floats:
    """One for the most probable class, zero for the other."""
    return np.asarray(np.eye(probabilities.shape[-1])[probabilities.argmax(axis=-1)])


def label_matrices(probabilities: Floats, labels: Integers, weights: Floats) -> Floats:
    """P(true class | vote) as [view, true, vote], from probabilities [view, row, class].

    Every cell starts at one, so that no view can veto a class.
    """
    truth = np.eye(probabilities.shape[-1])[labels] * weights[:, None]
    confusion = 1 + truth.T @ votes(probabilities)
    return np.asarray(confusion / confusion.sum(axis=1, keepdims=True))


def fused_scores(ballots: Floats, matrices: Floats) -> Floats:
    """The log of equation 10, [row, class]. A ballot may be split between the classes."""
    return np.asarray(np.log(ballots @ matrices.transpose(0, 2, 1)).sum(axis=0))
