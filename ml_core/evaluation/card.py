"""A model's measured record, and the card that is stored with it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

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

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> "Card":
        record: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value
            for key, value in stored["record"].items()
        }
        return Card(**{**stored, "record": Record(**record)})
