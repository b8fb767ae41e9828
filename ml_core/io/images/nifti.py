"""What a NIfTI or Analyze header says, and how far it can be believed."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.affines import apply_affine, from_matvec, voxel_sizes
from nibabel.nifti1 import Nifti1Header, unit_codes
from nibabel.spatialimages import HeaderDataError

from ml_core.arrays import Floats
from ml_core.findings import Finding, InputError, info, warning
from ml_core.io.filenames import stem_of
from ml_core.io.images.orientation import is_invertible
from ml_core.io.images.source import ImageSource
from ml_core.io.images.timing import SliceTiming, TimeStep
from ml_core.io.images.voxels import open_bytes

_SAME_PLACE_MM = 0.1
# Matrices, displacements and vectors, then FNIRT's fields. ITK also calls a long series a vector.
_VECTOR_INTENTS = (*range(1004, 1008), *range(2006, 2010))
_MOST_COMPONENTS = 9
_SPACE_BITS, _TIME_BITS = 0x07, 0x38


def describe_analyze(source: ImageSource, header: Any, header_file: Path | None) -> ImageSource:
    """Add what the header of a NIfTI or Analyze image says about space and time."""
    if header_file is not None:
        source = source.with_findings(*_repairs(type(header), header_file))
    step = float(header["pixdim"][max(len(header.get_zooms()), 4)])
    if not isinstance(header, Nifti1Header):
        affine = _spm_matrix(header_file) if header_file else None
        source = replace(source, time_step=TimeStep(step), sides_known=affine is not None)
        return source if affine is None else replace(source, affine=affine)
    if int(header["intent_code"]) in _VECTOR_INTENTS and source.volume_count <= _MOST_COMPONENTS:
        raise InputError(
            f"{source.name} is a vector image, such as a registration's warp, not a scan."
        )
    source = _in_millimetres(_placed(source, header), _unit(header, _SPACE_BITS))
    unit = _unit(header, _TIME_BITS)
    if len(header.get_zooms()) > 4:  # (x, y, z, 1, t) keeps its step in either place
        step = step if step not in (0, 1) else float(header.get_zooms()[3])
    if all(size == 1 for size in header.get_zooms()) and source.volume_count > 1:
        message = "Every voxel size is 1, which may be a placeholder: proportions may be wrong."
        source, unit = source.with_findings(warning("voxel_size_doubtful", message)), "unknown"
    slice_axis = header.get_dim_info()[2]
    return replace(
        source,
        time_step=TimeStep(step, unit),
        slice_axis=2 if slice_axis is None else slice_axis,
        slice_timing=_slice_timing(header),
    )


def _unit(header: Nifti1Header, bits: int) -> str:
    return str(unit_codes.label.get(int(header["xyzt_units"]) & bits, "unknown"))


def _repairs(header_class: Any, header_file: Path) -> list[Finding]:
    """The guesses that nibabel makes while loading, of which it only writes a log line."""
    with open_bytes(header_file) as file:
        stored = header_class(file.read(header_class.template_dtype.itemsize), check=False)
    findings = []
    if not np.all(stored["pixdim"][1:4]):
        message = "The header gives a voxel size of 0, so proportions may be wrong."
        findings.append(warning("voxel_size_missing", message))
    if isinstance(stored, Nifti1Header):
        findings += [
            warning("form_code_invalid", f"The {form} has an invalid code, and was ignored.")
            for form in ("sform", "qform")
            if int(stored[f"{form}_code"]) not in range(6)
        ]
    return findings


def _spm_matrix(header_file: Path) -> Floats | None:
    """SPM's `mat` variable settles left and right; its older `M` does not."""
    endings = (".mat", ".MAT", ".mat.gz")
    files = (header_file.with_name(stem_of(header_file) + ending) for ending in endings)
    if (path := next(filter(Path.is_file, files), None)) is None:
        return None
    from scipy.io import loadmat

    try:
        with open_bytes(path) as file:
            matrix = np.atleast_3d(loadmat(file, variable_names=["mat"])["mat"])[..., 0]
        return np.asarray(matrix.reshape(4, 4) @ from_matvec(np.eye(3), np.ones(3)))  # from 1
    except Exception:  # scipy fails in many ways on another program's file of that name
        return None


def _placed(source: ImageSource, header: Nifti1Header) -> ImageSource:
    """The sform, else the qform, as nibabel chooses, except that a broken one is passed over."""
    forms = {"sform": header.get_sform(coded=True)[0], "qform": _qform(header)}
    usable = {name: form for name, form in forms.items() if form is not None}
    for name in [name for name, form in usable.items() if not is_invertible(form)]:
        del usable[name]
        message = f"The {name} does not describe a volume, and was ignored."
        source = source.with_findings(warning("form_invalid", message))
    if not usable:
        return replace(source, affine=header.get_base_affine(), sides_known=False)
    if len(usable) == 2 and np.linalg.det(usable["sform"]) * np.linalg.det(usable["qform"]) < 0:
        source = replace(source, mirrored_affine=usable["qform"])
    elif len(usable) == 2 and (finding := _disagreement(source.grid, *usable.values())):
        source = source.with_findings(finding)
    return replace(source, affine=next(iter(usable.values())))


def _qform(header: Nifti1Header) -> Any:
    try:
        return header.get_qform(coded=True)[0]
    except (HeaderDataError, ValueError):
        return np.zeros((4, 4))


def _disagreement(grid: tuple[int, int, int], sform: Floats, qform: Floats) -> Finding | None:
    corners = np.indices((2, 2, 2)).reshape(3, -1).T * grid
    apart = np.linalg.norm(apply_affine(sform - qform, corners), axis=1).max()
    if apart < _SAME_PLACE_MM:
        return None
    message = f"The sform and qform differ by up to {apart:.1f} mm; the sform is used."
    return warning("forms_differ", message)


def _in_millimetres(source: ImageSource, unit: str) -> ImageSource:
    """Honour metres and microns only where the sizes bear them out: the field is often junk."""
    factor = {"meter": 1e3, "micron": 1e-3}.get(unit)
    if factor is None or not 0.05 <= factor * voxel_sizes(source.affine).mean() <= 50:
        return source
    scale, mirrored = np.diag([factor, factor, factor, 1]), source.mirrored_affine
    mirrored = None if mirrored is None else scale @ mirrored
    source = replace(source, affine=scale @ source.affine, mirrored_affine=mirrored)
    return source.with_findings(info("space_unit", f"The header's {unit}s were converted to mm."))


def _slice_timing(header: Nifti1Header) -> SliceTiming | None:
    try:
        times = header.get_slice_times()
    except (HeaderDataError, KeyError):
        return None
    if None in times or not any(times):
        return None
    scale = 1e-3 if _unit(header, _TIME_BITS) == "msec" else 1.0
    return SliceTiming(header.get_dim_info()[2], tuple(scale * float(time) for time in times))
