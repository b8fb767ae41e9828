"""Whose scan is open."""

from dataclasses import replace
from datetime import date

import pytest
from PySide6.QtWidgets import QAbstractButton, QComboBox, QLabel, QWidget

from app.dialogs.details import DetailsDialog
from app.state import tasks
from ml_core.quality.verdict import CheckLevel
from ml_core.values import Identity
from tests.app.samples import GatedModels

PERSON = Identity("PERSON, Test", "X4471", date(1951, 3, 4), date(2024, 5, 2))


@pytest.fixture
def patient(run):
    scan = replace(run.scan, identity=PERSON, dicom_study={"PatientID": PERSON.id})
    return replace(run, scan=scan, age=73.9, sex="F")


def all_words(window):
    words = [window.windowTitle()]
    for widget in filter(QWidget.isVisible, window.findChildren(QWidget)):
        words.append(widget.toolTip())
        if isinstance(widget, QLabel | QAbstractButton):
            words.append(widget.text())
        if isinstance(widget, QComboBox):
            words += map(widget.itemText, range(widget.count()))
    return "\n".join(words)


def test_it_names_the_person_within_the_signal_that_changes_the_slices(user, run, patient):
    banner = user.window.banner
    user.adopt(run)
    user.session.adopt(patient)  # and no event is processed
    assert banner.name.text() == "PERSON, Test"
    assert banner.person.text() == "ID X4471 · born 1951-03-04 · 73 y F · scanned 2024-05-02"
    assert user.window.windowTitle() == "PERSON, Test – boldscope"


@pytest.mark.parametrize(("years", "said"), [(1.5, "18 mo F"), (0, "0 mo F"), (7.99, "7 y F")])
def test_an_age_is_given_as_people_say_it(user, run, years, said):
    user.adopt(replace(run, age=years, sex="F"))
    assert user.window.banner.person.text() == said


def test_one_key_hides_every_name_and_path(user, patient, files):
    user.window.opener.open_paths([files.native, files.series])
    user.settle()
    user.adopt(patient)
    secrets = ("PERSON", "X4471", "1951", "2024", "sub-01", "native.nii", str(files.mni.parent))
    assert all(secret in all_words(user.window) for secret in secrets)
    user.press("H")
    assert [secret for secret in secrets if secret in all_words(user.window)] == []
    assert "73 y F" in all_words(user.window)
    user.session.preferences.remember_opened(user.session.subject.inputs.path)
    recent = user.submenu(user.menu_item("File", "Open recent"))
    assert [action.text() for action in recent.actions() if ".nii" in action.text()] == []


def test_dicom_is_radiological_unless_the_user_has_chosen(user, run, patient):
    def left_is_on_the_left(subject):
        user.adopt(subject)
        pane = user.slices.panes[2]
        return pane.point_of((-40, 0, 0)).x() < pane.point_of((40, 0, 0)).x()

    assert [left_is_on_the_left(each) for each in (run, patient, run)] == [True, False, True]
    user.adopt(patient)
    user.press("Ctrl+L")
    assert [left_is_on_the_left(each) for each in (run, patient)] == [True, True]
    user.choose("View", "Radiological for DICOM")
    assert not left_is_on_the_left(patient)


def test_a_typed_name_keeps_the_results_and_is_stored_nowhere(user, files, monkeypatch, home):
    monkeypatch.setattr(tasks, "classify", GatedModels(is_open=True))
    user.open(files.series, tr=2)
    user.press("Ctrl+R")
    user.settle()
    results = user.session.results.by_model
    user.click(user.window.banner.details)
    dialog = user.dialog(DetailsDialog)
    user.type(dialog.name, "PERSON, Test")
    user.confirm(dialog)
    assert user.window.banner.name.text() == "PERSON, Test"
    assert user.session.results.by_model is results
    assert not [
        path for path in home.rglob("*") if path.is_file() and b"PERSON" in path.read_bytes()
    ]


def test_dates_give_the_age_and_an_ambiguous_one_is_refused(user, files):
    user.open(files.series, tr=2)
    user.press("Ctrl+I")
    dialog = user.dialog(DetailsDialog)
    user.type(dialog.born, "03/04/2015")
    user.confirm(dialog)
    assert "year, month and day" in dialog.problem.text()
    user.type(dialog.born, "2015/4/3")
    user.type(dialog.scanned, "2024-10-03")
    user.confirm(dialog)
    assert user.session.subject.age == pytest.approx(9.5, abs=0.01)
    assert user.window.banner.person.text() == "born 2015-04-03 · 9 y · scanned 2024-10-03"


def test_a_correction_survives_stepping_but_not_choosing_the_file_anew(user, files):
    user.window.opener.open_paths([files.series, files.native])
    user.settle()
    user.press("Ctrl+I")
    dialog = user.dialog(DetailsDialog)
    user.type(dialog.age, "12")
    user.type(dialog.name, "PERSON, Test")
    user.confirm(dialog)
    for key, age, name in (("Ctrl+PgDown", None, ""), ("Ctrl+PgUp", 12, "PERSON, Test")):
        user.press(key)
        user.settle()
        assert (user.session.subject.age, user.session.subject.identity.name) == (age, name)
    user.open(files.series)
    assert (user.session.subject.age, user.session.subject.identity.name) == (None, "")


def test_a_pass_names_the_check_that_could_not_be_made(user, run):
    passed = [check for check in run.quality.checks if check.level is CheckLevel.PASS]
    unmade = replace(passed[0], measurement=replace(passed[0].measurement, value=None))
    for checks, is_bare in ((passed, True), ((unmade, *passed[1:]), False)):
        user.adopt(replace(run, quality=replace(run.quality, checks=checks)))
        verdict = user.window.banner.verdict
        assert verdict.text().endswith("Pass") == is_bare
        assert (verdict.property("role") == "good") == is_bare
    user.click(verdict)
    assert user.window.panels["Quality"].isVisible()
