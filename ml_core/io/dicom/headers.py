"""The few tags that sort DICOM files into people and series, and what they say of the patient."""

import os
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pydicom import Dataset, config
from pydicom.filereader import read_file_meta_info
from pydicom.multival import MultiValue
from pydicom.tag import Tag

from ml_core.io.dicom.layouts import Layout, Layouts, elements_in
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
    "MRAcquisitionType", "ScanningSequence", "SequenceVariant", "AngioFlag", "ContrastBolusAgent",
)  # fmt: skip
_MILLISECONDS = ("RepetitionTime", "EchoTime", "InversionTime")
_NUMBERS = ("FlipAngle", "SliceThickness", "ContrastBolusVolume")
_PERSON = ("PatientName", "PatientID", "PatientBirthDate")
_SERIES = ("SeriesInstanceUID", "SeriesNumber", *_PERSON)
_PROTOCOL = ("StudyInstanceUID", "SeriesNumber", "SeriesDescription", "ProtocolName", *_PERSON)
_COUNTING = ("InstanceNumber", "AcquisitionNumber", "TemporalPositionIdentifier")
_OTHERS = (
    "SpecificCharacterSet", "ImageType", "DiffusionBValue", "PatientAge", "SeriesDate",
    "AcquisitionTime", "NumberOfTemporalPositions", "ContrastBolusAgentSequence",
    "ImagePositionPatient", "ImagesInAcquisition", "NumberOfFrames", "SOPClassUID",
    "SOPInstanceUID",
)  # fmt: skip
_TAGS = {
    name: int(Tag(name))
    for group in (_STUDY, _DESCRIBING, _MILLISECONDS, _NUMBERS, _SERIES, _COUNTING, _OTHERS)
    for name in group
}
_WANTED = frozenset(_TAGS.values())
_SORTING = tuple(_TAGS[name] for name in (*_SERIES, "EchoTime", "ImageType"))
_OF_ONE_FILE = tuple(
    _TAGS[name]
    for name in (
        *_COUNTING, "DiffusionBValue", "ImagePositionPatient", "AcquisitionTime", "StudyDate",
        "StudyTime", "SeriesInstanceUID", "SOPClassUID", "SOPInstanceUID",
    )
)  # fmt: skip
_PIXELS = int(Tag("PixelData"))
_UNDEFINED_LENGTH = 0xFFFFFFFF
_PARTS = {b"P": "_ph", b"PHASE": "_ph", b"R": "_real", b"I": "_imaginary", b"B0": "_fieldmaphz"}


class DicomFile(NamedTuple):
    """What differs between the files of a series. Values that are only compared stay bytes."""

    location: str  # a Path for each of thousands of files would cost as much as its header
    size: int
    instance: int | None
    acquisition: int | None
    time_point: int | None
    b_value: float
    position: bytes
    acquisition_time: bytes
    study_time: tuple[bytes, bytes]  # the date, and the time of day
    series_uid: bytes
    sop: tuple[str, str]  # the UIDs of its class and of itself

    @property
    def path(self) -> Path:
        return Path(self.location)


