"""The dialog that exports a study as one derivatives dataset."""

import os

from PySide6.QtWidgets import QFileDialog, QHBoxLayout, QLineEdit, QPushButton, QWidget

from app import theme
from app.dialogs.base import Buttons, Dialog
from app.panels.subjects.settings import in_words
from app.state.study.state import StudyState
from app.widgets import with_accessible_name
from ml_core.cohort.storage import StudyFolder
from ml_core.findings import InputError

ABOUT = (
    "This writes a BIDS derivatives dataset: each preprocessed run, its regional series and its "
    "matrix, with inclusion.tsv and methods.md. Work that is already done is reused."
)


class ExportDialog(Dialog):
    def __init__(self, state: StudyState, study: StudyFolder, parent: QWidget) -> None:
        super().__init__(parent, "Export the study")
        self._state, self._study = state, study.path
        usual = state.export_folder or study.path.parent / f"{study.path.name}-boldscope"
        self.folder = with_accessible_name(QLineEdit(str(usual)), "Output folder")
        choose = QPushButton("Choose…")
        choose.setAutoDefault(False)
        choose.clicked.connect(self._choose)
        row = QHBoxLayout()
        for widget in (theme.plain_label("Folder"), self.folder, choose):
            row.addWidget(widget)
        self.body.addWidget(theme.plain_label(ABOUT, wrap=True))
        self.body.addWidget(theme.plain_label(in_words(state), "muted", wrap=True))
        self.body.addLayout(row)
        self.buttons.button(Buttons.Ok).setText("Export")
        self.setMinimumWidth(560)
        self.folder.setFocus()

    def apply(self) -> None:
        if not (typed := self.folder.text().strip()):
            raise InputError("Name a folder.")
        # A bare name lies beside the study, like the proposed folder, and not among its scans.
        folder = self._study.parent / os.path.expanduser(typed)  # noqa: PTH111
        self._state.export_folder = folder
        self._state.run_on_all(quality_only=True, export_to=folder)

    def _choose(self) -> None:
        if chosen := QFileDialog.getExistingDirectory(self, "Output folder", str(self._study)):
            self.folder.setText(chosen)
