"""The shortcut sheet, and About."""

import html
from collections.abc import Sequence
from itertools import groupby
from typing import get_args

from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QTextBrowser, QWidget

import ml_core
from app import theme
from app.commands import Command, Menu
from app.dialogs.base import Dialog
from app.widgets import with_accessible_name
from ml_core.files import RESOURCES
from ml_core.models.result import RESEARCH_NOTICE

SPELLED = {".": "Full stop", ",": "Comma", "-": "Minus", "+": "Plus"}
MOUSE = (
    ("Left drag", "Move the crosshair, and select the region"),
    ("Wheel", "Next or previous slice"),
    ("Ctrl+wheel", "Zoom"),
    ("Middle drag", "Pan"),
    ("Right drag", "Contrast across, brightness up and down"),
    ("Click a curve", "Go to its region"),
    ("Click a plot", "Go to that volume"),
)


class _Page(Dialog):
    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent, title, asks=False)
        self.page = with_accessible_name(QTextBrowser(openExternalLinks=True), title)
        self.page.document().setDocumentMargin(10)


class ShortcutSheet(_Page):
    def __init__(self, parent: QWidget, commands: Sequence[Command]) -> None:
        super().__init__(parent, "Keys and mouse")
        keyed = sorted((c for c in commands if c.keys), key=lambda c: get_args(Menu).index(c.menu))
        sections = [("Mouse", list(MOUSE))] + [
            (menu, [(_keys(command), command.plain_title) for command in rows])
            for menu, rows in groupby(keyed, lambda command: command.menu)
        ]
        columns: list[list[str]] = [[], [], []]
        for title, rows in sorted(sections, key=lambda section: -len(section[1])):
            min(columns, key=len).extend(_table_rows(title, rows))
        cells = (f"<td><table cellpadding=1>{''.join(rows)}</table></td>" for rows in columns)
        self.page.setHtml(f"<table width='100%'><tr>{''.join(cells)}</tr></table>")
        self.body.addWidget(self.page)
        self.fit(1120, 640)


class AboutDialog(_Page):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, "About boldscope")
        self.page.setMarkdown((RESOURCES / "NOTICE.md").read_text("utf-8"))
        self.body.addWidget(theme.plain_label(f"boldscope {ml_core.__version__}", "heading"))
        self.body.addWidget(theme.plain_label(RESEARCH_NOTICE, "caution"))
        self.body.addWidget(self.page)
        self.fit(720, 560)


def _keys(command: Command) -> str:
    native = QKeySequence.SequenceFormat.NativeText
    return " or ".join(
        SPELLED.get(key) or QKeySequence(key).toString(native) for key in command.keys
    )


def _table_rows(title: str, rows: list[tuple[str, str]]) -> list[str]:
    key_style = f"color: {theme.colours().accent}; white-space: nowrap; padding-right: 8px"
    return [
        f"<tr><td colspan=2><b>{title}</b></td></tr>",
        *(
            f"<tr><td style='{key_style}'>{html.escape(keys)}</td><td>{html.escape(does)}</td></tr>"
            for keys, does in rows
        ),
        "<tr><td></td></tr>",
    ]
