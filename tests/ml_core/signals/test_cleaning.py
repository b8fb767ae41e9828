import numpy as np
from nilearn import signal

from ml_core.signals.cleaning import clean
from ml_core.values import RegionalSeries

COUNT, TR = 200, 2.0
TIME = np.arange(COUNT) * TR


def series(values, tr=TR, censored=None):
    return RegionalSeries(np.asarray(values, dtype=float), tr, censored=censored)


def noise(columns, seed=0, count=COUNT):
    return np.random.default_rng(seed).standard_normal((count, columns))


def codes(cleaned):
    return {finding.code for finding in cleaned.findings}


def test_regression_alone_equals_nilearns():
    values, nuisance = noise(5) + 100, noise(2, 1)
    design = np.column_stack([nuisance, TIME**2])
    expected = signal.clean(values, confounds=design, detrend=True, standardize=None)
    ours = clean(series(values), nuisance, band_hz=None)
    np.testing.assert_allclose(ours.values, expected, atol=1e-6)


def test_the_band_keeps_a_slow_tone_and_drops_drift_and_a_fast_one():
    slow, fast = np.sin(2 * np.pi * 0.04 * TIME), np.sin(2 * np.pi * 0.2 * TIME)
    cleaned = clean(series((slow + fast + 0.02 * TIME)[:, None])).values[:, 0]
    assert np.corrcoef(cleaned, slow)[0, 1] > 0.98


def test_cleaning_twice_changes_nothing():
    nuisance = noise(2, 1)
    once = clean(series(noise(5)), nuisance)
    np.testing.assert_allclose(clean(once, nuisance).values, once.values, atol=1e-9)
    np.testing.assert_allclose(clean(once).values, once.values, atol=1e-9)


def test_a_censored_spike_leaves_no_trace():
    calm, censored = noise(3), np.arange(COUNT) == 80
    spiked = calm + 500 * censored[:, None]
    cleaned = clean(series(spiked, censored=censored))
    assert list(np.flatnonzero(cleaned.censored)) == [80]
    np.testing.assert_allclose(cleaned.values, clean(series(calm, censored=censored)).values)


def test_hard_cases_give_a_finding_and_no_nan():
    cases = {
        "too_much_to_censor": clean(series(noise(3), censored=np.arange(COUNT) > 0)),
        "too_short_to_clean": clean(series(noise(3, count=12))),
        "band_above_nyquist": clean(series(noise(3), tr=6)),
        "not_filtered": clean(series(noise(3), tr=None)),
    }
    for code, cleaned in cases.items():
        assert code in codes(cleaned)
        assert np.isfinite(cleaned.values).all()


def test_a_constant_region_counts_as_not_covered():
    values = noise(3)
    values[:, 1] = 7
    assert list(clean(series(values)).covered) == [True, False, True]
