import re
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from app.panels.quality.panel import QualityPanel
from app.panels.quality.preprocess_dialog import PreprocessDialog
from app.state.presets import show_preset
from app.views.plots.quality import CarpetView, CleanedCarpetView, MotionView
from app.views.results.bars import Bars
from ml_core.findings import info, warning
from ml_core.preprocess.settings import PRESETS, Settings
from ml_core.quality.assessment import assess
from ml_core.quality.checks import CHECKS
from ml_core.quality.ranking import FILE_INTEGRITY, LEADING
from ml_core.quality.verdict import Limits
from ml_core.regions import AAL
from ml_core.signals.cleaning import STRATEGIES, Strategy
from ml_core.values import Confounds
from tests.app.panels.samples import choose, click, on_show, words


@pytest.fixture
def panel(show):
    return show(QualityPanel)


def with_quality(subject, **fields):
    return replace(subject, quality=replace(subject.quality, **fields))


def test_an_empty_panel_says_what_to_do_next(panel):
    assert words(panel) == "Open a scan to see whether it can be trusted."


def test_doubts_about_the_input_stand_above_the_checks(panel, session, person, settle):
    session.adopt(replace(person, findings=(info("a", "A guess."), warning("b", "A doubt."))))
    settle()
    said = words(panel)
    assert said.index("A doubt.") < said.index("Temporal SNR") < said.index("A guess.")


def titles(panel):
    return [row.check.title for row in panel.checks.rows if row.isVisible()]


def failing(subject, name):
    return with_quality(subject, checks=subject.quality.with_limits({name: Limits(fail=-1)}).checks)


def test_faults_lead_then_motion_and_snr_and_a_sound_file_takes_one_line(
    panel, session, person, settle
):
    assert {*LEADING, *FILE_INTEGRITY} <= {check.id for check in CHECKS}
    session.adopt(failing(person, "frozen_percent"))
    settle()
    assert titles(panel)[:2] == ["Frozen signal", "Head motion"]
    assert "Temporal SNR" in titles(panel)[2] and "Blank volumes" not in titles(panel)
    assert panel.checks.integrity.switch.text().startswith("File integrity: ")
    click(panel.checks.integrity.switch)
    assert len(titles(panel)) == len(person.quality.checks)


def test_a_failed_head_motion_shows_the_largest_movement_for_this_run_only(
    panel, session, person, settle
):
    moved = with_quality(person, framewise_displacement=np.eye(160)[71])
    session.workspace.set("quality")
    session.adopt(failing(moved, "fd_mean"))
    show_preset(session, "mean")
    settle()
    for _ in range(2):  # and the first step at each run goes to its worst check
        panel.checks.step(1)
        assert (session.layers.ids, session.cursor.volume.value) == (["change"], 71)
        session.adopt(
            replace(failing(moved, "fd_mean"), inputs=replace(person.inputs, name="next"))
        )
        assert session.layers.ids == ["mean"]


def test_the_cleaned_carpet_has_lost_what_the_strategy_removes(show, session, person, settle):
    session.adopt(person)
    view = show(CleanedCarpetView)
    session.display.strategy.set(
        Strategy("GSR", motion=False, global_signal=True, band_hz=None, censor=False)
    )
    settle()
    view.refresh()
    settle()
    (lane,) = view.lanes()
    signal = person.quality.global_signal - person.quality.global_signal.mean()
    before, after = (
        np.abs(rows @ signal).max() for rows in (person.quality.carpet.values, lane.heatmap.values)
    )
    assert after < 1e-4 * before
    assert re.search(
        r"\b15[67] degrees of freedom", view.freedom.text()
    )  # 160, less trends and one signal


def test_a_strategy_stays_for_the_next_input_only_if_it_can_apply(session, person, settle):
    for name, kept in (("none", STRATEGIES["none"]), ("36p", None)):
        session.adopt(person)
        session.display.strategy.set(STRATEGIES[name])
        settle()
        assert session.display.strategy.value is STRATEGIES[name]
        session.adopt(
            replace(person, scan=None, confounds=None, inputs=replace(person.inputs, name="next"))
        )
        settle()
        assert session.display.strategy.value is kept
        assert session.series.cleaned is not None


