"""Cases in the window: kept as they were left, worked on in the background, and forgotten."""

import errno
import shutil
import threading
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from PySide6.QtCore import QCoreApplication, QEvent, QTimer

from app.chrome.earlier import EarlierStudies
from app.chrome.worklist import ForgetDialog, WorklistPage
from app.launch import make_window
from app.report.contents import Contents
from app.report.document import compose
from app.report.heading import addressee_of
from app.state.session import Session
from ml_core.anatomy import mindsnap
from ml_core.cases.store import CaseStore
from ml_core.files import cache_folder
from ml_core.findings import InputError
from ml_core.formats import Format
from ml_core.preprocess.settings import Settings
from ml_core.report import Addressee, Text
from ml_core.subject import Need
from ml_core.values import Identity, Inputs
from ml_core.workflow import preparing
from ml_core.workflow.demo import network_signals
from tests.app.driver import Driver
from tests.ml_core.anatomy import phantom
from tests.ml_core.io.dicom.phantoms import write_t1


@pytest.fixture
def start(qapp, qtbot, monkeypatch):
    """Starts the program, as often as a test likes, on one store."""
    windows, crashes = [], []
    monkeypatch.setattr(mindsnap, "predict", phantom.predict)
    monkeypatch.setattr(Session, "model_names", ("connectome", "severity"))

    def start():
        windows.append(window := make_window(Session(), (1366, 768), CaseStore()))
        window.session.messages.crashed.connect(crashes.append)
        window.show()
        with qtbot.waitSignal(window.completed, timeout=60_000):
            window.complete_soon()
        window.focus_slices()
        qtbot.waitUntil(lambda: window.isActiveWindow() and window.worklist.cases.is_loaded)
        user = Driver(window, qtbot)
        user.settle()
        return user

    yield start
    for window in windows:
        window.reports.may_quit = lambda: True
        window.close()
        window.deleteLater()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    assert not crashes


def rows(user):
    model = user.window.findChild(WorklistPage).model
    cells = range(model.columnCount())
    return [[model.index(row, cell).data() for cell in cells] for row in range(model.rowCount())]


def until(user, condition):
    user.qtbot.waitUntil(lambda: bool(condition()), timeout=120_000)
    user.settle()


def open_row(user, name):
    page = user.window.findChild(WorklistPage)
    user.type(page.search, name)
    user.press("Return")
    user.settle()
    page.search.clear()


def series(folder, seed):
    np.save(path := folder / f"person{seed}.npy", network_signals(np.random.default_rng(seed), 120))
    return path


def test_a_case_opens_as_it_was_left_after_a_restart(start, tmp_path):
    user, t1 = start(), phantom.save(tmp_path / "t1.nii", phantom.brain()[0])
    user.open(series(tmp_path, 1))
    user.session.revise(replace(user.session.subject.inputs, tr=2, age=60, mmse=18, t1=t1))
    user.settle()
    user.session.set_prior("autism", 0.3)
    user.press("Ctrl+R", "F4")
    user.settle()
    answers = {name: each.to_json() for name, each in user.session.results.by_model.items()}
    assert len(answers) == 2
    user.open(series(tmp_path, 2))
    assert (user.session.priors.value, user.session.subject.mmse) == ({}, None)
    user.window.close()

    user = start()
    until(user, lambda: [row[0] for row in rows(user)] == ["person2", "person1"])
    assert rows(user)[1][2:5] == ["60", "", "fMRI, T1"] and rows(user)[1][5].startswith("Ready")
    open_row(user, "person1")
    session = user.session
    assert {name: each.to_json() for name, each in session.results.by_model.items()} == answers
    assert (session.subject.mmse, session.subject.inputs.t1) == (18, t1)
    assert (session.priors.value, session.workspace.value) == ({"autism": 0.3}, "quality")


def test_work_goes_on_when_another_case_is_opened_and_forget_removes_it(
    start, tmp_path, monkeypatch
):
    user, gate, calls = start(), threading.Event(), []

    def predict(*given):
        calls.append(1)
        while not gate.wait(0.01):
            given[-1](0.5, "Segmenting")
        return phantom.predict(*given)

    monkeypatch.setattr(mindsnap, "predict", predict)
    t1 = phantom.save(tmp_path / "brain.nii", phantom.brain()[0])
    user.window.opener.open_paths([t1])
    user.qtbot.waitUntil(lambda: bool(calls), timeout=60_000)
    user.press("Esc")
    user.window.opener.open_paths([series(tmp_path, 1)])
    user.qtbot.waitUntil(lambda: user.session.subject.name == "person1" and not user.session.busy)
    user.press("Ctrl+W")
    user.qtbot.waitUntil(lambda: len(rows(user)) == 2 and "Segmenting" in rows(user)[1][5])
    gate.set()
    until(user, lambda: rows(user)[1][5].startswith("Ready"))
    assert len(calls) == 1 and len(list(cache_folder().glob("anatomy/*"))) == 1

    user.window.findChild(WorklistPage).table.selectRow(1)
    user.press("Delete")
    user.confirm(user.dialog(ForgetDialog))
    until(user, lambda: len(CaseStore().versions()) == 1)
    assert [row[0] for row in rows(user)] == ["person1"]
    assert not list(cache_folder().glob("anatomy/*")) and t1.exists()


