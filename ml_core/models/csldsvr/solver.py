"""Multi-output support vector regression, by iteratively reweighted least squares."""

import numpy as np
from scipy import linalg

from ml_core.arrays import Floats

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
