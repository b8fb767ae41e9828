"""Takes in the objects of one study, by C-GET or on a port that is open during a C-MOVE."""

import hashlib
import re
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from pydicom import uid
from pydicom.filereader import read_dataset
from pydicom.tag import Tag
from pynetdicom import build_context, evt, register_uid
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.events import Event
from pynetdicom.presentation import PresentationContext
from pynetdicom.service_class import ServiceClass, StorageServiceClass
from pynetdicom.sop_class import uid_to_service_class

from ml_core.findings import InputError, MachineError
from ml_core.io.dicom.headers import text_of
from ml_core.pacs.connection import VERIFICATION, Connection, new_entity, tls_context
from ml_core.progress import Cancelled, Progress

_UNCOMPRESSED = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)
# Those that dcm2niix reads. A PACS that has the choice takes the first, so lossy ones come last.
_LOSSLESS = (
    uid.JPEGLosslessSV1, uid.JPEGLossless, uid.JPEGLSLossless, uid.JPEG2000Lossless,
    uid.RLELossless,
)  # fmt: skip
_LAST = (uid.ExplicitVRBigEndian, uid.JPEG2000, uid.JPEGBaseline8Bit)
_IMAGES = (
    uid.MRImageStorage, uid.EnhancedMRImageStorage, uid.LegacyConvertedEnhancedMRImageStorage,
    uid.SecondaryCaptureImageStorage,
)  # fmt: skip
_OTHER_OBJECTS = (
    uid.EncapsulatedPDFStorage, uid.MRSpectroscopyStorage, uid.EnhancedMRColorImageStorage,
    uid.RawDataStorage, uid.GrayscaleSoftcopyPresentationStateStorage, uid.BasicTextSRStorage,
    uid.EnhancedSRStorage, uid.ComprehensiveSRStorage, uid.KeyObjectSelectionDocumentStorage,
    uid.SpatialRegistrationStorage, uid.SegmentationStorage, uid.CTImageStorage,
    uid.PositronEmissionTomographyImageStorage, uid.MultiFrameTrueColorSecondaryCaptureImageStorage,
    "1.3.12.2.1107.5.9.1",  # Siemens' non-image data
    *(f"1.3.46.670589.11.0.0.12.{n}" for n in (1, 2, 4)),  # Philips' spectra and exam cards
)  # fmt: skip
_MOST_CONTEXTS = 120  # of the 128 that an association may have
_UID = re.compile(r"[0-9.]{1,64}")
_STUDY_UID, _SERIES_UID = Tag("StudyInstanceUID"), Tag("SeriesInstanceUID")
_STORED, _NOT_AUTHORISED, _OUT_OF_RESOURCES = 0x0000, 0x0124, 0xA700


def storage_contexts(listed: Sequence[str], *, compressed_first: bool) -> list[PresentationContext]:
    """Return what we offer to store, including the SOP classes that the PACS lists for a study.

    An image has a context for each transfer syntax, so that it can come as it is stored.
    """
    others = dict.fromkeys((*_OTHER_OBJECTS, *filter(_UID.fullmatch, listed)))
    first = (*_LOSSLESS, *_UNCOMPRESSED) if compressed_first else (*_UNCOMPRESSED, *_LOSSLESS)
    contexts = [build_context(kind, syntax) for kind in _IMAGES for syntax in (*first, *_LAST)]
    for kind in others:
        if uid_to_service_class(kind) is ServiceClass:
            register_uid(kind, f"Private_{kind.replace('.', '_')}", StorageServiceClass)
        if kind not in _IMAGES and uid_to_service_class(kind) is StorageServiceClass:
            contexts.append(build_context(kind, list(_UNCOMPRESSED)))
    return contexts[:_MOST_CONTEXTS]


def name_for(text: str) -> str:
    """Return a file name for a UID. No text from the PACS is ever part of a path."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:20]


class Receiver:
    """Writes the objects of one study into a folder, and turns all others away."""

    def __init__(self, folder: Path, study_uid: str, progress: Progress) -> None:
        self._folder, self._study_uid, self._progress = folder, study_uid, progress
        self._lock = threading.Lock()  # a PACS may move over several associations at once
        self.wanted: Collection[str] | None = None  # series, unless all are
        self.expected = 0
        self.stored: dict[str, set[str]] = {}  # the instances of each series
        self.arrivals = 0
        self.foreign = 0
        self.stranger = ""  # an address other than the PACS's that tried to connect
        self.fault: MachineError | None = None

    @property
    def count(self) -> int:
        return sum(map(len, self.stored.values()))

    def store(self, event: Event) -> int:
        study, series = _uids(event)
        instance = str(cast(C_STORE, event.request).AffectedSOPInstanceUID)
        with self._lock:
            if study != self._study_uid or (self.wanted is not None and series not in self.wanted):
                self.foreign += 1
                return _NOT_AUTHORISED
            try:
                folder = self._folder / name_for(series)
                folder.mkdir(exist_ok=True)
                (folder / f"{name_for(instance)}.dcm").write_bytes(event.encoded_dataset())
            except OSError as cause:
                self.fault = MachineError(f"The study could not be written: {cause.strerror}.")
                event.assoc.abort()
                return _OUT_OF_RESOURCES
            self.stored.setdefault(series, set()).add(instance)
            self.arrivals += 1
            with suppress(Cancelled):  # the connection's watch acts on it
                self._progress(
                    self.count / max(self.expected, self.count + 1), "Fetching the study"
                )
        return _STORED


def _uids(event: Event) -> tuple[str, str]:
    stream, syntax = cast(C_STORE, event.request).DataSet, event.context.transfer_syntax
    if stream is None:
        return "", ""
    stream.seek(0)
    start = read_dataset(
        stream,
        syntax.is_implicit_VR,
        syntax.is_little_endian,
        stop_when=lambda tag, *_: int(tag) > int(_SERIES_UID),
        specific_tags=[_STUDY_UID, _SERIES_UID],
    )
    return text_of(start, "StudyInstanceUID"), text_of(start, "SeriesInstanceUID")


@contextmanager
def listening(
    connection: Connection, receiver: Receiver, contexts: Sequence[PresentationContext]
) -> Iterator[None]:
    """Listen for the PACS alone, and only on the address through which we reach it."""
    server, association = connection.server, connection.association
    if server.tls and not server.certificate:
        raise InputError("This PACS can only send by C-MOVE, which over TLS needs our certificate.")

    def turn_strangers_away(event: Event) -> None:
        if (address := event.assoc.requestor.address) != association.acceptor.address:
            receiver.stranger = address
            event.assoc.acse.send_reject(1, 1, 1)
            event.assoc.kill()

    entity = new_entity(server)
    entity.require_called_aet = True
    for context in (build_context(VERIFICATION), *contexts):
        entity.add_supported_context(str(context.abstract_syntax), context.transfer_syntax)
    handlers: list[Any] = [
        (evt.EVT_REQUESTED, turn_strangers_away),
        (evt.EVT_C_STORE, receiver.store),
    ]
    try:
        entity.start_server(
            (association.requestor.address, server.own_port),
            block=False,
            ssl_context=tls_context(server, listening=True) if server.tls else None,
            evt_handlers=[*connection.handlers, *handlers],
        )
    except OSError as cause:
        raise MachineError(
            f"Port {server.own_port} cannot be opened to receive the study: {cause.strerror}."
        ) from cause
    try:
        yield
    except BaseException:
        connection.cut()
        raise
    finally:
        entity.shutdown()
