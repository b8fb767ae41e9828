"""Cost-sensitive label distribution SVR, reconstructed from Zhang et al. (2022)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from itertools import combinations, product
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy import special

from ml_core.arrays import Floats
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.findings import Finding, InputError
from ml_core.models.contract import Estimator, FittedState
from ml_core.models.csldsvr.enhancement import Enhancer
from ml_core.models.csldsvr.measures import DISTANCES, distances
from ml_core.models.csldsvr.regression import (
    KERNELS,
    Kernel,
    KernelSvrSolver,
    SvrParams,
    to_distributions,
)
from ml_core.models.evidence import Connectivity, Note, Part, connection_parts
from ml_core.models.limits import DESIGNED_ON_ABIDE, two_group_limits
from ml_core.models.linear.ages import (
    age_terms,
    ages_vary,
    fit_age_norms,
    log_ages,
    span_of,
    unit_rows,
)
from ml_core.models.linear.controls import Controls, weighted_nanmean
from ml_core.models.linear.tangent import TangentSpace
from ml_core.models.screening import usable_series
from ml_core.models.search import Chosen, coordinate_search
from ml_core.progress import Progress
from ml_core.signals.connectivity import (
    UPPER_REGIONS,
    correlations,
    fisher_z,
    from_edges,
    over_atlas,
    to_edges,
)
from ml_core.subject import Subject
from ml_core.values import RegionalSeries

if TYPE_CHECKING:
    import pandas as pd


class Edges:
    """A value for each pair of `UPPER_REGIONS`; NaN where one was not covered."""

    def __init__(self, series: RegionalSeries, age: float | None) -> None:
        self.age = age
        self._matrices = {
            evened: correlations(series, UPPER_REGIONS, normalise_volumes=evened).astype(np.float32)
            for evened in (False, True)
        }
        self._forms: dict[tuple[bool, float], Floats] = {}

    @property
    def correlations(self) -> Floats:
        """What a person is shown."""
        return to_edges(self._matrices[False])

    def read(self, evened: bool, shrinkage: float) -> Floats:
        """The logarithm of the shrunk matrix or, at 1, Fisher's z. Kept, since folds share it."""
        if (evened, shrinkage) not in self._forms:
            matrix = self._matrices[evened]
            self._forms[evened, shrinkage] = (
                TangentSpace(np.eye(len(matrix)), shrinkage).vector(matrix)
                if shrinkage < 1
                else fisher_z(to_edges(matrix))
            )
        return self._forms[evened, shrinkage]


_ARRAYS = ("ages", "usual", "support", "coefficients", "bias")


