"""The autism models' answers, the consensus first."""

from app import theme, wording
from app.panels.base import button, line, note, set_text_or_hide
from app.panels.results.answers import AnswersPanel
from app.state.session import Session
from ml_core.models.result import RESEARCH_NOTICE

HINT = "Open a resting-state scan or a regional series, then choose Run all."


class DiagnosesPanel(AnswersPanel):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Diagnoses", "diagnosis", hint=HINT, notice=RESEARCH_NOTICE)
        self.run_all = theme.set_role(button("Run all", session.run_models), "primary")
        self._status, self._class_notes = note(), note()
        self._header = line(self._status, self.run_all)
        self.put_on_top(self._header)
        self.content.add(self._class_notes)

    def refresh(self) -> None:
        super().refresh()
        self._header.setVisible(not self.content.isHidden())
        self._status.setText(self._status_line())
        notes = (
            each for result in self.shown_results.values() for each in wording.class_notes(result)
        )
        set_text_or_hide(self._class_notes, " ".join(dict.fromkeys(notes)))

    def _status_line(self) -> str:
        subject, results = self.session.subject, self.session.results
        if pending := results.pending & self.rows.keys():
            return f"{len(pending)} still to answer…"
        answers = (each for each in self.shown_results.values() if each.probabilities)
        if cards := [each.card for each in answers if each.card]:
            return wording.prevalence_note(cards)
        if subject is not None and subject.needs_preprocessing:
            return "This raw scan will be preprocessed first."
        return "" if self.shown_results else "No model has run yet."
