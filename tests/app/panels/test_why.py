from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel

from app.panels.results.why.panel import WhyPanel
from app.panels.results.why.regions import OverlaySwitch
from app.state.layers import Image, Layer
from app.views.results.bars import Bars
from app.views.results.connectivity import ConnectivityView
from app.views.results.expert_inputs import ExpertInputs
from app.views.results.scales import AmongOthers
from ml_core.models.summary import CHANCE_NOTE
from ml_core.regions import AAL
from ml_core.signals.template import template
from tests.app.panels.samples import (
    ANGULAR_L,
    PRECUNEUS_R,
    choose,
    click,
    evidence_map,
    on_show,
    value_at,
    words,
)

# From the AAL atlas's published centres; negative x is the left.
IN_PRECUNEUS_R, IN_ANGULAR_L, IN_ANGULAR_R = (10, -56, 44), (-44, -61, 36), (46, -60, 39)


@pytest.fixture
def panel(show, answered):
    return show(WhyPanel)


@pytest.fixture
def explain(panel, settle):
    def pick(title):
        choose(panel.models, title)
        settle()

    return pick


def test_with_no_answer_it_says_what_to_do(show):
    assert "Run a model" in words(show(WhyPanel))


def test_the_consensus_comes_first_with_its_members(panel):
    assert panel.models.currentText() == "Consensus"
    assert "Coherence\nAutism 45%" in words(panel)
    assert "MCNNE\nAutism 52%" in words(panel)
    assert "agree" not in words(panel).replace("agreement is no second opinion", "")


def test_the_score_is_placed_among_controls_and_patients(panel, explain):
    explain("Connectome")
    # Controls are spread evenly from -1 to 1, patients from 0 to 2, and the score is 0.5.
    (picture,) = on_show(panel, AmongOthers)
    assert picture.x_of(0.5) == pytest.approx(picture.width() / 2)


def test_three_classes_get_one_set_of_percentages(panel, explain):
    explain("CSLDSVR")
    assert "Comparison 55% · Autism 35% · Asperger 10%" in words(panel)
    assert "Leans comparison, 55%" in words(panel) and "45%" not in words(panel)
    assert "such a lean was right 6 times in 10" in words(panel)


def test_closing_it_takes_the_weights_off_the_brain(panel, session, explain):
    explain("Connectome")
    assert evidence_map(session)
    panel.hide()
    assert evidence_map(session) is None


def test_the_weighty_regions_are_painted_on_their_own_side(panel, session, explain):
    explain("Connectome")
    overlay = evidence_map(session)
    assert overlay.from_results
    places = (IN_PRECUNEUS_R, IN_ANGULAR_L, IN_ANGULAR_R)
    assert [value_at(overlay, mm) for mm in places] == [1, -0.5, 0]
    (switch,) = on_show(panel, OverlaySwitch)
    click(switch)
    assert evidence_map(session) is None


def test_a_region_is_reached_by_mouse_and_by_keyboard(panel, session, explain):
    explain("Connectome")
    regions, _ = on_show(panel, Bars)
    assert [(bar.name, bar.length) for bar in regions.bars] == [
        ("Precuneus, right", 1),
        ("Angular gyrus, left", -0.5),
    ]
    click(regions, regions.row_area(1).center().toPoint())
    assert session.cursor.region.value == ANGULAR_L
    QTest.keyClick(regions, Qt.Key.Key_Up)
    assert session.cursor.region.value == PRECUNEUS_R


def test_a_connection_shows_both_its_ends(panel, session, explain, settle):
    explain("Connectome")
    _, connections = on_show(panel, Bars)
    visited = []
    for _ in range(2):
        click(connections, connections.row_area(0).center().toPoint())
        visited.append(session.cursor.region.value)
    settle()
    overlay = evidence_map(session)
    assert visited == [ANGULAR_L, PRECUNEUS_R]
    assert overlay.classes[value_at(overlay, IN_ANGULAR_L)] == AAL.titles[ANGULAR_L]
    assert overlay.classes[value_at(overlay, IN_PRECUNEUS_R)] == AAL.titles[PRECUNEUS_R]
    assert np.isnan(value_at(overlay, IN_ANGULAR_R))


