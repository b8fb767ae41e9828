"""What the Diagnoses and Severity panels share: a row for each model of one kind."""

from collections.abc import Sequence

from app.panels.answer_row import AnswerRow, model_kind
from app.panels.parts import Column, Notes, Panel, note, say, text
from app.state.session import Session
from app.views import wording
from ml_core.findings import Finding, Level
from ml_core.models.result import Result, Status


class AnswersPanel(Panel):
    """A reason or finding that all the models share is said once."""

    def __init__(self, session: Session, title: str, kind: str, *, hint: str, notice: str) -> None:
        super().__init__(session, title)
        self.rows: dict[str, AnswerRow] = {}
        self._kind, self._hint = kind, hint
        self._listed: tuple[str, ...] = ()
        self._message, self._reason = text(role="muted"), text()
        self._synthetic = note(wording.SYNTHETIC_NOTE, "caution")
        self._doubts, self._remarks = Notes(), Notes()
        self._list = Column(spacing=3)
        self.content = Column(
            self._synthetic, self._reason, self._doubts, self._list, self._remarks, spacing=4
        )
        self.body.add(self._message, self.content)
        footer = Column(note(notice))
        footer.box.setContentsMargins(8, 2, 8, 3)
        self.frame.addWidget(footer)
        preferences = session.preferences
        for source in (session.results, preferences.blind, preferences.prior):
            source.changed.connect(self.invalidate)
        preferences.model_folders.changed.connect(self.invalidate)

    @property
    def shown_results(self) -> list[Result]:
        results = self.session.results
        return [
            results.by_model[name]
            for name in self.rows
            if name in results.by_model and name not in results.pending
        ]

    def refresh(self) -> None:
        subject, blind = self.session.subject, self.session.preferences.blind.value
        say(self._message, wording.BLIND_NOTE if blind else "" if subject else self._hint)
        self.content.setVisible(subject is not None and not blind)
        if subject is None or blind:
            return
        self._list_models()
        self._synthetic.setVisible(subject.synthetic)
        marked = [each for each in subject.findings if each.code == "synthetic"]
        reason, shared = _shared(self.shown_results)
        findings = [each for each in shared if each not in marked]
        say(self._reason, reason)
        self._doubts.show_findings(each for each in findings if each.level is not Level.INFO)
        self._remarks.show_findings(each for each in findings if each.level is Level.INFO)
        for row in self.rows.values():
            row.refresh({reason, *shared, *marked})

    def _list_models(self) -> None:
        names = self.session.model_names
        if names != self._listed:
            self._listed = names
            self.rows = {
                name: AnswerRow(self.session, name)
                for name in names
                if model_kind(name) == self._kind
            }
            self._list.fill(self.rows.values())


def _shared(results: Sequence[Result]) -> tuple[str, list[Finding]]:
    """The reason that every model gave, and the findings that came with every answer."""
    reasons = {result.reason for result in results}
    reason = reasons.pop() if len(reasons) == 1 and len(results) > 1 else ""
    raised = [result.findings for result in results if result.status is Status.OK]
    if len(raised) < 2:
        return reason, []
    return reason, [each for each in raised[0] if all(each in others for others in raised)]
