"""Reads a scan of any supported format, whole or one volume at a time."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import chain, cycle, islice
from pathlib import Path

import numpy as np
from nibabel.spatialimages import SpatialImage

from ml_core.arrays import Array, Floats
from ml_core.findings import Finding, InputError, MachineError, info, warning
from ml_core.io.access import check_free_memory, is_folder, reading
from ml_core.io.filenames import choose_series, stem_of
from ml_core.io.images.echoes import (
    combined_echoes,
    echo_files,
    echo_mismatch,
    echo_volumes,
    is_run,
    one_echo,
)
from ml_core.io.images.formats import open_image, open_nibabel
from ml_core.io.images.modality import contrast_findings, modality_of_file, task_of
from ml_core.io.images.orientation import Orientation, with_sides
from ml_core.io.images.source import ImageSource
from ml_core.io.images.timing import resolve_slice_timing, resolve_tr
from ml_core.io.images.volume_folder import numbered_runs, open_volumes
from ml_core.io.kinds import is_dicom
from ml_core.io.layouts.bids import IDENTITY_FIELDS, entities, read_sidecars, sidecar_identity
from ml_core.progress import SILENT, Progress
from ml_core.values import Scan, Side, Sides, path_of

_PAGED_BYTES = 16 * 2**20


def read_scan(
    given: Path | str | SpatialImage,
    *,
    tr: float | None = None,
    series: str | None = None,
    first_side: Side | None = None,
    sides: Sides | None = None,
    progress: Progress = SILENT,
    on_first_volume: Callable[[Scan], None] | None = None,
) -> Scan:
    """Read an image file, a folder of numbered volumes, DICOM, or a nibabel image.

    `series` picks one of several in a folder. `first_side` is the side stored first, for a file
    that does not say, and `sides` overrules one that does. `on_first_volume` gets a one-volume
    scan while the rest is still on disk.
    """
    with reading(path_of(given)), opened_image(given, series, progress) as (source, progress):
        source = with_sides(source, first_side, sides)
        check_free_memory(source.name, source.volume_bytes * source.volume_count)
        volumes = source.empty_volumes(source.volume_count)
        scan = _as_scan(source, volumes, tr)
        missing = 0
        with ThreadPoolExecutor(1, "boldscope-paging") as helper:
            filled = source.fill(_paged_in(volumes, helper))
            for index, volume in enumerate(_reported(source, filled, progress)):
                if index == 0 and on_first_volume is not None:
                    on_first_volume(_as_scan(source, volumes[:1].copy(), tr))
                missing += _count_missing(volume)
        if source.echoes:
            echoes = partial(_echoes_again, path_of(given), series, Orientation.of(source))
            scan = replace(scan, echoes=echoes)
    return replace(scan, findings=(*scan.findings, *_missing_findings(missing, volumes.size)))


def stream_scan(
    given: Path | str | SpatialImage,
    *,
    tr: float | None = None,
    series: str | None = None,
    first_side: Side | None = None,
    sides: Sides | None = None,
    progress: Progress = SILENT,
) -> tuple[Scan, int, Iterator[Floats]]:
    """The first volume as a scan, the number of volumes, and each as `Scan.volume` gives it.

    Memory does not grow with the length of the run.
    """
    opened: list[tuple[Scan, int]] = []

    def stream() -> Iterator[Floats]:
        with reading(path_of(given)), opened_image(given, series, progress) as (source, rest):
            source = with_sides(source, first_side, sides)
            check_free_memory(source.name, 8 * source.volume_bytes)
            pair = source.empty_volumes(2)
            current = _as_scan(source, pair, tr)
            filled = source.fill(islice(cycle(pair), source.volume_count))
            for index, _ in enumerate(_reported(source, _one_ahead(filled), rest)):
                if index == 0:
                    opened.append((_as_scan(source, pair[:1].copy(), tr), source.volume_count))
                yield current.volume(index % 2)

    # Started here, so that dropping the iterator closes the file and removes converted DICOM.
    volumes = stream()
    first = next(volumes)
    return *opened[0], chain([first], volumes)


def first_volumes(source: ImageSource, count: int) -> Scan:
    """Read no more than the first `count` volumes of an opened image."""
    volumes = source.empty_volumes(min(count, source.volume_count))
    for _ in islice(source.fill(volumes), len(volumes)):
        pass
    return _as_scan(source, volumes, None)


def _echoes_again(path: Path, series: str | None, orientation: Orientation) -> Iterator[Floats]:
    with reading(path), opened_image(path, series, SILENT) as (source, _):
        if not source.echoes:
            raise MachineError(f"The echoes of {path.name} have changed: open it again.")
        for values in echo_volumes(source.echoes):
            yield np.moveaxis(orientation.view(values), 3, 0)


@contextmanager
def opened_image(
    given: Path | str | SpatialImage, series: str | None, progress: Progress
) -> Iterator[tuple[ImageSource, Progress]]:
    """The source, and the share of `progress` that is left for its voxels."""
    path = path_of(given)
    if not isinstance(given, str | os.PathLike):
        source = open_nibabel(given, path.name)
        yield _with_sidecars(source, path) if given.get_filename() else source, progress
        return
    folder = is_folder(path)
    runs = numbered_runs(path) if folder else {}
    if runs:
        files = runs[choose_series(path, list(runs), series)]
        source = open_volumes(path, files, progress.part(0, 0.2))
        source = _with_sidecars(source, next(iter(files.values())))
        yield replace(source, files=tuple(files.values())), progress.part(0.2, 1)
    elif is_dicom(path):
        from ml_core.io.dicom.converter import converted_dicom  # NIfTI needs no pydicom

        with converted_dicom(path, series, progress.part(0, 0.8)) as source:
            yield source, progress.part(0.8, 1)
    elif folder:
        raise InputError(f"{path} holds neither DICOM files nor a series of numbered 3D volumes.")
    else:
        yield _with_other_echoes(_with_sidecars(open_image(path), path), path), progress


def files_of_run(path: Path) -> list[Path]:
    """Return the echoes that opening `path` would combine, in order, or else `path` alone."""
    if len(files := echo_files(path)) > 1:
        with suppress(InputError):
            echoes = [_with_sidecars(open_image(file), file) for file in files]
            if all(map(is_run, echoes)) and not echo_mismatch(echoes):
                return files
    return [path]


def _with_other_echoes(source: ImageSource, path: Path) -> ImageSource:
    if not is_run(source):
        return source
    files = echo_files(path)
    try:
        echoes = [replace(_with_sidecars(open_image(f), f), files=(f,)) for f in files if f != path]
    except InputError as cause:
        return one_echo(source, str(cause))
    if not echoes and "echo" in entities(stem_of(path)):
        message = "The file is named as one of several echoes, and no other lies beside it."
        return source.with_findings(info("single_echo", message))
    return combined_echoes([replace(source, files=(path,)), *echoes], source)


def _paged_in(volumes: Array, helper: Executor) -> Iterator[Array]:
    """Each volume, after another core has touched its memory.

    The first write to fresh memory can take a third of the time of loading a compressed run.
    """
    step = max(1, _PAGED_BYTES // volumes[0].nbytes)
    yield from volumes[:1]
    ready = helper.submit(volumes[1 : 1 + step].fill, 0)
    for start in range(1, len(volumes), step):
        ready.result()
        ready = helper.submit(volumes[start + step : start + 2 * step].fill, 0)
        yield from volumes[start : start + step]


def _one_ahead(volumes: Iterator[Array]) -> Iterator[Array]:
    """Unpacks the next volume on another core while the caller works on this one."""
    with ThreadPoolExecutor(1, "boldscope-reading") as helper:
        coming = helper.submit(next, volumes, None)
        while (volume := coming.result()) is not None:
            coming = helper.submit(next, volumes, None)
            yield volume


def _with_sidecars(source: ImageSource, path: Path) -> ImageSource:
    metadata, findings = read_sidecars(path)
    modality = modality_of_file(path, metadata, source.volume_count)
    rest = {key: value for key, value in metadata.items() if key not in IDENTITY_FIELDS}
    if "task" not in entities(stem_of(path)) and (task := task_of(metadata)):
        rest.setdefault("TaskName", task)
    source = replace(source, metadata=rest, modality=modality, identity=sidecar_identity(metadata))
    contrast = contrast_findings(stem_of(path), metadata, modality, source.volume_count)
    return source.with_findings(*findings, *contrast)


def _reported(source: ImageSource, volumes: Iterator[Array], progress: Progress) -> Iterator[Array]:
    for index, volume in enumerate(volumes):
        progress((index + 1) / source.volume_count, f"Reading {source.name}")
        yield volume


def _as_scan(source: ImageSource, volumes: Array, tr: float | None) -> Scan:
    orientation = Orientation.of(source)
    scan = Scan(
        source.name,
        orientation.view(volumes),
        orientation.affine,
        source.slope,
        source.intercept,
        sides_known=source.sides_known,
        file_axes=orientation.file_axes,
        file_signs=orientation.file_signs,
        metadata=source.metadata,
        findings=source.findings,
        modality=source.modality,
        identity=source.identity,
        dicom_study=source.dicom_study,
        files=source.files,
        dicom_instances=source.dicom_instances,
    )
    if source.volume_count == 1:
        return scan
    tr, tr_findings = resolve_tr(tr, source.metadata, source.time_step)
    timing, timing_findings = resolve_slice_timing(
        source.metadata, source.slice_timing, source.slice_axis, source.grid, tr
    )
    scan = replace(scan, tr=tr, findings=(*scan.findings, *tr_findings, *timing_findings))
    if timing is None:
        return scan
    times = timing.times[::-1] if orientation.reverses(timing.axis) else timing.times
    return replace(scan, slice_axis=orientation.file_axes[timing.axis], slice_times=times)


def _count_missing(volume: Array) -> int:
    if volume.dtype.kind != "f":
        return 0
    return volume.size - int(np.count_nonzero(np.isfinite(volume)))


def _missing_findings(missing: int, total: int) -> list[Finding]:
    if not missing:
        return []
    message = f"{missing:,} of {total:,} values are NaN or infinite, and count as missing."
    return [warning("missing_voxels", message)]
