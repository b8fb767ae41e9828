"""What the report says about the person, the data and where both came from."""

import textwrap

import numpy as np

import ml_core
from app.report.contents import Contents, stated_age
from app.report.figures import TimeAxis, network_series, scalogram
from app.report.layout import (
    LABEL,
    SMALL,
    STRONG,
    Block,
    Columns,
    Shaded,
    Stack,
    Style,
    Text,
    facts,
    section,
)
from app.report.slices import slice_row
from ml_core.cohort.fingerprint import checksum
from ml_core.findings import Level
from ml_core.regions import AAL
from ml_core.signals.template import template
from ml_core.subject import Subject

NOT_KNOWN = "Not known"
MOST_FINDINGS = 6
LONGEST_PARAGRAPH = 1000  # characters; a page break can fall only between paragraphs
SCALOGRAM_FIRST_CHOICE = AAL.names.index("Cingulum_Post_L")
VERDICT_COLOURS = {
    "pass": ("#14602e", "#e2f2e7"),
    "caution": ("#7a4a00", "#fdf0d5"),
    "fail": ("#9b1c1c", "#fbe3e3"),
}
PREFIXES = {Level.INFO: "", Level.WARNING: "Caution: ", Level.ERROR: "Problem: "}
SPACES = {"mni": "MNI", "native": "Native (not normalised)", "unknown": NOT_KNOWN}


def who_and_what(contents: Contents) -> Block:
    subject = contents.subject
    person = [
        ("Age", _age(subject.age, contents.anonymous)),
        ("Sex", {"F": "Female", "M": "Male", None: NOT_KNOWN}[subject.sex]),
    ]
    if subject.morphometry:
        person.append(("Morphometry", contents.named(subject.morphometry.name)))
    name = Columns(
        [Text("Subject", LABEL), Text(contents.named(subject.name), STRONG)], (1, 7.4), 12
    )
    both = Columns([facts(person, (1, 2.85)), facts(_acquisition(subject), (1, 6))], (1, 1.15))
    return Stack([name, both])


def quality(contents: Contents) -> list[Block]:
    assessed = contents.subject.quality
    if assessed is None:
        return []
    ink, ground = VERDICT_COLOURS[assessed.verdict]
    verdict = Shaded(Text(assessed.verdict.capitalize(), Style(40, True, ink)), ground, 22)
    reasons = Stack(
        [Text(PREFIXES[reason.level] + reason.message) for reason in assessed.reasons], 2
    )
    return [section("Data quality", [Columns([verdict, reasons], (1, 6.2))])]


def slices(contents: Contents) -> list[Block]:
    subject = contents.subject
    scan = subject.scan or (subject.brain_volumes.t1 if subject.brain_volumes else None)
    if scan is None and subject.raw_series is None:
        return []
    in_mni = subject.space == "mni"
    maps = subject.quality.maps if subject.quality else None
    is_template = scan is None
    if scan is None:
        scan, caption = (
            template(),
            "No image was given: this is the MNI template, not this person’s brain.",
        )
    else:
        caption = "Mean of the run." if maps else "The image."
    if in_mni:
        caption += " Orange outlines the default mode network."
    if not scan.sides_known:
        caption += " Left and right are not known."
    elif not is_template:
        caption += f" The person’s left is on the {'right' if contents.radiological else 'left'}."
    row = slice_row(
        maps.mean if maps else scan.volume(0),
        scan.affine,
        regions=contents.regions if in_mni else None,
        sides_known=scan.sides_known,
        radiological=contents.radiological,
        with_profile=is_template or not contents.anonymous,
    )
    return [Stack([row, Text(caption, Style(24, bold=True) if is_template else SMALL)])]


def signals(contents: Contents) -> list[Block]:
    subject = contents.subject
    if subject.series is None or not subject.volume_count > 1:
        reason = contents.reason(subject.series_problem)
        return [section("Default mode network", [Text(reason)])] if subject.volume_count > 1 else []
    values, assessed = subject.series.values, subject.quality
    series = network_series(
        {AAL.names[region]: values[:, region] for region in contents.regions},
        TimeAxis(len(values), subject.tr),
        assessed.flagged if assessed else None,
        assessed.framewise_displacement if assessed else None,
    )
    legend = "Cleaned regional means, each on its own scale. Flagged volumes are shaded."
    figure = Stack([series, Text(legend, SMALL)])
    return [section("Default mode network", [figure]), *_scalogram(contents)]


def findings(contents: Contents) -> list[Block]:
    distinct = list(dict.fromkeys(contents.subject.findings))
    doubts = [f for level in (Level.ERROR, Level.WARNING) for f in distinct if f.level is level]
    # These are mostly about which files were read.
    notes = [] if contents.anonymous else [f for f in distinct if f.level is Level.INFO]
    shown = doubts + notes[: max(0, MOST_FINDINGS - len(doubts))]
    lines = [Text(f"• {PREFIXES[f.level]}{contents.finding(f)}", Style(24)) for f in shown]
    if more := len(doubts + notes) - len(shown):
        lines.append(Text(f"The Quality panel lists {more} more, none of them a warning.", SMALL))
    return [section("Findings about the input", lines, gap=4)] if lines else []


def review(contents: Contents) -> list[Block]:
    note = contents.note.strip()
    if note and contents.anonymous:
        note = "The note is left out, because free text can name a person."
    lines = note.splitlines() or ["No note."]
    paragraphs = [Text(part) for line in lines for part in textwrap.wrap(line, LONGEST_PARAGRAPH)]
    rating = [Text(f"Rating: {contents.grade}", Style(bold=True))] if contents.grade else []
    return [section("Reviewer’s note", [*rating, *paragraphs])]


def provenance(contents: Contents) -> Block:
    subject = contents.subject
    rows = [("Input", "Generated by the program")]
    if not subject.synthetic:
        rows = [
            ("Input", contents.named(subject.inputs.path.absolute().name)),
            ("SHA-256", checksum(subject.inputs.path)),
        ]
    rows.append(("Program", f"boldscope {ml_core.__version__}"))
    if versions := [
        f"{r.model} {r.model_version}" for r in contents.results.values() if r.model_version
    ]:
        rows.append(("Models", ", ".join(version.replace(" ", "\xa0") for version in versions)))
    lines = [Columns([Text(name, SMALL), Text(value, Style(24))], (1, 11)) for name, value in rows]
    return section("Provenance", [Stack(lines, 2)])


def _age(age: float | None, anonymous: bool) -> str:
    if age is None:
        return NOT_KNOWN
    return f"{stated_age(age).capitalize() if anonymous else format(round(age, 1), 'g')} years"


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


def _scalogram(contents: Contents) -> list[Block]:
    subject = contents.subject
    if subject.series is None or subject.tr is None:
        return [Text("There is no scalogram, because the TR is not known.", SMALL)]
    values = subject.series.values
    regions = [r for r in (SCALOGRAM_FIRST_CHOICE, *contents.regions) if np.std(values[:, r]) > 0]
    if not regions:
        return []
    title = f"Progressive Fourier transform of {AAL.names[regions[0]]}"
    legend = "Each column is the spectrum of the signal up to that time."
    figure = Stack([scalogram(values[:, regions[0]], subject.tr), Text(legend, SMALL)])
    return [section(title, [figure])]
