"""Finds what belongs with a scan. A file is attached only if its name or place says it is."""

from dataclasses import replace
from pathlib import Path

from ml_core.findings import (
    PARTICIPANTS_UNUSABLE,
    Finding,
    InputError,
    NoneChosen,
    Topic,
    error,
    info,
    warning,
)
from ml_core.io.access import is_folder, reading
from ml_core.io.companions import bids
from ml_core.io.companions.table import COMPANIONS, PARTICIPANTS, Companion
from ml_core.io.filenames import full_path, is_image_name, stem_of
from ml_core.io.images.volume_folder import numbered_runs
from ml_core.io.layouts.abide import site_tr
from ml_core.io.layouts.bids import entities
from ml_core.io.layouts.participants import read_participant
from ml_core.values import Inputs


def find_companions(inputs: Inputs) -> tuple[Inputs, tuple[Finding, ...]]:
    """Fill in the companions, age and sex that were not given, and say so."""
    inputs = inputs.attach(dict.fromkeys(inputs.without))
    if not inputs.find_companions:
        return inputs, ()
    findings: list[Finding] = []
    path = _named_file(inputs)
    if path is None:
        return inputs, ()
    if inputs.tr is None and not is_image_name(path.name) and (usual := site_tr(path)):
        message = f"The ABIDE site in this file's name used a TR of {usual:g} s: give it to use it."
        findings.append(info("tr_of_site", message))
    for name, companion in COMPANIONS.items():
        if name not in (*inputs.attached, *inputs.without):
            inputs = inputs.attach({name: _search(companion, path, findings)})
    if "sub" in entities(stem_of(path)) and PARTICIPANTS not in inputs.without:
        inputs = _with_listed_facts(inputs, path, findings)
    return inputs, tuple(findings)


def _named_file(inputs: Inputs) -> Path | None:
    """Return the file whose name the companions share: of a folder of volumes, the first."""
    path = full_path(inputs.path)
    try:
        if not is_folder(path):
            return path
        runs = numbered_runs(path)
    except InputError:
        return None  # the reader says what is wrong with it
    if not runs and path.name.startswith("sub-"):
        return path  # FreeSurfer's folder for this person, or their DICOM
    chosen = [files for label, files in runs.items() if inputs.series in (None, label)]
    return next(iter(chosen[0].values())) if len(chosen) == 1 else None


def _search(companion: Companion, path: Path, findings: list[Finding]) -> Path | None:
    field, noun = companion.name, companion.noun
    try:
        with reading(path.parent):
            found = companion.find(path)
    except NoneChosen as reason:
        message = f"No {noun} was used: {reason}"
        findings.append(warning(f"{field}_ambiguous", message, companion.bears_on))
        return None
    except InputError as error:
        findings.append(warning(f"{field}_not_searched", f"No {noun} could be looked for: {error}"))
        return None
    if not found:
        return None
    visits = {bids.visit_of(file) for file in found}
    if len(visits) > 1:
        message = f"This visit has no {noun}, and {len(visits)} other visits have: choose one."
        findings.append(warning(f"{field}_ambiguous", message))
        return None
    shown = found[0].name if field != "morphometry" else "/".join(found[0].parts[-2:])
    among = f", chosen from {len(found)}" if len(found) > 1 else ""
    elsewhere = visits.isdisjoint({None, entities(stem_of(path)).get("ses")})
    # `workflow.visit_dates` says this of the anatomy, with the age at which it is judged.
    elsewhere = elsewhere and companion.bears_on is not Topic.ANATOMY
    message = f"Found the {noun} {shown}{among}{', from another visit' if elsewhere else ''}."
    findings.append((warning if elsewhere else info)(f"{field}_found", message))
    if field == "t1" and "ce" in entities(stem_of(found[0])):
        message = "That T1 was taken with a contrast agent, which can distort its volumes."
        findings.append(warning("t1_contrast_agent", message, Topic.ANATOMY))
    return found[0]


def _with_listed_facts(inputs: Inputs, path: Path, findings: list[Finding]) -> Inputs:
    """An age that is listed and cannot be read forbids an answer, unless the user gives one."""
    named = entities(stem_of(path))
    try:
        listed = read_participant(bids.dataset_roots(path), named["sub"], named.get("ses"))
    except InputError as cause:
        message = f"Age and sex could not be read: {cause}"
        if inputs.age is None:
            findings.append(error(PARTICIPANTS_UNUSABLE, message, Topic.AGE))
        elif inputs.sex is None:
            findings.append(warning(PARTICIPANTS_UNUSABLE, message))
        return inputs
    if inputs.age is None and listed.age_doubt:
        findings.append(listed.age_doubt)
    for name, title in (("age", "age"), ("sex", "sex"), ("mmse", "measured MMSE")):
        if getattr(inputs, name) is None and name in listed.facts:
            inputs = replace(inputs, **{name: listed.facts[name]})
            message = f"The {title} is from the dataset's list of participants."
            findings.append(info(f"{name}_found", message))
    return inputs
