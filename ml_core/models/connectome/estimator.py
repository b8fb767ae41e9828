"""Shrunk correlations, mapped to the tangent space, and a linear classifier."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ml_core.arrays import Floats
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.findings import InputError
from ml_core.models.contract import FittedState
from ml_core.models.linear.connections import ConnectionModel, Connections
from ml_core.models.linear.controls import weighted_nanmean
from ml_core.models.linear.tangent import TangentSpace
from ml_core.models.screening import usable_series
from ml_core.models.search import Chosen
from ml_core.progress import Progress
from ml_core.signals.connectivity import UPPER_REGIONS, correlations, from_edges
from ml_core.subject import Subject


@dataclass(frozen=True, eq=False)
class RunCorrelations(Connections):
    correlations: Mapping[bool, Floats]  # by whether the volumes were evened


@dataclass(eq=False)
class Connectome(ConnectionModel[RunCorrelations]):
    name = "connectome"
    feature_settings = ("evened", "shrinkage")
    searched = (*feature_settings, *ConnectionModel.searched)

    shrinkage: tuple[float, ...] = (0.1, 0.4, 0.7, 0.95)  # near 1, plain correlations remain

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < min(self.shrinkage) <= max(self.shrinkage) < 1:
            raise InputError("The setting shrinkage takes numbers between 0 and 1.")

    def method(self) -> str:
        evened = " and with every volume weighing the same" if self.chosen_["evened"] else ""
        return (
            f"Correlations between {len(self.nodes)} AAL regions (all but the lower cerebellum), "
            f"without the mean signal{evened}, are shrunk by {self.chosen_['shrinkage']:g} and "
            f"mapped to the tangent space at the training mean. {self.describe_classifier()} "
            "It follows no single paper."
        )

    @property
    def nodes(self) -> Sequence[int]:
        return UPPER_REGIONS

    def features(self, subject: Subject, progress: Progress) -> RunCorrelations:
        series = usable_series(subject, needs_tr=False)
        found = {
            evened: correlations(series, self.nodes, normalise_volumes=evened).astype(np.float32)
            for evened in self.evenings
        }
        return RunCorrelations(found[True], subject.age, found)

    def adopt(
        self, chosen: Chosen, runs: Sequence[RunCorrelations], people: LabelledCohort
    ) -> None:
        super().adopt(chosen, runs, people)
        matrices = np.array([run.correlations[chosen["evened"]] for run in runs])
        mean = np.nan_to_num(weighted_nanmean(matrices, people.weights))
        np.fill_diagonal(mean, 1)
        self.space_ = TangentSpace(mean, chosen["shrinkage"])

    def vector(self, run: RunCorrelations) -> Floats:
        return self.space_.vector(run.correlations[self.chosen_["evened"]])

    def by_connection(self, contributions: Floats) -> Floats:
        return from_edges(contributions)

    def learned(self) -> FittedState:
        common = super().learned()
        return FittedState({**common.arrays, "reference": self.space_.reference}, common.facts)

    def restore(self, learned: FittedState) -> None:
        super().restore(learned)
        self.space_ = TangentSpace(learned.arrays["reference"], self.chosen_["shrinkage"])
