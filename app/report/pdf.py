"""Puts one person's report together, and writes it as a PDF or a DICOM object."""

from functools import partial
from pathlib import Path

from markupsafe import Markup

from app.report import anatomy, answers, figures, sections
from app.report.contents import Contents
from app.report.markup import joined, section
from app.report.pages import as_pdf
from ml_core.files import written_atomically
from ml_core.findings import InputError
from ml_core.values import Identity, Modality

DICOM_SUFFIX = ".dcm"


def check_contents(contents: Contents, path: Path) -> None:
    """Refuse a report that cannot be made, before any slow work."""
    subject = contents.subject
    if contents.quality_only and subject.quality is None:
        raise InputError("Quality is measured on a run or a regional series, and this is neither.")
    if path.suffix.lower() != DICOM_SUFFIX:
        return
    scan, typed = subject.original or subject.scan, subject.inputs.identity or Identity()
    if scan is None or not subject.dicom_study.get("StudyInstanceUID"):
        raise InputError("Only a DICOM input has a study to file the report in: save it as a PDF.")
    if contents.anonymous:
        raise InputError("A DICOM report carries the patient’s name, so it cannot be anonymous.")
    if typed | scan.identity != scan.identity | typed:
        raise InputError(
            "The name, ID or dates were changed from the scan’s own, so a PACS would file this "
            "report under someone else: undo that, or save it as a PDF."
        )


def write_report(contents: Contents, path: Path, *, overwrite: bool = False) -> None:
    """Needs a Qt application, but no display."""
    check_contents(contents, path)
    title = title_of(contents)
    body = joined([sections.heading(contents, title), *_parts(contents)])
    document = as_pdf(title, sections.banner(contents), body, partial(sections.footer, contents))
    if path.suffix.lower() == DICOM_SUFFIX:
        from app.report.dicom import encapsulated

        document = encapsulated(document, title, contents.subject.dicom_study)
    with written_atomically(path, overwrite=overwrite) as scratch:
        scratch.write_bytes(document)


def title_of(contents: Contents) -> str:
    if contents.has_run:
        return "fMRI quality report" if contents.quality_only else "Resting-state fMRI report"
    is_anatomy = contents.subject.modality in (None, Modality.T1, Modality.UNKNOWN)
    return "Brain volume report" if is_anatomy else "Image report"


def _parts(contents: Contents) -> list[Markup]:
    closing = [sections.review(contents), sections.data(contents)]
    if contents.quality_only:
        return [sections.quality(contents), figures.quality_pictures(contents), *closing]
    grades = contents.answers(graded=True).values()
    volumes = [
        anatomy.anatomy_page(contents),
        *(anatomy.severity_section(contents, grade) for grade in grades),
    ]
    if not contents.has_run:
        return [_impression(contents), *volumes, *closing]
    return [
        _impression(contents),
        figures.network_map(contents),
        answers.diagnoses(contents),
        *volumes,
        sections.quality(contents),
        section("Default mode signals", figures.network_signals(contents)),
        *closing,
    ]


def _impression(contents: Contents) -> Markup:
    grade = next(iter(contents.answers(graded=True).values()), None)
    sentences = [*answers.impression(contents), *anatomy.impression(contents, grade)]
    return sections.impression(contents, sentences)
