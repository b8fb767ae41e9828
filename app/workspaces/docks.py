"""The side panels' places, which can be moved, floated and closed."""

from itertools import pairwise

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtWidgets import QDockWidget, QMainWindow, QScrollArea, QVBoxLayout, QWidget

from app.widgets import with_spacing
from app.workspaces.base import Workspace

LAYOUT_VERSION = 1
LEFT, RIGHT = Qt.DockWidgetArea.LeftDockWidgetArea, Qt.DockWidgetArea.RightDockWidgetArea
TITLES = ("Subjects", "Quality", "Why", "Diagnoses", "Severity", "Layers")
SHOWN_AS = {"Severity": "Dementia severity"}  # saved layouts know a panel by its key in TITLES
NARROW_WIDTH = 1200  # under which all panels share one side
TOP_SHARE = 0.64  # of a side that holds two panels


class Docks:
    """The panels' docks. They stand empty at first, so that the slices need not wait."""

    def __init__(self, window: QMainWindow) -> None:
        self._window = window
        self.by_title = {title: QDockWidget(SHOWN_AS.get(title, title), window) for title in TITLES}
        self.panels: dict[str, QWidget] = {}
        self._shared: tuple[int, int] | None = None  # the last total height, and the lower's
        # A panel lies in a holder, so that hiding it does not collapse its dock.
        self._holders = {title: with_spacing(QVBoxLayout()) for title in TITLES}
        for title, dock in self.by_title.items():
            dock.setObjectName(title)
            dock.setWidget(holder := QWidget())
            holder.setLayout(self._holders[title])
            dock.hide()

    def fill(self, title: str, panel: QWidget) -> None:
        dock = self.by_title[title]
        self.panels[title] = panel
        self._holders[title].addWidget(panel)
        # Qt only moves the tabs behind off the screen, where a panel would go on refreshing.
        dock.visibilityChanged.connect(panel.setVisible)
        panel.setVisible(dock.isVisible() and not dock.visibleRegion().isEmpty())

    def hide_all(self) -> None:
        for dock in self.by_title.values():
            dock.hide()

    def arrange(self, workspace: Workspace) -> None:
        """Place the panels as the workspace declares. The others wait, closed, on the left."""
        window, docks = self._window, self.by_title
        left, right = workspace.left, workspace.right
        self._shared = None
        shown = [title for tabs in (*right, *left) for title in tabs]
        closed = tuple(title for title in TITLES if title not in shown)
        sides = {LEFT: (*left, closed), RIGHT: right}
        if window.width() < NARROW_WIDTH:
            sides = {RIGHT: ((*shown, *closed),)}
        for dock in docks.values():
            dock.setFloating(False)
            window.removeDockWidget(dock)
        for area, groups in sides.items():
            for tabs in groups:
                for title in tabs:
                    window.addDockWidget(area, docks[title])
                for first, second in pairwise(tabs):
                    window.tabifyDockWidget(docks[first], docks[second])
        for title in shown:
            docks[title].show()
        for groups in sides.values():
            for tabs in filter(None, groups):
                docks[tabs[0]].raise_()
        self._resize({title: self._width(title) for title in shown}, Qt.Orientation.Horizontal)
        if len(right) == 2:
            top = round(TOP_SHARE * window.height())
            heights = {right[0][0]: top, right[1][0]: window.height() - top}
            self._resize(heights, Qt.Orientation.Vertical)

    def share_height(self, upper: str, lower: str) -> None:
        """Let each of two stacked panels use what the other does not need, until the user drags."""
        first, second = self.by_title[upper], self.by_title[lower]
        if upper not in self.panels or lower not in self.panels or not _are_stacked(first, second):
            return
        total = first.height() + second.height()
        if self._shared and self._shared[0] == total and abs(self._shared[1] - second.height()) > 2:
            return
        usual, spare = round((1 - TOP_SHARE) * total), total - _height_needed(first)
        needed = _height_needed(second)
        height = max(spare, min(needed, usual)) if spare < usual else min(spare, max(needed, usual))
        self._resize({upper: total - height, lower: height}, Qt.Orientation.Vertical)
        if layout := self._window.layout():
            layout.activate()
        self._shared = total, second.height()

    def saved(self) -> str:
        return as_text(self._window.saveState(LAYOUT_VERSION))

    def restore(self, saved: str) -> None:
        """A panel that is newer than the saved layout stays closed."""
        usual = self._window.saveState(LAYOUT_VERSION)
        self.hide_all()
        if not self._window.restoreState(as_bytes(saved), LAYOUT_VERSION):
            self._window.restoreState(usual, LAYOUT_VERSION)

    def reveal(self, title: str) -> None:
        dock, area = self.by_title[title], self._window.dockWidgetArea
        opens_a_side = not any(
            other.isVisible() and area(other) == area(dock) for other in self.by_title.values()
        )
        dock.show()
        dock.raise_()
        if opens_a_side:
            self._resize({title: self._width(title)}, Qt.Orientation.Horizontal)
        if title in self.panels:
            self.panels[title].show()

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

    def _width(self, title: str) -> int:
        spare = max(0, self._window.width() - 1366)
        is_right = self._window.dockWidgetArea(self.by_title[title]) == RIGHT
        return 356 + spare // 6 if is_right else 290 + spare // 8

    def _resize(self, sizes: dict[str, int], orientation: Qt.Orientation) -> None:
        docks = [self.by_title[title] for title in sizes]
        self._window.resizeDocks(docks, list(sizes.values()), orientation)


def _are_stacked(upper: QDockWidget, lower: QDockWidget) -> bool:
    are_docked = all(dock.isVisible() and not dock.isFloating() for dock in (upper, lower))
    return are_docked and upper.x() == lower.x() and upper.y() < lower.y()


def _height_needed(dock: QDockWidget) -> int:
    """The height at which a dock's panel does not scroll."""
    scroller = dock.findChild(QScrollArea)
    if scroller is None or (page := scroller.widget()) is None:
        return dock.height()
    inner = max(page.heightForWidth(scroller.viewport().width()), page.minimumSizeHint().height())
    return dock.height() - scroller.viewport().height() + inner


def as_text(state: QByteArray) -> str:
    return bytes(state.toBase64().data()).decode()


def as_bytes(text: str) -> QByteArray:
    return QByteArray.fromBase64(text.encode(errors="replace"))
