"""What is decided about a study's run is kept with the study."""

import shutil
from dataclasses import replace

import pandas as pd
import pytest

from ml_core.cohort.decisions import read_report, write_decided, write_report
from ml_core.cohort.fingerprint import sampled_digest
from ml_core.cohort.storage import StudyFolder
from ml_core.cohort.study import read_study
from ml_core.decisions import Decisions
from ml_core.report import Addressee, Report, Text
from ml_core.values import Identity


@pytest.fixture
def cohort(planted_cohort, tmp_path):
    (folder := tmp_path / "study").mkdir()
    for name in ("0.npy", "1.npy"):
        shutil.copy(planted_cohort.with_name(name), folder)
    (folder / "cohort.csv").write_text("subject,path,tr,age\na,0.npy,2,20\nb,1.npy,2,20\n")
    return folder / "cohort.csv"


def decide(folder, run, priors=(), **changes):
    decisions = Decisions(replace(run.inputs, **changes), dict(priors))
    return write_decided(folder, run.identity, run.listed, decisions, sampled_digest(run.inputs))


def test_they_move_with_the_study_follow_its_table_and_hold_no_name(cohort):
    run, t1 = read_study(cohort).runs[0], cohort.with_name("t1.nii")
    decide(StudyFolder(cohort), run, {"autism": 0.3}, tr=1.5, t1=t1, identity=Identity("Doe"))
    moved = cohort.parent.rename(cohort.parents[1] / "moved") / cohort.name
    moved.write_text(moved.read_text().replace(",20", ",21"))
    first, second = read_study(moved).runs
    assert (first.inputs.tr, first.inputs.age, first.inputs.t1) == (
        1.5,
        21,
        moved.with_name(t1.name),
    )
    assert (first.priors({"impairment": 0.1}), second.decisions) == (
        {"autism": 0.3, "impairment": 0.1},
        None,
    )
    assert "Doe" not in moved.with_name("boldscope-decisions.json").read_text()
    shutil.copy(moved.with_name("1.npy"), moved.with_name("0.npy"))  # another scan, at its path
    assert read_study(moved).runs[0].inputs.tr == 2


def test_those_made_while_the_drive_is_away_hide_no_others(cohort):
    (first, second), folder = read_study(cohort).runs, StudyFolder(cohort)
    decisions, digest = Decisions(replace(second.inputs, age=40.0)), sampled_digest(second.inputs)
    decide(folder, first, age=30.0)
    away = cohort.parent.rename(cohort.parents[1] / "away")
    assert "yours alone" in write_decided(folder, second.identity, second.listed, decisions, digest)
    away.rename(cohort.parent)
    assert [run.inputs.age for run in read_study(cohort).runs] == [30, 40]


def test_a_batch_heeds_them(cohort, boldscope, tmp_path):
    decide(StudyFolder(cohort), read_study(cohort).runs[0], tr=1.0)
    boldscope("batch", cohort, "-o", tmp_path / "out", "--quality-only", "--workers", 1)
    assert list(pd.read_csv(tmp_path / "out" / "quality.csv")["minutes_kept"]) == [2, 4]


def test_a_runs_signed_report_outlasts_another_windows_draft():
    signed = Report().with_signature("A. Reader", Text("Report", "", "", ""), Addressee())
    write_report("run", signed)
    write_report("run", Report().edited(indication="Late speech."))
    stored = read_report("run")
    assert (stored.versions, stored.status) == (signed.versions, "Draft of version 2")
