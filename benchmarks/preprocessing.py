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
from ml_core.quality.masks import find_brain
from ml_core.values import Scan

RAW = SHARED / "scans" / "studyforrest_philips_raw" / "sub-02_task-oneback_bold.nii.gz"
T1 = RAW.with_name("sub-02_T1w.nii.gz")
LONG_VOLUMES, LONG_TR = 1200, 0.72


def rows() -> Iterator[Row]:
    scan = read_scan(RAW)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for work, limit, options in (
            (
                "raw Philips run to the consensus, whole process, empty cache",
                7,
                ["--without", "t1"],
            ),
            ("the same through its T1, without segmentation", 12, ["--t1", str(T1)]),
        ):
            costs = sorted(
                (_to_consensus(RAW, *options) for _ in range(3)), key=lambda c: c.seconds
            )
            yield Row(work, str(costs[1]), "", f"{limit} s", costs[1].seconds <= limit)
        yield from _motion(scan, scratch)
        yield _long_run(scan, scratch / "long_bold.nii")
        yield _cancelling(scan, scratch / "cancelled")


def _to_consensus(run: Path, *options: str) -> Cost:
    """Its memory is the largest sum over the process and its children, looked at every 50 ms."""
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
    """The run played forwards and backwards, with slice times, so that every step is taken."""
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


def _motion(scan: Scan, scratch: Path) -> Iterator[Row]:
    """Each as a whole process on every core, from `.nii.gz` to `.nii.gz`."""
    moved = scratch / "moved.nii.gz"

    def measure(*command: str | Path) -> tuple[float, Scan]:
        def call() -> None:
            moved.unlink(missing_ok=True)
            subprocess.run(command, cwd=ROOT, check=True, capture_output=True)

        return median_seconds(call, repeats=3), read_scan(moved)

    seconds, ours = measure(sys.executable, "-m", "benchmarks.preprocessing_motion", RAW, scratch)
    for peer, speedup, program, arguments in (
        ("AFNI's `3dvolreg`", 2, shutil.which("3dvolreg"), ("-prefix", moved, RAW)),
        ("`niimath -moco`", 1, niimath.bin, (RAW, "-moco", moved)),
    ):
        work, target = "motion correction, file to file", f"{speedup}× {peer}, at no loss of tSNR"
        if program is None:
            yield Row(work, f"{seconds:.1f} s", f"{peer} is not installed", target, None)
            continue
        their_seconds, theirs = measure(program, *arguments)
        brain = find_brain(scan).mask & ours.stored.all(axis=3) & theirs.stored.all(axis=3)
        mine, other = (
            np.median(run.stored[brain].mean(axis=1) / run.stored[brain].std(axis=1))
            for run in (ours, theirs)
        )
        yield Row(
            work,
            f"{seconds:.1f} s, median tSNR {mine:.1f}",
            f"{peer}: {their_seconds:.1f} s, {other:.1f}",
            target,
            bool(speedup * seconds <= their_seconds and mine >= other),
        )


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
