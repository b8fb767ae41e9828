"""A PACS as the user has named it."""

import re
from dataclasses import dataclass
from typing import Any

from ml_core.findings import InputError, MachineError

_ADDRESS = re.compile(r"(.+)@(?:\[([^\]]+)\]|([^@:]+)):(\d+)")
_AE_TITLE = re.compile(r"[ -\[\]-~]{1,16}")
_HOST = re.compile(r"[\w.:%-]+")


class PacsError(MachineError):
    """The PACS could not be reached, refused, or did only part of what was asked."""


@dataclass(frozen=True)
class Server:
    """Where a PACS listens, and how we present ourselves to it."""

    ae_title: str
    host: str
    port: int
    own_ae_title: str = "BOLDSCOPE"
    own_port: int = 11112  # open only during a C-MOVE
    tls: bool = False
    ca_file: str = ""  # who signed the PACS's certificate, if the system does not know them
    certificate: str = ""  # ours, if the PACS asks for one
    key: str = ""  # unless it is in the certificate's file
    timeout: float = 30.0  # seconds of silence

    def __post_init__(self) -> None:
        for title in (self.ae_title, self.own_ae_title):
            if not title.strip() or not _AE_TITLE.fullmatch(title):
                raise InvalidServer(
                    f"“{title}” is not an AE title, which has 1 to 16 ASCII characters "
                    "and no backslash."
                )
        if not _HOST.fullmatch(self.host):
            raise InvalidServer(f"“{self.host}” is not a host name or an IP address.")
        for port in (self.port, self.own_port):
            if not 0 < port < 2**16:
                raise InvalidServer(f"{port} is not a port, which lies between 1 and 65535.")
        if not 0 < self.timeout <= 86_400:
            raise InvalidServer("The time-out must be more than 0 seconds, and at most a day.")
        if not self.tls and (self.ca_file or self.certificate or self.key):
            raise InvalidServer("Certificates are only used with TLS: turn that on.")

    @classmethod
    def parse(cls, address: str, **options: Any) -> "Server":
        """Read `AE@HOST:PORT`. An IPv6 address stands in square brackets."""
        if not (found := _ADDRESS.fullmatch(address.strip())):
            raise InvalidServer(f"“{address}” does not name a PACS: write AE@HOST:PORT.")
        return cls(found[1], found[2] or found[3], int(found[4]), **options)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.ae_title}@{host}:{self.port}"


class InvalidServer(InputError, ValueError):
    """A setting that cannot be right. As a `ValueError`, it also fails a stored one."""
