"""When a worker reuses an answer, and when it must not."""

from dataclasses import replace

import pytest

from ml_core.cohort import fingerprint as fingerprints
from ml_core.cohort.journal import open_journal
from ml_core.cohort.outcome import Outcome
from ml_core.cohort.worker import OTHER_VERSION, Task, process_run
from ml_core.findings import InputError
from ml_core.models.registry import model_version
from ml_core.models.result import Status
from ml_core.preprocess.settings import Settings
from ml_core.values import Inputs
from ml_core.workflow import preparing


def task_for(inputs, model):
    return Task(inputs, {model: model_version(model)}, Outcome())


@pytest.fixture
def inputs(shared_data):
    return Inputs(shared_data / "abide" / "dparsf" / "Olin_0050102.npy", tr=1.5)


def test_other_settings_redo_a_run(inputs, monkeypatch):
    task = task_for(inputs, "connectome")
    task = replace(task, known=process_run(task)[0])
    assert process_run(task) == (task.known, True)
    monkeypatch.setattr(fingerprints, "Settings", lambda: Settings(drop_volumes=6))
    assert not process_run(task)[1]


def test_an_answer_from_another_version_of_the_model_is_refused(inputs):
    outcome, _ = process_run(Task(inputs, {"connectome": "0123456789ab"}, Outcome()))
    answer = outcome.answers["connectome"]
    assert (answer.status, answer.reason) == (Status.FAILED, OTHER_VERSION)


def test_a_run_that_lacked_densenets_weights_is_tried_again(inputs, monkeypatch):
    from ml_core.models.contract import CannotJudge
    from ml_core.models.pft import weights

    def absent(progress):
        raise CannotJudge(weights._HOW_TO_SUPPLY, Status.NEEDS_INPUT)

    monkeypatch.setattr(weights, "_weights_file", absent)
    task = task_for(inputs, "pft")
    outcome, _ = process_run(task)
    assert outcome.answers["pft"].status is Status.NEEDS_INPUT
    assert not process_run(replace(task, known=outcome))[1]


def test_a_raw_run_that_could_not_be_preprocessed_is_tried_again(shared_data, monkeypatch):
    def full_disk(*arguments):
        raise InputError("No space is left on the device.")

    monkeypatch.setattr(preparing, "preprocess_subject", full_disk)
    raw = next((shared_data / "scans" / "studyforrest_philips_raw").glob("*_bold.nii.gz"))
    task = task_for(Inputs(raw), "connectome")
    outcome, _ = process_run(task)
    assert "No space" in outcome.answers["connectome"].reason
    still_valid = outcome.still_valid(fingerprints.fingerprint(task.inputs), task.versions)
    assert not still_valid.has_answer("connectome")


@pytest.mark.parametrize(("spoil", "cause"), [(60, "newer"), (0, "damaged")])
def test_a_newer_or_damaged_journal_is_refused_and_left_alone(tmp_path, spoil, cause):
    with open_journal(tmp_path) as journal:
        journal.record([("a", Outcome("digest"))])
    file = tmp_path / "journal.sqlite"
    content = bytearray(file.read_bytes())
    content[spoil] = 1  # SQLite keeps the user's version at byte 60, and its signature at 0
    file.write_bytes(content)
    with pytest.raises(InputError, match=cause), open_journal(tmp_path):
        pass
    assert file.read_bytes() == content
