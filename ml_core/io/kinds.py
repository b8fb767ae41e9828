"""What a path holds, decided from its name and its first lines. Light to import."""

import os
from collections.abc import Iterator
from enum import StrEnum
from itertools import islice
from pathlib import Path

from ml_core.findings import InputError
from ml_core.io.access import folder_entries, is_folder, read_first_bytes, reading
from ml_core.io.cohort.headings import is_cohort_heading
from ml_core.io.confounds import names_confounds
from ml_core.io.filenames import (
    ARRAY_SUFFIXES,
    DICOM_SUFFIXES,
    SPREADSHEET_SUFFIXES,
    TEXT_SUFFIXES,
    image_names,
    is_image_name,
    split_name,
    suffix_of,
)
from ml_core.io.layouts.bids import pipeline_folders
from ml_core.io.morphometry.reader import is_morphometry_column
from ml_core.io.morphometry.stats import volume_file_in
from ml_core.io.tables.cells import Rows, column_key, read_rows
from ml_core.io.tables.matrix import is_numeric_row

_TOP_ROWS = 40
DICOM_DEPTH = 5
_FILES_TRIED_A_FOLDER = 8
_MOST_FILES_TRIED = 400
_OTHER_THINGS = {
    ".gii": "a GIFTI surface file, not a volume",
    ".json": "a JSON file: open the scan or the folder that it describes",
    **dict.fromkeys((".zip", ".tar", ".tgz", ".7z", ".rar"), "an archive: unpack it first"),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".tif", ".tiff", ".gif"), "a picture, not a scan"),
    **dict.fromkeys((".pdf", ".doc", ".docx", ".html", ".md"), "a document, not a scan"),
    **dict.fromkeys((".nrrd", ".nhdr", ".mha", ".mhd"), "an ITK image: convert it to NIfTI"),
    **dict.fromkeys((".trk", ".tck"), "a tractogram, not a volume"),
    **dict.fromkeys((".bval", ".bvec"), "a table of diffusion gradients, not a scan"),
    ".npz": "an archive of NumPy arrays: save the series alone, as .npy",
}
_NOT_DICOM = frozenset((*TEXT_SUFFIXES, *ARRAY_SUFFIXES, *SPREADSHEET_SUFFIXES, *_OTHER_THINGS))


class Kind(StrEnum):
    SCAN = "scan"
    SERIES = "series"
    MORPHOMETRY = "morphometry"
    COHORT = "cohort"


def kind_of(path: Path) -> Kind:
    """Which reader a path is for. Raises `InputError`, naming what it is, if it is for none."""
    if is_folder(path):
        with reading(path):
            return _folder_kind(path)
    opening, suffix = read_first_bytes(path), suffix_of(path)
    if suffix == ".par" and not opening.startswith(b"#"):
        raise _motion_file(path)
    if is_image_name(path.name) or is_dicom_file(path):
        return Kind.SCAN
    _refuse_packed_dicom(path, path.name)
    if suffix in ARRAY_SUFFIXES:
        return Kind.SERIES
    if suffix == ".stats":
        return Kind.MORPHOMETRY
    if suffix in TEXT_SUFFIXES + SPREADSHEET_SUFFIXES:
        return _table_kind(read_rows(path, _TOP_ROWS), path)
    what = _OTHER_THINGS.get(suffix, "not a scan, a regional series or a table that can be opened")
    raise InputError(f"{path.name} is {what}.")


def is_dicom(path: Path) -> bool:
    """Return whether a file or a folder is DICOM."""
    if is_folder(path):
        return holds_dicom(path)
    return not is_image_name(path.name) and is_dicom_file(path)


def is_dicom_file(path: Path) -> bool:
    return read_first_bytes(path)[128:] == b"DICM" or path.suffix.lower() in DICOM_SUFFIXES


