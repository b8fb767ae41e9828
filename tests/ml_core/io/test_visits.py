import pytest

from ml_core.findings import ChoiceNeeded
from ml_core.io.morphometry.reader import read_morphometry
from ml_core.io.morphometry.stats import other_visit_folders

STATS = """# subjectname {name}
# Measure EstimatedTotalIntraCranialVol, eTIV, Estimated Total Intracranial Volume, 1500000, mm^3
# Measure BrainSeg, BrainSegVol, Brain Segmentation Volume, {brain}, mm^3
# ColHeaders Volume_mm3 StructName
4000 Left-Hippocampus
4100 Right-Hippocampus
"""


def freesurfer(subjects, name, brain=1_100_000):
    (subjects / name / "stats").mkdir(parents=True)
    (subjects / name / "stats" / "aseg.stats").write_text(STATS.format(name=name, brain=brain))
    return subjects / name


def table(folder, text, row=None):
    (folder / "t.csv").write_text(text)
    return read_morphometry(folder / "t.csv", row)


def doubts(morphometry):
    return {(each.level, each.code) for each in morphometry.findings if each.level != "info"}


def test_a_longitudinal_folder_is_the_visit_and_its_template_is_none(tmp_path):
    names = "tp1", "tp2", "bert", "tp1.long.bert", "tp2.long.bert", "x.long.ernie"
    _, _, template, first, second, _ = (freesurfer(tmp_path, name) for name in names)
    with pytest.raises(ChoiceNeeded) as choice:
        read_morphometry(tmp_path)
    assert sorted(choice.value.choices) == list(names[3:])
    assert read_morphometry(tmp_path, "tp2").name == second.name
    assert other_visit_folders(first) == [second]
    assert doubts(read_morphometry(template)) == {("error", "morphometry_template")}
    assert doubts(read_morphometry(first, subject_name="bert")) == set()


def test_a_sessions_folder_is_its_persons(tmp_path):
    names = "sub-01_ses-a", "sub-01_ses-b", "sub-010_ses-a"
    first, second, _ = (freesurfer(tmp_path, name) for name in names)
    assert other_visit_folders(first) == [second]
    assert doubts(read_morphometry(first, subject_name="sub-01")) == set()


@pytest.mark.parametrize(("brain", "level"), [(1_550_000, "warning"), (1_800_000, "error")])
def test_a_brain_larger_than_its_head_is_named(tmp_path, brain, level):
    found = read_morphometry(freesurfer(tmp_path, "bert", brain))
    assert doubts(found) == {(level, "morphometry_brain_over_etiv")}


@pytest.mark.parametrize(
    ("row", "code"),
    [("1500,3.9,4.1,Pass", "morphometry_unit"), ("1500,3900,4100,Fail", "morphometry_failed_qc")],
)
def test_a_wrong_unit_or_a_failed_rating_forbids_an_answer(tmp_path, row, code):
    found = table(tmp_path, f"id,eTIV,Left-Hippocampus,Right-Hippocampus,OVERALLQC\na,{row}\n")
    assert doubts(found) == {("error", code)}


@pytest.mark.parametrize("heading", ["subject", ""])
def test_synthsegs_table_is_read_without_its_csf(tmp_path, heading):
    columns = "total intracranial,left inferior lateral ventricle,left ventral DC,csf,brain-stem"
    found = table(tmp_path, f"{heading},{columns}\nsub-01_T1w,1500000.5,600,4000,310000,21000\n")
    assert (found.name, found.program) == ("sub-01_T1w", "synthseg")
    assert found.measures == {
        "etiv": 1500000.5, "left-inf-lat-vent": 600, "left-ventraldc": 4000, "brain-stem": 21000,
    }  # fmt: skip


@pytest.mark.parametrize(
    ("column", "first", "second", "years"),
    [
        ("MR Delay", "0", "730.5", 2),
        ("EXAMDATE", "2020-01-31", "2022-01-31", 2),
        ("Scan date", "31.01.2020", "31.01.2022", 2),
        ("Date", "1/31/20 9:30", "1/31/22 14:00", 2),
        ("Date", "31-Jan-2020", "31-Jan-2022", 2),
        ("Date", "01/02/2020", "03/04/2022", None),
    ],
)
def test_a_persons_other_rows_are_visits(tmp_path, column, first, second, years):
    rows = f"a,1,{first},0.75,28\nb,1,{first},0.7,20\na,2,{second},0.73,26\n"
    found = table(tmp_path, f"id,visit,{column},nWBV,MMSE\n{rows}", "a 1")
    [other] = found.other_visits
    assert (other.visit, other.measures, other.mmse, found.mmse) == ("2", {"nwbv": 0.73}, 26, 28)
    assert other.years == (years and pytest.approx(years, abs=0.01))
    assert doubts(found) == (set() if years else {("warning", "visit_undated")})
