"""Who the open person is and what goes with their scan, for the user to correct."""

import re
from dataclasses import replace
from datetime import date

from PySide6.QtWidgets import QComboBox, QFormLayout, QHBoxLayout, QLineEdit, QWidget

from app import theme
from app.dialogs.base import Dialog, PathField, as_text, number_field, number_in, tr_in
from app.state.session import Session, with_companion
from app.widgets import with_accessible_name, with_spacing
from ml_core.findings import InputError
from ml_core.io.companions.table import COMPANIONS
from ml_core.io.phenotypes import OLDEST_AGE
from ml_core.subject import Subject
from ml_core.values import Identity, Inputs

NOTE = (
    "What you type here is kept with the case, on this computer, until you forget the case. "
    "Clear a file to go without it."
)
DAYS_A_YEAR = 365.25


class DetailsDialog(Dialog):
    def __init__(self, parent: QWidget, session: Session, subject: Subject) -> None:
        super().__init__(parent, "Person’s details")
        self._session, self._subject = session, subject
        inputs, identity, beside = subject.inputs, subject.identity, subject.inputs.path.parent
        self.name = with_accessible_name(QLineEdit(identity.name), "Name")
        self.id = with_accessible_name(QLineEdit(identity.id), "ID")
        self.born = _date_field("Date of birth", identity.birth_date)
        self.scanned = _date_field("Date of the scan", identity.scan_date)
        self.age = number_field("Age in years", subject.age)
        self.sex = _choice({"unknown": None, "female": "F", "male": "M"}, subject.sex)
        self.mmse = number_field("Measured MMSE", subject.mmse)
        self.tr_field = number_field("TR in seconds", subject.tr)
        self.side = _choice(
            {"as the file says": None, "left": "left", "right": "right"}, inputs.first_side
        )
        self.companions = {
            name: PathField(
                each.title.replace("&", ""),
                inputs.attached.get(name),
                beside,
                folders=each.may_be_folder,
            )
            for name, each in COMPANIONS.items()
        }
        self.row = QLineEdit(inputs.row or "", placeholderText="found by name, or asked for")
        self.companions["morphometry"].line.textChanged.connect(self.row.clear)
        for field in (self.born, self.scanned):
            field.textEdited.connect(self._work_out_age)
        self._lay_out()
        self.name.setFocus()
        # Left open over another person, it would correct the wrong one.
        session.opened.connect(self.reject)

    def apply(self) -> None:
        subject, inputs = self._subject, self._subject.inputs
        tr, sex = tr_in(self.tr_field), self.sex.currentData()
        age, mmse = number_in(self.age, 0, OLDEST_AGE), number_in(self.mmse, 0, 30)
        identity = self._identity()
        # A value that was left alone is still the file's word, not the user's.
        revised = replace(
            inputs,
            identity=inputs.identity if identity == subject.identity else identity,
            tr=inputs.tr if self.tr_field.text() == as_text(subject.tr) else tr,
            age=inputs.age if self.age.text() == as_text(subject.age) else age,
            sex=inputs.sex if sex == subject.sex else sex,
            mmse=inputs.mmse if self.mmse.text() == as_text(subject.mmse) else mmse,
            first_side=self.side.currentData(),
        )
        revised = replace(self._with_files(revised), row=self.row.text().strip() or None)
        if revised == inputs:
            return
        if replace(revised, identity=inputs.identity) == inputs:
            self._session.rename(identity)
        else:
            self._session.revise(revised)

    def _lay_out(self) -> None:
        subject, inputs = self._subject, self._subject.inputs
        is_run = subject.volume_count > 1
        asks_side = bool(inputs.first_side or (subject.scan and not subject.scan.sides_known))
        left, right, files = QFormLayout(), QFormLayout(), QFormLayout()
        files.addRow("Opened", QLineEdit(str(inputs.path), readOnly=True, frame=False))
        for form, title, field, applies in (
            (left, "&Name", self.name, True),
            (left, "&ID", self.id, True),
            (left, "B&orn", self.born, True),
            (left, "S&canned", self.scanned, True),
            (right, "&Age (years)", self.age, True),
            (right, "&Sex", self.sex, True),
            (right, "Measured &MMSE", self.mmse, True),
            (files, "&TR (seconds)", self.tr_field, is_run),
            (files, "Side stored &first", self.side, asks_side),
            *(
                (
                    files,
                    each.title,
                    self.companions[name],
                    is_run if each.of_runs_only else inputs.attached.get(name) != inputs.path,
                )
                for name, each in COMPANIONS.items()
            ),
            (files, "&Row of that table", self.row, True),
        ):
            form.addRow(title, field)
            form.setRowVisible(field, applies)
        person = with_spacing(QHBoxLayout(), 24, (0, 0, 0, 8))
        person.addLayout(with_spacing(left, 8), 3)
        person.addLayout(with_spacing(right, 8), 2)
        self.body.addWidget(theme.plain_label("Person", "heading"))
        self.body.addLayout(person)
        self.body.addWidget(theme.plain_label("Scan", "heading"))
        self.body.addLayout(files)
        self.body.addWidget(theme.plain_label(NOTE, "muted", wrap=True))
        self.setMinimumWidth(700)

    def _identity(self) -> Identity:
        born, scanned = _date_in(self.born), _date_in(self.scanned)
        if born and born > (scanned or date.today()):
            raise InputError("The date of birth must come before the scan.")
        return Identity(self.name.text().strip(), self.id.text().strip(), born, scanned)

    def _with_files(self, inputs: Inputs) -> Inputs:
        for name, field in self.companions.items():
            inputs = with_companion(inputs, name, field.path)
        return inputs

    def _work_out_age(self) -> None:
        try:
            identity = self._identity()
        except InputError:
            return  # still being typed
        if identity.birth_date and identity.scan_date:
            days = (identity.scan_date - identity.birth_date).days
            self.age.setText(as_text(round(days / DAYS_A_YEAR, 3)))


def _date_field(name: str, value: date | None) -> QLineEdit:
    return with_accessible_name(QLineEdit(str(value or ""), placeholderText="year-month-day"), name)


def _date_in(field: QLineEdit) -> date | None:
    """The year comes first, since 03/04/1951 is two different days."""
    if not (text := field.text().strip()):
        return None
    try:
        parts = re.fullmatch(r"(\d{4})[-/. ](\d\d?)[-/. ](\d\d?)", text)
        return date(*map(int, parts.groups())) if parts else date.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"{field.accessibleName()}: write the year, month and day, as in 1951-03-24."
        ) from None


def _choice(values: dict[str, str | None], current: str | None) -> QComboBox:
    box = QComboBox()
    for title, value in values.items():
        box.addItem(title, value)
    box.setCurrentIndex(list(values.values()).index(current))
    return box
