import threading
from dataclasses import replace

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel

from app import wording
from app.panels.results.card import ModelCard
from app.panels.results.diagnoses import DiagnosesPanel
from app.panels.results.severity import SeverityPanel
from app.panels.results.why.panel import WhyPanel
from app.state import tasks
from app.views.results.scales import ShareBar
from ml_core.findings import info, warning
from ml_core.models.result import RESEARCH_NOTICE, Result, Status
from ml_core.models.summary import describe, percent
from tests.app.panels.samples import all_results, click, diagnosis, on_show, words

AUTISM_MODELS = ["consensus", "connectome", "coherence", "mcnne", "pft", "csldsvr"]


@pytest.fixture
def panel(show):
    return show(DiagnosesPanel)


@pytest.fixture
def gate(monkeypatch):
    """Models that give the sample results once the gate opens."""
    opened = threading.Event()

    def classify(subject, names, progress, on_prepared, on_result):
        opened.wait(10)
        for name in names:
            on_result(name, all_results()[name])

    monkeypatch.setattr(tasks, "classify", classify)
    yield opened
    opened.set()


def test_an_empty_panel_says_what_to_do_next(panel):
    assert "Open a resting-state scan" in words(panel)
    assert RESEARCH_NOTICE in words(panel)
    assert not panel.run_all.isVisible()


def test_each_answer_has_its_label_probabilities_and_record(panel, answered):
    assert list(panel.rows) == AUTISM_MODELS
    assert panel.rows["pft"].answer.text() == "Control 55%"
    assert "Control 55% · Autism 35% · Asperger 10%" in words(panel.rows["csldsvr"])
    assert "✓ AUC 0.74 (0.70–0.78), above chance" in words(panel.rows["connectome"])
    assert "DSM-5 retired it" in words(panel)


def test_the_consensus_names_who_dissents_and_follows_the_prior(panel, session, answered):
    consensus = panel.rows["consensus"]
    assert "Coherence dissents" in words(consensus)
    # Odds of 64 to 36 from an even start, times 2 to 98.
    assert "Autism 3.5% where 2% of people are autistic" in words(consensus)
    session.preferences.prior.set(0.2)
    assert "Autism 31% where 20% of people are autistic" in words(consensus)


def test_without_a_consensus_the_first_answer_carries_the_prior(panel, session, person, settle):
    session.adopt(person, {"pft": diagnosis("pft", 0.8)})
    settle()
    assert "Autism 7.5% where 2% of people are autistic" in words(panel.rows["pft"])


