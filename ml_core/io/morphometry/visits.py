"""Which rows or folders are visits of one person, and on what scanner. Light to import."""

import glob
import re
from collections.abc import Mapping
from pathlib import Path

from ml_core.io.filenames import full_path, natural_order, stem_of
from ml_core.io.layouts.bids import entities
from ml_core.values import Scanner

# The codes of findings.
VISIT_LEFT_OUT, VISIT_DATES, VISIT_CONFLICT = "visit_left_out", "visit_undated", "visit_conflict"
LONGITUDINAL = ".long."  # FreeSurfer names a visit VISIT.long.TEMPLATE

_OASIS_SCAN = re.compile(r"(OAS\d_\d+)_(MR\d)")
_MAKES = {"ge": "GE", "general": "GE", "toshiba": "Canon"}
_GAUSS = 10_000  # in a tesla; some old scanners write these


def person_and_visit(name: str) -> tuple[str, str]:
    """Split a subject's id as BIDS, OASIS or FreeSurfer's longitudinal stream write it."""
    scan, is_longitudinal, template = name.partition(LONGITUDINAL)
    named = entities(scan)
    if "sub" in named and "ses" in named:
        return f"sub-{named['sub']}", f"ses-{named['ses']}"
    if is_longitudinal:
        return template, scan
    match = _OASIS_SCAN.fullmatch(name)
    return (match[1], match[2]) if match else (name, "")


def other_sessions(t1: Path) -> list[Path]:
    """Return the T1 most like this one in each of the person's other sessions."""
    t1, session = full_path(t1), entities(stem_of(t1)).get("ses")
    if session is None or t1.parent.parent.name != f"ses-{session}":
        return []
    person, found = t1.parents[2], []
    for folder in sorted(person.glob("ses-*/anat"), key=lambda each: natural_order(str(each))):
        twin = folder / t1.name.replace(f"_ses-{session}_", f"_{folder.parent.name}_")
        images = sorted(folder.glob(f"{glob.escape(person.name)}_*T1w.nii*"))
        plain = [each for each in images if not {"space", "ce"} & set(entities(stem_of(each)))]
        if folder != t1.parent:
            found += [twin] if twin in images else plain[:1]
    return found


def scanner_of(tags: Mapping[str, object]) -> Scanner | None:
    """Read the make and field strength from a sidecar, or from a table's cells under its keys."""
    first_word, *_ = *re.findall(r"[^\W\d]+", str(tags.get("Manufacturer") or "")), ""
    make = _MAKES.get(first_word.casefold(), first_word.capitalize())
    number = re.search(r"\d+([.,]\d+)?", str(tags.get("MagneticFieldStrength") or ""))
    tesla = float(number[0].replace(",", ".")) if number else 0
    tesla = round(2 * (tesla / _GAUSS if tesla > _GAUSS / 10 else tesla)) / 2  # 2.89 T is sold as 3
    return Scanner(make, tesla or None) if make or tesla else None
