"""The side panels' places, which can be moved and are remembered."""

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtWidgets import QDockWidget, QMainWindow, QVBoxLayout, QWidget

from app.widgets import with_spacing

LAYOUT_VERSION = 1
LEFT, RIGHT = Qt.DockWidgetArea.LeftDockWidgetArea, Qt.DockWidgetArea.RightDockWidgetArea
PLACES = {"Subjects": LEFT, "Quality": LEFT, "Why": LEFT, "Diagnoses": RIGHT, "Severity": RIGHT}
HINT_HEIGHT = 120  # of Subjects, until it holds a study
TITLE_HEIGHT = 26
NARROW_WIDTH = 1200  # under which all panels share one side


class Docks:
    """They stand empty at first, so that the slices need not wait for the panels."""

    def __init__(self, window: QMainWindow) -> None:
        self._window = window
        self.by_title = {title: QDockWidget(title, window) for title in PLACES}
        self.panels: dict[str, QWidget] = {}
        self._has_grown = False  # Subjects, for a study
        # A panel lies in a holder, so that hiding it does not collapse its dock.
        self._holders = {title: with_spacing(QVBoxLayout()) for title in PLACES}
        for title, dock in self.by_title.items():
            dock.setObjectName(title)
            dock.setWidget(holder := QWidget())
            holder.setLayout(self._holders[title])

    def fill(self, title: str, panel: QWidget) -> None:
        dock = self.by_title[title]
        self.panels[title] = panel
        if title == "Subjects":
            panel.setMinimumHeight(HINT_HEIGHT - TITLE_HEIGHT)
        self._holders[title].addWidget(panel)
        # Qt only moves the tabs behind off the screen, where a panel would go on refreshing.
        dock.visibilityChanged.connect(panel.setVisible)
        panel.setVisible(dock.isVisible() and not dock.visibleRegion().isEmpty())

    def reset(self) -> None:
        window, docks = self._window, self.by_title
        is_narrow = window.width() < NARROW_WIDTH
        for title, area in PLACES.items():
            docks[title].setFloating(False)
            window.addDockWidget(RIGHT if is_narrow else area, docks[title])
            docks[title].show()
        if is_narrow:
            for title in ("Severity", "Quality", "Why", "Subjects"):
                window.tabifyDockWidget(docks["Diagnoses"], docks[title])
            docks["Diagnoses"].raise_()
            self._resize({"Diagnoses": 310}, Qt.Orientation.Horizontal)
            return
        window.tabifyDockWidget(docks["Quality"], docks["Why"])
        docks["Quality"].raise_()
        spare = max(0, window.width() - 1366)
        widths = {"Quality": 272 + spare // 10, "Diagnoses": 316 + spare // 8}
        self._resize(widths | {"Subjects": widths["Quality"]}, Qt.Orientation.Horizontal)
        height = window.height()
        heights = {"Diagnoses": 65 * height // 100, "Severity": 35 * height // 100}
        heights |= {"Subjects": HINT_HEIGHT, "Quality": height - HINT_HEIGHT}
        self._resize(heights, Qt.Orientation.Vertical)

    def saved(self) -> str:
        return as_text(self._window.saveState(LAYOUT_VERSION))

    def restore(self, saved: str) -> None:
        self._window.restoreState(as_bytes(saved), LAYOUT_VERSION)

    def reveal(self, title: str) -> None:
        self.by_title[title].show()
        self.by_title[title].raise_()
        if title in self.panels:
            self.panels[title].show()

    def make_room_for_study(self) -> None:
        self.reveal("Subjects")
        self.panels["Subjects"].setMinimumHeight(0)  # back to what its contents need
        height = self._window.height()
        if self.by_title["Subjects"].height() < 0.4 * height:
            heights = {"Subjects": 60 * height // 100, "Quality": 40 * height // 100}
            self._resize(heights, Qt.Orientation.Vertical)
            self._has_grown = True

    def take_room_from_study(self) -> None:
        """Or a hint would go on holding the room that the list was given."""
        if self._has_grown:
            self._has_grown = False
            self.panels["Subjects"].setMinimumHeight(HINT_HEIGHT - TITLE_HEIGHT)
            heights = {"Subjects": HINT_HEIGHT, "Quality": self._window.height() - HINT_HEIGHT}
            self._resize(heights, Qt.Orientation.Vertical)

    def focus(self, title: str) -> None:
        self.reveal(title)
        dock = self.by_title[title]
        dock.activateWindow()
        for child in dock.widget().findChildren(QWidget):
            if (
                child.isVisible()
                and child.isEnabled()
                and child.focusPolicy() & Qt.FocusPolicy.TabFocus
            ):
                child.setFocus(Qt.FocusReason.TabFocusReason)
                return

    def _resize(self, sizes: dict[str, int], orientation: Qt.Orientation) -> None:
        docks = [self.by_title[title] for title in sizes]
        self._window.resizeDocks(docks, list(sizes.values()), orientation)


def as_text(state: QByteArray) -> str:
    return bytes(state.toBase64().data()).decode()


def as_bytes(text: str) -> QByteArray:
    return QByteArray.fromBase64(text.encode(errors="replace"))
