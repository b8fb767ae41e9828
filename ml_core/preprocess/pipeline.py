"""From a scan to its derivatives in MNI space: made once, in a child process, and then reused."""

import math
import tempfile
from dataclasses import replace
from pathlib import Path

import ml_core
from ml_core.files import written_atomically
from ml_core.findings import InputError, MachineError
from ml_core.io.access import check_free_memory
from ml_core.preprocess import cache
from ml_core.preprocess.child import run_in_child
from ml_core.preprocess.derivatives import (
    CONFOUNDS_SUFFIX,
    RECORD_SUFFIX,
    Derivatives,
    derivative_stem,
    input_key,
    read_derivatives,
)
from ml_core.preprocess.history import History
from ml_core.preprocess.request import Request
from ml_core.preprocess.resampling import mni_grid
from ml_core.preprocess.settings import Settings
from ml_core.preprocess.writer import write_json
from ml_core.progress import SILENT, Progress
from ml_core.values import Confounds, Scan


def preprocess(
    scan: Scan,
    source: Path,
    t1: Path | None,
    settings: Settings,
    output: Path | None,
    progress: Progress = SILENT,
    *,
    confounds: Confounds | None = None,
) -> Derivatives:
    """Preprocess `scan`, read from `source`, into the folder `output` or else into the cache.

    `confounds` give the motion of a run that was motion-corrected before. A registration that
    fails is no error: the derivatives show it, and say so in `registration_problem`.
    """
    _check_input(scan, settings)
    progress(0.0, "Starting")
    stem = derivative_stem(source)
    key = input_key(source, scan, t1, settings, confounds, progress)
    folder = cache.folder_for(key) if output is None else output.absolute()
    record = folder / f"{stem}{RECORD_SUFFIX}"
    known = cache.records_for(key, record.name) if output is None else [record]
    for candidate in known:
        if found := read_derivatives(candidate, key, settings):
            return found
    if output is not None:
        _refuse_taken([record, folder / f"{stem}{CONFOUNDS_SUFFIX}"])  # before the work, too

    try:
        folder.mkdir(parents=True, exist_ok=True)
        is_new_dataset = output is not None and not any(folder.iterdir())
        with tempfile.TemporaryDirectory(prefix=".part-", dir=folder) as scratch:
            first = replace(scan, stored=scan.stored[..., :1].copy())
            history = History.of(scan, source)
            request = Request(Path(scratch), stem, key, first, history, t1, confounds, settings)
            request.store_run(scan, progress.part(0, 0.02))
            run_in_child(_run_steps, request, progress=progress.part(0.02, 1))
            _publish(Path(scratch), record, may_replace=output is None)
        if is_new_dataset:
            _describe_dataset(folder)
    except OSError as error:
        raise MachineError(f"{folder} could not be written: {error.strerror or error}.") from error
    cache.remember(key, record)
    derivatives = read_derivatives(record, key, settings)
    if derivatives is None:
        raise InputError(f"The files in {folder} changed while they were being written.")
    return derivatives


def _run_steps(request: Request, progress: Progress) -> None:
    from ml_core.preprocess.steps import run_steps

    run_steps(request, progress)


def _check_input(scan: Scan, settings: Settings) -> None:
    if scan.volume_count < 2:
        raise InputError(f"{scan.name} is a single volume, and preprocessing needs a run.")
    if not scan.sides_known:
        raise InputError(f"{scan.name} does not record which side is left: say so first.")
    needed = memory_needed(scan.grid_shape, scan.volume_count, settings)
    check_free_memory(f"Preprocessing {scan.name}", needed)


def memory_needed(
    grid_shape: tuple[int, ...], volume_count: int, settings: Settings | None = None
) -> int:
    """The bytes that preprocessing a run takes at its peak, beyond the run's own voxels."""
    voxels = math.prod(grid_shape) + mni_grid((settings or Settings()).grid).voxels.size
    return 5 * voxels * volume_count


def _publish(scratch: Path, record: Path, *, may_replace: bool) -> None:
    """Move whole files into place. The record comes last, so it vouches for the others."""
    names = sorted((file.name for file in scratch.iterdir()), key=lambda name: name == record.name)
    if not may_replace:
        _refuse_taken([record.with_name(name) for name in names])
    for name in names:
        (scratch / name).replace(record.with_name(name))


def _refuse_taken(paths: list[Path]) -> None:
    for path in paths:
        if path.is_symlink() or path.exists():
            raise InputError(
                f"{path} already exists, and is not the intact result of this input and these "
                "settings: choose another folder."
            )


def _describe_dataset(folder: Path) -> None:
    description = {
        "Name": "boldscope derivatives",
        "BIDSVersion": "1.9.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "boldscope", "Version": ml_core.__version__}],
    }
    with written_atomically(folder / "dataset_description.json", overwrite=True) as scratch:
        write_json(scratch, description)
