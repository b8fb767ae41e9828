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
    above = [folder.parent for folder in (root, root.parent) if folder.name == "derivatives"]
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
    """The T1s of the same visit; else those of no visit; else those of the other visits."""
    wanted = entities(stem_of(path))
    subject = f"sub-{wanted['sub']}"
    for root in dataset_roots(path):
        visits = _subfolders(root / subject, ("ses-",))
        folders = {path.parent, *(place / "anat" for place in (root / subject, *visits))}
        found = [
            (file, named.get("ses"))
            for folder in sorted(folders)
            for file, named in named_files(folder, wanted["sub"], (".nii",))
            if named.get("suffix") == "T1w"
            and file.name.startswith("sub-")
            and named.get("part", "mag") == "mag"
            and "space" not in named
        ]
        found.sort(key=lambda each: _t1_preference(each[0]))
        for session in (wanted.get("ses"), None):
            if fitting := [file for file, visit in found if visit == session]:
                return fitting
        if found:
            return [file for file, _ in found]
    return []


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
    """Without a contrast agent, which brightens vessels and dura; whole; with its echoes joined."""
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
    for folders in (
        [folder for folder in followed if session and visit_of(folder) == session],
        *([home / name for home in homes] for name in (*visit, person)),
        followed,
    ):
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
