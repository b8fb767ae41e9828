import os
import subprocess
import sys
import time

from ml_core.scratch import remove_leftovers, scratch_folder

JOB = """
import sys
from pathlib import Path
from ml_core.scratch import scratch_folder
with scratch_folder(Path(sys.argv[1])) as folder:
    (folder / "voxels").touch()
    print(flush=True)
    sys.stdin.read()
"""


def test_a_running_job_keeps_its_folder_and_a_killed_one_loses_it(tmp_path, home):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", JOB, tmp_path], **pipes) as job:
        job.stdout.readline()
        remove_leftovers()
        assert list(tmp_path.glob("*/voxels"))
        job.kill()
    del job  # on Windows a process lingers while a handle to it is open, and a moment more

    for _ in range(300):
        remove_leftovers()
        if not any(tmp_path.iterdir()):
            break
        time.sleep(0.1)

    assert not any(tmp_path.iterdir()) and not any((home / "cache" / "scratch").iterdir())


def test_another_nodes_job_keeps_its_folder_for_two_weeks(tmp_path, home):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    elsewhere = "import socket; socket.gethostname = lambda: 'node17'" + JOB
    with subprocess.Popen([sys.executable, "-c", elsewhere, tmp_path], **pipes) as job:
        job.stdout.readline()
        job.kill()  # from here, its process and its locks look the same whether it runs or not
    remove_leftovers()
    assert list(tmp_path.glob("*/voxels"))
    os.utime(next(home.glob("cache/scratch/*.note")), (0, 0))
    remove_leftovers()
    assert not any(tmp_path.iterdir())


def test_a_folder_outlives_a_sweep_by_its_own_process_but_not_its_work(tmp_path):
    with scratch_folder(tmp_path) as outer, scratch_folder(tmp_path) as inner:
        assert outer.is_dir() and inner.is_dir()
    assert not any(tmp_path.iterdir())


def test_a_damaged_note_removes_no_folder_of_the_users(tmp_path, home):
    (home / "cache" / "scratch").mkdir(parents=True)
    (home / "cache" / "scratch" / "a.note").write_bytes(os.fsencode(tmp_path))

    remove_leftovers()

    assert tmp_path.is_dir()


def test_work_goes_on_without_a_cache(tmp_path, home):
    (home / "cache").touch()

    with scratch_folder(tmp_path) as folder:
        assert folder.is_dir()
