"""When a worker reuses an answer, and when it must not."""

from dataclasses import replace
from pathlib import Path

import pytest

from ml_core.cohort import worker
from ml_core.cohort.journal import open_journal
from ml_core.cohort.outcome import Outcome
from ml_core.cohort.worker import OTHER_PROGRAM, OTHER_VERSION, Task, process_run, request_for
from ml_core.findings import InputError, MachineError
from ml_core.models.result import Cause, Result, Status
from ml_core.preprocess.settings import Settings
from ml_core.values import Inputs
from ml_core.workflow import analysis


def task_for(inputs, *models, known=None, priors=None):
    return Task(inputs, request_for(models, priors), known or Outcome())


@pytest.fixture
def inputs(planted_cohort):
    return Inputs(planted_cohort.with_name("0.npy"), tr=2, mean_fd=0.1)


def test_other_settings_redo_a_run(inputs, monkeypatch):
    known, _ = process_run(task_for(inputs, "connectome"))
    assert process_run(task_for(inputs, "connectome", known=known)) == (known, True)
    monkeypatch.setattr(worker, "Settings", lambda: Settings(drop_volumes=6))
    assert not process_run(task_for(inputs, "connectome", known=known))[1]


def test_quality_alone_runs_no_model_and_shares_its_work_with_the_models(inputs):
    measured, _ = process_run(task_for(inputs))
    assert (measured.measures.verdict, measured.answers) == ("pass", {})
    answered, reused = process_run(task_for(inputs, "connectome", known=measured))
    assert not reused
    assert process_run(task_for(inputs, known=answered)) == (answered, True)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"versions": {"connectome": "0123456789ab"}}, OTHER_VERSION),
        ({"program": "9"}, OTHER_PROGRAM),
    ],
)
def test_a_worker_of_another_version_gives_no_answer(inputs, changes, reason):
    request = replace(request_for(["connectome"]), **changes)
    answer = process_run(Task(inputs, request, Outcome()))[0].answers["connectome"]
    assert (answer.status, answer.reason) == (Status.FAILED, reason)


def test_a_grade_is_reused_only_at_its_own_prior():
    inputs = Inputs(Path(__file__).parents[2] / "stored" / "0.1.0" / "volumes.csv", row="01")
    known, _ = process_run(task_for(inputs, "severity"))
    assert process_run(task_for(inputs, "severity", known=known, priors={"impairment": 0.5}))[1]
    rarer, reused = process_run(
        task_for(inputs, "severity", known=known, priors={"impairment": 0.1})
    )
    assert not reused
    assert (
        rarer.answers["severity"].probabilities["low"]
        > known.answers["severity"].probabilities["low"]
    )


def test_a_run_that_lacked_a_models_weights_is_tried_again(inputs, monkeypatch):
    lacking = Result("pft", Status.NEEDS_INPUT, cause=Cause.MISSING_WEIGHTS)
    monkeypatch.setattr(analysis, "classify", lambda *_, **__: [lacking])
    outcome, _ = process_run(task_for(inputs, "pft"))
    assert not outcome.has_failure
    assert not process_run(task_for(inputs, "pft", known=outcome))[1]


@pytest.mark.parametrize("models", [["connectome"], []])
def test_a_fault_of_the_machine_is_a_failure_with_no_verdict_and_is_tried_again(
    shared_data, monkeypatch, models
):
    def full_disk(*arguments, **options):
        raise MachineError("No space is left on the device.")

    monkeypatch.setattr("ml_core.preprocess.pipeline.preprocess", full_disk)
    raw = next((shared_data / "scans" / "studyforrest_philips_raw").glob("*_bold.nii.gz"))
    outcome, _ = process_run(task_for(Inputs(raw), *models))
    assert "No space" in outcome.failure
    assert [answer.status for answer in outcome.answers.values()] == ["failed"] * len(models)
    assert not (outcome.measures.verdict or outcome.measures.is_final)
    assert not outcome.has_answer("connectome")


@pytest.mark.parametrize(("spoil", "cause"), [(60, "newer"), (0, "damaged")])
def test_a_newer_or_damaged_journal_is_refused_and_left_alone(tmp_path, spoil, cause):
    with open_journal(tmp_path, writing=True) as journal:
        journal.record([("a", Outcome("digest"))])
    file = tmp_path / "journal.sqlite"
    content = bytearray(file.read_bytes())
    content[spoil] = 1  # SQLite keeps the user's version at byte 60, and its signature at 0
    file.write_bytes(content)
    with pytest.raises(InputError, match=cause), open_journal(tmp_path):
        pass
    assert file.read_bytes() == content
