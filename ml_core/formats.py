"""Reads and writes stored JSON as typed values, with one check of versions and its migrations.

A new format is one line, `CASE = Format("case", Case)`, where `Case` is a dataclass, a TypedDict
or any other type that msgspec converts. It is at version 1 until it has a row in `MIGRATIONS`.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, Generic, TypeVar

import msgspec

from ml_core.files import written_atomically
from ml_core.findings import InputError

T = TypeVar("T")
Json = dict[str, Any]


class NewerFormat(InputError):
    """A file that a later release wrote. It is never read, and must not be replaced."""


class DamagedFile(InputError):
    """A file that is not JSON, or does not hold what its format says."""


def _only_fields_added(stored: Json) -> Json:
    return stored


def _settings_2(stored: Json) -> Json:
    """Version 1 had one prior, one layout (with Quality's panels), and no "not chosen"."""
    layout = {key: {"quality": stored[key]} for key in ("docks", "splitter") if key in stored}
    unchosen = {"radiological": None} if stored.get("radiological") is False else {}
    priors = {"priors": {"autism": stored["prior"]}} if "prior" in stored else {}
    return stored | layout | unchosen | priors


def _model_2(stored: Json) -> Json:
    """In version 1, `pft` held both a ridge and DenseNet's vote, and a setting chose one."""
    of_vote = ("transform", "keep_mean_signal", "neighbours", "voters")
    manifest: Json = stored | {"member_folders": {}}
    settings = stored["settings"] | {"classes": [], "prior": 0.0}
    if stored["model"] == "pft" and settings.pop("decided_by") == "vote":
        kept = {name: settings[name] for name in ("seed", "classes", "prior", "regions", *of_vote)}
        settings = dict(kept, pixels=224, highest_hz=0.125, one_scale=False, classifier="knn")
        manifest["chosen"] = {}
    elif stored["model"] == "pft":
        settings = {name: each for name, each in settings.items() if name not in of_vote}
        manifest["model"] = "coherence"
    elif stored["model"] == "consensus" and not settings["shipped_members"]:
        members = {"connectome": "connectome", "coherence": "pft", "mcnne": "mcnne"}
        manifest["member_folders"] = {new: f"members/{old}" for new, old in members.items()}
    return manifest | {"settings": settings}


# For each format, the step from version 1 to 2, then from 2 to 3, and so on. They work in memory:
# reading never rewrites a file.
MIGRATIONS: Mapping[str, tuple[Callable[[Json], Json], ...]] = {
    "settings": (_settings_2,),
    "model": (_model_2, _only_fields_added),  # `models.migration` has the cards' steps
    "preprocessing record": (_only_fields_added,),
    "journal": (_only_fields_added,),  # a table of edges, which SQLite adds
}


def version_of(name: str) -> int:
    """Return the version that this release writes."""
    return len(MIGRATIONS.get(name, ())) + 1


def refuse_newer(name: str, version: int, source: object) -> None:
    if version > version_of(name):
        raise NewerFormat(f"{source} was written by a newer boldscope: update this one.")


def convert(value: object, kind: type[T]) -> T:
    """Turn plain JSON values into `kind`. Raises `ValueError` if they do not fit it."""
    try:
        return msgspec.convert(value, kind, dec_hook=_decode_path)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from error


def as_json(value: object) -> Json:
    """Turn a dataclass or a mapping into plain JSON values. `convert` is the way back."""
    fields: Json = msgspec.to_builtins(value, enc_hook=_encode_other)
    return fields


@dataclass(frozen=True)
class Format(Generic[T]):
    """A kind of JSON file: an object with `format_version` and the fields of `kind`."""

    name: str
    kind: type[T]

    @property
    def version(self) -> int:
        return version_of(self.name)

    def read(self, path: Path) -> T:
        """Raises `OSError` (so also for a missing file), `NewerFormat` or `DamagedFile`."""
        return self.decode(path.read_bytes(), path)

    def decode(self, content: bytes | str, source: object) -> T:
        """Check the version, migrate and convert. Errors name `source`."""
        try:
            # Unlike msgspec's parser, this one takes NaN, a BOM and file names that are not UTF-8.
            stored = json.loads(content)
            version = stored["format_version"]
            refuse_newer(self.name, version, source)
            for migrate in MIGRATIONS.get(self.name, ())[max(version, 1) - 1 :]:
                stored = migrate(stored)
            return convert(stored, self.kind)
        except (ValueError, LookupError, TypeError) as error:
            raise DamagedFile(f"{source} is damaged: repair it, or move it away.") from error

    def encode(self, value: T) -> str:
        fields = as_json(value)
        fields.pop("format_version", None)
        return json.dumps({"format_version": self.version, **fields}, indent=1) + "\n"

    def write(self, path: Path, value: T, *, private: bool = False) -> None:
        """Replace the file at once. A `private` one, and its folder if new, is for this account."""
        with written_atomically(path, overwrite=True, private=private) as scratch:
            scratch.write_text(self.encode(value))


def _decode_path(kind: type, value: Any) -> Path:
    if kind is not Path:
        raise NotImplementedError(kind)
    return Path(value)


def _encode_other(value: Any) -> object:
    """Encode a path, a read-only mapping, or a NumPy number or array."""
    if isinstance(value, PurePath):
        return str(value)
    return dict(value) if isinstance(value, Mapping) else value.tolist()
