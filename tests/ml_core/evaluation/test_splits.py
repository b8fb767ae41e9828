import numpy as np
import pytest

from ml_core.evaluation import splits
from ml_core.findings import InputError

EVERY_ROW_ONCE = {
    "by person": lambda people: splits.by_person(people, 5, 0),
    "by site": splits.by_site,
    "within sites": lambda people: splits.within_sites(people, 3, 0),
}


@pytest.mark.parametrize("name", EVERY_ROW_ONCE)
def test_every_row_is_tested_once_and_nobody_is_on_both_sides(people, name):
    folds = EVERY_ROW_ONCE[name](people)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(people)))
    for fold in folds:
        assert not set(people.subjects[fold.train]) & set(people.subjects[fold.test])


def test_holdout_tests_three_people_in_ten(people):
    fold = splits.holdout(people, 0)
    tested, trained = set(people.subjects[fold.test]), set(people.subjects[fold.train])
    assert (len(tested), len(trained), len(tested & trained)) == (18, 42, 0)


def test_someone_scanned_at_two_sites_is_not_trained_on_while_tested(people):
    people.table.loc[60, "site"] = "3"
    for fold in splits.by_site(people):
        assert not set(people.subjects[fold.train]) & set(people.subjects[fold.test])
        assert not set(people.sites[fold.train]) & set(people.sites[fold.test])


def test_calibration_leaves_sites_out_only_where_there_are_sites(people):
    assert splits.for_calibration(people, None, 0)[1] == "sites left out"
    del people.table["site"]
    assert splits.for_calibration(people, None, 0)[1] == "10 folds by person"
    with pytest.raises(InputError, match="needs a site"):
        splits.by_site(people)


def test_a_permutation_gives_each_person_one_donor(people):
    donors = people.subjects[splits.permute_people(people, 0)]
    assert len(set(zip(people.subjects, donors, strict=True))) == len(set(donors)) == 60
    assert np.mean(donors == people.subjects) < 0.1


def test_a_small_cohort_fills_more_folds_than_a_class_has_people(people):
    few = people.take(np.arange(16))
    folds = splits.by_person(few, 10, 0)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(16))
    assert sorted(len(fold.test) for fold in folds) == [1] * 4 + [2] * 6
    with pytest.raises(InputError, match="16 people are too few for 17 folds"):
        splits.by_person(few, 17, 0)
