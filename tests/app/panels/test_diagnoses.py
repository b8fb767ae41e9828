import threading
from dataclasses import replace

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel

from app import theme, wording
from app.panels.base import Fold
from app.panels.results.card import ModelCard
from app.panels.results.diagnoses import DOES_NOT_APPLY, DiagnosesPanel
from app.panels.results.severity import SeverityPanel
from app.panels.results.why.panel import WhyPanel
from app.state import tasks
from app.views.results.scales import PlaceScale
from ml_core.evaluation.repeatability import Repeatability
from ml_core.findings import info, warning
from ml_core.models.evidence import Member, Members
from ml_core.models.result import RESEARCH_NOTICE, Result, Status
from ml_core.models.summary import CHANCE_NOTE, describe, percent
from ml_core.subject import Subject
from tests.app.panels.samples import all_results, click, diagnosis, on_show, words

AUTISM_MODELS = ["consensus", "mcnne", "pft", "csldsvr", "connectome", "coherence"]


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


def test_one_answer_leads_and_the_papers_stay_in_sight(panel, answered):
    assert list(panel.rows) == AUTISM_MODELS
    assert [name for name, row in panel.rows.items() if row.isVisible()] == AUTISM_MODELS[:4]
    assert panel.rows["consensus"].reading.text() == "Resembles the autistic group"
    assert "60% of people got a reading, and 80%" in words(panel)
    assert "It combines Connectome, Coherence and MCNNE." in words(panel)
    assert words(panel.rows["pft"]).startswith(
        "PFT\nLeans comparison, 55%\nProgressive Fourier transform\nright 6 times in 10"
    )
    assert "Comparison 55% · Autism 35% · Asperger 10%" in words(panel.rows["csldsvr"])
    assert "Control" not in words(panel)
    for fold in on_show(panel, Fold):
        click(fold.switch)
    assert "Leans autistic, 70%" in words(panel.rows["connectome"])
    assert "right 7 times in 10" in words(panel.rows["connectome"])
    assert "DSM-5 retired it" in words(panel)


@pytest.mark.parametrize(
    ("autism", "reading"),
    [
        (0.3, "Resembles the comparison group"),
        (0.52, "Inconclusive"),
        (0.7, "Resembles the autistic group"),
    ],
)
def test_the_person_is_marked_at_their_place(panel, session, person, settle, autism, reading):
    session.adopt(person, {"consensus": diagnosis("consensus", autism)})
    settle()
    assert panel.rows["consensus"].reading.text() == reading
    (scale,) = on_show(panel, PlaceScale)
    image, y = scale.grab().toImage(), round(1.5 * scale.line_height)
    marked = [x for x in range(image.width()) if image.pixelColor(x, y) == theme.colours().text]
    assert sum(marked) / len(marked) / image.width() == pytest.approx(autism, abs=0.02)
    assert ("1,000" in words(panel)) == (reading != "Inconclusive")


def test_a_band_shows_how_far_a_repeat_would_move_the_dot(panel, session, person, settle):
    result = diagnosis("consensus", 0.5)
    # With this spread, four repeats in five lie within odds of 1 to 3 and 3 to 1.
    card = replace(result.card, repeatability=Repeatability(0.6062, 300, 100))
    session.adopt(person, {"consensus": replace(result, card=card, run_seconds=300)})
    settle()
    assert "A repeat scan would give 25% to 75%" in words(panel)
    (scale,) = on_show(panel, PlaceScale)
    image, y = scale.grab().toImage(), round(1.5 * scale.line_height) - 6
    drawn = [x for x in range(image.width()) if image.pixel(x, y) != image.pixel(0, y)]
    assert (drawn[0], drawn[-1]) == pytest.approx((scale.x_of(0.25), scale.x_of(0.75)), abs=4)


def test_the_counts_follow_a_prior_that_is_typed_and_never_scrolled(panel, session, answered):
    consensus = panel.rows["consensus"]
    spot, plain = QPointF(5, 5), Qt.KeyboardModifier.NoModifier
    phase, button = Qt.ScrollPhase.NoScrollPhase, Qt.MouseButton.NoButton
    wheel = QWheelEvent(spot, spot, QPoint(), QPoint(0, 120), button, plain, phase, False)
    QApplication.sendEvent(consensus.prior.field, wheel)
    # Odds of 64 to 36 from an even start, times 2 to 98.
    assert consensus.counts.text().endswith("with this result, about 35 are autistic.")
    consensus.prior.field.selectAll()
    QTest.keyClicks(consensus.prior.field, "20")
    QTest.keyClick(consensus.prior.field, Qt.Key.Key_Return)
    assert "about 308 are autistic" in consensus.counts.text()
    assert session.decisions.value.priors == {"autism": 0.2}
    assert session.preferences.priors.value == {}
    consensus.prior.keep.click()
    assert session.preferences.priors.value == {"autism": 0.2}
    assert not consensus.prior.keep.isVisible()


def test_a_member_that_reads_the_other_way_is_named(panel, session, person, settle):
    members = Members(
        (Member("connectome", "asd", "asd", 0.9, 1), Member("coherence", *["control"] * 2, 0.7, 1))
    )
    session.adopt(person, {"consensus": diagnosis("consensus", 0.7, evidence=(members,))})
    settle()
    assert "Coherence reads it the other way." in words(panel)


