"""What the Diagnoses and Severity panels share: a row for each model of one kind."""

from collections.abc import Mapping
from dataclasses import replace

from app import wording
from app.panels.base import Column, Notes, Panel, note, set_text_or_hide, text
from app.panels.results.row import AnswerRow, model_kind
from app.state.session import Session
from ml_core.findings import Finding, Level
from ml_core.models.registry import model_title
from ml_core.models.result import Result, Status

SYNTHETIC = "synthetic"  # the code of a finding that the panel has its own mark for


class AnswersPanel(Panel):
    """A reason or finding that the models share is said once."""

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
        footer = Column(note(notice, "footer"))
        footer.box.setContentsMargins(6, 0, 6, 3)
        self.frame.addWidget(footer)
        preferences = session.preferences
        for source in (session.results, preferences.blind, preferences.prior):
            source.changed.connect(self.invalidate)
        preferences.model_folders.changed.connect(self.invalidate)

    @property
    def shown_results(self) -> dict[str, Result]:
        results = self.session.results
        return {
            name: results.by_model[name]
            for name in self.rows
            if name in results.by_model and name not in results.pending
        }

    def refresh(self) -> None:
        subject, blind = self.session.subject, self.session.preferences.blind.value
        set_text_or_hide(
            self._message, wording.BLIND_NOTE if blind else "" if subject else self._hint
        )
        self.content.setVisible(subject is not None and not blind)
        if subject is None or blind:
            return
        self._list_models()
        self._synthetic.setVisible(subject.synthetic)
        results = self.shown_results
        answers = {name: each for name, each in results.items() if each.status is Status.OK}
        reasons = {result.reason for result in results.values()}
        reason = reasons.pop() if len(reasons) == 1 and len(results) > 1 else ""
        set_text_or_hide(self._reason, reason)
        gathered = _gathered(answers)
        apart = [each for each in gathered.values() if each.code != SYNTHETIC]
        self._doubts.show_findings(each for each in apart if each.level is not Level.INFO)
        self._remarks.show_findings(each for each in apart if each.level is Level.INFO)
        for name, row in self.rows.items():
            row.refresh({reason, *gathered}, with_prior=name == next(iter(answers), None))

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


def _gathered(answers: Mapping[str, Result]) -> dict[Finding, Finding]:
    """The findings to take out of the rows, each as it reads there: with its models, unless all.

    Only a doubt that one model alone raised stays in that model's row.
    """
    raised_by: dict[Finding, list[str]] = {}
    for name, result in answers.items():
        for finding in result.findings:
            raised_by.setdefault(finding, []).append(model_title(name))
    return {
        finding: finding
        if len(titles) == len(answers)
        else replace(finding, message=f"{', '.join(titles)}: {finding.message}")
        for finding, titles in raised_by.items()
        if len(titles) > 1 or finding.level is Level.INFO or finding.code == SYNTHETIC
    }
