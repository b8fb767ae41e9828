from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QFileDialog

from app import theme
from app.panels.results.severity import SeverityPanel
from app.views.anatomy.bands import BandScale
from ml_core.values import Morphometry
from ml_core.workflow.classifying import classify
from ml_core.workflow.demo import typical_morphometry
from tests.app.panels.samples import click, grade, on_show, words


@pytest.fixture
def panel(show):
    return show(SeverityPanel)


@pytest.fixture
def graded(session, demo, settle):
    """A person of 75 with a small hippocampus."""
    measures = typical_morphometry(75, np.random.default_rng(1)).measures
    factors = {"hippocampus": 0.65, "amygdala": 0.75, "inf-lat-vent": 2.5}
    measures = {k: v * factors.get(k.partition("-")[2], 1) for k, v in measures.items()}
    brain = Morphometry("x", measures)
    subject = replace(demo, morphometry=brain, age=75, synthetic=False, findings=())
    session.adopt(subject, {"severity": classify(subject, "severity")[0]})
    settle()
    return subject


def test_the_grade_comes_with_the_interval_and_the_chance(panel, graded):
    row = panel.rows["severity"]
    click(row.details.switch)
    shown = words(panel)
    assert row.reading.text() == "Mild" and "Assumes that 50% score under 25" in shown
    assert f"Chance of an MMSE under 25: {row.result.probability:.0%}" in shown
    assert f"Estimated MMSE {row.result.mmse.estimate:.0f} (90% interval" in shown
    assert "does not diagnose Alzheimer’s disease" in shown and not panel.open_t1.isVisible()


@pytest.mark.parametrize("has_anatomy", [True, False])
def test_a_measured_score_leads_once(has_anatomy, panel, session, demo, settle):
    subject = replace(demo, mmse=18, morphometry=demo.morphometry if has_anatomy else None)
    session.adopt(subject)
    assert words(panel).startswith("Moderate or worse: MMSE 18, measured")
    session.adopt(subject, {"severity": classify(subject, "severity")[0]})
    settle()
    assert words(panel).count("Moderate or worse: MMSE 18, measured") == 1
    assert ("From anatomy alone: low or none." in words(panel)) == has_anatomy
    assert "does not rule impairment out" not in words(panel)


def test_under_50_there_is_one_line_and_no_grade(panel, session, demo, settle):
    young = replace(demo, age=49.9, mmse=22)
    session.adopt(young, {"severity": classify(young, "severity")[0]})
    settle()
    assert words(panel) == "Not graded under the age of 50."


def test_the_prior_changes_the_whole_grade_without_a_model_running(panel, graded, session):
    row = panel.rows["severity"]
    before = row.mmse.text()
    row.prior.field.setValue(5)
    assert session.jobs.idle and row.reading.text() == "Low or none"
    assert row.mmse.text() != before and row.scale.result.label == "low"
    assert "does not rule impairment out" in words(panel)


@pytest.mark.parametrize(
    ("label", "cell"), [("low", 0.1), ("mild", 0.45), ("moderate_or_worse", 0.8)]
)
def test_only_the_grades_band_is_lit(label, cell, panel, graded):
    (scale,) = on_show(panel, BandScale)
    shares = dict.fromkeys(grade().probabilities, 0.1) | {label: 0.8}
    scale.show_result(replace(grade(), probabilities=shares))
    picture, accent = scale.grab().toImage(), QColor(theme.colours().accent)
    lit = [x for x in (0.1, 0.45, 0.8) if picture.pixelColor(int(x * scale.width()), 1) == accent]
    assert lit == [cell]


def test_without_anatomy_it_says_what_it_needs(panel, session, person):
    session.adopt(person)
    assert "needs brain anatomy" in words(panel) and panel.open_t1.isVisible()


def test_opening_freesurfer_output_from_the_panel_gives_a_grade(
    panel, session, freesurfer_subject, monkeypatch, settle
):
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(freesurfer_subject))
    click(panel.open_folder)
    settle()
    assert panel.rows["severity"].reading.text() == "Low or none"


def test_a_cancelled_file_dialog_changes_nothing(panel, session, person, monkeypatch, settle):
    session.adopt(person)
    settle()
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: ("", ""))
    click(panel.open_t1)
    click(panel.open_table)
    assert session.jobs.idle
    assert session.subject is person
