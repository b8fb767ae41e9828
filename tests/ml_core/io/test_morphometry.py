import csv
import shutil

import pytest

from ml_core.findings import ChoiceNeeded, InputError
from ml_core.io.morphometry.reader import is_morphometry_column, read_morphometry

ASEG = """\
# subjectname bert
# Measure lhCorticalWhiteMatter, lhCorticalWhiteMatterVol, Left white matter, 222201.5, mm^3
# Measure {head}, Intracranial Volume, 1500000.25, mm^3
# NRows 2
# ColHeaders  Index SegId NVoxels Volume_mm3 StructName
  1  10  7441  7180.7  {thalamus}
  2  17  3654  3709.7  Left-Hippocampus
"""
FS5 = ASEG.format(head="IntraCranialVol, ICV", thalamus="Left-Thalamus-Proper")
FS8 = ASEG.format(head="EstimatedTotalIntraCranialVol, eTIV", thalamus="Left-Thalamus")
APARC = """\
# subjectname {subject}
# ColHeaders StructName NumVert SurfArea GrayVol ThickAvg ThickStd
entorhinal 600 410 1900 3.31 0.8
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def codes(morphometry):
    return [finding.code for finding in morphometry.findings]


@pytest.mark.parametrize(
    ("name", "text"), [("aseg.stats", FS5), ("aseg.stats", FS8), ("aseg+DKT.stats", FS8)]
)
def test_every_version_gives_the_same_measures(tmp_path, name, text):
    file = write(tmp_path / "bert" / "stats" / name, text)
    for path in (file, file.parent, file.parent.parent):
        assert read_morphometry(path).measures == {
            "left-thalamus": 7180.7,
            "left-hippocampus": 3709.7,
            "left-cerebral-white-matter": 222201.5,
            "etiv": 1500000.25,
        }


def test_stats_agree_with_freesurfers_own_tables(shared_data):
    folder = shared_data / "dementia" / "freesurfer"
    from_stats = read_morphometry(folder / "aomic-sub-0001_fs6").measures
    for table in (folder / "tables" / "aomic").glob("data-*.tsv"):
        from_table = read_morphometry(table, row="sub-0001").measures
        assert len(from_table) > 34
        assert from_table == pytest.approx({name: from_stats[name] for name in from_table})


def test_any_file_of_a_stats_folder_opens_the_person(freesurfer_subject):
    whole = read_morphometry(freesurfer_subject)
    assert whole.measures["right-hippocampus"] == 3820.1
    for name in ("lh.aparc.stats", "wmparc.stats", "brainvol.stats"):
        assert read_morphometry(freesurfer_subject / "stats" / name).measures == whole.measures


def test_cortical_files_of_another_person_are_left_out(tmp_path):
    aseg = write(tmp_path / "aseg.stats", FS8)
    write(tmp_path / "lh.aparc.DKTatlas.mapped.stats", APARC.format(subject="bert"))
    write(tmp_path / "rh.aparc.stats", APARC.format(subject="ernie"))
    found = read_morphometry(aseg)
    assert found.measures["lh_entorhinal_thickness"] == 3.31
    assert "rh_entorhinal_thickness" not in found.measures
    assert codes(found) == ["morphometry_dkt", "morphometry_mixed_people"]
    with pytest.raises(InputError, match="no subcortical volumes"):
        read_morphometry(tmp_path / "rh.aparc.stats")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (FS8.rsplit("  2  17", 1)[0], "cut short"),
        (FS8[:-22], "cut short"),
        (FS8.replace("3709.7", "37x9.7"), "damaged"),
        ("some notes\n", "no subcortical volumes"),
    ],
)
def test_a_damaged_stats_file_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_morphometry(write(tmp_path / "aseg.stats", text))


def test_a_folder_of_subjects_needs_a_name(tmp_path, freesurfer_subject):
    write(tmp_path / "bert" / "stats" / "aseg.stats", FS8)
    shutil.copytree(freesurfer_subject, tmp_path / "sub-01", copy_function=shutil.copyfile)
    with pytest.raises(ChoiceNeeded) as asked:
        read_morphometry(tmp_path)
    assert asked.value.choices == ("bert", "sub-01")
    assert read_morphometry(tmp_path, subject_name="01").measures["left-hippocampus"] == 3709.7


def test_the_oasis_layouts(shared_data):
    folder = shared_data / "dementia" / "oasis1"
    with (folder / "oasis1_joined.csv").open() as file:
        row = next(row for row in csv.DictReader(file) if row["subject"] == "OAS1_0003")
    joined = read_morphometry(folder / "oasis1_joined.csv", row="OAS1_0003")
    assert (joined.age, joined.sex) == (float(row["age"]), row["sex"])
    assert joined.measures["etiv"] == float(row["fs_global_ICV"])
    assert joined.measures["left-thalamus"] == float(row["fs_vol_Left-Thalamus-Proper"])
    published = read_morphometry(folder / "oasis_cross-sectional.csv", row="OAS1_0003_MR1")
    assert published.measures["nwbv"] == joined.measures["nwbv"] == float(row["oasis_nwbv"])


ADNI = """\
RID,PTID,VISCODE,AGE,Years_bl,PTGENDER,OVERALLQC,ST29SV,ST88SV_UCSFFSX_11_02_15,ST130TA,ST10CV,ICV_bl
2,011_S_0002,bl,74.3,0,Male,Pass,3500,3600,2.9,1600000,1
2,011_S_0002,m12,74.3,1.0,Male,Fail,3400,-4,2.8,1600000,1
3,011_S_0003,bl,81.3,0,Female,Pass,2500,2600,2.7,1400000,1
"""


def test_adnis_layout(tmp_path):
    table = write(tmp_path / "adni.csv", ADNI)
    assert read_morphometry(table, subject_name="011_s_0003").measures == {
        "left-hippocampus": 2500,
        "right-hippocampus": 2600,
        "rh_insula_thickness": 2.7,
        "etiv": 1400000,
    }
    later = read_morphometry(table, row="011_S_0002 m12")
    assert (later.age, later.sex) == (75.3, "M")
    assert "right-hippocampus" not in later.measures
    assert "morphometry_failed_qc" in codes(later)


@pytest.mark.parametrize(
    ("name", "choices"), [(None, 3), ("011_S_0002", 2), ("011_S_000", 3), ("3", 3)]
)
def test_no_row_is_taken_on_a_guess(tmp_path, name, choices):
    with pytest.raises(ChoiceNeeded) as asked:
        read_morphometry(write(tmp_path / "adni.csv", ADNI), subject_name=name)
    assert (asked.value.field, len(asked.value.choices)) == ("row", choices)


def test_leading_zeros_and_repeats_tell_rows_apart(tmp_path):
    table = write(tmp_path / "t.csv", "id,nWBV\n01,0.71\n001,0.72\n7,0.73\n7,0.74\n")
    assert read_morphometry(table, subject_name="sub-001").measures == {"nwbv": 0.72}
    assert read_morphometry(table, row="7 (row 4)").measures == {"nwbv": 0.74}


def test_a_table_as_a_european_spreadsheet_saves_it(tmp_path):
    text = "\ufeffClinic\n\nID;Age;Sex;left.hippocampus;ETIV\nA;71,5;female;3.500,5;1500000\n"
    found = read_morphometry(write(tmp_path / "t.csv", text), subject_name="B")
    assert (found.age, found.sex) == (71.5, "F")
    assert found.measures == {"left-hippocampus": 3500.5, "etiv": 1500000}
    assert codes(found) == ["morphometry_other_name"]


def test_two_columns_that_disagree_give_a_finding(tmp_path):
    found = read_morphometry(write(tmp_path / "t.csv", "id,eTIV,ICV\na,1500000,1400000\n"))
    assert (found.measures, codes(found)) == ({"etiv": 1500000}, ["morphometry_conflict"])


def test_clinical_columns_are_not_measures():
    assert not any(map(is_morphometry_column, ["age", "MMSE", "Hippocampus_bl", "site", "ASF"]))
    assert all(map(is_morphometry_column, ["st29sv", "X3rd.Ventricle", "lh_insula_area"]))


def test_age_and_sex_are_not_taken_from_a_row_that_names_two_people(tmp_path):
    text = "Subject,nWBV,ID,Age\nOAS1_0001,0.7,OAS1_0002_MR1,80\nOAS1_0002,0.8,OAS1_0002_MR1,30\n"
    table = write(tmp_path / "t.csv", text)
    crossed = read_morphometry(table, row="OAS1_0001")
    assert (crossed.age, codes(crossed)[-1]) == (None, "morphometry_two_people")
    assert read_morphometry(table, row="OAS1_0002").age == 30


def test_a_table_that_changed_is_read_again(tmp_path):
    for value in (0.7, 0.81):
        table = write(tmp_path / "t.csv", f"id,nWBV\na,{value}\n")
        assert read_morphometry(table).measures == {"nwbv": value}


@pytest.mark.parametrize(
    "heading",
    ["Fs Vol Left Hippocampus", "Left Hippocampus (mm³)", "St29sv Ucsffsx", "hippocampus_left_mm3"],
)
def test_headings_as_people_retype_them(tmp_path, heading):
    table = write(tmp_path / "t.csv", f"id,{heading}\nZoe\u0308,3500\nb,3600\n")
    assert read_morphometry(table, subject_name="zoë").measures == {"left-hippocampus": 3500}
