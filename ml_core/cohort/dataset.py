"""A study's BIDS derivatives dataset: each run's name in it, and how files get there safely."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ml_core.cohort.study import Study
from ml_core.files import file_digest, replace_file
from ml_core.findings import InputError
from ml_core.io.filenames import stem_of
from ml_core.io.layouts.bids import entities, read_json
from ml_core.preprocess.naming import BIDS_IGNORED, Names, label_of
from ml_core.preprocess.pipeline import describe_dataset

Digests = Mapping[str, str]  # SHA-256, by path within the dataset

_OF_A_RUN = ("task", "acq", "ce", "rec", "dir", "run")
# What BIDS has no name for yet. XCP-D hides its own from the validator too.
_IGNORED = (
    *BIDS_IGNORED,
    *("*_relmat.*", "*_outliers.*", "*_motion.*", "*_stat-coverage_bold.*"),
    *("inclusion*.tsv", "methods*.md", "journal.sqlite", "/ratings*", "/limits*", "/settings*"),
)


def names_in(study: Study) -> list[Names]:
    """Name each run. A BIDS name is kept; labels and run numbers keep all others apart."""
    labels: dict[str, str] = {}
    taken: set[str] = set()
    ids = {run.subject: re.sub(r"(?i)^sub-", "", run.subject) for run in study.runs}
    # An id that is a label already keeps it: sub-11 must be 11, and never 1-1.
    for subject in sorted(ids, key=lambda subject: label_of(ids[subject]) != ids[subject]):
        plain = label = label_of(ids[subject]) or "x"
        count = 1
        while label.casefold() in taken:  # p-01 and P01 are two people
            label = f"{plain}x{(count := count + 1)}"
        labels[subject] = label
        taken.add(label.casefold())

    named = []
    for run in study.runs:
        given = {key: label_of(value) for key, value in entities(stem_of(run.inputs.path)).items()}
        kept = {key: given.get(key, "") for key in ("ses", *_OF_A_RUN)}
        named.append(kept | {"sub": labels[run.subject], "task": kept["task"] or "rest"})
    alike = defaultdict(list)
    for parts in named:
        alike[str(parts | {"run": ""}).casefold()].append(parts)
    for runs in alike.values():
        if max(Counter(parts["run"] for parts in runs).values()) > 1:
            for number, parts in enumerate(runs, 1):
                parts["run"] = str(number)

    def pairs(parts: dict[str, str], keys: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(f"{key}-{parts[key]}" for key in keys if parts[key])

    return [Names(pairs(parts, ("sub", "ses")), pairs(parts, _OF_A_RUN)) for parts in named]


def refuse_foreign(root: Path) -> None:
    """Raise if the folder is another dataset, such as the study itself."""
    description = root / "dataset_description.json"
    if description.exists() and "boldscope" not in str(read_json(description).get("GeneratedBy")):
        raise InputError(f"{root} holds another dataset: choose a folder of its own.")


def describe(root: Path) -> None:
    """Add what makes the folder a valid dataset, keeping what is there."""
    listed = root / ".bidsignore"
    lines = listed.read_text("utf-8").splitlines() if listed.exists() else []
    if not (root / "dataset_description.json").exists():
        describe_dataset(root)
    listed.write_text("\n".join([*dict.fromkeys((*lines, *_IGNORED)), ""]), "utf-8")


def is_intact(root: Path, files: Digests) -> bool:
    try:
        return all(file_digest(root / name) == digest for name, digest in files.items())
    except OSError:
        return False


def publish(staged: Path, root: Path, earlier: Digests) -> Digests:
    """Move the staged files into the dataset, in place of the `earlier` ones of the same run.

    Nothing is moved if a file is in the way that is neither one of those nor the same as the new.
    """
    files = (path for path in staged.rglob("*") if path.is_file())
    digests = {path.relative_to(staged).as_posix(): file_digest(path) for path in files}
    for name, digest in digests.items():
        target = root / name
        if os.path.lexists(target) and file_digest(target) not in (digest, earlier.get(name)):
            raise InputError(
                f"{target} was changed or written by something else: move it away, or choose "
                "another folder."
            )
    # A preprocessing record comes last, since it vouches for the others.
    for name in sorted(digests, key=lambda name: name.endswith("_record.json")):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        replace_file(staged / name, root / name)
    withdraw(root, {name: digest for name, digest in earlier.items() if name not in digests})
    return digests


def withdraw(root: Path, files: Digests) -> None:
    """Remove these files of ours, unless they have been changed."""
    for name, digest in files.items():
        is_inside = (root / name).resolve().is_relative_to(root.resolve())
        # A T1's files may serve the person's other runs.
        if is_inside and "/anat/" not in name and is_intact(root, {name: digest}):
            with suppress(OSError):
                (root / name).unlink()
