"""The whole pipeline on real runs. Each registration costs about twenty seconds."""

import json
import shutil
import tempfile

import nibabel as nib
import numpy as np
import pytest
from scipy import stats

from ml_core.io.images.scan import read_scan
from ml_core.preprocess.derivatives import find_derivatives
from ml_core.preprocess.images import Image
from ml_core.preprocess.motion import rigid_matrix
from ml_core.preprocess.pipeline import preprocess
from ml_core.preprocess.registration_check import (
    LEAST_LIKENESS,
    fold_similarity,
    registration_problem,
)
from ml_core.preprocess.settings import Settings
from ml_core.quality.masks import brain_mask
from ml_core.regions import AAL
from ml_core.signals.regional import regional_means
from ml_core.signals.space import judge_space
from ml_core.signals.template import template, tissue_maps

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


@pytest.mark.parametrize("with_t1", [False, True])
def test_the_philips_run_agrees_with_ants_and_shows_its_task(
    raw_runs, raw_scans, mni_run, with_t1, boldscope
):
    source = raw_runs["philips"]
    t1 = source.with_name("sub-02_T1w.nii.gz") if with_t1 else None

    made = preprocess(raw_scans["philips"], source, t1, Settings(), None)

    assert not made.registration_problem and (made.t1 is not None) == with_t1
    scan = read_scan(made.bold)
    assert (scan.stored.shape, scan.tr, judge_space(scan)) == ((61, 73, 61, 151), 2, "mni")
    ours, theirs = regional_means(scan).values, regional_means(read_scan(mni_run)).values[5:]
    assert np.nanmedian(stats.pearsonr(ours, theirs).statistic) >= 0.85
    task = expected_response(next(source.parent.glob("*events.tsv")), 156, 2.0)[5:]
    for name in VISUAL_REGIONS:
        assert np.corrcoef(ours[:, AAL.names.index(name)], task)[0, 1] >= 0.55, name
    for step in made.steps:
        before, after = nib.load(step.before), nib.load(step.after)
        np.testing.assert_array_equal(before.affine, after.affine)
        assert np.abs(before.get_fdata() - after.get_fdata()).max() > 0
    if with_t1:
        assert classified(boldscope, source)[0]["status"] == "ok"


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

    for file in (*first.files, first.record):
        assert file.read_bytes() == (odd / "out" / file.name).read_bytes(), file.name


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
    points = Image(template().volume(0), matrix @ template().affine).points()

    problem = registration_problem(image, brain, points, matrix)

    assert fault in problem and bool(problem) == bool(fault)


def test_likeness_ignores_contrast_but_not_a_misfit():
    t1, inside = Image.of(template()), tissue_maps()[1] > 0.5

    assert fold_similarity(t1, t1.with_voxels(300 - t1.voxels), inside) > 0.99
    assert (
        fold_similarity(t1, t1.with_voxels(np.roll(t1.voxels, 5, axis=1)), inside) < LEAST_LIKENESS
    )
