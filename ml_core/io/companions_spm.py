"""The files that SPM, DPARSF, FSL and the HCP pipelines leave with a run."""

import re
from pathlib import Path

from ml_core.io.access import folder_entries
from ml_core.io.names import earlier_names, image_names, split_name, stem_of

_FUNCTIONAL = re.compile(r"func(tional)?|fmri|rest(ing)?|bold|(raw)?epi|fM\d+", re.IGNORECASE)
_STRUCTURAL = re.compile(r"anat(omy|omical)?|struct(ural)?|t1w?|mprage|sM\d+", re.IGNORECASE)
_MADE_FROM_A_T1 = re.compile(r"(?:s\d*|[wmr]|r?c\d|i?y_|co?)+")


def motion_for(run: Path) -> list[Path]:
    """For a run's file, or for the first of its volumes."""
    folder, stem = run.parent, stem_of(run)
    names = (stem, *earlier_names(stem))
    named = [*(folder / f"rp_{name}.txt" for name in names), folder / f"{stem}.par"]
    if stem == "filtered_func_data":
        named.append(folder / "mc" / "prefiltered_func_data_mcf.par")
    if stem.startswith(folder.name) and folder.name.startswith(("rfMRI", "tfMRI")):
        named.append(folder / "Movement_Regressors.txt")
    if _is_dparsf(folder):
        named += _only(sorted((folder.parents[1] / "RealignParameter" / folder.name).glob("rp_*")))
    return [file for file in named if file.is_file()][:1]


def t1s_for(run: Path) -> list[Path]:
    """Only where the folders are one person's, and the names do not say otherwise."""
    folder = run.parent
    if _is_dparsf(folder):
        return _only(_originals(folder.parents[1] / "T1Img" / folder.name))
    if not _FUNCTIONAL.fullmatch(folder.name):
        return []
    beside = [Path(e) for e in folder_entries(folder.parent) if _STRUCTURAL.fullmatch(e.name)]
    found = _only([file for place in beside for file in _originals(place)])
    if not found:
        return []
    ours, theirs = _marks(stem_of(run)), _marks(stem_of(found[0]))
    return found if not theirs or ours & theirs else []


def _marks(stem: str) -> set[str]:
    """The parts of a name that could say whose it is: its first number, or else its own words."""
    words = re.sub(r"t1w?|3d|mprage|anat\w*?\b|struct\w*?\b|highres|rest|bold", " ", stem.lower())
    return set(re.findall(r"\d+", words)[:1] or re.findall(r"[a-z]{2,}", words))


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
