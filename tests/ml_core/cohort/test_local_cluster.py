"""The `batch` command in a process of its own, with the cluster that it starts."""

import csv
import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from ml_core.cohort import cluster
from ml_core.cohort.study import read_study
from ml_core.workflow.classifying import classify
from ml_core.workflow.opening import open_subject

MAIN = Path(__file__).parents[3] / "main.py"
RUNS = 40

# Loaded by the command and by every process that it starts. As in a windowed build, there are no
# streams. Any address but loopback is noted and refused before the system hears of it. A worker
# stops at the file named in HOLD, so that the batch is sure to be in mid-run when it is killed.
WATCHER = """
import os, sys, time

def watch(event, arguments):
    if event in ("socket.bind", "socket.connect", "socket.sendto"):
        seen = arguments[1][0] if isinstance(arguments[1], tuple) else "127.0.0.1"
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        seen = arguments[0]
    elif event == "open" and str(arguments[0]).endswith("weights.safetensors"):
        seen = "weights"
    elif event == "open" and str(arguments[0]) == os.environ["HOLD"]:
        return time.sleep(600)
    else:
        return
    with open(os.path.dirname(__file__) + "/watched.log", "a") as log:
        print(os.getpid(), event, seen, file=log)
    if seen not in ("127.0.0.1", "::1", "weights"):
        raise OSError("not loopback")

sys.addaudithook(watch)
sys.stdout = sys.stderr = None
"""


def start(cohort, folder, hold="nothing"):
    (folder / "sitecustomize.py").write_text(WATCHER)
    watched = {"PYTHONPATH": str(folder), "TMPDIR": str(folder), "HOLD": str(hold)}
    command = [MAIN, "batch", cohort, "-o", folder / "out", "--model=connectome", "--workers=2"]
    return subprocess.Popen([sys.executable, *command], env=os.environ | watched)


def recorded(journal):
    with (
        suppress(sqlite3.OperationalError),
        closing(sqlite3.connect(f"file:{journal}?mode=rw", uri=True)) as database,
    ):
        return database.execute("SELECT count(*) FROM outcomes").fetchone()[0]
    return 0


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(scope="module")
def story(make_cohort, tmp_path_factory):
    """A batch is killed as soon as it has recorded a run, and then started again."""
    folder = tmp_path_factory.mktemp("killed")
    cohort, out = make_cohort(folder / "study", RUNS), folder / "out"
    with start(cohort, folder, hold=read_study(cohort).runs[RUNS // 2].inputs.path) as first:
        try:
            wait_until(lambda: first.poll() is not None or recorded(out / "journal.sqlite"))
            family = psutil.Process(first.pid).children(recursive=True)
        finally:
            first.kill()
    wait_until(lambda: not any(map(is_alive, family)))
    kept, had_results = recorded(out / "journal.sqlite"), (out / "results.csv").exists()
    with start(cohort, folder) as second:
        status = second.wait(300)
    log = [line.split() for line in (folder / "watched.log").read_text().splitlines()]
    return SimpleNamespace(
        cohort=cohort, out=out, kept=kept, had_results=had_results, status=status, log=log
    )


def test_a_killed_batch_redoes_only_what_is_missing(story):
    summary = json.loads((story.out / "run.json").read_text())
    assert 0 < story.kept < RUNS
    assert not story.had_results
    assert (summary["reused"], summary["computed"]) == (story.kept, RUNS - story.kept)
    assert story.status == 0


def test_the_next_start_removes_what_a_killed_batch_left(story):
    left = {path.name for path in story.out.parent.iterdir()}
    assert left <= {"study", "out", "sitecustomize.py", "watched.log", "__pycache__"}


def test_its_results_are_complete_and_equal_those_of_classify(story):
    with (story.out / "results.csv").open() as file:
        rows = list(csv.DictReader(file))
    for row, run in zip(rows, read_study(story.cohort).runs, strict=True):
        (result,) = classify(open_subject(run.inputs), ["connectome"])
        assert (row["subject"], row["status"]) == (run.subject, result.status)
        assert float(row["p_asd"] or 0) == pytest.approx(result.probabilities.get("asd", 0), 1e-5)


def test_nothing_listens_or_looks_beyond_loopback(story):
    sockets = [(pid, event, host) for pid, event, host in story.log if event != "open"]
    # Importing urllib3, as pydicom does, binds ::1 to see whether there is IPv6.
    assert {host for _, _, host in sockets} - {"::1"} == {"127.0.0.1"}
    assert len({pid for pid, *seen in sockets if seen == ["socket.bind", "127.0.0.1"]}) == 2 * 3


def test_each_worker_loads_the_model_once(story):
    loaders = [pid for pid, event, _ in story.log if event == "open"]
    assert 2 <= len(loaders) == len(set(loaders)) <= 4


@pytest.mark.parametrize(
    ("free_gib", "runs", "gib_each", "workers"),
    [(64, 100, 3, 8), (7, 100, 3, 2), (7, 100, 1, 7), (64, 3, 1, 3), (1, 9, 3, 1)],
)
def test_the_cluster_is_sized_to_cores_memory_and_work(
    monkeypatch, free_gib, runs, gib_each, workers
):
    monkeypatch.setattr(cluster, "CPU_COUNT", 8)
    monkeypatch.setattr(cluster, "memory_limit", lambda: 128 * 2**30)
    free = SimpleNamespace(available=free_gib * 2**30)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: free)
    assert cluster.local_worker_count(runs, gib_each * 2**30) == workers