@dataclass(frozen=True, repr=False)
class Header:
    """One image's header. Tags are decoded only when asked for."""

    content: bytes
    layout: Layout

    @classmethod
    def read(cls, path: str | Path, layouts: Layouts, size: int = 0) -> "Header | None":
        """Return None for a file that is not a DICOM image, or is damaged before its rows."""
        found = layouts.read(path, size)
        return cls(*found) if found else None

    @cached_property
    def dataset(self) -> Dataset:
        return self.layout.dataset(self.content)

    @property
    def sorting_key(self) -> tuple[bytes, ...]:
        """Files with the same key are of one series, echo and part."""
        return self.layout.values(self.content, _SORTING)

    @property
    def series_key(self) -> tuple[bytes, ...]:
        return tuple(map(self._bytes, _SERIES))

    @property
    def protocol_key(self) -> tuple[bytes, ...]:
        """What the files of a series still share when an export has given them several UIDs."""
        return tuple(map(self._bytes, _PROTOCOL))

    @property
    def echo_ms(self) -> float:
        return round(self.number("EchoTime") or 0.0, 2)

    @property
    def part(self) -> str:
        """Empty for magnitude, and otherwise the ending that dcm2niix gives such images."""
        kinds = self._bytes("ImageType").split(b"\\")
        return next((_PARTS[kind] for kind in kinds if kind in _PARTS), "")

    @property
    def is_mosaic(self) -> bool:
        return b"MOSAIC" in self._bytes("ImageType")

    @property
    def frames(self) -> int:
        return max(1, int(self.number("NumberOfFrames") or 1))

    def file(self, location: str, size: int) -> DicomFile:
        instance, acquisition, time_point, b, position, time, study_date, study_time, *uids = (
            self.layout.values(self.content, _OF_ONE_FILE)
        )
        order = "<d" if self.layout.is_little_endian else ">d"
        return DicomFile(
            location,
            size,
            _count(instance),
            _count(acquisition),
            _count(time_point),
            struct.unpack(order, b)[0] if len(b) == 8 else 0.0,
            position,
            time,
            (study_date, study_time),
            uids[0],
            (_uid(uids[1]), _uid(uids[2])),
        )

    def text(self, name: str) -> str:
        return text_of(self.dataset, name)

    def number(self, name: str) -> float | None:
        return _number(self._bytes(name))

    @cached_property
    def identity(self) -> Identity:
        name, id, born = map(self.text, _PERSON)
        return Identity.from_dicom(
            name, id, born, self.text("SeriesDate") or self.text("StudyDate")
        )

    @property
    def study(self) -> dict[str, str]:
        return {name: self.text(name) for name in _STUDY}

    @cached_property
    def description(self) -> dict[str, Any]:
        """What kind of scan this is, with the keys and units of a BIDS sidecar."""
        described: dict[str, Any] = {n: text for n in _DESCRIBING if (text := self.text(n))}
        described |= {n: value / 1000 for n in _MILLISECONDS if (value := self.number(n))}
        described |= {n: value for n in _NUMBERS if (value := self.number(n))}
        if agent := self._coded_contrast_agent():
            described["ContrastBolusIngredient"] = agent
        return {**described, "ImageType": self.text("ImageType").split("\\")}

    def _coded_contrast_agent(self) -> str:
        with suppress(Exception):  # a sequence is parsed only now, and may be damaged
            for item in self.dataset.get("ContrastBolusAgentSequence") or ():
                if agent := text_of(item, "CodeMeaning") or text_of(item, "CodeValue"):
                    return agent
        return ""

    def _bytes(self, name: str) -> bytes:
        return self.layout.values(self.content, (_TAGS[name],))[0].strip(b" \0")


def new_layouts() -> Layouts:
    return Layouts(_WANTED)


def text_of(dataset: Dataset, name: str) -> str:
    """Return a value as DICOM writes it, with backslashes between its parts."""
    # pydicom's complaint about a value quotes it, and would put a name in the log.
    with config.disable_value_validation(), suppress(ValueError, NotImplementedError):
        value = dataset.get(name)
        values = value if isinstance(value, MultiValue) else [value]
        return "\\".join(str(each) for each in values if each is not None).strip()
    return ""


def _number(stored: bytes) -> float | None:
    try:
        number = float(stored.rstrip(b"\0"))
    except ValueError:
        return None
    return number if abs(number) < 2**53 else None


def _uid(stored: bytes) -> str:
    return stored.strip(b" \0").decode("ascii", "replace")


def _count(stored: bytes) -> int | None:
    return None if not stored or (number := _number(stored)) is None else int(number)


def is_damaged_image(path: Path) -> bool:
    """True if a file with no `Header` was a DICOM image, and not a report or a disc's index."""
    if not os.access(path, os.R_OK):
        return path.suffix.lower() in DICOM_SUFFIXES
    with path.open("rb") as file:
        if file.read(132)[128:] != b"DICM":
            return path.suffix.lower() in DICOM_SUFFIXES
    try:
        return "Image" in read_file_meta_info(path).MediaStorageSOPClassUID.name
    except Exception:  # pydicom fails in many ways on a damaged file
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
            list(elements_in(stream, is_pixels))
            start = stream.tell()
    except Exception:  # pydicom fails in many ways on a damaged file
        return True
    return not lengths or (lengths[0] != _UNDEFINED_LENGTH and start + lengths[0] > file.size)


def identifiers(header: Header) -> Iterator[str]:
    """Yield the words that no message may quote."""
    for name in _PERSON:
        yield from (word for word in re.split(r"[\^=\s]+", header.text(name)) if len(word) > 2)
