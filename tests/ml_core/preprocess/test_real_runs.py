"""The whole pipeline on real runs. Each registration costs about three seconds."""

import json
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage, stats

from ml_core.findings import SIDES_DOUBTFUL, Level, MachineError, Topic, other_person
from ml_core.io.images.scan import read_scan
from ml_core.preprocess.child import Child
from ml_core.preprocess.derivatives import find_derivatives
from ml_core.preprocess.images import Image, rigid_matrix
from ml_core.preprocess.pipeline import preprocess
from ml_core.preprocess.registration_check import Fit, check_registration
from ml_core.preprocess.settings import Settings
from ml_core.preprocess.warp import Warp
from ml_core.quality.masks import brain_mask
from ml_core.regions import AAL
from ml_core.signals.regional import regional_means
from ml_core.signals.space import judge_space
from ml_core.values import Inputs
from ml_core.workflow.measuring import with_derivatives
from ml_core.workflow.opening import open_subject
from tests.ml_core.io.samples import bids_report

VISUAL_REGIONS = [f"Occipital_{part}_{side}" for part in ("Mid", "Inf") for side in "LR"]


def expected_response(events, volumes, tr):
    seconds = np.arange(0, volumes * tr, 0.1)
    onsets, lengths = np.loadtxt(events, skiprows=1, usecols=(0, 1)).T[..., None]
    shown = ((seconds >= onsets) & (seconds < onsets + lengths)).any(axis=0)
    response = stats.gamma.pdf(seconds, 6) - stats.gamma.pdf(seconds, 16) / 6
    return np.convolve(shown, response)[: len(seconds) : round(tr / 0.1)]


def classified(boldscope, path):
    done = boldscope("classify", path, "--model", "connectome", "--json")
    assert done.status == 0, done.err
    answer = json.loads(done.out)
    return answer["results"][0], {finding["code"] for finding in answer["findings"]}


def shortened(scan, path, affine=None):
    image = nib.Nifti1Image(scan.stored[..., :16], scan.affine if affine is None else affine)
    image.header.set_zooms((*scan.voxel_mm, 2))
    image.to_filename(path)
    return path


@pytest.fixture(scope="module")
def t1(raw_runs):
    return raw_runs["philips"].with_name("sub-02_T1w.nii.gz")


@pytest.fixture(scope="module")
def philips(raw_scans, t1, tmp_path_factory):
    """One dataset, with the run as normalised directly and through its T1."""
    root = tmp_path_factory.mktemp("derivatives")
    return [
        preprocess(raw_scans["philips"], Path(name), each, Settings(), root)
        for name, each in (("rest.nii", None), ("sub-02_ses-1_task-oneback_run-1_bold.nii", t1))
    ]


@pytest.mark.parametrize("with_t1", [False, True])
def test_the_philips_run_agrees_with_ants_and_shows_its_task(philips, raw_runs, mni_run, with_t1):
    made, source = philips[with_t1], raw_runs["philips"]

    assert not made.registration_problem and (made.t1 is not None) == with_t1
    scan = read_scan(made.bold)
    assert (scan.stored.shape, scan.tr, judge_space(scan)) == ((61, 73, 61, 151), 2, "mni")
    ours, theirs = regional_means(scan).values, regional_means(read_scan(mni_run)).values[5:]
    assert np.nanmedian(stats.pearsonr(ours, theirs).statistic) >= 0.93
    task = expected_response(next(source.parent.glob("*events.tsv")), 156, 2.0)[5:]
    for name in VISUAL_REGIONS:
        assert np.corrcoef(ours[:, AAL.names.index(name)], task)[0, 1] >= 0.55, name
    for step in made.steps:
        before, after = nib.load(step.before), nib.load(step.after)
        np.testing.assert_array_equal(before.affine, after.affine)
        assert np.abs(before.get_fdata() - after.get_fdata()).max() > 0
    # The scan ends above the lower cerebellum, which a stretched one would fill.
    lowest = [AAL.names.index(f"Cerebelum_{part}_{side}") for part in ("7b", "8") for side in "LR"]
    assert regional_means(scan).coverage[lowest].max() < 0.25


def test_the_consensus_is_much_the_same_with_and_without_the_t1(philips, boldscope):
    answers = [
        boldscope("classify", made.bold, "--model", "consensus", "--json") for made in philips
    ]

    direct, through = (json.loads(done.out)["results"][0]["probabilities"] for done in answers)

    assert through == pytest.approx(direct, abs=0.1)


