"""The paper's split of pictures beside a split of people, with true and with shuffled labels.

A classifier that scores as well on shuffled labels has recognised people, and not their condition.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from ml_core.arrays import Floats, Integers
from ml_core.models.pft.vote import Voters, nearest_vote, squared_distances

SPLITS = ("image", "person")
LABELLINGS = ("true", "shuffled")
_TEST_SHARE = 0.3
_REPEATS = 20

Classifier = Callable[[Integers, Integers, Integers], Integers]  # train, its labels, test


@dataclass(frozen=True, eq=False)
class Pictures:
    owners: Integers  # each picture's person
    diagnoses: Integers  # each person's class, 0 or 1

    @staticmethod
    def of(counts: Sequence[int], diagnoses: Integers) -> "Pictures":
        """From how many pictures each person has, in order."""
        return Pictures(np.repeat(np.arange(len(counts)), counts), diagnoses)

    def trials(
        self, split: str, labelling: str, repeats: int, seed: int, folds: int | None = None
    ) -> Iterator[tuple[Integers, Integers, Integers]]:
        """Each picture's label, the training and the test pictures: 70/30, or in `folds` folds."""
        from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit

        units = self.owners if split == "person" else np.arange(len(self.owners))
        first = np.unique(units, return_index=True)[1]
        rng = np.random.default_rng(seed)
        for state in rng.integers(2**31, size=repeats):
            diagnoses = self.diagnoses if labelling == "true" else rng.permutation(self.diagnoses)
            labels = diagnoses[self.owners]
            splitter = (
                StratifiedKFold(folds, shuffle=True, random_state=state)
                if folds
                else StratifiedShuffleSplit(1, test_size=_TEST_SHARE, random_state=state)
            )
            for _, test in splitter.split(first, labels[first]):
                tested = np.isin(units, test)
                yield labels, np.flatnonzero(~tested), np.flatnonzero(tested)

    def figures(
        self, classify: Classifier, labels: Integers, train: Integers, test: Integers
    ) -> dict[str, float]:
        """The paper's measures over the test pictures, and how often a person's vote is right."""
        said, truth = classify(train, labels[train], test), labels[test]
        right = said == truth
        _, owner = np.unique(self.owners[test], return_inverse=True)
        margins = np.bincount(owner, right - 0.5)
        return {
            "accuracy": float(right.mean()),
            "sensitivity": float(right[truth == 1].mean()),
            "specificity": float(right[truth == 0].mean()),
            "precision": float(right[said == 1].sum() / max(said.sum(), 1)),
            "people_by_vote": float((np.sign(margins).mean() + 1) / 2),  # a tie is half right
        }


def by_neighbours(distances: Floats, neighbours: int) -> Classifier:
    return lambda train, labels, test: nearest_vote(
        distances[np.ix_(test, train)], labels, neighbours
    )


def leak_figures(
    voters: Voters, pictures: Pictures, neighbours: int, seed: int
) -> dict[str, float]:
    """For a card or metrics.json: the vote's accuracy over pictures, in the four conditions."""
    classify = by_neighbours(squared_distances(voters.features, voters.features), neighbours)
    figures = {}
    for split, labelling in product(SPLITS, LABELLINGS):
        trials = pictures.trials(split, labelling, _REPEATS, seed)
        accuracy = np.mean([pictures.figures(classify, *trial)["accuracy"] for trial in trials])
        name = f"DenseNet vote's accuracy, split by {split}, {labelling} labels"
        figures[name] = float(accuracy)
    return figures
