"""The runs in a folder: a BIDS dataset, raw or from fMRIPrep, or a plain folder of files."""

import re
from collections import defaultdict
from pathlib import Path

from ml_core.findings import Finding, InputError, info, warning
from ml_core.io.access import folder_entries, walk_files
from ml_core.io.bids import entities
from ml_core.io.companions_bids import dataset_roots, run_of
from ml_core.io.companions_spm import earlier_names
from ml_core.io.kinds import Kind, holds_dicom, kind_of
from ml_core.io.names import (
    ARRAY_SUFFIXES,
    TEXT_SUFFIXES,
    image_names,
    natural_order,
    split_name,
    stem_of,
)
from ml_core.io.participants import facts_of
from ml_core.io.volume_folder import numbered_runs

Row = dict[str, str]

_DEPTH = 2  # a person, a visit, func
_NOT_A_RUN = re.compile(
    r"(?:^|[_.+-])(?:t[12]w?|mprage|anat|struct\w*|flair|dwi|sbref|boldref|mask|dseg|probseg|"
    r"fieldmap|phasediff|magnitude\d?|atlas|template)(?:$|[_.+-])|^mean",
    re.IGNORECASE,
)


def runs_in(folder: Path) -> tuple[list[Row], list[Finding]]:
    """A row for each run, with `subject`, `run`, `path`, and what BIDS says about the person."""
    files = _bids_runs(folder)
    findings = [] if files else [info("plain_folder", "Each file counts as one person's run.")]
    named = [(_bids_name(file), file) for file in files] or _plain_runs(folder, folder, _DEPTH)
    if not named:
        raise InputError(f"{folder} holds no BOLD runs, regional series or cohort table.")
    rows = [{"subject": subject, "run": run, "path": str(file)} for (subject, run), file in named]
    try:
        return [row | _facts(Path(row["path"])) for row in rows], findings
    except InputError as error:
        message = f"The list of participants was not used: {error}"
        return rows, [*findings, warning("participants_unreadable", message)]


def _facts(file: Path) -> Row:
    named = entities(stem_of(file))
    if "sub" not in named:
        return {}
    return dict(facts_of(dataset_roots(file), named["sub"], named.get("ses")))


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


def _plain_runs(folder: Path, top: Path, depth: int) -> list[tuple[tuple[str, str], Path]]:
    """Files in the folder are people, and so are the folders in it."""
    entries = sorted(folder_entries(folder), key=lambda entry: natural_order(entry.name))
    if folder != top and (numbered_runs(folder) or holds_dicom(folder, 0)):
        found, depth = [folder], 0
    else:
        names = [entry.name for entry in entries if not entry.is_dir()]
        found = _scans(folder, names) or _series(folder, names)
    runs = [(_plain_name(path, top), path) for path in found]
    for entry in entries if depth else ():
        if entry.is_dir() and not _NOT_A_RUN.search(entry.name):
            runs += _plain_runs(Path(entry), top, depth - 1)
    return runs


def _plain_name(path: Path, top: Path) -> tuple[str, str]:
    parts = [*path.relative_to(top).parts[:-1], path.name if path.is_dir() else stem_of(path)]
    label = entities(parts[-1]).get("sub")
    return f"sub-{label}" if label else parts[0], "/".join(parts)


def _scans(folder: Path, names: list[str]) -> list[Path]:
    """Where SPM has left a file for each of its steps, only the last."""
    stems = {name: split_name(name)[0] for name in image_names(names)}
    earlier = {
        before
        for stem in stems.values()
        for before in earlier_names(stem)[1:]
        if set(stem.removesuffix(before)) & set("ruw")
    }
    kept = (n for n, stem in stems.items() if stem not in earlier and not _NOT_A_RUN.search(stem))
    return [folder / name for name in kept]


def _series(folder: Path, names: list[str]) -> list[Path]:
    files = [folder / n for n in names if split_name(n)[1] in ARRAY_SUFFIXES + TEXT_SUFFIXES]
    return [file for file in files if _may_be_series(file)]


def _may_be_series(file: Path) -> bool:
    if file.suffix.lower() in ARRAY_SUFFIXES:
        return True
    try:
        return kind_of(file) is Kind.SERIES
    except InputError:
        return False
