"""The runs in a folder: a BIDS dataset, raw or from fMRIPrep, or a plain folder of files."""

import os
import re
from collections import Counter, defaultdict
from pathlib import Path

from ml_core.findings import PARTICIPANTS_UNUSABLE, Finding, InputError, info, warning
from ml_core.io.access import folder_entries, read_first_bytes, walk_files
from ml_core.io.companions.bids import dataset_roots, run_of
from ml_core.io.filenames import (
    ARRAY_SUFFIXES,
    TEXT_SUFFIXES,
    image_names,
    names_before_spm,
    natural_order,
    split_name,
    stem_of,
)
from ml_core.io.images.volume_folder import numbered_runs
from ml_core.io.kinds import Kind, holds_dicom, kind_of
from ml_core.io.layouts.bids import entities
from ml_core.io.layouts.participants import read_participant

Row = dict[str, str]

_DEPTH = 2  # a person, a visit, func
_SAMPLES = 3
_DIGITS = re.compile(r"\d+")
_NOT_A_RUN = re.compile(
    r"(?:^|[_.+-])(?:t[12]w?|mprage|anat|struct\w*|flair|dwi|sbref|boldref|mask|dseg|probseg|"
    r"fieldmap|phasediff|magnitude\d?|atlas|template)(?:$|[_.+-])|^mean",
    re.IGNORECASE,
)


def runs_in(folder: Path) -> tuple[list[Row], list[Finding]]:
    """A row for each run, with `subject`, `run`, `path`, and what BIDS says about the person."""
    findings: list[Finding] = []
    named = [(_bids_name(file), file) for file in _bids_runs(folder)]
    if not named:
        files = _plain_runs(folder, _DEPTH)
        named = list(zip(_plain_names(files, folder), files, strict=True))
        findings.append(info("plain_folder", "The folder is not BIDS: names stand for people."))
    if not named:
        raise InputError(f"{folder} holds no BOLD runs and no regional series.")
    rows = [{"subject": subject, "run": run, "path": str(file)} for (subject, run), file in named]
    try:
        rows = [row | _facts(Path(row["path"]), findings) for row in rows]
    except InputError as error:
        message = f"The list of participants was not used: {error}"
        findings.append(warning(PARTICIPANTS_UNUSABLE, message))
    return rows, list(dict.fromkeys(findings))


def _facts(file: Path, findings: list[Finding]) -> Row:
    """A doubtful age is left out, so that opening the run meets the doubt again."""
    named = entities(stem_of(file))
    if "sub" not in named:
        return {}
    listed = read_participant(dataset_roots(file), named["sub"], named.get("ses"))
    findings += listed.findings
    if doubt := listed.age_doubt:
        findings.append(warning(doubt.code, doubt.message))
    return {k: str(value) for k, value in listed.facts.items() if k != "age" or not doubt}


def _bids_runs(folder: Path) -> list[Path]:
    """One file for each run: fMRIPrep writes several, and a multi-echo run has several."""
    people = [Path(e) for e in folder_entries(folder) if e.name.startswith("sub-") and e.is_dir()]
    files = [file for person in people for file in walk_files(person, _DEPTH)]
    versions = defaultdict(list)
    for file in files or walk_files(folder, _DEPTH if folder.name.startswith("sub-") else 0):
        stem, suffix = split_name(file.name)
        if suffix == ".nii" and stem.startswith("sub-") and stem.endswith("_bold"):
            versions[tuple(run_of(stem).items())].append(file)
    chosen = [min(files, key=_preference) for files in versions.values()]
    return sorted(chosen, key=lambda file: natural_order(file.name))


def _preference(file: Path) -> tuple[object, ...]:
    named = entities(stem_of(file))
    return (
        named.get("part", "mag") != "mag",
        not named.get("space", "").startswith("MNI"),
        named.get("desc", "preproc") != "preproc",
        "echo" in named,
        file.name,
    )


def _bids_name(file: Path) -> tuple[str, str]:
    run = run_of(stem_of(file))
    return f"sub-{run['sub']}", "_".join(f"{key}-{value}" for key, value in run.items())


def _plain_runs(folder: Path, depth: int) -> list[Path]:
    entries = sorted(folder_entries(folder), key=lambda entry: natural_order(entry.name))
    names = [entry.name for entry in entries if not entry.is_dir()]
    runs = _scans(folder, names)
    runs += _series(folder, [n for n in names if not (runs and n.endswith(".mat"))])  # SPM's
    for entry in entries if depth else ():
        if entry.is_dir() and not _NOT_A_RUN.search(entry.name) and os.access(entry, os.R_OK):
            is_one_scan = numbered_runs(Path(entry)) or holds_dicom(Path(entry), 0)
            runs += [Path(entry)] if is_one_scan else _plain_runs(Path(entry), depth - 1)
    return runs


def _plain_names(runs: list[Path], top: Path) -> list[tuple[str, str]]:
    """A folder with one run is named for its person. One with more may be a site or a group."""
    places = [run.parts[len(top.parts) :] for run in runs]
    sharing = Counter(parts[0] for parts in places)
    names = []
    for run, parts in zip(runs, places, strict=True):
        own = run.name if run.is_dir() else stem_of(run)
        name = "/".join((*parts[:-1], own))
        label = entities(own).get("sub")
        alone = len(parts) > 1 and sharing[parts[0]] == 1
        names.append((f"sub-{label}" if label else parts[0] if alone else name, name))
    return names


def _scans(folder: Path, names: list[str]) -> list[Path]:
    """Where SPM has left a file for each of its steps, only the last."""
    stems = {name: split_name(name)[0] for name in image_names(names)}
    earlier = {before for stem in stems.values() for before in names_before_spm(stem)}
    earlier |= {stem[1:] for stem in stems.values() if stem.startswith("sw")}
    kept = (n for n, stem in stems.items() if stem not in earlier and not _NOT_A_RUN.search(stem))
    return [folder / name for name in kept]


def _series(folder: Path, names: list[str]) -> list[Path]:
    """Files named alike are judged together: that is quick, and a broken one stays on the list."""
    alike = defaultdict(list)
    for name in names:
        if split_name(name)[1] in ARRAY_SUFFIXES + TEXT_SUFFIXES:
            alike[_DIGITS.sub("", name)].append(folder / name)
    groups = list(alike.values())
    good = [files for files in groups if any(map(_is_series, files[:_SAMPLES]))]
    suffixes = {files[0].suffix for files in good}
    broken = [f for f in groups if f[0].suffix in suffixes and _is_broken(f[0])]
    kept = {file for files in (*good, *broken) for file in files}
    return sorted(kept, key=lambda file: natural_order(file.name))


def _is_series(file: Path) -> bool:
    try:
        return kind_of(file) is Kind.SERIES
    except InputError:
        return False


def _is_broken(file: Path) -> bool:
    try:
        read_first_bytes(file)
    except InputError:
        return True
    return False
