"""Recognising a model's training rows, so that they get the answer they had while held out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ml_core.arrays import Array, Floats, zscore
from ml_core.regions import CEREBRAL_REGIONS
from ml_core.values import RegionalSeries

_SKETCH_SIZE = 64
_PREFIX = "training_rows."


@lru_cache(maxsize=1)  # every model asks for the same person's in turn
def series_sketch(series: RegionalSeries) -> Floats:
    """Sums of the raw series' correlations, with random signs, which nearly keep distances.

    Scale, offset, the TR and the file's precision leave it as it is. It is part of the stored
    format, so it calls nothing that cleaning may change.
    """
    values = np.nan_to_num(zscore(series.values[:, CEREBRAL_REGIONS].astype(float)))
    values -= values.mean(axis=1, keepdims=True)  # pipelines differ most in the global signal
    products = values.T @ values
    edges = products[np.triu_indices(len(products), 1)] / (np.diag(products).mean() or 1)
    return np.asarray(_signs(len(edges)) @ edges / np.sqrt(len(edges)))


@lru_cache
def _signs(count: int) -> Floats:
    # Unlike the newer generators, RandomState's stream never changes.
    return np.random.RandomState(0).choice([-1.0, 1.0], (_SKETCH_SIZE, count))


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """Neither names nor labels, and too little of the data to rebuild any of it."""

    sketches: Floats  # row by number; NaN is unknown
    scores: Floats  # row by class, from a fit without that person
    values: Mapping[str, Floats]  # the estimator's `remembered`, from the same fit

    def nearest(self, sketch: Floats | None) -> tuple[int, float]:
        """The nearest row, and its root mean square distance over the numbers that both have."""
        if sketch is None or sketch.shape != self.sketches.shape[1:]:
            return 0, np.inf
        squares = (self.sketches - sketch.astype(np.float32)) ** 2
        counts = np.isfinite(squares).sum(axis=1)
        means = np.where(counts, np.nansum(squares, axis=1) / np.maximum(counts, 1), np.inf)
        return int(means.argmin()), float(np.sqrt(means.min()))

    def arrays(self) -> dict[str, Array]:
        named = {"sketches": self.sketches, "scores": self.scores, **self.values}
        return {_PREFIX + name: np.asarray(each, np.float32) for name, each in named.items()}

    @staticmethod
    def from_arrays(arrays: Mapping[str, Array]) -> TrainingRows | None:
        own = {n.removeprefix(_PREFIX): each for n, each in arrays.items() if n.startswith(_PREFIX)}
        return TrainingRows(own.pop("sketches"), own.pop("scores"), own) if own else None
