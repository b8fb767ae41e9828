"""What reviewers have decided about a study's runs: corrections, attached files, priors and seeds.

They are kept with the study, so every command that is given it heeds them. A name that was typed
is not kept, and a report stays in the user's own data folder: a study may be passed on.
"""

import hashlib
import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypedDict

from ml_core.cohort.fingerprint import sampled_digest
from ml_core.cohort.storage import StudyFile, StudyFolder
from ml_core.decisions import Decisions
from ml_core.files import data_folder, make_private_folder
from ml_core.findings import InputError
from ml_core.formats import Format, Json, as_json, convert
from ml_core.locks import sole_writer
from ml_core.report import Report
from ml_core.values import Inputs


@dataclass(frozen=True)
class Decided:
    """Holds only what differs from the study's table, so that later edits to that still count."""

    digest: str  # the `sampled_digest` of the scan that they are about
    time: float
    inputs: Json  # fields of `Inputs`, with paths relative to the study
    others: Json  # the other fields of `Decisions`


class _Stored(TypedDict):
    runs: dict[str, Decided]  # by identity


_FORMAT = Format("decisions", _Stored)
_REPORT = Format("report", Report)


def read_decided(folder: StudyFolder) -> dict[str, Decided]:
    """Return the latest decisions about each run that has any."""
    stored = [
        item for each in StudyFile(_FORMAT, folder).read_all() for item in each["runs"].items()
    ]
    return dict(sorted(stored, key=lambda item: item[1].time))


def applied(decided: Decided, listed: Inputs, folder: StudyFolder) -> Decisions | None:
    """Return the decisions about the run that the study lists so, unless its scan was replaced."""
    if sampled_digest(listed) not in ("", decided.digest):  # an unreadable scan fails later
        return None
    try:
        decisions = convert(
            {**decided.others, "inputs": as_json(listed) | decided.inputs}, Decisions
        )
    except ValueError as error:
        raise InputError(f"{folder.shared_file('decisions')} is damaged: {error}.") from error
    return decisions.with_paths(lambda path: folder.path / path)


def write_decided(
    folder: StudyFolder, identity: str, listed: Inputs, decisions: Decisions, digest: str
) -> str:
    """Save one run's decisions. Returns a sentence if that could be done only for this user."""

    def portable(path: Path) -> Path:
        path = path.absolute()
        return path.relative_to(folder.path) if path.is_relative_to(folder.path) else path

    said = replace(
        decisions, inputs=replace(decisions.inputs or listed, identity=None), report=Report()
    )
    new, old = (
        json.loads(json.dumps(as_json(each.with_paths(portable))))
        for each in (said, Decisions(listed))
    )
    inputs = _changes(new.pop("inputs"), old["inputs"])
    for name in ("slice_order", "preprocessing"):  # these are settings of the study's
        inputs.pop(name, None)
    decided = Decided(digest, time.time(), inputs, _changes(new, old))
    known = read_decided(folder).get(identity, Decided(digest, 0, {}, {}))
    if replace(known, time=decided.time) == decided:
        return ""
    return StudyFile(_FORMAT, folder).update(
        lambda: {"runs": read_decided(folder) | {identity: decided}}
    )


def read_report(key: str) -> Report:
    """Return this user's report on the run with this key, or an empty one."""
    try:
        return _REPORT.read(_report_file(key))
    except FileNotFoundError:
        return Report()


def write_report(key: str, report: Report) -> None:
    """Store the report, and keep any version that another window has signed."""
    file = _report_file(key)
    make_private_folder(file.parent)
    with sole_writer(file):
        _REPORT.write(file, report.over(read_report(key)), private=True)


def _report_file(key: str) -> Path:
    name = hashlib.sha256(key.encode(errors="surrogateescape")).hexdigest()[:32]
    return data_folder() / "study-reports" / f"{name}.json"


def _changes(new: Json, old: Mapping[str, object]) -> Json:
    return {name: value for name, value in new.items() if value != old[name]}
