import json
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDockWidget, QMainWindow

from app.state.preferences import Preferences
from app.state.session import Session
from app.window import Window
from app.workspaces.docks import as_text
from ml_core.regions import AAL

BOTTOM = Qt.DockWidgetArea.BottomDockWidgetArea


@pytest.fixture
def path(tmp_path, qapp):
    return tmp_path / "settings.json"


def shown(path, qtbot, subject=None):
    window = Window(Session(Preferences(path)), (1366, 768))
    qtbot.addWidget(window)
    if subject is not None:
        window.session.adopt(subject)
    window.show()
    return window


def test_the_layout_and_the_convention_are_remembered(path, qtbot, run):
    first, left = shown(path, qtbot, run), Qt.DockWidgetArea.LeftDockWidgetArea
    first.addDockWidget(left, first.docks.by_title["Diagnoses"])
    first.docks.by_title["Severity"].close()
    first.session.preferences.radiological.set(True)
    first.close()
    second = shown(path, qtbot, run)
    assert second.session.radiological.value
    assert second.dockWidgetArea(second.docks.by_title["Diagnoses"]) == left
    assert not second.docks.by_title["Severity"].isVisible()
    second.arrangement.reset()
    assert second.dockWidgetArea(second.docks.by_title["Diagnoses"]) != left
    assert second.docks.by_title["Severity"].isVisible()
    second.close()


def test_the_one_layout_of_version_1_becomes_that_of_quality(path, qtbot, run):
    old = QMainWindow()
    qtbot.addWidget(old)
    for title in ("Subjects", "Quality", "Why", "Diagnoses", "Severity"):
        old.addDockWidget(BOTTOM, QDockWidget(title, old, objectName=title))
    docks = as_text(old.saveState(1))
    path.write_text(json.dumps({"format_version": 1, "radiological": False, "docks": docks}))
    window = shown(path, qtbot, run)
    assert window.session.preferences.radiological.value is None
    assert window.dockWidgetArea(window.docks.by_title["Severity"]) != BOTTOM
    window.session.workspace.set("quality")
    assert window.dockWidgetArea(window.docks.by_title["Severity"]) == BOTTOM
    assert not window.docks.by_title["Layers"].isVisible()
    qtbot.waitUntil(lambda: window.toolbar.y() > window.banner.y(), timeout=60_000)
    window.close()


def test_two_windows_merge_what_each_has_changed(path):
    earlier = Preferences(path)
    earlier.remember_opened(path.with_name("old.nii"))
    earlier.flush()
    first, second = Preferences(path), Preferences(path)
    first.recent.set(())
    first.theme.set("light")
    first.add_model(path.with_name("a"))
    first.docks.set({"review": "first"})
    first.flush()
    for name in ("new.nii", "newer.nii"):
        second.remember_opened(path.with_name(name))
        second.add_model(path.with_name("b"))
        second.docks.set({"quality": "second"})
        second.flush()
    merged = Preferences(path)
    assert [Path(each).name for each in merged.recent.value] == ["newer.nii", "new.nii"]
    assert {Path(each).name for each in merged.model_folders.value} == {"a", "b"}
    assert merged.theme.value == "light"
    assert merged.docks.value == {"review": "first", "quality": "second"}


@pytest.mark.parametrize("content", [b"", b'{"format_ver', b"\xff\xfe\x00", b"[1]", b"null"])
def test_a_damaged_file_is_kept_and_gets_a_sentence(path, qtbot, content):
    path.write_bytes(content)
    problem = shown(path, qtbot).notices.problem
    (kept,) = path.parent.glob("*damaged*")
    assert kept.read_bytes() == content
    assert problem.isVisible()
    assert str(kept) in problem.label.text()
    assert Preferences(path).problem == ""


def test_a_bad_value_spoils_no_other(path, qtbot, run):
    stored = {"format_version": 1, "radiological": True, "dmn_regions": [116], "docks": "é!"}
    path.write_text(json.dumps(stored))
    window = shown(path, qtbot, run)
    window.session.workspace.set("quality")
    preferences = window.session.preferences
    assert (preferences.radiological.value, preferences.dmn_regions.value) == (
        True,
        AAL.default_mode,
    )
    assert "damaged" in preferences.problem
    assert window.docks.by_title["Quality"].isVisible()
    window.close()


def test_a_newer_version_s_file_is_left_alone(path, qtbot):
    path.write_text(content := '{"format_version": 99}')
    window = shown(path, qtbot)
    assert "newer" in window.notices.problem.label.text()
    window.close()
    assert path.read_text() == content


def test_settings_that_cannot_be_saved_get_a_sentence(path, qtbot):
    preferences = Preferences(path / "settings.json")
    path.write_text("a file, where a folder is needed")
    preferences.radiological.set(True)
    with qtbot.waitSignal(preferences.failed) as failure:
        preferences.flush()
    assert "could not be written" in failure.args[0]


def test_no_other_account_can_read_the_recent_paths(posix, qapp, tmp_path):
    path = tmp_path / "new" / "settings.json"
    preferences = Preferences(path)
    preferences.remember_opened(tmp_path / "Doe_Jane")
    preferences.flush()
    assert [each.stat().st_mode & 0o777 for each in (path, path.parent)] == [0o600, 0o700]
    path.chmod(0o644)  # as 0.2.0 left it
    Preferences(path)
    assert path.stat().st_mode & 0o777 == 0o600
