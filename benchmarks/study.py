"""One rating, and one run's fingerprint, in a study of ten thousand runs."""

import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import median_seconds
from benchmarks.table import Row
from ml_core.cohort.fingerprint import fingerprint
from ml_core.cohort.ratings import Grade, Ratings
from ml_core.values import Inputs

RUNS = 10_000
FEW = 100


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        few, many = _runs(Path(scratch, "few"), FEW), _runs(Path(scratch, "many"), RUNS)
        small, large = (_fingerprint_ms(runs) for runs in (few, many))
        yield Row(
            f"one run's fingerprint in a folder of {RUNS:,}",
            f"{large:.1f} ms ({small:.1f} ms in a folder of {FEW})",
            "",
            "the same in both",
            large <= 1.5 * small,
        )
        ms = _rating_ms(many)
        yield Row(
            f"one rating among {RUNS:,}, until it is on disk", f"{ms:.0f} ms", "", "20 ms", ms <= 20
        )


def _runs(folder: Path, count: int) -> list[Inputs]:
    folder.mkdir()
    runs = [Inputs(folder / f"sub-{number:05}_task-rest_bold.nii.gz") for number in range(count)]
    for run in runs:
        run.path.write_bytes(bytes(1000))
    return runs


def _fingerprint_ms(runs: list[Inputs]) -> float:
    return 1000 * median_seconds(lambda: list(map(fingerprint, runs[:FEW]))) / FEW


def _rating_ms(runs: list[Inputs]) -> float:
    folder, now = runs[0].path.parent, time.time()
    rating = {
        "grade": ["pass", now],
        "file": ["0123456789abcdef", now],
        "note": ["slight ghost", now],
    }
    stored = {"format_version": 1, "ratings": {run.path.name: rating for run in runs}}
    (folder / "boldscope-ratings.json").write_text(json.dumps(stored))
    ratings = Ratings(folder)

    def rate() -> None:
        ratings.refresh()
        ratings.set_grade(runs[0].path.name, Grade.FAIL)

    return 1000 * median_seconds(rate, repeats=15)
