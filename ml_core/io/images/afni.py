"""AFNI's HEAD and BRIK: what nibabel leaves unread in the header."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from nibabel import brikhead

from ml_core.arrays import Array, Floats
from ml_core.io.images.source import ImageSource
from ml_core.io.images.timing import SliceTiming, TimeStep

_TIME_UNITS = {77001: "msec", 77002: "sec"}


def load_afni(header_file: Path, voxel_file: Path) -> Any:
    """Files from before 2008 have no matrix, only each axis's direction, origin and step."""
    with header_file.open(encoding="latin-1") as file:
        info = brikhead.parse_AFNI_header(file)
    if "IJK_TO_DICOM_REAL" not in info:
        matrix = np.zeros((3, 4))
        for axis, code in enumerate(info["ORIENT_SPECIFIC"][:3]):
            matrix[code // 2, [axis, 3]] = info["DELTA"][axis], info["ORIGIN"][axis]
        info["IJK_TO_DICOM_REAL"] = matrix.ravel().tolist()
    header = brikhead.AFNIHeader(info)
    voxels = brikhead.AFNIArrayProxy(str(voxel_file), header)
    return brikhead.AFNIImage(voxels, header.get_affine(), header)


def describe_afni(source: ImageSource, header: Any) -> ImageSource:
    if axis := header.info.get("TAXIS_NUMS"):
        unit = _TIME_UNITS.get(axis[2], "unknown")
        source = replace(source, time_step=TimeStep(float(header.get_zooms()[3]), unit))
        offsets = np.atleast_1d(header.info.get("TAXIS_OFFSETS", 0) if axis[1] else 0)
        if offsets.any():
            seconds = offsets / (1000 if unit == "msec" else 1)
            source = replace(source, slice_timing=SliceTiming(2, tuple(seconds.tolist())))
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
