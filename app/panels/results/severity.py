"""The cognitive severity grade, or what it needs."""

from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QLabel

from app import wording
from app.panels.base import button, line, note
from app.panels.results.answers import AnswersPanel
from app.state.session import Session
from ml_core.models.result import Status

NEEDS = "The grade needs brain anatomy, which a BOLD run cannot give. Open one of these:"
HINT = "Estimates cognitive impairment from brain anatomy. Open one of these:"


class SeverityPanel(AnswersPanel):
    def __init__(self, session: Session) -> None:
        notice = f"Research only. {wording.SEVERITY_NOTE}"
        super().__init__(session, "Severity", "severity", hint=HINT, notice=notice)
        self.open_t1 = button("T1 scan…", self._choose_t1, small=True)
        self.open_folder = button("FreeSurfer…", self._choose_folder, small=True)
        self.open_table = button("Table…", self._choose_table, small=True)
        self._needs = note(NEEDS)
        self._openers = line(self.open_t1, self.open_folder, self.open_table, QLabel(), stretch=3)
        self.content.add(self._needs)
        self.body.add(self._openers)

    def refresh(self) -> None:
        super().refresh()
        subject = self.session.subject
        statuses = {result.status for result in self.shown_results.values()}
        has_anatomy = subject is not None and any(
            (subject.morphometry, subject.inputs.t1, subject.volume_count == 1)
        )
        wanting = Status.NEEDS_INPUT in statuses if statuses else not has_anatomy
        self._needs.setVisible(wanting and not statuses)
        self._openers.setVisible(wanting and not self.session.preferences.blind.value)

    def _choose_t1(self) -> None:
        if chosen := QFileDialog.getOpenFileName(self, "T1-weighted scan", self._folder)[0]:
            self.session.attach(t1=Path(chosen))
            self.session.run_models(["severity"])

    def _choose_folder(self) -> None:
        caption = "FreeSurfer or FastSurfer subject folder"
        self._attach_measures(QFileDialog.getExistingDirectory(self, caption, self._folder))

    def _choose_table(self) -> None:
        caption = "Table of brain measures, or aseg.stats"
        self._attach_measures(QFileDialog.getOpenFileName(self, caption, self._folder)[0])

    def _attach_measures(self, chosen: str) -> None:
        if chosen:
            self.session.attach(morphometry=Path(chosen))
            self.session.run_models(["severity"])

    @property
    def _folder(self) -> str:
        subject = self.session.subject
        return str(subject.inputs.path.parent) if subject and not subject.synthetic else ""
