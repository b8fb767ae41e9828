"""The few tags that sort DICOM files into people and series, and what they say of the patient."""

import io
import os
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from pydicom import Dataset, config
from pydicom.filereader import data_element_generator, read_file_meta_info
from pydicom.multival import MultiValue
from pydicom.tag import Tag
from pydicom.uid import ExplicitVRBigEndian, ImplicitVRLittleEndian

from ml_core.io.filenames import DICOM_SUFFIXES
from ml_core.values import Identity

# What another object needs in order to be filed under the same patient and study.
_STUDY = (
    "PatientName", "PatientID", "IssuerOfPatientID", "PatientBirthDate", "PatientSex",
    "StudyInstanceUID", "StudyDate", "StudyTime", "StudyID", "AccessionNumber",
    "ReferringPhysicianName", "StudyDescription",
)  # fmt: skip
_DESCRIBING = (
    "Modality", "SeriesDescription", "ProtocolName", "SequenceName", "PulseSequenceName",
    "ComplexImageComponent", "ArterialSpinLabelingContrast", "AcquisitionContrast",
)  # fmt: skip
_SORTING = ("SeriesInstanceUID", "SeriesNumber", "PatientName", "PatientID", "PatientBirthDate")
_COUNTING = ("InstanceNumber", "AcquisitionNumber", "TemporalPositionIdentifier")
_OTHERS = (
    "ImageType", "EchoTime", "DiffusionBValue", "PatientAge", "SeriesDate",
    "NumberOfTemporalPositions", "MRAcquisitionType", "ContrastBolusAgent", "Rows",
)  # fmt: skip
_TAGS = {name: int(Tag(name)) for name in (*_STUDY, *_DESCRIBING, *_SORTING, *_COUNTING, *_OTHERS)}
_WANTED: list[int] = list(_TAGS.values())
_ROWS = _TAGS["Rows"]  # the last of them, and only images have it
_TRANSFER_SYNTAX = Tag("TransferSyntaxUID")
_USUAL_HEADER_BYTES = 2**15
_PIXELS = int(Tag("PixelData"))
_UNDEFINED_LENGTH = 0xFFFFFFFF
_PARTS = {b"P": "_ph", b"PHASE": "_ph", b"R": "_real", b"I": "_imaginary", b"B0": "_fieldmaphz"}

_StopWhen = Callable[[int, str | None, int], bool]


@dataclass(frozen=True, slots=True)
class DicomFile:
    path: Path
    size: int
    instance: int | None
    acquisition: int | None
    time_point: int | None
    b_value: float


def _elements(stream: BinaryIO, stop_when: _StopWhen | None = None) -> Iterator[Any]:
    """The wanted tags, undecoded. `dcmread` takes three times as long, to build what we drop."""
    if stream.read(132)[128:] != b"DICM":
        stream.seek(0)  # old files have no preamble
    meta = data_element_generator(stream, False, True, lambda tag, *_: tag >> 16 != 2)
    stated = {element.tag: element.value for element in meta}.get(_TRANSFER_SYNTAX) or b""
    syntax = stated.rstrip(b"\0 ").decode()
    is_implicit, is_little = syntax == ImplicitVRLittleEndian, syntax != ExplicitVRBigEndian
    return data_element_generator(stream, is_implicit, is_little, stop_when, specific_tags=_WANTED)


