"""Opens one image file, of any format that nibabel reads as a volume."""

import logging
import math
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel import brikhead, parrec

from ml_core.arrays import Array, Floats
from ml_core.findings import BoldscopeError, InputError, Topic, warning
from ml_core.io.access import check_free_memory, check_voxel_limit, folder_entries
from ml_core.io.filenames import split_name
from ml_core.io.images.afni import describe_afni, load_afni
from ml_core.io.images.nifti import describe_analyze
from ml_core.io.images.orientation import is_invertible
from ml_core.io.images.source import ImageSource
from ml_core.io.images.timing import TimeStep
from ml_core.io.images.voxels import (
    check_compression,
    check_length,
    decoding,
    fill_from_file,
    open_bytes,
)

_OTHER_HALF = {
    ".hdr": ".img",
    ".img": ".hdr",
    ".head": ".brik",
    ".brik": ".head",
    ".par": ".rec",
    ".rec": ".par",
}


def open_image(path: Path) -> ImageSource:
    header_file, voxel_file = _halves(path)
    with decoding(header_file), np.errstate(all="ignore"):  # a damaged header may overflow
        try:
            source = _describe(_load(header_file, voxel_file), header_file, voxel_file)
        except (BoldscopeError, MemoryError):
            raise
        except Exception as error:  # each of nibabel's parsers fails in ways of its own
            with open_bytes(header_file) as file:
                file.read(2**20)  # if it is cut short or corrupt, that is the better sentence
            raise InputError(
                f"{header_file.name} is not an image that can be read: "
                "its header is damaged, truncated or of another format."
            ) from error
    return _placed(source)


def open_nibabel(image: Any, name: str) -> ImageSource:
    """A caller's own image, as it now stands in memory. It is never changed."""
    _refuse_surface(image, name)
    is_on_disk = nib.is_proxy(image.dataobj) and image.get_filename()
    if is_on_disk and not isinstance(image, nib.Nifti1Pair):
        return open_image(Path(image.get_filename()))
    file = getattr(image.dataobj, "file_like", None)
    if is_on_disk and isinstance(file, str):
        source = _contiguous(image, name, Path(file))
    else:
        source = _in_memory(np.asanyarray(image.dataobj), image.affine, name)
    if isinstance(image, nib.MGHImage):
        return _placed(replace(source, time_step=TimeStep(float(image.header["tr"]), "msec")))
    # A new image, since making one brings the header up to date with an affine that was edited.
    kind = type(image) if isinstance(image, nib.Nifti1Pair) else nib.Nifti1Image
    header = kind(image.dataobj, image.affine, image.header).header
    return _placed(describe_analyze(source, header, None))


def _placed(source: ImageSource) -> ImageSource:
    if not is_invertible(source.affine):
        raise InputError(f"{source.name} is damaged: it does not say where its voxels lie.")
    return source


def _halves(path: Path) -> tuple[Path, Path]:
    """The file with the header and the file with the voxels, whichever of them was chosen."""
    check_compression(path)
    stem, suffix = split_name(path.name)
    if suffix == ".gii":
        raise InputError(f"{path.name} is a GIFTI surface file, not a volume.")
    if suffix not in _OTHER_HALF:
        return path, path
    wanted = _OTHER_HALF[suffix]
    other = path.with_name(stem + wanted + path.name[len(stem + suffix) :])
    if not other.exists():
        names = [entry.name for entry in folder_entries(path.parent)]
        found = [name for name in names if split_name(name) == (stem, wanted)]
        if not found:
            raise InputError(f"{path.name} is half of a pair, and its {wanted} file is missing.")
        other = path.with_name(found[0])
    check_compression(other)
    return (path, other) if suffix in (".hdr", ".head", ".par") else (other, path)


def _load(header_file: Path, voxel_file: Path) -> Any:
    if split_name(header_file.name)[1] == ".head":
        return load_afni(header_file, voxel_file)
    thread = threading.get_ident()

    def is_anothers(record: logging.LogRecord) -> bool:
        return threading.get_ident() != thread

    # Its repairs to our file become findings. What it says of the user's own files still shows.
    nib.imageglobals.logger.addFilter(is_anothers)
    try:
        image = nib.load(header_file)
    finally:
        nib.imageglobals.logger.removeFilter(is_anothers)
    _refuse_surface(image, header_file.name)
    return image


def _refuse_surface(image: Any, name: str) -> None:
    if isinstance(image, nib.Cifti2Image | nib.GiftiImage):
        kind = "CIFTI" if isinstance(image, nib.Cifti2Image) else "GIFTI"
        raise InputError(f"{name} is a {kind} file of surface data, not a volume.")


