"""The raw Philips run to an answer, and its motion correction beside AFNI's and niimath's."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from threading import Timer

import nibabel as nib
import niimath
import numpy as np
import psutil

from benchmarks.data import ROOT, SHARED
from benchmarks.measuring import Cost, median_seconds
from benchmarks.table import Row
from ml_core.io.images.scan import read_scan
from ml_core.preprocess.pipeline import memory_needed, preprocess
from ml_core.preprocess.settings import Settings
from ml_core.progress import Cancelled, Progress
from ml_core.values import Scan

RAW = SHARED / "scans" / "studyforrest_philips_raw" / "sub-02_task-oneback_bold.nii.gz"
T1 = RAW.with_name("sub-02_T1w.nii.gz")
NIIMATH = "`niimath -moco`"
LONG_VOLUMES, LONG_TR = 1200, 0.72


def rows() -> Iterator[Row]:
    scan = read_scan(RAW)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        plain = scratch / "run.nii"
        nib.save(nib.load(RAW), plain)
        moved, middle = scratch / "moved.nii", str(scan.volume_count // 2)
        peer = _seconds(moved, niimath.bin, plain, "-gz", "0", "-moco", "-ref", middle, moved)
        for work, times, options in (
            ("raw Philips run to the consensus, empty cache", 2.5, ["--without", "t1"]),
            ("the same through its T1, without segmentation", 3.5, ["--t1", str(T1)]),
        ):
            costs = (_to_consensus(RAW, *options) for _ in range(3))
            cost = sorted(costs, key=lambda each: each.seconds)[1]
            beside, target = f"{NIIMATH} alone: {peer:.1f} s", f"{times} times that"
            yield Row(work, str(cost), beside, target, cost.seconds <= times * peer)
        yield from _motion(plain, moved, middle, peer)
        yield _long_run(scan, scratch / "long_bold.nii")
        yield _cancelling(scan, scratch / "cancelled")


def _to_consensus(run: Path, *options: str) -> Cost:
    """Time the command, and sum the memory of it and its children every 50 ms."""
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
        while process.poll() is None:
            try:
                family = (process, *process.children(recursive=True))
                peak = max(peak, sum(each.memory_info().rss for each in family))
            except psutil.Error:  # one has just ended
                continue
            time.sleep(0.05)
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

    def call() -> None:
        output.unlink(missing_ok=True)
        subprocess.run(command, cwd=ROOT, check=True, capture_output=True)

    return median_seconds(call, repeats=3)


def _motion(run: Path, moved: Path, middle: str, niimath_seconds: float) -> Iterator[Row]:
    """Each program reads and writes plain NIfTI. The peers align to the middle volume."""
    ours = _seconds(moved, sys.executable, "-m", "benchmarks.preprocessing_motion", run, moved)
    afni = None
    if program := shutil.which("3dvolreg"):
        afni = _seconds(moved, program, "-cubic", "-base", middle, "-prefix", moved, run)
    for peer, seconds in ((NIIMATH, niimath_seconds), ("AFNI's `3dvolreg`", afni)):
        beside = f"{peer}: {seconds:.1f} s" if seconds else f"{peer} is not installed"
        met = ours <= seconds if seconds else None
        yield Row("motion correction, file to file", f"{ours:.1f} s", beside, "no slower", met)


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
