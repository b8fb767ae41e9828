"""Strategies, a user's atlas and seed maps on a real run, against nilearn."""

import json
from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn import signal
from nilearn.maskers import NiftiLabelsMasker, NiftiMasker, NiftiSpheresMasker
from scipy import fft
from sklearn.decomposition import PCA

from ml_core.findings import InputError
from ml_core.io.confounds import MOTION_COLUMNS, read_confounds
from ml_core.regions import AAL, PCC_MM
from ml_core.signals.cleaning import STRATEGIES
from ml_core.signals.connectivity import correlation_matrix
from ml_core.signals.regional import VENTRICLES, WHITE_MATTER, tissue_signals, tissue_voxels
from ml_core.values import Confounds, Inputs
from ml_core.workflow.denoising import denoise_series, seed_mapper
from ml_core.workflow.opening import open_subject

TIME = np.arange(156.0)
COSINES = fft.idct(np.eye(156), axis=0, norm="ortho")
HERTZ = TIME / (2 * 156 * 2)
TRENDS = np.column_stack([TIME, TIME**2])
OUTSIDE_BAND = COSINES[:, (HERTZ > 0) & (HERTZ < 0.01) | (HERTZ > 0.1)]


@pytest.fixture(scope="module")
def subject(mni_run):
    return open_subject(Inputs(mni_run))


def nilearn_clean(values, confounds, kept=None):
    centred = values - values.mean(axis=0)
    design = np.column_stack([TRENDS, confounds])
    return signal.clean(
        centred, confounds=design, sample_mask=kept, detrend=False, standardize=None
    )


def expanded(columns):
    changes = pd.DataFrame(columns).diff().bfill().to_numpy()
    return np.column_stack([columns, changes, columns**2, changes**2])


def regressors_of(name, subject):
    motion, scan = subject.confounds.motion, subject.scan
    brain = scan.scaled(scan.stored[subject.quality.maps.mask]).mean(axis=0, dtype=float)
    nine = np.column_stack([motion, tissue_signals(scan), brain])
    nine -= nine.mean(axis=0)
    if name == "acompcor":
        voxels = tissue_voxels(scan, WHITE_MATTER, VENTRICLES).astype(float)
        voxels = signal.clean(voxels, confounds=COSINES[:, 1:5], detrend=False)
        return np.column_stack([motion, PCA(5, svd_solver="full").fit_transform(voxels)])
    return {"6p": motion, "9p": nine, "24p": expanded(motion), "36p": expanded(nine)}[name]


@pytest.mark.parametrize("name", ["6p", "9p", "24p", "36p", "acompcor"])
def test_each_strategy_agrees_with_nilearn(subject, name):
    regressors = regressors_of(name, subject)
    assert regressors.shape[1] == (11 if name == "acompcor" else int(name[:-1]))
    for band, filters in ((None, OUTSIDE_BAND[:, :0]), ((0.01, 0.1), OUTSIDE_BAND)):
        strategy = replace(STRATEGIES[name], band_hz=band)
        ours = denoise_series(subject, subject.raw_series, strategy).values[:, :90]
        theirs = nilearn_clean(subject.raw_series.values[:, :90], np.hstack([regressors, filters]))
        np.testing.assert_allclose(ours, theirs, atol=0.02 * theirs.std())


def test_censoring_agrees_with_nilearns_sample_mask_and_can_be_turned_off(subject):
    flagged = np.isin(TIME, (0, 40, 41, 100))
    marked = replace(subject, quality=replace(subject.quality, flagged=flagged))
    strategy = replace(STRATEGIES["6p"], band_hz=None)

    ours = denoise_series(marked, subject.raw_series, strategy)

    raw, kept = subject.raw_series.values[:, :90], np.flatnonzero(~flagged)
    theirs = nilearn_clean(raw, subject.confounds.motion, kept)
    np.testing.assert_allclose(correlation_matrix(ours)[:90, :90], np.corrcoef(theirs.T), atol=1e-6)
    uncensored = denoise_series(marked, subject.raw_series, replace(strategy, censor=False))
    assert not uncensored.censored.any()


@pytest.fixture
def jolted(mni_run, tmp_path):
    """Confounds in which the head moves by 0.8 mm at volume 40, and by 1.5 mm at volume 100."""
    motion = np.random.default_rng(0).normal(0, 1e-4, (156, 6))
    motion[40:, 0] += 0.8
    motion[100:, 1] += 1.5
    table = pd.DataFrame(motion, columns=MOTION_COLUMNS).assign(motion_outlier00=1 * (TIME == 40))
    table.to_csv(tmp_path / "confounds.tsv", sep="\t", index=False)
    return [mni_run, "--confounds", tmp_path / "confounds.tsv", "-o", tmp_path / "s.csv"]


