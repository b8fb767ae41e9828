"""Writers on two nodes, whose file system has no locks."""

import os
import shutil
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


# Refuses every lock, as Lustre does without its flock option.
NO_LOCKS = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
int flock(int fd, int how) { errno = ENOSYS; return -1; }
int refuse(int fd, int what, void *with) {
    if (what == F_SETLK || what == F_SETLKW || what == F_GETLK) { errno = ENOSYS; return -1; }
    return ((int (*)(int, int, void *)) dlsym(RTLD_NEXT, "fcntl64"))(fd, what, with);
}
"""
BATCH = """
import os, socket, sys
from pathlib import Path
socket.gethostname = lambda: sys.argv[2]
from ml_core import locks
from ml_core.cohort.folder import claim_output_folder
from ml_core.cohort.journal import open_journal
locks.LEASE_SECONDS, out = 2.0, Path(sys.argv[1])
with claim_output_folder(out) as folder:
    folder.journal.record_written(sys.argv[2])
    with open_journal(out) as reader:
        print(locks.has_locks(out), reader.wrote("node1"), flush=True)
    os._exit(0)
"""


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs LD_PRELOAD")
def test_a_killed_batch_resumes_on_another_node_where_there_are_no_locks(tmp_path):
    shim, aliases = tmp_path / "shim.so", "-Wl,--defsym,fcntl=refuse,--defsym,fcntl64=refuse"
    compiler = ["cc", "-shared", "-fPIC", aliases, "-o", shim, "-xc", "-"]
    subprocess.run(compiler, input=NO_LOCKS, text=True, check=True)
    for node in ("node1", "node2"):
        command = [sys.executable, "-c", BATCH, tmp_path / "out 50%?#", node]
        said = subprocess.check_output(command, env=os.environ | {"LD_PRELOAD": str(shim)})
        assert said == b"False True\n"
