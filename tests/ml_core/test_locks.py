"""Writers on two nodes, whose file system has no locks."""

import subprocess
import sys

import pytest

from ml_core import locks

OTHER_NODE = """
import socket, sys
from pathlib import Path
socket.gethostname = lambda: "node17"
from ml_core import locks
locks.LEASE_SECONDS = 2.0
with locks.sole_writer(Path(sys.argv[1])):
    print(flush=True)
    sys.stdin.read()
"""


def test_another_node_is_waited_for_while_it_lives(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 2.0)
    file, pipes = tmp_path / "a.json", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", OTHER_NODE, file], **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(TimeoutError), locks.sole_writer(file):
            pass
        holder.kill()
    with locks.sole_writer(file):
        file.touch()
    assert list(tmp_path.iterdir()) == [file]
