"""The `batch` command, start-up of its cluster included."""

import csv
import json
import tempfile
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from benchmarks.data import SHARED
from benchmarks.measuring import Cost, python_process
from benchmarks.table import Row

ABIDE = SHARED / "abide" / "dparsf.csv"
PEOPLE = 900
PEOPLE_FOR_ALL_MODELS = 180
GROWTH = 10
ALLOWANCE = 1.2


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        small = _batch(Path(scratch, "small"), PEOPLE, "--model=consensus")
        each = 1000 * small.seconds / PEOPLE
        work = f"`batch`, `consensus`, {PEOPLE} ABIDE people"
        yield Row(work, f"{each:.0f} ms a person ({small})", "", "20 ms a person", each <= 20)

        large = _batch(Path(scratch, "large"), GROWTH * PEOPLE, "--model=consensus")
        time, memory = large.seconds / small.seconds, large.megabytes / small.megabytes
        yield Row(
            f"the same, {GROWTH * PEOPLE:,} rows (memory of the largest process)",
            f"{large} ({time:.1f}× the time, {memory:.2f}× the memory)",
            "",
            f"at most {GROWTH}× the time and {ALLOWANCE}× the memory",
            time <= GROWTH and memory <= ALLOWANCE,
        )

        every = _batch(Path(scratch, "every"), PEOPLE_FOR_ALL_MODELS)
        each = every.seconds / PEOPLE_FOR_ALL_MODELS
        work = f"`batch`, all models, {PEOPLE_FOR_ALL_MODELS} ABIDE people"
        yield Row(work, f"{each:.2f} s a person ({every})", "", "0.25 s a person", each <= 0.25)

        quality = _batch(Path(scratch, "quality"), PEOPLE, "--quality-only")
        yield Row(
            f"`batch --quality-only`, with QC-FC, {PEOPLE} people", str(quality), "", "", None
        )


def _batch(folder: Path, count: int, *options: str) -> Cost:
    """People from across the sites, repeated under new ids where `count` needs more."""
    with ABIDE.open() as file:
        people = list(csv.DictReader(file))
    folder.mkdir()
    with (folder / "cohort.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(people[0]))
        writer.writeheader()
        for number, row in enumerate(islice(cycle(people[:: max(1, PEOPLE // count)]), count)):
            writer.writerow(row | {"subject": number, "path": ABIDE.parent / row["path"]})
    output = folder / "out"
    cost = python_process(
        "main.py", "batch", folder / "cohort.csv", "-o", output, *options, repeats=1
    )
    assert json.loads((output / "run.json").read_text())["computed"] == count
    return cost
