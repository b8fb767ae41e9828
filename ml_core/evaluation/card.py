"""A model's measured record, and the card that is stored with it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from ml_core.evaluation.leans import Lean
from ml_core.evaluation.repeatability import Repeatability
from ml_core.evaluation.zone import Zone
from ml_core.formats import convert

CHANCE_AUC = 0.5


@dataclass(frozen=True)
class Record:
    """How a model did on people it had not seen. Intervals are 95% bootstraps over people."""

    n: int
    population: str
    protocol: str
    auc: float  # with several classes, the mean of each against the rest
    auc_interval: tuple[float, float]
    balanced_accuracy: float  # of the class-weighted decision
    balanced_accuracy_interval: tuple[float, float]
    calibration_error: float
    sensitivity: float | None = None  # these two are of that decision too, or of the grade shown
    specificity: float | None = None
    zone: Zone | None = None  # None where no zone makes four readings in five right
    leans: tuple[Lean, ...] = ()

    @property
    def above_chance(self) -> bool:
        return self.auc_interval[0] > CHANCE_AUC

    @property
    def verdict(self) -> str:
        return "above chance" if self.above_chance else "not shown to be above chance"

    def sentence(self) -> str:
        low, high = self.auc_interval
        return (
            f"AUC {self.auc:.2f} ({low:.2f}–{high:.2f}) in {self.n} people, "
            f"{self.protocol}: {self.verdict}"
        )

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"verdict": self.verdict}

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> Record:
        return convert(stored, Record)


@dataclass(frozen=True)
class Group:
    """The people of another cohort who share a label. Shares are of those who were answered."""

    label: str
    title: str
    n: int
    labelled_affected: float  # by the most probable class
    read_affected: float
    read_unaffected: float  # the rest were inconclusive
    auc: float | None = None  # of the cohort's affected people against this group
    auc_interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class ExternalRecord:
    """How the finished model did on a cohort that had no part in making it."""

    population: str
    answered: float  # the share of its rows
    groups: tuple[Group, ...]


@dataclass(frozen=True)
class Card:
    model: str
    title: str
    recipe: str
    method: str  # what it does, and how it differs from its paper
    limits: str
    terms: str  # licence and acknowledgements of the training data
    class_counts: Mapping[str, int]
    record: Record
    program_version: str
    further_figures: Mapping[str, float] = field(default_factory=dict)  # by a readable label
    partial_records: Mapping[str, Record] = field(default_factory=dict)  # where only a part answers
    external: tuple[ExternalRecord, ...] = ()
    repeatability: Repeatability | None = None

    def for_part(self, part: str) -> Card:
        """Return the card with the record of the part that answered, if that has its own."""
        if part not in self.partial_records:
            return self
        return replace(self, record=self.partial_records[part], external=())

    def to_json(self) -> dict[str, Any]:
        return asdict(self)
