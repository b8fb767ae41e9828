"""Features as deviations from what is usual at a person's age. NaN is unknown, in both."""

import numpy as np

from ml_core.arrays import Floats

AGE_UNIT = 0.4  # of log age: half as old again
_PEOPLE_WITH_NO_TREND = 10  # keeps a narrow age range from giving a wild trend


def ages_vary(ages: Floats) -> bool:
    return len(np.unique(ages[np.isfinite(ages)])) > 1


def log_ages(ages: Floats) -> Floats:
    return np.asarray(np.log(np.maximum(ages, 1.0)))


def span_of(ages: Floats) -> Floats:
    """A cohort's lowest, mean and highest log age."""
    known = log_ages(ages[np.isfinite(ages)]) if np.isfinite(ages).any() else np.zeros(1)
    return np.array([known.min(), known.mean(), known.max()])


def age_terms(logs: Floats, span: Floats) -> Floats:
    """A one and the age in age units: never beyond the training range, and its mean if unknown."""
    lowest, mean, highest = span
    units = np.nan_to_num((np.clip(logs, lowest, highest) - mean) / AGE_UNIT)
    return np.column_stack([np.ones(len(units)), units]).astype(np.float32)


def fit_age_norms(vectors: Floats, terms: Floats, weights: Floats) -> Floats:
    """2 x features: their value at the mean age, and its change in one age unit."""
    seen = np.isfinite(vectors)
    weights = weights.astype(np.float32)
    mean = weights @ np.where(seen, vectors, 0) / np.maximum(weights @ seen, 1e-6)
    weighted = terms.T * weights
    normal = weighted @ terms + np.diag([0, _PEOPLE_WITH_NO_TREND])
    usual = np.linalg.solve(normal, weighted @ np.where(seen, vectors, mean))
    return np.asarray(usual, np.float32)


def unit_rows(deviations: Floats) -> Floats:
    known = np.where(np.isnan(deviations), 0, deviations)
    return np.asarray(known / np.maximum(np.linalg.norm(known, axis=1, keepdims=True), 1e-12))