def test_preprocessing_leaves_the_tsnr_as_acquired(philips, raw_runs, raw_scans):
    raw = open_subject(raw_runs["philips"], use_cache=False)

    checks = with_derivatives(raw, philips[0]).quality.checks

    values = {check.id: check.measurement.value for check in checks}
    signals = raw_scans["philips"].stored[raw.quality.maps.mask]
    assert values["tsnr"] == pytest.approx(np.median(signals.mean(1) / signals.std(1)), rel=0.01)
    assert values["tsnr_processed"] > 1.3 * values["tsnr"]


def test_the_bids_validator_finds_no_error(philips, short_mni_image, tmp_path):
    root = philips[0].record.parents[2]
    short_mni_image.to_filename(source := tmp_path / "wrest_desc-preproc.nii")
    preprocess(read_scan(source), source, None, Settings(smoothing_mm=6), root)
    assert bids_report(root) == ([], ["02", "rest", "wrest"])


def test_nilearn_loads_the_confounds_with_its_usual_strategies(philips):
    from nilearn.interfaces.fmriprep import load_confounds, load_confounds_strategy
    from nilearn.signal import create_cosine_drift

    bold = str(philips[1].bold)
    drift = create_cosine_drift(1 / 128, 2.0 * np.arange(151))[:, :-1]
    for strategy, count in (("simple", 26), ("scrubbing", 32), ("compcor", 30)):
        table, kept = load_confounds_strategy(bold, strategy)
        assert table.shape == (151, count + drift.shape[1]) and table.notna().all(axis=None)
        assert kept is None or len(kept) > 140
    np.testing.assert_allclose(table.filter(like="cosine"), drift, atol=1e-6)
    options = {"compcor": "anat_separated", "n_compcor": 5, "global_signal": "full"}
    table, _ = load_confounds(bold, ("high_pass", "compcor", "global_signal"), **options)
    assert table.filter(regex="[wc]_comp_cor").shape[1] == 10


def test_another_program_gets_our_images_from_our_transforms(philips, monkeypatch, tmp_path):
    from picsl_greedy import Greedy3D

    made = philips[1]
    monkeypatch.chdir(tmp_path)

    def file(part):
        return next(each for each in made.files if part in each.name)

    def agreement(source, target, *transforms):
        Greedy3D().execute(f"-rf {target} -rm {source} out.nii -r {' '.join(map(str, transforms))}")
        found, expected = (nib.load(each).get_fdata() for each in ("out.nii", target))
        inner = ndimage.binary_erosion((found > 0) & (expected > 0), iterations=2)
        return np.corrcoef(found[inner], expected[inner])[0, 1]

    native, to_t1, t1_to_mni = file("hmc_boldref"), file("to-T1w_mode-image_desc"), file("from-T1w")
    assert agreement(native, made.boldref, file("from-boldref_to-MNI")) > 0.999
    assert agreement(native, made.boldref, t1_to_mni, to_t1) > 0.999
    assert agreement(native, made.boldref_on_t1, to_t1) > 0.999
    assert agreement(made.t1_native, made.t1, t1_to_mni) > 0.999
    # There and back is two interpolations.
    assert agreement(made.boldref, native, file("Sym_to-boldref")) > 0.95
    assert agreement(made.t1, made.t1_native, file("Sym_to-T1w")) > 0.95
    assert file("hmc_xfm").read_text().count("#Transform ") == 151


def test_no_image_holds_a_face_and_the_methods_say_what_was_done(philips):
    direct, through = philips
    for path in (
        file for file in through.files if file.match("*.nii.gz") and "xfm" not in file.name
    ):
        image = nib.load(path)
        voxels = image.dataobj[..., 0] if image.ndim == 4 else image.get_fdata()
        litres = np.count_nonzero(voxels) * np.prod(image.header.get_zooms()[:3]) / 1e6
        assert litres < 2.7, path.name  # the brain and its rim; the head has over four
    assert "T1-weighted" in through.methods.read_text()
    assert "T1-weighted" not in direct.methods.read_text()
    assert "Slice timing was not corrected" in direct.methods.read_text()
    assert through.fit.matches_t1 and through.findings_for(Inputs("")) == list(through.findings)


def errors(made, **word):
    found = made.findings_for(Inputs("", **word))
    return {each.code: set(each.bears_on) for each in found if each.level is Level.ERROR}


