"""The files that BIDS and fMRIPrep name for the same person, visit and run."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from ml_core.io.access import files_matching, folder_entries
from ml_core.io.filenames import natural_order, split_name, stem_of
from ml_core.io.layouts.bids import dataset_root, entities
from ml_core.io.morphometry.stats import volume_file_in

# These say how a run was resampled or cleaned, not which run it is.
_NOT_THE_RUN = ("space", "res", "den", "cohort", "desc", "echo", "part", "variant", "suffix")
_SURFERS = ("freesurfer", "fastsurfer")


def dataset_roots(path: Path) -> list[Path]:
    """The file's dataset, then the raw dataset that it was derived from."""
    root = dataset_root(path)
    # fMRIPrep keeps FreeSurfer's folders in derivatives/fmriprep/sourcedata/freesurfer.
    nearby = (root, *root.parents[: 3 if root.parent.name == "sourcedata" else 1])
    above = [folder.parent for folder in nearby if folder.name == "derivatives"]
    inside = root / "sourcedata" / "raw"
    return [root, *above, *([inside] if inside.is_dir() else [])]


def run_of(stem: str) -> dict[str, str]:
    return {key: value for key, value in entities(stem).items() if key not in _NOT_THE_RUN}


def visit_of(file: Path) -> str | None:
    """The `ses-` label of a file, or of a FreeSurfer folder such as `sub-1_ses-a.long.sub-1`."""
    return entities(file.name.partition(".")[0]).get("ses")


def confounds_for(scan: Path) -> list[Path]:
    """fMRIPrep's confounds, then XCP-D's motion, before its filtering if that was kept."""
    run = run_of(stem_of(scan))
    ranked = [
        (named.get("suffix") == "motion", named.get("desc") == "filtered", file)
        for file, named in named_files(scan.parent, run["sub"], (".tsv",))
        if {"confounds", "motion"} & {named.get("desc"), named.get("suffix")}
        and run_of(file.stem) == run
    ]
    return [file for *_, file in sorted(ranked)]


def t1s_for(path: Path) -> list[Path]:
    """Return the T1s of the same visit; else those of no visit; else those of the other visits."""
    session = entities(stem_of(path)).get("ses")
    raw = t1s_by_session(path)
    if _has_own_among_several(raw, session):  # fMRIPrep's T1 of no visit is then their average
        return _t1s_in(dataset_root(path), path).get(session) or raw[session]
    for root in dataset_roots(path):
        if found := _t1s_in(root, path):
            others = [file for files in found.values() for file in files]
            return found.get(session) or found.get(None) or others
    return []


def t1s_by_session(path: Path) -> dict[str | None, list[Path]]:
    """Return the person's T1s in the least processed dataset that has any."""
    if "sub" not in entities(stem_of(path)):
        return {}
    found = (_t1s_in(root, path) for root in reversed(dataset_roots(path)))
    return next(filter(None, found), {})


def sessions_behind(path: Path) -> set[str]:
    """Return the sessions that a file or FreeSurfer folder was made from, where that is known."""
    if session := visit_of(path):
        return {session}
    if path.name.startswith("ses-"):
        return {path.name.removeprefix("ses-")}
    by_session = t1s_by_session(path)
    return set() if None in by_session else set(filter(None, by_session))


def _has_own_among_several(t1s: Mapping[str | None, object], session: str | None) -> bool:
    return session is not None and session in t1s and len(t1s.keys() - {None}) > 1


def _t1s_in(root: Path, path: Path) -> dict[str | None, list[Path]]:
    """Return the T1s in one dataset of the person whom `path` names, by session, the best first."""
    label = entities(stem_of(path))["sub"]
    person = root / f"sub-{label}"
    folders = {place / "anat" for place in (person, *_subfolders(person, ("ses-",)))}
    if root == dataset_root(path):
        folders.add(path.parent)
    found = [
        (file, named.get("ses"))
        for folder in sorted(folders)
        for file, named in named_files(folder, label, (".nii",))
        if named.get("suffix") == "T1w"
        and file.name.startswith("sub-")
        and named.get("part", "mag") == "mag"
        and "space" not in named
    ]
    by_session: dict[str | None, list[Path]] = {}
    for file, session in sorted(found, key=lambda each: _t1_preference(each[0])):
        by_session.setdefault(session, []).append(file)
    return by_session


def normalised_t1_for(path: Path) -> Path | None:
    """The person's T1 in the standard space that a preprocessed run is named for."""
    wanted = entities(stem_of(path))
    if "sub" not in wanted or not wanted.get("space", "").startswith("MNI"):
        return None
    subject = dataset_root(path) / f"sub-{wanted['sub']}"
    for folder in (path.parent, path.parent.parent / "anat", subject / "anat"):
        for file, named in named_files(folder, wanted["sub"], (".nii",)):
            if named.get("suffix") == "T1w" and named.get("space") == wanted["space"]:
                return file
    return None


def _t1_preference(file: Path) -> tuple[bool, ...]:
    """Sort first a T1 that has no contrast agent, is whole, and has its echoes joined."""
    named = entities(stem_of(file))
    return "ce" in named, named.get("desc", "preproc") != "preproc", "echo" in named


def freesurfer_for(path: Path) -> list[Path]:
    """FreeSurfer folders of the same visit, or else of the person, or else of other visits."""
    wanted = entities(stem_of(path))
    person, session = f"sub-{wanted['sub']}", wanted.get("ses")
    homes = list(dict.fromkeys(_freesurfer_homes(dataset_roots(path))))
    # The longitudinal stream's folder for a person is an average of their visits.
    own = (folder for home in homes for folder in files_matching(home, _subject_in, wanted["sub"]))
    followed = [folder for folder in own if ".long." in folder.name]
    bases = {folder.with_name(folder.name.partition(".long.")[2]) for folder in followed}
    visit = (f"{person}_ses-{session}", f"{person}/ses-{session}") if session else ()
    candidates = [
        [folder for folder in followed if session and visit_of(folder) == session],
        *([home / name for home in homes] for name in visit),
    ]
    # A folder of no visit may average them all. A visit's own T1 is measured instead.
    if not _has_own_among_several(t1s_by_session(path), session):
        candidates += [[home / person for home in homes], followed]
    for folders in candidates:
        if found := [f for f in folders if f not in bases and volume_file_in(f)]:
            return found
    return []


def _freesurfer_homes(roots: list[Path]) -> Iterator[Path]:
    for root in roots:
        pipelines = _subfolders(root / "derivatives", ("fmriprep", "smriprep"))
        places = [root / "sourcedata", root / "derivatives", *(p / "sourcedata" for p in pipelines)]
        if root.name.lower().startswith("fmriprep"):
            places.append(root.parent)  # its layout before version 21
        for place in places:
            yield from _subfolders(place, _SURFERS)


def _subfolders(folder: Path, starts: tuple[str, ...]) -> list[Path]:
    entries = folder_entries(folder) if folder.is_dir() else []
    return [Path(e) for e in entries if e.name.lower().startswith(starts) and e.is_dir()]


def _subject_in(name: str) -> str:
    return name.partition("sub-")[2].partition("_")[0]


def named_files(
    folder: Path, subject: str, suffixes: tuple[str, ...]
) -> Iterator[tuple[Path, Mapping[str, str]]]:
    files = files_matching(folder, _subject_in, subject) if folder.is_dir() else []
    for name in sorted((file.name for file in files), key=natural_order):
        stem, suffix = split_name(name)
        if suffix in suffixes and (named := entities(stem)).get("sub") == subject:
            yield folder / name, named
