"""What a model concludes about one person, and why. Light to import: numpy only."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from ml_core.arrays import Floats
from ml_core.evaluation.card import Card
from ml_core.findings import Finding

RESEARCH_NOTICE = "For research only. Not a cleared medical device."
DEFAULT_AUTISM_PRIOR = 0.02

CLASS_TITLES = {
    "asd": "Autism",
    "control": "Control",
    "autism": "Autism",
    "asperger": "Asperger (DSM-IV)",
    "low": "Low or none",
    "mild": "Mild",
    "moderate": "Moderate",
    "severe": "Severe",
    "moderate_or_worse": "Moderate or worse",
}


class Status(StrEnum):
    OK = "ok"
    ABSTAINED = "abstained"
    NEEDS_INPUT = "needs_input"
    FAILED = "failed"


@dataclass(frozen=True)
class MmseEstimate:
    estimate: float
    low: float
    high: float
    coverage: float = 0.9


@dataclass(frozen=True)
class Driver:
    """A brain measure behind a grade."""

    name: str
    value: float
    unit: str
    percentile: float  # among unimpaired people of this age
    mmse_points: float  # its share of the estimate's distance from the training mean


@dataclass(frozen=True, eq=False)
class Evidence:
    """Why a model answered as it did. Each model fills in what its method can show."""

    raw_scores: Mapping[str, float] = field(default_factory=dict)
    weighted_label: str | None = None  # the class-weighted decision
    score: float | None = None  # on one axis; higher is further from "control" or "low"
    reference_scores: Mapping[str, Floats] = field(default_factory=dict)  # percentiles 1 to 99
    region_weights: Floats | None = None  # 116; positive pushes away from control
    connection_weights: Floats | None = None  # 116 x 116, same sign
    connectivity: Floats | None = None  # 116 x 116 correlations; NaN where unused
    reference_connectivity: Floats | None = None  # the training controls' mean
    images: Mapping[str, Floats] = field(default_factory=dict)  # [across, up], in RAS order
    gate_weights: Mapping[str, Floats] = field(default_factory=dict)  # by the names of `images`
    region_votes: Mapping[int, str] = field(default_factory=dict)  # region index to class
    member_labels: Mapping[str, str] = field(default_factory=dict)  # model name to class
    drivers: tuple[Driver, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Result:
    model: str
    status: Status
    probabilities: Mapping[str, float] = field(default_factory=dict)  # calibrated
    reason: str = ""
    card: Card | None = None
    model_version: str = ""
    mmse: MmseEstimate | None = None
    findings: tuple[Finding, ...] = ()
    evidence: Evidence = field(default_factory=Evidence)

    @property
    def label(self) -> str | None:
        return max(self.probabilities, key=self.probabilities.__getitem__, default=None)

    @property
    def confidence(self) -> float | None:
        return max(self.probabilities.values(), default=None)

    def autism_probability_at(self, prior: float) -> float | None:
        """The chance of any autism diagnosis where a share `prior` of people have one."""
        if self.card is None or "control" not in self.probabilities:
            return None
        counts = self.card.class_counts
        trained_control = counts["control"] / sum(counts.values())
        control = self.probabilities["control"]
        autistic = (1 - control) * prior / (1 - trained_control)
        return autistic / (autistic + control * (1 - prior) / trained_control)

    def to_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = {
            "model": self.model,
            "status": self.status.value,
            "label": self.label,
            "probabilities": dict(self.probabilities),
            "reason": self.reason or None,
            "record": self.card.record.to_json() if self.card else None,
            "model_version": self.model_version or None,
            "findings": [asdict(finding) for finding in self.findings],
        }
        if self.mmse:
            fields["mmse"] = self.mmse.estimate
            fields["mmse_interval"] = [self.mmse.low, self.mmse.high]
        return fields
