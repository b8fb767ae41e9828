"""Asks what goes into the open subject's report, and writes it."""

from collections.abc import Sequence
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

from app import theme
from app.dialogs.export import may_write, proposed_name
from app.state import tasks
from app.state.session import Session
from ml_core.cohort.ratings import Rating
from ml_core.models.result import Result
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
        standard = QDialogButtonBox.StandardButton
        self.buttons = QDialogButtonBox(standard.Save | standard.Cancel)
        theme.set_role(self.buttons.button(standard.Save), "primary")
        self.buttons.accepted.connect(self._save)
        self.buttons.rejected.connect(self.reject)
        layout = QVBoxLayout(self)
        layout.addWidget(theme.plain_label(subject.name, "heading", wrap=True))
        layout.addWidget(theme.plain_label(self._about_results(), "muted", wrap=True))
        layout.addWidget(theme.plain_label("Reviewer’s note"))
        for widget in (self.note, self.anonymous, self.buttons):
            layout.addWidget(widget)

    def _about_results(self) -> str:
        if self._blind:
            return "Blind rating is on, so the report holds no model’s answer."
        if self._missing:
            return "The models that have not answered yet are run first."
        return "The report holds the answers that are on screen."

    def _save(self) -> None:
        whose = "" if self.anonymous.isChecked() else self._subject.name
        path = ask_where(self, "Write a report", proposed_name(whose, "report", ".pdf"))
        if path is None or not may_write(self._session, path, self._subject.inputs.files):
            return
        preferences, names = self._session.preferences, self._session.model_names
        opened, known, missing = self._subject, self._results, [] if self._blind else self._missing
        note, grade, anonymous = self.note.toPlainText(), self._grade, self.anonymous.isChecked()
        prior, radiological = (
            preferences.priors.value.get("autism", 0.02),
            self._session.radiological.value,
        )
        regions = preferences.dmn_regions.value

        def write(progress: Progress) -> None:
            from app.report.contents import Contents
            from app.report.pdf import write_report

            subject, added = _classified(opened, missing, progress.part(0, 0.9))
            results = {**known, **added}
            progress(0.9, "Writing the report")
            listed = {name: results[name] for name in names if name in results}
            contents = Contents(
                subject, listed, note, grade, anonymous, prior, radiological, regions
            )
            write_report(contents, path, overwrite=True)

        self._session.save("Writing the report", path, write)
        self.accept()


def _classified(
    subject: Subject, names: Sequence[str], progress: Progress
) -> tuple[Subject, dict[str, Result]]:
    stages, results = [subject], dict[str, Result]()
    if names:
        tasks.classify(subject, names, progress, stages.append, results.__setitem__)
    return stages[-1], results
