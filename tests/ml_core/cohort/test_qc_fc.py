from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from ml_core.cohort.qc_fc import edge_lengths, packed_edges, qc_fc
from ml_core.regions import AAL
from ml_core.values import RegionalSeries

PEOPLE = 40
UPPER = np.triu_indices(AAL.count, 1)


def study(effect):
    """Motion adds a noise that near regions share. Cleaning takes just that away."""
    rng = np.random.default_rng(0)
    nearness = np.exp(-np.linalg.norm(AAL.centres[:, None] - AAL.centres, axis=-1) / 15)
    for motion in rng.uniform(0.05, 0.4, PEOPLE):
        clean = rng.standard_normal((150, AAL.count))
        raw = clean + effect * motion * rng.standard_normal(clean.shape) @ nearness
        quality = SimpleNamespace(mean_fd=motion)
        yield SimpleNamespace(
            raw_series=RegionalSeries(raw), series=RegionalSeries(clean), quality=quality
        )


def measured(subjects):
    return qc_fc(
        (subject.quality.mean_fd, packed_edges(subject.raw_series, subject.series))
        for subject in subjects
    )


def test_it_agrees_with_scipy_and_finds_a_planted_effect_until_it_is_cleaned_away():
    subjects = list(study(effect=3))
    found = measured(subjects)
    edges = np.arctanh([np.corrcoef(each.raw_series.values.T)[UPPER] for each in subjects])
    motion = np.array([each.quality.mean_fd for each in subjects])
    r, p = stats.pearsonr(motion[:, None], edges, axis=0)
    raw, cleaned = found.stages["raw"], found.stages["cleaned"]
    np.testing.assert_allclose(raw.r, r, atol=0.025)
    assert raw.significant_percent == pytest.approx(100 * np.mean(p < 0.05), abs=0.5)
    assert raw.distance_dependence == pytest.approx(stats.spearmanr(r, edge_lengths())[0], abs=0.01)
    assert raw.distance_dependence < -0.5
    assert abs(cleaned.distance_dependence) < 0.05
    assert cleaned.significant_percent == pytest.approx(5, abs=1)
    assert cleaned.median_abs_r == pytest.approx(found.chance_median_abs_r, rel=0.05)


def test_an_edge_is_judged_over_the_people_who_have_it():
    subjects = list(study(effect=0))
    for number, subject in enumerate(subjects):
        for series in (subject.raw_series, subject.series):
            series.values[:, [1, 2][: 1 + (number < 5)] if number < 30 else []] = np.nan
    r = measured(subjects).stages["cleaned"].r
    having = [np.corrcoef(each.series.values[:, [0, 2]].T)[0, 1] for each in subjects[5:]]
    motion = [each.quality.mean_fd for each in subjects[5:]]
    assert np.isnan(r[0])
    assert r[1] == pytest.approx(stats.pearsonr(motion, np.arctanh(having))[0], abs=0.025)


def test_too_few_people_or_one_motion_for_all_give_no_figure():
    subjects = list(study(effect=0))
    assert measured(subjects[:9]) is None
    assert (
        qc_fc((0.1, packed_edges(subject.raw_series, subject.series)) for subject in subjects)
        is None
    )
