"""A row of the action table. A panel or view adds rows by being a `CommandSource`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

from PySide6.QtCore import SignalInstance

Menu = Literal["File", "View", "Layers", "Signals", "Go", "Quality", "Models", "Study", "Help"]


@dataclass(frozen=True)
class Tool:
    """A command's button in the toolbar."""

    label: str
    icon: str = ""  # the name of an SVG file in resources/icons
    changed: SignalInstance | None = None  # says when to look at `checked` and `enabled` again
    place: Literal["main", "workspace", "view", "help"] = "view"
    is_next_step: Callable[[], bool] = lambda: False  # then it stands out
    is_shown: Callable[[], bool] = lambda: True


@dataclass(frozen=True)
class Command:
    """Becomes a menu item, its keys, a line of the shortcut sheet and perhaps a button."""

    menu: Menu
    title: str  # & marks the letter that picks it in its menu
    run: Callable[[], object]
    keys: tuple[str, ...] = ()  # as QKeySequence spells them
    enabled: Callable[[], bool] = lambda: True
    checked: Callable[[], bool] | None = None
    group: str = ""  # a line separates neighbours of different groups
    submenu: str = ""
    tool: Tool | None = None

    @property
    def plain_title(self) -> str:
        return re.sub("&(.)", r"\1", self.title).removesuffix("…")

    def run_if_enabled(self, _checked: bool = False) -> None:
        if self.enabled():
            self.run()


@runtime_checkable
class CommandSource(Protocol):
    def commands(self) -> Sequence[Command]: ...
