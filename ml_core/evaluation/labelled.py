"""The labelled rows that a model is fitted or judged on."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ml_core.arrays import Array, Floats, Integers

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class LabelledCohort:
    """Rows of a cohort table. Rows that share a `subject` are one person."""

    table: pd.DataFrame
    labels: Integers  # index into `classes`
    classes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Integers) -> LabelledCohort:
        return LabelledCohort(
            self.table.iloc[rows].reset_index(drop=True), self.labels[rows], self.classes
        )

    def text(self, column: str) -> Array:
        """A column as strings; empty where a cell or the whole column is missing."""
        if column not in self.table:
            return np.full(len(self), "")
        return np.asarray(self.table[column].fillna(""), dtype=str)

    def numbers(self, column: str) -> Floats:
        """A column as floats; NaN where a cell or the whole column is missing."""
        if column not in self.table:
            return np.full(len(self), np.nan)
        return np.asarray(self.table[column].to_numpy(dtype=float, na_value=np.nan))

    @cached_property
    def subjects(self) -> Array:
        return self.text("subject")

    @property
    def sites(self) -> Array:
        return self.text("site")

    @property
    def first_rows(self) -> Integers:
        """Each person's first row, in table order."""
        return np.sort(np.unique(self.subjects, return_index=True)[1])

    @cached_property
    def weights(self) -> Floats:
        """Row weights under which every person counts once."""
        _, person, rows = np.unique(self.subjects, return_inverse=True, return_counts=True)
        return np.asarray(1.0 / rows[person])

    @property
    def base_rate(self) -> float:
        """The share of people in any class but the first."""
        return float(np.average(self.labels > 0, weights=self.weights))
