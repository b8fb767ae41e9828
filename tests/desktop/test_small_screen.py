"""At 1366 by 768, under a window manager's title bar."""

import json

from PySide6.QtWidgets import QMainWindow

from app.workspaces.docks import as_text


def test_a_window_saved_on_a_larger_screen_shows_all_of_review(desktop, qapp):
    larger = QMainWindow()
    larger.resize(1920, 1080)
    settings = desktop.folder / "data" / "settings.json"
    settings.parent.mkdir(exist_ok=True)
    settings.write_text(
        json.dumps({"format_version": 1, "geometry": as_text(larger.saveGeometry())})
    )
    desktop.start("--demo")
    desktop.wait("bool(session.subject) and box(window.status)[3] <= 768")
    desktop.settle()
    for part in (
        "window.plots.views['series'].plot.viewport()",
        "window.plots.views['scalogram'].plot.viewport()",
        "window.panels['Diagnoses']",
        "window.panels['Severity']",
    ):
        assert desktop.ask(f"{part}.visibleRegion().boundingRect() == {part}.rect()"), part
    assert desktop.ask("window.slices.height()") > 0.4 * 768
