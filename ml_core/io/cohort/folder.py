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
    is_image_name,
    names_before_spm,
    natural_order,
    split_name,
    stem_of,
)
from ml_core.io.images.echoes import echo_files, name_of_echoes, without_echo
from ml_core.io.images.formats import open_image
from ml_core.io.images.modality import modality_of
from ml_core.io.images.volume_folder import numbered_runs
from ml_core.io.kinds import Kind, holds_dicom, kind_of
from ml_core.io.layouts.bids import entities, is_bold_name, pipeline_folders, read_sidecars
from ml_core.io.layouts.participants import read_participant
from ml_core.values import Modality

Row = dict[str, str]

_DEPTH = 2  # a person, a visit, func
_SAMPLES = 3
_DIGITS = re.compile(r"\d+")
_WORD = r"(?:^|[_.+-])(?:{})(?:$|[_.+-])"
_NEVER_A_RUN = re.compile(
    _WORD.format(
        r"dwi|sbref|boldref|(?:brain)?mask|dseg|probseg|fieldmap|phasediff|magnitude\d?|atlas|"
        r"template|xfm|warp"
    ),
    re.IGNORECASE,
)
# T1 and T2 are also time points, and a site or a study may be called anything.
_SELDOM_A_RUN = re.compile(_WORD.format(r"t[12]w?|mprage|anat|struct\w*|flair") + "|^mean", re.I)
_FEWEST_VOLUMES = 10  # more than an anatomical scan has echoes
_BEST_ECHO_SECONDS = 0.030  # near grey matter's T2* at 3 T, where BOLD contrast peaks
_LINEAR_SPACES = ("MNI152Lin", "MNI305")


def runs_in(folder: Path) -> tuple[list[Row], list[Finding]]:
    """A row for each run, with `subject`, `run`, `path`, and what BIDS says about the person."""
    findings: list[Finding] = []
    named = [(_bids_name(file), file) for file in _bids_runs(folder, findings)]
    if not named:
        passed_over: list[Path] = []
        files = _plain_runs(folder, _DEPTH, passed_over)
        # Runs are named first, since stored ratings know them by those names.
        for (subject, run), file in zip(_plain_names(files, folder), files, strict=True):
            if "/" in subject and _is_other_dicom(file):
                passed_over.append(file)
            else:
                named.append(((subject, run), file))
        findings.append(info("plain_folder", "The folder is not BIDS: names stand for people."))
        findings += _count(passed_over, "files or folders as not being runs, or too deep", folder)
    if not named:
        raise InputError(f"{folder} holds no BOLD runs and no regional series.")
    rows = [{"subject": subject, "run": run, "path": str(file)} for (subject, run), file in named]
    try:
        rows = [row | _facts(Path(row["path"]), findings) for row in rows]
    except InputError as error:
        message = f"The list of participants was not used: {error}"
        findings.append(warning(PARTICIPANTS_UNUSABLE, message))
    return rows, list(dict.fromkeys(findings))


def _count(paths: list[Path], what: str, top: Path) -> list[Finding]:
    if not paths:
        return []
    examples = ", ".join(path.relative_to(top).as_posix() for path in paths[:_SAMPLES])
    more = ", …" if len(paths) > _SAMPLES else ""
    return [info("passed_over", f"Passed over {len(paths):,} {what}: {examples}{more}.")]


def _facts(file: Path, findings: list[Finding]) -> Row:
    """A doubtful age is left out, so that opening the run meets the doubt again."""
    named = entities(stem_of(file))
    if "sub" not in named:
        return {}
    listed = read_participant(dataset_roots(file), named["sub"], named.get("ses"))
    findings += listed.findings
    doubt = listed.age_doubt
    if doubt and not any(each.code == doubt.code for each in findings):
        findings.append(warning(doubt.code, doubt.message))
    return {k: str(value) for k, value in listed.facts.items() if k != "age" or not doubt}


def _bids_runs(folder: Path, findings: list[Finding]) -> list[Path]:
    """List the runs of the folder's own dataset, or else of a pipeline's output just below it."""
    for root in (folder, *pipeline_folders(folder)):
        entries = folder_entries(root)
        people = [Path(e) for e in entries if e.name.startswith("sub-") and e.is_dir()]
        files = [file for person in people for file in walk_files(person, _DEPTH)]
        files = files or list(walk_files(root, _DEPTH if root.name.startswith("sub-") else 0))
        if runs := [file for file in files if is_bold_name(file.name)]:
            if root != folder:
                message = f"The runs are those in {root.relative_to(folder).as_posix()}."
                findings.append(info("pipeline_folder", message))
            with_runs = {root / run.relative_to(root).parts[0] for run in runs}
            without = [person for person in people if person not in with_runs]
            findings += _count(without, "of the people, who have no BOLD run", folder)
            return _one_version_each(runs, findings)
    return []


