"""The window, in a real process under Xvfb. BOLDSCOPE_FSLEYES names FSLeyes, the optional peer."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.data import ROOT, SHARED, large_run, mni_run
from benchmarks.table import Row

STARTS = 5
FRAME_MS = 16
STALL_MS = 50
SEED_MS = 100
MEASURES = (  # of app/responsiveness.py
    "short switch interval",
    "early linking of torch",
    "garbage collector",
)
NO_PEER = "FSLeyes: not installed"

Measured = dict[str, Any]


def rows() -> Iterator[Row]:
    runs = {"MNI run": mni_run(), "large run": large_run()}
    with virtual_screen() as display:
        for name, path in runs.items():
            yield _start_row(name, display, path)
        for name, path in runs.items():
            yield from _interaction_rows(name, display, path)
        yield from _layer_rows(display, runs["MNI run"])
        raw_run = next((SHARED / "scans" / "studyforrest_philips_raw").glob("*_bold.nii.gz"))
        for work, mode, path in (
            ("loading the large run", "load", runs["large run"]),
            ("preprocessing a raw run", "preprocess", raw_run),
            ("loading and running all models", "classify", runs["MNI run"]),
        ):
            stall = max(ours(display, mode, path)["stalls_ms"])
            work = f"longest UI stall while {work}"
            yield Row(work, f"{stall:.0f} ms", "", f"≤ {STALL_MS} ms", stall <= STALL_MS)
        yield from _responsiveness_rows(display, runs["MNI run"])


@contextmanager
def virtual_screen() -> Iterator[str]:
    """Started beforehand, so that its start counts against neither program."""
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1920x1080x24", "-nolisten", "tcp"]
    command.append("-noreset")  # or it turns away a program that follows another at once
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout is not None
            yield f":{int(server.stdout.readline())}"
        finally:
            server.terminate()


def ours(display: str, mode: str, path: Path, without: str = "") -> Measured:
    command = [sys.executable, "-m", "benchmarks.viewer_probe", str(path)]
    return _measure(command, display, mode, without)


def peer(display: str, mode: str, path: Path) -> Measured | None:
    if not (fsleyes := os.environ.get("BOLDSCOPE_FSLEYES")):
        return None
    script = Path(__file__).with_name("viewer_fsleyes.py")
    return _measure([fsleyes, "-S", "-r", str(script), str(path)], display, mode)


def _measure(command: list[str], display: str, mode: str, without: str = "") -> Measured:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        settings = {"DISPLAY": display, "QT_QPA_PLATFORM": "xcb", "BOLDSCOPE_HOME": folder}
        settings |= {"XDG_CONFIG_HOME": folder, "PROBE_MODE": mode, "PROBE_REPORT": str(report)}
        settings["PROBE_WITHOUT"] = without
        settings["PYTHONDONTWRITEBYTECODE"] = ""  # both run from bytecode, as when installed
        started = time.time()
        ended = subprocess.run(
            command,
            cwd=ROOT,
            env=os.environ | settings,
            capture_output=True,
            text=True,
            timeout=900,
        )
        if not report.exists():
            raise RuntimeError(f"{command[0]} measured nothing:\n{ended.stderr[-3000:]}")
        measured: Measured = json.loads(report.read_text())
    return measured | {"start_s": measured["first_slices_at"] - started}


def _start_row(name: str, display: str, path: Path) -> Row:
    work, target = f"process start to first slices, {name}", "3× faster"
    runs = [(ours(display, "start", path), peer(display, "start", path)) for _ in range(STARTS + 1)]
    pairs = runs[1:]  # the first fills the caches
    seconds = np.median([mine["start_s"] for mine, _ in pairs])
    if not (peers := [theirs["start_s"] for _, theirs in pairs if theirs]):
        return Row(work, f"{seconds:.2f} s", NO_PEER, target, None)
    ratio = float(np.median(peers) / seconds)
    mine = f"{seconds:.2f} s ({ratio:.1f}×)"
    return Row(work, mine, f"FSLeyes: {np.median(peers):.2f} s", target, ratio >= 3)


def _interaction_rows(name: str, display: str, path: Path) -> Iterator[Row]:
    mode = "interact and seed" if path == mni_run() else "interact"
    mine, theirs = ours(display, mode, path), peer(display, mode, path)
    for key, work, limit in (
        ("step_ms", "step a volume, with every plot open", FRAME_MS),
        ("crosshair_ms", "move the crosshair, with the voxel's curve", FRAME_MS),
        ("seed_ms", "seed correlation map on the screen", SEED_MS),
    ):
        if key in mine:
            yield Row(
                f"{work}, {name}",
                _spread(mine[key]),
                f"FSLeyes: {_spread(theirs[key])}" if theirs else NO_PEER,
                f"≤ {limit} ms at p95",
                bool(np.percentile(mine[key], 95) <= limit),
            )


def _layer_rows(display: str, path: Path) -> Iterator[Row]:
    measured = ours(display, "layers", path)
    for key, work in (("step_ms", "step a volume"), ("crosshair_ms", "move the crosshair")):
        is_met = bool(np.percentile(measured[key], 95) <= FRAME_MS)
        target = f"≤ {FRAME_MS} ms at p95"
        yield Row(f"{work}, with three layers", _spread(measured[key]), "", target, is_met)


def _responsiveness_rows(display: str, path: Path) -> Iterator[Row]:
    def figures(measured: Measured) -> tuple[float, float]:
        return float(np.percentile(measured["step_ms"], 95)), max(measured["stalls_ms"])

    told, usual = "p95 {:.1f} ms, stall {:.0f} ms", figures(ours(display, "busy", path))
    for measure in MEASURES:
        undone = figures(ours(display, "busy", path, measure))
        yield Row(
            f"step a volume while the models run: the {measure}",
            told.format(*usual),
            f"without it: {told.format(*undone)}",
            "a gain",
            bool(np.less(usual, undone).any()),
        )


def _spread(milliseconds: list[float]) -> str:
    median, high = np.percentile(milliseconds, [50, 95])
    return f"{median:,.1f} ms, p95 {high:,.1f} ms"