def test_a_model_that_may_be_guessing_differs_in_words_and_in_pattern(panel, answered):
    def shades_along(name):
        (bar,) = on_show(panel.rows[name], ShareBar)
        image = bar.grab().toImage()
        return len({image.pixel(x, image.height() // 2) for x in range(5, 40)})

    assert "not shown to be above chance" in words(panel.rows["mcnne"])
    assert shades_along("mcnne") > 1
    assert shades_along("pft") == 1


def test_run_all_shows_each_model_pending_and_then_its_answer(panel, session, person, gate, settle):
    session.adopt(person)
    settle()
    click(panel.run_all)
    assert {row.answer.text() for row in panel.rows.values()} == {"Running…"}
    gate.set()
    settle()
    assert panel.rows["consensus"].answer.text() == "Autism 64%"


def test_one_model_is_run_and_explained_without_leaving_its_button(
    panel, session, person, gate, settle
):
    session.adopt(person)
    settle()
    gate.set()
    action = panel.rows["pft"].action
    action.setFocus()
    QTest.keyClick(action, Qt.Key.Key_Space)
    settle()
    assert list(session.results.by_model) == ["pft"]
    assert panel.focusWidget() is action
    QTest.keyClick(action, Qt.Key.Key_Return)
    assert session.explained.value == "pft"


def test_cancelling_leaves_no_model_pending(panel, session, person, gate, settle):
    session.adopt(person)
    settle()
    click(panel.run_all)
    session.cancel()
    assert {row.answer.text() for row in panel.rows.values()} == {""}


def test_another_person_never_shows_the_last_ones_answers(panel, session, person, answered):
    session.adopt(replace(person, name="someone else"))
    assert "%" not in words(panel)


def test_an_abstention_gives_its_reason_and_no_number(panel, session, person, settle):
    refusal = Result("pft", Status.ABSTAINED, reason="The TR is unknown.")
    session.adopt(person, all_results() | {"pft": refusal})
    settle()
    assert words(panel.rows["pft"]).split("\n")[:3] == ["PFT", "Abstained", "The TR is unknown."]
    assert "%" not in words(panel.rows["pft"])


def test_what_every_model_says_is_said_once(panel, session, person, settle):
    session.adopt(person, {n: Result(n, Status.ABSTAINED, reason="Noise.") for n in AUTISM_MODELS})
    settle()
    assert words(panel).count("Noise.") == 1

    task, age = warning("task_run", "A task."), info("age_unknown", "No age.")
    results = {
        "pft": diagnosis("pft", 0.6, (task, warning("odd", "Odd."))),
        "mcnne": diagnosis("mcnne", 0.6, (task, age)),
    }
    session.adopt(person, results)
    settle()
    assert words(panel).count("A task.") == 1
    assert "MCNNE: No age." in words(panel)
    assert "Odd." in words(panel.rows["pft"])


def test_only_the_demo_is_marked_synthetic(panel, session, person, demo, settle):
    session.adopt(person)
    assert wording.SYNTHETIC_NOTE not in words(panel)
    session.adopt(demo)
    assert wording.SYNTHETIC_NOTE in words(panel)


@pytest.mark.parametrize("kind", [DiagnosesPanel, SeverityPanel, WhyPanel])
def test_rating_blind_hides_every_result(kind, show, session, answered, settle):
    shown = show(kind)
    before = words(shown)
    assert "%" in before
    session.preferences.blind.set(True)
    assert wording.BLIND_NOTE in words(shown)
    assert not any(character.isdigit() for character in words(shown))
    session.preferences.blind.set(False)
    settle()
    assert words(shown) == before


def test_the_model_card_is_one_click_away(panel, answered):
    click(panel.rows["mcnne"].card_button)
    (card,) = on_show(panel, ModelCard)
    for expected in ("Its method.", "Its limits.", "900 people (ABIDE I)", wording.CHANCE_NOTE):
        assert expected in words(card)
    QTest.keyClick(card, Qt.Key.Key_Escape)
    assert not on_show(panel, ModelCard)


def test_a_users_model_has_a_row_like_any_other_and_its_text_stays_text(
    panel, session, person, tmp_path, settle
):
    folder = tmp_path / "<b>mine & co"
    folder.mkdir()
    (folder / "model.json").write_text('{"format_version": 1, "model": "mcnne", "settings": {}}')
    session.preferences.model_folders.set((str(folder),))
    counts = {"control": 90, "asd": 10}
    result = diagnosis("pft", 0.8, population="<img src=x>", counts=counts)
    session.adopt(person, {str(folder): result})
    settle()
    row = panel.rows[str(folder)]
    assert words(row).startswith("<b>mine & co\nAutism 80%")
    assert "about half" not in words(panel)
    assert {label.textFormat() for label in row.findChildren(QLabel)} == {Qt.TextFormat.PlainText}
    assert "&lt;img src=x&gt;" in "".join(label.toolTip() for label in row.findChildren(QLabel))
    click(row.remove_button)
    assert list(panel.rows) == AUTISM_MODELS


def test_a_users_model_whose_folder_is_gone_fails_in_its_own_row(
    panel, session, person, tmp_path, settle
):
    gone = str(tmp_path / ("a_very_long_folder_name_" * 6))
    session.preferences.model_folders.set((gone,))
    session.adopt(person)
    settle()
    click(panel.rows[gone].action)
    settle()
    assert panel.rows[gone].answer.text() == "Failed"
    assert gone in words(panel.rows[gone])
    assert panel.body.width() <= panel.width()


@pytest.mark.parametrize(
    ("share", "expected"), [(0.9999, ">99%"), (0.0001, "<1%"), (0.5, "50%"), (float("nan"), "–")]
)
def test_a_probability_is_never_rounded_to_certainty(share, expected):
    assert percent(share) == expected


def test_the_terminal_words_a_probability_as_the_window_does():
    result = diagnosis("connectome", 0.001)
    assert wording.answer(result) == "Control >99%"
    assert "Control >99%, Autism <1%" in describe(result)
    assert "Autism <0.1% where 2%" in describe(result)
