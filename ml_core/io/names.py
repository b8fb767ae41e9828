"""What a file's name says about it."""

import os
import re
from pathlib import Path

SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
ARRAY_SUFFIXES = (".npy", ".mat")
TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".1d", ".tab", ".dat")

_HEADERS = (".nii", ".hdr", ".mgh", ".mgz", ".head", ".par", ".mnc")
_VOXEL_HALVES = (".img", ".brik", ".rec")
SPM_PREFIX = re.compile(r"(?:s\d{0,2}|[awrumd])+")  # each step puts a letter before the name

_EXTENSION = re.compile(r"(\.[a-z0-9]{1,5}?)(\.gz|\.bz2|\.zst)?$", re.IGNORECASE)


def split_name(name: str) -> tuple[str, str]:
    """The stem, and the lower-case suffix that names the format: `a.NII.gz` gives `a`, `.nii`."""
    match = _EXTENSION.search(name)
    return (name[: match.start()], match[1].lower()) if match else (name, "")


def full_path(path: Path) -> Path:
    """Absolute and without `..`, but not resolved: a link's name and place are what count."""
    return Path(os.path.normpath(path.absolute()))


def stem_of(path: Path) -> str:
    return split_name(path.name)[0]


def suffix_of(path: Path) -> str:
    return split_name(path.name)[1]


def is_image_name(name: str) -> bool:
    """True for either half of a pair such as .hdr and .img."""
    return split_name(name)[1] in _HEADERS + _VOXEL_HALVES


def image_names(names: list[str]) -> list[str]:
    """One name for each image in a folder's listing. FSL's motion files are .par too."""
    parts = [split_name(name) for name in names]
    recordings = {stem for stem, suffix in parts if suffix == ".rec"}
    return [
        name
        for name, (stem, suffix) in zip(names, parts, strict=True)
        if suffix in _HEADERS and (suffix != ".par" or stem in recordings)
    ]


def earlier_names(stem: str) -> list[str]:
    """What a file was called before SPM realigned or warped it: `wrest` may have been `rest`."""
    prefixes = (stem[:length] for length in range(1, len(stem)))
    return [stem.removeprefix(p) for p in prefixes if SPM_PREFIX.fullmatch(p) and set(p) & {*"ruw"}]


def natural_order(name: str) -> list[str | int]:
    """A sort key under which `2` comes before `10`."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", name))]
