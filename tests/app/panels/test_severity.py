from dataclasses import replace

import pytest
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QFileDialog

from app import theme
from app.panels.results.severity import SeverityPanel
from app.views.results.scales import BandScale
from ml_core.models.result import Result, Status
from tests.app.panels.samples import click, grade, on_show, words


@pytest.fixture
def panel(show):
    return show(SeverityPanel)


def is_lit_at(scale, mmse):
    pixel = scale.grab().toImage().pixelColor(int(scale.x_of_mmse(mmse)), scale.line_height + 1)
    return pixel == QColor(theme.colours().accent)


def test_the_grade_comes_with_its_bands_and_interval(panel, answered):
    shown = words(panel)
    assert "Mild 60%" in shown
    assert "Estimated MMSE 22 (90% interval 17–28)" in shown
    assert "includes healthy people" in shown
    assert "does not diagnose Alzheimer’s disease" in shown
    assert not panel.open_t1.isVisible()


@pytest.mark.parametrize(
    ("label", "scores"),
    [
        ("low", range(25, 31)),
        ("mild", range(20, 25)),
        ("moderate_or_worse", range(20)),
        ("severe", range(10)),
    ],
)
def test_the_lit_band_holds_exactly_its_mmse_scores(label, scores, panel, session, person, settle):
    session.adopt(person, {"severity": replace(grade(), probabilities={label: 1.0})})
    settle()
    (scale,) = on_show(panel, BandScale)
    assert [mmse for mmse in range(31) if is_lit_at(scale, mmse)] == list(scores)


def test_without_anatomy_it_says_what_it_needs(panel, session, person, settle):
    session.adopt(person)
    assert "needs brain anatomy" in words(panel)
    assert panel.open_t1.isVisible()
    session.adopt(person, {"severity": Result("severity", Status.NEEDS_INPUT, reason="Open a T1.")})
    settle()
    assert "Open a T1." in words(panel)
    assert panel.open_t1.isVisible()


def test_opening_freesurfer_output_from_the_panel_gives_a_grade(
    panel, session, freesurfer_subject, monkeypatch, settle
):
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(freesurfer_subject))
    click(panel.open_folder)
    settle()
    assert panel.rows["severity"].answer.text().startswith("Low or none")


def test_a_cancelled_file_dialog_changes_nothing(panel, session, person, monkeypatch):
    session.adopt(person)
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: ("", ""))
    click(panel.open_t1)
    click(panel.open_table)
    assert session.jobs.idle
    assert session.subject is person