def test_motion_is_placed_among_abides(panel, session, person, settle):
    median_of_abide = 0.0813
    quality = assess(None, "mni", person.raw_series, None, median_of_abide)
    session.adopt(replace(person, scan=None, quality=quality))
    settle()
    assert "50 moved less than this person" in words(panel)


def test_the_button_walks_round_the_flagged_volumes(panel, session, person, settle):
    session.adopt(with_quality(person, flagged=np.isin(np.arange(160), (7, 90))))
    settle()
    visited = []
    for _ in range(3):
        click(panel.next_flagged)
        visited.append(session.cursor.volume.value)
    assert visited == [7, 90, 7]


def test_the_least_covered_region_is_first_and_a_click_goes_there(panel, session, person, settle):
    coverage = np.ones(116)
    coverage[[40, 5]] = 0.2, 0.7
    session.adopt(with_quality(person, coverage=coverage))
    settle()
    (bars,) = on_show(panel, Bars)
    assert [bar.figure for bar in bars.bars] == ["20%", "70%"]
    click(bars, bars.row_area(0).center().toPoint())
    assert AAL.names[session.cursor.region.value] == "Amygdala_L"


@pytest.fixture
def asked(session, monkeypatch):
    settings = []
    monkeypatch.setattr(session, "preprocess", settings.append)
    return settings


@pytest.fixture
def dialog(panel, session, person, asked, settle):
    session.adopt(replace(person, space="native"))
    settle()
    click(panel.preprocess)
    return on_show(panel, PreprocessDialog)[0]


def test_enter_preprocesses_with_the_defaults(dialog, asked):
    QTest.keyClick(dialog, Qt.Key.Key_Return)
    assert asked == [Settings()]


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_gives_its_settings_and_keeps_the_slice_order(name, dialog, asked):
    choose(dialog.slice_order, "Descending: n, n−1, …")
    choose(dialog.preset, dialog.preset.itemText(dialog.preset.findData(name)))
    assert dialog.preset.currentData() == name
    QTest.keyClick(dialog, Qt.Key.Key_Return)
    assert asked == [replace(PRESETS[name], slice_order="descending")]


def test_a_changed_field_is_used_and_is_no_longer_called_a_preset(dialog, asked):
    click(dialog.qmft)
    assert dialog.preset.currentIndex() == -1
    QTest.keyClick(dialog, Qt.Key.Key_Return)
    assert asked[0].qmft


def test_settings_meant_for_one_person_are_not_applied_to_the_next(dialog, panel, session, demo):
    session.adopt(demo)
    assert not on_show(panel, PreprocessDialog)


def test_the_motion_plot_exports_powers_displacement(show, session, person):
    motion = np.zeros((160, 6))
    motion[30:, 0], motion[60:, 5] = 0.7, 0.002
    quality = assess(None, "mni", person.raw_series, Confounds(motion), None)
    session.adopt(replace(person, quality=quality))
    table = show(MotionView).numbers()
    assert table["time_s"][30] == 60
    assert table["framewise_displacement_mm"][[29, 30, 60]] == pytest.approx([0, 0.7, 0.1])
    assert table["flagged"][[29, 30, 60]].tolist() == [0, 1, 0]
    assert show(CarpetView).numbers()["rot_z_deg"][60] == pytest.approx(0.11459, abs=1e-5)


def test_without_a_motion_file_the_other_traces_are_still_drawn(show, session, person):
    session.adopt(with_quality(person, motion=None, framewise_displacement=None))
    assert [lane.label for lane in show(MotionView).lanes()] == ["DVARS (× median)"]
    assert [lane.label for lane in show(CarpetView).lanes()] == ["Global signal", ""]


def test_the_carpets_first_rows_are_at_its_top_and_a_click_goes_to_that_volume(
    show, session, person
):
    values = np.full((10, 160), -2.0)
    values[:5, 100:120] = 2
    carpet = replace(person.quality.carpet, values=values, bands=(("Brain", 10),))
    session.adopt(with_quality(person, carpet=carpet, flagged=np.zeros(160, bool)))
    view = show(CarpetView).plot
    image, area = view.grab().toImage(), view.lane_areas[-1]
    x, upper, lower = int(view.x_of(110)), int(area.top()) + 9, int(area.bottom()) - 9
    assert [image.pixelColor(x, y).lightness() for y in (upper, lower)] == [255, 0]
    click(view.viewport(), QPoint(x, upper))
    assert session.cursor.volume.value in (109, 110)
