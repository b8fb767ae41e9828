"""Visits' dates, ages and scanners, in BIDS datasets and in tables."""

import json
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest

from app.wording import ordinal_percentile
from ml_core.anatomy import summary
from ml_core.findings import Topic
from ml_core.io.companions.bids import t1s_for
from ml_core.workflow.anatomy import measure_volumes
from ml_core.workflow.classifying import classify
from ml_core.workflow.demo import typical_morphometry
from ml_core.workflow.opening import open_subject

USUAL = typical_morphometry(70, np.random.default_rng(0)).measures
DATES = "session_id\tacq_time\nses-b\t2016-03-01T10:00:00\nses-a\t2024-03-01T10:00:00\n"
HEADING = "subject,age,sex,eTIV,Left-Hippocampus,Right-Hippocampus"


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def image(path, volumes=1):
    voxels = np.random.default_rng(0).integers(1, 99, (8, 8, 8, volumes), np.int16)
    nib.Nifti1Image(voxels, np.eye(4)).to_filename(write(path))
    return path


def freesurfer(folder, hippocampus=1.0):
    rows = (f"{v * (hippocampus if 'hippo' in k else 1)} {k}" for k, v in USUAL.items())
    write(folder / "stats/aseg.stats", "# ColHeaders Volume_mm3 StructName\n" + "\n".join(rows))
    return folder


def t1_of(root, session):
    return root / f"sub-01/ses-{session}/anat/sub-01_ses-{session}_T1w.nii"


def run_of(root, session):
    return image(root / f"sub-01/ses-{session}/func/sub-01_ses-{session}_task-rest_bold.nii", 5)


@pytest.fixture
def root(tmp_path):
    """Session b is eight years before session a, and the person is listed at 70."""
    write(tmp_path / "participants.tsv", "participant_id\tage\tsex\nsub-01\t70\tF\n")
    write(tmp_path / "sub-01/sub-01_sessions.tsv", DATES)
    for session in "ab":
        image(t1_of(tmp_path, session))
    return tmp_path


def with_loss(root):
    for session, share in (("b", 1), ("a", 0.85)):
        freesurfer(root / f"derivatives/freesurfer/sub-01_ses-{session}", share)


def codes(subject):
    return {each.code for each in summary.doubts(subject.findings, subject.anatomy)}


@pytest.mark.parametrize("table", ["sessions", "scans"])
@pytest.mark.parametrize(("opened", "age"), [("a", 78), ("b", 70)])
def test_sessions_are_ordered_and_aged_by_their_dates(root, table, opened, age):
    with_loss(root)
    if table == "scans":
        (root / "sub-01/sub-01_sessions.tsv").unlink()
        for row in DATES.splitlines()[1:]:
            write(
                root / f"sub-01/{row[:5]}/sub-01_{row[:5]}_scans.tsv", f"filename\tacq_time\n{row}"
            )
    subject = measure_volumes(open_subject(t1_of(root, opened)))
    assert subject.age == age and codes(subject) == set()
    visits = subject.anatomy.visits
    assert [(each.title, round(each.age)) for each in visits] == [
        ("2016-03-01", 70),
        ("2024-03-01", 78),
    ]
    change = subject.anatomy.volumes["hippocampus"].change
    assert change.per_year == pytest.approx(0.85 ** (1 / 8) - 1, abs=1e-4)
    assert "2 visits" in repr(subject.anatomy) and len(repr(subject.anatomy)) < 400


def test_sessions_in_no_known_order_give_no_change(root):
    with_loss(root)
    (root / "sub-01/sub-01_sessions.tsv").unlink()
    subject = measure_volumes(open_subject(t1_of(root, "a")))
    assert not summary.has_change(subject.anatomy) and codes(subject) == {"visit_undated"}


def test_unclear_dates_cast_doubt_on_the_listed_age(root):
    with_loss(root)
    write(root / "sub-01/sub-01_sessions.tsv", "session_id\tacq_time\nses-a\t01/02/2024\n")
    subject = open_subject(t1_of(root, "a"))
    [doubt] = [each for each in subject.findings if each.bears_on == (Topic.AGE,)]
    assert subject.age == 70 and "2024-12-31" in doubt.message


def test_a_year_of_two_digits_is_not_taken_for_the_day(root):
    with_loss(root)
    write(
        root / "sub-01/sub-01_sessions.tsv",
        "session_id\tacq_time\nses-a\t24/03/01\nses-b\t16/03/15\n",
    )
    subject = measure_volumes(open_subject(t1_of(root, "a")))
    assert not summary.has_change(subject.anatomy) and "visit_undated" in codes(subject)


def test_an_average_of_the_visits_does_not_stand_in_for_a_visits_own_t1(root):
    fmriprep = root / "derivatives/fmriprep"
    average = freesurfer(fmriprep / "sourcedata/freesurfer/sub-01")
    image(fmriprep / "sub-01/anat/sub-01_desc-preproc_T1w.nii")
    assert open_subject(t1_of(root, "a")).morphometry is None
    assert t1s_for(run_of(fmriprep, "a")) == [t1_of(root, "a")]
    subject = open_subject(average)
    assert "anatomy_other_visit" in codes(subject)
    assert subject.anatomy.volumes["hippocampus"].percentile is None


