"""From an index of brain health to the MMSE's scale."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from ml_core.arrays import Array, Floats
from ml_core.models.severity.forecast import SCORES, TOP


@dataclass(frozen=True)
class Scale:
    """A beta-binomial regression of the MMSE on one index of brain health.

    Scores crowd against 30 and spread out as they fall, which a normal error cannot follow.
    """

    offset: float
    slope: float  # never negative, so an index that means nothing gives the cohort's own spread
    log_concentration: float

    @staticmethod
    def fit(index: Floats, mmse: Floats, weights: Floats) -> "Scale":
        """Fit on the indices of people whom the index had not seen."""
        scores = np.round(mmse)

        def loss(parameters: Floats) -> float:
            return -float(weights @ Scale(*parameters)._log_chance(index, scores))

        bounds = [(-6, 6), (0, 6), (-2, 5)]
        return Scale(*optimize.minimize(loss, [2, 0.5, 2], bounds=bounds).x.tolist())

    def chances(self, index: Floats) -> Floats:
        """Rows by scores."""
        return np.asarray(special.softmax(self._log_chance(index[:, None], SCORES), axis=1))

    def _log_chance(self, index: Floats, scores: Array) -> Floats:
        logit = np.clip(self.offset + self.slope * index, -12, 12)
        right, wrong = np.exp(self.log_concentration) * special.expit([logit, -logit])
        return np.asarray(
            np.log(special.comb(TOP, scores))
            + special.betaln(right + scores, wrong + TOP - scores)
            - special.betaln(right, wrong)
        )