def test_a_model_that_may_be_guessing_says_so_and_gives_no_counts(panel, session, person, settle):
    guess = diagnosis("consensus", 0.9, auc_interval=(0.48, 0.56))
    session.adopt(person, all_results() | {"consensus": guess})
    settle()
    assert panel.rows["consensus"].reading.text() == "Inconclusive"
    assert CHANCE_NOTE in words(panel.rows["consensus"])
    assert "not shown to beat chance" in words(panel.rows["mcnne"])
    assert "beat chance" not in words(panel.rows["pft"])
    assert "1,000" not in words(panel)


def test_anatomy_alone_gets_one_quiet_line(panel, session, demo, settle):
    session.adopt(Subject("measures", demo.inputs, morphometry=demo.morphometry))
    settle()
    assert words(panel.body) == DOES_NOT_APPLY


def test_run_all_shows_each_model_pending_and_then_its_answer(panel, session, person, gate, settle):
    session.adopt(person)
    settle()
    session.run_models()
    assert {row.reading.text() for row in panel.rows.values()} == {"Running…"}
    assert "Run" not in words(panel).split("\n")
    gate.set()
    settle()
    assert panel.rows["consensus"].reading.text() == "Resembles the autistic group"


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
    session.run_models()
    session.cancel()
    assert {row.reading.text() for row in panel.rows.values()} == {"Not run yet"}


def test_another_person_never_shows_the_last_ones_answers(panel, session, person, answered):
    session.adopt(replace(person, name="someone else"))
    assert "%" not in words(panel)


def test_an_abstention_gives_its_reason_and_no_number(panel, session, person, settle):
    refusal = Result("pft", Status.ABSTAINED, reason="The TR is unknown.")
    session.adopt(person, all_results() | {"pft": refusal})
    settle()
    assert words(panel.rows["pft"]).startswith("PFT\nNo answer")
    assert "The TR is unknown." in words(panel.rows["pft"])
    assert "%" not in words(panel.rows["pft"])


def test_what_every_model_says_is_said_once(panel, session, person, settle):
    session.adopt(person, {n: Result(n, Status.ABSTAINED, reason="Noise.") for n in AUTISM_MODELS})
    settle()
    assert words(panel).count("Noise.") == words(panel).count("No answer") == 1

    task, age = warning("task_run", "A task."), info("age_unknown", "No age.")
    results = {
        "pft": diagnosis("pft", 0.6, (task, warning("odd", "Odd."))),
        "mcnne": diagnosis("mcnne", 0.6, (task, age)),
    }
    session.adopt(person, results)
    settle()
    assert words(panel).count("A task.") == 1
    click(panel.notes.switch)
    assert "MCNNE: No age." in words(panel)
    assert "Odd." in words(panel.rows["pft"])


@pytest.mark.parametrize("kind", [DiagnosesPanel, SeverityPanel, WhyPanel])
def test_rating_blind_hides_every_result(kind, show, session, person, demo, settle):
    session.adopt(replace(person, morphometry=demo.morphometry), all_results())
    shown = show(kind)
    before = words(shown)
    assert "%" in before
    session.preferences.blind.set(True)
    settle()
    assert wording.BLIND_NOTE in words(shown)
    assert not any(character.isdigit() for character in words(shown))
    session.preferences.blind.set(False)
    settle()
    assert words(shown) == before


def test_the_model_card_is_one_click_away(panel, answered):
    click(panel.rows["consensus"].card_button)
    (card,) = on_show(panel, ModelCard)
    for expected in ("Its limits.", "900 people", "ABIDE I", "Leans autistic, 60% to 100%"):
        assert expected in words(card)
    assert "Its method." not in words(card)
    click(on_show(card, Fold)[0].switch)
    assert "Its method." in words(card)
    assert all(figure in words(card) for figure in ("68%", "64%", "0.66 (0.63–0.69)"))
    QTest.keyClick(card, Qt.Key.Key_Escape)
    assert not on_show(panel, ModelCard)


def test_a_users_model_has_a_row_like_any_other_and_its_text_stays_text(
    posix, panel, session, person, tmp_path, settle
):
    folder = tmp_path / "<b>mine & co"
    folder.mkdir()
    (folder / "model.json").write_text('{"format_version": 1, "model": "mcnne", "settings": {}}')
    session.preferences.model_folders.set((str(folder),))
    counts = {"control": 90, "asd": 10}
    result = diagnosis("pft", 0.8, counts=counts)
    session.adopt(person, {str(folder): result})
    settle()
    row = panel.rows[str(folder)]
    assert words(row).startswith("<b>mine & co\nLeans autistic, 80%")
    assert "Percentages hold where 10% of people are autistic" in words(panel)
    assert {label.textFormat() for label in row.findChildren(QLabel)} == {Qt.TextFormat.PlainText}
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
    assert panel.rows[gone].reading.text() == "Could not run"
    assert gone in words(panel.rows[gone])
    assert panel.body.width() <= panel.width()


@pytest.mark.parametrize(
    ("share", "expected"), [(0.9999, ">99%"), (0.0001, "<1%"), (0.5, "50%"), (float("nan"), "–")]
)
def test_a_probability_is_never_rounded_to_certainty(share, expected):
    assert percent(share) == expected


def test_the_terminal_words_a_probability_as_the_window_does():
    result = diagnosis("connectome", 0.001)
    assert "Resembles the comparison group: Comparison >99% · Autism <1%" in describe(result)
    assert "with this result, fewer than 2 are autistic" in describe(result)
    assert "20 in 1,000 of all the people you see are autistic" in describe(result)
