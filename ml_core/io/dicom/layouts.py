"""Reads DICOM headers quickly, by parsing only one of the files that are laid out alike.

The files of a series mostly have the same tags at the same offsets, and differ only in values.
A file is read through a known layout only if every byte that steers a parser is the same.
"""

import io
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path
from typing import Any, BinaryIO

from pydicom import Dataset
from pydicom.dataelem import RawDataElement
from pydicom.filereader import data_element_generator
from pydicom.tag import Tag
from pydicom.uid import ExplicitVRBigEndian, ImplicitVRLittleEndian

from ml_core.io.filenames import DICOM_SUFFIXES

_ROWS = int(Tag("Rows"))  # the last tag that is read, and only images have it
_TRANSFER_SYNTAX = int(Tag("TransferSyntaxUID"))
_PREAMBLE_BYTES = 128
_USUAL_HEADER_BYTES = 2**15
_MOST_LAYOUTS_A_SIZE = 8
_UNDEFINED_LENGTH = 0xFFFFFFFF


def elements_in(
    stream: BinaryIO, stop_when: Callable[[int, str | None, int], bool] | None = None
) -> Iterator[Any]:
    """Yield a file's elements undecoded, starting with its meta information."""
    if stream.read(_PREAMBLE_BYTES + 4)[_PREAMBLE_BYTES:] != b"DICM":
        stream.seek(0)  # old files have no preamble
    syntax = ""
    for element in data_element_generator(stream, False, True, lambda tag, *_: tag >> 16 != 2):
        if element.tag == _TRANSFER_SYNTAX:
            syntax = (element.value or b"").rstrip(b"\0 ").decode()
        yield element
    is_implicit, is_little = syntax == ImplicitVRLittleEndian, syntax != ExplicitVRBigEndian
    yield from data_element_generator(stream, is_implicit, is_little, stop_when)


@dataclass(frozen=True, repr=False)
class Layout:
    """Where the values lie in a header, up to the image's number of rows."""

    length: int
    is_little_endian: bool
    elements: dict[int, Any]  # the wanted ones, with the values of the file that was parsed
    spans: dict[int, slice]
    mask: int  # selects tags, lengths, the transfer syntax, and sequences of undefined length
    framing: int  # what the mask selects in the file that was parsed
    _getters: dict[tuple[int, ...], Any] = field(default_factory=dict)

    @classmethod
    def parse(cls, stream: BinaryIO, wanted: Collection[int]) -> "tuple[bytes, Layout] | None":
        """Return a header's bytes and layout, or None if the file is not a DICOM image."""
        elements, spans = {}, {}
        with suppress(Exception):  # pydicom fails in many ways on a file that is not DICOM
            for element in elements_in(stream):
                if (tag := int(element.tag)) in wanted:
                    elements[tag] = element
                if isinstance(element, RawDataElement) and element.length != _UNDEFINED_LENGTH:
                    spans[tag] = slice(element.value_tell, element.value_tell + element.length)
                if tag == _ROWS:
                    length = stream.tell()
                    stream.seek(0)
                    content, mask = stream.read(length), _mask(length, spans)
                    framing = int.from_bytes(content, "little") & mask
                    is_little = element.is_little_endian
                    return content, cls(length, is_little, elements, spans, mask, framing)
        return None

    def fits(self, content: bytes) -> bool:
        start = content[: self.length]
        found = int.from_bytes(start, "little") & self.mask
        return len(start) == self.length and found == self.framing

    def values(self, content: bytes, tags: tuple[int, ...]) -> tuple[bytes, ...]:
        """Return the stored bytes of these tags, which are empty for a tag that is absent."""
        if (getter := self._getters.get(tags)) is None:
            nothing = slice(0)  # also makes `itemgetter` give a tuple for a single tag
            getter = itemgetter(*(self.spans.get(tag, nothing) for tag in tags), nothing)
            self._getters[tags] = getter
        found: tuple[bytes, ...] = getter(content)
        return found[:-1]

    def dataset(self, content: bytes) -> Dataset:
        own = (
            element._replace(value=content[self.spans[tag]]) if tag in self.spans else element
            for tag, element in self.elements.items()
        )
        return Dataset({element.tag: element for element in own})


def _mask(length: int, spans: dict[int, slice]) -> int:
    mask = bytearray(b"\xff" * length)
    for tag, span in spans.items():
        if tag != _TRANSFER_SYNTAX:
            mask[span] = bytes(len(mask[span]))
    return int.from_bytes(mask, "little")


class Layouts:
    """The layouts met so far, by the size of their files."""

    def __init__(self, wanted: Collection[int]) -> None:
        self._wanted = wanted
        self._by_size: dict[int, list[Layout]] = defaultdict(list)
        self._recent: list[Layout] = []

    def read(self, path: str | Path, size: int = 0) -> tuple[bytes, Layout] | None:
        """Return the start of a file and its layout, or None if it is not a DICOM image."""
        try:
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path is slow to make)
                start = file.read(_USUAL_HEADER_BYTES)
            is_signed = start.startswith(b"DICM", _PREAMBLE_BYTES)
            if not is_signed and not str(path).lower().endswith(DICOM_SUFFIXES):
                return None
            # The sizes of compressed files say nothing, so the latest layouts are tried too.
            for known in (self._by_size[size], self._recent):
                for layout in known:
                    if layout.fits(start):
                        return start, layout
            found = Layout.parse(io.BytesIO(start), self._wanted)
            if found is None:
                with Path(path).open("rb") as whole:
                    return Layout.parse(whole, self._wanted)
        except OSError:
            return None
        for known in (self._by_size[size], self._recent):
            known[:] = [found[1], *known[: _MOST_LAYOUTS_A_SIZE - 1]]
        return found
