from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from ml_core.io.confounds import read_confounds
from ml_core.io.images.scan import read_scan
from ml_core.quality.assessment import assess
from ml_core.quality.motion import jenkinson_displacement, motion_percentile
from ml_core.quality.verdict import Verdict
from ml_core.regions import AAL
from ml_core.signals.cleaning import clean
from ml_core.signals.regional import regional_means
from ml_core.values import Confounds, RegionalSeries
from ml_core.workflow.demo import network_signals


@pytest.fixture(scope="module")
def whole(mni_run):
    return read_scan(mni_run)


@pytest.fixture
def scan(whole):
    """Forty volumes that a test may change."""
    return replace(whole, stored=whole.scaled(whole.stored[..., :40]), slope=1.0, intercept=0.0)


def judged(scan, confounds=None):
    return assess(scan, "mni", regional_means(scan), confounds, None)


def of_series(values, confounds=None, mean_fd=None):
    return assess(None, "mni", RegionalSeries(values, 2.0), confounds, mean_fd)


def noise(scan, level, smooth=0):
    draws = np.random.default_rng(0).standard_normal(scan.stored.shape, np.float32)
    return level * scan.stored.max() * ndimage.gaussian_filter(draws, [smooth] * 3 + [0])


def test_a_good_run_passes_with_its_own_confounds(whole, mni_run):
    table = next(mni_run.parent.glob("*.tsv"))

    quality = judged(whole, read_confounds(table, whole.volume_count))

    assert (quality.verdict, quality.unusable) == (Verdict.PASS, "")
    theirs = pd.read_csv(table, sep="\t").framewise_displacement
    assert quality.mean_fd == pytest.approx(theirs.mean(), abs=1e-3)
    assert quality.coverage[AAL.names.index("Cerebelum_8_L")] < 0.5
    assert quality.coverage[AAL.names.index("Precuneus_L")] > 0.9
    assert sum(rows for _, rows in quality.carpet.bands) == len(quality.carpet.values)


def test_maps_and_traces_are_what_their_definitions_give(scan):
    scan.stored[..., 17] *= 1.05
    quality = judged(scan)

    signals = scan.stored[quality.maps.mask].astype(float)
    tsnr = signals.mean(axis=1) / signals.std(axis=1)
    np.testing.assert_allclose(quality.maps.tsnr[quality.maps.mask], tsnr, rtol=1e-3)
    np.testing.assert_allclose(quality.global_signal, signals.mean(axis=0), rtol=1e-5)
    change = np.sqrt(np.square(np.diff(signals)).mean(axis=0))
    np.testing.assert_allclose(quality.dvars[1:], change / np.median(change), rtol=1e-4)
    assert np.flatnonzero(quality.flagged).tolist() == [17, 18]


def left_half(scan):
    return (np.arange(scan.grid_shape[0]) < 30)[:, None, None, None]


NONSENSE = {
    "zeros": (lambda scan: 0 * scan.stored, "frozen"),
    "frozen": (lambda scan: scan.stored[..., [0] * 40], "frozen"),
    "noise": (lambda scan: noise(scan, 1), "noise"),
    "bright noise": (lambda scan: 100 + noise(scan, 1e-4), "noise"),
    "a still brain in noise": (lambda scan: scan.stored[..., :1] + noise(scan, 0.01), "noise"),
    "in smooth noise": (lambda scan: scan.stored[..., :1] + noise(scan, 0.05, 1.2), "noise"),
    "drifting": (
        lambda scan: (
            (scan.stored[..., :1] + noise(scan, 0.003)) * (1 + np.sin(np.r_[:40] / 3) / 50)
        ),
        "noise",
    ),
    "half blank": (lambda scan: scan.stored * left_half(scan), "whole brain"),
    "half air": (
        lambda scan: scan.stored * left_half(scan) + np.abs(noise(scan, 0.005)),
        "whole brain",
    ),
}


@pytest.mark.parametrize("kind", NONSENSE)
def test_what_is_no_living_whole_brain_is_unusable(scan, kind):
    make, cause = NONSENSE[kind]

    quality = judged(replace(scan, stored=make(scan).astype(np.float32)))

    assert cause in quality.unusable and quality.verdict is Verdict.FAIL
    assert np.isfinite([quality.dvars, quality.global_signal]).all()
    assert np.isfinite(quality.carpet.values).all()


