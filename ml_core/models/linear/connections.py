"""What the models that weigh connections between regions have in common."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from ml_core.arrays import Floats
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.evaluation.metrics import auc_of
from ml_core.findings import Finding, InputError, info
from ml_core.models.contract import CannotJudge, Estimator, FittedState
from ml_core.models.evidence import Connectivity, Note, Part, connection_parts
from ml_core.models.limits import two_group_limits
from ml_core.models.linear.ages import ages_vary
from ml_core.models.linear.controls import Controls
from ml_core.models.linear.ridge import KernelRidgeSolver, Ridge, RidgeParams
from ml_core.models.search import Chosen, coordinate_search
from ml_core.progress import SILENT, Progress
from ml_core.signals.connectivity import from_edges, over_atlas, to_edges
from ml_core.subject import Subject

# In the objective of the search, 0.1 of correlation between a person's runs is worth 0.01 of AUC.
_WORTH_OF_AGREEMENT = 0.1


@dataclass(frozen=True, eq=False)
class Connections:
    matrix: Floats  # between the model's `nodes`; NaN where a pair is missing or not read
    age: float | None


Run = TypeVar("Run", bound=Connections)


@dataclass(eq=False)
class ConnectionModel(Estimator[Run]):
    """A subclass turns a run into a vector; `Ridge` classifies it."""

    feature_settings: ClassVar[tuple[str, ...]]  # the searched ones on which a vector depends
    searched: ClassVar[tuple[str, ...]] = ("age_trend", "age_share", "run_share", "penalty")

    use_age: bool = True
    evened: tuple[bool, ...] = (False, True)  # every volume as strong as the next
    age_trend: tuple[bool, ...] = (False, True)  # these four are a `RidgeParams`
    age_share: tuple[float, ...] = (0.0, 0.2, 0.4, 0.8)
    run_share: tuple[float, ...] = (1.0, 0.1, 0.015)
    penalty: tuple[float, ...] = (2.0, 0.5, 1.0, 4.0, 8.0)

    def __post_init__(self) -> None:
        for setting, is_valid, wanted in (
            ("age_share", min(self.age_share) >= 0, "of 0 or more"),
            ("run_share", 0 < min(self.run_share) <= max(self.run_share) <= 1, "above 0, up to 1"),
            ("penalty", min(self.penalty) > 0, "above 0"),
        ):
            if not is_valid:
                raise InputError(f"The setting {setting} takes numbers {wanted}.")
        self._shifts: list[tuple[Run, Run]] = []

    def ignore_shifts(self, pairs: Iterable[tuple[Subject, Subject]]) -> None:
        try:
            self._shifts = [(self.features(a, SILENT), self.features(b, SILENT)) for a, b in pairs]
        except CannotJudge as refusal:
            raise InputError(f"A scan for the shifts cannot be used. {refusal}") from refusal

    def unfitted(self) -> Self:
        copy = super().unfitted()
        copy._shifts = self._shifts
        return copy

    @property
    def limits(self) -> str:
        return two_group_limits(self.condition)

    @property
    def evenings(self) -> set[bool]:
        """The forms of a run that are needed. The evened one is also what a person is shown."""
        return {True, *([self.chosen_["evened"]] if hasattr(self, "ridge_") else self.evened)}

    @property
    @abstractmethod
    def nodes(self) -> Sequence[int]:
        """The regions that are the rows and columns of a run's matrix."""

    @abstractmethod
    def vector(self, run: Run) -> Floats: ...

    @abstractmethod
    def by_connection(self, contributions: Floats) -> Floats:
        """A vector's parts of the score, as a symmetric matrix between the `nodes`."""

    def adopt(self, chosen: Chosen, runs: Sequence[Run], people: LabelledCohort) -> None:
        """Be ready to give vectors under these settings."""
        self.chosen_ = chosen

    def describe_classifier(self) -> str:
        params = RidgeParams.among(self.chosen_)
        return (
            f"A ridge classifier weighs their deviation from what is usual"
            f"{' at that age' if params.age_trend else ''}"
            f"{', with weights that vary with age' if params.age_share else ''}."
            + " It ignores what shifting the atlas did to a few real scans."
            * bool(self._shifts)
        )

    def fit(self, features: Sequence[Run], people: LabelledCohort, progress: Progress) -> None:
        self.controls_ = Controls.of(np.array([to_edges(run.matrix) for run in features]), people)
        ages, candidates = self._ages(features), self.candidates
        if not ages_vary(ages):
            candidates |= {"age_trend": (False,), "age_share": (0.0,)}

        @cache
        def solver(*values: Any) -> KernelRidgeSolver:
            self.adopt(dict(zip(self.feature_settings, values, strict=True)), features, people)
            shifts = [self.vector(moved) - self.vector(run) for run, moved in self._shifts]
            vectors = self._vectors(features, progress.quiet)
            return KernelRidgeSolver(vectors, ages, people, self.seed, shifts)

        def under(chosen: Chosen) -> KernelRidgeSolver:
            return solver(*(chosen[name] for name in self.feature_settings))

        def objective(trial: Chosen) -> float:
            return search_objective(people, under(trial).held_out(RidgeParams.among(trial)))

        chosen = coordinate_search(candidates, objective, progress)
        self.ridge_ = under(chosen).solve(RidgeParams.among(chosen))
        self.adopt(chosen, features, people)

    def scores(self, features: Sequence[Run]) -> Floats:
        return self.ridge_.scores(self._vectors(features), self._ages(features))

    def learned(self) -> FittedState:
        return FittedState(self.ridge_.arrays() | self.controls_.arrays(), {})

    def restore(self, learned: FittedState) -> None:
        self.ridge_ = Ridge.from_arrays(learned.arrays)
        self.controls_ = Controls.from_arrays(learned.arrays)

    def screen(self, subject: Subject, features: Run) -> tuple[Finding, ...]:
        self.controls_.screen(to_edges(features.matrix))
        if missing := int(np.isnan(features.matrix).all(axis=1).sum()):
            message = f"Regions with no signal ({missing} of {len(self.nodes)}) were left out."
            return (info("regions_left_out", message),)
        return ()

    def evidence(self, subject: Subject, features: Run, progress: Progress) -> list[Part]:
        [parts] = self.ridge_.contributions(self._vectors([features]), self._ages([features]))
        connections = over_atlas(self.by_connection(parts), self.nodes, unused=0.0)
        reads_age = self.chosen_["age_trend"] or self.chosen_["age_share"]
        note = "The age is unknown, so the model estimated it from the connections."
        reference = over_atlas(from_edges(self.controls_.mean, 1.0), self.nodes)
        connectivity = Connectivity(over_atlas(features.matrix, self.nodes), reference)
        notes = [Note(note)] if features.age is None and reads_age else []
        return [*connection_parts(connections, connectivity), *notes]

    def held_out_values(self, features: Sequence[Run]) -> dict[str, Floats]:
        vectors = self._vectors(features)
        ages = {"with_age": self._ages(features), "without_age": np.full(len(features), np.nan)}
        return {
            f"score_{name}": self.ridge_.contributions(vectors, each).sum(axis=1, dtype=float)
            for name, each in ages.items()
        }

    def further_figures(
        self, people: LabelledCohort, values: Mapping[str, Floats]
    ) -> dict[str, float]:
        figures = {"AUC with the age withheld": auc_of(people, values["score_without_age"])}
        return figures | agreement_between_runs(people, values["score_with_age"])

    def _vectors(self, runs: Sequence[Run], progress: Progress = SILENT) -> Floats:
        return np.array([self.vector(run) for run in progress.each(runs, "Comparing connections")])

    def _ages(self, runs: Sequence[Run]) -> Floats:
        return np.array([run.age if self.use_age else None for run in runs], dtype=float)


def search_objective(people: LabelledCohort, scores: Floats) -> float:
    """Of held-out scores: their AUC, and a little for a person's runs agreeing."""
    agreement = sum(agreement_between_runs(people, scores).values())
    return auc_of(people, scores) + _WORTH_OF_AGREEMENT * agreement


def agreement_between_runs(people: LabelledCohort, scores: Floats) -> dict[str, float]:
    """For the card: how a person's first score correlates with their last, if enough have two."""
    first = np.unique(people.subjects, return_index=True)[1]
    last = len(people) - 1 - np.unique(people.subjects[::-1], return_index=True)[1]
    pairs = scores[np.array([first, last])[:, first != last]]
    if pairs.shape[1] < 10 or not pairs.std(axis=1).all():
        return {}
    return {"r between a person's two runs or pipelines": float(np.corrcoef(pairs)[0, 1])}