def may_be_dicom(name: str) -> bool:
    """DICOM files have all kinds of names, so only those of other formats are ruled out."""
    return not is_image_name(name) and split_name(name)[1] not in _NOT_DICOM


def _refuse_packed_dicom(path: Path, name: str) -> None:
    """Unpacking it for the converter would leave the patient's name among temporary files."""
    if split_name(name)[1] in DICOM_SUFFIXES and not name.lower().endswith(DICOM_SUFFIXES):
        raise InputError(
            f"{path.name} holds compressed DICOM ({''.join(Path(name).suffixes[-2:])}): "
            "unpack it first, as with `gunzip -r`."
        )


def holds_dicom(folder: Path, depth: int = DICOM_DEPTH) -> bool:
    for file in islice(_possible_dicom(folder, depth), _MOST_FILES_TRIED):
        try:
            if is_dicom_file(file):
                return True
        except InputError:
            continue  # an empty or closed file says nothing about the others
    return False


def _possible_dicom(folder: Path, depth: int) -> Iterator[Path]:
    entries = folder_entries(folder)
    files = (Path(e) for e in entries if e.is_file() and may_be_dicom(e.name))
    yield from islice(files, _FILES_TRIED_A_FOLDER)
    for entry in entries if depth else ():
        if entry.is_dir() and os.access(entry, os.R_OK):
            yield from _possible_dicom(Path(entry), depth - 1)


def _folder_kind(folder: Path) -> Kind:
    from ml_core.io.images.volume_folder import numbered_runs

    entries = folder_entries(folder)
    if not entries:
        raise InputError(f"{folder} is an empty folder.")
    inner = [Path(entry) for entry in entries if entry.is_dir()]
    patterns = ("sub-*/func/*_bold[._]*", "sub-*/*/func/*_bold[._]*")
    if any(any(root.glob(p)) for root in (folder, *pipeline_folders(folder)) for p in patterns):
        return Kind.COHORT
    if volume_file_in(folder) or any(map(volume_file_in, inner[:_TOP_ROWS])):
        return Kind.MORPHOMETRY
    if (folder / "dataset_description.json").exists() and not any(folder.glob("*_bold.nii*")):
        raise InputError(f"{folder} is a BIDS dataset with no BOLD runs in it.")
    if numbered_runs(folder) or holds_dicom(folder, 0):
        return Kind.SCAN
    has_scans = len(image_names([entry.name for entry in entries])) > 1
    if not has_scans and holds_dicom(folder):
        return Kind.SCAN
    for file in () if has_scans else islice(_possible_dicom(folder, DICOM_DEPTH), _TOP_ROWS):
        _refuse_packed_dicom(folder, file.name)
    return Kind.COHORT


def _table_kind(rows: Rows, path: Path) -> Kind:
    words = [row for row in rows if not is_numeric_row(row)]
    if any(map(is_cohort_heading, words)):
        return Kind.COHORT
    if names_confounds(words):
        raise _motion_file(path)
    if any(is_morphometry_column(cell) for row in words for cell in row):
        return Kind.MORPHOMETRY
    keys = {column_key(cell) for row in words for cell in row}
    if {"onset", "duration"} <= keys:
        raise InputError(f"{path.name} lists the events of a task: open the scan beside it.")
    if "participantid" in keys:
        raise InputError(f"{path.name} lists a study's people: open the folder that it is in.")
    if keys & {"subject", "subjectid", "subid"}:
        raise InputError(
            f"{path.name} lists people, but has no column path and no known brain measure."
        )
    if len(words) < len(rows) and len(rows[-1]) == 6 and len(words) <= 1:
        raise _motion_file(path)
    if len(words) == len(rows):
        raise InputError(
            f"{path.name} is not a regional series, a table of brain measures, "
            "or a cohort table (which needs the columns subject and path)."
        )
    return Kind.SERIES


def _motion_file(path: Path) -> InputError:
    return InputError(
        f"{path.name} holds head motion or confounds: open the scan, and give this file with it."
    )
