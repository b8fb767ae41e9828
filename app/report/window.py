"""The report's window: the draft on the left, and its pages on the right."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QIcon, QKeyEvent, QPixmap, QShowEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QGridLayout,
    QHBoxLayout,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QPlainTextEdit,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from app import theme, wording
from app.dialogs.export import ask_where, proposed_name
from app.dialogs.pacs_setup import PacsSetup
from app.report.contents import TITLES, why_not
from app.report.desk import ReportDesk, case_of
from app.report.document import DICOM_SUFFIX
from app.report.heading import addressee_of
from app.report.preview import Preview
from app.widgets import with_accessible_name, with_spacing
from ml_core.report import KeyImage, Report, Section, SignedVersion

SIZE = QSize(1320, 1300)
EDITOR_WIDTH = 410
THUMBNAIL = QSize(104, 42)


class DraftEditor(QWidget):
    """The fields of the draft. Each change goes straight to the case."""

    def __init__(self, desk: ReportDesk, preview: Preview) -> None:
        super().__init__()
        self._desk, self._preview = desk, preview
        self._listed: tuple[KeyImage, ...] = ()
        self.indication = with_accessible_name(QPlainTextEdit(tabChangesFocus=True), "Indication")
        self.indication.setFixedHeight(3 * self.fontMetrics().height())
        self.impression = with_accessible_name(QPlainTextEdit(tabChangesFocus=True), "Impression")
        self.impression.setMinimumHeight(4 * self.fontMetrics().height())
        self.indication.textChanged.connect(self._take_indication)
        self.impression.textChanged.connect(self._take_impression)
        self.restart = _link("Start again", partial(desk.edit, impression=None, started_from=""))
        self.restart.setToolTip("Replace your impression with the program’s sentences")
        self.outdated = theme.plain_label("The results changed after you wrote this.", "caution")
        self.keep = _link("Keep mine", lambda: desk.edit(started_from=preview.sentences))
        self.sections = {section: QCheckBox(title) for section, title in TITLES.items()}
        self.images = with_accessible_name(QListWidget(), "Key images")
        self.images.setIconSize(THUMBNAIL)
        self.images.setFlow(QListWidget.Flow.LeftToRight)
        self.images.setFixedHeight(THUMBNAIL.height() + 18)
        self.no_images = theme.plain_label("Press I in the main window to take one.", "muted")
        self.add = _link("Take one now", desk.take_key_image)
        self.remove = _link("Remove", self._remove_image)
        ticks = QGridLayout()
        for at, box in enumerate(self.sections.values()):
            box.clicked.connect(self._take_sections)
            ticks.addWidget(box, at % 4, at // 4)
        column = with_spacing(QVBoxLayout(self), 4)
        column.addLayout(_row(theme.plain_label("Indication", "heading")))
        column.addWidget(self.indication)
        column.addLayout(_row(theme.plain_label("Impression", "heading"), self.restart))
        column.addWidget(self.impression, 1)
        column.addLayout(_row(self.outdated, self.keep))
        column.addLayout(_row(theme.plain_label("Key images", "heading"), self.remove, self.add))
        column.addWidget(self.images)
        column.addWidget(self.no_images)
        column.addWidget(theme.plain_label("Sections", "heading"))
        column.addLayout(ticks)

    @property
    def is_outdated(self) -> bool:
        """Whether the reviewer's impression began from sentences that no longer hold."""
        draft, sentences = self._desk.report.draft, self._preview.sentences
        return draft.impression is not None and sentences not in (None, draft.started_from)

    def follow(self) -> None:
        if (contents := self._preview.contents()) is None:
            return
        draft, version = contents.draft, self._preview.version
        ours = version.text.sentences if version else self._preview.sentences
        _put(self.indication, draft.indication)
        if draft.impression is not None or ours is not None or self._preview.shown is None:
            _put(self.impression, (ours or "") if draft.impression is None else draft.impression)
        self.restart.setVisible(draft.impression is not None and self.isEnabled())
        for widget in (self.outdated, self.keep):
            widget.setVisible(self.is_outdated and self.isEnabled())
        for section, box in self.sections.items():
            box.setChecked(section in contents.sections)
            box.setToolTip(why_not(section, contents.subject))
            box.setEnabled(box.isChecked() or not box.toolTip())
        if draft.key_images != self._listed:
            self._list_images(draft.key_images)
        self.images.setVisible(bool(draft.key_images))
        self.remove.setVisible(bool(draft.key_images) and self.isEnabled())
        self.no_images.setVisible(not draft.key_images)
        self.add.setVisible(self._desk.can_take_key_image() and self.isEnabled())

    def _list_images(self, images: tuple[KeyImage, ...]) -> None:
        self._listed = images
        self.images.clear()
        for image in images:
            picture = QPixmap()
            picture.loadFromData(image.jpeg)
            item = QListWidgetItem(QIcon(picture), "", self.images)
            item.setToolTip(theme.plain_tip(image.caption))
        self.images.setCurrentRow(len(images) - 1)

    def _take_indication(self) -> None:
        self._desk.edit(indication=self.indication.toPlainText())

    def _take_impression(self) -> None:
        draft = self._desk.report.draft
        start = (self._preview.sentences or "") if draft.impression is None else draft.started_from
        self._desk.edit(impression=self.impression.toPlainText(), started_from=start)

    def _take_sections(self) -> None:
        self._desk.edit(sections=tuple(each for each in Section if self.sections[each].isChecked()))

    def _remove_image(self) -> None:
        row = self.images.currentRow()
        self._desk.edit(key_images=tuple(e for at, e in enumerate(self._listed) if at != row))


