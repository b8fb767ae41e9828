"""The status bar: what is under the crosshair, and each running job with its own Cancel."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QTimer, QUrl
from PySide6.QtGui import QDesktopServices, QResizeEvent
from PySide6.QtWidgets import QHBoxLayout, QProgressBar, QStatusBar, QWidget

from app.chrome.controls import ElidedLabel, push_button
from app.chrome.readout import Readout
from app.jobs import Job
from app.state.session import Session
from app.widgets import with_accessible_name, with_spacing

SAVED_MS = 15_000


class JobProgress(QWidget):
    def __init__(self, session: Session, job: Job) -> None:
        super().__init__()
        self.message = ElidedLabel("muted")
        self.message.setMaximumWidth(380)
        self.bar = with_accessible_name(QProgressBar(textVisible=False), "Progress")
        self.bar.setFixedSize(110, 6)
        self.cancel = push_button("Cancel", partial(session.cancel_job, job))
        self.cancel.setFixedHeight(self.fontMetrics().height() + 8)
        row = with_spacing(QHBoxLayout(self), 8, (10, 0, 0, 0))
        for widget in (self.message, self.bar, self.cancel):
            row.addWidget(widget)


class StatusBar(QStatusBar):
    def __init__(self, session: Session) -> None:
        super().__init__(sizeGripEnabled=False)
        self._session = session
        self.readout = Readout(session)
        self.jobs: dict[Job, JobProgress] = {}
        self.saved = ElidedLabel("good")
        self.saved.setMaximumWidth(380)
        self.saved.hide()
        self._saved_shown = QTimer(self, singleShot=True, interval=SAVED_MS)
        self._saved_path = Path()
        self.open_saved = push_button("Open it", self._open_saved)
        self.open_saved.setFixedHeight(self.fontMetrics().height() + 8)
        self.open_saved.hide()
        for widget in (self.saved, self.open_saved):
            self._saved_shown.timeout.connect(widget.hide)
            session.opened.connect(widget.hide)
        self.setFixedHeight(self.fontMetrics().height() + 14)
        self.setContentsMargins(6, 0, 4, 0)
        self.addWidget(_Unmanaged(self.readout), 1)
        self.addPermanentWidget(self.saved)
        self.addPermanentWidget(self.open_saved)
        session.jobs.changed.connect(self._show_jobs)
        session.messages.saved.connect(self._show_saved)

    def show_done(self, text: str) -> None:
        self.saved.setText(f"✓ {text}")
        self.saved.show()
        self.open_saved.hide()
        self._saved_shown.start()

    def _show_saved(self, path: Path) -> None:
        is_hidden = self._session.preferences.hide_identity.value
        self.show_done("Saved" if is_hidden else f"Saved {path.name}")
        self._saved_path = path
        self.open_saved.setVisible(path.suffix.lower() in (".pdf", ".png"))

    def _open_saved(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(self._saved_path.absolute()))

    def _show_jobs(self) -> None:
        running = self._session.jobs.shown
        for ended in [job for job in self.jobs if job not in running]:
            self.removeWidget(self.jobs[ended])
            self.jobs.pop(ended).deleteLater()
        for job in running:
            if job not in self.jobs:
                self.jobs[job] = JobProgress(self._session, job)
                self.addPermanentWidget(self.jobs[job])
            self.jobs[job].message.setText(job.message)
            self.jobs[job].bar.setValue(round(100 * job.fraction))


class _Unmanaged(QWidget):
    """Keeps a label out of the layouts, which would all be worked out again for each new text."""

    def __init__(self, label: QWidget) -> None:
        super().__init__()
        self._label = label
        label.setParent(self)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._label.setFixedSize(self.size())