def test_a_run_that_mirrors_its_t1_is_named_and_waits_for_the_users_word(raw_scans, t1):
    scan = raw_scans["philips"]
    scan = replace(scan, stored=scan.stored[::-1, ..., :40])

    made = preprocess(scan, Path("rest.nii"), t1, Settings(), None)

    assert made.t1 is None and not made.registration_problem
    assert errors(made) == {SIDES_DOUBTFUL: {Topic.RUN, Topic.ANATOMY}}
    assert errors(made, sides="recorded") == {"t1_mirrored": {Topic.ANATOMY}}
    assert "mirror image" in open_subject(made.bold).series_problem
    assert not find_derivatives(Path("rest.nii"), t1, Settings(), scan, sides_confirmed=True)


def test_severity_is_not_graded_from_another_persons_t1(
    raw_scans, shared_data, boldscope, tmp_path
):
    t1 = shared_data / "oasis_t1" / "OAS1_0190_MR1_head.nii.gz"  # much like the run at the centre
    source = shortened(raw_scans["siemens"], tmp_path / "rest.nii")

    done = boldscope("classify", source, "--t1", t1, "--age", 70, "--model", "severity", "--json")

    result = json.loads(done.out)["results"][0]
    assert result["status"] == "abstained" and "another person" in result["reason"]
    made = find_derivatives(source, t1, Settings(), read_scan(source))
    assert errors(made) == {other_person("t1"): {Topic.ANATOMY}}
    assert not errors(made, same_person="t1") and not made.registration_problem


def test_a_dead_child_fails_the_models(raw_runs, boldscope, monkeypatch):
    def die(*_, **__):
        raise MachineError("It crashed.")

    monkeypatch.setattr(Child, "run", die)

    result, _ = classified(boldscope, raw_runs["siemens"])

    assert result["status"] == "failed" and "It crashed." in result["reason"]


def test_the_siemens_run_is_diagnosed_and_gives_the_same_bytes_anywhere(
    raw_runs, raw_scans, boldscope, tmp_path, monkeypatch
):
    source = raw_runs["siemens"]
    result, codes = classified(boldscope, source)
    assert result["status"] == "ok" and "slice_timing" in codes
    first = find_derivatives(source, None, Settings(), raw_scans["siemens"])

    odd = tmp_path / "données, [数据]"
    shutil.copytree(source.parent, odd / "raw")
    monkeypatch.setattr(tempfile, "tempdir", str(odd))
    assert boldscope("preprocess", odd / "raw" / source.name, "-o", odd / "out").status == 0

    second = next((odd / "out").rglob("*_record.json"))
    by_role = [
        {role: (record.parent / name).read_bytes() for role, name in outputs.items()}
        for record in (first.record, second)
        for outputs in [json.loads(record.read_text())["outputs"]]
    ]
    assert {role for role, content in by_role[0].items() if by_role[1][role] != content} <= {
        "bold_sidecar"  # the cache does not name the task
    }


def test_the_processed_native_run_is_only_normalised(raw_runs, boldscope):
    result, codes = classified(boldscope, raw_runs["rapidtide"])

    assert result["status"] == "ok"
    assert {"motion_already_corrected", "volumes_already_dropped", "normalised"} <= codes


def test_models_abstain_on_a_head_that_the_header_turns_back_to_front(
    raw_scans, boldscope, tmp_path
):
    scan, path = raw_scans["siemens"], tmp_path / "turned.nii"
    image = nib.Nifti1Image(scan.stored[..., :40], np.diag([-1, -1, 1, 1]) @ scan.affine)
    image.header.set_zooms((*scan.voxel_mm, 2))
    image.to_filename(path)

    result, codes = classified(boldscope, path)

    assert result["status"] == "abstained" and "Registration failed" in result["reason"]
    assert "registration_failed" in codes


@pytest.mark.parametrize(
    ("movement", "fault"),
    [
        ([0, 0, 0, 0, 0, 0], ""),
        ([0, 20, 0, 0, 0, 0], "overlap"),
        ([0, 0, 0, 0.2, 0, 0], "small shift or turn"),
        ([0, 0, 0, 0, 0, 0], "phantom"),
    ],
)
def test_a_misfit_is_told_from_a_fit(short_mni_image, movement, fault):
    image = Image(short_mni_image.get_fdata()[..., 0], short_mni_image.affine)
    brain = image.with_voxels(brain_mask(image.voxels, image.voxel_mm))
    if fault == "phantom":
        image = image.with_voxels(np.random.default_rng(0).normal(100, 2, image.voxels.shape))
    matrix = rigid_matrix(np.array(movement, float), np.array([0, -20, 10]))

    _, problem = check_registration(image, brain, Warp(matrix), Fit())

    assert fault in problem and bool(problem) == bool(fault)
