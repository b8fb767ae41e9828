"""What the report says about the person, the data and where both came from."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import ml_core
from app.report.figures import TimeAxis, network_series, scalogram
from app.report.layout import SMALL, Block, Columns, Shaded, Stack, Style, Text, facts, section
from app.report.privacy import OLDEST_STATED_AGE, without_identifiers
from app.report.slices import slice_row
from ml_core.cohort.fingerprint import checksum
from ml_core.cohort.ratings import Grade
from ml_core.findings import Finding, Level
from ml_core.models.result import Result
from ml_core.regions import DMN_REGIONS, REGION_NAMES
from ml_core.signals.atlas import template
from ml_core.subject import Subject

NOT_KNOWN = "Not known"
LEFT_OUT = "Left out"
MOST_FINDINGS = 6
LONGEST_PARAGRAPH = 1000  # characters; a page break can fall only between paragraphs
SCALOGRAM_FIRST_CHOICE = REGION_NAMES.index("Cingulum_Post_L")
VERDICT_COLOURS = {
    "pass": ("#14602e", "#e2f2e7"),
    "caution": ("#7a4a00", "#fdf0d5"),
    "fail": ("#9b1c1c", "#fbe3e3"),
}
SPACES = {"mni": "MNI", "native": "Native (not normalised)", "unknown": NOT_KNOWN}


@dataclass(frozen=True, eq=False)
class Contents:
    subject: Subject
    results: Sequence[Result]
    note: str
    grade: Grade | None
    anonymous: bool
    prior: float
    radiological: bool

    def quoted(self, sentence: str) -> str:
        """For any sentence that was made from the input, and so may name it."""
        return without_identifiers(sentence, self.subject) if self.anonymous else sentence

    def named(self, identifier: str) -> str:
        return LEFT_OUT if self.anonymous else identifier


def who_and_what(contents: Contents) -> Block:
    subject = contents.subject
    person = [
        ("Subject", contents.named(subject.name)),
        ("Age", _age(subject.age, contents.anonymous)),
        ("Sex", {"F": "Female", "M": "Male", None: NOT_KNOWN}[subject.sex]),
    ]
    if subject.morphometry:
        person.append(("Morphometry", contents.named(subject.morphometry.name)))
    return Columns([facts(person, (1, 2.8)), facts(_acquisition(subject), (1, 4.2))], (1, 1.15))


def quality(contents: Contents) -> list[Block]:
    assessed = contents.subject.quality
    if assessed is None:
        return []
    ink, ground = VERDICT_COLOURS[assessed.verdict]
    verdict = Shaded(Text(assessed.verdict.capitalize(), Style(40, True, ink)), ground, 22)
    reasons = Stack([Text(_sentence(contents, reason)) for reason in assessed.reasons], 2)
    return [section("Data quality", [Columns([verdict, reasons], (1, 6.2))])]


def slices(contents: Contents) -> list[Block]:
    subject = contents.subject
    scan = subject.scan or (subject.brain_volumes and subject.brain_volumes.t1)
    if scan is None and subject.raw_series is None:
        return []
    in_mni = subject.space == "mni"
    maps = subject.quality and subject.quality.maps
    if scan is None:
        scan, caption = template(), "The MNI template, not this person’s brain."
    else:
        caption = "Mean of the run." if maps else "The image."
    if in_mni:
        caption += " Orange outlines the default mode network."
    if not scan.sides_known:
        caption += " Left and right are not known."
    else:
        caption += f" The person’s left is on the {'right' if contents.radiological else 'left'}."
    row = slice_row(
        maps.mean if maps else scan.volume(0),
        scan.affine,
        in_mni=in_mni,
        sides_known=scan.sides_known,
        radiological=contents.radiological,
        with_profile=not contents.anonymous or subject.scan is None is subject.brain_volumes,
    )
    return [Stack([row, Text(caption, SMALL)])]


def signals(contents: Contents) -> list[Block]:
    subject = contents.subject
    if subject.series is None or not subject.volume_count > 1:
        reason = contents.quoted(subject.series_problem)
        return [section("Default mode network", [Text(reason)])] if subject.volume_count > 1 else []
    values, assessed = subject.series.values, subject.quality
    series = network_series(
        values,
        TimeAxis(len(values), subject.tr),
        assessed and assessed.flagged,
        assessed and assessed.framewise_displacement,
    )
    legend = "Cleaned regional means, each on its own scale. Flagged volumes are shaded."
    return [section("Default mode network", [series, Text(legend, SMALL)]), *_scalogram(subject)]


def findings(contents: Contents) -> list[Block]:
    worst_first = sorted(
        dict.fromkeys(contents.subject.findings), key=lambda f: -list(Level).index(f.level)
    )
    doubts = sum(finding.level is not Level.INFO for finding in worst_first)
    shown = worst_first[: max(MOST_FINDINGS, doubts)]
    lines = [Text(f"• {_sentence(contents, finding)}", Style(24)) for finding in shown]
    if more := len(worst_first) - len(shown):
        lines.append(Text(f"The Quality panel lists {more} more, none of them a warning.", SMALL))
    return [section("Findings about the input", [Stack(lines, 2)])] if lines else []


def review(contents: Contents) -> list[Block]:
    note = contents.note.strip()
    if note and contents.anonymous:
        note = "The note is left out, because free text can name a person."
    paragraphs = [
        Text(paragraph) for paragraph in textwrap.wrap(note, LONGEST_PARAGRAPH) or ["No note."]
    ]
    rating = [Text(f"Rating: {contents.grade}", Style(bold=True))] if contents.grade else []
    return [section("Reviewer’s note", [*rating, paragraphs[0]]), *paragraphs[1:]]


def provenance(contents: Contents) -> Block:
    subject = contents.subject
    rows = [("Input", "Generated by the program")]
    if not subject.synthetic:
        rows = [
            ("Input", contents.named(subject.inputs.path.absolute().name)),
            ("SHA-256", checksum(subject.inputs.path)),
        ]
    rows.append(("Program", f"boldscope {ml_core.__version__}"))
    if versions := [f"{r.model} {r.model_version}" for r in contents.results if r.model_version]:
        rows.append(("Models", ", ".join(version.replace(" ", "\xa0") for version in versions)))
    lines = [Columns([Text(name, SMALL), Text(value, Style(24))], (1, 11)) for name, value in rows]
    return section("Provenance", [Stack(lines, 2)])


def _sentence(contents: Contents, finding: Finding) -> str:
    prefix = {Level.INFO: "", Level.WARNING: "Caution: ", Level.ERROR: "Problem: "}[finding.level]
    return prefix + contents.quoted(finding.message)


def _age(age: float | None, anonymous: bool) -> str:
    if age is None:
        return NOT_KNOWN
    if anonymous and age >= OLDEST_STATED_AGE + 1:
        return f"Over {OLDEST_STATED_AGE} years"
    return f"{int(age) if anonymous else round(age, 1):g} years"


def _acquisition(subject: Subject) -> list[tuple[str, str]]:
    scan = subject.original or subject.scan
    count = subject.volume_count if scan is None else scan.volume_count
    if scan is None:
        rows = [("Data", "Series of 116 AAL regions" if count else "Brain measures only")]
    else:
        grid = " × ".join(map(str, scan.grid_shape))
        voxel = " × ".join(f"{mm:.2g}" for mm in scan.voxel_mm)
        space = "MNI, preprocessed by boldscope" if subject.derivatives else SPACES[subject.space]
        rows = [("Image", f"{grid} voxels of {voxel} mm"), ("Space", space)]
    if count > 1 and subject.tr:
        minutes, seconds = divmod(round(count * subject.tr), 60)
        rows.append(("Run", f"{count} volumes, TR {subject.tr:g} s, {minutes} min {seconds} s"))
    elif count > 1:
        rows.append(("Run", f"{count} volumes, TR not known"))
    return rows


def _scalogram(subject: Subject) -> list[Block]:
    if subject.series is None or subject.tr is None:
        return []
    values = subject.series.values
    regions = [r for r in (SCALOGRAM_FIRST_CHOICE, *DMN_REGIONS) if np.std(values[:, r]) > 0]
    if not regions:
        return []
    title = f"Progressive Fourier transform of {REGION_NAMES[regions[0]]}"
    legend = "Each column is the spectrum of the signal up to that time."
    return [section(title, [scalogram(values[:, regions[0]], subject.tr), Text(legend, SMALL)])]
