"""The dialog that names a PACS, and tests the connection."""

from pathlib import Path

from PySide6.QtWidgets import (
    QCheckBox,
    QDialogButtonBox,
    QFormLayout,
    QLineEdit,
    QSpinBox,
    QWidget,
)

from app import theme
from app.dialogs.base import Dialog, PathField
from app.jobs import Latest
from app.state.session import Session
from ml_core.findings import BoldscopeError, InputError
from ml_core.pacs.server import Server
from ml_core.progress import Progress

NOTE = "Your PACS's administrator has these values, and must admit our AE title."
_USUAL_PORT = 104


class PacsSetup(Dialog):
    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent, "Set up the PACS")
        self._session, self._testing = session, Latest(session.jobs)
        saved = session.preferences.pacs.value
        shown = saved or Server("PACS", "host", _USUAL_PORT)
        self.ae_title = QLineEdit(shown.ae_title if saved else "")
        self.host = QLineEdit(shown.host if saved else "")
        self.port = _whole_number(shown.port, 65_535)
        self.own_ae_title = QLineEdit(shown.own_ae_title)
        self.own_port = _whole_number(shown.own_port, 65_535)
        self.timeout = _whole_number(round(shown.timeout), 3600, " s")
        self.days = _whole_number(session.preferences.inbox_days.value, 3650, " days")
        self.tls = QCheckBox("Encrypt with T&LS")
        self.tls.setChecked(shown.tls)
        self.ca_file = _file_field("The PACS's authority", shown.ca_file)
        self.certificate = _file_field("Our certificate", shown.certificate)
        self.key = _file_field("Our key", shown.key)
        self.outcome = theme.plain_label(wrap=True)
        self._form = QFormLayout()
        for title, field in (
            ("&AE title", self.ae_title),
            ("&Host", self.host),
            ("&Port", self.port),
            ("O&ur AE title", self.own_ae_title),
            ("Our port, for C-&MOVE", self.own_port),
            ("&Give up after", self.timeout),
            ("&Keep fetched studies for", self.days),
            ("", self.tls),
            ("The PACS's authorit&y", self.ca_file),
            ("Our certi&ficate", self.certificate),
            ("Our k&ey", self.key),
        ):
            self._form.addRow(title, field)
        self.body.addWidget(theme.plain_label(NOTE, "muted", wrap=True))
        self.body.addLayout(self._form)
        self.body.addWidget(self.outcome)
        self.body.addStretch()
        self.test = self.buttons.addButton("&Test", QDialogButtonBox.ButtonRole.ActionRole)
        self.test.clicked.connect(self._test)
        if saved:
            remove = self.buttons.addButton("&Remove", QDialogButtonBox.ButtonRole.ResetRole)
            remove.clicked.connect(self._remove)
        self.tls.toggled.connect(self._show_tls_files)
        self.tls.toggled.connect(self._forget_test)
        for line in self.findChildren(QLineEdit):
            line.textChanged.connect(self._forget_test)
        self.finished.connect(self._testing.cancel_all)
        self._show_tls_files()
        self.setMinimumWidth(500)
        self.ae_title.setFocus()

    def apply(self) -> None:
        self._session.preferences.pacs.set(self._server())
        self._session.preferences.inbox_days.set(self.days.value())

    def _server(self) -> Server:
        if not all(each.text().strip() for each in (self.ae_title, self.host, self.own_ae_title)):
            raise InputError("Fill in the host and both AE titles.")
        tls = self.tls.isChecked()
        paths = (each.path if tls else None for each in (self.ca_file, self.certificate, self.key))
        ca_file, certificate, key = (str(path.absolute()) if path else "" for path in paths)
        return Server(
            self.ae_title.text().strip(),
            self.host.text().strip(),
            self.port.value(),
            self.own_ae_title.text().strip(),
            self.own_port.value(),
            tls,
            ca_file,
            certificate,
            key,
            self.timeout.value(),
        )

    def _remove(self) -> None:
        self._session.preferences.pacs.set(None)
        self.reject()

    def _show_tls_files(self) -> None:
        for field in (self.ca_file, self.certificate, self.key):
            self._form.setRowVisible(field, self.tls.isChecked())

    def _forget_test(self) -> None:
        self._testing.cancel_all()
        self._say("", "")

    def _test(self) -> None:
        try:
            server = self._server()
        except BoldscopeError as error:
            self._failed(error)
            return
        self._say(f"Calling {server}…", "muted")
        self._testing["test"] = self._session.jobs.start(
            "Testing the PACS",
            lambda progress: _try(server, progress),
            lambda _: self._say(f"{server} answers, and lets us search.", "good"),
            on_failed=self._failed,
            quiet=True,
        )

    def _failed(self, error: Exception) -> None:
        self._say(str(error), "bad")
        if not isinstance(error, BoldscopeError):
            self._session.jobs.failed.emit(error)

    def _say(self, text: str, role: str) -> None:
        self.problem.hide()
        theme.set_role(self.outcome, role).setText(text)


def _try(server: Server, progress: Progress) -> None:
    """Most archives echo anyone, so a search that matches nothing is tried too."""
    from ml_core.pacs.connection import echo
    from ml_core.pacs.finding import find_studies

    echo(server, progress)
    find_studies(server, id="BOLDSCOPE-TEST", progress=progress)


def _whole_number(value: int, highest: int, unit: str = "") -> QSpinBox:
    field = QSpinBox(minimum=1, maximum=highest, suffix=unit)
    field.setValue(value)
    return field


def _file_field(name: str, path: str) -> PathField:
    return PathField(name, Path(path) if path else None, Path.home(), folders=False)
