"""What the consensus reads: its members' results. Light to import: numpy only."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ml_core.arrays import Floats
from ml_core.evaluation.card import Card
from ml_core.models.result import Result, Status

CLASSES = ("control", "asd")
MEMBERS_FOLDER = "members"  # inside a consensus that was trained with members of its own


@dataclass(frozen=True, eq=False)
class MemberLogOdds:
    log_odds: Floats  # by member, as `log_odds_of` gives them; NaN for one that gave no answer
    results: Mapping[str, Result] = field(default_factory=dict)  # by member; none in training

    @staticmethod
    def of(results: Mapping[str, Result]) -> MemberLogOdds:
        log_odds = [
            log_odds_of(np.array([each.probabilities[name] for name in CLASSES]), each.card)
            if each.status is Status.OK and each.card
            else np.nan
            for each in results.values()
        ]
        return MemberLogOdds(np.array(log_odds), results)


def log_odds_of(probabilities: Floats, card: Card) -> Floats:
    """Of autism against control (the last axis), had the model's cohort been half of each."""
    sizes = [card.class_counts[name] for name in CLASSES]
    logs = np.log(np.maximum(probabilities, 1e-12) / sizes)
    return np.asarray(logs[..., 1] - logs[..., 0])
