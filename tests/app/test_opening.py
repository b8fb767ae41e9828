"""Opening, and asking for what is missing."""

import shutil
import subprocess
import sys
import threading
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QFileDialog

from app.dialogs.choices import ChoiceDialog
from app.dialogs.details import DetailsDialog
from app.state import tasks
from ml_core.findings import InputError
from ml_core.values import Inputs
from tests.app.driver import pixels
from tests.app.samples import GatedModels, write_image

# The older PySide that runs under Wine has only the deprecated constructor.
pytestmark = pytest.mark.filterwarnings("ignore:.*QDragEnterEvent")


@pytest.fixture
def models(monkeypatch):
    monkeypatch.setattr(tasks, "classify", gated := GatedModels(is_open=True))
    return gated


def drop(window, *paths):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(path) for path in paths])
    how = Qt.DropAction.MoveAction | Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton
    shift = Qt.KeyboardModifier.ShiftModifier  # which asks for a move
    QApplication.sendEvent(window, QDragEnterEvent(QPoint(500, 200), *how, shift))
    QApplication.sendEvent(window, dropped := QDropEvent(QPointF(500, 200), *how, shift))
    assert dropped.dropAction() == Qt.DropAction.CopyAction


def test_by_dialog_by_drop_and_from_the_recent_files(posix, user, files, monkeypatch, tmp_path):
    odd = shutil.copy(files.native, tmp_path / "<b>R&D 脑.nii")
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(odd)], ""))
    user.press("Ctrl+O")
    user.settle()
    assert user.window.banner.name.text() == "<b>R&D 脑"
    assert user.window.banner.name.textFormat() == Qt.TextFormat.PlainText

    drop(user.window, files.series, files.native)
    user.settle()
    assert user.session.subject.name == "series"
    user.press("Ctrl+PgDown")
    user.settle()
    assert user.window.banner.files.currentText() == "2/2  native.nii"

    user.session.preferences.remember_opened(odd)
    user.choose("File", "Open recent", str(odd).replace("&", ""))
    user.settle()
    assert user.session.subject.inputs.path == odd


def test_a_dropped_study_goes_to_the_subjects_panel(user, planted_cohort):
    drop(user.window, planted_cohort)
    user.settle()
    assert len(user.window.panels["Subjects"].state.runs) == 48


def test_an_unreadable_file_gets_a_sentence_and_the_subject_stays(user, run, files):
    user.adopt(run)
    user.open(files.broken)
    problem = user.window.notices.problem
    assert problem.isVisible()
    assert "broken.nii" in problem.label.text()
    assert user.session.subject is run
    user.press("Esc")
    assert not problem.isVisible()


def test_the_first_volume_shows_early_and_a_late_failure_restores_the_subject(
    user, run, files, models, monkeypatch, qtbot
):
    user.adopt(run)
    user.press("Ctrl+R", ".", "Right")
    user.settle()
    before = pixels(user.slices), dict(user.session.results.by_model)
    gate, read = threading.Event(), tasks.read

    def fail_late(*arguments):
        read(*arguments)
        gate.wait(60)
        raise InputError("native.nii ends early.")

    monkeypatch.setattr(tasks, "read", fail_late)
    user.session.open(Inputs(files.native))
    qtbot.waitUntil(lambda: user.session.previewing.value, timeout=60_000)
    assert user.stack.shown[0].image.scan.stored.shape == (12, 12, 8, 1)
    assert not user.session.results.by_model
    gate.set()
    user.settle()
    user.press("Esc")
    user.settle()
    assert user.session.results.by_model == before[1] != {}
    assert np.array_equal(pixels(user.slices), before[0])


def test_a_missing_tr_is_asked_for_and_the_models_go_on(user, files, models):
    user.open(files.series)
    notices = user.window.notices
    assert notices.tr_question.isVisible()
    assert notices.tr_field.text() == ""
    assert "time_s" not in user.window.plots.views["series"].numbers()
    user.session.run_models(["connectome"])
    user.settle()
    first = user.session.results.by_model["connectome"]
    for typed in ("2000", "two", "nan"):
        notices.dismiss()
        user.type(notices.tr_field, typed)
        user.press("Return")
        assert notices.problem.isVisible()
    user.type(notices.tr_field, "2,5")
    user.press("Return")
    user.settle()
    assert user.session.subject.tr == 2.5
    assert not notices.tr_question.isVisible()
    assert not notices.problem.isVisible()
    assert user.session.results.by_model["connectome"] is not first


