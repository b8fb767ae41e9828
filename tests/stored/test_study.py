"""The ratings and the batch folder of 0.1.0."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from ml_core.cohort.journal import open_journal, read_outcomes
from ml_core.cohort.ratings import Grade, Ratings
from ml_core.cohort.study import read_study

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


def test_the_journal_holds_every_answer_of_its_table(stored):
    table = pd.read_csv("batch/results.csv", dtype={"subject": str})
    with open_journal(Path("batch")) as journal:
        outcomes = {run.subject: journal.outcome(run.identity) for run in read_study(COHORT).runs}
    assert len(table) == 24
    for _, row in table.iterrows():
        answer = outcomes[row["subject"]].answers[row["model"]]
        probabilities = row.filter(regex="^p_").dropna().rename(lambda name: name[2:]).to_dict()
        assert answer.status == row["status"]
        assert answer.probabilities == pytest.approx(probabilities)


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
    assert list(new_quality)[: quality.shape[1]] == list(quality)
    assert list(new_quality["volumes"]) == list(quality["volumes"])
    assert set(summary) <= set(json.loads(Path("batch/run.json").read_text()))
