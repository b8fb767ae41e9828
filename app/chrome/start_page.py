"""What the window shows while nothing is open."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QLabel, QPushButton, QStackedWidget, QVBoxLayout, QWidget

from app import theme
from app.chrome.controls import ElidedLabel, literal, push_button
from app.chrome.worklist import WorklistPage
from app.dialogs import files
from app.state.opener import Opener
from app.state.session import Session
from app.state.worklist import Worklist
from app.widgets import with_spacing
from ml_core.models.result import RESEARCH_NOTICE

PURPOSE = (
    "See a person’s default mode network in a resting-state fMRI scan.",
    "Measure the brain’s structures in a T1 scan, and compare them with others of that age.",
    "Run research models for autism and dementia, and learn how far to trust each answer.",
)
PRIVACY = "Nothing leaves this computer unless you send it."
WIDTH = 880
MOST_RECENT = 6


class LargeButton(QPushButton):
    def __init__(self, icon: str, title: str, detail: str, run: Callable[[], object]) -> None:
        super().__init__()
        self._icon_name, self._icon = icon, QLabel()
        self.setAccessibleName(title)
        self.setProperty("role", "large")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAutoDefault(True)
        self.setFixedHeight(7 * self.fontMetrics().height() + 24)
        self.clicked.connect(lambda: run())
        heading = theme.plain_label(title)
        heading.setFont(theme.large_font(1.15))
        column = with_spacing(QVBoxLayout(self), 6, (16, 14, 12, 8))
        for label in (self._icon, heading, theme.plain_label(detail, "muted", wrap=True)):
            column.addWidget(label)
        column.addStretch()
        theme.current.changed.connect(self._colour_icon)
        self._colour_icon()

    def _colour_icon(self) -> None:
        self._icon.setPixmap(theme.icon(self._icon_name, theme.colours().accent).pixmap(28))


class Home(QStackedWidget):
    """Shows the worklist once there is a case, and the start page until then."""

    def __init__(
        self,
        session: Session,
        opener: Opener,
        worklist: Worklist | None,
        search_pacs: Callable[[], None],
    ) -> None:
        super().__init__()
        self._worklist = worklist
        self.addWidget(StartPage(session, opener, search_pacs))
        if worklist is not None:
            ways_in: dict[str, Callable[[], object]] = {
                "Open a scan": partial(files.open_files, self, opener),
                "Open a folder": partial(files.open_folder, self, opener),
                "Search the PACS": search_pacs,
                "Try the demo": opener.open_demo,
            }
            self.addWidget(WorklistPage(worklist, ways_in))
            worklist.cases.changed.connect(self._follow)
            worklist.begin()
            self._follow()

    def _follow(self) -> None:
        has_cases = self._worklist is not None and self._worklist.cases.has_cases
        self.setCurrentIndex(1 if has_cases else 0)
        self.setFocusProxy(self.currentWidget() or self)


class StartPage(QWidget):
    def __init__(self, session: Session, opener: Opener, search_pacs: Callable[[], None]) -> None:
        super().__init__()
        self._search_pacs = search_pacs
        self._preferences, self._opener = session.preferences, opener
        content = QWidget()
        content.setMaximumWidth(WIDTH)
        self._column = column = with_spacing(QVBoxLayout(content), 4)
        name = theme.plain_label("boldscope")
        name.setFont(theme.large_font(2.3))
        column.addStretch(2)
        column.addWidget(name)
        column.addSpacing(4)
        for line in PURPOSE:
            column.addWidget(theme.plain_label(line, wrap=True))
        column.addSpacing(20)
        column.addLayout(self._choices())
        manual = push_button(
            "Read the manual", lambda: session.messages.help_requested.emit("walk-throughs")
        )
        hints = with_spacing(QHBoxLayout())
        hints.addWidget(theme.plain_label("Or drop a file or a folder on this window.", "muted"), 1)
        hints.addWidget(theme.set_role(manual, "link"))
        column.addLayout(hints)
        column.addSpacing(18)
        self._recent = QWidget()
        column.addWidget(self._recent)
        column.addStretch(3)
        column.addWidget(theme.plain_label(f"{RESEARCH_NOTICE} {PRIVACY}", "muted", wrap=True))
        page = with_spacing(QHBoxLayout(self), 0, (16, 8, 16, 14))
        page.addStretch()
        page.addWidget(content, WIDTH)
        page.addStretch()
        for state in (self._preferences.recent, self._preferences.hide_identity):
            state.changed.connect(self._list_recent)
        self._list_recent()

    def _choices(self) -> QHBoxLayout:
        row = with_spacing(QHBoxLayout(), 12, (0, 0, 0, 6))
        for button in (
            LargeButton(
                "open",
                "Open a scan",
                "An fMRI run, a T1, or a file of regional series or brain measures",
                partial(files.open_files, self, self._opener),
            ),
            LargeButton(
                "folder",
                "Open a folder",
                "DICOM of one or several people, or a research study",
                partial(files.open_folder, self, self._opener),
            ),
            LargeButton(
                "worklist",
                "Search the PACS",
                "Fetch a study from the hospital’s archive",
                self._search_pacs,
            ),
            LargeButton(
                "network",
                "Try the demo",
                "A made-up person, to see what the program shows",
                self._opener.open_demo,
            ),
        ):
            row.addWidget(button, 1)
        return row

    def _list_recent(self) -> None:
        old, self._recent = self._recent, QWidget()
        self._column.replaceWidget(old, self._recent)
        old.hide()
        old.deleteLater()
        paths = self._preferences.recent.value[:MOST_RECENT]
        if not paths:
            return
        column = with_spacing(QVBoxLayout(self._recent))
        column.addWidget(theme.plain_label("Recent", "heading"))
        column.addSpacing(4)
        if self._preferences.hide_identity.value:
            show = self._preferences.hide_identity.toggle
            column.addWidget(
                theme.set_role(push_button("Names are hidden: show them", show), "link")
            )
            return
        for path in map(Path, paths):
            name = self.fontMetrics().elidedText(path.name, Qt.TextElideMode.ElideMiddle, 400)
            button = push_button(literal(name), partial(self._opener.open_paths, [path]))
            folder = ElidedLabel("muted", yields=True)
            folder.setText(str(path.parent))
            row = with_spacing(QHBoxLayout(), 10)
            row.addWidget(theme.set_role(button, "link"))
            row.addWidget(folder, 1)
            column.addLayout(row)
