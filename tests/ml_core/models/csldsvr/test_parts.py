"""CSLDSVR's parts, and its rivals, against general optimisers and closed forms."""

import numpy as np
import pytest
from scipy import optimize, special, stats
from scipy.spatial import distance
from sklearn.metrics import accuracy_score, balanced_accuracy_score, pairwise

from ml_core.experiments.csldsvr.rivals import RIVALS, iterative_scaling
from ml_core.models.csldsvr.enhancement import FUZZIFIER, Enhancer, fuzzy_c_means
from ml_core.models.csldsvr.measures import distances, rates
from ml_core.models.csldsvr.regression import Kernel, solve


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def clouds(rng):
    labels = np.arange(90) % 3
    points = 6 * np.eye(3, 8)[labels] + rng.normal(size=(90, 8))
    return points - points.mean(axis=0), labels


@pytest.mark.parametrize(("penalty", "epsilon"), [(0.01, 0.1), (1, 1e-4), (1, 1.5), (100, 0.5)])
def test_the_solver_agrees_with_a_general_convex_solver(rng, penalty, epsilon):
    import cvxpy as cp

    points, targets = rng.normal(size=(25, 30)), rng.normal(size=(25, 3))
    costs = penalty * rng.choice([0.3, 3], 25)
    weights, bias = cp.Variable((30, 3)), cp.Variable((1, 3))
    predicted = points @ weights + np.ones((25, 1)) @ bias
    excess = cp.pos(cp.norm(targets - predicted, axis=1) - epsilon)
    cp.Problem(cp.Minimize(cp.sum_squares(weights) / 2 + costs @ cp.square(excess))).solve()

    coefficients, our_bias = solve(points @ points.T, targets, costs, epsilon, tolerance=1e-7)
    assert points.T @ coefficients == pytest.approx(weights.value, abs=2e-3)
    assert our_bias == pytest.approx(bias.value[0], abs=5e-3)


def test_a_tube_that_holds_everyone_needs_no_support(rng):
    coefficients, _ = solve(np.eye(10), rng.random((10, 3)), np.ones(10), epsilon=5)
    assert np.abs(coefficients).max() < 1e-9


def test_kernels_agree_with_scikit_learn_and_slopes_with_differences(rng):
    points = rng.normal(size=(6, 4))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    dots = points @ points.T
    expected = {
        Kernel("linear"): pairwise.linear_kernel(points),
        Kernel("polynomial"): pairwise.polynomial_kernel(points, degree=2, gamma=1),
        Kernel("gaussian", 0.7): pairwise.rbf_kernel(points, gamma=1 / (2 * 0.7**2)),
    }
    for kernel, values in expected.items():
        assert kernel(dots) == pytest.approx(values)
        rise = kernel(dots[0, 1:] + 1e-7) - kernel(dots[0, 1:])
        assert kernel.slope(dots[0, 1:]) == pytest.approx(rise / 1e-7, rel=1e-4)


def test_fuzzy_c_means_ends_at_a_minimum_of_its_objective(clouds):
    points, _ = clouds

    def objective(centres):  # with the best memberships put in
        squared = distance.cdist(points, centres.reshape(3, -1), "sqeuclidean")
        return ((squared ** (1 / (1 - FUZZIFIER))).sum(axis=1) ** (1 - FUZZIFIER)).sum()

    centres = fuzzy_c_means(points, 3, seed=0).ravel()
    assert optimize.minimize(objective, centres + 0.2).x == pytest.approx(centres, abs=1e-3)


def test_enhancement_keeps_the_diagnosis_first_and_leans_to_the_neighbours(clouds):
    points, labels = clouds
    labels = np.r_[1, labels[1:]]  # the first person lies among class 0
    found = Enhancer.fit(points, labels, 3, seed=0).distributions(points, labels)
    assert found.sum(axis=1) == pytest.approx(np.ones(90))
    assert np.array_equal(found.argmax(axis=1), labels)
    assert found[0, 0] > found[1:][labels[1:] == 1, 0].max()


def test_the_eight_measures_agree_with_scipy_and_scikit_learn(rng):
    true, predicted = np.array([0.5, 0.3, 0.2]), np.array([0.25, 0.5, 0.25])
    assert distances(true, predicted) == pytest.approx(
        [
            distance.chebyshev(true, predicted),
            stats.entropy(true, predicted),
            np.sqrt(1 / 9 + 1 / 16 + 1 / 81),
            distance.canberra(true, predicted),
            0.25 + 0.3 + 0.2,
            1 - distance.cosine(true, predicted),
        ]
    )
    labels, decisions = rng.choice([0, 0, 0, 1, 2], (2, 50))
    expected = accuracy_score(labels, decisions), balanced_accuracy_score(labels, decisions)
    assert rates(labels, decisions, np.ones(50)) == pytest.approx(expected)


def test_iterative_scaling_recovers_a_maximum_entropy_model(rng):
    features = rng.normal(size=(40, 3)) / 3
    wanted = special.softmax(features @ rng.normal(size=(3, 3)), axis=1)
    weights = iterative_scaling(features, wanted, 200)
    assert special.softmax(features @ weights, axis=1) == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize("name", RIVALS)
def test_every_rival_separates_classes_that_lie_apart(clouds, name):
    points, labels = clouds
    points = points / np.linalg.norm(points, axis=1, keepdims=True)
    found = RIVALS[name](points[:60], 0.1 + 0.7 * np.eye(3)[labels[:60]], points[60:], 0)
    assert found.sum(axis=1) == pytest.approx(np.ones(30), abs=1e-5)
    assert np.mean(found.argmax(axis=1) == labels[60:]) > 0.9
