import numpy as np
import pytest
from scipy import special, stats

from ml_core.evaluation.priors import reweighted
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


def test_another_prior_gives_the_probabilities_of_a_group_with_that_share():
    balanced = two_groups(1.0, 0.5)[0][:9]
    expected = special.expit(special.logit(balanced[:, 1]) + special.logit(0.02))
    assert reweighted(balanced, 0.5, 0.02)[:, 1] == pytest.approx(expected)
