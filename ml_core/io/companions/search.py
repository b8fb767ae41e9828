"""Finds what belongs with a scan. A file is attached only if its name or place says it is."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ml_core.findings import PARTICIPANTS_UNUSABLE, Finding, InputError, Topic, error, info, warning
from ml_core.io.access import files_matching, is_folder, reading, walk_files
from ml_core.io.companions import bids, spm
from ml_core.io.filenames import full_path, is_image_name, split_name, stem_of
from ml_core.io.images.volume_folder import numbered_runs
from ml_core.io.layouts.abide import site_tr
from ml_core.io.layouts.bids import entities, sidecars_of
from ml_core.io.layouts.participants import read_participant
from ml_core.values import Inputs

NOUNS = {
    "confounds": "confounds file",
    "t1": "T1",
    "morphometry": "morphometry",
    "participants": "list of participants",
}
_FOLDER_DEPTH = 5

Search = Callable[[Path], list[Path]]


def find_companions(inputs: Inputs) -> tuple[Inputs, tuple[Finding, ...]]:
    """Fill in the confounds, T1, morphometry, age and sex that were not given, and say so."""
    dropped: dict[str, Any] = dict.fromkeys(set(inputs.without) - {"participants"})
    inputs = replace(inputs, **dropped)
    if not inputs.find_companions:
        return inputs, ()
    findings: list[Finding] = []
    path = _named_file(inputs)
    if path is None:
        return inputs, ()
    if inputs.tr is None and not is_image_name(path.name) and (usual := site_tr(path)):
        message = f"The ABIDE site in this file's name used a TR of {usual:g} s: give it to use it."
        findings.append(info("tr_of_site", message))
    for field, search in _searches(path).items():
        if getattr(inputs, field) is None and field not in inputs.without:
            found = _attach(field, search, path, findings)
            inputs = replace(inputs, **{field: found})  # type: ignore[arg-type]
    if "sub" in entities(stem_of(path)) and "participants" not in inputs.without:
        inputs = _with_listed_facts(inputs, path, findings)
    return inputs, tuple(findings)


def _named_file(inputs: Inputs) -> Path | None:
    """The file whose name the companions share. For a folder of volumes, the first of them."""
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


def _searches(path: Path) -> dict[str, Search]:
    named, is_image = entities(stem_of(path)), is_image_name(path.name)
    if "sub" not in named:
        finders = {"confounds": spm.motion_for, "t1": spm.t1s_for}
        return dict(finders) if is_image else {}
    searches: dict[str, Search] = {}
    if is_image and named.get("suffix") != "T1w":
        searches["confounds"] = _bids_or_spm_confounds
        searches["t1"] = bids.t1s_for
    return searches | {"morphometry": bids.freesurfer_for}


def _bids_or_spm_confounds(path: Path) -> list[Path]:
    return spm.motion_for(path) or bids.confounds_for(path)


def _attach(field: str, search: Search, path: Path, findings: list[Finding]) -> Path | None:
    noun = NOUNS[field]
    try:
        with reading(path.parent):
            found = search(path)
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


def _stem_in(name: str) -> str:
    return split_name(name)[0]


def files_behind(path: Path) -> list[Path]:
    """The files that reading `path` depends on, such as sidecars and a pair's other half."""
    if is_folder(path):
        return list(
            walk_files(path / "stats" if (path / "stats").is_dir() else path, _FOLDER_DEPTH)
        )
    stem, suffix = split_name(path.name)
    if suffix == ".stats":
        return list(walk_files(path.parent, 0))
    twins = []
    if is_image_name(path.name) and suffix not in (".nii", ".mgz", ".mgh", ".mnc"):
        twins = files_matching(path.parent, _stem_in, stem)
    return list(dict.fromkeys(full_path(file) for file in (path, *twins, *sidecars_of(path))))
