"""Where each derivative lies in a BIDS dataset, whatever its source was called."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ml_core.io.filenames import stem_of
from ml_core.io.images.echoes import without_echo
from ml_core.io.layouts.bids import entities, person_label
from ml_core.preprocess.request import Request, key_prefix

# What BIDS has no name for yet, and fMRIPrep hides from the validator too.
BIDS_IGNORED = (
    "figures", "log", "*_xfm.*", "*_boldref.*", "*_timeseries.*", "*_record.json", "*_fieldmap.*",
    "*_T2starmap.*",
)  # fmt: skip
_OF_A_RUN = ("ses", "task", "acq", "ce", "rec", "dir", "run", "echo", "part")
_OF_A_T1 = ("acq", "ce", "rec", "run")
_LONGEST_LABEL = 40  # file systems limit the length of a name


@dataclass(frozen=True)
class Names:
    """Paths within the dataset."""

    visit: tuple[str, ...]  # the `sub-` entity, and the `ses-` entity if there is one
    run: tuple[str, ...]
    t1: tuple[str, ...] = ()

    @property
    def task(self) -> str:
        return entities("_".join(self.run))["task"]

    @property
    def record(self) -> PurePosixPath:
        return self.of_run("func", "desc-boldscope_record.json")

    def of_run(self, folder: str, ending: str) -> PurePosixPath:
        return PurePosixPath(*self.visit, folder, "_".join((*self.visit, *self.run, ending)))

    def of_t1(self, ending: str) -> PurePosixPath:
        return PurePosixPath(*self.visit, "anat", "_".join((*self.visit, *self.t1, ending)))


def names_for(request: Request, source: Path, t1: Path | None) -> Names:
    """A BIDS name is kept. Any other becomes the subject's label, unless it may be a patient's."""
    stem = stem_of(source.absolute())
    stem = without_echo(stem) if request.scan.echoes else stem
    named = entities(stem)
    if "sub" not in named:
        plain = (
            "" if request.scan.dicom_study else label_of(re.sub(r"_(space|res|desc)-.*", "", stem))
        )
        own, person = plain or key_prefix(request.scan)[:8], label_of(person_label(source) or "")
        named = {"sub": person, "acq": own} if person else {"sub": own}
    elif request.scan.dicom_study:  # the folder may hold several series
        named = {"acq": key_prefix(request.scan)[:8]} | named
    named["sub"] = label_of(named["sub"]) or key_prefix(request.scan)[:8]
    named["task"] = label_of(named.get("task", "")) or _unnamed_task(request)
    parts = _entities(named, ("sub", *_OF_A_RUN))
    visit = tuple(part for part in parts if part.startswith(("sub-", "ses-")))
    return Names(visit, parts[len(visit) :], t1_entities(t1))


def t1_entities(t1: Path | None) -> tuple[str, ...]:
    """Return what tells this T1 from the person's others."""
    return _entities(entities(stem_of(t1)), _OF_A_T1) if t1 else ()


def cache_names(request: Request) -> Names:
    """Names that say nothing about the person."""
    return Names(("sub-01",), (f"task-{_unnamed_task(request)}",))


def _unnamed_task(request: Request) -> str:
    """`TaskName` is free text, which may name the patient."""
    return (
        "rest" if "rest" in str(request.scan.metadata.get("TaskName", "rest")).lower() else "task"
    )


def _entities(named: dict[str, str], keys: tuple[str, ...]) -> tuple[str, ...]:
    labels = {key: label_of(named.get(key, "")) for key in keys}
    return tuple(f"{key}-{label}" for key, label in labels.items() if label)


def label_of(text: str) -> str:
    """Keep what a BIDS label may hold."""
    return re.sub(r"[^A-Za-z0-9]", "", text)[:_LONGEST_LABEL]
