"""One person's brain measures, from FreeSurfer's output or a row of a table."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ml_core.findings import ChoiceNeeded, InputError, Topic, info, warning
from ml_core.io.access import is_folder, reading
from ml_core.io.layouts.bids import entities
from ml_core.io.morphometry.names import measure_name
from ml_core.io.morphometry.stats import read_stats, visit_folders, volume_file_in
from ml_core.io.morphometry.visits import LONGITUDINAL, person_and_visit
from ml_core.values import Morphometry

if TYPE_CHECKING:
    import pandas as pd


def is_morphometry_column(name: str) -> bool:
    return measure_name(name) is not None


def table_measures(table: pd.DataFrame) -> list[Morphometry]:
    """Each row of a cohort. A row without brain measures has empty `measures`."""
    from ml_core.io.morphometry.table import row_measures

    return row_measures(table, Path("the table"))


def read_morphometry(
    path: Path, row: str | None = None, subject_name: str | None = None
) -> Morphometry:
    """Read a subject's folder, a folder of those, a stats file or a table.

    Among several people or visits, `row` picks one. Without it, `subject_name` must name exactly
    one, or `ChoiceNeeded` lists them.
    """
    if is_folder(path):
        with reading(path):
            found = _read_folder(path, row, subject_name)
    elif path.suffix.lower() == ".stats":
        found = read_stats(path)
    else:
        found = _read_row(path, row, subject_name)
    names = (found.name, *_person_in(found.name))
    if subject_name is None or any(_same_person(name, subject_name) for name in names):
        return found
    message = f"The brain measures are named {found.name}: check that this is {subject_name}."
    return replace(
        found, findings=(*found.findings, warning("morphometry_other_name", message, Topic.ANATOMY))
    )


def _read_folder(folder: Path, row: str | None, subject_name: str | None) -> Morphometry:
    if own := volume_file_in(folder):
        return read_stats(own)
    if not (folders := visit_folders(folder)):
        raise InputError(f"{folder} holds no FreeSurfer or FastSurfer output (stats/aseg.stats).")
    labels = [each.name for each in folders]
    names = [[label.partition(LONGITUDINAL)[0]] for label in labels]
    return _read_folder(folders[_choose(folder, labels, names, row, subject_name)], None, None)


def _read_row(path: Path, row: str | None, subject_name: str | None) -> Morphometry:
    from ml_core.io.morphometry import table

    rows = table.cached_measure_table(path)
    labels, names = table.row_names(rows)
    index = _choose(path, labels, names, row, subject_name)
    visits = table.other_visits_in(rows, index)
    found, *others = table.row_measures(rows, path, [index, *visits])
    if not found.measures:
        raise InputError(f"{path} holds no brain measures for {labels[index]}.")
    if len(rows) == 1:
        return found
    findings = [info("morphometry_row", f"Brain measures: {labels[index]} in {path.name}.")]
    if other := table.other_person_in(rows, index):
        message = f"That row also names {other}, so its age, sex and score were not used."
        findings.append(warning("morphometry_two_people", message, Topic.ANATOMY))
        found, others = replace(found, age=None, sex=None, mmse=None), []
    measured = tuple(each for each in others if each.measures)
    return replace(found, findings=(*findings, *found.findings), other_visits=measured)


def _choose(
    path: Path,
    labels: Sequence[str],
    names: Sequence[Sequence[str]],
    row: str | None,
    subject_name: str | None,
) -> int:
    """The one entry that is meant. Each has a unique label, and names that it answers to."""
    if row in labels:
        return labels.index(row)
    if row is None and len(labels) == 1:
        return 0
    wanted = row or subject_name
    matches = [
        index
        for index, label in enumerate(labels)
        if wanted
        and any(_same_person(name, wanted) for name in (label, *names[index], *_person_in(label)))
    ]
    if len(matches) != 1:
        choices = [labels[index] for index in matches] or labels
        held = f"{len(matches)} rows for {wanted}" if wanted else f"{len(labels)} people or visits"
        message = f"{path.name} holds {held}: choose a row, such as “{choices[0]}”."
        raise ChoiceNeeded(message, "row", choices)
    return matches[0]


def _person_in(name: str) -> list[str]:
    """The person whom the name of a visit or an image file points to."""
    label = entities(name.partition(LONGITUDINAL)[0]).get("sub")
    return [person_and_visit(name)[0], *([label] if label else [])]


def _same_person(first: str, second: str) -> bool:
    """Equal but for case and BIDS's `sub-`. Leading zeros count: 01 and 001 may be two people."""
    names = (unicodedata.normalize("NFC", name).strip().casefold() for name in (first, second))
    return len({name.removeprefix("sub-") for name in names}) == 1
