"""Shrunk correlations, mapped to the tangent space, and a linear classifier."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ml_core.arrays import Floats
from ml_core.evaluation.people import People
from ml_core.findings import InputError
from ml_core.models.connections import ConnectionModel, Connections
from ml_core.models.connectome.tangent import TangentSpace
from ml_core.models.contract import Learned
from ml_core.models.controls import mean_where_known
from ml_core.models.screening import usable_series
from ml_core.progress import Progress
from ml_core.signals.connectivity import UPPER_REGIONS, evened_signals, from_edges
from ml_core.subject import Subject


@dataclass(eq=False)
class Connectome(ConnectionModel[Connections]):
    name = "connectome"

    shrinkage: float = 0.7

    def __post_init__(self) -> None:
        if not 0 < self.shrinkage < 1:
            raise InputError("The setting shrinkage takes a number between 0 and 1.")

    def method(self) -> str:
        return (
            f"Correlations between {len(self.nodes)} AAL regions (all but the lower cerebellum), "
            "without the mean signal and with every volume weighing the same, are shrunk by "
            f"{self.shrinkage:g} and mapped to the tangent space at the training mean. A ridge "
            "classifier weighs their deviation from what is usual"
            f"{' at that age, with weights that vary with age' if self.use_age else ''}. "
            "It follows no single paper."
        )

    @property
    def nodes(self) -> Sequence[int]:
        return UPPER_REGIONS

    def features(self, subject: Subject, progress: Progress) -> Connections:
        signals = evened_signals(usable_series(subject, needs_tr=False), self.nodes)
        return Connections((signals.T @ signals / len(signals)).astype(np.float32), subject.age)

    def fit(self, features: Sequence[Connections], people: People, progress: Progress) -> None:
        mean = np.nan_to_num(
            mean_where_known(np.array([run.matrix for run in features]), people.weights)
        )
        np.fill_diagonal(mean, 1)
        self.space_ = TangentSpace(mean, self.shrinkage)
        super().fit(features, people, progress)

    def vector(self, run: Connections) -> Floats:
        return self.space_.vector(run.matrix)

    def by_connection(self, contributions: Floats) -> Floats:
        return from_edges(contributions)

    def learned(self) -> Learned:
        common = super().learned()
        return Learned({**common.arrays, "reference": self.space_.reference}, common.facts)

    def restore(self, learned: Learned) -> None:
        super().restore(learned)
        self.space_ = TangentSpace(learned.arrays["reference"], self.shrinkage)
