"""Volumes in the words and figures that the terminal, window and report share."""

from collections.abc import Sequence

from ml_core.anatomy.structures import HIPPOCAMPUS, value_of
from ml_core.anatomy.volumetry import USUAL, Anatomy, Change, Volume
from ml_core.findings import Finding, Level, Topic, bearing_on
from ml_core.io.morphometry.visits import VISIT_DATES, VISIT_LEFT_OUT
from ml_core.values import Program

NOTHING = "–"
HEADINGS = ("Structure", "Left", "Right", "Total", "Asymmetry", "Usual range", "Percentile")
CHANGE_HEADING = "Change a year"

_SOURCES = {
    Program.MINDSNAP: "Measured in the T1 by MindSnap, and put on the norms’ scale.",
    Program.FREESURFER_4: "Measures as in the file.",
    Program.FREESURFER: "Measures as in the file, with the norms shifted to FreeSurfer 6’s scale.",
    Program.SYNTHSEG: "SynthSeg’s volumes, with the norms shifted to FreeSurfer 6’s scale.",
}


def amount(value: float | None) -> str:
    if value is None:
        return NOTHING
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def signed_percent(share: float | None, decimals: int = 0) -> str:
    if share is None:
        return NOTHING
    rounded = round(100 * share, decimals)
    return f"{rounded:+.{decimals}f}%".replace("-", "−") if rounded else f"{0:.{decimals}f}%"


def whole_percentile(percentile: float) -> str:
    """Round away from the middle near the limits, so that a marked value never reads 5 or 95."""
    if not 1 <= percentile <= 99:
        return "<1" if percentile < 1 else ">99"
    if percentile < 5:
        return str(min(round(percentile), 4))
    return str(max(round(percentile), 96) if percentile > 95 else round(percentile))


def marked_percentile(percentile: float | None) -> str:
    if percentile is None:
        return NOTHING
    mark = "▼ " if percentile < USUAL[0] else "▲ " if percentile > USUAL[1] else ""
    return mark + whole_percentile(percentile)


def side_cell(value: float | None, percentile: float | None) -> str:
    if percentile is None:
        return amount(value)
    return f"{amount(value)} ({marked_percentile(percentile).replace(' ', '')})"


def interval_cell(volume: Volume) -> str:
    interval = volume.percentile_interval
    return "{} to {}".format(*map(whole_percentile, interval)) if interval else ""


def change_cell(change: Change | None) -> str:
    if change is None:
        return NOTHING
    mark = " *" if change.exceeds_error else ""
    if change.per_year is None:
        return f"{signed_percent(change.share, 1)} in all{mark}"
    return signed_percent(change.per_year, 1) + mark


def cells(volume: Volume) -> list[str]:
    """Return a row's cells under `HEADINGS`."""
    usual = volume.usual_range
    return [
        volume.structure.title,
        *map(side_cell, (volume.left, volume.right), volume.side_percentiles),
        amount(volume.value),
        ("◆ " if volume.is_asymmetric else "") + signed_percent(volume.asymmetry),
        "–".join(amount(end) for end in usual) if usual else NOTHING,
        marked_percentile(volume.percentile),
    ]


def has_change(anatomy: Anatomy) -> bool:
    return any(volume.change for volume in anatomy.volumes.values())


def head_size_line(anatomy: Anatomy) -> str:
    if anatomy.head_size_ml is None:
        return "Head size unknown"
    estimated = " (estimated)" if anatomy.program is Program.MINDSNAP else ""
    return f"Head size {anatomy.head_size_ml:,.0f} mL{estimated}"


def key_line(anatomy: Anatomy) -> str:
    """Say how to read the table."""
    line = "In mL (percentile for age, sex and head size). Asymmetry is left less right."
    if any(volume.is_asymmetric for volume in anatomy.volumes.values()):
        line += " ◆ unusual."
    return line + (" * beyond the measurement error." if has_change(anatomy) else "")


def source_line(anatomy: Anatomy) -> str:
    return _SOURCES[anatomy.program]


def conclusions(anatomy: Anatomy) -> list[str]:
    """Say what stands out, in sentences on percentiles, on asymmetry and on change."""
    changed = [change_line(volume) for volume in anatomy.volumes.values() if volume.change]
    return list(filter(None, [_percentiles_line(anatomy), _asymmetry_line(anatomy), *changed[:1]]))


