import shutil

import nibabel as nib
import numpy as np
import pytest

from ml_core.findings import InputError
from ml_core.regions import AAL
from ml_core.signals.space import judge_space
from ml_core.values import Inputs
from ml_core.workflow.classifying import classify
from ml_core.workflow.demo import demo_subject
from ml_core.workflow.opening import open_subject
from ml_core.workflow.preparing import prepare


def codes(holder):
    return [finding.code for finding in holder.findings]


@pytest.fixture(scope="module")
def demo():
    return demo_subject()


def test_the_demo_is_a_plausible_run_with_two_jerks(demo):
    network = np.corrcoef(demo.series.values[:, AAL.default_mode].T)
    assert judge_space(demo.scan) == "mni"
    assert list(np.flatnonzero(demo.quality.flags["motion"])) == [52, 118]
    assert network.mean() > np.corrcoef(demo.series.values[:, :90].T).mean() + 0.2


def test_every_answer_for_the_demo_is_marked_synthetic(demo):
    for result in classify(demo, ["connectome", "severity"]):
        assert (result.status, "synthetic" in codes(result)) == ("ok", True)


def test_a_raw_run_is_viewable_but_has_no_atlas_signals(shared_data):
    raw = shared_data / "scans" / "rapidtide_native_preproc" / "sub-RAPIDTIDETEST.nii.gz"
    subject = open_subject(Inputs(raw))
    [result] = classify(subject, ["connectome"])
    assert (subject.space, subject.series, subject.needs_preprocessing) == ("native", None, True)
    assert (result.status, result.probabilities) == ("abstained", {})
    assert "MNI" in result.reason


def test_confounds_of_another_length_are_refused_if_named_and_set_aside_if_found(demo, tmp_path):
    scan, motion = tmp_path / "run.nii", tmp_path / "rp_run.txt"
    nib.Nifti1Image(demo.scan.stored[..., :10], demo.scan.affine).to_filename(scan)
    np.savetxt(motion, demo.confounds.motion[:11])
    with pytest.raises(InputError, match=r"11 rows.*10 volumes"):
        open_subject(Inputs(scan, confounds=motion))
    subject = open_subject(Inputs(scan))
    assert (subject.confounds, subject.inputs.confounds) == (None, None)
    assert "companion_not_used" in codes(subject)


def test_a_task_run_gets_its_answer_with_a_finding(planted_cohort, tmp_path):
    for task, expected in (("rest", False), ("faces", True)):
        path = shutil.copy(planted_cohort.with_name("0.npy"), tmp_path / f"sub-1_task-{task}.npy")
        [result] = classify(open_subject(Inputs(path, tr=2)), ["connectome"])
        assert (result.status, "task_run" in codes(result)) == ("ok", expected)


def test_a_raw_run_that_is_too_short_to_judge_is_not_preprocessed(shared_data):
    subject = open_subject(
        Inputs(shared_data / "formats" / "dicom" / "siemens_mosaic_axint36" / "dicom")
    )
    assert subject.needs_preprocessing
    assert prepare(subject, ["connectome"]) is subject
    assert "2 volumes" in classify(subject, ["connectome"])[0].reason
