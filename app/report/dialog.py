"""Asks what goes into the open subject's report, and writes it."""

from pathlib import Path

from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QPlainTextEdit,
    QVBoxLayout,
    QWidget,
)

from app import theme, wording
from app.dialogs.export import may_write, proposed_name
from app.report.contents import Contents
from app.state.session import Session
from ml_core.cohort.ratings import Rating
from ml_core.progress import Progress
from ml_core.subject import Subject


def ask_where(parent: QWidget, title: str, name: str) -> Path | None:
    """The dialog asks before an existing file is chosen, also under the suffix that it adds."""
    suffix = Path(name).suffix
    dialog = QFileDialog(parent, title, name, f"{suffix[1:].upper()} (*{suffix})")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suffix)
    chosen = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
    dialog.deleteLater()
    return chosen


class ReportDialog(QDialog):
    def __init__(self, session: Session, subject: Subject, rating: Rating, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Write a report")
        self._session, self._subject, self._grade = session, subject, rating.grade
        self._blind = session.preferences.blind.value
        self._results = {} if self._blind else session.results.by_model
        self._missing = [name for name in session.model_names if name not in self._results]
        self.note = QPlainTextEdit(tabChangesFocus=True)
        self.note.setAccessibleName("Reviewer’s note")
        self.note.setPlainText(rating.note)
        self.note.moveCursor(QTextCursor.MoveOperation.End)
        self.anonymous = QCheckBox("Leave &identifiers out: names, paths and the note")
        self.anonymous.toggled.connect(self.note.setDisabled)
        self.quality_only = QCheckBox("&Quality only: every check and its pictures, and no model")
        self.as_dicom = QCheckBox("Save as &DICOM, in the scan’s own study, for a PACS")
        self.anonymous.toggled.connect(self.as_dicom.setDisabled)
        standard = QDialogButtonBox.StandardButton
        self.buttons = QDialogButtonBox(standard.Save | standard.Cancel)
        theme.set_role(self.buttons.button(standard.Save), "primary")
        self.buttons.accepted.connect(self._save)
        self.buttons.rejected.connect(self.reject)
        name = "" if session.preferences.hide_identity.value else wording.person_name(subject)
        layout = QVBoxLayout(self)
        layout.addWidget(theme.plain_label(name, "heading", wrap=True))
        layout.addWidget(theme.plain_label(self._about_results(), "muted", wrap=True))
        layout.addWidget(theme.plain_label("Reviewer’s note"))
        for widget in (self.note, self.anonymous, self.quality_only, self.as_dicom, self.buttons):
            layout.addWidget(widget)
        self.quality_only.setVisible(subject.quality is not None)
        self.as_dicom.setVisible(bool(subject.dicom_study))

    def _about_results(self) -> str:
        if self._blind:
            return "Blind rating is on, so the report holds no model’s answer."
        if self._missing:
            return "The models that have not answered yet are run first."
        return "The report holds the answers that are on screen."

    def _save(self) -> None:
        session, anonymous = self._session, self.anonymous.isChecked()
        suffix = ".dcm" if self.as_dicom.isChecked() and not anonymous else ".pdf"
        hidden = anonymous or session.preferences.hide_identity.value
        whose = "" if hidden else wording.person_name(self._subject)
        path = ask_where(self, "Write a report", proposed_name(whose, "report", suffix))
        if path is None or not may_write(session, path, self._subject.inputs.files):
            return
        asked = Contents(
            self._subject,
            self._results,
            note=self.note.toPlainText(),
            grade=self._grade,
            anonymous=anonymous,
            quality_only=self.quality_only.isChecked(),
            radiological=session.radiological.value,
            regions=session.preferences.dmn_regions.value,
        )
        models = () if self._blind else session.model_names
        priors = session.priors.value

        def write(progress: Progress) -> None:
            from app.report.pdf import check_contents, write_report

            check_contents(asked, path)
            contents = asked.analysed(models, priors, progress.part(0, 0.9))
            progress(0.9, "Writing the report")
            write_report(contents, path, overwrite=True)

        session.save("Writing the report", path, write)
        self.accept()
