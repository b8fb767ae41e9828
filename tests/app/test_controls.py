"""The mouse and the keys."""

from collections import Counter

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QAbstractButton, QApplication, QDockWidget, QScrollArea

from app import theme
from app.actions import command_table
from app.dialogs.help import AboutDialog, ShortcutSheet
from ml_core.regions import AAL
from tests.app.driver import pixels

Button = Qt.MouseButton


@pytest.fixture
def user(user, run):
    user.adopt(run)
    user.stack.choose(["scan"])
    user.cursor.move_to((2, -42, 34))
    return user


def test_a_click_moves_the_crosshair_and_selects_the_region(user):
    for _ in range(2):
        for x, name in ((-46, "Angular_L"), (46, "Angular_R")):
            user.click(user.slices, user.slices.panes[2].point_of((x, -62, 34)))
            assert user.cursor.position.value == pytest.approx((x, -62, 34), abs=1)
            assert (
                user.window.plots.controls.region.currentText() == AAL.titles[AAL.names.index(name)]
            )
        user.press("Ctrl+L")


def test_arrows_follow_the_screen_and_page_keys_the_slice(user):
    user.press("Right", "Up", "Up", "PgUp")
    assert user.cursor.position.value == (6, -34, 38)
    user.press("Ctrl+L", "Right")
    assert user.cursor.position.value == (2, -34, 38)
    user.press("V", "Up", "PgDown")  # the sagittal plane
    assert user.cursor.position.value == (-2, -34, 42)
    user.press(*["Up"] * 30)
    assert user.cursor.position.value == (-2, -34, 86)


def test_the_wheel_steps_the_plane_under_it_and_zooms_about_the_pointer(user):
    point = user.slices.panes[1].point_of((30, 0, 20))
    for _ in range(3):
        user.turn_wheel(point, 40)
    assert user.cursor.position.value == (2, -38, 34)
    user.turn_wheel(point, 360, Qt.KeyboardModifier.ControlModifier)
    assert user.display.zoom.value == pytest.approx(1.25**3)
    assert (user.slices.panes[1].point_of((30, 0, 20)) - point).manhattanLength() < 1e-6
    user.drag(user.slices, Button.MiddleButton, point, (15, -10))
    moved = user.slices.panes[1].point_of((30, 0, 20)) - point
    assert (moved.x(), moved.y()) == pytest.approx((15, -10))
    user.press("Z")
    assert (user.slices.panes[1].point_of((30, 0, 20)) - point).manhattanLength() < 1e-6


def test_zoomed_slices_follow_a_crosshair_that_leaves_them(user):
    user.press(*["+"] * 8)
    user.session.go_to_region(AAL.names.index("Frontal_Med_Orb_L"))
    assert all(p.frame.contains(p.point_of(user.cursor.position.value)) for p in user.slices.panes)


def test_contrast_by_drag_and_key(user):
    user.bare_slices()
    spot, width = (26, -10, 34), np.ptp(user.stack.shown[0].shown_levels)
    shade = user.colour_at(spot)[0]
    user.drag(user.slices, Button.RightButton, user.slices.panes[2].frame.center(), (0, -30))
    assert user.colour_at(spot)[0] > shade + 20
    user.press("Ctrl+Right")
    assert np.ptp(user.stack.shown[0].shown_levels) < width
    assert user.cursor.position.value == (2, -42, 34)


def test_time_keys_and_the_movie(user, qtbot):
    user.press(".", ".", ".", ",")
    assert user.window.transport.count.text() == "3/80"
    assert user.window.transport.time.text() == "4.0 s"
    user.press("End", ".")
    assert user.cursor.volume.value == 79
    user.press("Space")
    qtbot.waitUntil(lambda: user.cursor.volume.value < 79, timeout=20_000)
    user.press("Space", "Home")
    assert (user.cursor.playing.value, user.cursor.volume.value) == (False, 0)


def test_a_focused_control_keeps_its_own_keys(user):
    user.press("D")
    slider = user.window.plots.controls.denoising
    slider.setFocus()
    user.press("Right", "Right")
    assert user.display.denoising.value == 0.07
    assert user.cursor.position.value == (2, -42, 34)
    user.press("Esc", "Right")
    assert user.cursor.position.value == (6, -42, 34)


def test_tab_reaches_every_button_and_comes_back(user):
    reached = set()
    for _ in range(200):
        user.press("Tab")
        reached.add(focused := QApplication.focusWidget())
        if focused is user.slices:
            break
    assert focused is user.slices
    in_reach = {
        button
        for button in user.window.findChildren(QAbstractButton)
        if button.isVisible() and button.isEnabled() and not button.objectName().startswith("qt_")
    }
    assert len(in_reach) > 8
    assert [button.text() for button in in_reach - reached] == []


def test_a_closed_panel_comes_back_with_the_focus(user):
    dock = user.window.findChild(QDockWidget, "Diagnoses")
    dock.close()
    user.press("Ctrl+4")
    assert dock.isVisible()
    assert dock.isAncestorOf(QApplication.focusWidget())


def test_a_panel_behind_another_rests_until_it_is_raised(user, qtbot):
    user.press("Ctrl+2")
    quality, why = user.window.panels["Quality"], user.window.panels["Why"]
    user.settle()
    assert (quality.isVisible(), why.isVisible()) == (True, False)
    user.press("Ctrl+3")
    qtbot.waitUntil(lambda: why.isVisible() and not quality.isVisible(), timeout=60_000)
    user.settle()
    assert why.height() > 450


def test_no_key_has_two_meanings_and_the_sheet_lists_them_all(user):
    keyed = [command for command in command_table(user.window) if command.keys]
    keys = Counter(QKeySequence(key).toString() for command in keyed for key in command.keys)
    assert [key for key, count in keys.items() if count > 1 or not key] == []
    user.press("F1")
    sheet = user.dialog(ShortcutSheet).page.toPlainText()
    assert [command.title for command in keyed if command.plain_title not in sheet] == []


def test_about_gives_the_terms_of_the_data(user):
    user.choose("Help", "About")
    assert "ABIDE" in user.dialog(AboutDialog).page.toPlainText()


def test_the_light_theme_reaches_the_plots_and_spares_the_slices(user):
    series = user.window.plots.views["series"]
    assert np.median(pixels(series)) < 40
    user.press("Ctrl+T")
    user.settle()
    assert theme.colours() is theme.LIGHT
    assert np.median(pixels(series)) > 230
    assert not pixels(user.slices)[30, 2].any()


def test_the_default_plots_fit_a_small_screen(user):
    user.settle()
    assert (user.window.width(), user.window.height()) == (1366, 768)
    assert user.window.plots.findChild(QScrollArea).verticalScrollBar().maximum() == 0