def test_the_side_that_the_person_points_at_becomes_the_left(user, tmp_path):
    voxels = np.ones((16, 16, 16), np.float32)
    voxels[:4] = 100
    nib.AnalyzeImage(voxels, None).to_filename(tmp_path / "plain.hdr")
    notices = user.window.notices
    user.bare_slices()
    for button in (notices.on_left, notices.on_right):
        for _ in range(2):
            user.open(tmp_path / "plain.hdr")
            pane = user.slices.panes[2]
            assert pane.letters(user.session.subject.scan.sides_known).startswith("??")
            row = pixels(user.slices)[int(pane.frame.center().y()) + 30, :, 0]
            row = row[int(pane.frame.left()) : int(pane.frame.right())]
            bright_on_left = np.flatnonzero(row > 200).mean() < len(row) / 2
            user.click(button)
            user.settle()
            scan = user.session.subject.scan
            bright_is_left = scan.volume(0)[0].mean() == 100
            assert scan.affine[0, 0] > 0
            assert bright_is_left == (bright_on_left == (button is notices.on_left))
            assert not notices.side_question.isVisible()
            user.press("Ctrl+L")


def test_a_row_is_asked_for_and_never_guessed(user, tmp_path, models):
    table = tmp_path / "measures.csv"
    table.write_text("ID,Age,M/F,eTIV,nWBV\nA1,70,F,1400,0.75\nB2,81,M,1600,0.69\n")
    user.session.open(Inputs(table))
    user.session.run_models(["severity"])
    user.settle()
    dialog = user.dialog(ChoiceDialog)
    user.confirm(dialog)
    assert user.session.subject is None
    user.click(dialog.list.viewport(), dialog.list.visualItemRect(dialog.items[1]).center())
    user.confirm(dialog)
    assert user.session.subject.age == 81
    assert list(user.session.results.by_model) == ["severity"]


def test_questions_are_answered_by_keys_alone(user, files, tmp_path):
    user.open(files.series)
    user.press("Ctrl+0", "Tab", "2", "Return")
    user.settle()
    assert user.session.subject.tr == 2
    assert user.slices.hasFocus()

    table = tmp_path / "measures.csv"
    table.write_text("ID,Age,eTIV,nWBV\nA1,70,1400,0.75\nB1,75,1500,0.7\nB2,81,1600,0.69\n")
    user.open(table)
    user.qtbot.waitUntil(user.dialog(ChoiceDialog).isActiveWindow)
    user.press("B", "Down", "Down", "Return")
    user.settle()
    assert user.session.subject.age == 81


def test_a_dicom_series_is_asked_for(user, shared_data, tmp_path):
    for name in ("axasc35", "axint36"):
        source = shared_data / "formats" / "dicom" / f"siemens_mosaic_{name}"
        leave = shutil.ignore_patterns("*.nii*", "*.json")
        shutil.copytree(source, tmp_path / name, ignore=leave, copy_function=shutil.copyfile)
    user.open(tmp_path)
    dialog = user.dialog(ChoiceDialog)
    assert len(dialog.items) == 2
    user.type(dialog.filter, "INT")
    user.confirm(dialog)
    assert user.session.subject.scan.grid_shape == (64, 64, 36)
    assert "ax_int_36sl" in user.window.banner.scan.text()
    assert user.session.radiological.value


def test_companions_are_shown_and_can_be_changed(user, run, files, tmp_path):
    user.adopt(run)
    assert "with confounds" in user.window.banner.scan.text()
    user.click(user.window.banner.details)
    dialog = user.dialog(DetailsDialog)
    assert dialog.companions["confounds"].path == files.confounds
    user.type(dialog.companions["t1"].line, str(tmp_path / "absent.nii"))
    user.confirm(dialog)
    assert "does not exist" in dialog.problem.text()
    t1 = write_image(tmp_path / "t1.nii", np.ones((8, 8, 8), np.int16), np.eye(4))
    user.type(dialog.companions["t1"].line, str(t1))
    user.type(dialog.companions["confounds"].line, "")
    user.type(dialog.age, "71")
    dialog.sex.setCurrentText("female")
    user.confirm(dialog)
    subject = user.session.subject
    assert (subject.confounds, subject.inputs.tr) == (None, None)
    assert "with T1 ·" in user.window.banner.scan.text()
    assert user.window.banner.person.text() == "71 y F"


def test_a_file_from_the_finder_is_opened_unless_it_is_on_the_command_line(files):
    script = """
import sys
from PySide6.QtGui import QFileOpenEvent
from app.launch import start_application
application = start_application()
application.file_opened.connect(print)
for path in (sys.argv[1], "/scans/second.nii"):
    application.sendEvent(application, QFileOpenEvent(path))
"""
    root = Path(__file__).parents[2]
    printed = subprocess.check_output([sys.executable, "-c", script, files.mni], cwd=root)
    assert printed.split() == [b"/scans/second.nii"]
