"""Robust multi-task feature learning (Gong, Ye and Zhang 2012), solved by FISTA."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ml_core.arrays import Floats, Mask

MAX_STEPS = 20_000


@dataclass(frozen=True, eq=False)
class Weights:
    """Features by tasks. Tasks share the rows of P; a task unlike the rest gets a column of Q."""

    shared: Floats
    outlying: Floats

    @property
    def total(self) -> Floats:
        return self.shared + self.outlying

    @property
    def selected(self) -> Mask:
        """The features that the tasks share. Where most tasks are outliers, P says little: all."""
        shares_little = self.outlying.any(axis=0).mean() >= 0.5 or not self.shared.any()
        return np.asarray(self.shared.any(axis=1) | shares_little)


@dataclass(frozen=True, eq=False)
class Tasks:
    """Each task's squared error, reduced to XᵀX and Xᵀy."""

    grams: Floats  # task, feature, feature
    products: Floats  # feature, task

    @staticmethod
    def of(features: Floats, targets: Floats, row_weights: Floats) -> "Tasks":
        """`targets` is rows by tasks, with NaN where a row has no score for a task."""
        weights = np.isfinite(targets) * row_weights[:, None]
        grams = np.stack([features.T @ (features * column[:, None]) for column in weights.T])
        return Tasks(grams, features.T @ (weights * np.nan_to_num(targets)))

    def gradient(self, weights: Floats) -> Floats:
        return np.asarray(2 * ((self.grams @ weights.T[:, :, None])[:, :, 0].T - self.products))

    def emptying_penalty(self) -> float:
        """The smallest λ₁ at which P is zero."""
        return float(np.linalg.norm(2 * self.products, axis=1).max())

    @cached_property
    def step(self) -> float:
        # P and Q have the same gradient, which doubles the Lipschitz constant 2·λmax(XᵀX).
        return float(1 / (4 * np.linalg.eigvalsh(self.grams).max()))


def solve(
    tasks: Tasks, row_penalty: float, column_penalty: float, tolerance: float = 1e-6
) -> Weights:
    """Minimise Σᵢ‖Xᵢ(pᵢ+qᵢ) − yᵢ‖² + λ₁·Σ‖rows of P‖ + λ₂·Σ‖columns of Q‖."""
    step = tasks.step
    current: Floats = np.zeros((2, *tasks.products.shape))
    ahead = current
    pace = 1.0
    for _ in range(MAX_STEPS):
        shared, outlying = ahead - step * tasks.gradient(ahead[0] + ahead[1])
        following = np.stack(
            [_shrink(shared, step * row_penalty, 1), _shrink(outlying, step * column_penalty, 0)]
        )
        descent, change = following - ahead, following - current
        current = following
        if np.abs(descent).max() <= tolerance * np.abs(current).max():
            break
        if np.vdot(descent, change) < 0:  # momentum has overshot: restart it
            pace = 1.0
        next_pace = (1 + np.sqrt(1 + 4 * pace**2)) / 2
        ahead = current + (pace - 1) / next_pace * change
        pace = next_pace
    return Weights(current[0], current[1])


def _shrink(values: Floats, amount: float, axis: int) -> Floats:
    """The proximal step of a sum of norms along `axis`."""
    norms = np.linalg.norm(values, axis=axis, keepdims=True)
    return np.asarray(values * np.maximum(0, 1 - amount / np.maximum(norms, 1e-300)))
