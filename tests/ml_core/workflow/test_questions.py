"""What forbids an answer until the user settles it."""

import numpy as np
import pytest

from ml_core import Identity, classify, open_questions, open_subject
from ml_core.findings import Level, Topic
from ml_core.regions import AAL
from tests.ml_core.io.samples import AFFINE, codes, image, save, voxels, write

STEM = "sub-01_task-rest"
MOTION = "trans_x\ttrans_y\ttrans_z\trot_x\trot_y\trot_z\n"
STILL = "0\t0\t0\t0\t0\t0\n"
MEASURES = "subject,age,sex,mmse,Left-Hippocampus,eTIV\n{},78,F,24,3000,1400000\n"


@pytest.fixture
def run(tmp_path):
    return save(tmp_path / f"{STEM}_bold.nii")


@pytest.fixture
def series(tmp_path, planted_cohort):
    np.save(path := tmp_path / f"{STEM}_timeseries.npy", np.load(planted_cohort.with_name("0.npy")))
    return path


def forbidden(subject):
    """Apart from the quality checks, which such tiny runs fail."""
    errors = {each for each in subject.findings if each.level is Level.ERROR}
    return {topic for each in errors - set(subject.quality.reasons) for topic in each.bears_on}


def answered(subject, option):
    [question] = open_questions(subject)
    [answer] = [each for each in question.answers if each.option == option]
    settled = open_subject(answer.inputs)
    assert not forbidden(settled) and not open_questions(settled)
    return settled


@pytest.mark.parametrize("content", [MOTION + STILL * 3, "", "trans_x\trot_x\n" + "0\t0\n" * 4])
def test_confounds_that_were_found_and_cannot_be_used(run, content):
    write(run.with_name(f"{STEM}_desc-confounds_timeseries.tsv"), content)
    subject = open_subject(run)
    assert forbidden(subject) == {Topic.RUN}
    assert forbidden(open_subject(subject.inputs, tr=3)) == {Topic.RUN}
    assert answered(subject, "--without confounds").confounds is None
    assert not forbidden(open_subject(run, mean_fd=0.1))


def test_the_command_abstains_and_names_the_option(series, boldscope):
    write(series.with_name("participants.tsv"), "participant_id\tage\nsub-01\ttoddler\n")
    command = ("classify", series, "--tr", 2, "--model", "connectome")
    printed = boldscope(*command).out
    assert "abstained" in printed and "--without participants" in printed
    assert "abstained" not in boldscope(*command, "--without", "participants").out


def test_a_list_of_participants_that_cannot_be_read(run):
    write(run.with_name("participants.tsv"), "name\tage\nsub-01\t3\n")
    subject = open_subject(run)
    assert forbidden(subject) == {Topic.AGE}
    assert answered(subject, "--without participants").age is None
    assert not forbidden(open_subject(run, age=3))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_three_year_old_in_excels_encodings_gets_no_answer(series, encoding):
    text = "participant_id\tage\tsite\r\nsub-01\t3\tZürich\r\n"
    series.with_name("participants.tsv").write_bytes(text.encode(encoding))
    subject = open_subject(series, tr=2)
    assert subject.age == 3
    assert classify(subject, ["connectome"])[0].status == "abstained"


@pytest.mark.parametrize("name", ["sub-02_T1w.nii", "sub-02/anat/t1.nii", "msub-010_T1w.nii"])
def test_another_persons_t1(run, name):
    t1 = save(run.parent / name, voxels((5, 6, 7)))
    subject = open_subject(run, t1=t1)
    assert (subject.inputs.t1, forbidden(subject)) == (None, {Topic.ANATOMY})
    assert answered(subject, "--same-person").inputs.t1 == t1
    assert answered(subject, "--without t1").inputs.t1 is None


def test_another_persons_confounds(run):
    path = write(run.with_name("sub-02_desc-confounds_timeseries.tsv"), MOTION + STILL * 4)
    subject = open_subject(run, confounds=path)
    assert (subject.confounds, forbidden(subject)) == (None, {Topic.RUN})
    assert answered(subject, "--same-person").confounds.motion.shape == (4, 6)


