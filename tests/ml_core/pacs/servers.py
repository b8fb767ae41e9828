"""Real archives and faulty ones, in a network namespace that has only loopback.

Orthanc and DCMTK listen on every address, so they are never started outside it.
"""

import ctypes
import json
import os
import shutil
import socket
import struct
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from ml_core.pacs.server import Server

_CLONE_NEWNET = 0x40000000
_SIOCSIFFLAGS, _UP_AND_RUNNING = 0x8914, 0x41
LOOPBACK = "127.0.0.1"
_private_threads = []


class Unavailable(Exception):
    """The message says what this machine lacks."""


@contextmanager
def private_network():
    """Move this thread, and the threads and programs that it starts, into a new namespace."""
    if sys.platform != "linux":
        raise Unavailable("network namespaces are Linux's")
    import fcntl

    libc = ctypes.CDLL(None, use_errno=True)
    with Path("/proc/thread-self/ns/net").open() as own:
        # Entering the present one shows that we shall be allowed to return to it.
        if libc.setns(own.fileno(), _CLONE_NEWNET) or libc.unshare(_CLONE_NEWNET):
            cause = os.strerror(ctypes.get_errno())
            raise Unavailable(f"no network namespace can be made ({cause}): try `unshare -rn`")
        try:
            with socket.socket() as control:
                fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _UP_AND_RUNNING))
            _private_threads.append(threading.get_ident())
            yield
        finally:
            _private_threads.clear()
            libc.setns(own.fileno(), _CLONE_NEWNET)


def program(name):
    """Debian's program. pynetdicom installs scripts with the same names as DCMTK's."""
    if found := shutil.which(name, path="/usr/sbin:/usr/bin"):
        return found
    raise Unavailable(f"{name} is not installed: see packaging/linux/test-packages.txt")


def free_port():
    with socket.create_server((LOOPBACK, 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def _serving(command, port, folder, prompt):
    assert _private_threads == [threading.get_ident()], "use `private_network` first"
    environment = os.environ | {"TCP_NODELAY": str(int(prompt))}
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
    try:
        while process.poll() is None:
            with suppress(ConnectionError), socket.create_connection((LOOPBACK, port)):
                break
            time.sleep(0.05)
        assert process.poll() is None, (folder / "log").read_text()
        yield
    finally:
        process.kill()
        process.wait()


@contextmanager
def orthanc(folder, prompt=True, **settings):
    """`prompt` turns off Nagle's algorithm in the server, which Debian's default leaves on."""
    server = Server("ORTHANC", LOOPBACK, free_port(), own_port=free_port())
    configuration = {
        "StorageDirectory": str(folder / "store"),
        "IndexDirectory": str(folder / "store"),
        "HttpServerEnabled": False,
        "SyncStorageArea": False,
        "DefaultEncoding": "Utf8",
        "DicomAet": server.ae_title,
        "DicomPort": server.port,
        "DicomCheckCalledAet": True,
        "DicomModalities": {"us": [server.own_ae_title, LOOPBACK, server.own_port]},
    }
    (folder / "orthanc.json").write_text(json.dumps(configuration | settings))
    with _serving([program("Orthanc"), folder / "orthanc.json"], server.port, folder, prompt):
        yield server


@contextmanager
def dcmtk(folder, *options):
    server = Server("DCMTK", LOOPBACK, free_port(), own_port=free_port())
    (folder / "store").mkdir()
    (folder / "dcmqrscp.cfg").write_text(
        f"NetworkTCPPort = {server.port}\nMaxPDUSize = 16384\nMaxAssociations = 16\n"
        f"HostTable BEGIN\nus = ({server.own_ae_title}, {LOOPBACK}, {server.own_port})\n"
        "HostTable END\nVendorTable BEGIN\nVendorTable END\n"
        f"AETable BEGIN\nDCMTK {folder / 'store'} RW (20, 1024mb) ANY\nAETable END\n"
    )
    command = [program("dcmqrscp"), "-c", folder / "dcmqrscp.cfg", *options]
    with _serving(command, server.port, folder, True):
        yield server


def load(server, files, *options):
    """Store files with DCMTK, so that fetching is not tested against our own sending."""
    command = [program("storescu"), "-aec", server.ae_title, *options, LOOPBACK, str(server.port)]
    subprocess.run([*command, *files], check=True, env=os.environ | {"TCP_NODELAY": "1"})


@contextmanager
def faulty_link(server, limit, fault):
    """Yield a port that relays to the server until one connection has brought `limit` bytes.

    The fault is then to "drop" the connection, or to "stall" with it open.
    """
    opened = []

    def relay(source, target, left):
        with suppress(OSError):
            while left > 0 and (chunk := source.recv(min(left, 65_536))):
                target.sendall(chunk)
                left -= len(chunk)
            if left or fault == "drop":
                target.shutdown(socket.SHUT_RDWR)

    def accept():
        with suppress(OSError):
            while True:
                near, far = listener.accept()[0], socket.create_connection((LOOPBACK, server.port))
                opened.extend((near, far))
                for arguments in ((near, far, 2**40), (far, near, limit)):
                    threading.Thread(target=relay, args=arguments, daemon=True).start()

    listener = socket.create_server((LOOPBACK, 0))
    threading.Thread(target=accept, daemon=True).start()
    try:
        yield listener.getsockname()[1]
    finally:
        for each in (listener, *opened):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()
