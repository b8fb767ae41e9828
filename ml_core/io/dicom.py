"""DICOM, converted by dcm2niix in a private folder that is removed straight afterwards."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ml_core.io.access import opening_bytes
from ml_core.io.source import Source
from ml_core.progress import Progress


def is_dicom_file(path: Path) -> bool:
    return opening_bytes(path)[128:] == b"DICM" or path.suffix.lower() in (".dcm", ".ima")
