from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from nibabel.affines import from_matvec
from PySide6.QtCore import Qt
from scipy.spatial.transform import Rotation

from app.panels.volumes import VolumesPanel
from app.report import anatomy as page
from app.report.contents import Contents
from app.views.slices.orthogonal import SlicesView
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
    left = patient.morphometry.measures["left-hippocampus"] / 1000
    assert cells[1].startswith(f"{left:.2f} (▼")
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


def test_a_selected_row_keeps_its_red_and_the_last_column_stays_in_sight(
    panel, session, patient, settle
):
    session.adopt(patient)
    panel.resize(panel.table.full_size.width() + 200, 300)
    settle()
    grid, cells = panel.table.grid, row_of(panel, "Hippocampus")
    grid.selectRow(cells[0].row())
    picture = grid.viewport().grab(grid.visualItemRect(cells[0]).adjusted(20, 0, 0, 0)).toImage()
    pixels = np.ndindex(picture.width(), picture.height())
    assert any((c := picture.pixelColor(x, y)).red() > c.green() + 60 for x, y in pixels)
    assert grid.viewport().rect().contains(grid.visualItemRect(cells[-1]))
    assert panel.curves.isVisible()


def test_an_earlier_visit_is_shown_aligned_beside_this_one(panel, session, patient, qtbot):
    own = patient.segmentation
    move = from_matvec(Rotation.from_euler("xz", [12, -8], degrees=True).as_matrix(), [9, -20, 4])
    moved = (replace(each, affine=move @ each.affine) for each in (own.t1, own.labels))
    images = {patient.morphometry.other_visits[0].visit: Segmentation(*moved)}
    session.adopt(replace(patient, visits=(), visit_images=images))
    panel.compare_button.click()
    stack = session.layers
    qtbot.waitUntil(lambda: len(stack.shown) == 2 and stack.shown[1].id.startswith("visit"))
    assert (stack.comparison.value, stack.shown[1].title) == (
        "side_by_side",
        "T1, 3.0 years earlier",
    )
    assert stack.shown[1].image.scan.affine == pytest.approx(own.t1.affine, abs=0.01)
    session.adopt(replace(patient, inputs=Inputs(Path("someone else"))))
    assert (stack.comparison.value, stack.ids) == ("blend", ["t1", "t1_labels"])


def test_coronals_can_be_angled_to_a_tilted_hippocampus(panel, show, session, patient):
    tilt = from_matvec(Rotation.from_euler("xy", [-30, 10], degrees=True).as_matrix())
    own = patient.segmentation
    tilted = (replace(each, affine=tilt @ each.affine) for each in (own.t1, own.labels))
    session.adopt(replace(patient, segmentation=Segmentation(*tilted)))
    slices = show(SlicesView)
    panel.angle_button.click()
    assert (slices.scene.turn @ tilt)[:3, :3] == pytest.approx(np.eye(3), abs=0.05)


def test_another_persons_measures_are_not_shown(panel, session, patient):
    session.adopt(patient)
    session.adopt(patient.with_findings([error("other", "It is another's.", Topic.ANATOMY)]))
    assert not panel.table.isVisible() and "It is another's." in words(panel)


def test_the_report_keeps_a_visits_name_as_text_or_leaves_it_out(qapp, patient):
    named, anonymous = (
        page.brain_volumes(Contents(patient, {}, anonymous=each)).body for each in (False, True)
    )
    assert "&lt;b&gt;Smith 2021" in named and "Smith" not in anonymous
    assert "Hippocampal occupancy" in anonymous


def test_the_report_says_what_a_low_grade_does_not_mean(qapp, patient):
    [result] = classify(replace(patient, morphometry=HEALTHY, mmse=29), "severity")
    section = page.severity(Contents(patient, {"severity": result})).body
    for said in ("Chance of an MMSE under 25", "does not rule impairment out", "MMSE 29, measured"):
        assert said in section


def test_a_tall_panel_sets_no_size_before_its_table_is_drawn(panel, qtlog):
    panel.resize(400, 900)
    assert [each.message for each in qtlog.records if "Negative sizes" in each.message] == []
