"""Bayes' rule between groups in which a condition is more or less common."""

import numpy as np

from ml_core.arrays import Floats


def class_ratios(class_count: int, base_rate: float, prior: float) -> Floats:
    """How much commoner each class is at `prior`. The first class is the unaffected one."""
    ratios = np.full(class_count, prior / base_rate)
    ratios[0] = (1 - prior) / (1 - base_rate)
    return ratios


def reweighted(probabilities: Floats, base_rate: float, prior: float) -> Floats:
    """Probabilities (by class, on the last axis) that held at `base_rate`, at `prior`."""
    scaled = probabilities * class_ratios(probabilities.shape[-1], base_rate, prior)
    return np.asarray(scaled / scaled.sum(axis=-1, keepdims=True))
