"""Puts one person's report together, and turns it into pages, a PDF or a DICOM object."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from markupsafe import Markup
from PySide6.QtGui import QImage

from app.report import anatomy, answers, figures, heading, networks, sections
from app.report.contents import Contents, why_not
from app.report.markup import (
    WIDTH,
    Part,
    captioned,
    joined,
    on_new_page,
    paragraph,
    section,
    shaded,
    table,
)
from app.report.pages import Pages
from ml_core.files import refuse_input, written_atomically
from ml_core.findings import InputError, Topic
from ml_core.report import KeyImage, Report, Section, SignedVersion, Text
from ml_core.subject import Subject
from ml_core.values import Identity, Modality

DICOM_SUFFIX = ".dcm"
LEFT_OUT = "Left out, because free text can name a person."


@dataclass(frozen=True)
class Findings:
    """The program's share of a report, which is slow to make and stays while the reviewer types."""

    sentences: str  # a line each
    doubts: Markup
    pictures: Markup  # for the first page, if there are no key images
    details: Markup


def findings_of(contents: Contents, plots: Mapping[Section, QImage]) -> Findings:
    """Work out each section. `plots` come from `figures.draw_plots`."""
    makers: dict[Section, Callable[[Contents], Part]] = {
        Section.NETWORK: networks.networks,
        Section.AUTISM: answers.diagnoses,
        Section.VOLUMES: anatomy.brain_volumes,
        Section.SEVERITY: anatomy.severity,
        Section.SIGNALS: partial(figures.signals, plot=plots.get(Section.SIGNALS)),
        Section.QUALITY: partial(sections.quality, plot=plots.get(Section.QUALITY)),
        Section.TECHNICAL: sections.technical,
    }
    parts = {
        each: Part(paragraph(reason, "muted"))
        if (reason := why_not(each, contents.subject))
        else make(contents)
        for each, make in makers.items()
        if each in contents.sections
    }
    sentences = [line for part in parts.values() for line in part.sentences]
    doubts = sections.doubts(contents, [each for part in parts.values() for each in part.doubts])
    pictures_lead = not _key_images(contents)
    details = (
        section(contents.title_of(each), "" if pictures_lead else part.picture, part.body)
        for each, part in parts.items()
    )
    pictures = joined(part.picture for part in parts.values() if pictures_lead)
    return Findings("\n".join(sentences), doubts, pictures, joined(details))


def text_of(contents: Contents, findings: Findings) -> Text:
    """Put the reviewer's words and key images with the findings."""
    draft, anonymous = contents.draft, contents.anonymous

    def typed(words: str, role: str = "") -> Markup:
        shown = LEFT_OUT if anonymous and words.strip() else words.strip()
        return joined(paragraph(line, role) for line in shown.splitlines())

    impression = joined(paragraph(line, "lead") for line in findings.sentences.splitlines())
    if draft.impression is not None and not anonymous:
        impression = typed(draft.impression, "lead")
    rating = paragraph(f"Rating: {contents.grade}" if contents.grade else "", "strong")
    opening = [
        section("Indication", typed(draft.indication)),
        section("Impression", shaded(impression) if impression else "", findings.doubts),
        section("Reviewer’s note", rating, typed(contents.note)),
    ]
    reasons = dict.fromkeys(figures.why_outdated(e, contents.subject) for e in draft.key_images)
    left_out = (paragraph(reason, "muted") for reason in reasons if reason and not anonymous)
    pictures = section("Key images", *_rows(_key_images(contents)), *left_out, findings.pictures)
    rest = pictures + on_new_page(findings.details) if pictures else findings.details
    return Text(_title(contents), str(joined(opening)), str(rest), findings.sentences)


@dataclass(frozen=True, eq=False)
class Document:
    """A report as it is printed. The preview, the PDF and the DICOM copy all come from this."""

    subject: Subject
    text: Text
    version: SignedVersion | None = None
    nameless: bool = False

    def pages(self) -> Pages:
        subject, text, nameless = self._addressed, self.text, self.nameless
        top = heading.study(subject, text.title, nameless=nameless)
        body = top + Markup(text.opening) + heading.signature(self.version) + Markup(text.rest)
        banner = heading.banner(subject, nameless=nameless)
        return Pages(banner, body, partial(heading.footer, self.version))

    def pdf(self) -> bytes:
        with self.pages() as pages:
            return pages.pdf(self.text.title)

    def dicom(self) -> bytes:
        from app.report.dicom import encapsulated

        if reason := self.why_not_dicom():
            raise InputError(reason)
        return encapsulated(self.pdf(), self.text.title, self.subject, self.version)

    def why_not_dicom(self) -> str:
        return why_not_dicom(self._addressed, anonymous=self.nameless)

    def write(self, path: Path, *, overwrite: bool = False) -> None:
        refuse_input(path, self.subject.inputs.files)
        content = self.dicom() if path.suffix.lower() == DICOM_SUFFIX else self.pdf()
        with written_atomically(path, overwrite=overwrite) as scratch:
            scratch.write_bytes(content)

    @property
    def _addressed(self) -> Subject:
        return heading.as_signed(self.subject, self.version)


def compose(contents: Contents, signed_by: str | None = None) -> Document:
    """Make a whole report at once. This needs a QApplication and its thread, but no display."""
    subject = contents.subject
    text = text_of(contents, findings_of(contents, figures.draw_plots(contents)))
    if signed_by is None:
        return Document(subject, text, None, contents.anonymous)
    report = Report().with_signature(signed_by, text, heading.addressee_of(subject))
    return Document(subject, text, report.signed, contents.anonymous)


def why_not_dicom(subject: Subject, *, anonymous: bool) -> str:
    """Return why a report could not be filed with its scan, or nothing if it can."""
    scan, typed = subject.original or subject.scan, subject.inputs.identity or Identity()
    if scan is None or not subject.dicom_study.get("StudyInstanceUID"):
        return "Only a DICOM input has a study to file the report in: save it as a PDF."
    if anonymous:
        return "A DICOM report carries the patient’s name, so it cannot be anonymous."
    if typed | scan.identity != scan.identity | typed:
        return (
            "The name, ID or dates were changed from the scan’s own, so a PACS would file this "
            "report under someone else: undo that, or save it as a PDF."
        )
    return ""


def _key_images(contents: Contents) -> tuple[KeyImage, ...]:
    """An anonymous report has none, since they may show a face or a file's name."""
    subject, images = contents.subject, () if contents.anonymous else contents.draft.key_images
    usable = (each for each in images if not figures.why_outdated(each, subject))
    return tuple(figures.with_rejections(each, subject) for each in usable)


def _rows(images: tuple[KeyImage, ...]) -> list[Markup]:
    rows: list[list[KeyImage]] = []
    for image in images:
        if rows and len(rows[-1]) == 1 and not (image.is_wide or rows[-1][0].is_wide):
            rows[-1].append(image)
        else:
            rows.append([image])
    return [
        table(
            [[captioned(e.jpeg, e.caption, WIDTH if e.is_wide else WIDTH // 2 - 10) for e in row]],
            [1] * len(row),
            ruled=False,
        )
        for row in rows
    ]


def _title(contents: Contents) -> str:
    if contents.rests_on(Topic.RUN):
        return "fMRI quality report" if contents.is_about_quality else "Resting-state fMRI report"
    is_image = contents.subject.modality not in (None, Modality.T1, Modality.UNKNOWN, Modality.BOLD)
    is_anatomy = contents.rests_on(Topic.ANATOMY) and not is_image
    return "Brain volume report" if is_anatomy else "Image report"
