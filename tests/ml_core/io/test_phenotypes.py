"""One set of rules, whichever kind of table holds the person."""

import numpy as np
import pytest

from ml_core.findings import InputError, Level, Topic
from ml_core.io.cohort.table import read_cohort
from ml_core.io.companions.search import find_companions
from ml_core.io.phenotypes import decode_phenotypes
from ml_core.values import Inputs
from tests.ml_core.io.samples import codes, write

RUN = "sub-01/ses-a/func/sub-01_ses-a_task-rest_bold.nii"


def from_participants(folder, heading, cell, described=None):
    write(folder / "participants.tsv", f"participant_id\t{heading}\nsub-01\t{cell}\n")
    write(folder / "participants.json", described or {})
    return find_companions(Inputs(write(folder / RUN, "x")))


def from_cohort(folder, heading, *cells):
    rows = "".join(f"p{n}\ta.nii\t{cell}\n" for n, cell in enumerate(cells))
    return read_cohort(write(folder / "cohort.tsv", f"subject\tpath\t{heading}\n{rows}"))


@pytest.mark.parametrize(
    ("heading", "cell", "name", "expected"),
    [
        ("Age (years)", "12,5", "age", 12.5),
        ("Age [yrs]", "89+", "age", 89),
        ("Age at scan (in years)", "7", "age", 7),
        ("age_months", "18", "age", 1.5),
        ("Age in Months", "240", "age", 20),
        ("Age (mo)", "18", "age", 1.5),
        ("age, weeks", "26", "age", 0.4983),
        ("interview_age", "126", "age", 10.5),
        ("age", "3.5E+00", "age", 3.5),
        ("age", "030M", "age", 2.5),
        ("age", "18 months", "age", 1.5),
        ("age", "3y 6m", "age", 3.5),
        ("age", "22-25", "age", 23.5),
        ("Sex (M/F)", "f", "sex", "F"),
        ("Sex (1=female, 2=male)", "1", "sex", "F"),
        ("Gender:", "Male", "sex", "M"),
        ("MMSE (0-30)", "27/30", "mmse", 27),
    ],
)
def test_both_kinds_of_table_agree(tmp_path, heading, cell, name, expected):
    assert getattr(from_participants(tmp_path, heading, cell)[0], name) == expected
    assert from_cohort(tmp_path, heading, cell)[name].tolist() == [expected]


@pytest.mark.parametrize(
    ("heading", "cell"),
    [("age", "toddler"), ("age", "240"), ("age", "2-18"), ("Age (PMA)", "40"), ("age", "18 x")],
)
def test_an_age_that_cannot_be_used_fails_closed(tmp_path, heading, cell):
    found, [finding] = from_participants(tmp_path, heading, cell)
    assert (found.age, finding.level, finding.bears_on) == (None, Level.ERROR, (Topic.AGE,))
    assert find_companions(Inputs(tmp_path / RUN, age=30))[1] == ()
    with pytest.raises(InputError, match="the age"):
        from_cohort(tmp_path, heading, cell)


def test_999_is_no_age(tmp_path):
    found, findings = from_participants(tmp_path, "age", "999")
    table = from_cohort(tmp_path, "age", "999", "-9999", "30")
    assert (found.age, codes(findings)) == (None, ["age_not_given"])
    np.testing.assert_array_equal(table["age"], [np.nan, np.nan, 30])
    assert codes(table.attrs["findings"]) == ["age_not_given"]


def test_months_without_a_unit_are_not_taken_for_years(tmp_path):
    write(tmp_path / "participants.tsv", "participant_id\tage\nsub-01\t40\nb\t130\nc\t150\n")
    found, [finding] = find_companions(Inputs(write(tmp_path / RUN, "x")))
    assert (found.age, finding.level) == (None, Level.ERROR)


@pytest.mark.parametrize(
    ("unit", "age"),
    [("mo", 1.5), ("Months", 1.5), ("year", 18), ("(days)", 0.0493), ("moons", None), ("ms", None)],
)
def test_the_sidecars_unit(tmp_path, unit, age):
    assert from_participants(tmp_path, "age", "18", {"age": {"Units": unit}})[0].age == age


def test_a_unit_that_is_only_described(tmp_path):
    described = {"age": {"Description": "Age in months on the day of the scan"}}
    assert from_participants(tmp_path, "age", "18", described)[0].age == 1.5


@pytest.mark.parametrize("sidecar", ["sessions.json", "sub-01/sub-01_sessions.json"])
def test_a_visits_unit_is_inherited(tmp_path, sidecar):
    write(tmp_path / "sub-01/sub-01_sessions.tsv", "session_id\tage\nses-a\t18\n")
    write(tmp_path / sidecar, {"age": {"Units": "months"}})
    assert from_participants(tmp_path, "age", "30")[0].age == 1.5


@pytest.mark.parametrize(
    "rows",
    [
        "participant_id\tage\n1\t3\n10\t40",
        "participant_id\tage\nSUB-01\t3",
        "participant_id\tsession_id\tage\nsub-01\tses-b\t20\nsub-01\tses-a\t3",
    ],
)
def test_the_persons_row_is_found(tmp_path, rows):
    write(tmp_path / "participants.tsv", rows)
    assert find_companions(Inputs(write(tmp_path / RUN, "x")))[0].age == 3


def test_dx_group_outside_abide(tmp_path):
    table = from_cohort(tmp_path, "DX_GROUP", "1", "2")
    assert table["diagnosis"].tolist() == ["asd", "control"]
    assert codes(table.attrs["findings"]) == ["diagnosis_codes_assumed"]
    table = from_cohort(tmp_path, "DX_GROUP", "1", "0")
    assert table["diagnosis"].tolist() == ["1", "0"]
    assert codes(table.attrs["findings"]) == ["diagnosis_not_understood"]
    table = from_cohort(tmp_path, "DX_GROUP (1=control, 2=ASD)", "1", "2")
    assert (table["diagnosis"].tolist(), table.attrs["findings"]) == (["control", "asd"], ())


def test_one_site_in_several_spellings(tmp_path):
    table = from_cohort(tmp_path, "site", "ZÜRICH", "Zürich", "Zu\u0308rich.", "Zürich", "Oslo")
    assert table["site"].tolist() == ["Zürich"] * 4 + ["Oslo"]


def test_a_score_off_its_scale_is_missing(tmp_path):
    table = from_cohort(tmp_path, "mmse", "99", "-1", "0")
    np.testing.assert_array_equal(table["mmse"], [np.nan, np.nan, 0])
    assert codes(table.attrs["findings"]) == ["mmse_not_understood"]


def test_adhd_is_a_diagnosis_beside_autism():
    decoded = decode_phenotypes({"diagnosis": ["ASD", "ADHD", "TD", "adhd"]}, "a.csv")
    assert decoded.columns["diagnosis"] == ["asd", "adhd", "control", "adhd"]
    assert not decoded.findings


def test_a_group_keeps_its_name_and_is_not_split_by_its_synonyms():
    decoded = decode_phenotypes({"group": ["ASD", "HC", "TD", "Blind", "blind ", "Blind"]}, "a.csv")
    assert decoded.columns["group"] == ["ASD", "control", "control", "Blind", "Blind", "Blind"]
