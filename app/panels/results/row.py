"""One model in a results panel: its button while it has not run, then its answer."""

from collections.abc import Collection

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from app import theme, wording
from app.panels.base import Column, Notes, button, enlarged, line, note, set_text_or_hide, text
from app.panels.results.card import ModelCard
from app.state.session import Session
from app.theme import plain_tip
from app.views.results.scales import BandScale, ShareBar
from ml_core.findings import Finding, InputError
from ml_core.models.registry import MODELS, entry_for, model_title
from ml_core.models.result import Result, Status
from ml_core.models.summary import mmse_line, prior_line


def model_kind(name: str) -> str:
    """A user's model that can no longer be read stays listed, so that it can be removed."""
    try:
        return entry_for(name).kind
    except InputError:
        return "diagnosis"


class AnswerRow(Column):
    """Its widgets outlive each result, so that the keyboard focus stays where it is."""

    def __init__(self, session: Session, name: str) -> None:
        super().__init__(spacing=1)
        self.box.setContentsMargins(7, 3, 5, 3)
        self.name = name
        self._session = session
        self._result: Result | None = None
        self._leads = name in MODELS and bool(MODELS[name].members)
        self.answer = enlarged(theme.plain_label(), 1.2 if self._leads else 1)
        self.action = button("Run", self._act, small=True)
        self.card_button = button("Card", self._open_card, small=True)
        self.card_button.setAccessibleName(f"Model card of {model_title(name)}")
        self._picture, self._prior, self._reason = Column(spacing=1), note(role=""), note(role="")
        self._record, self._findings = note(), Notes()
        self.add(line(text(model_title(name)), self.answer, self.action, self.card_button))
        self.add(self._picture, self._prior, self._reason, self._record, self._findings)
        if name not in MODELS:
            self.remove_button = button("Remove", self._remove, small=True)
            self.add(line(note("Your own model"), self.remove_button))
        self._show_result()

    def refresh(self, said_elsewhere: Collection[Finding | str], *, with_prior: bool) -> None:
        session = self._session
        pending = self.name in session.results.pending
        result = None if pending else session.results.by_model.get(self.name)
        if result is not self._result:
            self._result = result
            self._show_result()
        answered = result is not None and result.status is Status.OK
        self.answer.setText(wording.answer(result) if result else "Running…" * pending)
        theme.set_role(self.answer, _answer_role(result))
        verb = "Why" if answered else "Run"
        self.action.setText(verb)
        self.action.setAccessibleName(f"{verb}: {model_title(self.name)}")
        reason = result.reason if result else ""
        set_text_or_hide(self._reason, "" if reason in said_elsewhere else reason)
        set_text_or_hide(self._prior, self._prior_line() if with_prior else "")
        findings = result.findings if result else ()
        self._findings.show_findings(each for each in findings if each not in said_elsewhere)

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = theme.colours()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if self._result and wording.is_unproven(self._result):
                painter.setPen(QPen(QColor(colours.muted), 1, Qt.PenStyle.DashLine))
            else:
                painter.setPen(QColor(colours.accent if self._leads else colours.border))
                painter.setBrush(QColor(colours.surface))
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 4, 4)

    def _show_result(self) -> None:
        result = self._result
        answered = result is not None and result.status is Status.OK
        self._picture.fill(_picture_of(result) if result and answered else [])
        self.card_button.setVisible(bool(result and result.card))
        self._record.setVisible(bool(result and answered and result.card))
        if result and result.card:
            record = result.card.record
            self._record.setText(wording.record_line(record))
            self._record.setToolTip(plain_tip(wording.record_in_full(record)))
            theme.set_role(self._record, "muted" if record.above_chance else "caution")
        self.update()

    def _prior_line(self) -> str:
        prior = self._session.preferences.prior.value
        return prior_line(self._result.at_prior(prior)) if self._result else ""

    def _act(self) -> None:
        if self._result and self._result.status is Status.OK:
            self._session.explain(self.name)
        else:
            self._session.run_models([self.name])

    def _open_card(self) -> None:
        if self._result and self._result.card:
            ModelCard(self._result.card, self._result.model_version, self.window()).open()

    def _remove(self) -> None:
        folders = self._session.preferences.model_folders
        folders.set(tuple(folder for folder in folders.value if folder != self.name))


def _answer_role(result: Result | None) -> str:
    if result is None or wording.is_unproven(result):
        return "muted"
    return {Status.OK: "", Status.FAILED: "bad"}.get(result.status, "caution")


def _picture_of(result: Result) -> list[QWidget]:
    if MODELS[result.model].kind == "severity":
        estimate = [text(mmse_line(result.mmse))] if result.mmse else []
        return [BandScale(result), *estimate, note(wording.LOW_NOTE)]
    role = "muted" if wording.is_unproven(result) else ""
    parts = [ShareBar(result), note(wording.probabilities_line(result), role)]
    dissent = wording.dissent(result)
    return [*parts, note(dissent, "heading")] if dissent else parts
