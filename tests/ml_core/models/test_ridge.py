import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import roc_auc_score

from ml_core.models.linear.ridge import KernelRidgeSolver, RidgeParams, held_out_scores


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def score(ridge, vectors, ages):
    return ridge.contributions(vectors, ages).sum(axis=1)


def test_closed_form_held_out_scores_equal_a_fit_without_those_rows(rng):
    vectors, targets = rng.normal(size=(40, 60)), rng.choice([-1.0, 1.0], 40)
    inverse = np.linalg.inv(vectors @ vectors.T + 3 * np.eye(40))
    expected = KernelRidge(alpha=3).fit(vectors[7:], targets[7:]).predict(vectors[:7])
    assert np.allclose(held_out_scores(inverse, targets, np.arange(7)), expected)


def test_without_ages_it_is_ridge_regression_on_unit_deviations(rng, people_of):
    labels = np.arange(60) % 2
    vectors = (rng.normal(size=(60, 80)) + 0.3 * labels[:, None]).astype(np.float32)
    unknown = np.full(60, np.nan)
    ridge = KernelRidgeSolver(vectors, unknown, people_of(labels), 0).solve(RidgeParams(2.0))
    unit = vectors - vectors.mean(axis=0)
    unit /= np.linalg.norm(unit, axis=1, keepdims=True)
    expected = KernelRidge(alpha=2).fit(unit, 2 * labels - 1).predict(unit)
    assert np.corrcoef(score(ridge, vectors, unknown), expected)[0, 1] > 0.99999
    assert np.allclose(score(ridge, vectors, np.full(60, 70.0)), score(ridge, vectors, unknown))


def test_an_effect_that_reverses_with_age_is_found_even_when_the_age_is_withheld(rng, people_of):
    labels, ages = np.arange(400) % 2, rng.choice([8.0, 30.0], 400)
    grown = np.where(ages > 18, 1, -1)
    vectors = rng.normal(size=(400, 100)).astype(np.float32)
    vectors[:, :10] += 0.6 * (grown * (2 * labels - 1))[:, None]
    vectors[:, 10:30] += grown[:, None]
    ridge = KernelRidgeSolver(vectors[:300], ages[:300], people_of(labels[:300]), 0).solve(
        RidgeParams(2.0, age_trend=True, age_share=0.4)
    )
    for told in (ages[300:], np.full(100, np.nan)):
        assert roc_auc_score(labels[300:], score(ridge, vectors[300:], told)) > 0.95
    assert np.allclose(*(score(ridge, vectors, np.full(400, age)) for age in (30.0, 90.0)))


def test_a_feature_on_which_one_persons_runs_disagree_loses_its_weight(rng, people_of):
    labels = np.arange(200) // 2 % 2
    vectors = np.repeat(rng.normal(size=(100, 20)), 2, axis=0)
    vectors[:, :2] += 1.5 * labels[:, None]
    vectors[:, 1] += np.repeat(rng.normal(size=100), 2) * np.tile([1, -1], 100)
    people = people_of(labels, subject=(np.arange(200) // 2).astype(str))
    problem = KernelRidgeSolver(vectors.astype(np.float32), np.full(200, np.nan), people, 0)
    tied, free = (
        problem.solve(RidgeParams(2.0, run_share=share)).weights[0] for share in (0.015, 1)
    )
    assert abs(tied[1] / tied[0]) < 0.15 < free[1] / free[0]


def test_a_rare_class_gets_half_of_the_decisions_on_noise(rng, people_of):
    labels, unknown = (np.arange(300) % 6 == 0).astype(int), np.full(300, np.nan)
    vectors = rng.normal(size=(600, 50)).astype(np.float32)
    ridge = KernelRidgeSolver(vectors[:300], unknown, people_of(labels), 0).solve(RidgeParams(2.0))
    assert 0.35 < ridge.scores(vectors[300:], unknown).argmax(axis=1).mean() < 0.65
