"""An input as it was read: its files and their digest, to which any later reading is held."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ml_core.files import file_digest
from ml_core.findings import InputError, MachineError
from ml_core.io.access import files_matching, is_folder, reading, walk_files
from ml_core.io.filenames import full_path, is_image_name, split_name
from ml_core.io.layouts.bids import sidecars_of
from ml_core.progress import SILENT, Progress
from ml_core.values import Scan

_FOLDER_DEPTH = 5

Stamp = tuple[int, int, int, int]


@dataclass(frozen=True, eq=False, repr=False)
class Source:
    """A file, a folder or a DICOM series, as it was when the subject was opened.

    Attributes
    ----------
    path : Path
        What was opened.
    files : tuple of Path
        The files that hold its data, without sidecars.
    digests : tuple of str
        The SHA-256 of each.
    content : object
        What a companion's reader made of it. An image is left to `scan`.
    """

    path: Path
    files: tuple[Path, ...]
    digests: tuple[str, ...]
    stamps: tuple[Stamp, ...]
    content: object = None
    _scan: list[Scan] = field(default_factory=list)

    @classmethod
    def of(cls, path: Path, files: Sequence[Path] = (), content: object = None) -> "Source":
        """Take the digest of an input that has just been read."""
        with still_there(path):
            files = tuple(sorted(files or data_files(path)))
            stamps = tuple(map(stamp, files))
            return cls(path, files, tuple(map(file_digest, files)), stamps, content)

    @property
    def sha256(self) -> str:
        """The digest of the one file, or of the files' digests in the order of their names."""
        if len(self.digests) == 1:
            return self.digests[0]
        return hashlib.sha256("".join(self.digests).encode()).hexdigest()

    def check(self) -> None:
        """Raise `MachineError` unless the files still hold what they held."""
        with still_there(self.path):
            is_untouched = tuple(map(stamp, self.files)) == self.stamps
            if not is_untouched and tuple(map(file_digest, self.files)) != self.digests:
                raise changed(self.path)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Check the files before and after reading from them, or from beside them."""
        self.check()
        try:
            yield
        except InputError:
            self.check()
            raise
        self.check()

    def scan(self, progress: Progress = SILENT) -> Scan:
        """Return the image, which is read on first use only."""
        from ml_core.io.images.scan import read_scan

        if not self._scan:
            with self.held():
                scan = read_scan(self.path, progress=progress)
            self._scan.append(scan)
        return self._scan[0]

    def __repr__(self) -> str:
        return f"Source({self.path.name}, {self.sha256[:12]})"


@contextmanager
def still_there(path: Path) -> Iterator[None]:
    """Turn a failure to read what was there a moment ago into a `MachineError`."""
    try:
        with reading(path):
            yield
    except InputError as cause:
        raise MachineError(f"{path.name} was there, and cannot be read now: {cause}") from cause


def changed(path: Path) -> MachineError:
    return MachineError(f"{path.name} has changed since it was opened: open it again.")


def stamp(path: Path) -> Stamp:
    """Return what changes when a file is rewritten or replaced."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def data_files(path: Path) -> list[Path]:
    """Return the files behind `path`, without the sidecars."""
    return [file for file in files_behind(path) if file.suffix.lower() != ".json"]


def files_behind(path: Path) -> list[Path]:
    """Return the files that reading `path` depends on, such as sidecars and a pair's other half."""
    if is_folder(path):
        return list(
            walk_files(path / "stats" if (path / "stats").is_dir() else path, _FOLDER_DEPTH)
        )
    stem, suffix = split_name(path.name)
    if suffix == ".stats":
        return list(walk_files(path.parent, 0))
    twins = []
    if is_image_name(path.name) and suffix not in (".nii", ".mgz", ".mgh", ".mnc"):
        twins = files_matching(path.parent, _stem_in, stem)
    return list(dict.fromkeys(full_path(file) for file in (path, *twins, *sidecars_of(path))))


def _stem_in(name: str) -> str:
    return split_name(name)[0]