def test_exported_series_and_run_give_the_exported_matrix(boldscope, jolted, tmp_path):
    files = ["--connectivity", tmp_path / "r.csv", "--denoised", tmp_path / "clean.nii"]
    assert boldscope("signals", *jolted, *files).status == 0

    series, matrix = pd.read_csv(tmp_path / "s.csv"), pd.read_csv(tmp_path / "r.csv", index_col=0)
    assert series.index[series.isna().all(axis=1)].tolist() == [40, 100]
    np.testing.assert_allclose(series.corr(), matrix, atol=1e-6)
    run = nib.load(tmp_path / "clean.nii")
    labels, voxels = AAL.labels_on(run.shape[:3], run.affine), np.asarray(run.dataobj)
    means = [voxels[labels == label].mean(axis=0) for label in range(1, 91)]
    np.testing.assert_allclose(np.corrcoef(means), matrix.iloc[:90, :90], atol=1e-3)
    assert run.header.get_zooms() == (3, 3, 3, 2)


@pytest.mark.parametrize(
    ("options", "empty"), [(["--fd-limit", 1], [100]), (["--interpolate"], [])]
)
def test_censored_rows_follow_the_options(boldscope, jolted, tmp_path, options, empty):
    assert boldscope("signals", *jolted, *options).status == 0
    series = pd.read_csv(tmp_path / "s.csv")
    assert series.index[series.isna().all(axis=1)].tolist() == empty


def test_a_strict_limit_censors_more_than_half_if_it_must(subject):
    displacement = subject.confounds.framewise_displacement
    limit = np.percentile(displacement, 40)
    series = denoise_series(subject, strategy=replace(STRATEGIES["default"], fd_limit_mm=limit))
    np.testing.assert_array_equal(series.censored, displacement > limit)


def test_a_band_above_nyquist_is_refused(boldscope, tmp_path):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).normal(size=(150, 116)))
    options = ["--band", 0.3, 0.4, "--tr", 2, "-o", tmp_path / "s.tsv"]
    done = boldscope("signals", tmp_path / "a.npy", *options)
    assert done.status == 2 and "0.25 Hz" in done.err and not (tmp_path / "s.tsv").exists()


def test_acompcor_takes_the_components_of_the_combined_mask(subject, tmp_path):
    components = np.random.default_rng(0).normal(size=(156, 15))
    names = [f"a_comp_cor_{number:02}" for number in range(15)]
    table = pd.DataFrame(
        np.c_[subject.confounds.motion, components], None, [*MOTION_COLUMNS, *names]
    )
    table.to_csv(path := tmp_path / "confounds.tsv", sep="\t", index=False)

    def cleaned():
        given = replace(subject, confounds=read_confounds(path, 156))
        return denoise_series(given, strategy="acompcor").values[:, :90]

    own = denoise_series(
        replace(subject, confounds=Confounds(subject.confounds.motion)), strategy="acompcor"
    )
    np.testing.assert_allclose(cleaned(), own.values[:, :90], atol=1e-6)  # the masks are unknown
    masks = np.repeat(["CSF", "WM", "combined"], 5)
    sidecar = {name: {"Mask": mask} for name, mask in zip(names, masks, strict=True)}
    path.with_suffix(".json").write_text(json.dumps(sidecar))
    regressors = np.hstack([subject.confounds.motion, components[:, 10:], OUTSIDE_BAND])
    theirs = nilearn_clean(subject.raw_series.values[:, :90], regressors)
    np.testing.assert_allclose(cleaned(), theirs, atol=0.02 * theirs.std())


def test_a_strategy_that_cannot_be_carried_out_is_refused(subject):
    with pytest.raises(InputError, match="motion parameters"):
        denoise_series(replace(subject, confounds=None), subject.raw_series, STRATEGIES["24p"])
    with pytest.raises(InputError, match="too short for 36 regressors"):
        denoise_series(
            subject, subject.raw_series, replace(STRATEGIES["36p"], band_hz=(0.01, 0.03))
        )


def test_a_users_atlas_and_its_connectivity_agree_with_nilearn(
    boldscope, mni_run, shared_data, tmp_path
):
    *_, atlas, names = sorted((shared_data / "atlas" / "schaefer").glob("Sch*"))
    files = ["-o", tmp_path / "series.tsv", "--connectivity", tmp_path / "r.tsv"]

    done = boldscope("signals", mni_run, "--raw", "--atlas", atlas, "--names", names, *files)

    assert done.status == 0
    ours = pd.read_csv(tmp_path / "series.tsv", sep="\t")
    theirs = NiftiLabelsMasker(atlas, standardize=None).fit_transform(mni_run)
    assert ours.columns.tolist() == pd.read_csv(names, sep="\t").node.tolist()
    # nilearn also averages the zeros beyond the field of view, which only scales a region.
    np.testing.assert_allclose(ours / ours.mean(), theirs / theirs.mean(axis=0), rtol=1e-5)
    matrix = pd.read_csv(tmp_path / "r.tsv", sep="\t", index_col=0)
    np.testing.assert_allclose(matrix, np.corrcoef(theirs.T), atol=1e-4)


