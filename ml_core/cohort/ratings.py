"""A reviewer's ratings and notes, kept with the study."""

import json
import time
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from ml_core.cohort.study import private_name, study_folder
from ml_core.files import data_folder, written_atomically
from ml_core.findings import InputError

FORMAT_VERSION = 1
LOCK_WAIT_SECONDS = 5

# By run identity and then by field: the value, and when it was set. The later setting wins.
_Entries = dict[str, dict[str, tuple[str, float]]]


class Grade(StrEnum):
    PASS = "pass"
    UNSURE = "unsure"
    FAIL = "fail"


@dataclass(frozen=True)
class Rating:
    grade: Grade | None = None
    note: str = ""


class Ratings:
    """Every change is on disk when its method returns, merged with other windows' changes."""

    def __init__(self, study: Path) -> None:
        folder = study_folder(study)
        is_bids = (folder / "dataset_description.json").exists()
        self._with_study = folder / (
            "derivatives/boldscope/ratings.json" if is_bids else "boldscope-ratings.json"
        )
        self._private = data_folder() / "ratings" / f"{private_name(folder)}.json"
        self._entries: _Entries = {}
        self._stamps: list[tuple[int, ...]] = []
        self.problem = ""  # why the saved ratings could not be read
        self.refresh()

    def of(self, identity: str) -> Rating:
        fields = {name: value for name, (value, _) in self._entries.get(identity, {}).items()}
        grade = fields.get("grade")
        return Rating(Grade(grade) if grade else None, fields.get("note", ""))

    def graded(self) -> set[str]:
        return {key for key, fields in self._entries.items() if fields.get("grade", ("",))[0]}

    def set_grade(self, identity: str, grade: Grade | None) -> Path:
        """Returns the file that it was saved in."""
        return self._set(identity, "grade", grade.value if grade else "")

    def set_note(self, identity: str, note: str) -> Path:
        return self._set(identity, "note", note)

    def refresh(self) -> bool:
        """Take in what other windows have saved. True if a file had changed."""
        stamps = [_stamp(self._with_study), _stamp(self._private)]
        if stamps == self._stamps:
            return False
        self._stamps = stamps
        try:
            self._entries, self.problem = self._read_both(), ""
        except InputError as error:
            self.problem = str(error)
        return True

    def _read_both(self) -> _Entries:
        entries = _read(self._with_study)
        for identity, fields in _read(self._private).items():
            kept = entries.setdefault(identity, {})
            for name, setting in fields.items():
                if name not in kept or setting[1] > kept[name][1]:
                    kept[name] = setting
        return entries

    def _set(self, identity: str, field: str, value: str) -> Path:
        try:
            return self._save(self._with_study, identity, field, value)
        except _Unwritable:
            return self._save(self._private, identity, field, value)

    def _save(self, file: Path, identity: str, field: str, value: str) -> Path:
        from filelock import FileLock, Timeout  # brings asyncio, which the window can start without

        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(file.with_name(f".{file.name}.lock"), timeout=LOCK_WAIT_SECONDS):
                entries = self._read_both()
                fields = entries.setdefault(identity, {})
                # Later than what it replaces, even if that came from a clock that runs ahead.
                _, replaced_at = fields.get(field, ("", 0.0))
                fields[field] = (value, max(time.time(), replaced_at + 1e-3))
                _write(file, entries)
                self._stamps = [_stamp(self._with_study), _stamp(self._private)]
        except Timeout as error:
            raise InputError(f"Another program holds {file}: the rating was not saved.") from error
        except OSError as error:
            raise _Unwritable(f"{file} could not be written: {error.strerror}.") from error
        self._entries, self.problem = entries, ""
        return file


class _Unwritable(InputError):
    """A folder that takes no ratings file."""


def _stamp(file: Path) -> tuple[int, ...]:
    try:
        status = file.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_mtime_ns, status.st_size


def _read(file: Path) -> _Entries:
    try:
        stored = json.loads(file.read_bytes())
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(f"{file} was written by a newer boldscope: update to use its ratings.")
        return {identity: _checked(fields) for identity, fields in stored["ratings"].items()}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise InputError(f"{file} could not be read: {error.strerror}.") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{file} is damaged: repair it or move it away to rate again.") from error


def _checked(fields: dict[str, tuple[str, float]]) -> dict[str, tuple[str, float]]:
    checked = {name: (str(value), float(at)) for name, (value, at) in fields.items()}
    if grade := checked.get("grade", ("",))[0]:
        Grade(grade)
    return checked


def _write(file: Path, entries: _Entries) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION, "ratings": entries})
    try:
        with written_atomically(file, overwrite=True) as scratch:
            scratch.write_text(text, "utf-8")
    except InputError as error:
        raise _Unwritable(str(error)) from error
