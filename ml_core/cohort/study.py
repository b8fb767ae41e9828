"""A study: the runs of a cohort, in the order that it lists them."""

import hashlib
import os
import shutil
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ml_core.files import data_folder
from ml_core.findings import Finding
from ml_core.values import Inputs


@dataclass(frozen=True, slots=True)
class StudyRun:
    subject: str
    name: str  # unique in its study; the subject's id where they have one run
    identity: str  # the same after the study is moved or its table is sorted
    inputs: Inputs
    site: str = ""
    diagnosis: str = ""


@dataclass(frozen=True, eq=False)
class Study:
    path: Path  # the folder or table that was opened
    runs: tuple[StudyRun, ...]
    findings: tuple[Finding, ...] = ()


def read_study(path: Path) -> Study:
    from ml_core.io.cohort.table import inputs_of, read_cohort

    path = path.absolute()
    folder = study_folder(path)
    table = read_cohort(path)
    labels = table.reindex(columns=["site", "diagnosis"]).astype(object).fillna("")
    runs, seen = [], Counter[str]()
    for cells, (site, diagnosis) in zip(table.itertuples(False), labels.to_numpy(), strict=True):
        row = dict(zip(table.columns, cells, strict=True))
        inputs = inputs_of(row)
        identity = _identity(row["subject"], inputs, folder)
        seen[identity] += 1
        if seen[identity] > 1:  # the same file again, perhaps with another TR or companion
            identity += f"\t{seen[identity]}"
        runs.append(StudyRun(row["subject"], row["run"], identity, inputs, site, diagnosis))
    return Study(path, tuple(runs), table.attrs["findings"])


def study_folder(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def stored_file(study: Path, what: str) -> Path:
    """Where a study keeps its "ratings" or its "limits"."""
    folder = study_folder(study)
    if (folder / "dataset_description.json").exists():
        return folder / "derivatives" / "boldscope" / f"{what}.json"
    return folder / f"boldscope-{what}.json"


def private_file(study: Path, what: str) -> Path:
    """Where they go for a user who may not write in the study."""
    return data_folder() / what / f"{private_name(study_folder(study))}.json"


def make_shared_folder(folder: Path) -> None:
    """Whoever may write in the folder above may write in this one, whatever the umask."""
    if not folder.is_dir():
        make_shared_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        with suppress(OSError, AttributeError):  # some file systems, and Windows, have no groups
            shutil.copymode(folder.parent, folder)
            os.chown(folder, -1, folder.parent.stat().st_gid)


def private_name(path: Path) -> str:
    """A name for what the user's own folders keep about the study at `path`."""
    return hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:16]


def _identity(subject: str, inputs: Inputs, folder: Path) -> str:
    file = inputs.path.relative_to(folder) if inputs.path.is_relative_to(folder) else inputs.path
    return "\t".join(filter(None, (subject, file.as_posix(), inputs.row, inputs.series)))