def test_the_command_line_chooses_a_strategy(boldscope, mni_run, subject, tmp_path):
    options = ["--strategy", "24P", "--global-signal", "--band", 0.008, 0.15]
    assert boldscope("signals", mni_run, *options, "-o", tmp_path / "s.csv").status == 0
    strategy = replace(STRATEGIES["24p"], global_signal=True, band_hz=(0.008, 0.15))
    expected = denoise_series(subject, subject.raw_series, strategy).values
    np.testing.assert_allclose(pd.read_csv(tmp_path / "s.csv"), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--raw", "--strategy", "6p"], "no denoising options"),
        (["--band", 0.1, 0.01], "lower edge"),
        (["--names", "names.tsv"], "--atlas"),
    ],
)
def test_options_that_contradict_each_other_are_refused(boldscope, tmp_path, options, cause):
    done = boldscope("signals", "run.nii", "-o", tmp_path / "s.tsv", *options)
    assert done.status == 2 and cause in done.err


def test_the_seed_map_agrees_with_nilearn(subject, mni_run):
    mask = subject.quality.maps.mask
    run = nib.Nifti1Image(
        nib.load(mni_run).get_fdata(dtype="f4") * mask[..., None], subject.scan.affine
    )
    masker = NiftiMasker(
        nib.Nifti1Image(mask.astype("u1"), run.affine), smoothing_fwhm=6, standardize=None
    )
    voxels = masker.fit_transform(run).astype(float)
    sphere = NiftiSpheresMasker([PCC_MM], 6, standardize=None)
    signals = np.column_stack(
        [sphere.fit_transform(masker.inverse_transform(voxels)), voxels[:, ::7]]
    )
    confounds = np.column_stack(
        [subject.confounds.motion, run.dataobj[mask].mean(axis=0, dtype=float)]
    )

    ours = seed_mapper(subject).correlate()[mask][::7]

    def with_seed(cleaned):
        return (cleaned[:, 0] @ cleaned / np.linalg.norm(cleaned, axis=0))[1:] / np.linalg.norm(
            cleaned[:, 0]
        )

    same_filter = with_seed(nilearn_clean(signals, np.hstack([confounds, OUTSIDE_BAND])))
    assert np.percentile(np.abs(ours - same_filter), 99) < 0.01
    butterworth = signal.clean(signals, confounds=confounds, low_pass=0.1, high_pass=0.01, t_r=2)
    assert np.corrcoef(ours, with_seed(butterworth))[0, 1] > 0.95


def shares_over(correlation, affine, limit):
    labels = AAL.labels_on(correlation.shape, affine)
    groups = {"medial frontal": (23, 24, 25, 26), "left angular": 65, "right angular": 66}
    groups["sensorimotor"] = (1, 2, 57, 58)
    return {name: np.mean(correlation[np.isin(labels, n)] > limit) for name, n in groups.items()}


@pytest.mark.parametrize("folder", ["studyforrest_mni", "opennft_siemens_raw"])
def test_the_network_command_shows_the_default_mode(boldscope, shared_data, folder, tmp_path):
    run = next((shared_data / "scans" / folder).glob("*_bold.nii.gz"))
    assert boldscope("network", run, "-o", tmp_path / "dmn.nii.gz").status == 0
    image = nib.load(tmp_path / "dmn.nii.gz")
    shares = shares_over(image.get_fdata(), image.affine, 0.3)
    assert shares.pop("sensorimotor") < 0.03 and min(shares.values()) > 0.15


def test_a_moved_seed_shows_its_own_network_on_its_own_side(subject):
    mapper = seed_mapper(subject)
    correlation = mapper.correlate((-39, -24, 57))
    peak = np.unravel_index(np.nanargmax(correlation), correlation.shape)
    np.testing.assert_allclose(
        nib.affines.apply_affine(mapper.affine, peak), (-39, -24, 57), atol=6
    )
    assert np.isnan(mapper.correlate((85, 85, 85))).all()


def test_a_regional_series_is_painted_with_its_correlations(boldscope, shared_data, tmp_path):
    path = shared_data / "abide" / "cpac" / "NYU_0051040.npy"
    assert boldscope("network", path, "--tr", 2, "-o", tmp_path / "dmn.nii").status == 0
    image = nib.load(tmp_path / "dmn.nii")
    shares = shares_over(image.get_fdata(), image.affine, 0.2)
    assert shares.pop("sensorimotor") == 0 and min(shares.values()) >= 0.5

    outside = boldscope("network", path, "--seed", -90, 90, 90, "-o", tmp_path / "none.nii")
    assert outside.status == 2 and "outside the brain" in outside.err
