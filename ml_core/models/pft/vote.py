"""The paper's classifier: each region's scalogram takes the class of its nearest neighbours."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ml_core.arrays import Array, Floats, Integers
from ml_core.evaluation.labelled import LabelledCohort


@dataclass(frozen=True, eq=False)
class Voters:
    """The reference scalograms' features, a row a picture, and the class of each."""

    features: Floats
    labels: Integers

    @staticmethod
    def of(features: Sequence[Floats], labels: Integers) -> Voters:
        """From each person's pictures, and each person's class."""
        return Voters(np.concatenate(features), np.repeat(labels, [len(each) for each in features]))

    def votes(self, features: Floats, neighbours: int) -> Integers:
        return nearest_vote(squared_distances(features, self.features), self.labels, neighbours)

    def arrays(self) -> dict[str, Array]:
        return {"voters.features": self.features, "voters.labels": self.labels}

    @staticmethod
    def from_arrays(arrays: Mapping[str, Array]) -> Voters:
        return Voters(arrays["voters.features"], arrays["voters.labels"])


def squared_distances(rows: Floats, columns: Floats) -> Floats:
    # Centring keeps single precision from cancelling the small differences away.
    centre = columns.mean(axis=0, dtype=np.float32)
    left, right = rows - centre, columns - centre
    sizes = np.einsum("ij,ij->i", left, left)[:, None] + np.einsum("ij,ij->i", right, right)
    return np.asarray(sizes - 2 * left @ right.T)


def nearest_vote(distances: Floats, labels: Integers, neighbours: int) -> Integers:
    """For each row, the commoner of two classes among its nearest columns."""
    nearest = np.argpartition(distances, neighbours - 1, axis=1)[:, :neighbours]
    return np.asarray(labels[nearest].mean(axis=1) > 0.5, dtype=int)


def balanced_sample(people: LabelledCohort, count: int, seed: int) -> Integers:
    """The first rows of at most `count` people, as many of one class as of the other."""
    first = np.random.default_rng(seed).permutation(people.first_rows)
    by_class = [first[people.labels[first] == label] for label in (0, 1)]
    size = min(count // 2, *map(len, by_class))
    return np.sort(np.concatenate([rows[:size] for rows in by_class]))
