"""Which models exist, and where their stored form lies. Imports none of them until asked."""

import hashlib
import json
import pkgutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ml_core.files import RESOURCES
from ml_core.findings import InputError, Topic
from ml_core.models.contract import Estimator

FORMAT_VERSION = 1
MANIFEST = "model.json"


@dataclass(frozen=True)
class Entry:
    name: str
    title: str
    kind: Literal["diagnosis", "severity"]
    class_name: str  # in ml_core/models/<name>/estimator.py
    members: tuple[str, ...] = ()  # models whose results it combines

    @property
    def rests_on(self) -> tuple[Topic, ...]:
        return (Topic.RUN if self.kind == "diagnosis" else Topic.ANATOMY,)

    def estimator_class(self) -> type[Estimator[Any]]:
        path = f"ml_core.models.{self.name}.estimator:{self.class_name}"
        found: type[Estimator[Any]] = pkgutil.resolve_name(path)
        return found


MODELS = {
    entry.name: entry
    for entry in (
        Entry("consensus", "Consensus", "diagnosis", "Consensus", ("connectome", "pft", "mcnne")),
        Entry("connectome", "Connectome", "diagnosis", "Connectome"),
        Entry("mcnne", "MCNNE", "diagnosis", "Mcnne"),
        Entry("pft", "PFT", "diagnosis", "Pft"),
        Entry("csldsvr", "CSLDSVR", "diagnosis", "Csldsvr"),
        Entry("severity", "Severity", "severity", "Severity"),
    )
}


def folder_of(model: str) -> Path:
    """`model` is a shipped model's name, or the folder of one that a user trained."""
    return RESOURCES / "models" / model if model in MODELS else Path(model)


def model_title(model: str) -> str:
    return MODELS[model].title if model in MODELS else Path(model).name


def read_manifest(folder: Path) -> dict[str, Any]:
    if not (folder / MANIFEST).is_file():
        raise InputError(
            f"{folder} is neither a trained model's folder nor one of {', '.join(MODELS)}."
        )
    try:
        manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
        is_newer = manifest["format_version"] > FORMAT_VERSION or manifest["model"] not in MODELS
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise damaged(folder) from error
    if is_newer:
        raise InputError(f"The model in {folder} needs a newer version of boldscope.")
    return manifest


def damaged(folder: Path) -> InputError:
    return InputError(f"The model in {folder} is damaged: restore it, or train it again.")


def entry_for(model: str) -> Entry:
    return MODELS[model if model in MODELS else read_manifest(Path(model))["model"]]


def model_version(model: str) -> str:
    """Changes with the model's files, since its manifest holds the checksums of the others."""
    digest = hashlib.sha256(json.dumps(read_manifest(folder_of(model))).encode())
    for member in MODELS[model].members if model in MODELS else ():
        with suppress(InputError):  # it answers without a damaged member, and says so
            digest.update(model_version(member).encode())
    return digest.hexdigest()[:12]
