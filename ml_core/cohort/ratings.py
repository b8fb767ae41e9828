"""Reviewers' ratings and notes, kept with the study."""

import fnmatch
import getpass
import json
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TypedDict

from ml_core.cohort.storage import StudyFolder
from ml_core.files import remove_unfinished, unfinished, written_atomically
from ml_core.findings import BoldscopeError, InputError
from ml_core.formats import DamagedFile, Format
from ml_core.locks import sole_writer

# By field ("grade", "note", "file"): the value, and when it was set. The later setting wins.
_Fields = dict[str, tuple[str, float]]
_UNSET = ("", 0.0)
_UNSENT = "unsent-ratings"


class Grade(StrEnum):
    PASS = "pass"
    UNSURE = "unsure"
    FAIL = "fail"


@dataclass(frozen=True)
class Rating:
    grade: Grade | None = None
    note: str = ""
    of_another_file: bool = False  # the run's file has been replaced since


class _Stored(TypedDict):
    ratings: dict[str, _Fields]  # by a run's identity


_FORMAT = Format("ratings", _Stored)


class Ratings:
    """A study's ratings, merged with those of other windows and accounts.

    All reviewers write one file. One who may not replace it writes a file of their own in the
    study, which the others read; and failing that, one in their own data folder. Ratings made while
    the study's folder is away wait in the data folder, and join the others when it is back.

    A change is on disk when its method returns. Without `autosave` it waits for `save`, and then
    only `save`, `refresh` and `recover` touch the disk, which another thread may call.
    """

    def __init__(self, study: Path, *, autosave: bool = True) -> None:
        self.folder = folder = StudyFolder(study)
        self._autosave = autosave
        self._shared = folder.shared_file("ratings")
        self._patterns = [self._shared.with_stem(f"{self._shared.stem}-by-*")]
        if self._shared.parent != folder.path:  # hidden, or the BIDS validator would object
            self._patterns.append(folder.path / ".boldscope-ratings-by-*.json")
        self._private, self._unsent = folder.private_file("ratings"), folder.private_file(_UNSENT)
        self._entries: dict[str, _Fields] = {}
        self._lines: dict[str, str] = {}  # the same as JSON, so that a change encodes one run
        self._changes: list[tuple[str, dict[str, str]]] = []  # not saved yet, oldest first
        self._disk = threading.RLock()
        self._stamps: dict[Path, object] = dict.fromkeys(
            (self._shared, self._private, self._unsent), ()
        )
        self._folder_stamps: list[object] = []
        self._problems: dict[Path, BoldscopeError] = {}
        self._saved_in = self._shared
        self.refresh()

    @property
    def problem(self) -> str:
        """Why saved ratings could not be read."""
        return " ".join(map(str, list(self._problems.values())))

    @property
    def fallback(self) -> str:
        """Where the last change went, if not to the study's file."""
        if self._saved_in == self._shared:
            return ""
        if self._saved_in == self._unsent:
            return (
                "The study’s folder cannot be reached. Your ratings are kept on this computer, "
                "and join the study when it is back or is opened in its new place."
            )
        if self._saved_in == self._private:
            return (
                "The study’s folder cannot be written, so others do not see your ratings. They "
                f"are in {self._private}."
            )
        return f"Your ratings are in {self._saved_in.name}. Other reviewers see them too."

    def of(self, identity: str, digest: str = "") -> Rating:
        """Return a run's rating. `digest` is its file's `sampled_digest` now, if that is known."""
        changes = [values for name, values in self._changes[:] if name == identity]
        fields = self._entries.get(identity, {})
        for values in changes:
            fields = _changed(fields, values)
        (grade, graded_at), (note, _), (rated, rated_at) = (
            fields.get(name, _UNSET) for name in ("grade", "note", "file")
        )
        is_known = digest and rated and rated_at >= graded_at  # 0.1.0 sets a grade alone
        is_replaced = bool(is_known and rated != digest and (grade or note))
        return Rating(Grade(grade) if grade else None, note, is_replaced)

    def set_grade(self, identity: str, grade: Grade | None, digest: str = "") -> Path:
        """Rate a run, and return the file that was last saved."""
        return self._set(identity, {"grade": grade.value if grade else "", "file": digest})

    def set_note(self, identity: str, note: str, digest: str = "") -> Path:
        """Set a run's note. That does not move its grade to a new file."""
        is_graded = self.of(identity).grade is not None
        return self._set(identity, {"note": note} | ({} if is_graded else {"file": digest}))

    def save(self) -> None:
        """Write the changes so far. If that raises, they are undone."""
        with self._disk:
            if changes := self._changes[:]:
                try:
                    self._save_anywhere(changes)
                finally:
                    del self._changes[: len(changes)]

    def refresh(self) -> bool:
        """Take in what other windows have saved. Returns True if a file had changed."""
        with self._disk:
            if not self.folder.is_there:
                return False
            self._find_other_files()
            changed = self._read_changed()
            if self._unsent.exists() and self._unsent not in self._problems:
                with suppress(BoldscopeError, OSError), sole_writer(self._unsent):
                    if self._save_anywhere([]) != self._unsent:
                        self._unsent.unlink()
                        changed = True
            return changed

    def recover(self, digest_of: Callable[[str], str]) -> None:
        """Take in ratings that wait for this study under a former path, known by their scans.

        `digest_of` gives the `sampled_digest` of the run with an identity, or "" for no such run.
        It also removes the unfinished file that a killed window may have left in the study.
        """
        with self._disk, suppress(OSError):
            if unfinished(self._shared):
                with sole_writer(self._shared):
                    remove_unfinished(self._shared)
        for file in set(self._unsent.parent.glob("[!.]*.json")) - {self._unsent}:
            with self._disk, suppress(BoldscopeError, OSError), sole_writer(file):
                waiting = _read(file)
                ours = [
                    identity
                    for identity, fields in waiting.items()
                    if fields.get("file", _UNSET)[0] == (digest_of(identity) or None)
                ]
                for identity in ours:
                    self._merge(identity, waiting.pop(identity))
                if ours:
                    self._save_anywhere([])
                    _FORMAT.write(file, {"ratings": waiting}, private=True)
                if not waiting:
                    file.unlink()

    def _find_other_files(self) -> None:
        folder_stamps: list[object] = [_stamp(pattern.parent) for pattern in self._patterns]
        if folder_stamps != self._folder_stamps:  # a study's folder can be long to list
            self._folder_stamps = folder_stamps
            for pattern in self._patterns:
                with suppress(OSError):
                    # Twice as fast as Path.glob among thousands of files.
                    for name in fnmatch.filter(os.listdir(pattern.parent), pattern.name):  # noqa: PTH208
                        self._stamps.setdefault(pattern.with_name(name), ())

    def _read_changed(self) -> bool:
        changed = False
        for file, before in self._stamps.items():
            stamp = _stamp(file)
            # Windows refuses to read a file for the moment in which another window replaces it.
            if stamp != before or isinstance(self._problems.get(file), _NotPermitted):
                was = str(self._problems.pop(file, ""))
                self._stamps[file] = stamp
                try:
                    for identity, fields in _read(file).items():
                        self._merge(identity, fields)
                except InputError as error:
                    self._problems[file] = error
                changed |= stamp != before or was != str(self._problems.get(file, ""))
        return changed

    def _merge(self, identity: str, fields: _Fields) -> None:
        kept = self._entries.get(identity, {})
        if later := {k: v for k, v in fields.items() if k not in kept or v[1] > kept[k][1]}:
            self._entries[identity] = kept | later
            self._lines[identity] = _line(identity, kept | later)

    def _set(self, identity: str, values: dict[str, str]) -> Path:
        self._changes.append((identity, values))
        if self._autosave:
            self.save()
        return self._saved_in

    def _save_anywhere(self, changes: list[tuple[str, dict[str, str]]]) -> Path:
        account = getpass.getuser() if sys.platform == "win32" else str(os.geteuid())
        own = [each.with_name(each.name.replace("*", account)) for each in self._patterns]
        for file in (self._shared, *own):
            with suppress(_NotPermitted):
                return self._save(file, changes)
        return self._save(self._private if self.folder.is_there else self._unsent, changes)

    def _save(self, file: Path, changes: list[tuple[str, dict[str, str]]]) -> Path:
        self._stamps.setdefault(file, ())
        changed: dict[str, _Fields] = {}
        try:
            self.folder.make_folder_for(file)
            with sole_writer(file):
                self._read_changed()
                if file in self._problems:
                    raise self._problems[file]
                for identity, values in changes:
                    fields = changed.get(identity) or self._entries.get(identity, {})
                    changed[identity] = _changed(fields, values)
                lines = self._lines | {name: _line(name, each) for name, each in changed.items()}
                _write(file, lines, private=file in (self._private, self._unsent))
                self._stamps[file] = _stamp(file)
        except OSError as error:
            cause = error.strerror or "another program holds it"
            raise _NotPermitted(f"{file} could not be written: {cause}.") from error
        for identity, fields in changed.items():
            self._merge(identity, fields)
        self._saved_in = file
        return file


