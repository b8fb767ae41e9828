"""The row of buttons under the banner: the commands that have a `Tool`, and the Open menu."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QKeySequence, QResizeEvent
from PySide6.QtWidgets import QHBoxLayout, QMenu, QToolBar, QToolButton, QWidget

from app import theme
from app.chrome.menus import Menus, fill_menu
from app.commands import Command, Tool
from app.state.session import Session
from app.widgets import with_spacing

LABELS_WIDTH = 1200  # under which the tools for the slices show only their icons


class ToolButton(QToolButton):
    def __init__(self, tool: Tool) -> None:
        super().__init__()
        self._icon = tool.icon
        self.setText(tool.label)
        self.setProperty("role", "tab" if tool.place == "workspace" else "tool")
        self.setIconSize(QSize(18, 18))
        self.show_label(True)
        theme.current.changed.connect(self._colour_icon)
        self._colour_icon()

    def show_label(self, shown: bool) -> None:
        styles = Qt.ToolButtonStyle
        beside = styles.ToolButtonTextBesideIcon if shown else styles.ToolButtonIconOnly
        self.setToolButtonStyle(beside if self._icon else styles.ToolButtonTextOnly)

    def _colour_icon(self) -> None:
        if self._icon:
            is_primary = self.property("role") == "primary"
            self.setIcon(theme.icon(self._icon, theme.colours().on_accent if is_primary else ""))


class CommandButton(ToolButton):
    def __init__(self, command: Command, tool: Tool, session: Session) -> None:
        super().__init__(tool)
        self._command, self._tool, self._usual_role = command, tool, self.property("role")
        native = QKeySequence.SequenceFormat.NativeText
        keys = "".join(f" ({QKeySequence(key).toString(native)})" for key in command.keys[:1])
        self.setToolTip(command.plain_title + keys)
        self.setCheckable(command.checked is not None)
        self.clicked.connect(self._run)
        for signal in (session.subject_changed, session.jobs.changed, session.workspace.changed):
            signal.connect(self._follow)
        if tool.changed is not None:
            tool.changed.connect(self._follow)
        self._follow()

    def _run(self) -> None:
        self._command.run_if_enabled()
        self._follow()

    def _follow(self) -> None:
        self.setEnabled(self._command.enabled())
        if self.parentWidget() is not None:  # or it would open as a window of its own
            self.setVisible(self._tool.is_shown())
        self.setChecked(self._command.checked is not None and self._command.checked())
        role = "primary" if self.isEnabled() and self._tool.is_next_step() else self._usual_role
        if role != self.property("role"):
            theme.set_role(self, role)._colour_icon()


class ToolBar(QToolBar):
    """Empty until `fill`, so that the first slices need not wait for its icons."""

    def __init__(self, session: Session, menus: Menus) -> None:
        super().__init__("Tools", movable=False)
        self.setObjectName("tools")
        self._session, self._menus = session, menus
        self.buttons: dict[str, ToolButton] = {}  # by label
        self._compressible: list[ToolButton] = []
        content = QWidget()
        content.setFixedHeight(self.fontMetrics().height() + 17)
        content.setMinimumWidth(1)
        row = with_spacing(QHBoxLayout(content), 0, (2, 0, 2, 0))
        self._places = {
            place: with_spacing(QHBoxLayout(), 2) for place in ("main", "workspace", "view", "help")
        }
        row.addLayout(self._places["main"])
        row.addSpacing(36)
        row.addLayout(self._places["workspace"])
        row.addStretch()
        row.addLayout(self._places["view"])
        row.addSpacing(18)
        row.addLayout(self._places["help"])
        self.addWidget(content)

    def fill(self) -> None:
        """Add the buttons that are not there yet."""
        if not self.buttons:
            self._add(self._open_button(), "main")
        for command in self._menus.table():
            if (tool := command.tool) and tool.label not in self.buttons:
                self._add(button := CommandButton(command, tool, self._session), tool.place)
                button.setVisible(tool.is_shown())
        self._fit_labels()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_labels()

    def _fit_labels(self) -> None:
        for button in self._compressible:
            button.show_label(self.width() >= LABELS_WIDTH)

    def _add(self, button: ToolButton, place: str) -> None:
        self.buttons[button.text()] = button
        self._places[place].addWidget(button)
        if place in ("view", "help"):
            self._compressible.append(button)

    def _open_button(self) -> ToolButton:
        button = ToolButton(Tool("Open", "folder"))
        button.setToolTip("Open a scan, a folder or a recent file")
        button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self._open_menu = QMenu(button)
        self._open_menu.aboutToShow.connect(self._fill_open_menu)
        # The button never hears that the pointer has left, and would stay lit.
        under_mouse = Qt.WidgetAttribute.WA_UnderMouse
        self._open_menu.aboutToHide.connect(lambda: button.setAttribute(under_mouse, False))
        button.setMenu(self._open_menu)
        return button

    def _fill_open_menu(self) -> None:
        fill_menu(self._open_menu, [each for each in self._menus.table() if each.group == "open"])
