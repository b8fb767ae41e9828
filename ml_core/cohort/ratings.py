"""Reviewers' ratings and notes, kept with the study."""

import fnmatch
import getpass
import json
import os
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from ml_core.cohort.study import make_shared_folder, private_file, stored_file, study_folder
from ml_core.files import written_atomically
from ml_core.findings import InputError

FORMAT_VERSION = 1
LOCK_WAIT_SECONDS = 5

# By field ("grade", "note", "file"): the value, and when it was set. The later setting wins.
_Fields = dict[str, tuple[str, float]]
_UNSET = ("", 0.0)


class Grade(StrEnum):
    PASS = "pass"
    UNSURE = "unsure"
    FAIL = "fail"


@dataclass(frozen=True)
class Rating:
    grade: Grade | None = None
    note: str = ""
    of_another_file: bool = False  # the run's file has been replaced since


class Ratings:
    """Every change is on disk when its method returns, merged with other windows' changes.

    All reviewers write one file. One who may not replace it writes a file of their own in the
    study, which the others read; and failing that, one in their own data folder.
    """

    def __init__(self, study: Path) -> None:
        folder = study_folder(study)
        self._shared = stored_file(study, "ratings")
        self._patterns = [self._shared.with_stem(f"{self._shared.stem}-by-*")]
        if self._shared.parent != folder:  # hidden, or the BIDS validator would object
            self._patterns.append(folder / ".boldscope-ratings-by-*.json")
        self._private = private_file(study, "ratings")
        self._entries: dict[str, _Fields] = {}
        self._lines: dict[str, str] = {}  # the same as JSON, so that a change encodes one run
        self._stamps: dict[Path, object] = dict.fromkeys((self._shared, self._private), ())
        self._folder_stamps: list[object] = []
        self._problems: dict[Path, InputError] = {}
        self._saved_in = self._shared
        self.refresh()

    @property
    def problem(self) -> str:
        """Why saved ratings could not be read."""
        return " ".join(map(str, self._problems.values()))

    @property
    def fallback(self) -> str:
        """Where the last change went, if not to the study's file."""
        if self._saved_in == self._shared:
            return ""
        if self._saved_in == self._private:
            return (
                "The study’s folder cannot be written, so others do not see your ratings. They "
                f"are in {self._private}."
            )
        return f"Your ratings are in {self._saved_in.name}. Other reviewers see them too."

    def of(self, identity: str, digest: str = "") -> Rating:
        """`digest` is the `sampled_digest` of the run's file as it is now, if that is known."""
        fields = self._entries.get(identity, {})
        (grade, graded_at), (note, _), (rated, rated_at) = (
            fields.get(name, _UNSET) for name in ("grade", "note", "file")
        )
        is_known = digest and rated and rated_at >= graded_at  # 0.1.0 sets a grade alone
        is_replaced = bool(is_known and rated != digest and (grade or note))
        return Rating(Grade(grade) if grade else None, note, is_replaced)

    def set_grade(self, identity: str, grade: Grade | None, digest: str = "") -> Path:
        """Returns the file that it was saved in."""
        return self._set(identity, {"grade": grade.value if grade else "", "file": digest})

    def set_note(self, identity: str, note: str, digest: str = "") -> Path:
        """A note does not move a grade to a new file."""
        is_graded = self.of(identity).grade is not None
        return self._set(identity, {"note": note} | ({} if is_graded else {"file": digest}))

    def refresh(self) -> bool:
        """Take in what other windows have saved. True if a file had changed."""
        folder_stamps: list[object] = [_stamp(pattern.parent) for pattern in self._patterns]
        if folder_stamps != self._folder_stamps:  # a study's folder can be long to list
            self._folder_stamps = folder_stamps
            for pattern in self._patterns:
                with suppress(OSError):
                    # Twice as fast as Path.glob among thousands of files.
                    for name in fnmatch.filter(os.listdir(pattern.parent), pattern.name):  # noqa: PTH208
                        self._stamps.setdefault(pattern.with_name(name), ())
        return self._read_changed()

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
        account = getpass.getuser() if sys.platform == "win32" else str(os.geteuid())
        own = [each.with_name(each.name.replace("*", account)) for each in self._patterns]
        for file in (self._shared, *own):
            with suppress(_NotPermitted):
                return self._save(file, identity, values)
        return self._save(self._private, identity, values)

    def _save(self, file: Path, identity: str, values: dict[str, str]) -> Path:
        from filelock import FileLock, Timeout  # brings asyncio, which the window can start without

        self._stamps.setdefault(file, ())
        try:
            if file == self._private:
                file.parent.mkdir(0o700, parents=True, exist_ok=True)
            else:
                make_shared_folder(file.parent)
            lock = file.with_name(f".{file.name.lstrip('.')}.lock")
            with FileLock(lock, timeout=LOCK_WAIT_SECONDS, mode=0o666):
                self._read_changed()
                if file in self._problems:
                    raise self._problems[file]
                fields = self._entries.get(identity, {})
                # Later than what it replaces, even if that came from a clock that runs ahead.
                now = max([time.time(), *(at + 1e-3 for _, at in fields.values())])
                fields = fields | {name: (value, now) for name, value in values.items()}
                _write(file, self._lines | {identity: _line(identity, fields)})
                self._stamps[file] = _stamp(file)
        except Timeout as error:
            raise InputError(f"Another program holds {file}: the rating was not saved.") from error
        except OSError as error:
            raise _NotPermitted(f"{file} could not be written: {error.strerror}.") from error
        self._merge(identity, fields)
        self._saved_in = file
        return file


class _NotPermitted(InputError):
    """A file that this account cannot read or write. Another one may do."""


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_mtime_ns, status.st_size


def _read(file: Path) -> dict[str, _Fields]:
    try:
        stored = json.loads(file.read_bytes())
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(f"{file} was written by a newer boldscope: update to use its ratings.")
        return {identity: _checked(fields) for identity, fields in stored["ratings"].items()}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise _NotPermitted(f"{file} could not be read: {error.strerror}.") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{file} is damaged: repair it or move it away to rate again.") from error


def _checked(fields: _Fields) -> _Fields:
    checked = {name: (str(value), float(at)) for name, (value, at) in fields.items()}
    if grade := checked.get("grade", _UNSET)[0]:
        Grade(grade)
    return checked


def _line(identity: str, fields: _Fields) -> str:
    return f"{json.dumps(identity)}: {json.dumps(fields)}"


def _write(file: Path, lines: dict[str, str]) -> None:
    runs = ",\n".join(lines.values())
    try:
        with written_atomically(file, overwrite=True) as scratch:
            scratch.write_text(
                f'{{"format_version": {FORMAT_VERSION}, "ratings": {{\n{runs}\n}}}}\n'
            )
    except InputError as error:
        raise _NotPermitted(str(error)) from error
