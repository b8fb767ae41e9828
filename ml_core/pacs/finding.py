"""Searches a PACS with C-FIND."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from pydicom import Dataset, config
from pynetdicom import build_context

from ml_core.io.images.modality import modality_of
from ml_core.pacs.connection import Connection, connected, plain_text
from ml_core.pacs.server import Server
from ml_core.pacs.terms import date_key, is_pattern, name_keys, name_matches
from ml_core.progress import SILENT, Progress
from ml_core.values import Identity, Modality

STUDY_ROOT_FIND = "1.2.840.10008.5.1.4.1.2.2.1"
PENDING = (0xFF00, 0xFF01)
_STUDY_KEYS = (
    "StudyInstanceUID", "PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate",
    "StudyDescription", "AccessionNumber", "ModalitiesInStudy", "SOPClassesInStudy",
    "NumberOfStudyRelatedInstances",
)  # fmt: skip
_SERIES_KEYS = (
    "SeriesInstanceUID", "SeriesDescription", "Modality", "NumberOfSeriesRelatedInstances",
)  # fmt: skip
_ECHO_PLANAR = re.compile(r"t2[\W_]*st|t2\*|epi|ep2d", re.IGNORECASE)


@dataclass(frozen=True, repr=False)
class RemoteStudy:
    """A study as the PACS lists it."""

    uid: str
    name: str  # as DICOM writes it
    identity: Identity
    sex: str
    description: str
    accession: str
    modalities: tuple[str, ...]
    sop_classes: tuple[str, ...]
    count: int | None  # of its images and other objects, if the PACS says


@dataclass(frozen=True)
class RemoteSeries:
    """A series as the PACS lists it."""

    uid: str
    description: str
    modality: str
    count: int | None

    @property
    def may_be_usable(self) -> bool:
        """False only if it is clearly no run, T1 or field map. A PACS lists little but names."""
        if self.modality not in ("MR", ""):
            return False
        tags = {"SeriesDescription": self.description}
        as_volume, as_run = (modality_of("", tags, count) for count in (1, 2))
        if as_run in (Modality.DIFFUSION, Modality.PERFUSION):
            return False
        is_run = as_run is Modality.BOLD or _ECHO_PLANAR.search(self.description)
        return bool(is_run) or as_volume is not Modality.OTHER


def find_studies(
    server: Server,
    *,
    name: str = "",
    id: str = "",
    date: str = "",
    accession: str = "",
    progress: Progress = SILENT,
) -> list[RemoteStudy]:
    """Return the studies that match all that is given, newest first."""
    keys = {"PatientID": id.strip(), "StudyDate": date_key(date)}
    keys["AccessionNumber"] = accession.strip()
    with connected(server, [build_context(STUDY_ROOT_FIND)], progress) as connection:
        found = {
            study.uid: study
            for pattern in name_keys(name.strip())
            for study in studies_of(connection, PatientName=pattern, **keys)
            if is_pattern(name) or name_matches(name, study.name)
        }
    return sorted(found.values(), key=lambda s: str(s.identity.scan_date or ""), reverse=True)


def earlier_studies(
    server: Server, patient: Identity, progress: Progress = SILENT
) -> list[RemoteStudy]:
    """Return this patient's MR studies from before their `scan_date`, newest first."""
    if not patient.id or is_pattern(patient.id):
        return []
    found = find_studies(server, id=patient.id, progress=progress)
    return [study for study in found if _is_earlier_mr(study, patient)]


def studies_of(connection: Connection, **keys: str) -> Iterator[RemoteStudy]:
    for answer in _query(connection, "STUDY", dict.fromkeys(_STUDY_KEYS, "") | keys):
        uid, name, id, born, sex, day, description, accession, modalities, classes, count = (
            plain_text(answer, key) for key in _STUDY_KEYS
        )
        if uid:
            identity = Identity.from_dicom(name, id, born, day)
            listed = (tuple(filter(None, each.split("\\"))) for each in (modalities, classes))
            yield RemoteStudy(
                uid, name, identity, sex, description, accession, next(listed), next(listed),
                _count(count),
            )  # fmt: skip


def series_of(connection: Connection, study_uid: str) -> list[RemoteSeries]:
    keys = dict.fromkeys(_SERIES_KEYS, "") | {"StudyInstanceUID": study_uid}
    answers = _query(connection, "SERIES", keys)
    rows = [[plain_text(answer, key) for key in _SERIES_KEYS] for answer in answers]
    found = {uid: RemoteSeries(uid, text, kind, _count(count)) for uid, text, kind, count in rows}
    return list(found.values())


def identifier(level: str, keys: dict[str, str]) -> Dataset:
    request = Dataset()
    with config.disable_value_validation():
        for keyword, value in {"QueryRetrieveLevel": level, **keys}.items():
            setattr(request, keyword, value)
    if not all(value.isascii() for value in keys.values()):
        request.SpecificCharacterSet = "ISO_IR 192"
    return request


def _query(connection: Connection, level: str, keys: dict[str, str]) -> list[Dataset]:
    """Return every match. A list that the PACS breaks off is an error, never a shorter list."""
    answers = []
    request = identifier(level, keys)
    for response, answer in connection.association.send_c_find(request, STUDY_ROOT_FIND):
        if (status := connection.status_of(response)) in PENDING:
            if answer is None:
                raise connection.error("sent an answer that cannot be read")
            answers.append(answer)
        elif status:
            raise connection.refusal("search", response)
    return answers


def _is_earlier_mr(study: RemoteStudy, patient: Identity) -> bool:
    other = study.identity
    # An ID can be used twice, so the birth date, or without one the name, must agree too.
    if other.birth_date and patient.birth_date:
        is_same = other.birth_date == patient.birth_date
    else:
        is_same = other.name.casefold() == patient.name.casefold()
    is_earlier = other.scan_date and patient.scan_date and other.scan_date < patient.scan_date
    is_mr = "MR" in study.modalities or not study.modalities
    return bool(other.id == patient.id and is_same and is_earlier and is_mr)


def _count(text: str) -> int | None:
    return int(text) if text.isdecimal() else None
