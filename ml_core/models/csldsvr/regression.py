"""Multi-output support vector regression on label distributions, and the search of its grid."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import linalg, special

from ml_core.arrays import Floats, Integers
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.models.csldsvr.measures import rates
from ml_core.progress import Progress

if TYPE_CHECKING:
    from ml_core.evaluation.splits import Fold

_MAX_ITERATIONS = 1000


def solve(
    kernel: Floats, targets: Floats, costs: Floats, epsilon: float, tolerance: float = 1e-3
) -> tuple[Floats, Floats]:
    """The coefficients and bias that minimise ½‖w‖² + Σ costᵢ·max(0, ‖residualᵢ‖ - ε)².

    At the minimum, residualᵢ = (1/(2·costᵢ) + ε/‖coefficientsᵢ‖)·coefficientsᵢ, which gives the
    next weights. Weights taken from the residuals instead stall when costs are high.
    """
    sides = np.column_stack([targets, np.ones(len(targets))])
    coefficients, slack = np.zeros(targets.shape), 0.5 / costs
    for _ in range(_MAX_ITERATIONS):
        factor = linalg.cho_factor(kernel + np.diag(slack), overwrite_a=True, check_finite=False)
        solved = linalg.cho_solve(factor, sides, check_finite=False)
        bias = solved[:, :-1].sum(axis=0) / solved[:, -1].sum()
        previous, coefficients = coefficients, solved[:, :-1] - solved[:, -1:] * bias
        if np.linalg.norm(coefficients - previous) <= tolerance * np.linalg.norm(coefficients):
            break
        slack = 0.5 / costs + epsilon / np.maximum(np.linalg.norm(coefficients, axis=1), 1e-12)
    return coefficients, bias


KERNELS = ("linear", "polynomial", "gaussian")
_DEGREE = 2
_INNER_FOLDS = 5


@dataclass(frozen=True)
class Kernel:
    """People are vectors of length one, so every kernel is a function of their dot product."""

    kind: str
    width: float = 0.0  # of the Gaussian

    def __call__(self, dots: Floats) -> Floats:
        if self.kind == "gaussian":
            # Rounding can lift a dot product over one, which a narrow kernel would magnify.
            return np.asarray(np.exp(np.where(dots > 1 - 1e-5, 0, dots - 1) / self.width**2))
        return (1 + dots) ** _DEGREE if self.kind == "polynomial" else dots

    def slope(self, dots: Floats) -> Floats:
        if self.kind == "gaussian":
            return self(dots) / self.width**2
        if self.kind == "polynomial":
            return _DEGREE * (1 + dots) ** (_DEGREE - 1)
        return np.ones_like(dots)


@dataclass(frozen=True)
class SvrParams:
    kernel: Kernel
    penalty: float  # the paper's C
    epsilon: float


@dataclass(frozen=True, eq=False)
class KernelSvrSolver:
    """A training set, as the dot products between its rows."""

    dots: Floats
    distributions: Floats
    people: LabelledCohort
    cost_sensitive: bool
    site_offsets: bool
    seed: int

    def solve(self, choice: SvrParams, rows: Integers) -> tuple[Floats, Floats]:
        """The coefficients of these rows, and the bias."""
        kernel = choice.kernel(self.dots[np.ix_(rows, rows)])
        if self.site_offsets:
            # What sets a site apart goes into a term that no prediction uses.
            kernel = kernel + (self.sites[rows, None] == self.sites[rows])
        costs, labels = self.weights[rows], self.people.labels[rows]
        if self.cost_sensitive:
            sizes = np.bincount(labels, costs)
            costs = costs * sizes[sizes > 0].mean() / sizes[labels]
        targets = special.logit(self.distributions[rows])
        return solve(kernel, targets, choice.penalty * costs, choice.epsilon)

    def best(self, grid: Sequence[SvrParams], progress: Progress) -> SvrParams:
        """The highest sum of accuracy and mean class rate, on folds of these people alone."""
        if len(grid) == 1:
            return grid[0]
        merits = [
            sum(rates(self.people.labels, self._held_out(each).argmax(axis=1), self.weights))
            for each in progress.each(grid, "Searching the parameter grid")
        ]
        return grid[int(np.argmax(merits))]

    def ranking(self, choice: SvrParams) -> float:
        """The AUC on such folds of each class against the rest, weighed by the classes' sizes."""
        from sklearn.metrics import roc_auc_score

        present = np.unique(self.people.labels)
        truth = self.people.labels[:, None] == present
        degrees = to_distributions(self._held_out(choice))[:, present]
        return float(roc_auc_score(truth, degrees, average="weighted", sample_weight=self.weights))

    def _held_out(self, choice: SvrParams) -> Floats:
        scores = np.zeros(self.distributions.shape)
        for fold in self.folds:
            coefficients, bias = self.solve(choice, fold.train)
            kernel = choice.kernel(self.dots[np.ix_(fold.test, fold.train)])
            scores[fold.test] = kernel @ coefficients + bias
        return scores

    @cached_property
    def folds(self) -> list[Fold]:
        from ml_core.evaluation import splits

        return splits.for_calibration(self.people, _INNER_FOLDS, self.seed)[0]

    @cached_property
    def weights(self) -> Floats:
        return self.people.weights

    @cached_property
    def sites(self) -> Integers:
        return np.unique(self.people.sites, return_inverse=True)[1]


def to_distributions(logits: Floats) -> Floats:
    degrees = special.expit(logits)
    return np.asarray(degrees / degrees.sum(axis=-1, keepdims=True))
