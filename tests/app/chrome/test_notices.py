"""The doubts that the user settles."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtWidgets import QPushButton

from ml_core.findings import Level
from tests.app.samples import write_image


def answer(user, label):
    (bar,) = user.window.notices.doubts
    user.click(next(each for each in bar.findChildren(QPushButton) if label in each.text()))
    user.settle()
    assert not user.window.notices.doubts


@pytest.fixture
def scan(files, tmp_path):
    return shutil.copy(files.native, tmp_path / "sub-01_task-rest_bold.nii")


@pytest.mark.parametrize(("label", "is_joined"), [("same person", True), ("without", False)])
def test_another_persons_t1_is_joined_only_on_the_users_word(user, scan, label, is_joined):
    t1 = write_image(scan.with_name("sub-02_T1w.nii"), np.ones((8, 8, 8), np.int16), np.eye(4))
    user.open(scan, t1=t1)
    assert user.session.subject.inputs.t1 is None
    user.session.revise(replace(user.session.subject.inputs, age=30))  # which settles nothing
    user.settle()
    assert "another person" in user.window.notices.doubts[0].label.text()
    answer(user, label)
    assert (user.session.subject.inputs.t1 == t1) == is_joined


def test_the_bar_names_the_other_patient_unless_names_are_hidden(user, files, tmp_path):
    scan = shutil.copy(files.native, tmp_path / "rest.nii")
    t1 = write_image(tmp_path / "head.nii", np.ones((8, 8, 8), np.int16), np.eye(4))
    (tmp_path / "rest.json").write_text('{"PatientName": "Doe^Jane"}')
    (tmp_path / "head.json").write_text('{"PatientName": "Roe^Sam", "PatientID": "5120"}')
    user.open(scan, t1=t1)
    (bar,) = user.window.notices.doubts
    assert bar.label.text().endswith("It is recorded as: ROE, Sam · ID 5120.")
    assert "ROE" not in str(user.session.subject.findings)
    user.press("H")
    assert "ROE" not in bar.label.text() and "another person" in bar.label.text()


def test_unusable_confounds_hold_the_answers_back_until_the_user_goes_on(user, scan):
    names = "\t".join(f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz")
    short = scan.with_name("sub-01_task-rest_desc-confounds_timeseries.tsv")
    np.savetxt(short, np.zeros((4, 6)), delimiter="\t", header=names, comments="")

    def errors():
        return {each.code for each in user.session.subject.findings if each.level is Level.ERROR}

    user.open(scan)
    assert "companion_not_used" in errors()
    answer(user, "without")
    assert "companion_not_used" not in errors()


def test_a_tr_that_the_site_is_known_to_use_is_offered(user, files, tmp_path):
    path = tmp_path / "KKI_0050772_rois_aal.1D"
    np.savetxt(path, np.load(files.series))
    user.open(path)
    assert user.session.subject.tr is None
    user.window.notices.tr_field.setFocus()
    user.press("Return")
    user.settle()
    assert user.session.subject.tr == 2.5
