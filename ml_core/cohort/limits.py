"""A lab's own limits for the quality checks, kept with its study. No model's guard reads them."""

import json
import math
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from ml_core.cohort.study import make_shared_folder, private_file, stored_file
from ml_core.files import written_atomically
from ml_core.findings import InputError, info
from ml_core.io.access import read_text, reading
from ml_core.quality.checks import CHECKS, Check
from ml_core.quality.verdict import CheckResult, Limits, Measurement, Verdict, verdict_of
from ml_core.subject import Subject

FORMAT_VERSION = 1
_IN_USE = "lab_limits"  # the code of the finding

LabLimits = Mapping[str, Limits]  # by a check's id; only those that differ from boldscope's
Values = Mapping[str, float | None]  # by a check's id

CHECK_BY_ID = {check.id: check for check in CHECKS}


def is_adjustable(check: Check) -> bool:
    """Not a check that only detects a broken file, which no lab's taste can mend."""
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
    """Stored values as results again, with a plain sentence each."""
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
    """With the verdict of the lab's limits, and a finding that says so."""
    others = tuple(each for each in subject.findings if each.code != _IN_USE)
    if subject.quality is None or (not lab and others == subject.findings):
        return subject
    quality = subject.quality.with_limits({check.id: limits_of(check, lab) for check in CHECKS})
    titles = ", ".join(CHECK_BY_ID[name].title for name in lab)
    message = f"The verdict uses this study’s own limits ({titles}). The models keep boldscope’s."
    return replace(
        subject, quality=quality, findings=(*others, *[info(_IN_USE, message)] * bool(lab))
    )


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


def read_limits(study: Path) -> dict[str, Limits]:
    """None of its own is an empty mapping. A level that the file leaves out keeps its default."""
    files = [file for file in _files(study) if os.access(file, os.F_OK)]
    if not files:
        return {}
    with reading(files[0]):
        file = max(files, key=lambda each: each.stat().st_mtime)
    text = read_text(file)
    try:
        stored = json.loads(text)
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError("It was written by a newer boldscope: update this one.")
        defaults = {name: check.limits for name, check in CHECK_BY_ID.items()}
        return {
            name: checked_limits(name, replace(defaults.get(name, Limits()), **levels))
            for name, levels in stored["limits"].items()
        }
    except InputError as error:
        raise InputError(f"{file} cannot be used. {error}") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{file} is damaged: repair it, or move it away.") from error


def write_limits(study: Path, lab: LabLimits) -> str:
    """Returns a sentence if they could not be saved with the study, but only for this user."""
    read_limits(study)  # a newer or damaged file is left as it is
    limits = {name: asdict(checked_limits(name, each)) for name, each in lab.items()}
    text = json.dumps({"format_version": FORMAT_VERSION, "limits": limits}, indent=1) + "\n"
    shared, private = _files(study)
    with suppress(OSError, InputError):
        make_shared_folder(shared.parent)
        with written_atomically(shared, overwrite=True) as scratch:
            scratch.write_text(text)
        return ""
    with written_atomically(private, overwrite=True) as scratch:
        scratch.write_text(text)
    return f"The study’s folder cannot be written, so these limits are yours alone, in {private}."


def _files(study: Path) -> tuple[Path, Path]:
    return stored_file(study, "limits"), private_file(study, "limits")