def test_a_folder_of_several_people_fills_the_list_and_offers_earlier_studies(start, tmp_path):
    user, clinic = start(), tmp_path / "clinic"
    write_t1(clinic / "a", 2, "MPRAGE")
    write_t1(clinic / "b", 2, "MPRAGE", StudyInstanceUID="2.25.2", StudyDate="20240105")
    write_t1(clinic / "c", 2, "MPRAGE", StudyInstanceUID="2.25.3", PatientName="Roe^<b>Sam")
    user.open(clinic)
    until(user, lambda: [row[5][:5] for row in rows(user)] == ["Ready"] * 3)
    assert user.session.subject is None
    assert sorted(row[:5] for row in rows(user)) == [
        ["PRÜFUNG, Test", "00417", "68 M", "2024-01-05", "T1"],
        ["PRÜFUNG, Test", "00417", "70 M", "2026-03-02", "T1; one earlier study"],
        ["ROE, <b>Sam", "00417", "70 M", "2026-03-02", "T1"],
    ]
    user.session.preferences.hide_identity.set(True)
    assert {tuple(row[:2]) for row in rows(user)} == {("Name hidden", "")}
    user.session.preferences.hide_identity.set(False)

    open_row(user, "fung 2026")
    offer = user.window.findChild(EarlierStudies)
    assert "from 2024-01-05" in offer.bar.label.text()
    user.click(offer.add_button)
    until(user, lambda: user.session.subject.inputs.visits)
    [(path, _)] = user.session.subject.inputs.visits
    assert path.is_relative_to(clinic / "b") and not offer.bar.isVisible()


def test_a_correction_never_goes_to_another_scan_at_the_same_path(start, tmp_path):
    user = start()
    user.open(path := series(tmp_path, 1))
    shown = user.session.subject
    shutil.copy(series(tmp_path, 2), path)
    user.session.revise(replace(shown.inputs, mmse=18))
    user.settle()
    assert user.session.subject is shown
    assert "has changed" in user.window.notices.problem.label.text()


def test_two_windows_see_each_others_decisions(start, tmp_path):
    first, path = start(), series(tmp_path, 1)
    first.open(path)
    second = start()
    second.open(path)
    first.session.set_prior("autism", 0.3)
    second.session.decide(seed=(1.0, 2.0, 3.0))
    for user in (first, second):
        decisions = user.session.decisions
        until(user, lambda d=decisions: d.value.priors and d.value.seed)
    assert first.session.decisions.value == second.session.decisions.value


def sign(user, name):
    text = Text("Report", "Words", "", "")
    desk = user.window.reports.desk
    desk.change(user.session.subject, lambda report: report.with_signature(name, text, Addressee()))


def stored(user, key=None):
    user.window.worklist.cases.written()
    return CaseStore().read(key or user.session.case)


def signers(case):
    return [(each.number, each.signed_by) for each in case.decisions.report.versions]


def test_two_windows_that_sign_at_once_keep_both_versions(start, tmp_path):
    first, second, path = start(), start(), series(tmp_path, 1)
    first.open(path)
    second.open(path)
    sign(first, "One")
    stored(first)
    second.window.reports.desk.edit(indication="Late speech.")
    assert signers(stored(second)) == [(1, "One")]
    sign(second, "Two")
    assert signers(stored(second)) == [(1, "One"), (2, "Two")]


def test_a_correction_after_a_failed_opening_keeps_the_report(start, tmp_path):
    user, path = start(), series(tmp_path, 1)
    user.open(path)
    sign(user, "One")
    path.rename(away := tmp_path / "away")
    user.window.opener.open_paths([path])
    user.settle()
    away.rename(path)
    user.session.revise(replace(user.session.subject.inputs, mmse=18))
    user.settle()
    assert user.session.subject.mmse == 18 and user.window.reports.desk.report.signed


def test_a_file_attached_during_a_preview_never_reaches_the_covered_case(start, tmp_path, files):
    user, t1 = start(), phantom.save(tmp_path / "t1.nii", phantom.brain()[0])
    user.open(path := series(tmp_path, 1))
    key, asked = user.session.case, []

    def attach():
        if user.session.previewing.value and not asked:
            asked.append(1)
            QTimer.singleShot(0, partial(user.session.attach, t1=t1))

    user.session.subject_changed.connect(attach)
    user.open(files.native)
    assert asked and user.session.subject.inputs.t1 == t1
    assert user.session.case != key and stored(user, key).inputs == Inputs(path)