@dataclass(eq=False)
class Csldsvr(Estimator[Edges]):
    """Each tuple holds candidates. The last four span the paper's grid, which is searched whole."""

    name = "csldsvr"
    recipes: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "shipped": {},
        "paper": {
            "shrinkage": (1.0,),
            "evened": (False,),
            "site_offsets": (False,),
            "age_share": (0.0,),
            "kernels": KERNELS,
            "penalties": (0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0),
            "epsilons": (0.0001, 0.001, 0.01, 0.1),
        },
    }
    searched = ("shrinkage", "evened", "site_offsets", "age_share")

    shrinkage: tuple[float, ...] = (1.0, 0.8, 0.5, 0.1)  # before the matrix logarithm; 1: Fisher z
    evened: tuple[bool, ...] = (False, True)  # every volume as strong as the next
    site_offsets: tuple[bool, ...] = (False, True)
    age_share: tuple[float, ...] = (0.0, 0.4)  # as in `RidgeParams`; above 0, the usual ages too
    cost_sensitive: bool = True
    kernels: tuple[str, ...] = ("linear",)
    widths: tuple[float, ...] = (0.01, 0.1, 1.0, 10.0, 100.0)
    penalties: tuple[float, ...] = (1.0, 0.1, 0.3, 10.0)
    epsilons: tuple[float, ...] = (0.01,)

    def __post_init__(self) -> None:
        if not self.kernels or not set(self.kernels) <= set(KERNELS):
            raise InputError(f"csldsvr's kernels must be one or more of {', '.join(KERNELS)}.")
        for name in ("widths", "penalties", "epsilons"):
            values = getattr(self, name)
            if not values or not all(isinstance(v, int | float) and v > 0 for v in values):
                raise InputError(f"csldsvr's {name} must be one or more numbers above zero.")
        if not 0 < min(self.shrinkage) <= max(self.shrinkage) <= 1:
            raise InputError("csldsvr's shrinkage must be above 0, up to 1.")
        if min(self.age_share) < 0:
            raise InputError("csldsvr's age_share must be 0 or more.")

    def method(self) -> str:
        is_shrunk = self.chosen_["shrinkage"] < 1
        read = "matrix logarithm of the shrunk" if is_shrunk else "Fisher z of the"
        costs = ", costlier for errors on small classes," if self.cost_sensitive else ""
        offsets = " The paper fits each site apart; here each has an offset, used in training only."
        aged = ", with weights that vary with age" if self.chosen_["age_share"] else ""
        return (
            "A reconstruction of Zhang et al. (2022) from their abstract and tables. Fuzzy C-means "
            "softens each diagnosis into a distribution over the classes, and a support vector "
            f"regression{costs} predicts "
            f"it from the {read} correlations between {len(UPPER_REGIONS)} AAL regions{aged}. "
            f"{self._describe_grid()}{offsets if self.chosen_['site_offsets'] else ''}"
        )

    def _describe_grid(self) -> str:
        choice = self.choice_
        has_rivals = {
            f"a {choice.kernel.kind} kernel": len({each.kernel for each in self.grid()}) > 1,
            f"C = {choice.penalty:g}": len(self.penalties) > 1,
            f"ε = {choice.epsilon:g}": len(self.epsilons) > 1,
        }
        chosen = " and ".join(text for text, searched in has_rivals.items() if searched)
        fixed = " and ".join(text for text, searched in has_rivals.items() if not searched)
        sentences = [f"Folds of the training people chose {chosen}."] if chosen else []
        return " ".join(sentences + ([f"Fixed beforehand: {fixed}."] if fixed else []))

    @property
    def limits(self) -> str:
        if self.classes:
            return two_group_limits(self.condition)
        return (
            "Asperger is a DSM-IV label that DSM-5 retired, and sites used it unevenly: do not "
            "rely on the split between autism and Asperger. People with PDD-NOS were left out of "
            f"training. {DESIGNED_ON_ABIDE}"
        )

    def labels(self, table: pd.DataFrame) -> list[str | None]:
        """Tables often leave a control's subtype empty."""
        subtypes = super().labels(table)
        diagnoses = table["diagnosis"].fillna("") if "diagnosis" in table else [""] * len(table)
        unaffected = self.condition.unaffected
        return [
            subtype or (unaffected if diagnosis == unaffected else None)
            for subtype, diagnosis in zip(subtypes, diagnoses, strict=True)
        ]

    def grid(self) -> list[SvrParams]:
        kernels = [
            Kernel(kind, width)
            for kind in self.kernels
            for width in (self.widths if kind == "gaussian" else (0.0,))
        ]
        return [SvrParams(*each) for each in product(kernels, self.penalties, self.epsilons)]

    def features(self, subject: Subject, progress: Progress) -> Edges:
        return Edges(usable_series(subject, needs_tr=False), subject.age)

    def fit(self, features: Sequence[Edges], people: LabelledCohort, progress: Progress) -> None:
        """First what is read, by how well it ranks people; then the grid, by its decisions."""
        self.classes_ = people.classes
        self.controls_ = Controls.of(np.array([each.correlations for each in features]), people)
        linear = SvrParams(Kernel("linear"), self.penalties[0], self.epsilons[0])
        candidates = self.candidates
        if not ages_vary(np.array([each.age for each in features], float)):
            candidates["age_share"] = (0.0,)

        def ranking(trial: Chosen) -> float:
            self.chosen_ = trial
            return self.solver(features, people).ranking(linear)

        self.chosen_ = coordinate_search(candidates, ranking, progress.part(0, 0.6))
        solver = self.solver(features, people)
        self.choice_ = solver.best(self.grid(), progress.part(0.6, 1))
        self.coefficients_, self.bias_ = solver.solve(self.choice_, np.arange(len(people)))
        self.support_ = self.vectors(features)
        if self.choice_.kernel.kind == "linear":  # one row a class, and no person's data
            self.support_ = self.coefficients_.T @ self.support_
            self.coefficients_ = np.eye(len(self.bias_))

    def solver(self, features: Sequence[Edges], people: LabelledCohort) -> KernelSvrSolver:
        """Centring and label enhancement, under the settings in `chosen_`."""
        self.ages_ = span_of(self._ages(features))
        self.norms_ = fit_age_norms(self._read(features), self._terms(features), people.weights)
        vectors = self.vectors(features)
        self.enhancer_ = Enhancer.fit(vectors, people.labels, len(people.classes), self.seed)
        distributions = self.enhancer_.distributions(vectors, people.labels)
        dots = (vectors @ vectors.T).astype(float)
        offsets = self.chosen_["site_offsets"]
        return KernelSvrSolver(dots, distributions, people, self.cost_sensitive, offsets, self.seed)

    def vectors(self, features: Sequence[Edges]) -> Floats:
        """Deviations from the usual, then those times the age if it is read; of length one."""
        terms, share = self._terms(features), self.chosen_["age_share"]
        deviations = unit_rows(self._read(features) - terms @ self.norms_)
        if not share:
            return deviations
        return unit_rows(np.hstack([deviations, share**0.5 * terms[:, 1:] * deviations]))

    def _terms(self, features: Sequence[Edges]) -> Floats:
        return age_terms(log_ages(self._ages(features)), self.ages_)

    def _ages(self, features: Sequence[Edges]) -> Floats:
        return np.array(
            [each.age if self.chosen_["age_share"] else None for each in features], float
        )

    def _read(self, features: Sequence[Edges]) -> Floats:
        evened, shrinkage = self.chosen_["evened"], self.chosen_["shrinkage"]
        return np.array([each.read(evened, shrinkage) for each in features])

    def scores(self, features: Sequence[Edges]) -> Floats:
        dots = (self.vectors(features) @ self.support_.T).astype(float)
        return np.asarray(self.choice_.kernel(dots) @ self.coefficients_ + self.bias_)

    def held_out_values(self, features: Sequence[Edges]) -> dict[str, Floats]:
        """Each row's degrees, and the distances that it would have under each diagnosis."""
        predicted, vectors = to_distributions(self.scores(features)), self.vectors(features)
        degrees: dict[str, Floats] = dict.fromkeys(self.condition.classes, np.zeros(len(features)))
        found = np.full((len(features), len(self.condition.classes), len(DISTANCES)), np.nan)
        for label, name in enumerate(self.classes_):
            true = self.enhancer_.distributions(vectors, np.full(len(features), label))
            found[:, self.condition.classes.index(name)] = distances(true, predicted)
            degrees[name] = predicted[:, label]
        return {f"degree_{name}": each for name, each in degrees.items()} | {"distances": found}

    def further_figures(
        self, people: LabelledCohort, values: Mapping[str, Floats]
    ) -> dict[str, float]:
        """The record's AUC is a mean over classes, which would hide a pair that is at chance."""
        from sklearn.metrics import roc_auc_score

        figures = {}
        for first, second in combinations(range(len(people.classes)), 2):
            against, name = people.classes[first], people.classes[second]
            lean = values[f"degree_{name}"] - values[f"degree_{against}"]
            rows = np.isin(people.labels, (first, second))
            if len(set(people.labels[rows])) == 2:
                auc = roc_auc_score(
                    people.labels[rows], lean[rows], sample_weight=people.weights[rows]
                )
                figures[f"AUC, {name} against {against}"] = float(auc)
        order = np.array([self.condition.classes.index(name) for name in people.classes])
        found = values["distances"][np.arange(len(people)), order[people.labels]]
        means = zip(DISTANCES, weighted_nanmean(found, people.weights).tolist(), strict=True)
        return figures | {f"Label distribution, {name}": mean for name, mean in means}

    def screen(self, subject: Subject, features: Edges) -> tuple[Finding, ...]:
        self.controls_.screen(features.correlations)
        return ()

    def evidence(self, subject: Subject, features: Edges, progress: Progress) -> list[Part]:
        """Each connection's deviation, times the slope of the score with it."""
        [vector], [scores] = self.vectors([features]), self.scores([features])
        away_from_first = np.r_[-1, special.softmax(scores[1:])]
        slopes = self.choice_.kernel.slope(self.support_ @ vector)
        pull = (slopes * (self.coefficients_ @ away_from_first)) @ self.support_
        by_edge = (vector * pull).reshape(-1, self.norms_.shape[1]).sum(axis=0)
        weights = over_atlas(from_edges(by_edge), UPPER_REGIONS, unused=0.0)
        degrees = zip(self.classes_, to_distributions(scores), strict=True)
        title = self.condition.class_title
        described = ", ".join(f"{title(name)} {degree:.2f}" for name, degree in degrees)
        notes = [f"Label distribution, before calibration: {described}."]
        if features.age is None and self.chosen_["age_share"]:
            notes.append("The age is unknown, so the model took the training people's mean age.")
        connectivity = Connectivity(
            over_atlas(from_edges(features.correlations, 1.0), UPPER_REGIONS),
            over_atlas(from_edges(self.controls_.mean, 1.0), UPPER_REGIONS),
        )
        return [*connection_parts(weights, connectivity), *map(Note, notes)]

    def learned(self) -> FittedState:
        fitted = self.ages_, self.norms_, self.support_, self.coefficients_, self.bias_
        arrays = dict(zip(_ARRAYS, fitted, strict=True)) | asdict(self.enhancer_)
        facts = {"classes": self.classes_} | asdict(self.choice_)
        return FittedState(arrays | self.controls_.arrays(), facts)

    def restore(self, learned: FittedState) -> None:
        arrays, facts = learned.arrays, learned.facts
        self.ages_, self.norms_, self.support_, self.coefficients_, self.bias_ = (
            arrays[name] for name in _ARRAYS
        )
        self.enhancer_ = Enhancer(*(arrays[field.name] for field in fields(Enhancer)))
        self.controls_ = Controls.from_arrays(arrays)
        self.classes_ = tuple(facts["classes"])
        self.choice_ = SvrParams(Kernel(**facts["kernel"]), facts["penalty"], facts["epsilon"])
