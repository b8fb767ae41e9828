"""Finding and reading field maps, on images that are too small to be fitted."""

import json
from itertools import permutations, product

import nibabel as nib
import numpy as np
import pytest

from ml_core.cohort.fingerprint import fingerprint
from ml_core.findings import InputError, NoneChosen
from ml_core.io.fieldmaps.reader import Kind, read_fieldmap
from ml_core.io.fieldmaps.readout import shift_per_hertz
from ml_core.io.fieldmaps.search import fieldmaps_for
from ml_core.io.images.scan import read_scan
from ml_core.values import Inputs
from ml_core.workflow.opening import open_subject
from ml_core.workflow.questions import open_questions
from tests.ml_core.io.samples import AFFINE, image, save, voxels, write

SHAPE = (5, 6, 7)
RADIANS = np.linspace(-np.pi, np.pi, 210).reshape(SHAPE) * 0.9999
EPI = {"PhaseEncodingDirection": "j-", "TotalReadoutTime": 0.05}
OPPOSITE = EPI | {"PhaseEncodingDirection": "j"}
ECHOES = {"EchoTime1": 0.005, "EchoTime2": 0.0075}
RUN = "sub-1/func/sub-1_task-rest_bold"


def put(root, name, sidecar=None, values=None):
    if sidecar is not None:
        write(root / f"{name}.json", sidecar)
    shape = (*SHAPE, 4) if name.endswith("bold") else SHAPE
    return save(root / f"{name}.nii", voxels(shape) if values is None else values.astype("f4"))


def put_phasediff(root, start="sub-1/fmap/sub-1", **sidecar):
    put(root, f"{start}_magnitude1")
    return put(root, f"{start}_phasediff", ECHOES | sidecar, RADIANS)


def test_the_direction_is_the_same_in_every_axis_order(tmp_path):
    affine = AFFINE.copy()
    affine[:3, :3] = nib.eulerangles.euler2mat(0.1, -0.2, 0.3) @ AFFINE[:3, :3]
    for order, signs in product(permutations(range(3)), product((1, -1), repeat=3)):
        image(affine=affine).as_reoriented(np.c_[order, signs]).to_filename(tmp_path / "a.nii")
        direction = "ijk"[order[1]] + ("-" if signs[1] > 0 else "")
        write(tmp_path / "a.json", EPI | {"PhaseEncodingDirection": direction})
        shift = shift_per_hertz(read_scan(tmp_path / "a.nii"), "the run")
        np.testing.assert_allclose(shift, -0.05 * affine[:3, 1], atol=1e-6)


@pytest.mark.parametrize(
    "sidecar",
    [
        {"PhaseEncodingDirection": "y-", "TotalReadoutTime": "0.05"},
        {"PhaseEncodingDirection": "-J", "TotalReadoutTime": 50},
        {"PhaseEncodingDirection": "j-", "EffectiveEchoSpacing": 0.01},
        {"PhaseEncodingDirection": "j-", "EstimatedTotalReadoutTime": 0.05},
    ],
)
def test_the_readout_as_other_programs_write_it(tmp_path, sidecar):
    shift = shift_per_hertz(read_scan(put(tmp_path, RUN, sidecar)), "the run")
    np.testing.assert_allclose(shift, [0, -0.15, 0])


@pytest.mark.parametrize(
    "stored",
    [
        RADIANS,
        RADIANS / np.pi * 4096,
        RADIANS * 1000,
        np.degrees(RADIANS),
        (RADIANS / np.pi + 1) * 2047.5,
    ],
    ids=["radians", "siemens", "milliradians", "degrees", "unsigned"],
)
def test_phase_in_any_range_becomes_radians(tmp_path, stored):
    put_phasediff(tmp_path)
    path = put(tmp_path, "sub-1/fmap/sub-1_phasediff", values=stored)
    found = read_fieldmap(path, read_scan(put(tmp_path, RUN, EPI)))
    np.testing.assert_allclose(
        np.exp(1j * found.images[0].volume(0)), np.exp(1j * RADIANS), atol=0.01
    )
    assert found.echo_gap == pytest.approx(0.0025)


