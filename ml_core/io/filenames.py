"""What the names of files and series say, and which of them a user means."""

import os
import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from ml_core.findings import Choice, ChoiceNeeded

SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
DICOM_SUFFIXES = (".dcm", ".ima")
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


def names_before_spm(stem: str) -> list[str]:
    """What a file was called before SPM realigned or warped it: `wrest` may have been `rest`."""
    prefixes = (stem[:length] for length in range(1, len(stem)))
    return [stem.removeprefix(p) for p in prefixes if SPM_PREFIX.fullmatch(p) and set(p) & {*"ruw"}]


def natural_order(name: str) -> list[str | int]:
    """A sort key under which `2` comes before `10`."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", name))]


_MOST_NAMED = 40


def choose_series(
    folder: Path, choices: Sequence[str | Choice], wanted: str | None, holds: str | None = None
) -> str:
    """The label that `wanted` names: in full, by its series number, or by its description."""
    options = [Choice(each) if isinstance(each, str) else each for each in choices]
    matches = labels = [option.value for option in options]
    if wanted is not None:
        matches = [label for label in labels if label == wanted] or [
            label
            for label in labels
            if _plain(wanted) in map(_plain, (label, *label.split(": ", 1)))
        ]
    if len(matches) == 1:
        return matches[0]
    problem = (
        f"holds {holds or f'{len(labels)} series'}" if matches else f"has no series “{wanted}”"
    )
    shown = options[:_MOST_NAMED]
    groups = [(name, _listed(list(each))) for name, each in groupby(shown, lambda o: o.group)]
    by_person = "; ".join(f"[{name}] {listed}" for name, listed in groups)
    plain, named = (
        f"{folder} {problem}: choose one of {listed}{'; …' if len(options) > len(shown) else ''}."
        for listed in (_listed(shown), by_person)
    )
    raise ChoiceNeeded(plain, "series", options, named if len(groups) > 1 else None)


def _plain(label: str) -> list[str]:
    """File names and shells change a label's spaces and punctuation."""
    return re.findall(r"[^\W_]+|\*", label.casefold())


def _listed(options: Sequence[Choice]) -> str:
    return "; ".join(o.value + (f" (damaged: {o.problem})" if o.problem else "") for o in options)
