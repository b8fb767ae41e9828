"""What the report says about doubts, the data's quality and how the data was analysed."""

from collections.abc import Iterator, Sequence

from markupsafe import Markup
from PySide6.QtGui import QImage

from app import wording
from app.marks import MARKS
from app.report import figures
from app.report.contents import Contents
from app.report.markup import Part, joined, lines, paragraph, styled, table
from ml_core.findings import Finding, Level, Topic, bearing_on
from ml_core.io.companions.table import COMPANIONS
from ml_core.quality.verdict import CheckLevel, CheckResult
from ml_core.report import Section
from ml_core.subject import Subject

PREFIXES = {Level.WARNING: ("Caution: ", "caution"), Level.ERROR: ("Problem: ", "bad")}
SPACES = {"mni": ", in MNI space", "native": "", "unknown": ", left and right not known"}


def doubts(contents: Contents, others: Sequence[Finding]) -> Markup:
    """List every doubt about what is shown. The reviewer cannot change or remove these."""
    subject, said = contents.subject, []
    if contents.rests_on(Topic.RUN):
        if quality := subject.quality:
            role = "strong" if quality.is_partial_pass else f"strong {MARKS[quality.verdict].role}"
            verdict = styled(quality.headline, role)
            said.append(paragraph(joined(["Data quality: ", verdict, "."])))
        if subject.needs_preprocessing and not bearing_on(subject.failures, [Topic.RUN]):
            why = contents.reason(subject.series_problem)
            if contents.anonymous or (quality and quality.unusable):
                why = "The scan was not preprocessed."
            said.append(paragraph(f"Problem: {why}", "bad"))
    for finding in contents.doubts(others):
        prefix, role = PREFIXES[finding.level]
        said.append(paragraph(prefix + contents.finding(finding), role))
    return joined(dict.fromkeys(said))


def quality(contents: Contents, plot: QImage | None) -> Part:
    """List the checks that did not pass, or all of them with their pictures."""
    if (assessed := contents.subject.quality) is None:
        return Part(paragraph("The quality of this input was not measured.", "muted"))
    others = [check for check in assessed.checks if check.level is not CheckLevel.PASS]
    listed = assessed.checks if contents.has_every_check else others
    count = len(assessed.checks)
    body = [
        table([_check(contents, each) for each in listed], (4, 2.2, 10)) if listed else "",
        paragraph(f"{count - len(others)} of {count} checks passed.", "muted"),
        figures.quality_pictures(contents, plot) if contents.has_every_check else "",
    ]
    return Part(joined(body))


def technical(contents: Contents) -> Part:
    subject = contents.subject
    rows = list(_acquisition(subject))
    if subject.derivatives and subject.derivatives.methods:
        try:
            rows.append(("Steps", subject.derivatives.methods.read_text("utf-8").strip()))
        except OSError:
            rows.append(("Steps", "Their description has been removed from the cache."))
    digests = [f"Input: {subject.source.sha256}"] if subject.source else []
    for name, source in subject.sources.items():
        noun = COMPANIONS[name].noun if name in COMPANIONS else "other visit"
        digests.append(f"{noun[0].upper()}{noun[1:]}: {source.sha256}")
    rows.append(("SHA-256", lines(*digests)))
    results = [
        r for each in (Section.AUTISM, Section.SEVERITY) for r in contents.answers(each).values()
    ]
    versions = [f"{each.model}\xa0{each.model_version}" for each in results if each.model_version]
    rows.append(("Models", ", ".join(versions)))
    if not contents.anonymous:  # these are mostly about which files were read
        told = {finding for result in results for finding in result.findings}
        notes = (each for each in subject.findings if each.level is Level.INFO and each not in told)
        rows.append(("Notes", lines(*map(contents.finding, notes))))
    cells = [[styled(name, "small"), styled(value, "small")] for name, value in rows if value]
    return Part(table(cells, (1, 9), ruled=False))


def _check(contents: Contents, check: CheckResult) -> list[str]:
    value = "" if check.value is None else f"{wording.number(check.value, '.3g')} {check.unit}"
    level = styled(MARKS[check.level].title, MARKS[check.level].role)
    return [check.title, level, value if contents.anonymous else contents.reason(check.message)]


def _acquisition(subject: Subject) -> Iterator[tuple[str, str]]:
    """Describe the run as it came, and as it was analysed."""
    scan, modality = subject.original or subject.scan, subject.modality
    count = subject.volume_count if scan is None else scan.volume_count
    if scan is not None and modality is not None:
        grid = " × ".join(map(str, scan.grid_shape))
        voxel = " × ".join(f"{mm:.2g}" for mm in scan.voxel_mm)
        space = "" if subject.derivatives else SPACES[subject.space]
        given = f"{modality.noun[0].upper()}{modality.noun[1:]}, {grid} voxels of {voxel} mm{space}"
    elif series := subject.raw_series:
        given = f"Signals of {series.atlas.count} {series.atlas.name} regions, without an image"
    else:
        given = "Brain measures, without an image"
    if count > 1 and subject.tr:
        minutes, seconds = divmod(round(count * subject.tr), 60)
        given += f"; {count} volumes, TR {subject.tr:g} s, {minutes} min {seconds} s"
    elif count > 1:
        given += f"; {count} volumes, TR not known"
    yield "Given", given
    if subject.quality is not None and subject.series is not None:
        dropped, censored = count - subject.volume_count, int(subject.quality.flagged.sum())
        used = (
            f"{count - dropped - censored} of those {count} volumes",
            f"{dropped} dropped at the run’s ends" if dropped else "",
            f"{censored} censored" if censored else "",
            "brought into MNI space by boldscope" if subject.derivatives else "",
        )
        yield "Analysed", "; ".join(filter(None, used))
