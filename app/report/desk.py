"""Keeps the open case's report: its draft, its key images, and what is saved or sent."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, Signal

from app.jobs import Job, State
from app.state.layers import Layer
from app.state.sources import SEED_MAP
from app.state.study.state import StudyState
from app.views.slices.orthogonal import SlicesView
from ml_core.cohort.ratings import Rating
from ml_core.findings import BoldscopeError
from ml_core.progress import Progress
from ml_core.report import Report
from ml_core.subject import Subject

if TYPE_CHECKING:
    from app.report.document import Document

MOST_KEY_IMAGES = 12


class ReportDesk(QObject):
    done = Signal(str)  # a few words for the status bar
    failed = Signal(str)  # why a report was not saved or sent
    changed = Signal()  # a job that saves or sends has begun or ended

    def __init__(self, slices: SlicesView, study: StudyState) -> None:
        super().__init__(slices)
        self.session = session = slices.session
        self.last_signer = ""
        self._slices, self._study = slices, study
        self._map: tuple[object, tuple[Layer, ...]] = None, ()  # the data, and its map
        self._jobs: list[Job] = []
        self._worked_on: dict[Hashable, tuple[Report, bool]] = {}  # and whether it has a study
        session.layers.changed.connect(self._remember_map)
        self.failed.connect(session.messages.problem)
        self._remember_map()

    @property
    def report(self) -> Report:
        return self.session.decisions.value.report

    @property
    def map_layers(self) -> tuple[Layer, ...]:
        """The open run's network map as it was last on the screen, if it has been."""
        subject, (data, layers) = self.session.subject, self._map
        return layers if subject is not None and (subject.scan, subject.series) == data else ()

    @property
    def rating(self) -> Rating:
        index = self._study.cursor.on_screen
        rating = Rating() if index is None else self._study.ratings.of(index)
        return Rating() if rating.of_another_file else rating

    @property
    def is_writing(self) -> bool:
        return any(job.state is State.RUNNING for job in self._jobs)

    def has_subject(self) -> bool:
        return self.session.subject is not None and not self.session.previewing.value

    def can_take_key_image(self) -> bool:
        return self.has_subject() and self._slices.isVisible() and self._slices.scene is not None

    def edit(self, **changes: Any) -> None:
        if self.report.edited(**changes) is not self.report:
            self.change(self.session.subject, lambda report: report.edited(**changes))

    def change(self, subject: Subject | None, how: Callable[[Report], Report]) -> None:
        """Change this subject's report, whether or not the subject is still open."""
        if subject is not None:
            decided = self.session.redecide(subject, lambda d: replace(d, report=how(d.report)))
            self._worked_on[case_of(subject)] = decided.report, bool(subject.dicom_study)

    def take_key_image(self) -> None:
        from app.report.figures import key_image

        images, scene = self.report.draft.key_images, self._slices.scene
        if len(images) >= MOST_KEY_IMAGES:
            self.failed.emit(f"A report holds {MOST_KEY_IMAGES} key images: remove one first.")
        elif scene is not None and (subject := self.session.subject) is not None:
            remark = scene.remark.removesuffix(self.session.layers.problem).strip()
            self.edit(key_images=(*images, key_image(replace(scene, remark=remark), subject)))
            number = len(self.report.versions) + 1
            where = "the report" if number == 1 else f"version {number} of the report"
            self.done.emit(f"Key image {len(images) + 1} is in {where}")

    def save(self, document: Document, path: Path) -> None:
        saved = self.report

        def mark(report: Report) -> Report:
            is_same = (report.draft, report.versions) == (saved.draft, saved.versions)
            is_latest = is_same and document.version == report.signed and not document.nameless
            return replace(report, is_saved=report.is_saved or is_latest)

        def written(_: None) -> None:
            if saved.status:
                self.change(document.subject, mark)
            self.session.messages.saved.emit(path)

        self._start("Writing the report", lambda _: document.write(path, overwrite=True), written)

    def send(self, document: Document) -> None:
        """Store a signed version in the PACS, and record with its case that it was stored."""
        server, version = self.session.preferences.pacs.value, document.version
        assert server is not None and version is not None

        def work(progress: Progress) -> None:
            from ml_core.pacs.sending import send

            send(server, [document.dicom()], progress)

        def stored(_: None) -> None:
            self.change(document.subject, lambda report: report.with_sent(version.uid))
            self.done.emit("The PACS has stored the report")

        self._start("Sending the report", work, stored)

    def unfinished(self) -> str:
        """Say what quitting would leave undone, among the reports worked on since the start."""
        if self.is_writing:
            return "A report is still being saved or sent."
        if self.session.keeper is not None and self.session.keeper.is_behind:
            return "Your last changes to a case could not be stored."
        has_pacs = self.session.preferences.pacs.value is not None
        for report, has_study in self._worked_on.values():
            if report.signed is None:
                if not report.is_saved:
                    return "A report has not been signed or saved."
            elif report.signed.sent_at is None:
                if has_pacs and has_study:
                    return "A signed report has not been sent."
                if not report.is_saved:
                    return "A signed report has not been saved as a file."
        return ""

    def _start(
        self, message: str, work: Callable[[Progress], None], on_done: Callable[[None], None]
    ) -> None:
        """Start a job that goes on when another case is opened."""
        job = self.session.jobs.start(
            message, work, on_done, on_failed=self._fail, on_end=lambda _: self.changed.emit()
        )
        self._jobs.append(job)
        self.changed.emit()

    def _fail(self, error: Exception) -> None:
        if isinstance(error, BoldscopeError):
            self.failed.emit(str(error))
        else:
            self.session.messages.report(error)

    def _remember_map(self) -> None:
        subject, shown = self.session.subject, self.session.layers.shown
        if subject is not None and any(layer.id == SEED_MAP for layer in shown):
            drawn = self.session.layers.as_drawn([each for each in shown if not each.from_results])
            self._map = (subject.scan, subject.series), tuple(drawn)
        elif not self.map_layers:
            self._map = None, ()


def case_of(subject: Subject | None) -> Hashable:
    """Return what stays the same while one input is corrected and prepared."""
    if subject is None:
        return None
    inputs = subject.inputs
    return inputs.path, inputs.series, inputs.row, subject.source and subject.source.sha256
