"""Raw scores to probabilities that can be believed."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ml_core.arrays import Floats, Integers


@dataclass(frozen=True)
class Calibration:
    """softmax(slope × scores + offsets): Platt's method, for any number of classes.

    The slope cannot be negative, so scores that mean nothing give the class shares.
    """

    slope: float
    offsets: tuple[float, ...]

    def probabilities(self, scores: Floats) -> Floats:
        return np.asarray(special.softmax(self.slope * scores + self.offsets, axis=-1))

    @staticmethod
    def fit(scores: Floats, labels: Integers, weights: Floats) -> "Calibration":
        """Fit on scores of people whom the model had not seen."""
        from scipy import optimize  # slow to load, and answering never needs it

        class_count = scores.shape[1]
        centred = scores - scores.mean(axis=1, keepdims=True)
        spread = float(centred.std()) or 1.0
        # Platt's softened targets keep a small, separable cohort from claiming certainty.
        sizes = np.bincount(labels, weights, class_count)[labels, None]
        targets = (np.eye(class_count)[labels] * sizes + 1) / (sizes + class_count)

        def loss(parameters: Floats) -> float:
            logits = parameters[0] * centred / spread + parameters[1:]
            return -float(weights @ (targets * special.log_softmax(logits, axis=1)).sum(axis=1))

        bounds = [(0, None)] + [(None, None)] * class_count
        slope, *offsets = optimize.minimize(loss, np.zeros(class_count + 1), bounds=bounds).x
        return Calibration(float(slope) / spread, tuple(map(float, offsets)))


def cross_calibrated(scores: Floats, labels: Integers, weights: Floats, folds: Integers) -> Floats:
    """Each fold's probabilities, from a calibration fitted on the other folds alone."""
    probabilities = np.empty(scores.shape)
    for fold in np.unique(folds):
        rest = folds != fold
        calibration = Calibration.fit(scores[rest], labels[rest], weights[rest])
        probabilities[~rest] = calibration.probabilities(scores[~rest])
    return probabilities