@pytest.mark.parametrize("person", ["sub-02", "2", "sub-02_ses-a"])
def test_another_persons_row_gives_no_age(run, person):
    table = write(run.with_name("volumes.csv"), MEASURES.format(person))
    subject = open_subject(run, morphometry=table)
    assert (subject.age, subject.sex, subject.morphometry) == (None, None, None)
    assert forbidden(subject) == {Topic.ANATOMY}
    assert answered(subject, "--same-person").age == 78


@pytest.mark.parametrize(
    ("listed", "is_joined"), [("9\tF", False), ("76\tM", False), ("70\tF", True)]
)
def test_a_row_that_contradicts_the_runs_records(run, listed, is_joined):
    write(run.with_name("participants.tsv"), f"participant_id\tage\tsex\nsub-01\t{listed}\n")
    table = write(run.with_name("volumes.csv"), MEASURES.format("OAS1_0001"))
    subject = open_subject(run, morphometry=table)
    assert (subject.morphometry is not None, subject.age) == (is_joined, int(listed[:-2]))


def test_one_answer_does_not_decide_another(run):
    t1 = save(run.with_name("sub-02_T1w.nii"), voxels((5, 6, 7)))
    confounds = write(run.with_name("sub-03_motion.tsv"), MOTION + STILL * 4)
    first, _ = open_questions(open_subject(run, t1=t1, confounds=confounds))
    [remaining] = open_questions(open_subject(first.answers[1].inputs))
    assert remaining.finding.code == "t1_other_person"


def test_a_cohorts_row_that_points_at_another_persons_file(run):
    subject = open_subject(run, name="sub-02", age=78)
    assert forbidden(subject) == {Topic.AGE}
    assert answered(subject, "--without participants").age is None
    assert answered(subject, "--same-person").age == 78
    assert "participants_other_person" not in codes(open_subject(run, name="sub-01 (2)", age=78))


def test_perfusion_is_viewable_and_named(tmp_path):
    subject = open_subject(save(tmp_path / "sub-01_asl.nii"))
    assert (subject.modality, subject.volume_count) == ("perfusion", 4)
    assert (subject.needs_preprocessing, forbidden(subject)) == (False, {Topic.RUN})
    assert "perfusion scan" in open_questions(subject)[0].finding.message
    assert answered(subject, "--modality bold").modality == "bold"


def test_forms_that_mirror_each_other(tmp_path):
    stored, mirrored = image(), np.diag([-1, 1, 1, 1]) @ AFFINE
    stored.set_qform(mirrored, code=1)
    stored.to_filename(path := tmp_path / "run.nii")
    subject = open_subject(path)
    assert Topic.RUN in forbidden(subject)
    np.testing.assert_array_equal(answered(subject, "--sides recorded").scan.stored, voxels())
    for turned in (answered(subject, "--sides mirrored"), open_subject(path, first_side="right")):
        np.testing.assert_array_equal(turned.scan.stored, voxels()[::-1])
        assert turned.scan.affine[0, 3] == -3


def test_the_user_can_exchange_the_sides(run, series):
    scan = open_subject(run, sides="mirrored").scan
    np.testing.assert_array_equal(scan.stored, voxels()[::-1])
    np.testing.assert_array_equal(scan.affine, AFFINE)
    values = open_subject(series, tr=2, sides="mirrored").raw_series.values
    left, right, middle = map(AAL.names.index, ("Insula_L", "Insula_R", "Vermis_3"))
    np.testing.assert_array_equal(values[:, [left, middle]], np.load(series)[:, [right, middle]])


def test_the_identity_is_the_users_then_the_files_then_the_label(run):
    assert open_subject(run).identity == Identity(id="sub-01")
    write(run.with_suffix(".json"), {"PatientName": "Test^Person", "PatientID": "4471"})
    subject = open_subject(run, identity=Identity(id="typed"))
    assert subject.identity == Identity("TEST, Person", "typed")
    assert not any(word in repr(subject) for word in ("Person", "4471", "typed"))
