"""A row of the action table. A panel adds rows by being a `CommandSource`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

Menu = Literal["File", "View", "Signals", "Go", "Quality", "Models", "Study", "Help"]


@dataclass(frozen=True)
class Command:
    """Becomes a menu item, its keys and a line of the shortcut sheet."""

    menu: Menu
    title: str  # & marks the letter that picks it in its menu
    run: Callable[[], object]
    keys: tuple[str, ...] = ()  # as QKeySequence spells them
    enabled: Callable[[], bool] = lambda: True
    checked: Callable[[], bool] | None = None
    group: str = ""  # a line separates neighbours of different groups
    submenu: str = ""

    @property
    def plain_title(self) -> str:
        return re.sub("&(.)", r"\1", self.title).removesuffix("…")


@runtime_checkable
class CommandSource(Protocol):
    def commands(self) -> Sequence[Command]: ...
