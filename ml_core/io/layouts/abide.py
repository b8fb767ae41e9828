"""ABIDE I as the Preprocessed Connectomes Project serves it: a phenotype table and series."""

import re
from collections import defaultdict
from pathlib import Path

from ml_core.findings import InputError
from ml_core.io.access import walk_files
from ml_core.io.filenames import ARRAY_SUFFIXES, TEXT_SUFFIXES, is_image_name, split_name, stem_of

# The series files do not record their TR. CMU scanned its two groups with different protocols.
_SITE_TRS = {
    "caltech": 2.0, "cmu_a": 2.0, "cmu_b": 1.5, "kki": 2.5, "leuven": 1.667, "maxmun": 3.0,
    "nyu": 2.0, "ohsu": 2.5, "olin": 1.5, "pitt": 1.5, "sbl": 2.2, "sdsu": 2.0, "stanford": 2.0,
    "trinity": 2.0, "ucla": 3.0, "um": 2.0, "usm": 2.0, "yale": 2.0,
}  # fmt: skip
_SITE = re.compile(r"([A-Za-z]+)(_\w)?_\d{7}(?:_.+)?")
_FILE = re.compile(r"(.+?)(?:_rois_aal|_func_preproc)?")
_NUMBER = re.compile(r"(?<!\d)\d{7}$")
_DEPTH = 4  # Outputs/cpac/filt_global/rois_aal


def site_tr(path: Path) -> float | None:
    """The TR of the site that a file such as `KKI_0050772_rois_aal.1D` is named for."""
    match = _SITE.fullmatch(stem_of(path))
    if match is None:
        return None
    site, group = match[1].lower(), match[2] or ""
    return _SITE_TRS.get(site + group, _SITE_TRS.get(site))


def files_of(people: list[tuple[str, str]], folder: Path) -> list[Path | None]:
    """For each id and FILE_ID, the AAL series in or below `folder`, or else the scan."""
    offered = defaultdict(list)
    for file in walk_files(folder, _DEPTH):
        stem, suffix = split_name(file.name)
        if suffix in (*TEXT_SUFFIXES, *ARRAY_SUFFIXES, ".nii") and (match := _FILE.fullmatch(stem)):
            for key in (match[1], *_NUMBER.findall(match[1])):
                offered[key].append(file)
    return [_best({*offered[subject], *offered[name]}, folder) for subject, name in people]


def _best(files: set[Path], folder: Path) -> Path | None:
    def rank(file: Path) -> tuple[bool, bool]:
        return is_image_name(file.name), file.parent != folder

    best = sorted(file for file in files if rank(file) == min(map(rank, files)))
    if len(best) > 1:
        raise InputError(
            f"{best[0]} and {best[1]} are the same person: "
            "put the phenotype table in the folder of one pipeline's files."
        )
    return best[0] if best else None
