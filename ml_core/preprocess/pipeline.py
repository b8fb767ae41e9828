"""From a scan to its derivatives in MNI space: made once, and then reused."""

import filecmp
import math
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import ml_core
from ml_core import cache
from ml_core.files import refuse_unwritable, replace_file
from ml_core.findings import InputError, MachineError
from ml_core.io.access import check_free_memory
from ml_core.io.fieldmaps.reader import FieldMap
from ml_core.io.sources import Source
from ml_core.preprocess.child import Child
from ml_core.preprocess.derivatives import Derivatives, find_cached, note_record, read_derivatives
from ml_core.preprocess.naming import BIDS_IGNORED, Names, cache_names, names_for
from ml_core.preprocess.request import Request, key_prefix, make_request
from ml_core.preprocess.resampling import mni_grid, storage_for
from ml_core.preprocess.settings import Settings
from ml_core.preprocess.writer import Writer, write_json
from ml_core.progress import SILENT, Progress
from ml_core.scratch import scratch_folder
from ml_core.values import Confounds, Scan

WORKING_BYTES = 350 * 2**20  # the registration's process, and the libraries of this one
WORKING_VOLUMES = 100  # of the raw run, as float32: the reference, and those being corrected
BYTES_A_VOLUME = 100_000  # of the voxels that are sampled for artefacts and confounds


def preprocess(
    scan: Scan,
    source: Path,
    t1: Source | Path | None,
    settings: Settings,
    output: Path | None,
    progress: Progress = SILENT,
    *,
    confounds: Confounds | None = None,
    sides_confirmed: bool = False,
    fieldmap: FieldMap | None = None,
    child: Child | None = None,
) -> Derivatives:
    """Preprocess `scan`, read from `source`, into the BIDS dataset `output` or else the cache.

    `confounds` give the motion of a run that was motion-corrected before. A registration that
    fails is no error: the derivatives show it, and say so in `registration_problem`. A full disk,
    too little memory or a crash is a `MachineError`. `child` is one that `start_registration` has
    had, and is used up.
    """
    _check_input(scan, settings)
    progress(0.0, "Starting")
    try:
        with child or Child() as child:
            start_registration(child, scan, with_t1=t1 is not None)
            request = make_request(
                scan,
                source,
                t1,
                settings,
                confounds,
                progress,
                sides_confirmed=sides_confirmed,
                fieldmap=fieldmap,
            )
            if output is None:
                derivatives = find_cached(request) or _into_cache(request, child, progress)
            else:
                names = names_for(request, source, t1.path if isinstance(t1, Source) else t1)
                derivatives = _into_dataset(request, output.absolute(), names, child, progress)
    except MemoryError as error:
        raise MachineError("Preprocessing needs more memory than is free.") from error
    except OSError as error:
        place = output or "The cache"
        raise MachineError(f"{place} could not be written: {error.strerror or error}.") from error
    return replace(derivatives, findings=request.findings + derivatives.findings)


def start_registration(child: Child, scan: Scan, *, with_t1: bool = False) -> None:
    """Let the child load its libraries and templates, unless the run may be in the cache.

    The run's first volume is enough.
    """
    if not cache.has_entry("derivatives", key_prefix(scan)):
        from ml_core.preprocess.normalisation import load_t1_templates, load_templates

        child.warm_up(load_templates)
        if with_t1:
            child.warm_up(load_t1_templates)


def memory_needed(
    grid_shape: tuple[int, ...],
    volume_count: int,
    settings: Settings | None = None,
    voxel_bytes: int = 2,
) -> int:
    """The bytes that preprocessing a run takes at its peak, beyond the run's own voxels."""
    mni = mni_grid((settings or Settings()).grid).voxels.size * voxel_bytes
    working = WORKING_BYTES + WORKING_VOLUMES * 4 * math.prod(grid_shape)
    return working + volume_count * (mni + BYTES_A_VOLUME)


def _check_input(scan: Scan, settings: Settings) -> None:
    if scan.volume_count < 2:
        raise InputError(f"{scan.name} is a single volume, and preprocessing needs a run.")
    if not scan.sides_known:
        raise InputError(f"{scan.name} does not record which side is left: say so first.")
    _check_memory(scan, settings, 2)


def _check_memory(scan: Scan, settings: Settings, voxel_bytes: int) -> None:
    needed = memory_needed(scan.grid_shape, scan.volume_count, settings, voxel_bytes)
    if scan.echoes:
        needed += scan.stored.nbytes
    check_free_memory(f"Preprocessing {scan.name}", needed)


def _into_cache(request: Request, child: Child, progress: Progress) -> Derivatives:
    names = cache_names(request)
    with scratch_folder(cache.private_folder("derivatives")) as scratch:
        _compute(request, scratch, names, child, progress)
        folder = cache.new_entry("derivatives", request.key)
        _move(scratch, _files_in(scratch, names), folder)
    return _published(request, folder / names.record)


def _into_dataset(
    request: Request, root: Path, names: Names, child: Child, progress: Progress
) -> Derivatives:
    record = root / names.record
    if found := read_derivatives(record, request.key, request.settings):
        return found
    if os.path.lexists(record):
        raise _taken(record)
    refuse_unwritable(root)
    root.mkdir(parents=True, exist_ok=True)
    with scratch_folder(root) as scratch:
        _compute(request, scratch, names, child, progress)
        # Runs share their T1's files, and a job that was killed may have moved some of its own.
        files = [
            name
            for name in _files_in(scratch, names)
            if not ((root / name).is_file() and filecmp.cmp(root / name, scratch / name, False))
        ]
        for name in files:
            if os.path.lexists(root / name):
                raise _taken(root / name)
        if all(each.name.startswith((".", "sub-")) for each in root.iterdir()):
            files = [
                name for name in describe_dataset(scratch) if not (root / name).exists()
            ] + files
        _move(scratch, files, root)
    return _published(request, record)


def _compute(
    request: Request, folder: Path, names: Names, child: Child, progress: Progress
) -> None:
    from ml_core.preprocess.steps import run_steps

    storage = storage_for(request.scan)
    _check_memory(request.scan, request.settings, storage.dtype.itemsize)
    run_steps(request, storage, child, Writer(folder, names), progress)


def _files_in(folder: Path, names: Names) -> list[Path]:
    """List the files with the record last, so that it vouches for the others."""
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(files, key=lambda name: name.name == names.record.name)


def _move(source: Path, files: list[Path], root: Path) -> None:
    for name in files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        replace_file(source / name, root / name)


def _published(request: Request, record: Path) -> Derivatives:
    with suppress(OSError):  # a cache that fails costs only time
        note_record(request.key, record)
    derivatives = read_derivatives(record, request.key, request.settings)
    if derivatives is None:
        raise MachineError(f"The files in {record.parent} changed while they were being written.")
    return derivatives


def _taken(path: Path) -> InputError:
    return InputError(
        f"{path} already exists, and is not the intact result of this input and these settings: "
        "choose another folder."
    )


def describe_dataset(folder: Path) -> list[Path]:
    description = {
        "Name": "boldscope derivatives",
        "BIDSVersion": "1.9.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "boldscope", "Version": ml_core.__version__}],
    }
    names = [Path("dataset_description.json"), Path(".bidsignore")]
    write_json(folder / names[0], description)
    (folder / names[1]).write_text("\n".join([*BIDS_IGNORED, ""]), "utf-8")
    return names
