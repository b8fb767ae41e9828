"""Real scans under an atlas that falls a little off, for models to learn to ignore."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from ml_core.findings import InputError
from ml_core.progress import SILENT, Progress
from ml_core.subject import Subject
from ml_core.values import Inputs
from ml_core.workflow.measuring import with_signals
from ml_core.workflow.opening import open_subject
from ml_core.workflow.preparing import prepare

SHIFT_MM = 2.0


def shifted_pairs(
    scans: Sequence[Path], model: str, progress: Progress = SILENT
) -> Iterator[tuple[Subject, Subject]]:
    """Each scan in MNI space, paired with itself moved either way along each axis."""
    for path in progress.each(scans, "Shifting scans"):
        subject = prepare(open_subject(Inputs(path), progress.quiet), [model], progress.quiet)
        if subject.scan is None or subject.series is None:
            raise InputError(f"{path.name} is not a BOLD scan that can be brought to MNI space.")
        for axis, distance in product(range(3), (SHIFT_MM, -SHIFT_MM)):
            affine = subject.scan.affine.copy()
            affine[axis, 3] += distance
            moved = replace(subject, scan=replace(subject.scan, affine=affine))
            yield subject, with_signals(moved, progress.quiet)
