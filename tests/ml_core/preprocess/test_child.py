import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from ml_core.findings import InputError, MachineError
from ml_core.preprocess.child import Child
from ml_core.progress import Cancelled, Progress

WORK = """
import os, tempfile, time
from ml_core.findings import InputError

def add(a, b, progress):
    os.write(1, b"native code prints here")
    progress(0.5, "Adding")
    return a + b

def warm_up():
    os.environ["WARMED"] = "yes"

def is_warm(progress):
    return "WARMED" in os.environ

def refuse(progress):
    raise InputError("No.")

def crash(progress):
    os.kill(os.getpid(), 9)

def fill_disk(progress):
    raise OSError(28, "No space left on device")

def wait(progress):
    progress(0, str(os.getpid()))
    time.sleep(600)

def never_look_up(progress):
    progress(0, f"{os.getpid()} {tempfile.mkdtemp()}")
    sum(range(10**15))
"""


def run_in_child(*call, **options):
    with Child() as child:
        return child.run(*call, **options)


@pytest.fixture
def work(tmp_path, monkeypatch):
    (tmp_path / "child_work.py").write_text(WORK)
    monkeypatch.syspath_prepend(tmp_path)
    yield __import__("child_work")
    del sys.modules["child_work"]


def test_the_result_and_the_progress_come_back(work):
    heard = []

    assert run_in_child(work.add, 1, 2, progress=Progress(lambda *said: heard.append(said))) == 3
    assert heard == [(0.5, "Adding")]


def test_a_child_warms_up_first_and_ends_even_if_it_gets_no_call(work):
    before = set(psutil.Process().children())
    with Child() as child, Child() as uncalled:
        child.warm_up(work.warm_up)
        uncalled.warm_up(work.warm_up)
        assert child.run(work.is_warm)
    assert set(psutil.Process().children()) == before


def test_a_fault_while_warming_up_is_reported_by_the_call(work):
    with Child() as child, pytest.raises(MachineError, match="No space left"):
        child.warm_up(work.fill_disk, None)
        child.run(work.add, bytes(2**22), b"more than a pipe holds")


def test_an_error_is_raised_in_the_caller(work):
    with pytest.raises(InputError, match=r"^No\."):
        run_in_child(work.refuse)


def test_a_crash_leaves_the_caller_alive_with_a_sentence(work):
    with pytest.raises(MachineError, match="crashed"):
        run_in_child(work.crash)
    assert run_in_child(work.add, 1, 1) == 2


def test_cancelling_ends_code_that_holds_the_gil_and_removes_its_files(work, tmp_path):
    heard = []
    progress = Progress(lambda _, message: heard.extend(message.split(" ", 1)), lambda: bool(heard))

    with pytest.raises(Cancelled):
        run_in_child(work.never_look_up, progress=progress)

    assert not psutil.pid_exists(int(heard[0]))
    assert not (tmp_path / heard[1]).exists()


def test_a_full_disk_is_the_machines_fault(work):
    with pytest.raises(MachineError, match="No space left"):
        run_in_child(work.fill_disk)


@pytest.mark.parametrize("task", ["wait", "never_look_up"][: 1 + (sys.platform == "linux")])
def test_a_child_ends_when_its_parent_is_killed(work, tmp_path, task):
    script = (
        "import child_work, ml_core.preprocess.child as child, ml_core.progress as progress\n"
        "told = progress.Progress(lambda _, message: print(message, flush=True))\n"
        f"with child.Child() as own: own.run(child_work.{task}, progress=told)"
    )
    paths = {"PYTHONPATH": os.pathsep.join(sys.path), "TMPDIR": str(tmp_path)}
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | paths) as parent:
        child = psutil.Process(int(parent.stdout.readline().split()[0]))
        parent.kill()

    with suppress(psutil.NoSuchProcess):
        for _ in range(600):
            if child.status() == psutil.STATUS_ZOMBIE:
                return
            time.sleep(0.1)
        child.kill()
        pytest.fail("the child lives on")
