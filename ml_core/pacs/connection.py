"""One association with a PACS: opening it, ending it on silence or Cancel, and saying why."""

import socket
import ssl
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydicom import Dataset
from pynetdicom import AE, _config, build_context, evt
from pynetdicom.association import Association
from pynetdicom.events import Event
from pynetdicom.pdu import A_ASSOCIATE_RJ
from pynetdicom.presentation import PresentationContext

from ml_core.findings import InputError
from ml_core.io.access import read_first_bytes
from ml_core.io.dicom.headers import text_of
from ml_core.pacs.server import PacsError, Server
from ml_core.progress import SILENT, Progress

# pynetdicom would otherwise format every message, with the patient's name, for its log.
_config.LOG_HANDLER_LEVEL = "none"
_config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False

VERIFICATION = "1.2.840.10008.1.1"
LARGEST_PDU = 2**17
_CONNECT_SECONDS = 10.0
_POLL_SECONDS = 0.05
_REJECTIONS = {  # by source and reason
    (1, 3): "it does not know our AE title, {server.own_ae_title}",
    (1, 7): "its AE title is not {server.ae_title}",
    (3, 1): "it is busy",
    (3, 2): "it has too many connections",
}
_STATUSES = {
    0x0122: "it does not take this kind of object",
    0x0124: "we are not authorised",
    0xA700: "it is out of resources",
    0xA801: "it does not know our AE title as a destination",
    0xA900: "it does not accept the request's attributes",
    0xFE00: "it cancelled",
}


class NotOffered(PacsError):
    """The PACS does not provide the service that was asked for."""


class Connection:
    """An association, and a watch that cuts it when the PACS is silent or the user cancels."""

    association: Association

    def __init__(self, server: Server, progress: Progress) -> None:
        self.server, self.progress = server, progress
        self._sockets: list[socket.socket] = []
        self._last_heard = time.monotonic()
        self.timed_out = False
        self._ended = threading.Event()
        self._rejection: A_ASSOCIATE_RJ | None = None

    @property
    def handlers(self) -> list[Any]:
        """The event handlers that put an association under the watch."""
        return [(evt.EVT_CONN_OPEN, self._opened), (evt.EVT_DATA_RECV, self._active),
                (evt.EVT_DATA_SENT, self._active), (evt.EVT_PDU_RECV, self._received)]  # fmt: skip

    def accepts(self, sop_class: str) -> bool:
        return any(c.abstract_syntax == sop_class for c in self.association.accepted_contexts)

    def status_of(self, response: Dataset) -> int:
        """Return a response's status. pynetdicom gives an empty response when the link is lost."""
        if "Status" not in response:
            raise self.lost()
        return int(response.Status)

    def lost(self) -> PacsError:
        self.progress.check()
        if self.timed_out:
            return self.error(f"did not answer for {self.server.timeout:g} s")
        return self.error("dropped the connection")

    def error(self, what: str) -> PacsError:
        return PacsError(f"The PACS {self.server} {what}.")

    def refusal(self, action: str, response: Dataset) -> PacsError:
        status = int(response.Status)
        cause = plain_text(response, "ErrorComment").rstrip(".") or _STATUSES.get(status)
        return self.error(
            f"refused to {action}: {cause or 'no reason given'} (status {status:04X})"
        )

    def cut(self) -> None:
        for each in self._sockets:
            with suppress(OSError):
                socket.socket.shutdown(each, socket.SHUT_RDWR)  # below TLS, which may be reading

    def _opened(self, event: Event) -> None:
        opened = _socket_of(event)
        self._sockets.append(opened)
        self._last_heard = time.monotonic()
        with suppress(OSError):
            opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _active(self, event: Event) -> None:
        self._last_heard = time.monotonic()
        # Many servers hold back the rest of a message until its start is acknowledged, which
        # the system would delay by 40 ms for each image.
        if sys.platform == "linux":
            with suppress(OSError):
                _socket_of(event).setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def _received(self, event: Event) -> None:
        """Keep a rejection, which pynetdicom overlooks if the socket closes very soon after it."""
        if isinstance(event.pdu, A_ASSOCIATE_RJ):
            self._rejection = event.pdu

    def _watch(self) -> None:
        while not self._ended.wait(_POLL_SECONDS):
            is_silent = time.monotonic() - self._last_heard > self.server.timeout
            if self._sockets and (is_silent or self.progress.is_cancelled()):
                self.timed_out = is_silent
                self.cut()
                if association := getattr(self, "association", None):
                    association.dimse.msg_queue.put((None, None))  # wakes whoever waits

    def _associate(self, contexts: Sequence[PresentationContext], **options: Any) -> None:
        server, started = self.server, time.monotonic()
        entity = new_entity(server)
        entity.connection_timeout = min(server.timeout, _CONNECT_SECONDS)
        tls = (tls_context(server), server.host) if server.tls else None
        try:
            self.association = entity.associate(
                server.host,
                server.port,
                list(contexts),
                server.ae_title,
                LARGEST_PDU,
                tls_args=tls,
                evt_handlers=[*self.handlers, *options.pop("handlers", ())],
                **options,
            )
        except (OSError, UnicodeError) as cause:
            raise self.error("cannot be reached: its host name was not found") from cause
        if self.association.is_established:
            return
        self.progress.check()
        if not self._sockets:
            is_slow = time.monotonic() - started >= entity.connection_timeout
            cause_text = "it does not answer" if is_slow else _why_unreachable(server)
            raise self.error(f"cannot be reached: {cause_text}")
        raise self._not_associated()

    def _not_associated(self) -> PacsError:
        association, server = self.association, self.server
        if (reply := self._rejection) is not None:
            cause = _REJECTIONS.get(
                (reply.source or 0, reply.reason_diagnostic or 0),
                "ask its administrator to admit {server.own_ae_title} from this computer",
            )
            return self.error(f"refused the connection: {cause.format(server=server)}")
        if association.rejected_contexts:
            return NotOffered(
                f"The PACS {server} does not offer this service for this kind of data."
            )
        if self.timed_out:
            return self.lost()
        hint = "wants a certificate from us" if server.tls else "needs TLS, or is not a PACS"
        return self.error(f"dropped the connection at once: perhaps it {hint}")


