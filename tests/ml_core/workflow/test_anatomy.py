import json
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

from ml_core.anatomy import mindsnap, segmentation
from ml_core.anatomy.calibration import shipped_lines
from ml_core.anatomy.structures import HIPPOCAMPUS
from ml_core.files import cache_folder
from ml_core.findings import MachineError
from ml_core.subject import Subject
from ml_core.values import Inputs, Morphometry, Scan
from ml_core.workflow.anatomy import measure_volumes
from ml_core.workflow.classifying import classify
from ml_core.workflow.demo import typical_morphometry
from ml_core.workflow.opening import open_subject
from ml_core.workflow.preparing import prepare
from tests.ml_core.anatomy import phantom


@pytest.fixture(autouse=True)
def network(monkeypatch):
    """The cubes that it was asked to label. Only what the phantom holds is calibrated."""
    asked = []
    monkeypatch.setattr(
        mindsnap, "predict", lambda *given: asked.append(1) or phantom.predict(*given)
    )
    held = ("etiv", "hippocampus", "lateral-ventricle", "inf-lat-vent")
    lines = {name: shipped_lines()[name] for name in held}
    monkeypatch.setattr(segmentation, "shipped_lines", lambda: lines)
    return asked


def t1_subject(name="t1.nii", shape=(40, 40, 40), mm=3, **more):
    scan = Scan(name, np.ones((*shape, 1), np.uint8), np.diag([mm, mm, mm, 1.0]))
    return Subject(name, Inputs(Path(name)), scan, **{"age": 70} | more)


def grade(subject):
    return classify(prepare(subject, "severity"), "severity")[0]


def test_a_t1_gives_volumes_labels_and_a_grade_with_left_on_the_left(boldscope, tmp_path, network):
    image, labels = phantom.brain(left_hippocampus=0.7)
    t1, output = phantom.save(tmp_path / "t1.nii", image, "PSL"), tmp_path / "labels.nii.gz"
    found = json.loads(boldscope("volumes", t1, "--age", 70, "--json", "-o", output).out)
    factor, hippocampus = shipped_lines()["hippocampus"].factor, found["volumes"]["hippocampus"]
    assert hippocampus["left_ml"] == pytest.approx(factor * (labels == 17).sum() / 1000)
    assert hippocampus["right_ml"] == pytest.approx(factor * (labels == 53).sum() / 1000)
    low, high = hippocampus["percentile_interval"]
    assert low < hippocampus["percentile"] < high
    ellipsoid = 4 / 3 * np.pi * 66 * 80 * 57 / 1000
    assert found["head_size_ml"] == pytest.approx(
        ellipsoid * shipped_lines()["etiv"].factor, rel=0.02
    )
    written = nib.load(output)
    assert (written.affine == nib.load(t1).affine).all()
    assert (np.asarray(nib.as_closest_canonical(written).dataobj) == labels).all()

    subject = prepare(open_subject(Inputs(t1, age=70)), "severity")
    assert classify(subject, "severity")[0].status == "ok" and len(network) == 1
    x, y, z = phantom.HIPPOCAMPUS_MM
    assert subject.segmentation.place_of(HIPPOCAMPUS) == pytest.approx((-x, y, z), abs=2)
    [kept] = (file for file in cache_folder().glob("anatomy/*/*") if file.stat().st_size)
    assert set(np.load(kept)) == {"labels", "affine", "measures"}


def test_bids_sessions_are_visits_and_a_cropped_one_is_left_out(tmp_path):
    person = tmp_path / "sub-01"
    first, second = (phantom.brain(left_hippocampus=share)[0] for share in (1, 0.8))
    t1, _, cropped = (
        phantom.save(person / f"ses-{name}" / "anat" / f"sub-01_ses-{name}_T1w.nii", image)
        for name, image in (("a", first), ("b", second), ("c", first[..., :96]))
    )
    (person / "sub-01_sessions.tsv").write_text(
        "session_id\tage\nses-a\t70\nses-b\t72\nses-c\t73\n"
    )
    stranger = phantom.save(tmp_path / "sub-02_T1w.nii", first)
    subject = measure_volumes(open_subject(Inputs(t1, visits=[(stranger, 71)])))
    assert [(each.name, each.age) for each in subject.anatomy.visits] == [
        ("ses-a", 70),
        ("ses-b", 72),
    ]
    change = subject.anatomy.volumes["hippocampus"].change
    assert change.per_year == pytest.approx(0.9**0.5 - 1, abs=0.005) and change.exceeds_error
    cut, other = (each.message for each in subject.findings if each.code == "visit_left_out")
    assert "lies outside" in cut and "another person" in other
    result = grade(open_subject(Inputs(cropped)))
    assert (result.status, result.probabilities) == ("abstained", {})


@pytest.mark.parametrize(
    ("subject", "reason"),
    [
        (t1_subject(), "voxels of 3 mm"),
        (t1_subject("sub-01_space-MNI152NLin2009cAsym_T1w.nii", (60, 60, 60), 2), "warped"),
        (t1_subject(shape=(60, 60, 60), mm=2, age=9), "under 50"),
    ],
)
def test_no_time_is_spent_on_a_t1_that_cannot_be_graded(subject, reason, network):
    result = grade(subject)
    assert result.status == "abstained" and reason in result.reason and not network


def test_a_table_is_still_graded_beside_an_unusable_t1(network):
    assert grade(t1_subject(morphometry=Morphometry("", {"nwbv": 0.7}))).status == "ok"
    whole = t1_subject(morphometry=typical_morphometry(70, np.random.default_rng(0)))
    assert prepare(whole, "severity") is whole


def test_too_little_memory_is_a_failure_and_no_abstention(monkeypatch):
    monkeypatch.setattr(segmentation, "MEMORY_BYTES", 2**60)
    subject = t1_subject(shape=(60, 60, 60), mm=2)
    assert grade(subject).status == "failed"
    with pytest.raises(MachineError):
        measure_volumes(replace(subject))


def test_volumes_of_freesurfer_output_are_the_files_own(boldscope, freesurfer_subject):
    found = json.loads(boldscope("volumes", freesurfer_subject, "--age", 25, "--json").out)
    text = (freesurfer_subject / "stats" / "aseg.stats").read_text()
    left = next(line.split()[3] for line in text.splitlines() if "Left-Hippocampus" in line)
    assert found["volumes"]["hippocampus"]["left_ml"] == float(left) / 1000
    assert 0 < found["volumes"]["lateral_ventricles"]["percentile"] < 100
    assert boldscope("volumes", freesurfer_subject, "-o", "labels.nii.gz").status == 2
