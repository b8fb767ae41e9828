"""What a method must provide. Folds, calibration, guards, records and storage are shared by all."""

from __future__ import annotations

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

from ml_core.arrays import Array, Floats
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.evaluation.metrics import Predictions
from ml_core.findings import Finding, InputError
from ml_core.models.conditions import Condition
from ml_core.models.evidence import Part
from ml_core.models.recognition import series_sketch
from ml_core.models.registry import MODELS, Entry
from ml_core.models.result import Cause, Result, Status
from ml_core.models.search import SettingsSearch
from ml_core.progress import Progress
from ml_core.subject import Subject

if TYPE_CHECKING:
    import pandas as pd

Features = TypeVar("Features")
Predictor = Callable[[Subject, bool], Result]  # the flag asks for evidence
WHOLE = ""  # the key of a model's own record, beside those of its parts


class CannotJudge(Exception):
    """This person is outside what the model can judge; the message is the reason."""

    def __init__(
        self, reason: str, status: Status = Status.ABSTAINED, cause: Cause | None = None
    ) -> None:
        super().__init__(reason)
        self.status, self.cause = status, cause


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

    name: ClassVar[str]  # of its entry in the registry
    recipes: ClassVar[Mapping[str, Mapping[str, Any]]] = {"shipped": {}}  # name to settings
    calibration_folds: ClassVar[int | None] = None  # fewer than one a site, if fits are costly
    remembered: ClassVar[tuple[str, ...]] = ()  # the `held_out_values` that `complete` needs
    # Root mean square distances between sketches: up to the first, it is the same row in another
    # file format; up to the second, probably the same data after other processing.
    sketch_limits: ClassVar[tuple[float, float]] = (0.003, 0.07)

    seed: int = 0
    classes: tuple[str, ...] = ()  # two labels of `diagnosis`, in place of the entry's condition
    prior: float = 0.0  # in place of the condition's default, unless 0

    @property
    def entry(self) -> Entry:
        return MODELS[self.name]

    @property
    def condition(self) -> Condition:
        return self.entry.condition_for(self.classes, self.prior)

    @abstractmethod
    def method(self) -> str:
        """For the card: what these settings do, and how that differs from the paper."""

    @property
    @abstractmethod
    def limits(self) -> str:
        """For the card: what it cannot do."""

    def labels(self, table: pd.DataFrame) -> list[str | None]:
        """Each row's label. Rows with None, or with none of the condition's, are left out."""
        cells = table[self.condition.column]
        return [cell.casefold() if isinstance(cell, str) else None for cell in cells]

    def member_recipes(self) -> Mapping[str, str | None]:
        """For each of the entry's members, the recipe to train it by; None takes the shipped."""
        return dict.fromkeys(self.entry.members, "shipped")

    @cached_property
    def members_(self) -> dict[str, Predictor]:
        """The entry's members, ready to answer. Whoever trains or loads the model fills it."""
        return {}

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

    def ignore_shifts(self, pairs: Iterable[tuple[Subject, Subject]]) -> None:
        """Before `fit`: the two subjects of each pair differ in where the atlas fell alone."""
        raise InputError(f"{self.name} cannot learn to ignore shifts of the atlas.")

    def sketch(self, subject: Subject) -> Floats | None:
        """A few numbers by which a training row is recognised, whatever its file's format."""
        return series_sketch(subject.raw_series) if subject.raw_series else None

    def screen(self, subject: Subject, features: Features) -> tuple[Finding, ...]:
        """Compare a person with the training data: give doubts, or raise `CannotJudge`."""
        return ()

    def evidence(self, subject: Subject, features: Features, progress: Progress) -> Sequence[Part]:
        return ()

    def complete(
        self, result: Result, features: Features, held_out: Mapping[str, Floats] | None
    ) -> Result:
        """Add what only this method gives. For a training row, `held_out` has its `remembered`."""
        return result

    def held_out_values(self, features: Sequence[Features]) -> dict[str, Floats]:
        """Further per-row outputs to collect in cross-validation, beside the scores."""
        return {}

    def as_shown(
        self, predictions: Predictions, values: Mapping[str, Floats]
    ) -> Mapping[str, Predictions]:
        """What records are made of: the `WHOLE` model's, and each part's that may answer alone."""
        return {WHOLE: predictions}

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


def estimator_class(name: str) -> type[Estimator[Any]]:
    found: type[Estimator[Any]] = pkgutil.resolve_name(MODELS[name].estimator)
    return found