@pytest.mark.parametrize("name", ["sub-01_ses-b.long.sub-01", "sub-01"])
@pytest.mark.parametrize("listed", [DATES, "session_id\tage\nses-b\t70\nses-a\t78\n"])
def test_anatomy_from_another_visit_is_judged_at_the_age_then(root, name, listed):
    write(root / "sub-01/sub-01_sessions.tsv", listed)
    t1_of(root, "a").unlink()
    folder = freesurfer(root / "derivatives/freesurfer" / name)
    subject, then = open_subject(run_of(root, "a"), tr=2), open_subject(folder, age=70, sex="F")
    assert (subject.age, subject.anatomy_age) == (78, pytest.approx(70, abs=0.01))
    [result], [expected] = classify(subject, "severity"), classify(then, "severity")
    assert result.probabilities == pytest.approx(expected.probabilities, abs=1e-3)
    [doubt] = [each for each in result.findings if each.code == "anatomy_other_visit"]
    assert doubt.bears_on == (Topic.ANATOMY,)


@pytest.mark.parametrize(
    ("other", "named"),
    [(("GE MEDICAL SYSTEMS", 3), "GE"), (("Siemens", 1.5), "1.5 T"), (("SIEMENS", 2.89), None)],
)
def test_another_scanner_is_named_beside_the_trend(root, other, named):
    with_loss(root)
    for session, (make, tesla) in (("a", ("Siemens", 3)), ("b", other)):
        tags = {"Manufacturer": make, "MagneticFieldStrength": tesla}
        write(t1_of(root, session).with_suffix(".json"), json.dumps(tags))
    anatomy = measure_volumes(open_subject(t1_of(root, "a"))).anatomy
    assert [named in each.message for each in anatomy.findings] == ([True] if named else [])
    assert summary.has_change(anatomy)


def two_rows(folder, columns, first, second, ages=(70, 72), ids="aa"):
    rows = zip(ids, ages, (3900, 3400), (first, second), strict=True)
    text = "".join(f"\n{id},{age},F,1499000,{mm3},{mm3},{more}" for id, age, mm3, more in rows)
    table = write(folder / "visits.csv", f"{HEADING},{columns}{text}")
    return open_subject(table, row=f"{ids[1]} {second.split(',')[0]}")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("1,20/01/15", "2,22/03/10"),
        ("bl,2020-01-31", "m24,2002-01-31"),
        ("1,2020-01-31", "2,2032-01-31"),
    ],
)
def test_dates_that_contradict_the_ages_give_no_change(tmp_path, first, second):
    subject = two_rows(tmp_path, "visit,date", first, second)
    assert codes(subject) == {"visit_conflict"} and not summary.has_change(subject.anatomy)


def test_a_table_with_the_age_at_baseline_ids_in_either_case_and_two_field_strengths(tmp_path):
    rows = "bl,0,1.5 Tesla MRI", "m24,2,3 Tesla MRI"
    subject = two_rows(tmp_path, "VISCODE,Years_bl,FLDSTRENG", *rows, (70, 70), ("p01", "P01"))
    assert [each.age for each in subject.anatomy.visits] == [70, 72]
    assert codes(subject) == {"visit_other_scanner"}


def test_an_nwbv_column_changes_no_other_percentile(tmp_path):
    plain, more = (
        open_subject(write(tmp_path / name, f"{HEADING}{column}\na,74,F,1499000,3050,3100{cell}"))
        for name, column, cell in (("a.csv", "", ""), ("b.csv", ",nWBV", ",0.73"))
    )
    first, second = (each.anatomy.volumes["hippocampus"].percentile for each in (plain, more))
    assert first == second


def test_a_percentile_has_one_wording():
    assert (summary.whole_percentile(4.7), ordinal_percentile(4.7)) == ("4", "4th")


def test_a_rejected_structure_leaves_the_table_and_the_grade(tmp_path):
    folder = freesurfer(tmp_path / "bert")
    sound = open_subject(folder, age=70, rejected="amygdala")
    wrong = {k: v / 3 if "amygdala" in k else v for k, v in sound.morphometry.measures.items()}
    mislabelled = replace(sound, morphometry=replace(sound.morphometry, measures=wrong))
    assert "amygdala" not in sound.anatomy.volumes and codes(sound) == {"structures_rejected"}
    [first], [second] = (classify(each, "severity") for each in (sound, mislabelled))
    assert first.status == "ok" and first.probabilities == second.probabilities
    subject = open_subject(folder, age=70, rejected=["hippocampus"])
    assert not {"hippocampus", "hippocampal_occupancy"} & set(subject.anatomy.volumes)
    assert "rejected" in classify(subject, "severity")[0].reason