@contextmanager
def connected(
    server: Server, contexts: Sequence[PresentationContext], progress: Progress, **options: Any
) -> Iterator[Connection]:
    """Open an association. `options` are `handlers` of events, and those of `AE.associate`."""
    progress.check()
    connection = Connection(server, progress)
    watch = threading.Thread(target=connection._watch, name="pacs", daemon=True)
    watch.start()
    try:
        connection._associate(contexts, **options)
        try:
            yield connection
        except RuntimeError as cause:  # a request on an association that has just ended
            if connection.association.is_established:
                raise
            raise connection.lost() from cause
        connection.association.release()
    finally:
        connection.cut()
        connection._ended.set()
        watch.join()
        if association := getattr(connection, "association", None):
            association.kill()


def echo(server: Server, progress: Progress = SILENT) -> None:
    """Raise `PacsError` unless the PACS answers a C-ECHO."""
    with connected(server, [build_context(VERIFICATION)], progress) as connection:
        if connection.status_of(response := connection.association.send_c_echo()):
            raise connection.refusal("answer", response)


def new_entity(server: Server) -> AE:
    entity = AE(server.own_ae_title)
    entity.maximum_pdu_size = LARGEST_PDU
    # The watch measures silence over all of a move's associations, so these only back it up.
    entity.acse_timeout = server.timeout + 1
    entity.dimse_timeout = entity.network_timeout = None
    return entity


def tls_context(server: Server, *, listening: bool = False) -> ssl.SSLContext:
    """Return a context that always verifies the other side."""
    for file in filter(None, (server.ca_file, server.certificate, server.key)):
        read_first_bytes(Path(file))
    purpose = ssl.Purpose.CLIENT_AUTH if listening else ssl.Purpose.SERVER_AUTH
    try:
        context = ssl.create_default_context(purpose, cafile=server.ca_file or None)
    except ssl.SSLError as cause:
        raise InputError(f"{server.ca_file} holds no certificate in PEM format.") from cause
    context.verify_mode = ssl.CERT_REQUIRED
    if listening and not server.ca_file:
        context.load_default_certs(purpose)
    if server.certificate:
        try:
            context.load_cert_chain(server.certificate, server.key or None, password="")
        except ssl.SSLError as cause:
            raise InputError(
                f"{server.certificate} needs to be in PEM format, with its own unencrypted key."
            ) from cause
    return context


def plain_text(dataset: Dataset, name: str) -> str:
    """Return a value from the PACS on one line, without characters that steer a display."""
    return " ".join("".join(c if c.isprintable() else " " for c in text_of(dataset, name)).split())


def _socket_of(event: Event) -> socket.socket:
    wrapper = event.assoc.dul.socket
    if wrapper is None or wrapper.socket is None:
        raise OSError("closed")
    return wrapper.socket


def _why_unreachable(server: Server) -> str:
    """Connect once more, because pynetdicom only logs the cause of a failure."""
    try:
        with socket.create_connection((server.host, server.port), _CONNECT_SECONDS) as plain:
            if server.tls:
                tls_context(server).wrap_socket(plain, server_hostname=server.host).close()
    except ssl.SSLCertVerificationError as cause:
        return f"its certificate is not trusted ({cause.verify_message.rstrip('.')})"
    except ConnectionRefusedError:
        return "nothing listens on that port"
    except (ssl.SSLError, ConnectionResetError):
        return "it does not speak TLS on that port, or does not accept our certificate"
    except OSError as cause:
        return (cause.strerror or "it does not answer").lower()
    return "it answers only now and then"
