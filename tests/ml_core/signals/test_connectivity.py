import numpy as np
from nilearn.signal import clean

from ml_core.regions import AAL
from ml_core.signals.connectivity import (
    LOWER_CEREBELLUM,
    UPPER_REGIONS,
    correlations,
    from_edges,
    over_atlas,
    to_edges,
)
from ml_core.values import RegionalSeries


def signals_with_a_global_one():
    rng = np.random.default_rng(0)
    return rng.normal(size=(150, 116)) + rng.normal(size=(150, 1)) * rng.uniform(0, 2, 116)


def test_correlations_match_nilearn_with_the_mean_signal_as_confound():
    values = signals_with_a_global_one()
    used = values[:, UPPER_REGIONS]
    mean = ((used - used.mean(axis=0)) / used.std(axis=0)).mean(axis=1)
    expected = np.corrcoef(clean(used, confounds=mean, detrend=False, standardize=None).T)
    assert np.allclose(correlations(RegionalSeries(values), UPPER_REGIONS), expected)


def test_scale_offset_and_the_lower_cerebellum_do_not_matter():
    values = signals_with_a_global_one()
    changed = values * np.geomspace(1e-6, 1e4, 116) + 0.01
    changed[:, LOWER_CEREBELLUM] = np.nan
    assert np.allclose(
        correlations(RegionalSeries(changed), UPPER_REGIONS),
        correlations(RegionalSeries(values), UPPER_REGIONS),
    )
    assert all(AAL.names[i].startswith(("Cerebelum", "Vermis")) for i in LOWER_CEREBELLUM)


def test_a_missing_or_constant_region_is_nan_and_spoils_no_other():
    values = signals_with_a_global_one()
    values[:, 3], values[:, 7] = np.nan, 0.1
    missing = np.isnan(correlations(RegionalSeries(values), range(20)))
    absent = np.isin(np.arange(20), (3, 7))
    assert np.array_equal(missing, absent[:, None] | absent)


def test_censored_volumes_are_left_out():
    values = signals_with_a_global_one()
    values[:5, :2] = 8
    censored = np.arange(150) < 5
    assert correlations(RegionalSeries(values), UPPER_REGIONS)[0, 1] > 0.4
    assert abs(correlations(RegionalSeries(values, censored=censored), UPPER_REGIONS)[0, 1]) < 0.25


def test_edges_return_to_their_place_in_the_atlas():
    matrix = np.array([[1, 2, 3], [2, 1, 4], [3, 4, 1.0]])
    whole = over_atlas(from_edges(to_edges(matrix), diagonal=1), (5, 9, 100))
    assert (whole[5, 9], whole[100, 5], whole[9, 100], whole[9, 9]) == (2, 3, 4, 1)
    assert np.isfinite(whole).sum() == 9