@dataclass(frozen=True, repr=False)
class Header:
    """One image's header. Tags are decoded only when asked for."""

    elements: dict[int, Any]

    @classmethod
    def read(cls, path: Path) -> "Header | None":
        """None for a file that is not a DICOM image, or is damaged before its size is given."""
        try:
            with path.open("rb") as file:
                opening = file.read(_USUAL_HEADER_BYTES)
                if opening[128:132] != b"DICM" and path.suffix.lower() not in DICOM_SUFFIXES:
                    return None
                file.seek(0)
                # Skipping from tag to tag is quicker in memory than in a file.
                return cls._parse(io.BytesIO(opening)) or cls._parse(file)
        except OSError:
            return None

    @classmethod
    def _parse(cls, stream: BinaryIO) -> "Header | None":
        elements = {}
        with suppress(Exception):  # pydicom fails in many ways on a file that is not DICOM
            for element in _elements(stream):
                elements[tag := int(element.tag)] = element
                if tag == _ROWS:
                    return cls(elements)
        return None

    @cached_property
    def dataset(self) -> Dataset:
        return Dataset({element.tag: element for element in self.elements.values()})

    @property
    def series_key(self) -> tuple[bytes, ...]:
        return tuple(map(self._bytes, _SORTING))

    @property
    def echo_ms(self) -> float:
        return round(self._number("EchoTime") or 0.0, 2)

    @property
    def part(self) -> str:
        """Empty for magnitude, and otherwise the ending that dcm2niix gives such images."""
        kinds = self._bytes("ImageType").split(b"\\")
        return next((_PARTS[kind] for kind in kinds if kind in _PARTS), "")

    @property
    def planned_volumes(self) -> int:
        return int(self._number("NumberOfTemporalPositions") or 0)

    def file(self, path: Path, size: int) -> DicomFile:
        counts = (None if (n := self._number(name)) is None else int(n) for name in _COUNTING)
        instance, acquisition, time_point = counts
        stored = self._stored("DiffusionBValue")
        order = "<d" if self.elements[_ROWS].is_little_endian else ">d"
        b_value = struct.unpack(order, stored)[0] if len(stored) == 8 else 0.0
        return DicomFile(path, size, instance, acquisition, time_point, b_value)

    def text(self, name: str) -> str:
        """As DICOM writes it, with backslashes between values."""
        # pydicom's complaint about a value quotes it, and would put a name in the log.
        with config.disable_value_validation(), suppress(ValueError, NotImplementedError):
            value = self.dataset.get(name)
            values = value if isinstance(value, MultiValue) else [value]
            return "\\".join(str(each) for each in values if each is not None).strip()
        return ""

    @property
    def identity(self) -> Identity:
        name, id, born = map(self.text, ("PatientName", "PatientID", "PatientBirthDate"))
        return Identity.from_dicom(
            name, id, born, self.text("SeriesDate") or self.text("StudyDate")
        )

    @property
    def study(self) -> dict[str, str]:
        return {name: self.text(name) for name in _STUDY}

    @property
    def description(self) -> dict[str, Any]:
        """What kind of scan this is, under the keys of a BIDS sidecar."""
        described = {name: text for name in _DESCRIBING if (text := self.text(name))}
        return {**described, "ImageType": self.text("ImageType").split("\\")}

    def _stored(self, name: str) -> bytes:
        value = getattr(self.elements.get(_TAGS[name]), "value", None)
        return value if isinstance(value, bytes) else b""

    def _bytes(self, name: str) -> bytes:
        return self._stored(name).strip(b" \0")

    def _number(self, name: str) -> float | None:
        try:
            number = float(self._bytes(name))
        except ValueError:
            return None
        return number if abs(number) < 2**53 else None


def is_damaged_image(path: Path) -> bool:
    """Of a file with no `Header`: whether it was a DICOM image, not a report or a disc's index."""
    if not os.access(path, os.R_OK):
        return path.suffix.lower() in DICOM_SUFFIXES
    with path.open("rb") as file:
        if file.read(132)[128:] != b"DICM":
            return path.suffix.lower() in DICOM_SUFFIXES
    try:
        return "Image" in read_file_meta_info(path).MediaStorageSOPClassUID.name
    except Exception:  # as in `Header._parse`
        return True


def is_cut_short(file: DicomFile) -> bool:
    """Whether a file ends before its pixels do. Compressed ones do not state their length."""
    lengths = []

    def is_pixels(tag: int, vr: str | None, length: int) -> bool:
        if int(tag) == _PIXELS:
            lengths.append(length)
        return bool(lengths)

    try:
        with file.path.open("rb") as stream:
            list(_elements(stream, is_pixels))
            start = stream.tell()
    except Exception:  # as in `Header._parse`
        return True
    return not lengths or (lengths[0] != _UNDEFINED_LENGTH and start + lengths[0] > file.size)


def identifiers(header: Header) -> Iterator[str]:
    """The words that no message may quote."""
    for name in ("PatientName", "PatientID", "PatientBirthDate"):
        yield from (word for word in re.split(r"[\^=\s]+", header.text(name)) if len(word) > 2)
