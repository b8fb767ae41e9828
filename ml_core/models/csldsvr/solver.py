"""Multi-output support vector regression, by iteratively reweighted least squares."""

import numpy as np
from scipy import linalg

from ml_core.arrays import Floats

_MAX_ITERATIONS = 200
_STEPS = 0.5 ** np.arange(20)


def solve(
    kernel: Floats, targets: Floats, costs: Floats, epsilon: float, tolerance: float = 1e-6
) -> tuple[Floats, Floats]:
    """The coefficients and bias that minimise ½‖w‖² + Σ costᵢ·max(0, ‖residualᵢ‖ - ε)²."""

    def objective(coefficients: Floats, bias: Floats) -> tuple[float, Floats]:
        fitted = kernel @ coefficients
        distances = np.linalg.norm(targets - fitted - bias, axis=1)
        excess = np.maximum(distances - epsilon, 0)
        return float(np.vdot(coefficients, fitted) / 2 + costs @ excess**2), distances

    coefficients, bias = np.zeros(targets.shape), targets.mean(axis=0)
    value, distances = objective(coefficients, bias)
    for _ in range(_MAX_ITERATIONS):
        weights = 2 * costs * np.maximum(1 - epsilon / np.maximum(distances, 1e-12), 0)
        aim, aimed_bias = _weighted_least_squares(kernel, targets, weights, bias)
        previous = value
        for step in _STEPS:
            trial = coefficients + step * (aim - coefficients), bias + step * (aimed_bias - bias)
            trial_value, trial_distances = objective(*trial)
            if trial_value < value:
                (coefficients, bias), value, distances = trial, trial_value, trial_distances
                break
        if previous - value <= tolerance * previous:
            break
    return coefficients, bias


def _weighted_least_squares(
    kernel: Floats, targets: Floats, weights: Floats, bias: Floats
) -> tuple[Floats, Floats]:
    """Only people outside the ε-tube have a weight. With nobody there, `bias` stays."""
    coefficients = np.zeros(targets.shape)
    support = np.flatnonzero(weights)
    if len(support):
        system = kernel[support][:, support] + np.diag(1 / weights[support])
        sides = np.column_stack([targets[support], np.ones(len(support))])
        solved = linalg.cho_solve(linalg.cho_factor(system, overwrite_a=True), sides)
        bias = solved[:, :-1].sum(axis=0) / solved[:, -1].sum()
        coefficients[support] = solved[:, :-1] - solved[:, -1:] * bias
    return coefficients, bias
