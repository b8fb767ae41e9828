"""What the consensus reads: its members' results. Light to import: numpy only."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ml_core.arrays import Floats
from ml_core.models.result import Result, Status

MEMBERS_FOLDER = "members"  # inside a consensus that was trained with members of its own


@dataclass(frozen=True, eq=False)
class Opinions:
    log_odds: Floats  # of autism, by member; NaN for one that gave no answer
    results: Mapping[str, Result] = field(default_factory=dict)  # by member; none in training

    @staticmethod
    def of(results: Mapping[str, Result]) -> Opinions:
        shares = [
            (each.probabilities["control"], each.probabilities["asd"])
            if each.status is Status.OK
            else (np.nan, np.nan)
            for each in results.values()
        ]
        return Opinions(log_odds_of(np.array(shares)), results)


def log_odds_of(probabilities: Floats) -> Floats:
    """Of the second class, for each row of two probabilities."""
    logs = np.log(np.maximum(probabilities, 1e-12))
    return np.asarray(logs[:, 1] - logs[:, 0])
