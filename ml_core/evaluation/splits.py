"""Ways to split people into training and test sets. No person is ever on both sides."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedKFold

from ml_core.arrays import Array, Integers
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.findings import InputError

MIN_SITES = 3
_FOLDS_WITHOUT_SITES = 10


@dataclass(frozen=True, eq=False)
class Fold:
    train: Integers
    test: Integers


def by_person(people: LabelledCohort, count: int, seed: int) -> list[Fold]:
    """Folds with like shares of each class, a person counting as their first row's class."""
    first = people.first_rows
    if count > len(first):
        raise InputError(f"{len(first)} people are too few for {count} folds.")
    if count > np.bincount(people.labels[first]).max():  # which scikit-learn refuses
        dealt = people.subjects[_shuffled_by_class(people, seed)]
        return [_holding_out(people, dealt[fold::count]) for fold in range(count)]
    splitter = StratifiedKFold(count, shuffle=True, random_state=seed)
    # A class that is rarer than the folds is in order: the figures pool all folds.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        tests = [test for _, test in splitter.split(first, people.labels[first])]
    return [_holding_out(people, people.subjects[first[test]]) for test in tests]


def holdout(people: LabelledCohort, seed: int) -> Fold:
    """Three people in ten, with like shares of each class, however rare one is."""
    by_class = _shuffled_by_class(people, seed)
    tested = np.isin(np.arange(len(by_class)) % 10, (1, 4, 8))
    return _holding_out(people, people.subjects[by_class[tested]])


def _shuffled_by_class(people: LabelledCohort, seed: int) -> Integers:
    first = np.random.default_rng(seed).permutation(people.first_rows)
    return first[np.argsort(people.labels[first], kind="stable")]


def by_site(people: LabelledCohort, group_count: int | None = None) -> list[Fold]:
    """Each site left out in turn or, given `group_count`, in that many groups of sites."""
    sites = people.sites
    if "" in sites or len(set(sites)) < 2:
        raise InputError("Leaving sites out needs a site for every row, and two sites or more.")
    splitter = GroupKFold(min(group_count or len(people), len(set(sites))))
    folds = []
    for _, test in splitter.split(sites, groups=sites):
        # Someone scanned at two sites must not be trained on while either is being tested.
        folds.append(Fold(_holding_out(people, people.subjects[test]).train, test))
    return folds


def within_sites(people: LabelledCohort, count: int, seed: int) -> list[Fold]:
    """Folds of people inside each site that has at least `count` people of two classes."""
    folds = []
    for site in np.unique(people.sites):
        rows = np.flatnonzero(people.sites == site)
        local = people.take(rows)
        if site and (np.bincount(local.labels[local.first_rows]) >= count).sum() >= 2:
            folds += [Fold(rows[f.train], rows[f.test]) for f in by_person(local, count, seed)]
    if not folds:
        raise InputError(f"No site has {count} people in each of two classes.")
    return folds


def for_calibration(
    people: LabelledCohort, group_count: int | None, seed: int, drawings: int = 1
) -> tuple[list[Fold], str]:
    """Sites left out where the cohort allows it, else folds of people; and which it was."""
    if "" not in people.sites and len(set(people.sites)) >= MIN_SITES:
        folds = by_site(people, group_count)
        if all(has_every_class(people, fold.train) for fold in folds):
            return folds, "sites left out"
    largest_class = int(np.bincount(people.labels[people.first_rows]).max())
    count = min(group_count or _FOLDS_WITHOUT_SITES, largest_class)
    if count < 2:
        raise InputError("A training fold holds one person of each class: use more folds.")
    folds = [fold for draw in range(drawings) for fold in by_person(people, count, seed + draw)]
    return folds, f"{count} folds by person" + (f", drawn {drawings} times" if drawings > 1 else "")


def has_every_class(people: LabelledCohort, rows: Integers) -> bool:
    return len(np.unique(people.labels[rows])) == len(people.classes)


def permute_people(people: LabelledCohort, seed: int) -> Integers:
    """For each row, a row of another person drawn at random; one person's rows stay together."""
    names, person = np.unique(people.subjects, return_inverse=True)
    donors = np.random.default_rng(seed).permutation(len(names))
    swapped = np.empty(len(people), dtype=int)
    for index, donor in enumerate(donors):
        rows = np.flatnonzero(person == index)
        swapped[rows] = np.resize(np.flatnonzero(person == donor), len(rows))
    return swapped


def _holding_out(people: LabelledCohort, subjects: Array) -> Fold:
    held_out = np.isin(people.subjects, subjects)
    return Fold(np.flatnonzero(~held_out), np.flatnonzero(held_out))
