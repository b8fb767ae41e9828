import numpy as np
import pytest
from scipy import special, stats

from ml_core.evaluation.leans import lean_at, leans_from_rates, measure_leans
from ml_core.evaluation.priors import reweighted
from ml_core.evaluation.repeatability import Repeatability
from ml_core.evaluation.zone import Zone


def two_groups(distance, affected_share, count=40_000):
    """Normal scores this many SDs apart, with their exact probabilities."""
    rng = np.random.default_rng(0)
    labels = (rng.random(count) < affected_share).astype(int)
    log_odds = distance * rng.normal(distance * (labels - 0.5)) + special.logit(affected_share)
    return special.expit(np.column_stack([-log_odds, log_odds])), labels, np.ones(count)


def test_the_zone_and_its_record_match_the_closed_form():
    zone = Zone.fit(*two_groups(1.0, 0.5))
    edge = special.logit(zone.high)
    right, wrong = stats.norm.sf(edge - 0.5), stats.norm.sf(edge + 0.5)
    assert zone.low == pytest.approx(1 - zone.high, abs=0.011)
    assert right / (right + wrong) == pytest.approx(0.775, abs=0.01)
    assert zone.share_read == pytest.approx(right + wrong, abs=0.015)
    for rate in (zone.share_right, zone.sensitivity, zone.specificity):
        assert rate == pytest.approx(right / (right + wrong), abs=0.015)


def test_a_coin_toss_is_inconclusive_however_good_the_model():
    zone = Zone.fit(*two_groups(5.0, 0.5))
    assert zone.reads(np.array([[0.48, 0.52], [0.3, 0.7], [0.7, 0.3]])).tolist() == [0, 1, 1]


@pytest.mark.parametrize("affected_share", [0.5, 0.1])
def test_a_weak_model_has_no_zone_even_where_naming_the_larger_group_is_right(affected_share):
    assert Zone.fit(*two_groups(0.3, affected_share)) is None


def test_with_three_classes_only_the_most_probable_can_be_read():
    zone = Zone(0.3, 0.6, 0, 0, 0, 0)
    assert zone.reads(np.array([[0.38, 0.32, 0.3], [0.2, 0.5, 0.3]])).tolist() == [0, 1]


def test_subtypes_that_cannot_be_told_apart_do_not_cost_a_model_its_zone():
    probabilities, labels, weights = two_groups(1.0, 0.5)
    split = probabilities @ [[1, 0, 0], [0, 0.7, 0.3]]
    subtypes = labels * np.random.default_rng(1).choice([1, 2], len(labels), p=[0.7, 0.3])
    assert Zone.fit(split, subtypes, weights) == Zone.fit(probabilities, labels, weights)


def test_each_leans_record_matches_the_closed_form():
    leans = measure_leans(*two_groups(1.0, 0.5))
    assert [lean.high for lean in leans] == [0.3, 0.4, 0.5, 0.6, 0.7, 1]
    edges = special.logit([0.6, 0.7])
    right, wrong = (np.diff(stats.norm.cdf(edges, mean))[0] for mean in (0.5, -0.5))
    for probability in (0.66, 0.34):
        lean = lean_at(leans, probability)
        assert lean.share_right == pytest.approx(right / (right + wrong), abs=0.015)
    assert (lean_at(leans, 0.5).high, lean_at(leans, 1).low, lean_at(leans, 0).high) == (
        0.5,
        0.7,
        0.3,
    )


def test_few_people_share_one_record_and_a_side_with_hardly_any_has_none():
    probabilities, labels, weights = two_groups(0.5, 0.2, count=60)
    [lean] = measure_leans(probabilities, labels, weights)
    assert (lean.low, lean.high, lean_at([lean], 0.6)) == (0, 0.5, None)


def test_leans_from_rates_are_the_predictive_values():
    assert [lean.share_right for lean in leans_from_rates(0.3, 0.9, 300, 100)] == pytest.approx(
        [270 / 340, 30 / 60]
    )


def test_four_repeats_in_five_fall_in_the_band_from_halves():
    rng = np.random.default_rng(0)
    quarters = rng.normal(size=(4000, 1)) + rng.normal(0, 0.8, (4000, 4))  # 200 s each
    found = Repeatability.of_halves(special.expit(quarters[:, :2]), np.full(4000, 200.0))
    first, repeat = special.expit(quarters.reshape(-1, 2, 2).mean(axis=2)).T
    low, high = np.transpose([found.interval(each, 400) for each in first])
    assert np.mean((low <= repeat) & (repeat <= high)) == pytest.approx(0.8, abs=0.02)


def test_another_prior_gives_the_probabilities_of_a_group_with_that_share():
    balanced = two_groups(1.0, 0.5)[0][:9]
    expected = special.expit(special.logit(balanced[:, 1]) + special.logit(0.02))
    assert reweighted(balanced, 0.5, 0.02)[:, 1] == pytest.approx(expected)
