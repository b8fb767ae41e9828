import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn import metrics as sk

from ml_core.evaluation.calibration import Calibration, cross_calibrated
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.evaluation.metrics import Predictions, point_summary, record_of, summary


def drawn(count, separation, classes=2, seed=0):
    """Scores whose true class is raised by `separation` standard deviations."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=count)
    scores = rng.standard_normal((count, classes)) + separation * np.eye(classes)[labels]
    table = pd.DataFrame({"subject": np.arange(count).astype(str)})
    people = LabelledCohort(table, labels, ("control", "autism", "asperger")[:classes])
    return Predictions(people, scores, special.softmax(scores, axis=1))


def test_two_class_figures_equal_scikit_learns():
    predictions = drawn(300, 1)
    truth, decided = predictions.people.labels, predictions.scores.argmax(axis=1)
    chance = predictions.probabilities[:, 1]
    expected = {
        "accuracy": sk.accuracy_score(truth, decided),
        "balanced_accuracy": sk.balanced_accuracy_score(truth, decided),
        "sensitivity": sk.recall_score(truth, decided),
        "specificity": sk.recall_score(truth, decided, pos_label=0),
        "precision": sk.precision_score(truth, decided),
        "auc": sk.roc_auc_score(truth, chance),
        "brier": sk.brier_score_loss(truth, chance),
    }
    found = point_summary(predictions)
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_three_class_auc_is_the_mean_of_each_against_the_rest():
    predictions = drawn(300, 1, classes=3)
    truth = predictions.people.labels
    expected = sk.roc_auc_score(truth, predictions.probabilities, multi_class="ovr")
    assert point_summary(predictions)["auc"] == pytest.approx(expected)


def test_repeating_a_persons_row_changes_no_figure():
    predictions = drawn(80, 1)
    repeated = predictions.take(np.r_[np.arange(80), np.arange(30), np.arange(10)])
    assert point_summary(repeated) == pytest.approx(point_summary(predictions))


def test_the_interval_has_the_binomial_width():
    found = summary(drawn(400, 1))
    low, high = found["intervals"]["accuracy"]
    error = np.sqrt(found["accuracy"] * (1 - found["accuracy"]) / 400)
    assert high - low == pytest.approx(2 * stats.norm.ppf(0.975) * error, rel=0.15)


def test_the_verdict_follows_the_interval():
    assert record_of(drawn(200, 1), "", "").verdict == "above chance"
    assert record_of(drawn(200, 0), "", "").verdict == "not shown to be above chance"


def test_a_cards_rates_and_balanced_accuracy_are_of_one_rule_in_an_uneven_cohort():
    even = drawn(900, 0.7)
    uneven = even.take(np.flatnonzero((even.people.labels == 0) | (np.arange(900) < 250)))
    people = uneven.people
    shown = Calibration.fit(uneven.scores, people.labels, people.weights).probabilities
    record = record_of(Predictions(people, uneven.scores, shown(uneven.scores)), "", "")
    assert (record.sensitivity + record.specificity) / 2 == pytest.approx(record.balanced_accuracy)


@pytest.mark.parametrize("seed", range(4))
def test_every_interval_holds_its_estimate_even_for_a_well_calibrated_model(seed):
    predictions = drawn(60, 0.1, seed=seed)
    people = predictions.people
    fitted = Calibration.fit(predictions.scores, people.labels, people.weights)
    found = summary(
        Predictions(people, predictions.scores, fitted.probabilities(predictions.scores))
    )
    for name, (low, high) in found["intervals"].items():
        assert low <= found[name] <= high, name


def test_calibration_recovers_the_true_posterior():
    # With unit normal scores, the true class's logit gains `separation` for each unit of score.
    predictions = drawn(20_000, 0.7)
    people = predictions.people
    fitted = Calibration.fit(predictions.scores * 10, people.labels, people.weights)
    assert fitted.slope == pytest.approx(0.07, rel=0.05)


def test_loud_scores_that_mean_nothing_become_about_a_half():
    predictions = drawn(900, 0)
    people, loud = predictions.people, predictions.scores * 100
    calibrated = cross_calibrated(loud, people.labels, people.weights, np.arange(900) % 5)
    overconfident = Predictions(people, loud, special.softmax(loud, axis=1))
    assert np.abs(calibrated - 0.5).mean() < 0.04
    assert point_summary(overconfident)["calibration_error"] > 0.4


def test_a_small_separable_cohort_does_not_claim_certainty():
    predictions = drawn(12, 20)
    people = predictions.people
    fitted = Calibration.fit(predictions.scores, people.labels, people.weights)
    assert 0.7 < fitted.probabilities(predictions.scores).max() < 0.95
