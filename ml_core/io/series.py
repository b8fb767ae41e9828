"""Reads regional time series, whichever axis is time and however the regions are labelled."""

import re
from pathlib import Path

import numpy as np

from ml_core.arrays import Array, Floats, Mask
from ml_core.findings import Finding, InputError, Topic, info, warning
from ml_core.io.access import TABLE_LIMIT_BYTES, check_table_file, reading
from ml_core.io.filenames import stem_of
from ml_core.io.images.modality import modality_of
from ml_core.io.images.timing import TimeStep, resolve_tr
from ml_core.io.layouts.bids import read_sidecars
from ml_core.io.tables.cells import column_key, read_rows
from ml_core.io.tables.matrix import Matrix, matrix_of
from ml_core.regions import AAL, AAL_CODES
from ml_core.values import RegionalSeries, Sides

_REGION_OF = {column_key(name): index for index, name in enumerate(AAL.names)}
_REGION_OF_CODE = {code: index for index, code in enumerate(AAL_CODES)}
_NUMBERED = re.compile(r"([a-z]*)(\d+)")
_SECONDS = ("times", "time(s)", "time[s]", "seconds", "timesec", "timeseconds")
_PAIRED_REGIONS = 108  # left and right alternate up to the vermis
_CLEARLY_PAIRED = 0.1
_CLEARLY_SMOOTH = 0.2
_FEWEST_REGIONS = 5


def arrange(matrix: Matrix, name: str) -> tuple[Floats, TimeStep, list[Finding]]:
    """Time × regions in AAL order, and the time step if a column of seconds gave one."""
    matrix = _lift_numbering(_lift_numbering(matrix).transposed()).transposed()
    findings = []
    if _regions_are_rows(matrix, name):
        matrix = matrix.transposed()
        message = f"The file's {len(matrix.values[0])} rows were read as regions, not as time."
        findings.append(info("series_transposed", message))
    values, names, step = matrix.values, matrix.column_names, TimeStep()
    if names and column_key(names[0]) in _SECONDS and _counts_evenly(values[:, 0]):
        step = TimeStep(float(np.diff(values[:, 0]).mean()), "sec")
    kept = [n for n, region in enumerate(_named_regions(names)) if region is not None]
    if values.shape[1] == AAL.count + 1 and _counts_evenly(values[:, 0]):
        values, names = values[:, 1:], names and names[1:]
    elif names and len(names) > len(kept) == AAL.count:
        message = f"{len(names) - len(kept)} columns name no AAL region, and were left out."
        findings.append(info("columns_left_out", message))
        values, names = values[:, kept], [names[n] for n in kept]
    if values.shape[1] != AAL.count:
        raise InputError(
            f"{name} has {values.shape[1]} regions (and {len(values)} time points), "
            f"but the models need the {AAL.count} regions of the AAL atlas."
        )
    if len(values) == AAL.count and np.allclose(values, values.T, equal_nan=True):
        raise InputError(f"{name} is a connectivity matrix, not time series.")
    order = _aal_order(names, name)
    if order != sorted(order):
        findings.append(info("regions_reordered", "The regions were put in AAL order by name."))
        values = values[:, np.argsort(order)]
    return values, step, findings


def _counts_evenly(values: Floats) -> bool:
    steps = np.diff(values)
    return bool(len(steps) > 1 and steps[0] > 0 and np.allclose(steps, steps[0], rtol=0.02))


def _lift_numbering(matrix: Matrix) -> Matrix:
    """A first row of AAL codes, or of 0, 1, 2…, is a heading that happens to be numeric."""
    if matrix.column_names is not None or len(matrix.values) < 2:
        return matrix
    row = matrix.values[0]
    labels = row[1:] if np.isnan(row[0]) else row
    if len(labels) < 3 or not np.array_equal(labels, np.round(labels)):
        return matrix
    counts = labels[0] in (0, 1) and bool(np.all(np.diff(labels) == 1))
    if not counts and set(labels.tolist()) != set(AAL_CODES):
        return matrix
    names = [f"{label:.0f}" for label in row]
    return Matrix(matrix.values[1:], names, matrix.row_names and matrix.row_names[1:])


def _named_regions(names: list[str] | None) -> list[int | None]:
    regions = []
    for key in map(column_key, names or ()):
        numbered = _NUMBERED.fullmatch(key)
        code = int(numbered[2]) if numbered else 0
        regions.append(_REGION_OF.get(key, _REGION_OF_CODE.get(code)))
    return regions