def test_the_matrix_draws_reads_and_exports_the_same_cell(panel, session, explain):
    explain("Connectome")
    (matrix,) = on_show(panel, ConnectivityView)
    assert len(matrix.regions) == 100  # those that the model did not read are left out
    area = matrix.matrix_area
    cell = area.topLeft() + QPointF(ANGULAR_L + 0.5, PRECUNEUS_R + 0.5) * area.width() / 100
    point = QPoint(int(cell.x()), int(cell.y()))
    colour = matrix.grab().toImage().pixelColor(point)
    assert colour.red() > 2 * colour.blue()
    click(matrix, point)
    assert matrix.reading == (
        "Precuneus, right – Angular gyrus, left",
        "r = 0.90, comparison group 0.10",
    )
    assert session.cursor.region.value == PRECUNEUS_R
    QTest.keyClick(matrix, Qt.Key.Key_Right)
    assert matrix.reading == (
        "Precuneus, right – Angular gyrus, right",
        "r = 0.10, comparison group 0.10",
    )
    table = matrix.numbers()
    row = table["person_r"].argmax()
    assert (table["region_1"][row], table["region_2"][row]) == ("Angular_L", "Precuneus_R")


def test_one_models_map_leaves_with_its_explanation(panel, session, explain):
    explain("Connectome")
    explain("CSLDSVR")
    assert evidence_map(session) is None


def test_a_map_that_is_late_never_reaches_the_next_person(panel, session, person, settle):
    session.explain("connectome")
    session.adopt(replace(person, name="someone else"))
    settle()
    assert evidence_map(session) is None
    assert "%" not in words(panel)


def test_rating_blind_takes_the_map_away(panel, session, explain):
    explain("Connectome")
    session.preferences.blind.set(True)
    assert evidence_map(session) is None


def test_regions_are_never_painted_over_a_native_image(panel, session, explain):
    session.layers.show(Layer("native", "Raw run", Image(template(), "native")))
    session.layers.choose(["native"])
    assert not session.layers.in_mni
    explain("Connectome")
    assert [layer.id for layer in session.layers.shown] == ["anatomy", "weights"]


@pytest.mark.parametrize("radiological", [False, True])
def test_mcnnes_images_follow_the_display_convention(radiological, panel, session, explain, settle):
    explain("MCNNE")
    assert CHANCE_NOTE in words(panel)
    session.preferences.radiological.set(radiological)
    settle()
    (inputs,) = on_show(panel, ExpertInputs)
    image, middle, y = inputs.grab().toImage(), inputs.width() // 2, 3 * inputs.line_height
    left, right = (image.pixelColor(middle + shift, y).green() for shift in (-12, 12))
    assert (right > left) == radiological
    assert "axial 20%, 70%, 10%" in inputs.accessibleName()


def test_pfts_votes_stand_under_the_right_side(panel, session, explain, settle):
    explain("PFT")
    assert "Autism: 11, Comparison: 11" in words(panel)
    columns = {
        title: {label.x() for label in on_show(panel, QLabel) if label.text() == title}
        for title in ("Left", "Right", "● Autism", "○ Comparison")
    }
    assert columns["Left"] == columns["● Autism"] != columns["Right"] == columns["○ Comparison"]
    click(*on_show(panel, OverlaySwitch))
    settle()
    overlay = evidence_map(session)
    assert overlay.classes[value_at(overlay, IN_ANGULAR_L)] == "Autism"
    assert overlay.classes[value_at(overlay, IN_ANGULAR_R)] == "Comparison"


def test_the_volumes_behind_a_grade_are_percentiles(panel, explain):
    explain("Dementia severity")
    (bars,) = on_show(panel, Bars)
    assert [(bar.name, bar.length, bar.figure) for bar in bars.bars] == [
        ("Hippocampus\n5,400 mm³, −1.3 points", 0.03, "3rd")
    ]
    assert "1,000" not in words(panel)