@pytest.mark.parametrize("kind", ["demeaned", "demeaned with air", "a lost volume", "two volumes"])
def test_odd_but_real_runs_stay_usable(scan, kind):
    stored = scan.stored + (noise(scan, 0.002) if "air" in kind else 0)
    if "demeaned" in kind:
        stored -= stored.mean(axis=3, keepdims=True)
    if "lost" in kind:
        stored[..., 5] = np.nan

    quality = judged(replace(scan, stored=stored[..., :2] if "two" in kind else stored))

    assert quality.unusable == ""
    assert np.isfinite([quality.dvars, quality.global_signal]).all()
    assert (quality.median_tsnr is None) == ("demeaned" in kind)


def test_a_failed_registration_is_remembered_by_the_sidecar(scan):
    assert judged(replace(scan, metadata={"RegistrationProblem": "Failed."})).unusable == "Failed."


@pytest.mark.parametrize("volumes", [30, 150, 1200])
@pytest.mark.parametrize("smooth", [0, 1.5])
def test_regional_noise_of_any_length_and_spectrum_is_unusable(volumes, smooth):
    draws = np.random.default_rng(0).normal(size=(volumes, 116))

    assert "noise" in of_series(ndimage.gaussian_filter(draws, [smooth, 0])).unusable


def test_abide_series_are_usable(shared_data):
    files = sorted((shared_data / "abide" / "dparsf").glob("*.npy"))[::5]

    assert {of_series(np.load(file).astype(float)).unusable for file in files} == {""}


@pytest.mark.parametrize(
    ("step_mm", "verdict"), [(0.1, Verdict.PASS), (0.3, Verdict.CAUTION), (0.6, Verdict.FAIL)]
)
def test_motion_sets_the_verdict_but_leaves_the_run_usable(step_mm, verdict):
    motion = np.zeros((120, 6))
    motion[::2, 1] = step_mm

    quality = of_series(network_signals(np.random.default_rng(0), 120), Confounds(motion))

    assert (quality.verdict, quality.unusable) == (verdict, "")
    assert quality.flagged[1:].all() == (step_mm > 0.5)


def test_jenkinson_displacement_is_the_movement_of_points_in_a_sphere():
    step = np.array([0.1, -0.2, 0.05, 0.002, 0.001, -0.003])
    points = np.random.default_rng(0).uniform(-80, 80, (200_000, 3))
    points = points[np.linalg.norm(points, axis=1) < 80]
    moves = step[:3] + np.cross(step[3:], points)

    found = jenkinson_displacement(np.stack([np.zeros(6), step]))

    assert found == pytest.approx([0, np.sqrt(np.square(moves).sum(axis=1).mean())], rel=0.01)


def test_motion_is_placed_among_abides(shared_data):
    means = pd.read_csv(shared_data / "abide" / "dparsf.csv").mean_fd.dropna()

    for millimetres in (0.04, 0.1, 0.3):
        expected = 100 * (means < millimetres).mean()
        assert motion_percentile(millimetres) == pytest.approx(expected, abs=1.5)


@pytest.mark.parametrize("jenkinson_mm", [0.1, 0.2, 0.7])
def test_the_same_motion_is_judged_alike_as_a_mean_and_as_a_trace(whole, mni_run, jenkinson_mm):
    motion = read_confounds(next(mni_run.parent.glob("*.tsv")), whole.volume_count).motion
    motion = motion * jenkinson_mm / jenkinson_displacement(motion)[1:].mean()
    signals = network_signals(np.random.default_rng(0), len(motion))

    traced, given = of_series(signals, Confounds(motion)), of_series(signals, None, jenkinson_mm)

    levels = {check.level for q in (traced, given) for check in q.checks if check.id == "fd_mean"}
    assert len(levels) == 1
    assert given.mean_fd == pytest.approx(traced.mean_fd, rel=0.1)
    assert given.motion_percentile == pytest.approx(traced.motion_percentile)


def test_degrees_of_freedom_are_the_rank_that_cleaning_leaves():
    rng = np.random.default_rng(0)
    signals, motion = network_signals(rng, 60), Confounds(rng.normal(0, 1e-4, (60, 6)))

    [check] = (c for c in of_series(signals, motion).checks if c.id == "degrees_of_freedom")

    rank = np.linalg.matrix_rank(clean(RegionalSeries(signals, 2.0), None, motion).values, 1e-8)
    assert (check.value, check.level) == (rank, "caution")
