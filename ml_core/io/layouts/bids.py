"""BIDS names, and the sidecars that a file inherits."""

import json
import math
import os
import re
from collections.abc import Mapping
from itertools import combinations
from pathlib import Path

from ml_core.findings import Finding, InputError, Topic, info, warning
from ml_core.io.access import folder_entries, read_text
from ml_core.io.filenames import (
    SPM_PREFIX,
    full_path,
    names_before_spm,
    natural_order,
    split_name,
    stem_of,
)
from ml_core.values import Identity

_SPM_ON_BIDS = re.compile(rf"^{SPM_PREFIX.pattern}(?=sub-)")
_MOST_ENTITIES = 10
_PIPELINES = ("fmriprep", "xcp")
IDENTITY_FIELDS = ("PatientName", "PatientID", "PatientBirthDate", "AcquisitionDateTime")


def without_spm_prefix(stem: str) -> str:
    return _SPM_ON_BIDS.sub("", stem)


def entities(stem: str) -> dict[str, str]:
    """`sub-01_task-rest_bold` gives sub, task and suffix."""
    parts = without_spm_prefix(stem).split("_")
    found = dict(part.split("-", 1) for part in parts if "-" in part)
    if parts[-1] == "preproc" and (kinds := {"bold", "T1w"}.intersection(parts)):
        return found | {"desc": "preproc", "suffix": kinds.pop()}  # fMRIPrep before 1.2
    return found if "-" in parts[-1] else found | {"suffix": parts[-1]}


def is_bold_name(name: str) -> bool:
    stem, suffix = split_name(name)
    return suffix == ".nii" and stem.startswith("sub-") and entities(stem).get("suffix") == "bold"


def pipeline_folders(folder: Path) -> list[Path]:
    """fMRIPrep's and XCP-D's output in a folder or its `derivatives`, the least processed first."""
    places = [place for place in (folder, folder / "derivatives") if place.is_dir()]
    inner = [Path(entry) for place in places for entry in folder_entries(place) if entry.is_dir()]
    inner.sort(key=lambda each: natural_order(each.name), reverse=True)  # the newest version
    return [each for name in _PIPELINES for each in inner if each.name.lower().startswith(name)]


def person_label(path: Path) -> str | None:
    """The `sub-` label in a file's name, or else in the name of a folder just above it."""
    folders = (folder.name for folder in full_path(path).parents[:3])
    names = (stem_of(path), *(name for name in folders if name.startswith("sub-")))
    return next(filter(None, (entities(name).get("sub") for name in names)), None)


def dataset_root(path: Path) -> Path:
    """The folder above this file's own `sub-` folder, or else the folder that it lies in."""
    subject = entities(stem_of(path)).get("sub")
    for folder in full_path(path).parents[:3]:
        if subject and folder.name == f"sub-{subject}":
            return folder.parent
    return full_path(path).parent


def read_json(path: Path) -> dict[str, object]:
    try:
        content = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path.name} is not valid JSON: {error.msg.lower()} at line {error.lineno}."
        ) from error
    if not isinstance(content, dict):
        raise InputError(f"{path.name} does not hold a JSON object.")
    return content


def read_sidecars(path: Path) -> tuple[Mapping[str, object], list[Finding]]:
    """Every sidecar that applies to a file, merged so that the nearest wins."""
    metadata: dict[str, object] = {}
    findings = []
    files = sidecars_of(path)
    for sidecar in files:
        try:
            metadata |= read_json(sidecar)
        except InputError as error:
            # What it would have overridden may be wrong for this run.
            metadata.clear()
            message = f"The sidecar was not used: {error}"
            findings.append(warning("sidecar_unreadable", message, Topic.RUN))
        else:
            findings.append(info("sidecar_found", f"Read the sidecar {sidecar.name}."))
    stem = stem_of(path)
    has_own = bool(files) and files[-1].stem == stem
    if "space" in entities(stem) or not (has_own or stem.startswith("sub-")):
        metadata.pop("SliceTiming", None)  # the slices that it described have been resampled
    return metadata, findings


def seconds_in(metadata: Mapping[str, object], key: str, longest: float = 0.5) -> float | None:
    """A positive time from a sidecar. One above `longest` must be in milliseconds."""
    try:
        value = float(str(metadata.get(key)))
    except ValueError:
        return None
    if not 0 < value < math.inf:
        return None
    return value / 1000 if value > longest else value


def sidecar_identity(metadata: Mapping[str, object]) -> Identity:
    """Whose scan it is, from a sidecar that was not anonymised."""
    return Identity.from_dicom(*(str(metadata.get(key) or "") for key in IDENTITY_FIELDS))


def sidecars_of(path: Path) -> list[Path]:
    """Return a file's sidecars, from the most general to its own."""
    stem, folder = stem_of(path), full_path(path).parent
    named = entities(stem)
    if "sub" not in named or "suffix" not in named:
        files = (folder / f"{name}.json" for name in (stem, *names_before_spm(stem)))
        return [file for file in files if os.path.lexists(file)][:1]
    # Names are tried rather than folders listed, as a folder may hold thousands of people.
    pairs = [f"{key}-{value}" for key, value in named.items() if key != "suffix"][:_MOST_ENTITIES]
    names = [
        "_".join([*chosen, named["suffix"]])
        for count in range(len(pairs) + 1)
        for chosen in combinations(pairs, count)
    ]
    places = [folder, *folder.parents]
    places = places[places.index(dataset_root(path)) :: -1]
    tried = [f"{place}/{name}.json" for place in places for name in (*names, stem)]
    return [Path(file) for file in dict.fromkeys(tried) if os.path.lexists(file)]
