"""Where a study keeps its ratings, limits and settings, and what happens if it cannot."""

import hashlib
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Generic, TypeVar

from ml_core.files import data_folder, make_private_folder
from ml_core.findings import BoldscopeError
from ml_core.formats import Format
from ml_core.io.access import reading
from ml_core.locks import sole_writer

T = TypeVar("T")

_LANDMARKS = 8


def study_folder(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def private_name(path: Path) -> str:
    """Return a name for what the user's own folders keep about the study at `path`."""
    return hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:16]


class StudyFolder:
    """A study's folder as it was found. Make one while it is there: its drive may go away."""

    def __init__(self, study: Path) -> None:
        self.path = study_folder(study)
        self._is_bids = (self.path / "dataset_description.json").exists()
        self._private_name = private_name(self.path)
        self._landmarks = _first_entries(self.path)

    @property
    def is_there(self) -> bool:
        """False once it is renamed or unmounted, though its mount point stays behind, empty."""
        return any(map(os.path.lexists, self._landmarks or [self.path]))

    def shared_file(self, what: str) -> Path:
        if self._is_bids:
            return self.path / "derivatives" / "boldscope" / f"{what}.json"
        return self.path / f"boldscope-{what}.json"

    def private_file(self, what: str) -> Path:
        """Return the file in the user's data folder that stands in for `shared_file`."""
        return data_folder() / what / f"{self._private_name}.json"

    def make_folder_for(self, file: Path) -> None:
        """Make the folder of a shared or private file. The study's own is never made anew."""
        if file.parent.parent == data_folder():
            make_private_folder(file.parent)
        elif not self.is_there:
            raise FileNotFoundError(self.path)
        elif not file.parent.is_dir():
            self.make_folder_for(file.parent)
            file.parent.mkdir(exist_ok=True)
            # Whoever may write in the folder above may write in this one, whatever the umask.
            with suppress(OSError, AttributeError):  # some file systems have no groups
                shutil.copymode(file.parents[1], file.parent)
                os.chown(file.parent, -1, file.parents[1].stat().st_gid)


class StudyFile(Generic[T]):
    """One value that is kept with a study, or for this user alone if the study is not writable.

    The last word of the format's name is the file's: "study settings" is in settings.json.
    """

    def __init__(self, form: Format[T], study: Path | StudyFolder) -> None:
        self._format = form
        self._folder = study if isinstance(study, StudyFolder) else StudyFolder(study)
        what = form.name.split()[-1]
        self._files = self._folder.shared_file(what), self._folder.private_file(what)

    def find(self) -> Path | None:
        """Return the file that was written last, if there is any."""
        files = [file for file in self._files if os.access(file, os.F_OK)]
        with reading(self._files[0]):
            return max(files, key=lambda each: each.stat().st_mtime_ns, default=None)

    def read(self) -> T | None:
        return self._read(file) if (file := self.find()) else None

    def read_all(self) -> list[T]:
        """Return the shared value and the private one, as far as they exist."""
        return [self._read(file) for file in self._files if os.access(file, os.F_OK)]

    def write(self, value: T) -> str:
        """Save it. Returns a sentence if that could be done only for this user."""
        return self.update(lambda: value)

    def update(self, make: Callable[[], T]) -> str:
        """Write what `make` returns, which is called while other writers are kept out."""
        self.read()  # a newer or damaged file is left as it is
        shared, private = self._files
        with suppress(OSError, BoldscopeError):
            self._folder.make_folder_for(shared)
            with sole_writer(shared):
                self._format.write(shared, make())
            return ""
        self._format.write(private, make(), private=True)
        what = self._format.name.split()[-1]
        return (
            f"The study’s folder cannot be written, so these {what} are yours alone, in {private}."
        )

    def _read(self, file: Path) -> T:
        with reading(file):
            content = file.read_bytes()
        return self._format.decode(content, file)


def _first_entries(folder: Path) -> list[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        visible = (Path(each) for each in entries if not each.name.startswith("."))
        return list(islice(visible, _LANDMARKS))
    return []
