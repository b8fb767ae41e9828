"""Work in the background: cancelled, overtaken, closed upon, and failing."""

import threading
from dataclasses import replace

import pytest
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QFileDialog

from app import launch
from app.dialogs.crash import CrashDialog, log_path
from app.jobs import State
from app.state import tasks
from app.state.session import Session
from app.window import Window
from ml_core.files import RESOURCES
from ml_core.findings import InputError
from ml_core.models.result import Status
from ml_core.progress import SILENT
from ml_core.values import Inputs
from tests.app.samples import GatedModels


@pytest.fixture
def running(user, run, monkeypatch):
    monkeypatch.setattr(tasks, "classify", models := GatedModels(is_open=False))
    user.adopt(run)
    user.click(user.window.toolbar.buttons["Run all"])
    assert models.started.wait(60)
    yield models
    models.gate.set()


def test_the_slices_answer_while_the_models_run(user, running):
    user.press(".", ".")
    assert user.cursor.volume.value == 2
    (progress,) = user.window.status.jobs.values()
    assert progress.isVisible()
    running.gate.set()
    user.settle()
    assert tuple(user.session.results.by_model) == user.session.model_names
    assert not user.window.status.jobs


def test_cancel_drops_even_what_arrives_later(user, running):
    running.heeds_cancel = False
    (progress,) = user.window.status.jobs.values()
    user.click(progress.cancel)
    assert not user.session.results.pending
    assert not user.window.status.jobs
    running.gate.set()
    user.session.jobs.shut_down()
    QApplication.processEvents()
    user.settle()
    assert not user.session.results.by_model


def test_each_job_is_cancelled_by_itself_and_esc_cancels_none(user, running):
    ended = threading.Event()
    batch = user.session.jobs.start("Running on all", lambda _: ended.wait(60), lambda _: None)
    export = user.session.jobs.start("Exporting", lambda _: ended.wait(60), lambda _: None)
    user.click(user.window.status.jobs[export].cancel)
    assert (export.state, batch.state) == (State.CANCELLED, State.RUNNING)
    user.press("L", "Esc", "Esc")
    assert not user.display.ruler.value
    assert (user.session.busy, batch.state) == (True, State.RUNNING)
    ended.set()


def test_esc_in_a_text_field_only_leaves_it(user, running, files):
    user.open(files.series)
    user.press("Ctrl+R")
    user.type(user.window.notices.tr_field, "2")
    user.press("Esc")
    assert user.session.busy
    assert user.slices.hasFocus()
    assert user.window.notices.tr_field.text() == "2"


def test_a_late_result_never_appears_under_the_next_person(user, running, files):
    running.heeds_cancel = False
    user.open(files.native)
    running.gate.set()
    user.session.jobs.shut_down()
    QApplication.processEvents()
    user.settle()
    assert user.session.subject.name == "native"
    assert not user.session.results.by_model
    assert not user.session.results.pending


def test_models_asked_for_while_opening_run_on_the_new_person(user, running, files):
    user.session.open(Inputs(files.native))
    user.press("Ctrl+R")
    running.gate.set()
    user.settle()
    answers = user.session.results.by_model
    assert [result.reason for result in answers.values()] == ["native"] * len(
        user.session.model_names
    )


def test_closing_in_mid_run_stops_the_work(user, running):
    (job,) = user.session.jobs.shown
    user.press("Ctrl+Q")
    assert not user.window.isVisible()
    assert job.state is State.CANCELLED  # and the `session` fixture looks for threads


def test_a_job_ends_in_exactly_one_way(session, qtbot):
    def refuse(progress):
        raise InputError("No.")

    ends, done, problems = [], [], []
    session.messages.problem.connect(problems.append)
    for task in (lambda _: 1, refuse, lambda _: 3):
        job = session.jobs.start("Working", task, done.append, on_end=ends.append)
    session.jobs.cancel(job)
    session.jobs.cancel(job)
    qtbot.waitUntil(lambda: session.jobs.idle)
    assert sorted(state.name for state in ends) == ["CANCELLED", "DONE", "FAILED"]
    assert (done, problems) == ([1], ["No."])


def test_a_trained_model_can_be_added_and_run(user, run, tmp_path, monkeypatch):
    trained = RESOURCES / "models" / "connectome"
    for folder in (tmp_path, trained):
        monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_, it=folder: str(it))
        user.choose("Models", "Add a trained model")
    assert str(tmp_path) in user.window.notices.problem.label.text()
    assert user.session.preferences.model_folders.value == (str(trained),)
    user.adopt(run)
    user.choose("Models", "Run one", "connectome")
    user.settle()
    assert user.session.results.by_model[str(trained)].status is not Status.FAILED


def test_a_folder_without_densenet_gets_a_sentence(user, tmp_path, monkeypatch):
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path))
    user.choose("Models", "Supply DenseNet")
    user.settle()
    assert str(tmp_path) in user.window.notices.problem.label.text()


def test_a_fault_gives_one_dialog_and_a_log_that_names_nobody(qtbot, run):
    window = Window(session := Session(), (1366, 768))
    qtbot.addWidget(window)
    window.show()
    session.adopt(replace(run, name="Jane Roe"))

    def fail(*_):
        try:
            run.inputs.path.with_name("Jane Roe.nii").read_bytes()
        except OSError as error:
            raise KeyError(session.subject.name) from error

    with launch.faults_reported_to(session):
        session.jobs.start("Working", fail, print)
        for _ in range(3):
            QTimer.singleShot(0, fail)
        qtbot.waitUntil(lambda: session.jobs.idle)
        qtbot.wait(5)
    assert len(window.findChildren(CrashDialog)) == 2  # one from the thread, one from the timer
    log = log_path().read_text()
    assert "KeyError" in log
    assert "caused by FileNotFoundError" in log
    assert "test_session.test_a_fault_gives" in log
    assert not [word for word in ("Roe", "sub-01", "/") if word in log]
    assert window.isVisible()
    assert session.subject.name == "Jane Roe"


def test_answers_from_the_run_arrive_before_a_t1_is_measured(run, monkeypatch):
    from ml_core.workflow import analysis

    order = []
    monkeypatch.setattr(
        analysis, "prepare", lambda subject, names, *_, **__: order.append(names) or run
    )
    tasks.classify(
        run, ["severity", "connectome"], SILENT, None, lambda name, _: order.append(name)
    )
    assert order == [["connectome"], "connectome", ["severity"], "severity"]
