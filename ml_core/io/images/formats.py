"""Opens one image file, of any format that nibabel reads as a volume."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel import brikhead, parrec

from ml_core.arrays import Array, Floats
from ml_core.findings import InputError, warning
from ml_core.io.access import check_free_memory, check_voxel_limit, folder_entries
from ml_core.io.filenames import split_name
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

# Its header repairs reach the person as findings, not as lines on stderr.
nib.imageglobals.logger.disabled = True
warnings.filterwarnings("ignore", category=UserWarning, module=r"nibabel\.")

_OTHER_HALF = {
    ".hdr": ".img",
    ".img": ".hdr",
    ".head": ".brik",
    ".brik": ".head",
    ".par": ".rec",
    ".rec": ".par",
}
_AFNI_TIME_UNITS = {77001: "msec", 77002: "sec"}


def open_image(path: Path) -> ImageSource:
    header_file, voxel_file = _halves(path)
    with decoding(header_file), np.errstate(all="ignore"):  # a damaged header may overflow
        try:
            source = _describe(_load(header_file), header_file, voxel_file)
        except (InputError, MemoryError):
            raise
        except Exception as error:  # each of nibabel's parsers fails in ways of its own
            with open_bytes(header_file) as file:
                file.read(2**20)  # if it is cut short or corrupt, that is the better sentence
            raise InputError(
                f"{header_file.name} is not an image that can be read: "
                "its header is damaged, truncated or of another format."
            ) from error
    if not is_invertible(source.affine):
        raise InputError(f"{header_file.name} is damaged: it does not say where its voxels lie.")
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


def _load(header_file: Path) -> Any:
    image = nib.load(header_file)
    if isinstance(image, nib.Cifti2Image):
        raise InputError(f"{header_file.name} is a CIFTI file of surface data, not a volume.")
    return image


def _describe(image: Any, header_file: Path, voxel_file: Path) -> ImageSource:
    if isinstance(image, nib.Minc1Image):
        return _minc(image, header_file)
    if isinstance(image, parrec.PARRECImage):
        return _parrec(image, header_file, voxel_file)
    source = _contiguous(image, header_file.name, voxel_file)
    if isinstance(image, brikhead.AFNIImage):
        return _afni(source, image.header)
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


def _contiguous(image: Any, name: str, voxel_file: Path) -> ImageSource:
    """NIfTI, Analyze, MGH and AFNI all store one volume after another."""
    proxy = image.dataobj
    if proxy.dtype.kind not in "iuf":
        what = "complex numbers" if proxy.dtype.kind == "c" else "RGB colours"
        raise InputError(f"{name} holds {what}, not one intensity for each voxel.")
    grid, count = _layout(name, proxy.shape)
    size = math.prod(grid) * count * proxy.dtype.itemsize
    check_voxel_limit(name, size)
    check_length(voxel_file, proxy.offset + size)
    fill = partial(fill_from_file, voxel_file, proxy.offset, not proxy.dtype.isnative)
    dtype = np.dtype(proxy.dtype.name)
    slope, intercept = float(proxy.slope), float(proxy.inter)
    return ImageSource(name, grid, count, dtype, image.affine, fill, slope, intercept)


def _afni(source: ImageSource, header: Any) -> ImageSource:
    axis = header.info.get("TAXIS_NUMS")
    if axis:
        unit = _AFNI_TIME_UNITS.get(axis[2], "unknown")
        source = replace(source, time_step=TimeStep(float(header.get_zooms()[3]), unit))
    factors = header.get_data_scaling()
    if factors is None:
        return source
    if len(set(factors)) == 1:
        return replace(source, slope=float(factors[0]))
    return replace(source, dtype=np.dtype(np.float32), fill=partial(_fill_scaled, source, factors))


def _fill_scaled(source: ImageSource, factors: Floats, volumes: Iterable[Array]) -> Iterator[Array]:
    stored = source.fill([source.empty_volumes(1)[0]] * source.volume_count)
    for values, factor, volume in zip(stored, factors, volumes, strict=False):
        yield np.multiply(values, factor, out=volume, casting="unsafe")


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
        return replace(source, findings=(warning("not_a_time_series", message),))
    step = float(image.header.general_info["repetition_time"][0])
    return replace(source, time_step=TimeStep(step / 1000, "sec"))


def _decoded_whole(
    image: Any, path: Path, shape: tuple[int, ...], time_last: Callable[[Array], Array]
) -> ImageSource:
    """For formats that scale or order each slice by itself, which nibabel decodes in one go."""
    grid, count = _layout(path.name, shape)
    size = math.prod(shape) * np.dtype(np.float32).itemsize
    check_voxel_limit(path.name, size)

    def fill(volumes: Iterable[Array]) -> Iterator[Array]:
        check_free_memory(path.name, 3 * size)  # nibabel scales in double precision
        with decoding(path):
            values = time_last(np.asarray(image.dataobj)).reshape(*grid, count)
        for volume, decoded in zip(volumes, values.T, strict=False):
            volume[...] = decoded
            yield volume

    return ImageSource(path.name, grid, count, np.dtype(np.float32), image.affine, fill)