def _one_version_each(files: list[Path], findings: list[Finding]) -> list[Path]:
    """Choose one file for each run, of the versions that fMRIPrep writes and of its echoes."""
    versions = defaultdict(list)
    for file in files:
        versions[tuple(run_of(stem_of(file)).items())].append(file)
    best = {min(each, key=_preference) if each[1:] else each[0]: each for each in versions.values()}
    chosen = sorted(best, key=lambda file: natural_order(file.name))
    # Any echo opens its run with the others, so those are not passed over.
    others = {file: len({name_of_echoes(each.name) for each in best[file]}) - 1 for file in chosen}
    kinds = Counter(_version(file) for file in chosen if others[file])
    for kind, count in kinds.items():
        message = f"Of the several versions of {count:,} of the runs, {kind} is used."
        findings.append(info("version_chosen", message))
    if count := sum(others.values()):
        findings.append(info("passed_over", f"Passed over {count:,} other versions of runs."))
    return chosen


def _version(file: Path) -> str:
    stem = without_echo(stem_of(file))
    own = (f"{k}-{v}" for k, v in entities(stem).items() if k not in (*run_of(stem), "suffix"))
    return "_".join(own) or "the plain one"


def _preference(file: Path) -> tuple[object, ...]:
    """The magnitude, least processed beyond normalisation, normalised nonlinearly if at all."""
    named = entities(stem_of(file))
    space, done = named.get("space", ""), f"{named.get('desc', '')}{named.get('variant', '')}"
    return (
        named.get("part", "mag") != "mag",
        "smooth" in done.lower(),
        done not in ("", "preproc"),
        space in _LINEAR_SPACES,
        not space.startswith("MNI152NLin"),
        not space.startswith("MNI"),
        _echo_distance(file, named["echo"]) if "echo" in named else (-1.0, 0),
        file.name,
    )


def _echo_distance(file: Path, number: str) -> tuple[float, int]:
    """Rank the echo that is used if they cannot be combined: the nearest 30 ms, or the second."""
    seconds = read_sidecars(file)[0].get("EchoTime")
    from_second = abs(int(number) - 2) if number.isdigit() else 0
    if not isinstance(seconds, int | float):
        return 1.0, from_second
    return abs((seconds / 1000 if seconds > 1 else seconds) - _BEST_ECHO_SECONDS), from_second


def _bids_name(file: Path) -> tuple[str, str]:
    run = run_of(stem_of(file))
    return f"sub-{run['sub']}", "_".join(f"{key}-{value}" for key, value in run.items())


def _plain_runs(
    folder: Path, depth: int, passed_over: list[Path], in_anatomy: bool = False
) -> list[Path]:
    entries = sorted(folder_entries(folder), key=lambda entry: natural_order(entry.name))
    names = [entry.name for entry in entries if not entry.is_dir()]
    tables = [name for name in names if split_name(name)[1] in ARRAY_SUFFIXES + TEXT_SUFFIXES]
    runs = [file for file in _last_steps(folder, image_names(names)) if _is_run(file, in_anatomy)]
    runs += _series(folder, [n for n in tables if not (runs and n.endswith(".mat"))])  # SPM's
    listed = {run.name for run in runs}
    runs = [run for run in runs if not is_image_name(run.name) or echo_files(run)[0] == run]
    passed_over += [folder / name for name in (*image_names(names), *tables) if name not in listed]
    for inner in (Path(entry) for entry in entries if entry.is_dir()):
        is_anatomy = in_anatomy or bool(_SELDOM_A_RUN.search(inner.name))
        if not depth or _NEVER_A_RUN.search(inner.name) or not os.access(inner, os.R_OK):
            passed_over.append(inner)
        elif numbered_runs(inner) or holds_dicom(inner, 0):
            (runs if not is_anatomy or _is_named_bold(inner.name) else passed_over).append(inner)
        else:
            runs += _plain_runs(inner, depth - 1, passed_over, is_anatomy)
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


def _last_steps(folder: Path, names: list[str]) -> list[Path]:
    """Keep only the last step's file, where SPM has left one for each step."""
    stems = {name: split_name(name)[0] for name in names}
    earlier = {before for stem in stems.values() for before in names_before_spm(stem)}
    earlier |= {stem[1:] for stem in stems.values() if stem.startswith("sw")}
    return [folder / n for n, stem in stems.items() if stem not in earlier]


def _is_run(file: Path, in_anatomy: bool) -> bool:
    """Only a file that is named like an anatomical scan is opened to find out."""
    stem = stem_of(file)
    if _NEVER_A_RUN.search(stem):
        return False
    if not (in_anatomy or _SELDOM_A_RUN.search(stem)):
        return True
    try:
        return open_image(file).volume_count >= (2 if _is_named_bold(stem) else _FEWEST_VOLUMES)
    except InputError:
        return _is_named_bold(stem)  # a broken run stays on the list


def _is_other_dicom(path: Path) -> bool:
    """Return whether this is a DICOM folder without a run, such as a T1's or a localiser's."""
    if not path.is_dir() or _is_named_bold(path.name) or not holds_dicom(path, 0):
        return False
    from ml_core.io.dicom.folders import find_series

    try:
        return not any(series.is_run or series.damage for series in find_series(path))
    except InputError:
        return False  # a broken run stays on the list


def _is_named_bold(name: str) -> bool:
    return modality_of(name, {}, _FEWEST_VOLUMES) is Modality.BOLD


def _series(folder: Path, names: list[str]) -> list[Path]:
    """Files named alike are judged together: that is quick, and a broken one stays on the list."""
    alike = defaultdict(list)
    for name in names:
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