def test_two_phases_are_subtracted_in_the_order_of_their_times(tmp_path):
    put(tmp_path, "sub-1/fmap/sub-1_phase1", {"EchoTime": 7.5}, RADIANS / 2)
    put(tmp_path, "sub-1/fmap/sub-1_phase2", {"EchoTime": 5}, RADIANS / 4)
    run = read_scan(put(tmp_path, RUN, EPI))
    found = read_fieldmap(put(tmp_path, "sub-1/fmap/sub-1_magnitude1"), run)
    assert (found.kind, found.echo_gap) == (Kind.TWO_PHASES, pytest.approx(0.0025))
    np.testing.assert_allclose(found.images[0].volume(0), RADIANS / 4, atol=1e-5)


@pytest.mark.parametrize(
    ("units", "factor"), [("Hz", 1), ("rad/s", 2 * np.pi), ("T", 1 / 42.577e6)]
)
def test_a_map_in_any_unit_becomes_hertz(tmp_path, units, factor):
    path = put(tmp_path, "b0", {"Units": units}, 30 * RADIANS * factor)
    found = read_fieldmap(path, read_scan(put(tmp_path, RUN, EPI)))
    np.testing.assert_allclose(found.images[0].volume(0), 30 * RADIANS, rtol=1e-4)


def test_the_names_that_dcm2niix_gives(tmp_path):
    run = read_scan(put(tmp_path, "rest_4_bold", EPI))
    first = put(tmp_path, "gre_field_mapping_5_e1", {"EchoTime": 0.005})
    put(tmp_path, "gre_field_mapping_5_e2", {"EchoTime": 0.0075})
    phase = put(tmp_path, "gre_field_mapping_6_e2_ph", {"EchoTime": 0.0075}, RADIANS)
    found = read_fieldmap(phase, run)
    assert (found.kind, found.magnitude.files) == (Kind.PHASE_DIFFERENCE, (first,))
    assert found.echo_gap == pytest.approx(0.0025)

    backward = put(tmp_path, "SpinEcho_PA_8", OPPOSITE)
    assert read_fieldmap(backward, run).kind is Kind.OPPOSITE
    forward = put(tmp_path, "SpinEcho_AP_7", EPI)
    assert read_fieldmap(forward, run).files == (forward, backward)


def test_the_identifier_comes_first_then_intended_for_then_the_only_one(tmp_path):
    run = put(tmp_path, RUN, EPI)
    assert fieldmaps_for(run) == []
    other_way = put(tmp_path, "sub-1/func/sub-1_task-rest_dir-PA_bold", OPPOSITE)
    assert fieldmaps_for(run) == [other_way]
    only = put_phasediff(tmp_path, "sub-1/fmap/sub-1_run-1", IntendedFor="func/renamed_bold.nii")
    assert fieldmaps_for(run) == [only]
    put_phasediff(tmp_path, "sub-1/fmap/sub-1_run-2")
    with pytest.raises(NoneChosen, match="has 2"):
        fieldmaps_for(run)
    second = put_phasediff(tmp_path, "sub-1/fmap/sub-1_run-2", IntendedFor=[f"bids::{RUN}.nii.gz"])
    assert fieldmaps_for(run) == [second]
    assert read_fieldmap(second, read_scan(run)).magnitude.name == "sub-1_run-2_magnitude1.nii"
    put(tmp_path, "sub-1/fmap/sub-1_acq-a_dir-AP_epi", EPI | {"B0FieldIdentifier": "pair"})
    named = put(
        tmp_path, "sub-1/fmap/sub-1_acq-b_dir-PA_epi", OPPOSITE | {"B0FieldIdentifier": ["pair"]}
    )
    put(tmp_path, RUN, EPI | {"B0FieldSource": "pair"})
    assert fieldmaps_for(run) == [named]
    assert read_fieldmap(named, read_scan(run)).kind is Kind.PAIR


