"""Bars above the slices: what went wrong, and what the program needs to be told."""

from dataclasses import replace
from itertools import pairwise

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel, QLineEdit, QVBoxLayout, QWidget

from app import theme
from app.chrome.controls import push_button, tool_button
from app.dialogs.base import tr_in
from app.state.session import Session
from app.widgets import with_accessible_name, with_spacing
from ml_core.findings import InputError
from ml_core.values import Side

TR_QUESTION = "What is the TR, the time between volumes? The file does not say."
SIDE_QUESTION = "The file does not record left and right. In the slices, the person’s left is"


class Bar(QFrame):
    def __init__(self, role: str, text: str, *controls: QWidget) -> None:
        super().__init__()
        self.setProperty("role", role)
        self.label: QLabel = theme.plain_label(text, wrap=True)
        row = QHBoxLayout(self)
        row.setContentsMargins(10, 4, 6, 4)
        row.addWidget(self.label, 1)
        for control in controls:
            row.addWidget(control)
        self.hide()


class Notices(QWidget):
    """Questions do not block, so that a person can look at the scan, or move on to the next."""

    answered = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.tr_field = with_accessible_name(QLineEdit(placeholderText="seconds"), "TR in seconds")
        self.tr_field.setFixedWidth(72)
        self.tr_field.returnPressed.connect(self._answer_tr)
        self.on_left = push_button("on the left", lambda: self._answer_side(on_left=True))
        self.on_right = push_button("on the right", lambda: self._answer_side(on_left=False))
        self.problem = Bar("problem", "", tool_button("✕", "Dismiss (Esc)", self.dismiss))
        self._use_tr = push_button("Use this TR", self._answer_tr)
        self.tr_question = Bar("question", TR_QUESTION, self.tr_field, self._use_tr)
        self.side_question = Bar("question", SIDE_QUESTION, self.on_left, self.on_right)
        column = with_spacing(QVBoxLayout(self))
        for bar in (self.problem, self.tr_question, self.side_question):
            column.addWidget(bar)
        session.problem.connect(self.show_problem)
        session.opening.connect(self.dismiss)
        session.subject_changed.connect(self._ask)
        session.jobs.changed.connect(self._enable)

    def follow_for_tab(self, widget: QWidget) -> None:
        """A question is then one Tab away from `widget`."""
        stops = self.tr_field, self._use_tr, self.on_left, self.on_right
        for first, second in pairwise((widget, *stops)):
            QWidget.setTabOrder(first, second)

    def show_problem(self, sentence: str) -> None:
        self.problem.label.setText(sentence)
        self.problem.show()

    def dismiss(self) -> None:
        self.problem.hide()

    def _ask(self) -> None:
        subject = None if self._session.previewing.value else self._session.subject
        self.tr_field.clear()
        self.tr_question.setVisible(bool(subject and subject.volume_count > 1 and not subject.tr))
        self.side_question.setVisible(
            bool(subject and subject.scan and not subject.scan.sides_known)
        )

    def _enable(self) -> None:
        for bar in (self.tr_question, self.side_question):
            bar.setEnabled(self._session.can_revise)

    def _answer_tr(self) -> None:
        try:
            tr = tr_in(self.tr_field)
        except InputError as error:
            self._session.report(error)
            return
        if self._session.subject and tr is not None:
            self.answered.emit()
            self._session.revise(replace(self._session.subject.inputs, tr=tr))

    def _answer_side(self, *, on_left: bool) -> None:
        subject = self._session.subject
        if subject is None or subject.scan is None:
            return
        # A scan is a view of the file's own order, so a negative stride is a reversed axis.
        stored_in_order = subject.scan.stored.strides[0] > 0
        first_is_on_left = stored_in_order != self._session.radiological.value
        side: Side = "left" if first_is_on_left == on_left else "right"
        self.answered.emit()
        self._session.revise(replace(subject.inputs, first_side=side))
