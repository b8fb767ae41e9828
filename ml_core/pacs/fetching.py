"""Fetches a study by C-GET, or by C-MOVE where the PACS has nothing else."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset
from pynetdicom import build_context, build_role, evt
from pynetdicom.presentation import PresentationContext

from ml_core.files import refuse_existing, refuse_unwritable, written_atomically
from ml_core.findings import InputError
from ml_core.pacs import inbox
from ml_core.pacs.connection import Connection, NotOffered, connected
from ml_core.pacs.finding import (
    PENDING,
    STUDY_ROOT_FIND,
    RemoteSeries,
    RemoteStudy,
    identifier,
    series_of,
    studies_of,
)
from ml_core.pacs.receiving import Receiver, listening, name_for, storage_contexts
from ml_core.pacs.server import PacsError, Server
from ml_core.progress import SILENT, Progress
from ml_core.scratch import scratch_folder

_GET, _MOVE = "1.2.840.10008.5.1.4.1.2.2.3", "1.2.840.10008.5.1.4.1.2.2.2"
_SUB_OPERATIONS = ("Remaining", "Completed", "Failed", "Warning")


class _NotSent(PacsError):
    """A failure after which another way of asking may succeed."""

    def __init__(self, message: str, *, may_be_the_syntax: bool = False) -> None:
        super().__init__(message)
        self.may_be_the_syntax = may_be_the_syntax


@dataclass(frozen=True)
class Fetched:
    """A study that arrived whole."""

    folder: Path
    count: int  # of its files
    left_out: tuple[RemoteSeries, ...]  # those that we cannot use, if that was asked for


def fetch_to_folder(
    server: Server,
    study_uid: str,
    folder: Path,
    *,
    usable_only: bool = False,
    progress: Progress = SILENT,
) -> Fetched:
    """Fetch into a folder that is new or empty. It is filled only once everything has arrived."""
    refuse_existing(folder)
    refuse_unwritable(folder)
    near = folder if folder.is_dir() else folder.parent
    # A scratch folder is removed even after a kill, which matters for patients' images.
    with written_atomically(folder) as whole, scratch_folder(near) as scratch:
        count, left_out = _fetch(server, study_uid, scratch, usable_only, progress)
        scratch.rename(whole)
    return Fetched(folder, count, left_out)


def fetch_to_inbox(
    server: Server, study_uid: str, *, usable_only: bool = False, progress: Progress = SILENT
) -> Fetched:
    """Fetch into the private inbox. A study that is fetched again has the same paths."""
    with inbox.delivery(name_for(f"{server} {study_uid}")) as (scratch, folder):
        return Fetched(folder, *_fetch(server, study_uid, scratch, usable_only, progress))


def _fetch(
    server: Server, study_uid: str, folder: Path, usable_only: bool, progress: Progress
) -> tuple[int, tuple[RemoteSeries, ...]]:
    if not re.fullmatch(r"[^\s*?\\]{1,64}", study_uid) or not study_uid.isascii():
        raise InputError(f"“{study_uid}” is not the UID of a study.")
    progress(0, "Asking the PACS")
    study, series = _look_up(server, study_uid, usable_only, progress)
    receiver = Receiver(folder, study_uid, progress)
    wanted = [each for each in series if each.may_be_usable]
    if series and not wanted:
        raise InputError("By their names, none of this study's series is a BOLD run or a T1.")
    if len(wanted) == len(series):
        requests = [identifier("STUDY", {"StudyInstanceUID": study_uid})]
        receiver.expected = study.count or 0
    else:
        keys = [{"StudyInstanceUID": study_uid, "SeriesInstanceUID": each.uid} for each in wanted]
        requests = [identifier("SERIES", each) for each in keys]
        receiver.expected = sum(each.count or 0 for each in wanted)
        receiver.wanted = {each.uid for each in wanted}
    _retrieve(server, study, requests, receiver, progress)
    is_short = any(len(receiver.stored.get(each.uid, ())) < (each.count or 1) for each in wanted)
    if is_short or receiver.count < max(1, receiver.expected):
        raise _in_part(server, receiver, "sent less than it lists")
    progress(1, "Fetching the study")
    return receiver.count, tuple(each for each in series if each not in wanted)


def _look_up(
    server: Server, study_uid: str, with_series: bool, progress: Progress
) -> tuple[RemoteStudy, list[RemoteSeries]]:
    with connected(server, [build_context(STUDY_ROOT_FIND)], progress) as connection:
        found = [
            s for s in studies_of(connection, StudyInstanceUID=study_uid) if s.uid == study_uid
        ]
        series = series_of(connection, study_uid) if found and with_series else []
    if not found:
        raise InputError(f"The PACS {server} has no study {study_uid}.")
    return found[0], series


def _retrieve(
    server: Server,
    study: RemoteStudy,
    requests: list[Dataset],
    receiver: Receiver,
    progress: Progress,
) -> None:
    """Try C-GET, then C-MOVE, and each again if most images could not be sent.

    Some archives cannot decompress, and try only the first transfer syntax that we offer.
    """
    failure: PacsError = PacsError(f"The PACS {server} offers neither C-GET nor C-MOVE.")
    for attempt in (_get, _move):
        for compressed_first in (False, True):
            storage = storage_contexts(study.sop_classes, compressed_first=compressed_first)
            try:
                attempt(server, storage, requests, receiver, progress)
            except NotOffered:
                break
            except _NotSent as cause:
                failure = cause
                if not cause.may_be_the_syntax:
                    break
            else:
                return
        if receiver.count:
            break
    raise failure


def _get(
    server: Server,
    storage: list[PresentationContext],
    requests: list[Dataset],
    receiver: Receiver,
    progress: Progress,
) -> None:
    kinds = dict.fromkeys(str(context.abstract_syntax) for context in storage)
    roles = [build_role(kind, scp_role=True) for kind in kinds]
    contexts, handlers = [build_context(_GET), *storage], [(evt.EVT_C_STORE, receiver.store)]
    with connected(server, contexts, progress, ext_neg=roles, handlers=handlers) as connection:
        association = connection.association
        if not connection.accepts(_GET) or not any(c.as_scp for c in association.accepted_contexts):
            raise NotOffered
        for request in requests:
            _follow(connection, association.send_c_get(request, _GET), receiver, _GET)


def _move(
    server: Server,
    storage: list[PresentationContext],
    requests: list[Dataset],
    receiver: Receiver,
    progress: Progress,
) -> None:
    with (
        connected(server, [build_context(_MOVE)], progress) as connection,
        listening(connection, receiver, storage),
    ):
        for request in requests:
            responses = connection.association.send_c_move(request, server.own_ae_title, _MOVE)
            _follow(connection, responses, receiver, _MOVE)


def _follow(
    connection: Connection,
    responses: Iterator[tuple[Dataset, Dataset | None]],
    receiver: Receiver,
    service: str,
) -> None:
    """Read a request's responses to the last, and raise unless all that it matched has arrived."""
    server, before, matched, last = connection.server, receiver.arrivals, 0, Dataset()
    for last, _ in responses:
        counts = [last.get(f"NumberOf{kind}Suboperations") or 0 for kind in _SUB_OPERATIONS]
        # In the final response, some servers leave the remaining ones as they last were.
        matched = max(matched, sum(counts if last.get("Status") in PENDING else counts[1:]))
        receiver.expected = max(receiver.expected, before + matched)
    connection.progress.check()
    if receiver.fault:
        raise receiver.fault
    if receiver.foreign:
        raise _in_part(server, receiver, "sent images that were not asked for")
    if "Status" not in last:
        # An archive that agreed to C-GET may refuse it to us by hanging up.
        kind = PacsError if receiver.count or connection.timed_out else _NotSent
        raise kind(f"{str(connection.lost())[:-1]}{_after(receiver)}")
    arrived = receiver.arrivals - before
    if not last.Status and arrived >= matched:
        return
    if receiver.stranger:
        raise connection.error(f"seems to send from {receiver.stranger}, which is not its address")
    if receiver.count:
        cause = _in_part(server, receiver, "could not send the whole study")
    elif service == _MOVE:
        cause = connection.error(
            f"sent nothing by C-MOVE (status {last.Status:04X}): it must know "
            f"{server.own_ae_title} as this computer, on port {server.own_port}, and use a "
            "transfer syntax that we read"
        )
    else:
        cause = connection.refusal("send the study", last)
    raise _NotSent(str(cause), may_be_the_syntax=2 * arrived < matched)


def _in_part(server: Server, receiver: Receiver, what: str) -> PacsError:
    return PacsError(f"The PACS {server} {what}{_after(receiver)}")


def _after(receiver: Receiver) -> str:
    total = f" of {receiver.expected:,}" if receiver.expected > receiver.count else ""
    return f": {receiver.count:,}{total} files arrived, and none was kept."
