"""A lab's own limits for the quality checks, kept with its study. No model's guard reads them."""

import math
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal, TypedDict

from ml_core.cohort.storage import StudyFile, StudyFolder
from ml_core.findings import InputError, info
from ml_core.formats import Format, Json
from ml_core.quality.checks import CHECKS, Check
from ml_core.quality.verdict import CheckResult, Limits, Measurement, Verdict, verdict_of
from ml_core.subject import Subject

_IN_USE = "lab_limits"  # the code of the finding

LabLimits = Mapping[str, Limits]  # by a check's id; only those that differ from boldscope's
Values = Mapping[str, float | None]  # by a check's id

CHECK_BY_ID = {check.id: check for check in CHECKS}


_Levels = dict[Literal["caution", "fail"], Any]


class _Stored(TypedDict):
    limits: dict[str, _Levels]


_FORMAT = Format("limits", _Stored)


def is_adjustable(check: Check) -> bool:
    """Return False for a check that only detects a broken file."""
    return check.limits.caution is not None or check.limits.fail is None


def title_with_unit(check: Check) -> str:
    is_plain = not check.unit or check.unit in check.title.split()
    return check.title if is_plain else f"{check.title} ({check.unit})"


def limits_of(check: Check, lab: LabLimits) -> Limits:
    return lab.get(check.id, check.limits)


def verdict_under(values: Values, lab: LabLimits) -> Verdict:
    return verdict_of(
        limits_of(check, lab).level(value, check.higher_is_worse)
        for check in CHECKS
        if (value := values.get(check.id)) is not None
    )


def checks_under(values: Values, lab: LabLimits) -> list[CheckResult]:
    """Turn stored values into results again, each with a plain sentence."""
    results = []
    for check in (check for check in CHECKS if check.id in values):
        value, limits = values[check.id], limits_of(check, lab)
        said = "not checked" if value is None else f"{value:.3g} {check.unit}".strip()
        found = Measurement(value, f"{check.title}: {said}.")
        results.append(
            CheckResult(
                check.id,
                check.title,
                check.unit,
                limits,
                check.higher_is_worse,
                check.picture,
                found,
            )
        )
    return results


def judged_under(subject: Subject, lab: LabLimits) -> Subject:
    """Return the subject judged by the lab's limits, with a finding that says so."""
    others = tuple(each for each in subject.findings if each.code != _IN_USE)
    if subject.quality is None or (not lab and others == subject.findings):
        return subject
    quality = subject.quality.with_limits({check.id: limits_of(check, lab) for check in CHECKS})
    titles = ", ".join(CHECK_BY_ID[name].title for name in lab)
    message = f"The verdict uses this study’s own limits ({titles}). The models keep boldscope’s."
    findings = (*others, info(_IN_USE, message)) if lab else others
    return replace(subject, quality=quality, findings=findings)


def checked_limits(name: str, limits: Limits) -> Limits:
    check = CHECK_BY_ID.get(name)
    if check is None or not is_adjustable(check):
        known = ", ".join(each.id for each in CHECKS if is_adjustable(each))
        raise InputError(f"There is no limit to set for “{name}”: there are for {known}.")
    for value in (limits.caution, limits.fail):
        if value is not None and (type(value) not in (int, float) or not math.isfinite(value)):
            raise InputError(f"{check.title}: a limit must be a number, not {value!r}.")
    if limits.caution is not None and limits.fail is not None:
        sign, side = (1, "over") if check.higher_is_worse else (-1, "under")
        if sign * limits.caution > sign * limits.fail:
            raise InputError(
                f"{check.title}: the limit for Caution cannot be {side} that for Fail."
            )
    return limits


def read_limits(study: Path | StudyFolder) -> dict[str, Limits]:
    """Return the limits that the study sets. A level that its file leaves out keeps the default."""
    file = StudyFile(_FORMAT, study)
    stored = file.read() or {"limits": {}}
    defaults = {name: check.limits for name, check in CHECK_BY_ID.items()}
    try:
        return {
            name: checked_limits(name, replace(defaults.get(name, Limits()), **levels))
            for name, levels in stored["limits"].items()
        }
    except InputError as error:
        raise InputError(f"{file.find()} cannot be used. {error}") from error


def write_limits(study: Path | StudyFolder, lab: LabLimits) -> str:
    """Save them. Returns a sentence if that could be done only for this user."""
    read_limits(study)  # a file that cannot be used is left as it is
    limits: Json = {name: asdict(checked_limits(name, each)) for name, each in lab.items()}
    return StudyFile(_FORMAT, study).write({"limits": limits})
