"""The cognitive severity grade, or what it needs."""

from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QLabel, QWidget

from app import wording
from app.panels.base import Column, Notes, Panel, button, line, note, text
from app.state.session import Session
from app.views.results.scales import BandScale
from ml_core.models import summary
from ml_core.models.result import Status

NEEDS = "The grade needs brain anatomy, which a BOLD run cannot give. Open one of these:"


class SeverityPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Severity")
        self.open_t1 = button("T1 scan…", self._choose_t1, small=True)
        self.open_folder = button("FreeSurfer…", self._choose_folder, small=True)
        self.open_table = button("Table…", self._choose_table, small=True)
        self._needs = note(NEEDS)
        self._openers = line(self.open_t1, self.open_folder, self.open_table, QLabel(), stretch=3)
        self._answer = Column()
        self.body.add(
            self._answer, self._needs, self._openers, text(wording.SEVERITY_NOTE, "muted")
        )
        for source in (session.results, session.preferences.blind):
            source.changed.connect(self.invalidate)

    def refresh(self) -> None:
        blind = self.session.preferences.blind.value
        result = self.session.results.by_model.get("severity")
        parts: list[QWidget] = [text(wording.BLIND_NOTE)] if blind else []
        if result and result.applies and not blind:
            parts = [text(summary.reading_title(result), "heading"), text(result.reason)]
            if result.mmse:
                parts += [BandScale(result), text(summary.mmse_line(result.mmse))]
            parts.append(Notes(result.findings))
        self._answer.fill(parts)
        for widget in (self._needs, self._openers):
            widget.setVisible(not blind and (not result or result.status is Status.NEEDS_INPUT))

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
