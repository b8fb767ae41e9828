"""The panels in the real window: keys, focus, and the shipped models' own evidence."""

from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QApplication, QFileDialog, QLabel

from app.views.results.connectivity import ConnectivityView
from ml_core.models.result import Status
from tests.app.panels.samples import all_results, choose, click, on_show, words


@pytest.fixture(autouse=True)
def opened(window, session, person, settle):
    quality = replace(person.quality, flagged=np.isin(np.arange(160), (7, 90, 150)))
    session.adopt(replace(person, quality=quality), all_results())
    settle()


def test_the_quality_keys(user, session, person, settle):
    visited = []
    for key in ("Shift+F", "Shift+F", "F"):
        user.press(key)
        visited.append(session.cursor.volume.value)
    assert visited == [150, 90, 150]


def test_tab_walks_down_an_explanation_and_arrows_stay_in_its_lists(user, window, session, settle):
    why = window.panels["Why"]
    user.press("Y")
    assert why.models.currentText() == "Consensus"
    session.explain("connectome")
    settle()
    why.models.setFocus()
    stops = [why.models]
    while not isinstance(stops[-1], ConnectivityView):
        user.press("Tab")
        stop = QApplication.focusWidget()
        assert why.isAncestorOf(stop) and stop not in stops
        assert not stop.visibleRegion().isEmpty()
        stops.append(stop)
    tops = [stop.mapTo(why.body, QPoint()).y() for stop in stops if why.body.isAncestorOf(stop)]
    assert len(tops) > 1 and tops == sorted(tops)
    position = session.cursor.position.value
    user.press("Down")
    assert "r = 0.10" in stops[-1].reading[1]
    assert session.cursor.position.value == position


def test_the_shipped_models_answer_in_view_and_each_is_explained(window, session, demo, settle):
    diagnoses, why = window.panels["Diagnoses"], window.panels["Why"]
    session.adopt(demo)
    click(window.toolbar.buttons["Run all"])
    settle()
    results = session.results.by_model
    assert results["connectome"].status is results["severity"].status is Status.OK
    for row in (diagnoses.rows[name] for name in ("consensus", "mcnne", "pft", "csldsvr")):
        assert row.reading.visibleRegion().boundingRect() == row.reading.rect()

    click(diagnoses.rows["mcnne"].action)
    for title in [why.models.itemText(index) for index in range(why.models.count())]:
        choose(why.models, title)
        settle()
        assert "Among people it had not seen" in words(why)
        assert why.body.width() <= why.width()
        assert not any("nan" in label.text().split() for label in on_show(why, QLabel))


def test_a_model_that_the_user_trained_is_run_and_explained_like_a_shipped_one(
    user, window, session, boldscope, planted_cohort, tmp_path, monkeypatch, settle
):
    folder = tmp_path / "our clinic"
    assert boldscope("train", "connectome", planted_cohort, "-o", folder).status == 0
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(folder))
    user.choose("Models", "Add a trained model")
    user.open(next(planted_cohort.parent.rglob("*.npy")), tr=2.0)
    row = window.panels["Diagnoses"].rows[str(folder)]
    for _ in ("Run", "Why"):
        click(row.action)
        settle()
    why = window.panels["Why"]
    assert why.models.currentText() == "our clinic"
    assert session.results.by_model[str(folder)].card.record.n == 48
    assert session.layers.shown[-1].from_results
