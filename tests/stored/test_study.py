"""The ratings, limits and batch folders of earlier releases."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from ml_core.cohort.fingerprint import sampled_digest
from ml_core.cohort.journal import open_journal, read_outcomes
from ml_core.cohort.limits import read_limits
from ml_core.cohort.ratings import Grade, Ratings
from ml_core.cohort.study import read_study
from ml_core.quality.verdict import Limits

COHORT = Path("study/cohort.csv")
RATED = [
    (Grade.PASS, ""),
    (Grade.FAIL, "Ghost at the back — see “coronal”, 2nd half"),
    (None, "=ask again"),
    (None, ""),
]


def rated(study):
    ratings = Ratings(study.path)
    assert not ratings.problem
    return [(each.grade, each.note) for each in (ratings.of(run.identity) for run in study.runs)]


def test_ratings_open_whole_and_outlast_a_new_one(stored):
    study = read_study(COHORT)
    assert rated(study) == RATED
    Ratings(study.path).set_grade(study.runs[3].identity, Grade.UNSURE)
    assert rated(study) == [*RATED[:3], (Grade.UNSURE, "")]


@pytest.mark.parametrize("release", ["0.2.0"])
def test_a_rating_still_knows_its_file(stored):
    study = read_study(COHORT)
    shutil.copy("study/00.npy", "study/01.npy")
    ratings = [
        Ratings(study.path).of(run.identity, sampled_digest(run.inputs)) for run in study.runs
    ]
    assert [each.of_another_file for each in ratings] == [False, True, False, False]


@pytest.mark.parametrize("release", ["0.2.0"])
def test_a_labs_limits_open_whole(stored):
    assert read_limits(COHORT) == {"fd_mean": Limits(0.15, 0.18), "tsnr": Limits(40, None)}


def test_the_journal_holds_every_answer_of_its_table(release, stored):
    table = pd.read_csv("batch/results.csv", dtype={"subject": str})
    with open_journal(Path("batch")) as journal:
        outcomes = {run.subject: journal.outcome(run.identity) for run in read_study(COHORT).runs}
    assert len(table) == {"0.1.0": 24, "0.2.0": 28}[release]
    for _, row in table.iterrows():
        answer = outcomes[row["subject"]].answers[row["model"]]
        probabilities = row.filter(regex="^p_").dropna().rename(lambda name: name[2:]).to_dict()
        assert answer.status == row["status"]
        assert answer.probabilities == pytest.approx(probabilities)


@pytest.mark.parametrize("release", ["0.1.0"])
def test_its_answers_are_shown_on_request_for_the_files_that_they_came_from(stored):
    before, study = Path("batch/journal.sqlite").read_bytes(), read_study(COHORT)
    shutil.copy("study/00.npy", "study/03.npy")
    assert not read_outcomes(study, Path("batch"), ["connectome"])
    outcomes = read_outcomes(study, Path("batch"), ["connectome"], earlier=True)
    assert [outcome.answers["connectome"].label for outcome in outcomes.values()] == [
        "control",
        "asd",
        "asd",
    ]
    assert (outcomes[0].measures.verdict, outcomes[0].measures.mean_fd) == ("pass", 0.1)
    assert Path("batch/journal.sqlite").read_bytes() == before


@pytest.mark.parametrize("release", ["0.2.0"])
def test_its_measures_and_answers_are_shown_for_the_files_that_they_came_from(stored, monkeypatch):
    monkeypatch.setattr("ml_core.__version__", "a later one")
    study, quality = read_study(COHORT), pd.read_csv("batch/quality.csv")
    results = pd.read_csv("batch/results.csv").query("model == 'connectome'")
    shutil.copy("study/00.npy", "study/03.npy")
    outcomes = read_outcomes(study, Path("batch"), ["connectome"], earlier=True).values()
    shown = [outcome.answers["connectome"].probabilities["asd"] for outcome in outcomes]
    assert shown == pytest.approx(list(results["p_asd"][:3]))
    for check in ("fd_mean", "size_t", "minutes_kept", "coupling"):
        values = [outcome.measures.checks[check] for outcome in outcomes]
        assert values == pytest.approx(list(quality[check][:3]))


def test_a_batch_resumes_in_the_folder_and_keeps_its_columns(stored, boldscope):
    names = ("batch/results.csv", "batch/quality.csv")
    results, quality = (pd.read_csv(name) for name in names)
    summary = json.loads(Path("batch/run.json").read_text())
    ran = boldscope("batch", COHORT, "-o", "batch", "--model", "connectome", "--workers", 1)
    assert ran.status == 0, ran.err
    assert not list(stored.glob("batch/*edited*"))
    new_results, new_quality = (pd.read_csv(name) for name in names)
    assert list(new_results)[:5] == list(results)[:5]
    assert list(new_results["status"]) == ["ok"] * 4
    assert new_results[["p_asd", "p_control"]].notna().all(axis=None)
    removed = {"lab_verdict", "volumes", "mean_fd", "flagged_percent", "median_tsnr"}
    assert set(quality) - set(new_quality) <= removed
    assert list(new_quality["size_t"]) == list(quality["volumes"])
    assert set(summary) <= set(json.loads(Path("batch/run.json").read_text()))
