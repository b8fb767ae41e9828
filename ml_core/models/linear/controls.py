"""The training controls' connections: what a person is shown against, and screened by."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ml_core.arrays import Array, Floats
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.models.contract import CannotJudge
from ml_core.models.result import Cause

_MIN_MEANINGFUL_LIKENESS = 0.1


@dataclass(frozen=True, eq=False)
class Controls:
    """Connections are rows of edges, as `to_edges` gives them; NaN is unknown."""

    mean: Floats
    min_likeness: float

    @staticmethod
    def of(edges: Floats, people: LabelledCohort) -> Controls:
        first = people.labels == 0
        mean = weighted_nanmean(edges[first], people.weights[first])
        return Controls(mean, 0.5 * float(np.percentile([_cosine(e, mean) for e in edges], 1)))

    def screen(self, edges: Floats) -> None:
        if self.min_likeness > max(_cosine(edges, self.mean), _MIN_MEANINGFUL_LIKENESS):
            raise CannotJudge(
                "The pattern of connections is unlike that of anyone in the training data: "
                "check the alignment, and that the regions are those of the AAL atlas.",
                cause=Cause.IMPLAUSIBLE,
            )

    def arrays(self) -> dict[str, Array]:
        return {"controls.mean": self.mean, "controls.min_likeness": np.array([self.min_likeness])}

    @staticmethod
    def from_arrays(arrays: Mapping[str, Array]) -> Controls:
        return Controls(arrays["controls.mean"], arrays["controls.min_likeness"].item())


def weighted_nanmean(values: Floats, weights: Floats) -> Floats:
    """The weighted mean along the first axis; NaN only where every value is."""
    known = np.isfinite(values)
    total = np.einsum("n,n...->...", weights, known)
    sums = np.einsum("n,n...->...", weights, np.where(known, values, 0))
    return np.asarray(sums / np.where(total > 0, total, np.nan), np.float32)


def _cosine(own: Floats, usual: Floats) -> float:
    known = np.isfinite(own + usual)
    size = np.linalg.norm(own[known]) * np.linalg.norm(usual[known])
    return float(own[known] @ usual[known] / (size or 1.0))