class ReportWindow(QDialog):
    """It leaves the main window usable, and closes when another case is opened."""

    def __init__(self, desk: ReportDesk, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Report")
        self._desk, self._session = desk, desk.session
        self._case, self._report = case_of(None), Report()
        self.preview = Preview(desk)
        self.editor = DraftEditor(desk, self.preview)
        self.versions = with_accessible_name(QComboBox(), "Version")
        self.versions.activated.connect(self._choose_version)
        self.amend = _button("&Amend", partial(self._show_version, None))
        self.anonymous = QCheckBox("Leave &identifiers out of a copy")
        self.anonymous.toggled.connect(lambda: self._show_version(self.preview.version))
        self.signer = with_accessible_name(QLineEdit(placeholderText="Your name"), "Your name")
        self.signer.textChanged.connect(self._follow)
        self.sign = theme.set_role(_button("Si&gn", self._sign), "primary")
        self.save_pdf = _button("Save &PDF…", partial(self._save, ".pdf"))
        self.save_dicom = _button("Save &DICOM…", partial(self._save, DICOM_SUFFIX))
        self.send = _button("&Send", self._send)
        self.state = theme.plain_label(role="muted", wrap=True)
        self.problem = theme.plain_label(role="bad", wrap=True)
        self._lay_out()
        self.preview.changed.connect(self._follow)
        desk.changed.connect(self._follow)
        desk.failed.connect(self._show_problem)
        self._session.subject_changed.connect(self._follow_case)
        self._session.decisions.changed.connect(self._follow_case)

    def showEvent(self, event: QShowEvent) -> None:
        self._case = case_of(self._session.subject)
        self.signer.setText(self.signer.text() or self._desk.last_signer)
        self.problem.hide()
        self._follow_case()
        self._show_version(self._report.signed)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Close on Esc. Enter presses no button, since it must never sign by accident."""
        if event.key() == Qt.Key.Key_Escape:
            self.close()

    def _lay_out(self) -> None:
        left = QWidget()
        left.setFixedWidth(EDITOR_WIDTH)
        column = with_spacing(QVBoxLayout(left), 8)
        column.addLayout(_row(self.versions, self.amend))
        column.addWidget(self.editor, 1)
        column.addStretch()
        for widget in (self.anonymous, self.state, self.problem):
            column.addWidget(widget)
        column.addLayout(_row(self.signer, self.sign))
        buttons = (self.save_pdf, self.save_dicom, self.send, _button("Close", self.close))
        column.addLayout(_row(theme.plain_label(), *buttons))
        row = with_spacing(QHBoxLayout(self), 10, (12, 10, 0, 10))
        row.addWidget(left)
        row.addWidget(self.preview, 1)
        self.resize(SIZE.boundedTo(self.screen().availableSize() * 0.92))

    def _follow_case(self) -> None:
        before, self._report = self._report, self._desk.report
        if case_of(self._session.subject) != self._case:
            self.close()
            self.anonymous.setChecked(False)
            self.preview.clear()
        elif (before.versions, before.is_edited) != (self._report.versions, self._report.is_edited):
            self._show_version(self._report.signed)

    def _choose_version(self, index: int) -> None:
        self._show_version((*self._report.versions, None)[index])

    def _show_version(self, version: SignedVersion | None) -> None:
        """Show a signed version, or the draft. An anonymous copy is made from the draft."""
        self.preview.anonymous = self.anonymous.isChecked()
        self.preview.version = None if self.preview.anonymous else version
        self.preview.renew()

    def _follow(self) -> None:
        subject, report, preview = self._session.subject, self._desk.report, self.preview
        if subject is None or not self.isVisible() or case_of(subject) != self._case:
            return
        version, document = preview.version, preview.document
        is_draft = version is None and not preview.anonymous
        self.editor.setEnabled(is_draft)
        self.editor.setVisible(version in (None, report.signed))  # an earlier one had other words
        self.editor.follow()
        self._list_versions(report, version)
        self.amend.setVisible(version is not None)
        self.amend.setText("&Amend" if report.signed else "Back to the dr&aft")
        for widget in (self.signer, self.sign):
            widget.setVisible(is_draft)
        is_ready = document is not None and not self._desk.is_writing
        is_ready = is_ready and not (is_draft and self.editor.is_outdated)
        self.sign.setEnabled(is_ready and bool(self.signer.text().strip()))
        self.save_pdf.setEnabled(is_ready)
        for button in (self.save_dicom, self.send):
            button.setVisible(bool(subject.dicom_study) and not preview.anonymous)
            button.setEnabled(is_ready)
        is_latest = version is not None and version.number == len(report.versions)
        self.send.setEnabled(is_ready and is_latest)
        self.send.setToolTip("" if is_latest else "Only the last signed version can be sent")
        self.send.setText("&Send again" if version and version.sent_at else "&Send")
        theme.set_role(self.send, "primary" if version and not version.sent_at else "")
        words, role = self._state()
        self.state.setText(words)
        theme.set_role(self.state, role).setVisible(bool(words))

    def _list_versions(self, report: Report, shown: SignedVersion | None) -> None:
        titles = [
            f"Version {each.number}, signed {each.signed_at:%Y-%m-%d %H:%M}"
            + (", sent" if each.sent_at else "")
            for each in report.versions
        ]
        if shown is None or report.signed is None:
            titles.append(f"Draft of version {len(titles) + 1}")
        if titles != list(map(self.versions.itemText, range(self.versions.count()))):
            self.versions.clear()
            self.versions.addItems(titles)
        self.versions.setCurrentIndex(shown.number - 1 if shown else len(titles) - 1)
        self.versions.setVisible(bool(report.versions))

    def _state(self) -> tuple[str, str]:
        version, sentences = self.preview.version, self.preview.sentences
        if version is not None:
            if self._desk.report.signed and sentences not in (None, version.text.sentences):
                return (
                    "The results changed after this was signed. Amend it to update it.",
                    "caution",
                )
            if version.sent_at:
                return f"Stored by the PACS on {version.sent_at:%Y-%m-%d at %H:%M}.", "good"
            return "Signed. A change makes a new version.", "muted"
        if self._session.busy:
            return "Working out the sections. You can write meanwhile.", "muted"
        if self._session.preferences.blind.value:
            return "Blind rating is on, so the report holds no model’s answer.", "muted"
        return "", "muted"

    def _show_problem(self, sentence: str) -> None:
        self.problem.setText(sentence)
        self.problem.show()

    def _sign(self) -> None:
        if (document := self.preview.document) and (contents := self.preview.contents()):
            name = self._desk.last_signer = self.signer.text()

            def signed(report: Report) -> Report:
                # The sections stay as they were signed, even if the age is corrected later.
                fixed = replace(report, draft=replace(report.draft, sections=contents.sections))
                return fixed.with_signature(name, document.text, addressee_of(document.subject))

            self._desk.change(document.subject, signed)

    def _save(self, suffix: str) -> None:
        self.problem.hide()
        if (document := self.preview.document) is None:
            return
        if suffix == DICOM_SUFFIX and (reason := document.why_not_dicom()):
            self._show_problem(reason)
            return
        subject, version = document.subject, document.version
        is_hidden = document.nameless or self._session.preferences.hide_identity.value
        what = f"report-{version.number}" if version and version.number > 1 else "report"
        name = proposed_name("" if is_hidden else wording.person_name(subject), what, suffix)
        path = ask_where(self, "Save the report", name)
        if path is not None:
            self._desk.save(document, path)

    def _send(self) -> None:
        self.problem.hide()
        if self._session.preferences.pacs.value is None:
            PacsSetup(self, self._session).exec()
        if self._session.preferences.pacs.value and (document := self.preview.document):
            self._desk.send(document)


def _put(field: QPlainTextEdit, text: str) -> None:
    """Show the text, without counting that as an edit or moving the caret needlessly."""
    if field.toPlainText() != text:
        with QSignalBlocker(field):
            field.setPlainText(text)


def _button(text: str, run: Callable[[], object]) -> QPushButton:
    button = QPushButton(text, autoDefault=False)
    button.clicked.connect(lambda: run())
    return button


def _link(text: str, run: Callable[[], object]) -> QPushButton:
    return theme.set_role(_button(text, run), "link")


def _row(first: QWidget, *others: QWidget) -> QHBoxLayout:
    row = with_spacing(QHBoxLayout(), 6)
    row.addWidget(first, 1)
    for widget in others:
        row.addWidget(widget)
    return row
