"""Volumes from a whole head of 1 mm, as one command: the first time, and from the cache."""

import json
from collections.abc import Iterator

from benchmarks.data import SHARED
from benchmarks.measuring import python_process
from benchmarks.table import Row


def rows() -> Iterator[Row]:
    head = SHARED / "t1_volumetry" / "aomic" / "sub-0001_orig.mgz"
    command = ("main.py", "volumes", head, "--age", "25", "--json")
    first = python_process(*command, repeats=1)
    if "hippocampus" not in json.loads(first.output)["volumes"]:
        raise RuntimeError("The head was not measured: the time would mean nothing.")
    is_met = first.seconds <= 25 and first.megabytes <= 2048
    yield Row("volumes of a 1 mm head", str(first), "", "25 s, 2 GB", is_met)
    yield Row("the same, from the cache", str(python_process(*command)), "", "", None)
