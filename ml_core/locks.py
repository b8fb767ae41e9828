"""One writer at a time, also between nodes of a cluster.

Network file systems often have no locks, or locks that only one node sees. So a lock here is a
file that its holder keeps renewing.
"""

import errno
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ml_core.files import remove_unfinished

LEASE_SECONDS = 8.0  # without renewal, after which a holder on another node counts as killed

_written: set[Path] = set()


@contextmanager
def sole_writer(file: Path) -> Iterator[None]:
    """Keep other writers from this file, and remove what a killed one left of it.

    Raises `TimeoutError` if another holds it for longer than a lease.
    """
    from filelock import SoftFileLease  # brings asyncio, which the window can start without

    lease = file.with_name(f".{file.name.lstrip('.')}.lease")
    # A long folder is slow to list, so only a first write, or one after a killed writer, looks.
    is_tidy = file in _written and not lease.exists()
    with SoftFileLease(lease, lease_duration=LEASE_SECONDS, timeout=1.5 * LEASE_SECONDS):
        if not is_tidy:
            remove_unfinished(file)
            _written.add(file)
        yield


def has_locks(folder: Path) -> bool:
    """Return False if the folder's file system refuses the locks that SQLite takes."""
    if sys.platform != "win32":
        import fcntl

        try:
            with tempfile.TemporaryFile(dir=folder) as probe:
                fcntl.lockf(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
    return True
