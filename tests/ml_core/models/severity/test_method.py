import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from sklearn.decomposition import PCA

from ml_core.evaluation.labelled import LabelledCohort
from ml_core.models.severity import network, rmtfl
from ml_core.models.severity.classifier import KINDS, Training, convolved, principal_axes
from ml_core.models.severity.forecast import FOUR_BANDS, SCORES, THREE_BANDS, Forecast, band_of
from ml_core.models.severity.scale import Scale
from ml_core.models.severity.tasks import targets_of
from ml_core.progress import SILENT


def people_of(labels=None, **columns):
    table = pd.DataFrame(columns, index=None if columns else range(len(labels)))
    table["subject"] = table.index.astype(str)
    return LabelledCohort(
        table, np.zeros(len(table), int) if labels is None else labels, THREE_BANDS
    )


@pytest.fixture
def five_tasks():
    """Four tasks share three features, and the last has weights of its own on all twelve."""
    rng = np.random.default_rng(0)
    weights = np.zeros((12, 5))
    weights[:3] = rng.normal(2, 0.3, (3, 5))
    weights[:, 4] = rng.normal(0, 2, 12)
    features = rng.normal(size=(120, 12))
    targets = features @ weights + rng.normal(0, 0.3, (120, 5))
    targets[rng.random(targets.shape) < 0.2] = np.nan
    return features, targets


@pytest.mark.parametrize(("rows", "columns"), [(40, 60), (5, 200), (300, 20)])
def test_rmtfl_reaches_the_optimum_of_a_convex_solver(five_tasks, rows, columns):
    features, targets = five_tasks
    p, q = cp.Variable((12, 5)), cp.Variable((12, 5))
    misses = cp.multiply(np.isfinite(targets), features @ (p + q) - np.nan_to_num(targets))
    penalty = rows * cp.sum(cp.norm(p, axis=1)) + columns * cp.sum(cp.norm(q, axis=0))
    objective = cp.sum_squares(misses) + penalty
    optimum, theirs = cp.Problem(cp.Minimize(objective)).solve(), p.value + q.value

    ours = rmtfl.solve(rmtfl.Tasks.of(features, targets, np.ones(120)), rows, columns)
    p.value, q.value = ours.shared, ours.outlying
    assert objective.value == pytest.approx(optimum, rel=1e-6)
    np.testing.assert_allclose(ours.total, theirs, atol=2e-3)


def test_rmtfl_finds_the_shared_features_and_the_outlying_task(five_tasks):
    found = rmtfl.solve(rmtfl.Tasks.of(*five_tasks, np.ones(120)), 60, 90)
    assert np.flatnonzero(found.selected).tolist() == [0, 1, 2]
    assert np.flatnonzero(found.outlying.any(axis=0)).tolist() == [4]


def test_where_most_tasks_are_outliers_no_feature_is_dropped():
    shared = np.outer([1, 0], np.ones(3))
    assert rmtfl.Weights(shared, np.outer([1, 1], [1, 0, 0])).selected.tolist() == [True, False]
    assert rmtfl.Weights(shared, np.outer([1, 1], [1, 1, 0])).selected.all()


def test_tasks_are_visits_or_else_mmse_and_cdr():
    mmse, cdr = np.arange(8.0, 31), np.linspace(2, 0, 23)
    visits = ["bl"] * 10 + ["m06"] * 10 + ["m90", "m96", "m99"]
    by_visit = targets_of(people_of(mmse=mmse, cdr=cdr, VISCODE=visits))
    assert sorted(np.isfinite(by_visit).sum(axis=0)) == [3, 10, 10]
    np.testing.assert_allclose(np.nansum(by_visit, axis=1), stats.zscore(mmse), atol=1e-12)
    both = targets_of(people_of(mmse=mmse, cdr=cdr))
    np.testing.assert_allclose(both, stats.zscore(np.column_stack([mmse, -cdr])), atol=1e-12)


def test_principal_axes_match_scikit_learn():
    rows = np.random.default_rng(0).normal(size=(80, 20)) * 0.8 ** np.arange(20)
    selected = np.arange(20) != 1
    ours, theirs = principal_axes(rows, selected), PCA(0.98).fit(rows[:, selected]).components_
    assert not ours[1].any()
    np.testing.assert_allclose(np.abs(ours[selected].T), np.abs(theirs), atol=1e-9)


def test_the_network_has_the_papers_layers_and_folds_without_change():
    built = network.build(167)
    shapes = [tuple(p.shape) for p in built.parameters() if p.dim() > 1]
    assert shapes == [(16, 1, 5), (384, 16 * 167), (384, 384), (4, 384)]
    inputs = torch.randn(6, 167, generator=torch.Generator().manual_seed(0))
    ours = convolved(network.folded(built), inputs.numpy())
    np.testing.assert_allclose(ours, built(inputs).detach(), atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("present", [(0, 1, 2), (0, 2)])
def test_each_classifier_learns_separated_classes(kind, present):
    rng = np.random.default_rng(0)
    labels = np.resize(present, 120)
    rows = rng.normal(size=(120, 4)) + 6 * (np.eye(4)[labels] - 0.3)
    fitted = Training(kind, 30, 0, balanced=False).fit(
        rows[:90], np.ones(4, bool), people_of(labels[:90]), SILENT
    )
    assert (fitted.log_probabilities(rows[90:]).argmax(axis=1) == labels[90:]).mean() > 0.9


def test_band_edges():
    edges = np.array([30, 25, 24, 20, 19, 10, 9, 0])
    assert band_of(edges, FOUR_BANDS).tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    assert band_of(edges, THREE_BANDS).tolist() == [0, 0, 1, 1, 2, 2, 2, 2]


def test_the_scale_recovers_a_beta_binomial_and_its_intervals_cover():
    rng = np.random.default_rng(0)
    index = rng.normal(size=4000)
    share = 1 / (1 + np.exp(-1.5 - 0.9 * index))
    truth = stats.betabinom(30, 12 * share, 12 * (1 - share))
    scores = truth.rvs(random_state=rng)
    chances = Scale.fit(index, scores, np.ones(4000)).chances(index)
    assert np.abs(chances - truth.pmf(SCORES[:, None]).T).mean() < 0.001
    low, high = Forecast(chances, FOUR_BANDS).interval
    assert ((low <= scores) & (scores <= high)).mean() == pytest.approx(0.9, abs=0.025)


@pytest.mark.parametrize("classes", [THREE_BANDS, FOUR_BANDS])
def test_estimate_interval_and_bands_never_disagree(classes):
    forecast = Forecast(Scale(2, 1, 2).chances(np.linspace(-9, 9, 400)), classes)
    reweighted = forecast.with_bands(forecast.bands[::-1])
    np.testing.assert_allclose(reweighted.bands, forecast.bands[::-1])
    assert (np.diff(forecast.estimate) >= -1e-9).all()
    for each in (forecast, reweighted):
        low, high = each.interval
        assert (band_of(each.estimate, classes) == each.bands.argmax(axis=1)).all()
        assert ((low <= each.estimate) & (each.estimate <= high)).all()
