"""Reads regional time series: one signal for each of the 116 AAL regions."""

from pathlib import Path

import numpy as np

from ml_core.arrays import Array, Floats, Mask
from ml_core.findings import Finding, InputError, warning
from ml_core.io.access import TABLE_LIMIT_BYTES, check_table_file, reading
from ml_core.io.bids import read_sidecars
from ml_core.io.cells import read_rows
from ml_core.io.matrix import Matrix, matrix_of
from ml_core.io.series_layout import arrange
from ml_core.io.timing import settle_tr
from ml_core.regions import REGION_COUNT, REGION_NAMES
from ml_core.values import RegionalSeries

_MOST_NAMED = 4


def read_series(path: Path, tr: float | None = None) -> RegionalSeries:
    """Read .1D, .tsv, .csv, .txt, a spreadsheet, .npy or DPARSF's .mat, either way round."""
    reader = {".npy": _read_npy, ".mat": _read_mat}.get(path.suffix.lower())
    matrix = _as_matrix(reader(path), path) if reader else matrix_of(read_rows(path), path)
    values, step, findings = arrange(matrix, path.name)
    values = np.array(values, dtype=float, order="C")
    censored = _fill_missing_volumes(values, path.name)
    if censored is not None:
        message = f"{censored.sum()} time points have no values, and were interpolated."
        findings.append(warning("volumes_interpolated", message))
    findings += _blank_uncovered(values)
    metadata, sidecar_findings = read_sidecars(path)
    tr, tr_findings = settle_tr(tr, metadata, step)
    findings += sidecar_findings + tr_findings
    return RegionalSeries(values, tr, censored=censored, findings=tuple(findings))


def _read_npy(path: Path) -> Array:
    check_table_file(path)
    try:
        with reading(path), path.open("rb") as file:
            return np.asarray(np.lib.format.read_array(file, allow_pickle=False))  # type: ignore[no-untyped-call]
    except (ValueError, EOFError, OverflowError) as error:
        raise InputError(
            f"{path.name} is truncated, damaged, or not a NumPy array of numbers."
        ) from error


def _read_mat(path: Path) -> Array:
    """DPARSF's `ROISignals`, or else the one matrix that could be a series."""
    from scipy.io import loadmat, whosmat

    check_table_file(path)
    try:
        with reading(path), path.open("rb") as file:
            name = _series_variable({name: shape for name, shape, _ in whosmat(file)}, path)
            return np.asarray(loadmat(file, variable_names=[name])[name])
    except NotImplementedError as error:
        raise InputError(
            f"{path.name} is a MATLAB 7.3 file: save it again with `save -v7`."
        ) from error
    except InputError:
        raise
    except Exception as error:  # scipy fails in many ways on a damaged file
        raise InputError(f"{path.name} is truncated, damaged, or not a MATLAB file.") from error


def _series_variable(shapes: dict[str, tuple[int, ...]], path: Path) -> str:
    matrices = [name for name, shape in shapes.items() if len(shape) == 2 and min(shape) > 1]
    names = (
        [name for name in matrices if name == "ROISignals"]
        or [name for name in matrices if REGION_COUNT in shapes[name]]
        or matrices
    )
    if len(names) != 1:
        held = f"several matrices ({', '.join(names)})" if names else "no matrix"
        raise InputError(f"{path.name} holds {held}: save the series as ROISignals.")
    if 8 * np.prod(shapes[names[0]], dtype=float) > TABLE_LIMIT_BYTES:
        raise InputError(f"{path.name} unpacks past the limit of {TABLE_LIMIT_BYTES >> 20} MiB.")
    return names[0]


def _as_matrix(array: Array, path: Path) -> Matrix:
    if array.dtype.kind not in "iuf":
        raise InputError(f"{path.name} holds values of type {array.dtype}, not real numbers.")
    values = np.squeeze(array) if array.ndim > 2 else array
    if values.ndim != 2 or not values.size:
        raise InputError(f"{path.name} has the shape {array.shape}, not time points by regions.")
    return Matrix(values.astype(float))


def _fill_missing_volumes(values: Floats, name: str) -> Mask | None:
    """Scrubbing leaves whole rows empty. Dropping them would shift every later time."""
    absent = ~np.isfinite(values).any(axis=1)
    if np.count_nonzero(~absent) < 2:
        raise InputError(f"{name} holds values for fewer than two time points.")
    if not absent.any():
        return None
    times = np.arange(len(values))
    for signal in values.T:
        signal[absent] = np.interp(times[absent], times[~absent], signal[~absent])
    return np.asarray(absent)


def _blank_uncovered(values: Floats) -> list[Finding]:
    """Pipelines write zeros for a region outside the field of view."""
    uncovered = ~np.isfinite(values).all(axis=0) | (values == values[0]).all(axis=0)
    if not uncovered.any():
        return []
    values[:, uncovered] = np.nan
    names = [REGION_NAMES[index] for index in np.flatnonzero(uncovered)]
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    listed = ", ".join(names[:_MOST_NAMED]) + more
    message = f"These regions are constant or have gaps, and count as not covered: {listed}."
    return [warning("regions_without_signal", message)]
