"""Which models exist, and where their stored form lies. Imports none of them."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypedDict

from ml_core.files import RESOURCES
from ml_core.findings import InputError, Topic
from ml_core.formats import DamagedFile, Format
from ml_core.models.conditions import (
    AUTISM,
    AUTISM_SUBTYPES,
    IMPAIRMENT,
    Condition,
    condition_between,
)

MANIFEST = "model.json"
MEMBERS_FOLDER = "members"  # inside an ensemble that was trained with members of its own

Models = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None


class Manifest(TypedDict):
    """What model.json holds, in today's format."""

    format_version: int  # as it was written
    model: str
    settings: dict[str, Any]  # the fields of its estimator
    chosen: dict[str, Any]
    classes: tuple[str, ...]
    calibration: dict[str, Any]
    training_range: dict[str, Any] | None
    reference_scores: dict[str, list[float]]
    facts: dict[str, Any]
    member_folders: dict[str, str]
    sha256: dict[str, str]


MODEL = Format("model", Manifest)


@dataclass(frozen=True)
class Entry:
    name: str
    title: str
    full_title: str
    estimator: str  # "module:Class"
    condition: Condition
    published: bool = False  # a paper's method; the others are ours
    reads: Topic = Topic.RUN
    members: tuple[str, ...] = ()  # models whose results it combines
    description: str = ""  # what it reads, for a doctor

    @property
    def spelled_out(self) -> str:
        is_said = self.title.lower() in self.full_title.lower()
        return self.full_title if is_said else f"{self.full_title} ({self.title})"

    @property
    def kind(self) -> Literal["diagnosis", "severity"]:
        return "severity" if self.condition.graded else "diagnosis"

    @property
    def rests_on(self) -> tuple[Topic, ...]:
        return (self.reads, Topic.AGE)

    @property
    def needs(self) -> str:
        if self.reads is Topic.RUN:
            return "a BOLD run or a regional series"
        return "a T1 scan or morphometry"

    def condition_for(self, classes: Sequence[str], prior: float) -> Condition:
        """Its own, unless it was trained on two other labels or given another default prior."""
        condition = condition_between(*classes) if classes else self.condition
        return replace(condition, prior=prior or condition.prior)


MODELS = {
    entry.name: entry
    for entry in (
        Entry(
            "consensus",
            "Consensus",
            "Consensus of three models",
            "ml_core.models.consensus.estimator:Consensus",
            AUTISM,
            members=("connectome", "coherence", "mcnne"),
            description="It weighs the answers of Connectome, Coherence and MCNNE.",
        ),
        Entry(
            "connectome",
            "Connectome",
            "Whole-brain connectivity",
            "ml_core.models.connectome.estimator:Connectome",
            AUTISM,
            description="It reads which regions of the brain rise and fall together.",
        ),
        Entry(
            "coherence",
            "Coherence",
            "Default mode coherence",
            "ml_core.models.coherence.estimator:Coherence",
            AUTISM,
            description="It reads how the default mode network keeps time with other regions.",
        ),
        Entry(
            "mcnne",
            "MCNNE",
            "Mixture of CNN experts",
            "ml_core.models.mcnne.estimator:Mcnne",
            AUTISM,
            published=True,
            description="It reads pictures of the strongest rhythm in each region.",
        ),
        Entry(
            "pft",
            "PFT",
            "Progressive Fourier transform",
            "ml_core.models.pft.estimator:Pft",
            AUTISM,
            published=True,
            description="It reads scalograms: the rhythms of default mode regions over time.",
        ),
        Entry(
            "csldsvr",
            "CSLDSVR",
            "Cost-sensitive label distribution SVR",
            "ml_core.models.csldsvr.estimator:Csldsvr",
            AUTISM_SUBTYPES,
            published=True,
            description="It reads which regions of the brain rise and fall together.",
        ),
        Entry(
            "severity",
            "Dementia severity",
            "Alzheimer severity from brain volumes",
            "ml_core.models.severity.estimator:Severity",
            IMPAIRMENT,
            published=True,
            reads=Topic.ANATOMY,
            description="It reads the volumes of brain structures, with age and head size.",
        ),
    )
}


def folder_of(model: str) -> Path:
    """`model` is a shipped model's name, or the folder of one that a user trained."""
    return RESOURCES / "models" / model if model in MODELS else Path(model)


def model_title(model: str) -> str:
    return MODELS[model].title if model in MODELS else Path(model).name


def model_names(models: Models) -> list[str]:
    """One model, several or all, as a list. A path is a folder, whatever its name."""
    if models is None:
        return list(MODELS)
    several = [models] if isinstance(models, str | os.PathLike) else models
    return [each if isinstance(each, str) else str(Path(each).absolute()) for each in several]


def model_named(text: str) -> str:
    """Turn what a user typed into a shipped model's name or a readable model's folder."""
    if text.lower() not in MODELS:
        read_manifest(Path(text))
        return text
    if (Path(text) / MANIFEST).is_file() and not Path(text).samefile(folder_of(text.lower())):
        raise InputError(
            f"{text} names both a shipped model and a trained folder here: write ./{text} for the "
            "folder, or run from elsewhere for the shipped model."
        )
    return text.lower()


def stored_manifest(folder: Path) -> dict[str, Any]:
    """Return the manifest as its release wrote it, which is what its checksum covers."""
    read_manifest(folder)
    manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
    return manifest


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        raise InputError(
            f"{folder} is neither a trained model's folder nor one of {', '.join(MODELS)}."
        )
    try:
        manifest = MODEL.read(folder / MANIFEST)
    except (OSError, DamagedFile) as error:
        raise damaged(folder) from error
    if manifest["model"] not in MODELS:
        raise InputError(f"The model in {folder} needs a newer version of boldscope.")
    return manifest


def damaged(folder: Path) -> InputError:
    return InputError(f"The model in {folder} is damaged: restore it, or train it again.")


def entry_for(model: str) -> Entry:
    """Return the model's entry. That of a folder has the condition that it was trained for."""
    if model in MODELS:
        return MODELS[model]
    manifest = read_manifest(Path(model))
    entry = MODELS[manifest["model"]]
    try:
        settings = manifest["settings"]
        return replace(entry, condition=entry.condition_for(settings["classes"], settings["prior"]))
    except (KeyError, TypeError) as error:
        raise damaged(Path(model)) from error


def members_of(model: str) -> Mapping[str, str]:
    """Map each member of an ensemble to a shipped model's name, or to its own folder."""
    names = entry_for(model).members
    is_own = names and model not in MODELS
    own = read_manifest(Path(model))["member_folders"] if is_own else {}
    return {name: str(Path(model, own[name])) if name in own else name for name in names}


def model_version(model: str) -> str:
    """Return a digest of the manifest, which holds the checksums of the model's other files."""
    return _shipped_version(model) if model in MODELS else _version(model)


def _version(model: str) -> str:
    digest = hashlib.sha256(json.dumps(stored_manifest(folder_of(model))).encode())
    for member in (each for each in members_of(model).values() if each in MODELS):
        with suppress(InputError):  # it answers without a damaged member, and says so
            digest.update(model_version(member).encode())
    return digest.hexdigest()[:12]


_shipped_version = cache(_version)  # they change only with the program
