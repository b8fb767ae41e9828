"""The few tags that sort DICOM files into people and series, and what they say of the patient."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydicom import Dataset, config
from pydicom.filereader import read_partial
from pydicom.multival import MultiValue
from pydicom.tag import Tag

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
_TAGS = {name: Tag(name) for name in (*_STUDY, *_DESCRIBING, *_SORTING, *_COUNTING, *_OTHERS)}
_WANTED: list[int] = list(_TAGS.values())
_LAST = int(max(_WANTED))
_PIXELS = int(Tag("PixelData"))
_UNDEFINED_LENGTH = 0xFFFFFFFF
_PARTS = {b"P": "_ph", b"PHASE": "_ph", b"R": "_real", b"I": "_imaginary", b"B0": "_fieldmaphz"}


@dataclass(frozen=True, slots=True)
class DicomFile:
    path: Path
    size: int
    instance: int | None
    acquisition: int | None
    time_point: int | None
    b_value: float


@dataclass(frozen=True, repr=False)
class Header:
    """One image's header. Tags are decoded only when asked for, which is most of their cost."""

    dataset: Dataset

    @classmethod
    def read(cls, path: Path) -> "Header | None":
        """None for a file that is not a DICOM image, or is damaged before its size is given."""
        try:
            with path.open("rb") as file:
                dataset = read_partial(
                    file,
                    lambda tag, *_: int(tag) > _LAST,
                    force=path.suffix.lower() in DICOM_SUFFIXES,  # old files have no signature
                    specific_tags=_WANTED,
                )
        except MemoryError:
            raise
        except Exception:  # pydicom fails in many ways on a file that is not DICOM
            return None
        return cls(dataset) if _TAGS["Rows"] in dataset else None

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
        order = "<d" if self.dataset.original_encoding[1] else ">d"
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
        element = self.dataset.get_item(_TAGS[name], keep_deferred=True)
        value = None if element is None else element.value
        return value if isinstance(value, bytes) else self.text(name).encode() if value else b""

    def _bytes(self, name: str) -> bytes:
        return self._stored(name).strip(b" \0")

    def _number(self, name: str) -> float | None:
        try:
            number = float(self._bytes(name))
        except ValueError:
            return None
        return number if abs(number) < 2**53 else None


def is_cut_short(file: DicomFile) -> bool:
    """Whether a file ends before its pixels do. Compressed ones do not state their length."""
    lengths = []

    def is_pixels(tag: int, vr: str | None, length: int) -> bool:
        if int(tag) == _PIXELS:
            lengths.append(length)
        return bool(lengths)

    try:
        with file.path.open("rb") as stream:
            found = read_partial(stream, is_pixels, force=True, specific_tags=_WANTED[:1])
            start = stream.tell()
    except Exception:  # as in `Header.read`
        return True
    if "Deflated" in getattr(found.file_meta.get("TransferSyntaxUID"), "name", ""):
        return False
    return not lengths or (lengths[0] != _UNDEFINED_LENGTH and start + lengths[0] > file.size)


def identifiers(header: Header) -> Iterator[str]:
    """The words that no message may quote."""
    for name in ("PatientName", "PatientID", "PatientBirthDate"):
        yield from (word for word in re.split(r"[\^=\s]+", header.text(name)) if len(word) > 2)
