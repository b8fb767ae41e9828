"""The files that SPM, DPARSF, FSL and the HCP pipelines leave with a run."""

import os
import re
from pathlib import Path

from ml_core.io.access import folder_entries
from ml_core.io.filenames import image_names, names_before_spm, split_name, stem_of

_FUNCTIONAL = re.compile(r"func(tional)?|fmri|rest(ing)?|bold|(raw)?epi|fM\d+", re.IGNORECASE)
_STRUCTURAL = re.compile(r"anat(omy|omical)?|struct(ural)?|t1w?|mprage|sM\d+", re.IGNORECASE)
_COMMON_WORDS = re.compile(
    r"t1w?|3d|mprage|anat(omy|omical)?|struct(ural)?|highres|rest(ing)?|state|bold|func|fmri|epi"
)
_COUNTER = re.compile(r"(run|vol|sess(ion)?)[-_]?\d+", re.IGNORECASE)
_MADE_FROM_A_T1 = re.compile(r"(?:s\d*|[wmr]|r?c\d|i?y_|co?)+")


def motion_for(run: Path) -> list[Path]:
    """For a run's file, or for the first of its volumes."""
    folder, stem = run.parent, stem_of(run)
    names = (stem, *names_before_spm(stem))
    named = [*(folder / f"rp_{name}.txt" for name in names), folder / f"{stem}.par"]
    if stem == "filtered_func_data":
        named.append(folder / "mc" / "prefiltered_func_data_mcf.par")
    if stem.startswith(folder.name) and folder.name.startswith(("rfMRI", "tfMRI")):
        named.append(folder / "Movement_Regressors.txt")
    if _is_dparsf(folder):
        named += _only(sorted((folder.parents[1] / "RealignParameter" / folder.name).glob("rp_*")))
    return [file for file in named if os.path.lexists(file)][:1]


def t1s_for(run: Path) -> list[Path]:
    """Only where the folders are one person's, and the names do not say otherwise."""
    folder = run.parent
    if _is_dparsf(folder):
        return _only(_originals(folder.parents[1] / "T1Img" / folder.name))
    if not _FUNCTIONAL.fullmatch(folder.name):
        return []
    beside = [Path(e) for e in folder_entries(folder.parent) if _STRUCTURAL.fullmatch(e.name)]
    found = _only([file for place in beside for file in _originals(place)])
    return [t1 for t1 in found if _named_alike(run, t1)]


def _named_alike(run: Path, t1: Path) -> bool:
    """Whether the T1's name has no word or number that the run's name or folder lacks."""
    if run.parent.name.startswith("fM"):
        return run.parent.name[1:] == t1.parent.name[1:]
    names = (stem_of(run), *names_before_spm(stem_of(run)))
    person = _marks(run.parents[1].name)
    if theirs := _marks(stem_of(t1)):
        return theirs <= person.union(*map(_marks, names))
    # A lone t1.nii is this person's only if the runs beside it are not named for people.
    return any(_marks(_COUNTER.sub("", name)) <= person for name in names)


def _marks(name: str) -> set[str]:
    return set(re.findall(r"\d+|[a-z]{2,}", _COMMON_WORDS.sub(" ", name.lower())))


def _is_dparsf(folder: Path) -> bool:
    return folder.parent.name.startswith("FunImg")


def _originals(folder: Path) -> list[Path]:
    """A folder's images, without those that segmenting or warping made from one of them."""
    names = image_names([e.name for e in folder_entries(folder)]) if folder.is_dir() else []
    stems = [split_name(name)[0] for name in names]
    return [
        folder / name
        for name, stem in zip(names, stems, strict=True)
        if not any(
            stem.endswith(other) and _MADE_FROM_A_T1.fullmatch(stem.removesuffix(other))
            for other in stems
        )
    ]


def _only(files: list[Path]) -> list[Path]:
    return files if len(files) == 1 else []
