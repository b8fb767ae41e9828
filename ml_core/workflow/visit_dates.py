"""When and on what scanner the anatomy was imaged, which need not be at the open visit."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import date
from pathlib import Path

from ml_core.findings import InputError, Topic, warning
from ml_core.io.companions import bids
from ml_core.io.filenames import full_path
from ml_core.io.layouts.bids import person_label, read_sidecars
from ml_core.io.layouts.participants import read_participant
from ml_core.io.layouts.sessions import session_dates, session_key
from ml_core.io.morphometry.visits import scanner_of
from ml_core.io.tables.dates import years_between
from ml_core.subject import Subject
from ml_core.values import AnatomyVisit, Morphometry, Scan

OTHER_VISIT = "anatomy_other_visit"  # the code of a finding
_SAME_VISIT_YEARS = 0.25
_ROUNDED_AGE_YEARS = 1


def with_anatomy_visit(subject: Subject) -> Subject:
    """Note the date and scanner of the brain measures, and whether they are of another visit."""
    measures = subject.brain_measures
    if measures is None:
        return subject
    path, t1 = _measured_path(subject, measures), _measured_t1(subject)
    tags = t1.metadata if t1 else _sidecar_of_t1(path)
    day = (t1 and t1.identity.scan_date) or _session_date(path)
    measures = replace(measures, day=day, scanner=measures.scanner or scanner_of(tags))
    if t1 and subject.segmentation:
        subject = replace(subject, segmentation=replace(subject.segmentation, morphometry=measures))
    else:
        subject = replace(subject, morphometry=measures)
    others = tuple(each for each in subject.findings if each.code != OTHER_VISIT)
    subject = replace(subject, findings=others, anatomy_visit=None)
    if (visit := _other_visit(subject, measures, path)) is None:
        return subject
    judged = "their age then is unknown" if visit.age is None else "they are judged at the age then"
    message = f"The brain volumes are {visit.which}, and {judged}."
    subject = replace(subject, anatomy_visit=visit)
    return subject.with_findings([warning(OTHER_VISIT, message, Topic.ANATOMY)])


def _measured_t1(subject: Subject) -> Scan | None:
    segmentation = subject.segmentation
    return segmentation.t1 if segmentation and segmentation.morphometry else None


def _measured_path(subject: Subject, measures: Morphometry) -> Path:
    inputs = subject.inputs
    attached = inputs.t1 if _measured_t1(subject) else measures.folder or inputs.morphometry
    return full_path(attached or inputs.path)


def _other_visit(subject: Subject, measures: Morphometry, path: Path) -> AnatomyVisit | None:
    opened, age = full_path(subject.inputs.path), subject.age
    sessions = bids.sessions_behind(path) if measures.folder or _measured_t1(subject) else set()
    if len(sessions) > 1:
        return AnatomyVisit("an average of several visits", None)
    if path == opened or subject.volume_count == 0:
        return None
    today = subject.identity.scan_date or _session_date(opened)
    if today and measures.day:
        years = years_between(today, measures.day)
        if abs(years) < _SAME_VISIT_YEARS:
            return None
        which = f"from another visit, {abs(years):.1f} years {'later' if years > 0 else 'earlier'}"
        return AnatomyVisit(which, None if age is None else age + years)
    own, theirs = bids.visit_of(opened), next(iter(sessions), None)
    if own and theirs and own != theirs:
        now, then = _listed_age(opened, own), _listed_age(opened, theirs)
        if age is not None and now is not None and then is not None and now != then:
            then += age - now  # the user may have corrected the list
        return AnatomyVisit(f"from another visit (ses-{theirs})", then)
    # An age that the user typed corrects the table's, and so cannot differ from it.
    then = measures.age if subject.inputs.age is None else None
    if age is not None and then is not None and abs(then - age) > _ROUNDED_AGE_YEARS:
        return AnatomyVisit(f"from another visit, at the age of {then:.0f}", then)
    return None


def _session_date(path: Path) -> date | None:
    person, sessions = person_label(path), bids.sessions_behind(path)
    if person and len(sessions) == 1:
        with suppress(InputError):  # reading the age has said what is wrong with the table
            return session_dates(bids.dataset_roots(path), person).get(session_key(*sessions))
    return None


def _listed_age(path: Path, session: str) -> float | None:
    with suppress(InputError):
        listed = read_participant(bids.dataset_roots(path), person_label(path) or "", session)
        return listed.facts.get("age")
    return None


def _sidecar_of_t1(folder: Path) -> Mapping[str, object]:
    """Return the sidecar of the T1 that a BIDS session's FreeSurfer folder was made from."""
    session = bids.visit_of(folder)
    t1s = bids.t1s_by_session(folder).get(session) if session else None
    return read_sidecars(t1s[0])[0] if t1s else {}
