"""Asks for another visit of the open person."""

from dataclasses import replace

from PySide6.QtWidgets import QFormLayout, QWidget

from app import theme
from app.dialogs.base import Dialog, PathField, number_field, number_in
from app.state.session import Session
from ml_core.findings import InputError
from ml_core.io.phenotypes import OLDEST_AGE
from ml_core.values import Inputs

NOTE = (
    "A T1 goes with a T1, and a FreeSurfer folder with another. Give the age with decimals, such "
    "as 74.6, unless both scans are DICOM."
)


class VisitDialog(Dialog):
    def __init__(self, parent: QWidget, session: Session, inputs: Inputs) -> None:
        super().__init__(parent, "Add a visit")
        self._session, self._inputs = session, inputs
        self.path = PathField("T1 or FreeSurfer folder", None, inputs.path.parent, folders=True)
        self.age = number_field("Age at that visit", None)
        form = QFormLayout()
        form.addRow("&T1 or FreeSurfer folder", self.path)
        form.addRow("&Age at that visit", self.age)
        self.body.addLayout(form)
        self.body.addWidget(theme.plain_label(NOTE, "muted", wrap=True))
        self.setMinimumWidth(520)
        session.opened.connect(self.reject)  # it would join the visit to another person

    def apply(self) -> None:
        if (path := self.path.path) is None:
            raise InputError("Choose the visit’s T1 or FreeSurfer folder.")
        visits = dict(self._inputs.visits) | {path: number_in(self.age, 0, OLDEST_AGE)}
        self._session.revise(replace(self._inputs, visits=tuple(visits.items())))
