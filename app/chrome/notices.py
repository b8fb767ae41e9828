"""Bars above the slices: what went wrong, and what the program needs to be told."""

from dataclasses import replace
from functools import partial
from itertools import pairwise

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel, QLineEdit, QVBoxLayout, QWidget

from app import theme
from app.chrome.controls import push_button, tool_button
from app.dialogs.base import as_text, tr_in
from app.jobs import Latest
from app.state.session import Session
from app.widgets import with_accessible_name, with_spacing
from ml_core.findings import InputError
from ml_core.subject import Subject
from ml_core.values import Identity, Inputs, Side

TR_QUESTION = "What is the TR, the time between volumes? The file does not say."
TR_OFFER = "The file does not give the TR, the time between volumes. At its site it was {:g} s."
SIDE_QUESTION = "The file does not record left and right. In the slices, the person’s left is"
RAW_NOTE = "This is a raw scan. Run all corrects head motion and aligns it, then shows its network."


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


class DoubtBar(Bar):
    """States a doubt, and names the other patient of a withheld scan unless names are hidden."""

    def __init__(self, session: Session, doubt: str, *controls: QWidget) -> None:
        super().__init__("question", doubt, *controls)
        self._doubt, self._is_hidden = doubt, session.preferences.hide_identity
        self._others: list[Identity] = []
        self._is_hidden.changed.connect(self._word)

    def name(self, others: list[Identity]) -> None:
        self._others = others
        self._word()

    def _word(self) -> None:
        whose = "" if self._is_hidden.value else "; ".join(map(_identity_line, self._others))
        self.label.setText(f"{self._doubt} It is recorded as: {whose}." if whose else self._doubt)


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
        self.preprocess = push_button("Preprocess only", session.preprocess)
        self.preprocess.setToolTip("Show the network, without running the models")
        self.raw_note = Bar("note", RAW_NOTE, self.preprocess)
        self._naming = Latest(session.jobs)
        self.doubts: list[DoubtBar] = []  # each withholds an answer until the user settles it
        self._column = with_spacing(QVBoxLayout(self), 1)
        for bar in (self.problem, self.tr_question, self.side_question, self.raw_note):
            self._column.addWidget(bar)
        session.messages.problem.connect(self.show_problem)
        session.opening.connect(self.dismiss)
        session.subject_changed.connect(self._ask)
        session.workspace.changed.connect(self._ask)
        session.jobs.changed.connect(self._enable)

    def follow_for_tab(self, widget: QWidget) -> None:
        """A question is then one Tab away from `widget`."""
        stops = self.tr_field, self._use_tr, self.on_left, self.on_right, self.preprocess
        for first, second in pairwise((widget, *stops)):
            QWidget.setTabOrder(first, second)

    def add_last(self, widget: QWidget) -> None:
        self._column.addWidget(widget)

    def show_problem(self, sentence: str) -> None:
        self.problem.label.setText(sentence)
        self.problem.show()

    def dismiss(self) -> None:
        self.problem.hide()

    def _ask(self) -> None:
        subject = None if self._session.previewing.value else self._session.subject
        self._ask_tr(subject)
        self._ask_about_doubts(subject)
        is_unusable = subject and subject.quality and subject.quality.unusable
        is_raw = bool(subject and subject.needs_preprocessing and not is_unusable)
        # In Quality, the toolbar offers “Check this run”.
        self.raw_note.setVisible(is_raw and self._session.workspace.value != "quality")
        self.side_question.setVisible(
            bool(subject and subject.scan and not subject.scan.sides_known)
        )

    def _ask_tr(self, subject: Subject | None) -> None:
        is_missing = subject is not None and subject.volume_count > 1 and not subject.tr
        self.tr_question.setVisible(is_missing)
        if subject is not None and is_missing:
            from ml_core.workflow.questions import likely_tr

            likely = likely_tr(subject)
            self.tr_field.setText(as_text(likely))
            self.tr_question.label.setText(TR_OFFER.format(likely) if likely else TR_QUESTION)

    def _ask_about_doubts(self, subject: Subject | None) -> None:
        self._naming.cancel_all()
        while self.doubts:
            self.doubts[-1].hide()
            self.doubts.pop().deleteLater()
        if subject is None:
            return
        from ml_core.workflow.questions import open_questions, other_patients

        stops: list[QWidget] = [self.on_right]
        for question in open_questions(subject):
            buttons = [
                push_button(answer.label, partial(self._settle, answer.inputs))
                for answer in question.answers
            ]
            self.doubts.append(bar := DoubtBar(self._session, question.finding.message, *buttons))
            if subject.withheld:
                read = partial(other_patients, question, subject)
                self._naming[bar] = self._session.jobs.start("Reading", read, bar.name, quiet=True)
            self._column.insertWidget(self._column.indexOf(self.raw_note), bar)
            bar.show()
            stops += buttons
        for first, second in pairwise(stops):
            QWidget.setTabOrder(first, second)

    def _settle(self, inputs: Inputs) -> None:
        self.answered.emit()
        self._session.revise(inputs)

    def _enable(self) -> None:
        for bar in (self.tr_question, self.side_question, *self.doubts):
            bar.setEnabled(self._session.can_revise)
        self.preprocess.setEnabled(not self._session.busy)

    def _answer_tr(self) -> None:
        try:
            tr = tr_in(self.tr_field)
        except InputError as error:
            self._session.messages.report(error)
            return
        if self._session.subject and tr is not None:
            self._settle(replace(self._session.subject.inputs, tr=tr))

    def _answer_side(self, *, on_left: bool) -> None:
        subject = self._session.subject
        if subject is None or subject.scan is None:
            return
        # A scan is a view of the file's own order, so a negative stride is a reversed axis.
        stored_in_order = subject.scan.stored.strides[0] > 0
        first_is_on_left = stored_in_order != self._session.radiological.value
        side: Side = "left" if first_is_on_left == on_left else "right"
        self._settle(replace(subject.inputs, first_side=side))


def _identity_line(identity: Identity) -> str:
    born = f"born {identity.birth_date}" if identity.birth_date else ""
    number = f"ID {identity.id}" if identity.id else ""
    return " · ".join(fact for fact in (identity.name, number, born) if fact)
