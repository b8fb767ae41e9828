"""The start page once there is a case: a list of people, with how far each one's work is."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, QPoint, Qt
from PySide6.QtGui import QColor, QHideEvent, QKeyEvent, QShowEvent
from PySide6.QtWidgets import (
    QHBoxLayout,
    QHeaderView,
    QLineEdit,
    QMenu,
    QTableView,
    QVBoxLayout,
    QWidget,
)

from app import theme
from app.chrome.controls import push_button, tool_button
from app.dialogs.base import Buttons, Dialog
from app.state.worklist import Worklist
from app.widgets import with_accessible_name, with_spacing
from ml_core.cases.case import Case
from ml_core.models.result import RESEARCH_NOTICE
from ml_core.values import Identity

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
NO_PARENT = QModelIndex()
COLUMNS = {"Name": 30, "ID": 14, "Age": 7, "Scanned": 12, "Scans": 26, "State": 0}  # letters wide
STATE = len(COLUMNS) - 1
FORGET_NOTE = (
    "This removes all that you typed and decided, any report that is kept here, and everything "
    "that was computed. A study that was fetched from the PACS is removed from this computer. "
    "Your own files, and reports that you saved or sent, stay."
)


class CasesModel(QAbstractTableModel):
    def __init__(self, worklist: Worklist) -> None:
        super().__init__()
        self._worklist, self._preferences = worklist, worklist.session.preferences
        self.keys: list[str] = []
        self._words: list[str] = []

    def rowCount(self, parent: Index = NO_PARENT) -> int:
        return 0 if parent.isValid() else len(self.keys)

    def columnCount(self, parent: Index = NO_PARENT) -> int:
        return 0 if parent.isValid() else len(COLUMNS)

    def headerData(self, section: int, side: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        is_title = side is Qt.Orientation.Horizontal and role == Role.DisplayRole
        return list(COLUMNS)[section] if is_title else None

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        case = self._worklist.cases.by_key.get(self.keys[index.row()])
        if case is None or role not in (Role.DisplayRole, Role.ToolTipRole, Role.ForegroundRole):
            return None
        if index.column() != STATE:
            return self._facts(case)[index.column()] if role == Role.DisplayRole else None
        text, colour = self._state(case)
        if role == Role.ForegroundRole:
            return QColor(getattr(theme.colours(), colour))
        return text if role == Role.DisplayRole else theme.plain_tip(text)

    def find(self, text: str) -> None:
        self._words = text.casefold().replace(",", " ").split()
        self.arrange()

    def arrange(self) -> None:
        keys = [case.key for case in self._worklist.cases.newest_first() if self._matches(case)]
        if keys == self.keys:
            self.repaint(0)
        else:
            self.beginResetModel()
            self.keys = keys
            self.endResetModel()

    def repaint(self, first_column: int = STATE) -> None:
        if self.keys:
            self.dataChanged.emit(
                self.index(0, first_column), self.index(len(self.keys) - 1, STATE)
            )

    def _matches(self, case: Case) -> bool:
        if not self._words:
            return True
        who = self._worklist.cases.identities.get(case.key) or Identity()
        text = f"{who.name} {who.id} {who.scan_date or ''}".casefold()
        return all(word in text for word in self._words)

    def _facts(self, case: Case) -> Sequence[str]:
        identities = self._worklist.cases.identities
        who = identities.get(case.key) or Identity()
        name = who.name or who.id or ("No name" if identities.get(case.key) else "…")
        if identities.get(case.key, who) is None:
            name = "Scan not found"
        earlier = len(self._worklist.cases.earlier_studies(case.key))
        studies = "one earlier study" if earlier == 1 else f"{earlier} earlier studies"
        contents = f"{case.contents}; {studies}" if earlier else case.contents
        person = f"{'' if case.age is None else case.age} {case.sex}".strip()
        if self._preferences.hide_identity.value:
            return "Name hidden", "", person, "", contents
        return name, who.id if who.name else "", person, str(who.scan_date or ""), contents

    def _state(self, case: Case) -> tuple[str, str]:
        """Return the words, and the name of their colour."""
        worklist, is_hidden = self._worklist, self._preferences.hide_identity.value
        if problem := worklist.problems.get(case.key):
            return "Failed" if is_hidden else f"Failed: {problem}", "bad"
        if case.models and not case.is_ready:
            if (job := worklist.job_of(case.key)) is None:
                return "Waiting", "muted"
            step = "Working" if job.message.startswith("Reading") else job.message
            return f"{step}, {job.fraction:.0%}", "accent"
        if case.report_status == "Signed" and case.header and self._preferences.pacs.value:
            return "Signed, not sent", "caution"
        if case.report_status.startswith("Signed"):
            return case.report_status, "good"
        if not case.models:
            return case.report_status, "muted"
        summary = "" if self._preferences.blind.value else case.summary
        ready = f"Ready: {summary}" if summary else "Ready"
        return "; ".join(filter(None, (ready, case.report_status.lower()))), "text"


class ForgetDialog(Dialog):
    def __init__(self, parent: QWidget, worklist: Worklist, keys: Sequence[str]) -> None:
        title = "Forget this case" if len(keys) == 1 else f"Forget {len(keys)} cases"
        super().__init__(parent, title)
        self._forget = partial(worklist.forget, keys)
        self.body.addWidget(theme.plain_label(f"{title}?", "heading"))
        self.body.addWidget(theme.plain_label(FORGET_NOTE, wrap=True))
        self.buttons.button(Buttons.Ok).setText("Forget")
        self.buttons.button(Buttons.Cancel).setDefault(True)
        self.setMinimumWidth(440)

    def apply(self) -> None:
        self._forget()


class WorklistPage(QWidget):
    """`ways_in` are the buttons that bring new cases, by their titles."""

    def __init__(self, worklist: Worklist, ways_in: dict[str, Callable[[], object]]) -> None:
        super().__init__()
        self._worklist, preferences = worklist, worklist.session.preferences
        self.model = CasesModel(worklist)
        self.search = QLineEdit(placeholderText="Find a name, an ID or a date")
        self.search.setClearButtonEnabled(True)
        self.table = with_accessible_name(QTableView(), "Cases")
        self.forget_button = push_button("Forget…", self._ask_to_forget)
        self._eye = tool_button(
            "", "Hide or show who they are (H)", preferences.hide_identity.toggle
        )
        self._chosen: list[str] = []
        self._set_up_table()
        heading = theme.plain_label("Worklist")
        heading.setFont(theme.large_font(1.5))
        top = with_spacing(QHBoxLayout(), 8)
        top.addWidget(heading)
        top.addSpacing(12)
        top.addWidget(with_accessible_name(self.search, "Find a case"), 1)
        top.addWidget(theme.set_role(self._eye, "tool"))
        for title, run in ways_in.items():
            top.addWidget(push_button(title, run))
        bottom = with_spacing(QHBoxLayout(), 8)
        bottom.addWidget(theme.plain_label(RESEARCH_NOTICE, "muted"), 1)
        bottom.addWidget(self.forget_button)
        column = with_spacing(QVBoxLayout(self), 10, (20, 16, 20, 10))
        column.addLayout(top)
        column.addWidget(self.table, 1)
        column.addLayout(bottom)
        self.setFocusProxy(self.table)
        self.search.textChanged.connect(self.model.find)
        self.search.returnPressed.connect(self._open_only_match)
        worklist.progressed.connect(self._repaint)
        for signal in (
            worklist.cases.changed,
            preferences.hide_identity.changed,
            preferences.blind.changed,
            theme.current.changed,
        ):
            signal.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._worklist.set_on_show(True)
        self._refresh()
        self.table.setFocus()

    def hideEvent(self, event: QHideEvent) -> None:
        self._worklist.set_on_show(False)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Down and self.search.hasFocus():
            self.table.setFocus()
        elif event.key() == Qt.Key.Key_Delete and self.table.hasFocus():
            self._ask_to_forget()
        else:
            super().keyPressEvent(event)

    @property
    def selected(self) -> list[str]:
        return [self.model.keys[row.row()] for row in self.table.selectionModel().selectedRows()]

    def _set_up_table(self) -> None:
        table, header = self.table, self.table.horizontalHeader()
        table.setModel(self.model)
        table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        table.setShowGrid(False)
        table.setWordWrap(False)
        table.setTabKeyNavigation(False)
        table.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        table.verticalHeader().hide()
        table.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        table.verticalHeader().setDefaultSectionSize(2 * self.fontMetrics().height())
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        header.setHighlightSections(False)
        header.setStretchLastSection(True)
        for section, letters in enumerate(COLUMNS.values()):
            header.resizeSection(section, letters * self.fontMetrics().horizontalAdvance("0"))
        table.activated.connect(lambda index: self._worklist.open(self.model.keys[index.row()]))
        table.customContextMenuRequested.connect(self._show_menu)
        table.selectionModel().selectionChanged.connect(self._enable)
        self.model.modelAboutToBeReset.connect(self._note_selection)
        self.model.modelReset.connect(self._restore_selection)

    def _refresh(self) -> None:
        if self.isVisible():
            is_hidden = self._worklist.session.preferences.hide_identity.value
            self._eye.setIcon(theme.icon("hidden" if is_hidden else "shown", theme.colours().muted))
            self.model.arrange()
            self._enable()

    def _repaint(self) -> None:
        if self.isVisible():
            self.model.repaint(0)

    def _enable(self) -> None:
        self.forget_button.setEnabled(bool(self.selected))

    def _note_selection(self) -> None:
        self._chosen = self.selected[:1]

    def _restore_selection(self) -> None:
        """The selection follows its person, since a new case moves every row."""
        for key in self._chosen:
            if key in self.model.keys:
                self.table.selectRow(self.model.keys.index(key))
        self._enable()

    def _open_only_match(self) -> None:
        if len(self.model.keys) == 1:
            self._worklist.open(self.model.keys[0])
        else:
            self.table.setFocus()

    def _ask_to_forget(self) -> None:
        if keys := self.selected:
            ForgetDialog(self, self._worklist, keys).open()

    def _show_menu(self, point: QPoint) -> None:
        if not (keys := self.selected):
            return
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction("&Open", partial(self._worklist.open, keys[0]))
        menu.addAction("&Run the models in the background", partial(self._worklist.process, keys))
        menu.addAction("&Stop the work", partial(self._worklist.stop, keys))
        menu.addAction("&Forget…", self._ask_to_forget)
        menu.popup(self.table.viewport().mapToGlobal(point))
