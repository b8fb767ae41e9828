"""The raw Philips run through boldscope and through ANTsPy."""

import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from threading import Timer

import nibabel as nib
import numpy as np

from benchmarks.data import SHARED
from benchmarks.measuring import Cost, median_seconds, python_process
from benchmarks.table import Row
from ml_core.arrays import Floats, Mask
from ml_core.io.images.scan import read_scan
from ml_core.preprocess.motion import align_run
from ml_core.preprocess.pipeline import preprocess
from ml_core.preprocess.resampling import resample
from ml_core.preprocess.settings import Settings
from ml_core.progress import Cancelled, Progress
from ml_core.quality.masks import find_brain
from ml_core.values import Scan

RAW = SHARED / "scans" / "studyforrest_philips_raw" / "sub-02_task-oneback_bold.nii.gz"
T1 = RAW.with_name("sub-02_T1w.nii.gz")

# Prints its own peak and its child's together, in kilobytes: both are in memory at once.
_TO_SERIES = """
import resource, sys
from pathlib import Path
from ml_core.values import Inputs
from ml_core.workflow.opening import open_subject
from ml_core.workflow.preparing import preprocess_subject
output, run, *t1 = map(Path, sys.argv[1:])
inputs = Inputs(run, t1=t1[0] if t1 else None, find_companions=False)
subject = preprocess_subject(open_subject(inputs, use_cache=False), output=output)
assert not subject.series_problem and bool(subject.derivatives.t1) == bool(t1)
both = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
print(sum(resource.getrusage(who).ru_maxrss for who in both))
"""


def rows() -> Iterator[Row]:
    scan = read_scan(RAW)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        yield _cancelling(scan, scratch / "cancelled")
        peer = python_process("-m", "benchmarks.preprocessing_ants", RAW, scratch, repeats=1)
        yield from _motion(scan, json.loads(peer.output)["motion_seconds"], scratch / "moved.nii")
        plain, with_t1 = _to_series(scratch / "plain", RAW), _to_series(scratch / "t1", RAW, T1)
    yield Row(
        "raw Philips run to regional series, whole process and its child",
        f"{plain} ({plain.seconds / peer.seconds:.0%} of the time)",
        f"ANTsPy and nilearn: {peer}",
        "under a third of the time, and 3 GB",
        plain.seconds < peer.seconds / 3 and plain.megabytes < 3000,
    )
    met = with_t1.seconds < plain.seconds + 60 and with_t1.megabytes < 3000
    yield Row("the same through its T1", str(with_t1), "", "a minute more at most, under 3 GB", met)


def _motion(scan: Scan, peer_seconds: float, peer_file: Path) -> Iterator[Row]:
    seconds = median_seconds(lambda: _realigned(scan), repeats=3)
    yield Row(
        "motion correction with resampling, Philips run",
        f"{seconds:.1f} s ({peer_seconds / seconds:.0f}× faster)",
        f"ANTsPy `motion_correction`: {peer_seconds:.0f} s",
        "15× faster",
        peer_seconds >= 15 * seconds,
    )
    ours = _realigned(scan)
    theirs = np.moveaxis(nib.as_closest_canonical(nib.load(peer_file)).get_fdata(), -1, 0)
    brain = find_brain(scan).mask & ours.all(axis=0) & theirs.all(axis=0)
    mine, other = _median_tsnr(ours, brain), _median_tsnr(theirs, brain)
    yield Row("median tSNR after it", f"{mine:.1f}", f"{other:.1f}", "no loss", mine >= other)


def _realigned(scan: Scan) -> Floats:
    run = np.stack([scan.volume(index) for index in range(scan.volume_count)])
    motion = align_run(run, scan.affine)
    everywhere = np.ones(scan.grid_shape, bool)
    return resample(run, scan.affine, motion.matrices, motion.reference.points(), everywhere)[0]


def _median_tsnr(run: Floats, brain: Mask) -> float:
    signals = run[:, brain].astype(float)
    return float(np.median(signals.mean(axis=0) / signals.std(axis=0)))


def _to_series(output: Path, *files: Path) -> Cost:
    cost = python_process("-c", _TO_SERIES, output, *files, repeats=1)
    return Cost(cost.seconds, int(cost.output) * 1024 / 1e6, "")


def _cancelling(scan: Scan, output: Path) -> Row:
    asked: list[float] = []

    def cancel_inside_ants(_: float, message: str) -> None:
        if message == "Normalising to MNI space":
            Timer(1, lambda: asked.append(time.perf_counter())).start()

    try:
        preprocess(
            scan, RAW, None, Settings(), output, Progress(cancel_inside_ants, lambda: bool(asked))
        )
    except Cancelled:
        seconds = time.perf_counter() - asked[0]
        return Row("cancel during registration", f"{seconds:.2f} s", "", "2 s", seconds < 2)
    raise AssertionError("the run ended before it was cancelled")