class _NotPermitted(InputError):
    """A file that this account cannot read or write. Another one may do."""


def _changed(fields: _Fields, values: dict[str, str]) -> _Fields:
    # Later than what it replaces, even if that came from a clock that runs ahead.
    now = max([time.time(), *(at + 1e-3 for _, at in fields.values())])
    return fields | {name: (value, now) for name, value in values.items()}


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_mtime_ns, status.st_size


def _read(file: Path) -> dict[str, _Fields]:
    try:
        ratings = _FORMAT.read(file)["ratings"]
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise _NotPermitted(f"{file} could not be read: {error.strerror}.") from error
    if {fields.get("grade", _UNSET)[0] for fields in ratings.values()} - {"", *Grade}:
        raise DamagedFile(f"{file} is damaged: a grade must be pass, unsure or fail.")
    return ratings


def _line(identity: str, fields: _Fields) -> str:
    return f"{json.dumps(identity)}: {json.dumps(fields)}"


def _write(file: Path, lines: dict[str, str], *, private: bool) -> None:
    runs = ",\n".join(lines.values())
    text = f'{{"format_version": {_FORMAT.version}, "ratings": {{\n{runs}\n}}}}\n'
    try:
        with written_atomically(file, overwrite=True, private=private) as scratch:
            scratch.write_text(text)
    except BoldscopeError as error:
        raise _NotPermitted(str(error)) from error
