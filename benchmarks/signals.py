"""The checks, the default mode map and a user's atlas, on a small and a large run."""

from collections.abc import Iterator
from pathlib import Path

from nilearn.maskers import NiftiLabelsMasker

from benchmarks.data import SHARED, large_run, mni_run
from benchmarks.measuring import median_seconds
from benchmarks.table import Row
from ml_core.io.atlas import read_atlas
from ml_core.values import Inputs
from ml_core.workflow.denoising import seed_mapper
from ml_core.workflow.extracting import raw_series
from ml_core.workflow.measuring import add_signals_and_quality
from ml_core.workflow.opening import open_subject


def rows() -> Iterator[Row]:
    yield from _of_run("3 mm, 156 volumes", mni_run())
    yield from _of_run("2 mm, 300 volumes", large_run())
    yield _users_atlas()


def _of_run(size: str, path: Path) -> Iterator[Row]:
    subject = open_subject(Inputs(path))
    checks = median_seconds(lambda: add_signals_and_quality(subject), 3)
    yield Row(f"space, regional series and every check: {size}", f"{checks:.2f} s", "", "", None)
    first = median_seconds(lambda: seed_mapper(subject).correlate(), 3)
    moved = median_seconds(seed_mapper(subject).correlate, 21)
    yield Row(
        f"default mode map: {size}",
        f"{first:.2f} s; a moved seed {moved * 1e3:.0f} ms",
        "",
        "1 s; 100 ms",
        first <= 1 and moved <= 0.1,
    )


def _users_atlas() -> Row:
    atlas = next((SHARED / "atlas" / "schaefer").glob("*400Parcels*.nii.gz"))
    ours = median_seconds(lambda: raw_series(Inputs(mni_run()), atlas=read_atlas(atlas)), 3)
    peer = median_seconds(
        lambda: NiftiLabelsMasker(atlas, standardize=None).fit_transform(mni_run()), 3
    )
    return Row(
        "Schaefer's 400 series, from the files",
        f"{ours:.2f} s ({peer / ours:.1f}×)",
        f"nilearn: {peer:.2f} s",
        "faster",
        ours < peer,
    )