def _names_regions(names: list[str] | None) -> bool:
    return 2 * sum(region is not None for region in _named_regions(names)) > len(names or ())


def _regions_are_rows(matrix: Matrix, name: str) -> bool:
    if _names_regions(matrix.column_names) or _names_regions(matrix.row_names):
        return _names_regions(matrix.row_names)
    values = matrix.values
    if len(values) != AAL.count:
        return False
    if matrix.column_names and matrix.column_names[-1].startswith("#"):
        return False  # AFNI's heading, which only regions get
    if values.shape[1] == AAL.count + 1 and _counts_evenly(values[:, 0]):
        return False
    # A run of 116 volumes is common, so the shape cannot decide.
    row_pairing, row_smoothness = _neighbour_likeness(values)
    column_pairing, column_smoothness = _neighbour_likeness(values.T)
    if values.shape[1] == AAL.count:
        return row_pairing - column_pairing > _CLEARLY_PAIRED
    if values.shape[1] < _FEWEST_REGIONS:
        return True
    if max(row_pairing, column_pairing) > _CLEARLY_PAIRED:
        return row_pairing > column_pairing
    return row_smoothness < max(column_smoothness, _CLEARLY_SMOOTH)


def _neighbour_likeness(rows: Floats) -> tuple[float, float]:
    """How much more alike rows 1–2, 3–4… are than 2–3, 4–5…, and how alike the latter are.

    AAL lists each left region beside its right twin, which it follows closely. Time has no
    such rhythm.
    """
    rows = np.nan_to_num(rows[:_PAIRED_REGIONS], posinf=0, neginf=0)
    rows = rows - rows.mean(axis=0)
    rows = rows - rows.mean(axis=1, keepdims=True)
    rows = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)
    likeness = (rows[:-1] * rows[1:]).sum(axis=1)
    twins, others = likeness[0::2].mean(), likeness[1::2].mean()
    return float(twins - others), float(others)


def _aal_order(names: list[str] | None, file_name: str) -> list[int]:
    """The region of each column. Names that only count the columns say nothing against AAL."""
    in_order = list(range(AAL.count))
    if names is None:
        return in_order
    regions = _named_regions(names)
    known = [region for region in regions if region is not None]
    if sorted(known) == in_order:
        return known
    if _names_regions(names) and all(r in (None, place) for place, r in enumerate(regions)):
        return in_order
    numbered = [_NUMBERED.fullmatch(column_key(name)) for name in names]
    counts = [int(match[2]) for match in numbered if match]
    if len(counts) == AAL.count and [n - min(counts) for n in sorted(counts)] == in_order:
        return [count - min(counts) for count in counts]
    stranger = next(name for place, name in enumerate(names) if regions[place] != place)
    raise InputError(
        f"The regions of {file_name} are not named as in the AAL atlas (“{stranger}”): "
        "if they are AAL's 116 in order, remove the names."
    )


_MOST_NAMED = 4


def read_series(path: Path, tr: float | None = None, sides: Sides | None = None) -> RegionalSeries:
    """Read .1D, .tsv, .csv, .txt, a spreadsheet, .npy or DPARSF's .mat, either way round."""
    reader = {".npy": _read_npy, ".mat": _read_mat}.get(path.suffix.lower())
    matrix = _as_matrix(reader(path), path) if reader else matrix_of(read_rows(path), path)
    values, step, findings = arrange(matrix, path.name)
    values = np.array(values, dtype=float, order="C")
    if sides == "mirrored":
        pairs = np.array(AAL.pairs)
        values[:, pairs] = values[:, pairs[:, ::-1]]
        findings.append(info("side_given", "As you said, left and right were exchanged."))
    censored = _fill_missing_volumes(values, path.name)
    if censored is not None:
        message = f"{censored.sum()} time points have no values, and count as censored."
        findings.append(warning("volumes_interpolated", message, Topic.RUN))
    findings += _blank_uncovered(values)
    metadata, sidecar_findings = read_sidecars(path)
    tr, tr_findings = resolve_tr(tr, metadata, step)
    findings += sidecar_findings + tr_findings
    modality = modality_of(stem_of(path), metadata, len(values))
    return RegionalSeries(
        values, tr, censored=censored, findings=tuple(findings), modality=modality
    )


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
        or [name for name in matrices if AAL.count in shapes[name]]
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
    names = [AAL.names[index] for index in np.flatnonzero(uncovered)]
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    listed = ", ".join(names[:_MOST_NAMED]) + more
    message = f"These regions are constant or have gaps, and count as not covered: {listed}."
    return [warning("regions_without_signal", message)]
