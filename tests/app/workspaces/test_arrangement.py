"""The start page, and the workspace that follows the input."""

import shutil

import numpy as np
import pytest
from PySide6.QtWidgets import QAbstractButton, QFileDialog

from app.chrome.start_page import StartPage
from tests.app.samples import write_image


def panels(window):
    docks = window.docks.by_title
    return {title for title, dock in docks.items() if not dock.visibleRegion().isEmpty()}


def button(parent, title):
    buttons = (each for each in parent.findChildren(QAbstractButton) if each.isVisible())
    return next((each for each in buttons if title in (each.text(), each.accessibleName())), None)


@pytest.fixture
def t1(tmp_path):
    return write_image(tmp_path / "head_T1w.nii", np.ones((8, 8, 8), np.int16), np.eye(4))


def test_the_start_page_opens_a_scan_and_lists_recent_paths(user, files, monkeypatch):
    window, page = user.window, user.window.findChild(StartPage)
    assert page.isVisible()
    assert not panels(window)
    user.open(files.broken)
    assert page.isVisible()
    assert window.notices.problem.isVisible()

    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(files.native)], ""))
    user.click(button(page, "Open a scan"))
    user.settle()
    assert window.slices.isVisible()
    assert not page.isVisible()

    user.session.preferences.remember_opened(files.native)
    user.press("Ctrl+W", "H")
    user.settle()
    assert button(page, "native.nii") is None
    user.press("H")
    user.settle()
    user.click(button(page, "native.nii"))
    user.settle()
    assert user.session.subject.inputs.path == files.native


def test_the_workspace_follows_the_input(user, files, t1, planted_cohort):
    for path, workspace, shown in (
        (t1, "anatomy", {"Severity"}),
        (files.series, "review", {"Diagnoses", "Severity"}),
        (planted_cohort, "quality", {"Subjects", "Quality"}),
        (files.native, "review", {"Diagnoses", "Severity"}),
    ):
        user.open(path)
        assert (user.session.workspace.value, panels(user.window)) == (workspace, shown)
        assert user.window.toolbar.buttons[workspace.title()].isChecked()


def test_the_next_file_and_a_correction_keep_the_chosen_workspace(user, files, t1):
    user.window.opener.open_paths([files.native, files.series, t1])
    user.settle()
    user.click(user.window.toolbar.buttons["Quality"])
    user.press("Ctrl+PgDown")
    user.settle()
    user.type(user.window.notices.tr_field, "2")
    user.press("Return")
    user.settle()
    assert (user.session.subject.tr, user.session.workspace.value) == (2, "quality")
    user.press("Ctrl+PgDown")
    user.settle()
    assert user.session.workspace.value == "anatomy"


def test_a_named_workspace_holds_for_the_first_input_only(user, files, t1):
    user.window.opener.start_in("quality")
    user.open(t1)
    assert user.session.workspace.value == "quality"
    user.open(files.series)
    assert user.session.workspace.value == "review"


def test_a_folder_of_one_run_opens_as_that_run_and_leaves_with_it(user, files, tmp_path):
    (folder := tmp_path / "sub-07" / "func").mkdir(parents=True)
    shutil.copy(files.native, folder / "sub-07_task-rest_bold.nii")
    user.open(tmp_path)
    assert user.window.banner.name.text().startswith("sub-07")
    assert (user.session.workspace.value, "Subjects" in panels(user.window)) == ("review", False)
    user.press("F4")
    assert "Subjects" not in panels(user.window)
    user.open(files.series)
    assert not user.window.panels["Subjects"].state.runs


def test_each_workspace_keeps_its_own_panels(user, run):
    user.adopt(run)
    user.window.docks.by_title["Severity"].close()
    for key, has_severity in (("F3", True), ("F2", False)):
        user.press(key)
        user.settle()
        assert ("Severity" in panels(user.window)) == has_severity
    user.choose("View", "Reset the layout")
    user.settle()
    assert panels(user.window) == {"Diagnoses", "Severity"}
