"""What was found about the open subject, for the person to correct."""

from dataclasses import replace

from PySide6.QtWidgets import QComboBox, QFormLayout, QLineEdit, QWidget

from app import theme
from app.dialogs.base import Dialog, PathField, as_text, number_field, number_in, tr_in
from app.state.session import Session
from ml_core.io.phenotypes import OLDEST_AGE
from ml_core.subject import Subject

NOTE = (
    "Companion files and the person’s details are looked for beside the input. "
    "Clear a file to go without it. OK reads the input again."
)


class DetailsDialog(Dialog):
    def __init__(self, parent: QWidget, session: Session, subject: Subject) -> None:
        super().__init__(parent, "Subject details")
        self._session, self._subject = session, subject
        inputs, beside = subject.inputs, subject.inputs.path.parent
        self.tr_field = number_field("TR in seconds", subject.tr)
        self.age = number_field("Age in years", subject.age)
        self.sex = _choice({"unknown": None, "female": "F", "male": "M"}, subject.sex)
        self.side = _choice(
            {"as the file says": None, "left": "left", "right": "right"}, inputs.first_side
        )
        self.t1 = PathField("T1 scan", inputs.t1, beside, folders=True)
        self.confounds = PathField("Confounds", inputs.confounds, beside, folders=False)
        self.morphometry = PathField("Brain measures", inputs.morphometry, beside, folders=True)
        self.row = QLineEdit(inputs.row or "", placeholderText="found by name, or asked for")
        self.morphometry.line.textChanged.connect(self.row.clear)

        form = QFormLayout()
        form.addRow("Input", QLineEdit(str(inputs.path), readOnly=True, frame=False))
        is_run, asks_side = (
            subject.volume_count > 1,
            bool(inputs.first_side or (subject.scan and not subject.scan.sides_known)),
        )
        for title, field, applies in (
            ("&TR (s)", self.tr_field, is_run),
            ("&Age (years)", self.age, True),
            ("&Sex", self.sex, True),
            ("Side stored &first", self.side, asks_side),
            ("T&1 scan", self.t1, inputs.t1 != inputs.path),
            ("C&onfounds", self.confounds, is_run),
            ("&Brain measures", self.morphometry, inputs.morphometry != inputs.path),
            ("&Row of that table", self.row, True),
        ):
            form.addRow(title, field)
            form.setRowVisible(field, applies)
        self.body.addLayout(form)
        self.body.addWidget(theme.plain_label(NOTE, "muted", wrap=True))
        self.setMinimumWidth(640)
        (self.tr_field if is_run else self.age).setFocus()

    def apply(self) -> None:
        subject = self._subject
        tr, age, sex = (
            tr_in(self.tr_field),
            number_in(self.age, 0, OLDEST_AGE),
            self.sex.currentData(),
        )
        # A value that was left alone is still the file's word, not the person's.
        revised = replace(
            subject.inputs,
            tr=subject.inputs.tr if self.tr_field.text() == as_text(subject.tr) else tr,
            age=subject.inputs.age if self.age.text() == as_text(subject.age) else age,
            sex=subject.inputs.sex if sex == subject.sex else sex,
            first_side=self.side.currentData(),
            t1=self.t1.path,
            confounds=self.confounds.path,
            morphometry=self.morphometry.path,
            row=self.row.text().strip() or None,
        )
        if revised != subject.inputs:
            self._session.revise(replace(revised, find_companions=False))


def _choice(values: dict[str, str | None], current: str | None) -> QComboBox:
    box = QComboBox()
    for title, value in values.items():
        box.addItem(title, value)
    box.setCurrentIndex(list(values.values()).index(current))
    return box
