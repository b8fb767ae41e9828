"""ABIDE I as the Preprocessed Connectomes Project serves it: a phenotype table and series."""

import re
from collections import defaultdict
from pathlib import Path

from ml_core.findings import InputError
from ml_core.io.access import walk_files
from ml_core.io.names import is_image_name, stem_of

# The series files do not record their TR. CMU scanned its two groups with different protocols.
_SITE_TRS = {
    "caltech": 2.0, "cmu_a": 2.0, "cmu_b": 1.5, "kki": 2.5, "leuven": 1.667, "maxmun": 3.0,
    "nyu": 2.0, "ohsu": 2.5, "olin": 1.5, "pitt": 1.5, "sbl": 2.2, "sdsu": 2.0, "stanford": 2.0,
    "trinity": 2.0, "ucla": 3.0, "um": 2.0, "usm": 2.0, "yale": 2.0,
}  # fmt: skip
_FILE = re.compile(r"([A-Za-z]+)(_\w)?_(\d{7})_(?:rois_aal|func_preproc)")
_DEPTH = 4  # Outputs/cpac/filt_global/rois_aal


def site_tr(path: Path) -> float | None:
    """The TR of the site that a file such as `KKI_0050772_rois_aal.1D` is named for."""
    match = _FILE.fullmatch(stem_of(path))
    if match is None:
        return None
    site, group = match[1].lower(), match[2] or ""
    return _SITE_TRS.get(site + group, _SITE_TRS.get(site))


def files_by_person(folder: Path) -> dict[str, Path]:
    """Each person's AAL series, or else their scan, under their seven-digit id."""
    places: dict[tuple[bool, Path], dict[str, Path]] = defaultdict(dict)
    for file in walk_files(folder, _DEPTH):
        if match := _FILE.fullmatch(stem_of(file)):
            places[is_image_name(file.name), file.parent][match[3]] = file
    series = [key for key in places if not key[0]] or list(places)
    found: dict[str, Path] = {}
    for key in [key for key in series if key[1] == folder] or series:
        if twice := found.keys() & places[key].keys():
            raise InputError(
                f"{found[min(twice)].parent} and {key[1]} hold the same people: "
                "put the phenotype table in the one that you want."
            )
        found |= places[key]
    return found
