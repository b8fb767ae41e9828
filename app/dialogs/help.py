"""The manual, the shortcut sheet, and About."""

import html
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import get_args

from PySide6.QtCore import QSignalBlocker, QSize, Qt, QUrl
from PySide6.QtGui import (
    QColor,
    QDesktopServices,
    QImage,
    QKeySequence,
    QTextBlock,
    QTextCursor,
    QTextDocument,
    QTextTable,
)
from PySide6.QtWidgets import QDialog, QGridLayout, QLineEdit, QListWidget, QTextBrowser, QWidget

import ml_core
from app import theme
from app.commands import Command, Menu
from app.dialogs.base import Dialog
from app.widgets import with_accessible_name, with_spacing
from ml_core.files import RESOURCES
from ml_core.models.result import RESEARCH_NOTICE

MANUAL = RESOURCES.resolve().parent / "docs"
CONTENTS = (  # the order of the pages; any others follow
    *("walk-throughs", "viewer", "installing"),
    *("worklist", "reading-a-result", "networks", "anatomy", "reports", "pacs"),
    *("studies", "checking-preprocessing", "matrices", "clusters", "training"),
    *("inputs", "preprocessing", "distortion", "quality-checks", "commands", "python-api"),
    *("validation", "performance", "architecture"),
)
SPELLED = {".": "Full stop", ",": "Comma", "-": "Minus", "+": "Plus"}
MOUSE = (
    ("Left drag", "Move the crosshair, and select the region"),
    ("Double-click", "Enlarge a plane, or go back"),
    ("Drag the ring", "Move the network’s seed"),
    ("Wheel", "Next or previous slice"),
    ("Ctrl+wheel", "Zoom"),
    ("Middle drag", "Pan"),
    ("Right drag", "Contrast across, brightness up and down"),
    ("Click a curve", "Go to its region"),
    ("Click a plot", "Go to that volume"),
    ("Ctrl+wheel on a plot", "Zoom in time"),
    ("Shift+drag on a plot", "Pan in time"),
)


class _Page(Dialog):
    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent, title, asks=False)
        self.page = with_accessible_name(QTextBrowser(openExternalLinks=True), title)
        self.page.document().setDocumentMargin(10)


class Manual(QDialog):
    """The pages of docs/, read from the disk. It stays open beside the window."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("boldscope manual")
        self.contents = with_accessible_name(QListWidget(), "Pages")
        self.contents.setFixedWidth(self.fontMetrics().horizontalAdvance("m") * 17)
        self.contents.setWordWrap(True)
        self.page = with_accessible_name(QTextBrowser(openLinks=False), "Page")
        self.page.document().setDocumentMargin(18)
        self.search = with_accessible_name(QLineEdit(placeholderText="Find in the manual"), "Find")
        self._paths = sorted(MANUAL.rglob("*.md"), key=_place_in_contents)
        self._path = MANUAL
        self.contents.addItems([_title_of(path) for path in self._paths])
        self.contents.currentRowChanged.connect(self._show_row)
        self.page.anchorClicked.connect(self._follow_link)
        self.search.returnPressed.connect(self._find_next)
        theme.current.changed.connect(self._show_again)
        grid = with_spacing(QGridLayout(self), 8, (10, 10, 10, 10))
        grid.addWidget(self.search, 0, 0)
        grid.addWidget(self.contents, 1, 0)
        grid.addWidget(self.page, 0, 1, 2, 1)
        grid.setColumnStretch(1, 1)
        self.resize(QSize(1080, 800).boundedTo(self.screen().availableSize() * 0.9))

    def show_page(self, page: str) -> None:
        """Show a page, given as "viewer" or as "viewer#a-heading"."""
        name, _, heading = page.partition("#")
        self.show()
        self._show(MANUAL / f"{name}.md", heading)
        self.raise_()
        self.activateWindow()
        self.page.setFocus()

    def _show(self, path: Path, heading: str = "") -> None:
        self._path, document = path, self.page.document()
        document.setBaseUrl(QUrl.fromLocalFile(f"{path.parent}/"))
        self.page.setMarkdown(path.read_text("utf-8"))
        _style(document)
        _fit_pictures(document, self.page.viewport().width() - 60, self.devicePixelRatioF())
        with QSignalBlocker(self.contents):
            self.contents.setCurrentRow(self._paths.index(path) if path in self._paths else -1)
        for block in _blocks(document):
            if block.blockFormat().headingLevel() and _anchor(block.text()) == heading:
                top = document.documentLayout().blockBoundingRect(block).top()
                self.page.verticalScrollBar().setValue(round(top))

    def _show_row(self, row: int) -> None:
        self._show(self._paths[row])

    def _show_again(self) -> None:
        self._show(self._path)

    def _follow_link(self, url: QUrl) -> None:
        if url.scheme() in ("http", "https"):
            QDesktopServices.openUrl(url)
            return
        path = (self._path.parent / url.path()).resolve() if url.path() else self._path
        if path.suffix == ".md" and path.is_file():
            self._show(path, url.fragment())

    def _find_next(self) -> None:
        """Find the search words on this page, or else on the next page that has them."""
        words = self.search.text().strip()
        if not words or self.page.find(words):
            return
        after = self.contents.currentRow() + 1
        for path in (*self._paths[after:], *self._paths[:after]):
            if words.casefold() in path.read_text("utf-8").casefold():
                self._show(path)
                if self.page.find(words):
                    return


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


def _place_in_contents(path: Path) -> tuple[int, str]:
    name = path.relative_to(MANUAL).with_suffix("")
    chapter = name.parts[0]
    return CONTENTS.index(chapter) if chapter in CONTENTS else len(CONTENTS), name.as_posix()


def _title_of(path: Path) -> str:
    title = path.read_text("utf-8").partition("\n")[0].lstrip("# ").replace("`", "")
    return title if path.parent == MANUAL else f"    {title}"


def _anchor(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def _blocks(document: QTextDocument) -> Iterator[QTextBlock]:
    return (document.findBlockByNumber(number) for number in range(document.blockCount()))


def _style(document: QTextDocument) -> None:
    """Pad tables and space headings, since style sheets do not reach Markdown."""
    for table in document.rootFrame().childFrames():
        if isinstance(table, QTextTable):
            look = table.format()
            look.setCellPadding(5)
            look.setBorderBrush(QColor(theme.colours().border))
            look.setBottomMargin(10)
            table.setFormat(look)
    for block in _blocks(document):
        cursor, spacing = QTextCursor(block), block.blockFormat()
        if spacing.headingLevel() and block.blockNumber():
            spacing.setTopMargin(18)
            cursor.setBlockFormat(spacing)


def _fit_pictures(document: QTextDocument, width: int, pixel_ratio: float) -> None:
    """Shrink each picture to the page. Qt's own scaling drops pixels, which breaks up text."""
    cursor = QTextCursor(document)
    while not (cursor := document.find("\ufffc", cursor)).isNull():
        picture = cursor.charFormat().toImageFormat()
        url = document.baseUrl().resolved(QUrl(picture.name()))
        image = QImage(url.toLocalFile())
        picture.setWidth(min(width, image.width()))
        pixels = round(picture.width() * pixel_ratio)
        fitted = image.scaledToWidth(pixels, Qt.TransformationMode.SmoothTransformation)
        document.addResource(QTextDocument.ResourceType.ImageResource, url, fitted)
        cursor.setCharFormat(picture)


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
