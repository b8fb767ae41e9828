"""Time and peak memory of a call or of a whole process."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.data import ROOT


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float  # peak resident memory
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.megabytes:,.0f} MB"


def median_seconds(call: Callable[[], object], repeats: int = 5) -> float:
    """After one call that warms the caches."""
    call()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def python_process(*arguments: str | Path, repeats: int = 3) -> Cost:
    """The run of median duration."""
    costs = sorted((_once(arguments) for _ in range(repeats)), key=lambda cost: cost.seconds)
    return costs[repeats // 2]


def _once(arguments: tuple[str | Path, ...]) -> Cost:
    # A child's peak starts from its parent's size, so a small process stands between them.
    start = time.perf_counter()
    finished = subprocess.run(
        [sys.executable, "-S", "-c", _REPORT_PEAK, sys.executable, *map(str, arguments)],
        cwd=ROOT,
        check=True,
        text=True,
        capture_output=True,
    )
    output, _, peak = finished.stdout.rstrip().rpartition("\n")
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(time.perf_counter() - start, int(peak) * unit / 1e6, output)


_REPORT_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