def _percentiles_line(anatomy: Anatomy) -> str:
    ranked = [volume for volume in anatomy.volumes.values() if volume.percentile is not None]
    if not ranked:
        return ""
    parts = []
    for atrophy, words in (("smaller", "Small for age"), ("larger", "Enlarged for age")):
        marked = (_towards_atrophy(v) for v in ranked if v.structure.atrophy == atrophy)
        if names := ", ".join(filter(None, marked)):
            parts.append(f"{words}: {names}.")
    if not parts:
        parts.append("No measure here lies beyond the usual range towards atrophy.")
    hippocampus = anatomy.volumes.get(HIPPOCAMPUS.key)
    if hippocampus in ranked and hippocampus and not _towards_atrophy(hippocampus):
        named = _with_percentile(hippocampus, hippocampus.percentile)
        parts.insert(0, f"The {named} is not small for age.")
    return " ".join(parts)


def _towards_atrophy(volume: Volume) -> str:
    """Name the structure if it suggests atrophy; or one side, if that alone does and it matters.

    A side just beyond the limit is common by chance. It is named for the hippocampus, and for any
    structure whose asymmetry is unusual.
    """
    if volume.suggests_atrophy:
        return _with_percentile(volume, volume.percentile)
    if not (volume.is_asymmetric or volume.structure is HIPPOCAMPUS):
        return ""
    sides = zip(("left", "right"), volume.side_percentiles, strict=True)
    return ", ".join(
        f"{side} {_with_percentile(volume, percentile)}"
        for side, percentile in sides
        if volume.is_towards_atrophy(percentile)
    )


def _asymmetry_line(anatomy: Anatomy) -> str:
    named = [
        f"{_name(volume)} ({'left' if (volume.asymmetry or 0) < 0 else 'right'} smaller)"
        for volume in anatomy.volumes.values()
        if volume.is_asymmetric and (volume.structure is HIPPOCAMPUS or _towards_atrophy(volume))
    ]
    return f"Unusually asymmetric: {', '.join(named)}." if named else ""


def _name(volume: Volume) -> str:
    return volume.structure.title.partition(" (")[0].lower()


def _with_percentile(volume: Volume, percentile: float | None) -> str:
    return f"{_name(volume)} (percentile {whole_percentile(percentile or 0)})"


def change_line(volume: Volume) -> str:
    if (change := volume.change) is None:
        return ""
    total = signed_percent(change.share, 1)
    if change.per_year is None:
        size = f"{total} between the scans"
    else:
        size = f"{signed_percent(change.per_year, 1)} a year, {total} in {change.years:.1f} years"
    side = "beyond" if change.exceeds_error else "within"
    return f"{volume.structure.title}: {size}, {side} the measurement error of ±{change.error:.1%}."


def visit_rows(anatomy: Anatomy, keys: Sequence[str]) -> list[list[str]]:
    """Return headings, then each visit's title, age, these measures, and any MMSE."""
    structures = [anatomy.volumes[key].structure for key in keys]
    rows = [["Visit", "Age", *(structure.title for structure in structures), "MMSE"]]
    for visit in anatomy.visits:
        age = NOTHING if visit.age is None else f"{visit.age:.1f}"
        values = (amount(value_of(each, visit.morphometry.measures)) for each in structures)
        mmse = visit.morphometry.mmse
        rows.append([visit.title, age, *values, NOTHING if mmse is None else f"{mmse:g}"])
    has_mmse = any(row[-1] != NOTHING for row in rows[1:])
    return rows if has_mmse else [row[:-1] for row in rows]


def doubts(findings: Sequence[Finding], anatomy: Anatomy | None) -> list[Finding]:
    """Return the subject's findings that belong beside the volumes, and the volumes' own."""
    about_visits = (each for each in findings if each.code in (VISIT_LEFT_OUT, VISIT_DATES))
    own = (
        *bearing_on(findings, [Topic.ANATOMY]),
        *about_visits,
        *(anatomy.findings if anatomy else ()),
    )
    return [each for each in dict.fromkeys(own) if each.level is not Level.INFO]


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        "  ".join([name.ljust(first), *map(str.rjust, rest, widths)]).rstrip()
        for name, *rest in rows
    ]


def describe(anatomy: Anatomy) -> str:
    """Lay out the volumes for a terminal."""
    rows = [[*HEADINGS, "", CHANGE_HEADING if has_change(anatomy) else ""]]
    for volume in anatomy.volumes.values():
        interval = interval_cell(volume)
        change = change_cell(volume.change) if has_change(anatomy) else ""
        rows.append([*cells(volume), interval and f"({interval})", change])
    table = _aligned(rows)
    if anatomy.visits:
        table += ["", *_aligned(visit_rows(anatomy, list(anatomy.volumes)[:3]))]
    notes = [f"{head_size_line(anatomy)}. {source_line(anatomy)}", key_line(anatomy)]
    return "\n".join([*table, "", *conclusions(anatomy), *notes])
