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

    def __init__(self, window: QMainWindow, table: Callable[[], Sequence[Command]]) -> None:
        super().__init__(window)
        self._window, self._table = window, table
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
        for command in self._table():
            self._yielding |= {key: command for key in command.keys if key in YIELDING_KEYS}
            if keys := [QKeySequence(key) for key in command.keys if key not in YIELDING_KEYS]:
                action = QAction(self)
                action.setShortcuts(keys)
                action.triggered.connect(partial(_run, command))
                self._shortcuts.append(action)
        self._window.addActions(self._shortcuts)

    def take_key(self, event: QKeyEvent) -> bool:
        """For a key that no widget wanted."""
        plain = not event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier
        command = self._yielding.get(QKeySequence(event.key()).toString()) if plain else None
        if command is not None:
            _run(command)
        return command is not None

    def _fill(self, name: str) -> None:
        menu = self.by_name[name]
        menu.clear()
        for old in menu.findChildren(QMenu):
            old.deleteLater()
        commands = [command for command in self._table() if command.menu == name]
        groups = dict.fromkeys(command.group for command in commands)
        for group in groups:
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
    action.triggered.connect(partial(_run, command))


def _run(command: Command, _checked: bool = False) -> None:
    if command.enabled():
        command.run()