def test_a_correction_neither_takes_a_replaced_t1_nor_drops_a_missing_one(start, tmp_path):
    user, t1 = start(), phantom.save(tmp_path / "t1.nii", phantom.brain()[0])
    user.open(path := series(tmp_path, 1), t1=t1)
    phantom.save(t1, phantom.brain(left_hippocampus=0.7)[0])
    user.session.revise(replace(user.session.subject.inputs, mmse=18))
    user.settle()
    assert "t1.nii has changed" in user.window.notices.problem.label.text()
    user.open(path)
    user.session.revise(replace(user.session.subject.inputs, mmse=18))
    user.settle()
    assert "attachment_missing" in [each.code for each in user.session.subject.findings]
    assert stored(user).inputs == Inputs(path, t1=t1, mmse=18)


def test_another_row_of_a_table_takes_nothing_from_the_open_one(start, tmp_path):
    user, table = start(), tmp_path / "people.csv"
    table.write_text("ID,Age,M/F,eTIV,nWBV\nA,70,F,1400,0.72\nB,80,M,1500,0.70\n")
    user.open(table, row="A", mmse=18)
    user.session.revise(replace(user.session.subject.inputs, row="B"))
    user.settle()
    assert (user.session.subject.age, user.session.subject.mmse) == (80, None)


def test_what_a_full_disk_held_up_is_shown_asked_about_and_written_later(
    start, tmp_path, monkeypatch
):
    def full(*given, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    user = start()
    with monkeypatch.context() as patch:
        patch.setattr(Format, "write", full)
        user.open(series(tmp_path, 1))
        key = user.session.case
        sign(user, "One")
        user.session.revise(replace(user.session.subject.inputs, tr=2))
        user.settle()
        user.press("Ctrl+W")
        user.window.worklist.process([key])
        until(user, lambda: rows(user)[0][5] == "Signed")
        assert "could not be stored" in user.window.reports.desk.unfinished()
        open_row(user, "person1")
        assert user.window.reports.desk.report.signed and user.session.subject.tr == 2
    user.session.set_prior("autism", 0.3)
    assert signers(stored(user)) == [(1, "One")] and stored(user).inputs.tr == 2


def test_a_signed_report_stores_no_name_from_a_header(start, tmp_path):
    user = start()
    write_t1(tmp_path / "disc", 2, "MPRAGE")
    user.open(tmp_path / "disc")
    user.session.rename(replace(user.session.subject.identity, id="typed-id"))
    assert addressee_of(user.session.subject).identity == Identity(id="typed-id")


def test_settings_of_preprocessing_stay_with_the_case(start, files, monkeypatch):
    used, chosen = [], Settings(drop_volumes=2, slice_order="ascending", smoothing_mm=6.0)

    def preprocess(scan, path, t1, settings, *others, **options):
        used.append(settings)
        raise InputError("Enough.")

    monkeypatch.setattr("ml_core.preprocess.pipeline.preprocess", preprocess)
    monkeypatch.setattr(preparing, "is_worth_preprocessing", lambda subject: True)
    user = start()
    user.open(files.native)
    user.session.preprocess(chosen)
    user.settle()
    user.window.close()
    user = start()
    user.open(files.native)
    user.session.prepare(Need.MNI)
    user.settle()
    assert used == [chosen, chosen]


def test_a_key_image_heeds_a_later_rejection_and_a_change_of_t1(start, tmp_path):
    user, t1 = start(), phantom.save(tmp_path / "t1.nii", phantom.brain()[0])
    session, desk = user.session, user.window.reports.desk
    user.open(series(tmp_path, 1), t1=t1, age=70)
    user.press("F3")
    until(user, lambda: session.subject.segmentation)
    desk.take_key_image()

    def printed(**changes):
        session.revise(replace(session.subject.inputs, **changes))
        user.settle()
        draft = replace(desk.report.draft, sections=())
        return compose(Contents(session.subject, {}, draft)).text.rest

    words = printed(rejected=("hippocampus",))
    assert "<img" in words and "left out of the results: Hippocampus" in words
    words = printed(t1=None, without=("t1",))
    assert "<img" not in words and "a T1 that is no longer used" in words


def test_the_work_resumes_when_an_opening_fails(start, tmp_path):
    user = start()
    user.open(series(tmp_path, 1), tr=2)
    user.session.run_models()
    user.session.revise(replace(user.session.subject.inputs, age=-1))
    user.settle()
    assert user.session.subject.age is None and len(user.session.results.by_model) == 2


def test_a_case_that_another_window_forgets_is_closed(start, tmp_path):
    first, second = start(), start()
    first.open(series(tmp_path, 1))
    key = first.session.case
    until(second, lambda: key in second.window.worklist.cases.by_key)
    second.window.worklist.forget([key])
    first.qtbot.waitUntil(lambda: first.session.subject is None, timeout=10_000)
    assert "forgotten in another window" in first.window.notices.problem.label.text()
