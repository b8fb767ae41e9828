"""Works out which axis of a matrix is time, and which region each signal belongs to."""

import re

import numpy as np

from ml_core.arrays import Floats
from ml_core.findings import Finding, InputError, info
from ml_core.io.cells import column_key
from ml_core.io.matrix import Matrix
from ml_core.io.timing import TimeStep
from ml_core.regions import REGION_CODES, REGION_COUNT, REGION_NAMES

_REGION_OF = {column_key(name): index for index, name in enumerate(REGION_NAMES)}
_REGION_OF_CODE = {code: index for index, code in enumerate(REGION_CODES)}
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
    if values.shape[1] == REGION_COUNT + 1 and _counts_evenly(values[:, 0]):
        values, names = values[:, 1:], names and names[1:]
    elif names and len(names) > len(kept) == REGION_COUNT:
        message = f"{len(names) - len(kept)} columns name no AAL region, and were left out."
        findings.append(info("columns_left_out", message))
        values, names = values[:, kept], [names[n] for n in kept]
    if values.shape[1] != REGION_COUNT:
        raise InputError(
            f"{name} has {values.shape[1]} regions (and {len(values)} time points), "
            f"but the models need the {REGION_COUNT} regions of the AAL atlas."
        )
    if len(values) == REGION_COUNT and np.allclose(values, values.T, equal_nan=True):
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
    if not counts and set(labels.tolist()) != set(REGION_CODES):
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
    if len(values) != REGION_COUNT:
        return False
    if matrix.column_names and matrix.column_names[-1].startswith("#"):
        return False  # AFNI's heading, which only regions get
    if values.shape[1] == REGION_COUNT + 1 and _counts_evenly(values[:, 0]):
        return False
    # A run of 116 volumes is common, so the shape cannot decide.
    row_pairing, row_smoothness = _neighbour_likeness(values)
    column_pairing, column_smoothness = _neighbour_likeness(values.T)
    if values.shape[1] == REGION_COUNT:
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
    in_order = list(range(REGION_COUNT))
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
    if len(counts) == REGION_COUNT and [n - min(counts) for n in sorted(counts)] == in_order:
        return [count - min(counts) for count in counts]
    stranger = next(name for place, name in enumerate(names) if regions[place] != place)
    raise InputError(
        f"The regions of {file_name} are not named as in the AAL atlas (“{stranger}”): "
        "if they are AAL's 116 in order, remove the names."
    )
