"""Turns the table of commands into menus and keys."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import get_args

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from app.commands import Command, Menu

TITLES = {"Signals": "S&ignals"}
# A focused list, button or field has first call on these, so they cannot be shortcuts.
YIELDING_KEYS = ("Left", "Right", "Up", "Down", "PgUp", "PgDown", "Home", "End", "Space")


class Menus(QObject):
    """`table` is read again whenever a menu opens, so that lists and ticks are never stale."""

    def __init__(self, window: QMainWindow) -> None:
        super().__init__(window)
        self._window = window
        self.table: Callable[[], Sequence[Command]] = tuple
        self._shortcuts: list[QAction] = []
        self._yielding: dict[str, Command] = {}
        self.by_name: dict[str, QMenu] = {}
        for name in get_args(Menu):
            menu = self.by_name[name] = window.menuBar().addMenu(TITLES.get(name, f"&{name}"))
            menu.aboutToShow.connect(partial(self._fill, name))
            menu.addAction("…")  # macOS leaves out a menu that is empty

    def bind_keys(self) -> None:
        for action in self._shortcuts:
            self._window.removeAction(action)
            action.deleteLater()
        self._shortcuts = []
        for command in self.table():
            self._yielding |= {key: command for key in command.keys if key in YIELDING_KEYS}
            if keys := [QKeySequence(key) for key in command.keys if key not in YIELDING_KEYS]:
                action = QAction(self)
                action.setShortcuts(keys)
                action.triggered.connect(partial(Command.run_if_enabled, command))
                self._shortcuts.append(action)
        self._window.addActions(self._shortcuts)

    def take_key(self, event: QKeyEvent) -> bool:
        """For a key that no widget wanted."""
        plain = not event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier
        command = self._yielding.get(QKeySequence(event.key()).toString()) if plain else None
        if command is not None:
            command.run_if_enabled()
        return command is not None

    def _fill(self, name: str) -> None:
        fill_menu(self.by_name[name], [each for each in self.table() if each.menu == name])


def fill_menu(menu: QMenu, commands: Sequence[Command]) -> None:
    menu.clear()
    for old in menu.findChildren(QMenu):
        old.deleteLater()
    for group in dict.fromkeys(command.group for command in commands):
        menu.addSeparator()
        places = {"": menu}
        for command in (command for command in commands if command.group == group):
            if command.submenu not in places:
                places[command.submenu] = menu.addMenu(command.submenu)
            _add(places[command.submenu], command)


def _add(menu: QMenu, command: Command) -> None:
    keys = QKeySequence(command.keys[0] if command.keys else "")
    action = menu.addAction(f"{command.title}\t{keys.toString(keys.SequenceFormat.NativeText)}")
    action.setEnabled(command.enabled())
    action.setCheckable(command.checked is not None)
    action.setChecked(command.checked is not None and command.checked())
    action.triggered.connect(partial(Command.run_if_enabled, command))