def _describe(image: Any, header_file: Path, voxel_file: Path) -> ImageSource:
    if isinstance(image, nib.Minc1Image):
        return _minc(image, header_file)
    if isinstance(image, parrec.PARRECImage):
        return _parrec(image, header_file, voxel_file)
    source = _contiguous(image, header_file.name, voxel_file)
    if isinstance(image, brikhead.AFNIImage):
        return describe_afni(source, image.header)
    if isinstance(image, nib.MGHImage):
        with open_bytes(header_file) as file:  # nibabel overwrites this flag as it loads
            is_oriented = any(file.read(30)[28:])
        step = TimeStep(float(image.header["tr"]), "msec")
        return replace(source, time_step=step, sides_known=is_oriented)
    return describe_analyze(source, image.header, header_file)


def _layout(name: str, shape: tuple[int, ...]) -> tuple[tuple[int, int, int], int]:
    x, y, z, *rest = (*(int(size) for size in shape), 1, 1)
    if min(shape, default=0) < 1:
        raise InputError(f"{name} holds no voxels: its header gives the shape {shape}.")
    if sum(size > 1 for size in rest) > 1:
        raise InputError(
            f"{name} has several values for each voxel and time point (shape {shape}), "
            "so it is not one series of volumes."
        )
    return (x, y, z), math.prod(rest)


def _check_type(name: str, dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "biuf":
        what = "complex numbers" if dtype.kind == "c" else "RGB colours"
        raise InputError(f"{name} holds {what}, not one intensity for each voxel.")


def _in_memory(values: Array, affine: Floats | None, name: str) -> ImageSource:
    _check_type(name, values.dtype)
    grid, count = _layout(name, values.shape)
    dtype = np.dtype(np.uint8 if values.dtype.kind == "b" else values.dtype.name)
    fill = partial(_copy, values.reshape(*grid, count))
    return ImageSource(name, grid, count, dtype, np.eye(4) if affine is None else affine, fill)


def _copy(values: Array, volumes: Iterable[Array]) -> Iterator[Array]:
    for volume, given in zip(volumes, values.T, strict=False):
        volume[...] = given
        yield volume


def _contiguous(image: Any, name: str, voxel_file: Path) -> ImageSource:
    """NIfTI, Analyze, MGH and AFNI all store one volume after another."""
    proxy = image.dataobj
    _check_type(name, proxy.dtype)
    grid, count = _layout(name, proxy.shape)
    size = math.prod(grid) * count * proxy.dtype.itemsize
    check_voxel_limit(name, size)
    check_length(voxel_file, proxy.offset + size)
    fill = partial(fill_from_file, voxel_file, proxy.offset, not proxy.dtype.isnative)
    dtype = np.dtype(proxy.dtype.name)
    slope, intercept = float(proxy.slope), float(proxy.inter)
    return ImageSource(name, grid, count, dtype, image.affine, fill, slope, intercept)


def _minc(image: Any, path: Path) -> ImageSource:
    """MINC puts time first, and nibabel's header leaves out its step."""
    if len(image.shape) <= 3:
        return _decoded_whole(image, path, image.shape, np.asarray)
    shape = (*image.shape[1:], image.shape[0])
    source = _decoded_whole(image, path, shape, lambda values: np.moveaxis(values, 0, -1))
    time = image.dataobj.minc_file._dims[0]
    unit = "sec" if getattr(time, "units", b"") in (b"s", b"seconds") else "unknown"
    return replace(source, time_step=TimeStep(float(getattr(time, "step", 0)), unit))


def _parrec(image: Any, header_file: Path, voxel_file: Path) -> ImageSource:
    source = _decoded_whole(image, header_file, image.shape, np.asarray)
    stored_bytes = math.prod(image.shape) * image.get_data_dtype().itemsize
    check_length(voxel_file, stored_bytes)
    varying = sorted(set(image.header.get_volume_labels()) - {"dynamic scan number"})
    if varying:
        message = f"The volumes differ in {', '.join(varying)}, so they are not one time series."
        return replace(source, findings=(warning("not_a_time_series", message, Topic.RUN),))
    step = float(image.header.general_info["repetition_time"][0])
    return replace(source, time_step=TimeStep(step / 1000, "sec"))


def _decoded_whole(
    image: Any, path: Path, shape: tuple[int, ...], time_last: Callable[[Array], Array]
) -> ImageSource:
    """Open a format that scales or orders each slice by itself, which nibabel decodes in one go."""
    grid, count = _layout(path.name, shape)
    size = math.prod(shape) * np.dtype(np.float32).itemsize
    check_voxel_limit(path.name, size)

    def fill(volumes: Iterable[Array]) -> Iterator[Array]:
        check_free_memory(path.name, 3 * size)  # nibabel scales in double precision
        with decoding(path):
            values = time_last(np.asarray(image.dataobj)).reshape(*grid, count)
        yield from _copy(values, volumes)

    return ImageSource(path.name, grid, count, np.dtype(np.float32), image.affine, fill)
