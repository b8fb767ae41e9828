"""Shows a report's pages as they will print, and keeps them up with the draft and the results."""

from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import cast

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QImage, QPixmap, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QLabel, QScrollArea, QVBoxLayout, QWidget

from app.jobs import Latest
from app.report.contents import Contents
from app.report.desk import ReportDesk
from app.report.document import Document, Findings, findings_of, text_of
from app.report.figures import draw_plots
from app.widgets import with_spacing
from ml_core.progress import Progress
from ml_core.report import Section, SignedVersion
from ml_core.subject import Need

PAUSE_MS = 300  # after the last key
GAP = 10
WIDEST_PAGE = 900


@dataclass(frozen=True, eq=False)
class Shown:
    document: Document
    pages: list[QImage]
    findings: Findings | None  # None for a signed version that was only laid out
    basis: object  # what the findings were made from


class Preview(QScrollArea):
    changed = Signal()

    def __init__(self, desk: ReportDesk) -> None:
        super().__init__(widgetResizable=True)
        self.setAccessibleName("Preview")
        self.version: SignedVersion | None = None  # shown in place of the draft
        self.anonymous = False
        self.shown: Shown | None = None
        self._desk, self._session = desk, desk.session
        self._job, self._asked = Latest(desk.session.jobs), set[str]()
        self._was_busy = self._is_stale = True
        self._pause = QTimer(self, singleShot=True, interval=PAUSE_MS)
        self._pause.timeout.connect(self._compose)
        self._labels: list[QLabel] = []
        self.setWidget(content := QWidget())
        self._column = with_spacing(QVBoxLayout(content), GAP, (GAP, GAP, GAP, GAP))
        self._column.setAlignment(Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignTop)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        session, preferences = self._session, self._session.preferences
        for source in (
            *(session.decisions, session.results, session.priors, session.radiological),
            *(session.layers, preferences.blind, preferences.hide_identity),
            preferences.dmn_regions,
        ):
            source.changed.connect(self.renew)
        session.opened.connect(self._ask_anew)
        session.jobs.changed.connect(self._follow_work)

    @property
    def document(self) -> Document | None:
        """The report on show, or None while it lags behind the draft or the results."""
        is_waiting = self.version is None and self._session.busy
        return None if self._is_stale or is_waiting or self.shown is None else self.shown.document

    @property
    def sentences(self) -> str | None:
        """The program's impression of the results as they stand, if it is known."""
        findings = self.shown.findings if self.shown else None
        return None if findings is None or self.anonymous else findings.sentences

    def contents(self) -> Contents | None:
        session, draft = self._session, self._desk.report.draft
        if session.subject is None or session.previewing.value:
            return None
        results = {} if session.preferences.blind.value else session.results.by_model
        contents = Contents(
            session.subject,
            {name: session.at_prior(results[name]) for name in self._models if name in results},
            draft,
            anonymous=self.anonymous,
            radiological=session.radiological.value,
            regions=session.preferences.dmn_regions.value,
            map_layers=self._desk.map_layers,
        )
        rating = self._desk.rating
        is_rated = contents.shows(Section.QUALITY)
        return replace(contents, note=rating.note, grade=rating.grade) if is_rated else contents

    def renew(self) -> None:
        self._is_stale = True
        self._job.cancel_all()
        if self.isVisible():
            self._pause.start()
            self.changed.emit()

    def clear(self) -> None:
        self.shown = None
        self._show_pages([])
        self.renew()

    def showEvent(self, event: QShowEvent) -> None:
        self._ask_anew()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if event.size().width() != event.oldSize().width():
            self.renew()

    @property
    def _models(self) -> tuple[str, ...]:
        return () if self._session.preferences.blind.value else self._session.model_names

    def _ask_anew(self) -> None:
        self._asked.clear()
        self.renew()

    def _follow_work(self) -> None:
        if self._was_busy != self._session.busy:
            self._was_busy = self._session.busy
            self.renew()

    def _ask_for_work(self, contents: Contents) -> None:
        """Ask once for each step, so that work which failed or was cancelled does not restart."""
        models = [name for name in contents.wanted(self._models) if name not in contents.results]
        if new_models := [name for name in models if name not in self._asked]:
            self._session.run_models(new_models)
        if new_needs := [need for need in contents.needs if need not in self._asked]:
            self._session.prepare(*new_needs)
        self._asked.update(new_models, new_needs)

    def _compose(self) -> None:
        if not self.isVisible() or (contents := self.contents()) is None:
            return
        session, version = self._session, self.version
        if version is None:
            self._ask_for_work(contents)
        # A signed version starts no work. It is compared with the results once they are all there.
        is_whole = set(contents.wanted(self._models)) <= set(contents.results) and not session.busy
        basis = self._basis(contents)
        kept = self.shown.findings if self.shown and self.shown.basis == basis else None
        works_out = kept is None and (version is None or (is_whole and _is_prepared(contents)))
        plots = draw_plots(contents) if works_out else {}
        is_hidden, ratio = session.preferences.hide_identity.value, self.devicePixelRatioF()
        width = round(min(self.viewport().width() - 2 * GAP, WIDEST_PAGE) * ratio)

        def work(progress: Progress) -> Shown:
            findings = findings_of(contents, plots) if works_out else kept
            text = version.text if version else text_of(contents, cast(Findings, findings))
            document = Document(contents.subject, text, version, contents.anonymous)
            on_screen = replace(document, nameless=document.nameless or is_hidden)
            with on_screen.pages() as pages:
                return Shown(document, pages.pictures(width, progress), findings, basis)

        self._job["pages"] = session.start("Laying out the report", work, self._take, quiet=True)

    def _basis(self, contents: Contents) -> object:
        """Return all that the findings depend on."""
        session, draft = self._session, contents.draft
        results = tuple(session.results.by_model[name] for name in contents.results)
        look = contents.anonymous, contents.radiological, contents.regions, contents.map_layers
        chosen = contents.sections, bool(draft.key_images), session.priors.value
        return contents.subject, results, look, chosen

    def _take(self, shown: Shown) -> None:
        self.shown, self._is_stale = shown, self._pause.isActive()
        self._show_pages(shown.pages)
        self.changed.emit()

    def _show_pages(self, pages: list[QImage]) -> None:
        while len(self._labels) < len(pages):
            self._labels.append(QLabel())
            self._column.addWidget(self._labels[-1])
        for label, page in zip_longest(self._labels, pages):
            picture = QPixmap() if page is None else QPixmap.fromImage(page)
            picture.setDevicePixelRatio(self.devicePixelRatioF())
            label.setPixmap(picture)
            label.setVisible(page is not None)


def _is_prepared(contents: Contents) -> bool:
    subject = contents.subject
    has_run = Need.MNI not in contents.needs or not subject.needs_preprocessing
    return has_run and (Need.VISITS not in contents.needs or subject.visits is not None)
