"""Stores DICOM objects, such as a report, in a PACS."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

import pydicom
from pydicom import Dataset
from pydicom.dataelem import RawDataElement
from pydicom.uid import UID, ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import build_context
from pynetdicom.status import code_to_category

from ml_core.findings import InputError
from ml_core.io.access import read_first_bytes, reading
from ml_core.pacs.connection import Connection, connected
from ml_core.pacs.server import PacsError, Server
from ml_core.progress import SILENT, Progress

_UNCOMPRESSED = [ExplicitVRLittleEndian, ImplicitVRLittleEndian]
_ALREADY_STORED = 0x0111
_UNDEFINED_LENGTH = 0xFFFFFFFF


def send(server: Server, files: Sequence[Path | bytes], progress: Progress = SILENT) -> None:
    """Store files, or their contents. Returns only if the PACS has confirmed each of them.

    Nothing is sent unless all of them are whole DICOM objects.
    """
    kinds = dict.fromkeys(_kind(_read(file)) for file in files)
    contexts = [
        build_context(kind, [*_UNCOMPRESSED] if syntax in _UNCOMPRESSED else syntax)
        for kind, syntax in kinds
    ]
    with connected(server, contexts, progress) as connection:
        for stored, file in enumerate(progress.each(files, "Sending to the PACS")):
            try:
                _store(connection, file)
            except PacsError as cause:
                if len(files) == 1:
                    raise
                done = f"{stored} of {len(files)} files were stored"
                raise PacsError(f"{str(cause)[:-1]}; {done}.") from cause


def _store(connection: Connection, file: Path | bytes) -> None:
    dataset = _read(file)
    try:
        response = connection.association.send_c_store(dataset)
    except ValueError as cause:
        kind, syntax = _kind(dataset)
        raise connection.error(f"does not take {kind.name} in {syntax.name}") from cause
    status = connection.status_of(response)
    if status != _ALREADY_STORED and code_to_category(status) not in ("Success", "Warning"):
        raise connection.refusal(f"store {_name(file)}", response)


def _read(file: Path | bytes) -> Dataset:
    if isinstance(file, Path):
        read_first_bytes(file)
        with reading(file):
            content = file.read_bytes()
    else:
        content = file
    try:
        dataset = pydicom.dcmread(BytesIO(content))
        is_object = all(_kind(dataset)) and dataset.SOPInstanceUID
        last = dataset.get_item(max(dataset.keys()))
    except Exception as cause:  # pydicom fails in many ways on a file that is not DICOM
        raise InputError(f"{_name(file)} is not a DICOM object, so nothing was sent.") from cause
    is_cut = isinstance(last, RawDataElement) and (
        len(last.value or b"") < last.length < _UNDEFINED_LENGTH
    )
    if is_cut or not is_object:
        raise InputError(f"{_name(file)} is cut short or damaged, so nothing was sent.")
    return dataset


def _kind(dataset: Dataset) -> tuple[UID, UID]:
    return dataset.SOPClassUID, dataset.file_meta.TransferSyntaxUID


def _name(file: Path | bytes) -> str:
    return file.name if isinstance(file, Path) else "the report"
