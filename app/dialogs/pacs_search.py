"""The window that searches the PACS and fetches studies."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QDialogButtonBox,
    QHBoxLayout,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QProgressBar,
    QPushButton,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from app import theme
from app.dialogs.base import Dialog
from app.dialogs.pacs_setup import PacsSetup
from app.jobs import Latest
from app.state.fetches import Fetches, Order
from app.state.session import Session
from app.widgets import with_accessible_name
from ml_core.findings import BoldscopeError, InputError
from ml_core.pacs.server import Server
from ml_core.progress import Progress
from ml_core.values import Identity

if TYPE_CHECKING:
    from ml_core.pacs.fetching import Fetched
    from ml_core.pacs.finding import RemoteStudy

COLUMNS = ("Name", "ID", "Born", "Sex", "Date", "Study", "Kind", "Accession", "Files")
TERMS = {"name": "Name", "id": "ID", "date": "Date, or from..to", "accession": "Accession number"}
_HIDDEN = "•••"
_WIDEST_COLUMN = 260


class PacsSearch(Dialog):
    """Closing it only hides it, and fetches go on. Keep one, and `present` it again."""

    fetched = Signal(Path)  # the folder of a study that the user chose
    earlier_fetched = Signal(Path)  # that of an earlier study, which comes after it

    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent, "Search the PACS", asks=False)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose, False)
        self._session, self._preferences = session, session.preferences
        self._asking, self.fetches = Latest(session.jobs), Fetches(session.jobs, self)
        self._found: list[RemoteStudy] = []
        self._earlier: list[RemoteStudy] = []
        self.terms = {
            key: with_accessible_name(QLineEdit(placeholderText=title), title)
            for key, title in TERMS.items()
        }
        self.search_button = QPushButton("&Search")
        self.table = with_accessible_name(QTreeWidget(), "Studies")
        self.table.setHeaderLabels(COLUMNS)
        self.earlier_title = theme.plain_label("Also fetch this patient's earlier studies:")
        self.earlier = with_accessible_name(QListWidget(), "Earlier studies")
        self.usable_only = QCheckBox("&Only the series that boldscope can use")
        self.usable_only.setChecked(True)
        self.status = theme.plain_label(role="muted", wrap=True)
        self.bar = with_accessible_name(QProgressBar(textVisible=False), "Fetching")
        self.fetching = theme.plain_label()
        self.cancel_button = QPushButton("C&ancel")
        role = QDialogButtonBox.ButtonRole
        self.setup_button = self.buttons.addButton("Set &up…", role.ResetRole)
        self.fetch_button = theme.set_role(
            self.buttons.addButton("&Fetch", role.ActionRole), "primary"
        )
        self._lay_out()
        self._connect()
        self._clear()
        self._show_progress()
        self.fit(940, 520)

    def present(self, patient: Identity | None = None) -> None:
        """Show the window, with this patient's studies. A PACS is asked for if none is named."""
        self.show()
        self.raise_()
        self.activateWindow()
        self.terms["name"].setFocus()
        if patient and patient.id:
            for key, field in self.terms.items():
                field.setText(patient.id if key == "id" else "")
        if self._preferences.pacs.value is None:
            self._set_up()
        elif patient and patient.id:
            self._search()

    def _lay_out(self) -> None:
        self.table.setRootIsDecorated(False)
        self.table.setUniformRowHeights(True)
        self.earlier.setMaximumHeight(84)
        terms, progress = QHBoxLayout(), QHBoxLayout()
        for widget in (*self.terms.values(), self.search_button):
            terms.addWidget(widget)
        progress.addWidget(self.fetching)
        progress.addWidget(self.bar, 1)
        progress.addWidget(self.cancel_button)
        self.body.addLayout(terms)
        self.body.addWidget(self.table, 1)
        for part in (self.earlier_title, self.earlier, self.usable_only, self.status):
            self.body.addWidget(part)
        self.body.addLayout(progress)
        for button in self.findChildren(QPushButton):
            button.setAutoDefault(False)

    def _connect(self) -> None:
        for field in self.terms.values():
            field.returnPressed.connect(self._search)
            field.textEdited.connect(self._drop_given_id)
        self.search_button.clicked.connect(self._search)
        self.table.itemSelectionChanged.connect(self._look_for_earlier)
        self.table.itemActivated.connect(self._fetch)
        self.fetch_button.clicked.connect(self._fetch)
        self.cancel_button.clicked.connect(self._cancel)
        self.setup_button.clicked.connect(self._set_up)
        self.fetches.changed.connect(self._show_progress)
        self.fetches.arrived.connect(self._arrived)
        self.fetches.failed.connect(self._fetch_failed)
        self._session.jobs.changed.connect(self._show_progress)
        self._preferences.pacs.changed.connect(self._clear)
        self._preferences.hide_identity.changed.connect(self._show_identities)

    def _drop_given_id(self) -> None:
        """Typing starts a new search, which the open patient's ID must not narrow."""
        if not self.terms["id"].isModified():
            self.terms["id"].clear()

    def _set_up(self) -> None:
        PacsSetup(self, self._session).open()

    def _clear(self) -> None:
        self._asking.cancel_all()
        self._show_found([])
        self.problem.hide()
        server = self._preferences.pacs.value
        self.status.setText(f"Searches go to {server}." if server else "No PACS is set up.")

    def _search(self) -> None:
        terms = {key: field.text().strip() for key, field in self.terms.items()}
        self._clear()
        if (server := self._preferences.pacs.value) is None:
            self._set_up()
        elif not any(terms.values()):
            self._failed(InputError("Type a name, an ID, a date or an accession number."))
        else:
            self.status.setText(f"Searching {server}…")
            work = partial(_find, server, terms)
            self._asking["search"] = self._session.jobs.start(
                "Searching", work, self._show_found, on_failed=self._failed, quiet=True
            )

    def _show_found(self, found: list[RemoteStudy]) -> None:
        """Nothing is selected beforehand, since the first row may be another person's."""
        self.table.clear()
        self._found = found
        self.table.addTopLevelItems([QTreeWidgetItem() for _ in found])
        self._show_identities()
        self._look_for_earlier()
        counts = {0: "No study matches.", 1: "1 study matches."}
        self.status.setText(counts.get(len(found), f"{len(found):,} studies match."))

    def _show_identities(self) -> None:
        is_hidden = self._preferences.hide_identity.value
        for row, study in enumerate(self._found):
            if item := self.table.topLevelItem(row):
                for column, text in enumerate(_cells(study, is_hidden)):
                    item.setText(column, text)
        for column in range(len(COLUMNS) - 1):  # the last takes what is left
            self.table.resizeColumnToContents(column)
            width = min(self.table.columnWidth(column) + 12, _WIDEST_COLUMN)
            self.table.setColumnWidth(column, width)
        mode = QLineEdit.EchoMode.Password if is_hidden else QLineEdit.EchoMode.Normal
        for key in ("name", "id", "accession"):
            self.terms[key].setEchoMode(mode)

    def _selected(self) -> RemoteStudy | None:
        rows = self.table.selectionModel().selectedRows()
        return self._found[rows[0].row()] if rows else None

    def _look_for_earlier(self) -> None:
        self._asking.cancel("earlier")
        self._show_earlier([])
        study, server = self._selected(), self._preferences.pacs.value
        self.fetch_button.setEnabled(study is not None)
        if study and server:
            work = partial(_find_earlier, server, study.identity)
            self._asking["earlier"] = self._session.jobs.start(
                "Searching", work, self._show_earlier, on_failed=self._failed, quiet=True
            )

    def _show_earlier(self, studies: list[RemoteStudy]) -> None:
        self._earlier = studies
        self.earlier.clear()
        for study in studies:
            facts = (str(study.identity.scan_date), study.description)
            item = QListWidgetItem(" · ".join(filter(None, facts)), self.earlier)
            item.setCheckState(Qt.CheckState.Unchecked)
        for widget in (self.earlier_title, self.earlier):
            widget.setVisible(bool(studies))

    def _fetch(self) -> None:
        study, server = self._selected(), self._preferences.pacs.value
        if study is None or server is None:
            return
        self.problem.hide()
        usable_only = self.usable_only.isChecked()
        self.fetches.add(Order(server, study, usable_only))
        for row, earlier in enumerate(self._earlier):
            if self.earlier.item(row).checkState() is Qt.CheckState.Checked:
                self.fetches.add(Order(server, earlier, usable_only, is_earlier=True))

    def _cancel(self) -> None:
        self.fetches.cancel()
        self.status.setText("Cancelled: nothing of that study was kept.")

    def _show_progress(self) -> None:
        job, orders = self.fetches.job, self.fetches.orders
        for widget in (self.fetching, self.bar, self.cancel_button):
            widget.setVisible(job is not None)
        if job:
            waiting = f", then {len(orders) - 1} more" if len(orders) > 1 else ""
            self.fetching.setText(f"Fetching {self._title(orders[0])}{waiting}")
            self.bar.setValue(round(100 * job.fraction))

    def _arrived(self, order: Order, result: Fetched) -> None:
        left_out = ", ".join(each.description or each.modality for each in result.left_out)
        note = f" Left out: {left_out}." if left_out else ""
        self.status.setText(f"Fetched {self._title(order)}: {result.count:,} files.{note}")
        (self.earlier_fetched if order.is_earlier else self.fetched).emit(result.folder)

    def _fetch_failed(self, order: Order, error: Exception) -> None:
        self._failed(error, f"Could not fetch {self._title(order)}. ")
        if isinstance(error, BoldscopeError) and not self.isVisible():
            self._session.jobs.failed.emit(error)

    def _failed(self, error: Exception, context: str = "") -> None:
        self.status.clear()
        self.problem.setText(f"{context}{error}")
        self.problem.show()
        if not isinstance(error, BoldscopeError):
            self._session.jobs.failed.emit(error)

    def _title(self, order: Order) -> str:
        identity = order.study.identity
        is_named = identity.name and not self._preferences.hide_identity.value
        title = f"{identity.name}'s study" if is_named else "the study"
        return f"{title} of {identity.scan_date}" if identity.scan_date else title


def _cells(study: RemoteStudy, is_hidden: bool) -> list[str]:
    identity = study.identity
    personal = (identity.name, identity.id, str(identity.birth_date or ""), study.accession)
    name, id, born, accession = (_HIDDEN if is_hidden else text for text in personal)
    day, kinds = str(identity.scan_date or ""), ", ".join(study.modalities)
    count = "" if study.count is None else f"{study.count:,}"
    return [name, id, born, study.sex, day, study.description, kinds, accession, count]


def _find(server: Server, terms: dict[str, str], progress: Progress) -> list[RemoteStudy]:
    from ml_core.pacs.finding import find_studies

    return find_studies(server, **terms, progress=progress)


def _find_earlier(server: Server, patient: Identity, progress: Progress) -> list[RemoteStudy]:
    from ml_core.pacs.finding import earlier_studies

    return earlier_studies(server, patient, progress)
