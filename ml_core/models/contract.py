"""What a method must provide. Folds, calibration, records and storage are shared by all."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

from ml_core.arrays import Array, Floats
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.findings import Finding
from ml_core.models.result import Evidence, Result, Status
from ml_core.models.search import SettingsSearch
from ml_core.progress import Progress
from ml_core.subject import Subject

if TYPE_CHECKING:
    import pandas as pd

Features = TypeVar("Features")


class CannotJudge(Exception):
    """This person is outside what the model can judge; the message is the reason."""

    def __init__(self, reason: str, status: Status = Status.ABSTAINED) -> None:
        super().__init__(reason)
        self.status = status


@dataclass(frozen=True)
class FittedState:
    """A fitted estimator's state, as safetensors and JSON can hold it."""

    arrays: Mapping[str, Array]
    facts: Mapping[str, Any]


@dataclass(eq=False)
class Estimator(SettingsSearch, ABC, Generic[Features]):
    """One method. Dataclass fields are its settings (JSON scalars or tuples of them).

    What `fit` learns goes into attributes that end in an underscore.
    """

    name: ClassVar[str]
    label_column: ClassVar[str]
    class_order: ClassVar[tuple[str, ...]]  # every class it knows, the unaffected one first
    recipes: ClassVar[Mapping[str, Mapping[str, Any]]] = {"shipped": {}}  # name to settings
    limits: ClassVar[str]
    calibration_folds: ClassVar[int | None] = None  # fewer than one a site, if fits are costly

    seed: int = 0

    @abstractmethod
    def method(self) -> str:
        """For the card: what these settings do, and how that differs from the paper."""

    def labels(self, table: pd.DataFrame) -> list[str | None]:
        """Each row's class; None leaves the row out."""
        return [cell if cell in self.class_order else None for cell in table[self.label_column]]

    @abstractmethod
    def features(self, subject: Subject, progress: Progress) -> Features:
        """Depends on this person and the settings alone, so folds share it. May refuse."""

    @abstractmethod
    def fit(
        self, features: Sequence[Features], people: LabelledCohort, progress: Progress
    ) -> None: ...

    @abstractmethod
    def scores(self, features: Sequence[Features]) -> Floats:
        """Rows by `people.classes`, like logits. The largest is the class-weighted decision."""

    @abstractmethod
    def learned(self) -> FittedState: ...

    @abstractmethod
    def restore(self, learned: FittedState) -> None: ...

    def screen(self, subject: Subject, features: Features) -> tuple[Finding, ...]:
        """Compare a person with the training data: give doubts, or raise `CannotJudge`."""
        return ()

    def evidence(self, subject: Subject, features: Features, progress: Progress) -> Evidence:
        return Evidence()

    def complete(self, result: Result, features: Features) -> Result:
        """Add what only this method gives, such as an MMSE estimate."""
        return result

    def held_out_values(self, features: Sequence[Features]) -> dict[str, Floats]:
        """Further per-row outputs to collect in cross-validation, beside the scores."""
        return {}

    def further_figures(
        self, people: LabelledCohort, values: Mapping[str, Floats]
    ) -> dict[str, float]:
        """Figures for the card and metrics.json, from the collected `held_out_values`."""
        return {}

    def cohort_figures(
        self, features: Sequence[Features], people: LabelledCohort, progress: Progress
    ) -> dict[str, float]:
        """Figures for the card and metrics.json that need a study of their own, and no fit."""
        return {}

    def unfitted(self) -> Self:
        return replace(self)
