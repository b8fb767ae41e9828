import json

import pytest
from PySide6.QtCore import Qt

from app.state.preferences import Preferences
from app.state.session import Session
from app.window import Window
from ml_core.regions import AAL


@pytest.fixture
def path(tmp_path, qapp):
    return tmp_path / "settings.json"


def shown(path, qtbot):
    window = Window(Session(Preferences(path)), (1366, 768))
    qtbot.addWidget(window)
    window.show()
    return window


def test_the_layout_and_the_convention_are_remembered(path, qtbot):
    first, right = shown(path, qtbot), Qt.DockWidgetArea.RightDockWidgetArea
    first.addDockWidget(right, first.docks.by_title["Subjects"])
    first.docks.by_title["Severity"].close()
    first.session.preferences.radiological.toggle()
    first.close()
    second = shown(path, qtbot)
    assert second.session.preferences.radiological.value
    assert second.dockWidgetArea(second.docks.by_title["Subjects"]) == right
    assert not second.docks.by_title["Severity"].isVisible()
    second.resize(1366, 768)
    second.reset_layout()
    assert second.dockWidgetArea(second.docks.by_title["Subjects"]) != right
    assert second.docks.by_title["Severity"].isVisible()


@pytest.mark.parametrize("content", [b"", b'{"format_ver', b"\xff\xfe\x00", b"[1]", b"null"])
def test_a_damaged_file_is_kept_and_gets_a_sentence(path, qtbot, content):
    path.write_bytes(content)
    problem = shown(path, qtbot).notices.problem
    (kept,) = path.parent.glob("*damaged*")
    assert kept.read_bytes() == content
    assert problem.isVisible()
    assert str(kept) in problem.label.text()
    assert Preferences(path).problem == ""


def test_a_bad_value_spoils_no_other(path, qtbot):
    stored = {"format_version": 1, "radiological": True, "dmn_regions": [116], "docks": "é!"}
    path.write_text(json.dumps(stored))
    window = shown(path, qtbot)
    preferences = window.session.preferences
    assert (preferences.radiological.value, preferences.dmn_regions.value) == (
        True,
        AAL.default_mode,
    )
    assert "damaged" in preferences.problem
    assert window.docks.by_title["Diagnoses"].isVisible()


def test_a_newer_version_s_file_is_left_alone(path, qtbot):
    path.write_text(content := '{"format_version": 2}')
    window = shown(path, qtbot)
    assert "newer" in window.notices.problem.label.text()
    window.close()
    assert path.read_text() == content


def test_settings_that_cannot_be_saved_get_a_sentence(path, qtbot):
    preferences = Preferences(path / "settings.json")
    path.write_text("a file, where a folder is needed")
    preferences.radiological.toggle()
    with qtbot.waitSignal(preferences.failed) as failure:
        preferences.flush()
    assert "could not be written" in failure.args[0]
