from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import Qt

from app.panels.volumes import VolumesPanel
from app.report import anatomy as page
from app.report.contents import Contents
from ml_core.anatomy.segmentation import Segmentation
from ml_core.findings import Topic, error
from ml_core.subject import Subject
from ml_core.values import Inputs, Scan
from ml_core.workflow.classifying import classify
from ml_core.workflow.demo import typical_morphometry
from tests.app.panels.samples import words
from tests.ml_core.anatomy import phantom

HEALTHY = typical_morphometry(75, np.random.default_rng(1))


@pytest.fixture
def patient():
    """With a hippocampus that has lost a third since a visit three years ago."""
    measures = {k: v * (0.65 if "hippo" in k else 1) for k, v in HEALTHY.measures.items()}
    earlier = replace(HEALTHY, visit="<b>Smith 2021</b>", years=-3)
    now = replace(HEALTHY, measures=measures, other_visits=(earlier,))
    affine = np.diag([2.0, 2, 2, 1])
    affine[:3, 3] = -70, -84, -62
    images = (Scan("t1", each[..., None], affine) for each in phantom.brain((70, 85, 62)))
    found = {"morphometry": now, "segmentation": Segmentation(*images)}
    return Subject("someone", Inputs(Path("someone")), age=75, sex="F", **found)


@pytest.fixture
def panel(show, session, settle):
    session.workspace.set("anatomy")
    panel = show(VolumesPanel)
    panel.resize(1000, 400)
    return panel


def row_of(panel, title):
    grid = panel.table.grid
    [found] = grid.findItems(title, Qt.MatchFlag.MatchExactly)
    return [grid.item(found.row(), column) for column in range(grid.columnCount())]


def test_it_shows_the_table_and_has_the_person_graded(panel, session, patient, settle, qtbot):
    session.adopt(patient)
    cells = [item.text() for item in row_of(panel, "Hippocampus")]
    assert cells[1] == f"{patient.morphometry.measures['left-hippocampus'] / 1000:.2f}"
    assert cells[6].startswith("▼") and cells[-1] == f"−{100 * (1 - 0.65 ** (1 / 3)):.1f}% *"
    assert "Small for age: hippocampus" in words(panel)
    qtbot.waitUntil(lambda: session.subject.visits is not None, timeout=60_000)
    assert session.results.by_model["severity"].status == "ok"


def test_a_click_goes_to_that_side_of_the_structure(panel, session, patient, settle, qtbot):
    session.adopt(patient)
    settle()
    grid = panel.table.grid
    for title, column, label in (("Thalamus", 1, 10), ("Hippocampus", 2, 53)):
        place = grid.visualItemRect(row_of(panel, title)[column]).center()
        qtbot.mouseClick(grid.viewport(), Qt.MouseButton.LeftButton, pos=place)
        labels = session.layers.get("t1_labels")
        assert labels.image.value_at(session.cursor.position.value, 0) == label
        assert title.lower() in panel.curves.shown
    assert labels.classes[53] == "Hippocampus, right"


def test_another_persons_measures_are_not_shown(panel, session, patient):
    session.adopt(patient)
    session.adopt(patient.with_findings([error("other", "It is another's.", Topic.ANATOMY)]))
    assert not panel.table.isVisible() and "It is another's." in words(panel)


def test_the_report_keeps_a_visits_name_as_text_or_leaves_it_out(qapp, patient):
    named, anonymous = (
        str(page.anatomy_page(Contents(patient, {}, anonymous=each))) for each in (False, True)
    )
    assert "&lt;b&gt;Smith 2021" in named and "Smith" not in anonymous
    assert "Hippocampal occupancy" in anonymous


def test_the_report_says_what_a_low_grade_does_not_mean(qapp, patient):
    [result] = classify(replace(patient, morphometry=HEALTHY, mmse=29), "severity")
    section = page.severity_section(Contents(patient, {}), result)
    for said in ("Chance of an MMSE under 25", "does not rule impairment out", "measured 29"):
        assert said in section