def test_the_map_of_another_visit_or_of_other_scans_is_not_taken(tmp_path):
    run = put(tmp_path, "sub-1/ses-b/func/sub-1_ses-b_task-rest_bold", EPI)
    put_phasediff(tmp_path, "sub-1/ses-a/fmap/sub-1_ses-a")
    assert fieldmaps_for(run) == []
    put(tmp_path, "sub-1/ses-b/dwi/sub-1_ses-b_dwi")
    put_phasediff(
        tmp_path, "sub-1/ses-b/fmap/sub-1_ses-b", IntendedFor="ses-b/dwi/sub-1_ses-b_dwi.nii"
    )
    assert "intended for other scans" in messages(open_subject(run))


def messages(subject):
    return " ".join(each.message for each in subject.findings if each.level != "info")


def change(path, **fields):
    sidecar = path.with_suffix(".json")
    content = json.loads(sidecar.read_text()) | fields
    write(sidecar, {key: value for key, value in content.items() if value is not None})


FAULTS = {
    "readout time": lambda run, phase: change(run, TotalReadoutTime=None),
    "PhaseEncodingDirection of the run is not": lambda run, _: change(
        run, PhaseEncodingDirection=None
    ),
    "is none of i, j": lambda run, _: change(run, PhaseEncodingDirection="AP"),
    "echo times": lambda _, phase: change(phase, EchoTime2=None),
    "not valid JSON": lambda _, phase: write(phase.with_suffix(".json"), "{"),
    "magnitude image that goes": lambda _, phase: next(phase.parent.glob("*magn*")).unlink(),
    "its phase is missing": lambda _, phase: phase.unlink(),
    "truncated": lambda _, phase: phase.write_bytes(phase.read_bytes()[:500]),
    "B0FieldSource": lambda run, phase: (
        change(run, B0FieldSource="a"),
        change(phase, B0FieldIdentifier="b"),
    ),
    "another patient id": lambda run, phase: (
        change(run, PatientID="1"),
        change(phase, PatientID="2"),
    ),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_map_that_is_found_and_cannot_be_used_says_why(tmp_path, cause):
    run = put(tmp_path, RUN, EPI)
    FAULTS[cause](run, put_phasediff(tmp_path))
    subject = open_subject(run)
    assert "fieldmap" not in subject.sources and cause in messages(subject)
    assert "fieldmap_unused" in [check.id for check in subject.quality.checks]
    assert "field map" not in messages(open_subject(run, without="fieldmap"))


def test_another_persons_map_is_used_only_on_the_users_word(tmp_path):
    run, theirs = put(tmp_path, RUN, EPI), put_phasediff(tmp_path, "sub-2/fmap/sub-2")
    subject = open_subject(run, fieldmap=theirs)
    assert "fieldmap" not in subject.sources and "labelled sub-2" in messages(subject)
    _, same = open_questions(subject)[0].answers
    assert open_subject(same.inputs).sources["fieldmap"].path == theirs


def test_a_given_map_that_cannot_be_used_stops_the_command(tmp_path, boldscope):
    run, alike = put(tmp_path, RUN, EPI), put(tmp_path, "again_epi", EPI)
    done = boldscope("info", run, "--fieldmap", alike)
    assert done.status == 2 and "opposite neither" in done.err
    with pytest.raises(InputError, match="Units"):
        open_subject(run, fieldmap=put(tmp_path, "my_fieldmap"))


def test_a_stored_result_depends_on_every_part_of_the_map(tmp_path):
    inputs = Inputs(put(tmp_path, RUN, EPI))
    seen = {fingerprint(inputs)}
    put_phasediff(tmp_path)
    seen.add(fingerprint(inputs))
    put(tmp_path, "sub-1/fmap/sub-1_magnitude1", values=voxels(SHAPE) + 1)
    assert len({*seen, fingerprint(inputs)}) == 3
