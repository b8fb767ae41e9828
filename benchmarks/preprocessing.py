"""The raw Philips run to an answer, and its motion correction beside AFNI's and niimath's."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from threading import Timer

import nibabel as nib
import niimath
import numpy as np
import psutil

from benchmarks.data import ROOT, SHARED
from benchmarks.measuring import Cost
from benchmarks.table import Row
from ml_core.io.images.scan import read_scan
from ml_core.preprocess.pipeline import memory_needed, preprocess
from ml_core.preprocess.settings import Settings
from ml_core.progress import Cancelled, Progress
from ml_core.values import Scan

RAW = SHARED / "scans" / "studyforrest_philips_raw" / "sub-02_task-oneback_bold.nii.gz"
T1 = RAW.with_name("sub-02_T1w.nii.gz")
NIIMATH, AFNI = "`niimath -moco`", "AFNI's `3dvolreg`"
ROUNDS = 9
LONG_VOLUMES, LONG_TR = 1200, 0.72


def rows() -> Iterator[Row]:
    scan = read_scan(RAW)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        yield from _beside_peers(scratch, str(scan.volume_count // 2))
        yield _long_run(scan, scratch / "long_bold.nii")
        yield _cancelling(scan, scratch / "cancelled")


def _beside_peers(scratch: Path, middle: str) -> Iterator[Row]:
    """The programs take turns, because a machine's speed drifts. Peers align to `middle`."""
    plain, moved = scratch / "run.nii", scratch / "moved.nii"
    nib.save(nib.load(RAW), plain)
    commands: dict[str, list[str | Path]] = {
        "ours": [sys.executable, "-m", "benchmarks.preprocessing_motion", plain, moved],
        NIIMATH: [niimath.bin, plain, "-gz", "0", "-moco", "-ref", middle, moved],
    }
    if program := shutil.which("3dvolreg"):
        commands[AFNI] = [program, "-cubic", "-base", middle, "-prefix", moved, plain]
    times: defaultdict[str, list[float]] = defaultdict(list)
    ways = {
        "raw Philips run to the consensus, empty cache": (2.5, ["--without", "t1"]),
        "the same through its T1, without segmentation": (3.3, ["--t1", str(T1)]),
    }
    for _round in range(ROUNDS):
        for name, command in commands.items():
            times[name].append(_seconds(moved, *command))
        for work, (_, options) in ways.items():
            times[work].append(_to_consensus(RAW, *options, watched=False).seconds)

    seconds = {name: statistics.median(each) for name, each in times.items()}
    for work, (limit, options) in ways.items():
        cost = replace(_to_consensus(RAW, *options), seconds=seconds[work])
        ratio, beside = (
            cost.seconds / seconds[NIIMATH],
            f"{NIIMATH} alone: {seconds[NIIMATH]:.2f} s",
        )
        yield Row(work, f"{cost} ({ratio:.2f}×)", beside, f"{limit} times that", ratio <= limit)
    ours = seconds["ours"]
    for peer in (NIIMATH, AFNI):
        theirs = seconds.get(peer)
        beside = f"{peer}: {theirs:.2f} s" if theirs else f"{peer} is not installed"
        met = ours <= theirs if theirs else None
        yield Row("motion correction, file to file", f"{ours:.2f} s", beside, "no slower", met)


def _to_consensus(run: Path, *options: str, watched: bool = True) -> Cost:
    """Time the command. If `watched`, sum its and its children's memory, which slows it."""
    command = [sys.executable, "main.py", "classify", run, "--model", "consensus", "--json"]
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryFile() as output:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(
            [*command, *options],
            cwd=ROOT,
            env=os.environ | {"BOLDSCOPE_HOME": home},
            stdout=output,
            stderr=subprocess.DEVNULL,
        )
        while watched and process.poll() is None:
            try:
                family = (process, *process.children(recursive=True))
                peak = max(peak, sum(each.memory_info().rss for each in family))
            except psutil.Error:  # one has just ended
                continue
            time.sleep(0.05)
        process.communicate()
        seconds = time.perf_counter() - start
        output.seek(0)
        result = json.load(output)["results"][0]
    assert result["status"] == "ok", result["reason"]
    return Cost(seconds, peak / 1e6, "")


def _long_run(scan: Scan, path: Path) -> Row:
    """Time the run played forwards and backwards, with slice times, so that every step is taken."""
    there_and_back = np.r_[5 : scan.volume_count, scan.volume_count - 2 : 5 : -1]
    image = nib.Nifti1Image(scan.stored[..., np.resize(there_and_back, LONG_VOLUMES)], scan.affine)
    image.to_filename(path)
    times = np.arange(scan.grid_shape[2]) % 5 * LONG_TR / 5
    sidecar = {"RepetitionTime": LONG_TR, "SliceTiming": times.tolist()}
    path.with_suffix(".json").write_text(json.dumps(sidecar))
    cost = _to_consensus(path)
    estimate = (path.stat().st_size + memory_needed(scan.grid_shape, LONG_VOLUMES)) / 1e6
    return Row(
        f"raw run of {LONG_VOLUMES:,} volumes to the consensus",
        f"{cost}; estimated {estimate:,.0f} MB",
        "",
        "1.5 GB, and within the estimate",
        cost.megabytes <= min(1500, estimate),
    )


def _seconds(output: Path, *command: str | Path) -> float:
    """Time a whole process, on every core, that writes `output` anew."""
    output.unlink(missing_ok=True)
    start = time.perf_counter()
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    return time.perf_counter() - start


def _cancelling(scan: Scan, output: Path) -> Row:
    asked: list[float] = []

    def cancel_inside_greedy(_: float, message: str) -> None:
        if message == "Normalising to MNI space":
            Timer(0.2, lambda: asked.append(time.perf_counter())).start()

    progress = Progress(cancel_inside_greedy, lambda: bool(asked))
    try:
        preprocess(scan, RAW, None, Settings(), output, progress)
    except Cancelled:
        seconds = time.perf_counter() - asked[0]
        return Row("cancel during registration", f"{seconds:.2f} s", "", "2 s", seconds < 2)
    raise AssertionError("the run ended before it was cancelled")
