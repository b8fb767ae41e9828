"""Settings are chosen inside each training fold, by people who are not being tested."""

from dataclasses import replace

import numpy as np
import pytest

from ml_core.evaluation import splits
from ml_core.findings import InputError
from ml_core.models.search import coordinate_search
from ml_core.models.stored import Model
from ml_core.progress import SILENT
from ml_core.training.cross_validation import cross_validate
from ml_core.training.dataset import load_dataset, read_people
from ml_core.training.evaluate import evaluate
from ml_core.training.train import make_estimator, train
from ml_core.workflow.classifying import load_model


def test_the_search_climbs_to_the_best_and_judges_no_trial_twice():
    trials = []

    def objective(trial):
        trials.append(tuple(trial.values()))
        return -((trial["a"] - trial["b"] / 2) ** 2) - 9 * (trial["b"] - 4) ** 2

    assert coordinate_search({"a": range(5), "b": range(5)}, objective, SILENT) == {"a": 2, "b": 4}
    assert len(trials) == len(set(trials)) < 25


def test_a_tie_keeps_the_plainest_and_a_lone_candidate_is_not_judged():
    assert coordinate_search({"a": "xyz"}, lambda trial: 1, SILENT) == {"a": "x"}
    assert coordinate_search({"a": "x"}, lambda trial: 1 / 0, SILENT) == {"a": "x"}


@pytest.fixture(scope="module")
def dataset(planted_cohort):
    estimator = make_estimator("connectome")
    return load_dataset(estimator, read_people(estimator, [planted_cohort]))


@pytest.fixture(scope="module")
def meaningless(dataset):
    """With shuffled labels the choice is a matter of luck, so any leak would change it."""
    labels = np.random.default_rng(0).permutation(dataset.people.labels)
    return replace(dataset, people=replace(dataset.people, labels=labels))


def test_the_tested_peoples_labels_change_neither_the_choice_nor_their_scores(meaningless):
    fold = splits.holdout(meaningless.people, 0)

    def held_out_after_flipping(rows):
        labels = meaningless.people.labels.copy()
        labels[rows] = 1 - labels[rows]
        flipped = replace(meaningless, people=replace(meaningless.people, labels=labels))
        return cross_validate(make_estimator("connectome"), flipped, [fold])

    before, after, retrained = map(held_out_after_flipping, ([], fold.test, fold.train[::2]))
    assert before.choices == after.choices != retrained.choices
    assert np.array_equal(before.scores, after.scores)


def test_each_folds_choice_is_reported_and_the_last_is_stored(meaningless, tmp_path):
    settings = {"evened": True, "shrinkage": [0.2, 0.9]}
    estimator = make_estimator("connectome", settings=settings)
    by_fold = evaluate(estimator, meaningless, fold_count=3).metrics["chosen_by_fold"]
    assert len(by_fold) == 3
    assert all(each["shrinkage"] in (0.2, 0.9) and "evened" not in each for each in by_fold)

    model = train(estimator, meaningless)
    model.save(tmp_path / "model")
    loaded = Model.load(tmp_path / "model").estimator
    assert loaded.chosen_ == estimator.chosen_ != estimator.unfitted().chosen_
    runs = meaningless.features
    assert np.array_equal(loaded.scores(runs), estimator.scores(runs))
    figure = f"Share of folds that also chose shrinkage = {loaded.chosen_['shrinkage']}"
    assert figure in model.card.further_figures


@pytest.mark.parametrize("name", ["connectome", "coherence", "pft", "mcnne", "csldsvr", "severity"])
def test_the_settled_recipe_leaves_no_choice_and_takes_the_shipped_models(name):
    shipped, settled = load_model(name).estimator, make_estimator(name, "settled")
    assert shipped.choices() and not settled.choices()
    assert settled.chosen_ == shipped.chosen_


@pytest.mark.parametrize(
    "setting",
    [
        {"evened": "yes"},
        {"evened": 1},
        {"penalty": []},
        {"penalty": [1, 0]},
        {"penalty": [1, np.nan]},
    ],
)
def test_a_wrong_candidate_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        make_estimator("connectome", settings=setting)
