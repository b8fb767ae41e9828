"""Faults planted in real runs, and honest oddities that must raise no alarm."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from ml_core.findings import SIDES_DOUBTFUL, Level
from ml_core.io.confounds import read_confounds
from ml_core.io.images.scan import read_scan
from ml_core.quality.assessment import assess
from ml_core.quality.checks import CHECKS
from ml_core.quality.masks import brain_mask
from ml_core.quality.run import Context
from ml_core.quality.sides import asymmetry, log_connectivity, usual_log_connectivity
from ml_core.quality.verdict import CheckLevel, Limits
from ml_core.subject import Subject
from ml_core.values import Confounds, Inputs, RegionalSeries
from ml_core.workflow.classifying import classify
from ml_core.workflow.demo import network_signals
from ml_core.workflow.measuring import add_signals_and_quality
from ml_core.workflow.preparing import is_worth_preprocessing

NAMED_MNI = "sub-01_space-MNI152NLin2009cAsym_desc-preproc_bold.nii"
EXCHANGED = [*(np.arange(108) ^ 1), *range(108, 116)]


@pytest.fixture(scope="module")
def mni(mni_run):
    return read_scan(mni_run)


@pytest.fixture(scope="module")
def confounds(mni_run, mni):
    return read_confounds(next(mni_run.parent.glob("*.tsv")), mni.volume_count)


@pytest.fixture(scope="module")
def raw(shared_data):
    return read_scan(next((shared_data / "scans" / "opennft_siemens_raw").glob("*.nii.gz")))


@pytest.fixture(scope="module")
def untouched(mni, confounds):
    return opened(mni, confounds=confounds)


def voxels(scan):
    return scan.scaled(scan.stored)


def opened(scan, stored=None, confounds=None, name="run.nii"):
    if stored is not None:
        scan = replace(scan, stored=stored, slope=1.0, intercept=0.0)
    subject = Subject("run", Inputs(Path(name)), scan, tr=scan.tr, confounds=confounds)
    return add_signals_and_quality(subject, use_cache=False)


def of_series(values, tr=2.0, confounds=None, **inputs):
    series = RegionalSeries(np.asarray(values, float), tr)
    subject = Subject("run", Inputs(Path("run.npy"), **inputs), space="mni", tr=tr)
    return add_signals_and_quality(replace(subject, raw_series=series, confounds=confounds))


def check(subject, name):
    return next(each for each in subject.quality.checks if each.id == name)


def answer(subject):
    return classify(subject, "connectome", explain=False)[0]


def assert_same_answer(subject, untouched):
    assert answer(subject).probability == pytest.approx(answer(untouched).probability, abs=0.05)
    np.testing.assert_array_equal(subject.series.censored, subject.quality.flagged)


def assert_refused(subject, word):
    result = answer(subject)
    assert (subject.quality.verdict, result.status) == ("fail", "abstained")
    assert word in result.reason


def test_a_good_run_passes_and_says_what_was_not_checked(untouched):
    quality = untouched.quality
    assert quality.headline == "Pass, ghosting not checked"
    assert not quality.flagged.any() and not quality.steps
    listed = json.loads(json.dumps(quality.to_json(), allow_nan=False))["checks"]
    assert (listed[0]["id"], listed[0]["level"]) == ("ghost_percent", "not_made")
    assert replace(quality, checks=quality.checks[1:]).headline == "Pass"


@pytest.mark.parametrize("folder", ["studyforrest_philips", "opennft_siemens", "rapidtide"])
def test_real_native_runs_pass_with_nothing_flagged(shared_data, folder):
    path = next(p for p in shared_data.glob(f"scans/{folder}*/*.nii.gz") if "T1w" not in p.name)
    quality = opened(read_scan(path)).quality
    assert (quality.verdict, quality.flagged.any()) == ("pass", False)
    assert quality.headline.startswith("Not checked: head motion and ")


def test_dropped_slices_are_censored_and_the_answer_returns(mni, confounds, untouched):
    run = voxels(mni)
    run[:, :, 28, 30] *= 0.1
    run[:, :, 35, 155] = 0
    run[:, :, 40, 100:109] *= 0.5
    subject = opened(mni, run, confounds)

    spoilt = np.flatnonzero(subject.quality.flags["slice spike"])
    assert spoilt.tolist() == [30, *range(100, 109), 155]
    assert subject.quality.slice_spikes[:, 30].argmax() == 28
    assert check(subject, "slice_spike").level is CheckLevel.CAUTION
    assert_same_answer(subject, untouched)


def test_faint_stripes_in_a_raw_slice_are_found_where_they_are(raw):
    run, (i, j) = voxels(raw), np.indices(raw.grid_shape[:2])
    run[:, :, 20, 60] += 0.2 * np.percentile(run[..., 0], 90) * np.sin(0.9 * i + 0.5 * j)
    found = check(opened(raw, run), "slice_spike")
    assert (found.volumes, found.slice, found.level) == ((60,), 20, CheckLevel.CAUTION)


def test_non_steady_and_noise_volumes_are_named_and_left_out(mni, confounds, untouched):
    run = voxels(mni)
    run[..., :3] *= (1.6, 1.25, 1.08)
    run[..., -2:] = np.random.default_rng(0).rayleigh(10, run[..., -2:].shape)
    subject = opened(mni, run, confounds)

    said = {reason.code: reason.message for reason in subject.quality.reasons}
    assert "left out: 1, 2, 3, as" in said["non_steady_state"]
    assert "left out: 155, 156, as" in said["noise_volumes"]
    assert subject.quality.median_tsnr == pytest.approx(untouched.quality.median_tsnr, rel=0.03)
    assert_same_answer(subject, untouched)


def test_volumes_that_fmriprep_marked_are_censored(untouched):
    first, later = np.eye(156)[[0, 70]]
    marks = Confounds(None, {"non_steady_state_outlier00": first, "motion_outlier00": later})
    subject = of_series(untouched.raw_series.values, confounds=marks)
    assert np.flatnonzero(subject.series.censored).tolist() == [0, 70]
    assert check(subject, "dummy_trs").value == 1


def test_what_the_raw_run_shows_is_censored_in_its_preprocessed_form(raw, untouched):
    run = voxels(raw)
    run[..., 0] *= 1.3
    run[:, :, 20, 60] *= 0.5
    context = Context(acquired=opened(raw, run).quality.acquired, dropped_volumes=5)
    scan = replace(untouched.scan, stored=untouched.scan.stored[..., :150])

    quality = assess(scan, "native", None, None, None, context=context)

    assert np.flatnonzero(quality.flagged).tolist() == [55]
    assert "volume 56 (61 as acquired)" in quality.checks[0].message
    assert quality.slice_spikes.shape == (36, 150)
    assert {each.id: each.value for each in quality.checks}["dummy_trs"] == 1


def test_a_jerk_takes_its_neighbours_and_is_named(untouched, confounds):
    motion = confounds.motion.copy()
    motion[80:, 2] += 5
    subject = of_series(untouched.raw_series.values, confounds=Confounds(motion))
    assert np.flatnonzero(subject.series.censored).tolist() == [79, 80, 81, 82]
    assert subject.quality.headline == "Caution: largest movement"
    assert any("at volume 81" in finding.message for finding in answer(subject).findings)


def test_joined_runs_are_named_and_the_step_is_regressed_out(mni, confounds, untouched):
    run = voxels(mni)
    run[..., 50:] *= 1 + 0.03 * np.linspace(-1, 1, run.shape[1])[:, None, None]
    run[..., 50:] += (np.roll(run[..., 50:], 1, axis=2) - run[..., 50:]) / 3
    subject = opened(mni, run, confounds)
    assert (subject.quality.steps, subject.quality.verdict) == ((50,), "caution")
    assert "steps" in check(subject, "largest_step").message
    assert_same_answer(subject, untouched)


def scaled_to(run, top, percentile=97):
    return (run * (top / np.percentile(run[..., 0][run[..., 0] > 200], percentile))).astype(
        np.int32
    )


def test_a_little_clipping_is_a_caution_beside_much_the_same_answer(mni, confounds, untouched):
    subject = opened(mni, np.minimum(scaled_to(voxels(mni), 4095, 94), 4095), confounds)

    clipped = check(subject, "clipped_percent")
    assert clipped.level is CheckLevel.CAUTION and 5 < clipped.measurement.value < 10
    assert answer(subject).probabilities == pytest.approx(answer(untouched).probabilities, abs=0.1)
    assert "clipped_percent" in {finding.code for finding in answer(subject).findings}


def test_only_a_run_as_acquired_has_the_plain_name_of_tsnr(raw, untouched):
    def names(subject):
        return [each.id for each in subject.quality.checks if each.id.startswith("tsnr")]

    short = raw.stored[..., :20]
    stripped = short * brain_mask(raw.volume(0), raw.voxel_mm)[..., None]

    assert names(opened(raw, short)) == ["tsnr"]
    for subject in (untouched, opened(raw, stripped), opened(raw, short, name="run_mcf.nii")):
        assert names(subject) == ["tsnr_processed"]


FATAL = {
    "signed overflow": (lambda run: scaled_to(run, 2**15).astype(np.int16), "wrapped"),
    "unsigned overflow": (lambda run: scaled_to(run, 2**16).astype(np.uint16), "wrapped"),
    "clipped": (lambda run: np.minimum(scaled_to(run, 4095, 80), 4095), "clipped"),
    "text order": (lambda run: run[..., np.argsort([str(n + 1) for n in range(60)])], "order"),
    "two echoes": (lambda run: np.repeat(run, 2, axis=3)[..., :60] * np.tile([1, 0.6], 30), "echo"),
}


@pytest.mark.parametrize("kind", FATAL)
@pytest.mark.parametrize("base", ["mni", "raw"])
def test_spoilt_values_or_order_are_named_and_get_no_answer(request, base, kind):
    scan, (spoil, word) = request.getfixturevalue(base), FATAL[kind]
    subject = opened(scan, spoil(scan.scaled(scan.stored[..., :60])), name=f"space-{base}_bold.nii")
    assert_refused(subject, word)
    assert len(subject.quality.reasons) == 1 and not is_worth_preprocessing(subject)


def test_shuffled_volumes_do_not_pass(untouched):
    subject = of_series(np.random.default_rng(0).permutation(untouched.raw_series.values))
    assert check(subject, "discontinuity").level is CheckLevel.CAUTION


def test_breathing_that_aliases_to_every_other_volume_is_not_disorder(untouched):
    breathing = 1 + 0.003 * np.sin(np.arange(156) * 2 * np.pi / 2.1)
    assert of_series(untouched.raw_series.values * breathing[:, None]).quality.verdict == "pass"


@pytest.mark.parametrize(("axis", "share"), [(1, 0.25), (0, 0.4)])
def test_a_ghost_is_measured(raw, axis, share):
    run = raw.scaled(raw.stored[..., :12])
    found = check(opened(raw, run + share * np.roll(run, 37, axis)), "ghost_percent")
    assert (found.value, found.level) == (pytest.approx(100 * share, abs=2), CheckLevel.CAUTION)


def moved(scan, axis, mm):
    affine = scan.affine.copy()
    affine[axis, 3] += mm
    return replace(scan, stored=scan.stored[..., :40], affine=affine)


@pytest.mark.parametrize(("axis", "sign"), [(0, -1), (1, 1), (2, 1)])
def test_a_run_is_held_to_the_space_that_it_names(mni, axis, sign):
    assert_refused(opened(moved(mni, axis, 6 * sign), name=NAMED_MNI), "misregistered")
    nearer = opened(moved(mni, axis, 4 * sign), name=NAMED_MNI)
    assert check(nearer, "template_offset").level is CheckLevel.CAUTION
    assert is_worth_preprocessing(opened(moved(mni, axis, 4 * sign)))


def test_a_native_run_turned_to_the_template_is_still_native(shared_data):
    scan = read_scan(next(shared_data.glob("scans/rapidtide*/*.nii.gz")))
    scan = replace(scan, stored=scan.stored[..., :8])
    turned = np.array([[3.4992, -0.0689, 0.0316, -107.867], [0.0626, 3.4406, 0.7283, -126.1168]])
    turned = np.vstack([turned, [-0.0398, -0.6382, 3.9228, -15.0229], [0, 0, 0, 1]])
    assert opened(replace(scan, affine=turned)).space == "native"

    grid = np.array([[3.0, 0, 0, -90], [0, 3, 0, -126], [0, 0, 3, -72], [0, 0, 0, 1]])
    to_scan = np.linalg.inv(turned) @ grid
    volumes = [
        ndimage.affine_transform(scan.volume(t), to_scan, output_shape=(61, 73, 61), order=1)
        for t in range(8)
    ]
    assert opened(replace(scan, affine=grid), np.stack(volumes, axis=3)).space == "native"


def test_a_spike_in_a_series_is_censored_unless_a_filter_has_spread_it(shared_data):
    values = np.load(shared_data / "abide" / "cpac" / "NYU_0051040.npy").astype(float)
    spike = 20 * values.std(axis=0) * (np.arange(len(values)) == 50)[:, None]
    spread = ndimage.gaussian_filter1d(spike, 1.5, axis=0)
    assert np.flatnonzero(of_series(values + spike).series.censored).tolist() == [50, 51]
    assert not of_series(values + spread).quality.flagged.any()


@pytest.mark.parametrize("table", ["abide/dparsf.csv", "cni/cni.csv"])
def test_real_series_are_not_failed_or_altered_and_exchanged_ones_are_caught(shared_data, table):
    people = pd.read_csv(shared_data / table)[::10]
    runs = [np.load((shared_data / table).parent / path).astype(float) for path in people.path]
    found = [of_series(values, tr).quality for values, tr in zip(runs, people.tr, strict=True)]
    assert np.mean([quality.verdict != "fail" for quality in found]) >= 0.97
    assert not any(quality.flagged.any() or quality.steps for quality in found)
    assert np.mean([(asymmetry(values[:, EXCHANGED]) or 0) < 0 for values in runs]) >= 0.97


def test_exchanged_sides_get_no_answer_until_the_user_says(shared_data):
    values = np.load(min((shared_data / "cni" / "aal").iterdir()))[:, EXCHANGED]
    subject = of_series(values, 2.5)
    assert_refused(subject, "left and right")
    assert SIDES_DOUBTFUL in [each.code for each in subject.findings if each.level is Level.ERROR]
    assert answer(of_series(values, 2.5, sides="recorded")).status == "ok"


def test_sides_are_not_judged_in_a_simulation():
    rng = np.random.default_rng(0)
    assert {asymmetry(network_signals(rng)) for _ in range(10)} == {None}


def test_the_stored_pattern_is_abides_mean(shared_data):
    files = sorted((shared_data / "abide").glob("[cd]*/*.npy"))[::8]
    mean = np.mean([log_connectivity(np.load(file).astype(float)) for file in files], axis=0)
    assert np.corrcoef(mean.ravel(), usual_log_connectivity().ravel())[0, 1] > 0.99


def test_a_labs_limits_change_the_verdict_but_not_the_guards(untouched):
    strict = untouched.quality.with_limits({"fd_mean": Limits(0.05, 0.1)})
    assert strict.headline == "Fail: head motion"
    assert strict.checks[0].message.endswith("over the limit of 0.1 mm.")
    assert strict.reasons == untouched.quality.reasons


def test_the_manual_describes_every_check():
    manual = (Path(__file__).parents[3] / "docs" / "quality-checks.md").read_text("utf-8")
    assert [each.id for each in CHECKS if f"`{each.id}`" not in manual] == []
