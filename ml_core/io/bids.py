"""BIDS names, and the sidecars that a file inherits."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from ml_core.findings import Finding, InputError, info, warning
from ml_core.io.access import read_text
from ml_core.io.names import stem_of

SPM_PREFIX = r"(?:s\d{0,2}|[awrumd])+"  # each step of SPM puts a letter before the name
_SPM_ON_BIDS = re.compile(rf"^{SPM_PREFIX}(?=sub-)")


def without_spm_prefix(stem: str) -> str:
    return _SPM_ON_BIDS.sub("", stem)


def entities(stem: str) -> dict[str, str]:
    """`sub-01_task-rest_bold` gives sub, task and suffix."""
    parts = without_spm_prefix(stem).split("_")
    found = dict(part.split("-", 1) for part in parts if "-" in part)
    return found if "-" in parts[-1] else found | {"suffix": parts[-1]}


def dataset_root(path: Path) -> Path:
    """The folder above this file's own `sub-` folder, or else the folder that it lies in."""
    subject = entities(stem_of(path)).get("sub")
    for folder in path.absolute().parents[:3]:
        if subject and folder.name == f"sub-{subject}":
            return folder.parent
    return path.absolute().parent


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
    for sidecar in sidecars_of(path):
        try:
            metadata |= read_json(sidecar)
        except InputError as error:
            # What it would have overridden may be wrong for this run.
            metadata.clear()
            findings.append(warning("sidecar_unreadable", f"The sidecar was not used: {error}"))
        else:
            findings.append(info("sidecar_found", f"Read the sidecar {sidecar.name}."))
    stem = stem_of(path)
    if stem != without_spm_prefix(stem):
        metadata.pop("SliceTiming", None)  # SPM has resampled the slices that it described
    return metadata, findings


def sidecars_of(path: Path) -> list[Path]:
    """From the most general to the file's own."""
    stem = stem_of(path)
    own = path.absolute().with_name(f"{stem}.json")
    wanted = entities(stem)
    found = []
    if "sub" in wanted and "suffix" in wanted:
        parents = list(own.parents)
        for folder in reversed(parents[: parents.index(dataset_root(path)) + 1]):
            offered = {file: entities(file.stem) for file in folder.glob("*.json")}
            fitting = [file for file in offered if _applies(file.stem, offered[file], wanted)]
            found += sorted(fitting, key=lambda file: (len(offered[file]), file.name))
    has_own = own.is_symlink() or own.exists()
    return [file for file in found if file != own] + ([own] if has_own else [])


def _applies(stem: str, offered: Mapping[str, str], wanted: Mapping[str, str]) -> bool:
    is_bids_name = "suffix" in offered and len(offered) == len(stem.split("_"))
    return is_bids_name and offered.items() <= wanted.items()
