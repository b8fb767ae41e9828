"""Reads head motion and other nuisance signals: fMRIPrep, SPM, FSL, AFNI and HCP."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from ml_core.arrays import Floats
from ml_core.findings import Finding, InputError, Topic, info, warning
from ml_core.io.layouts.bids import read_json
from ml_core.io.tables.cells import Rows, column_key, columns_of, read_rows, split_heading
from ml_core.io.tables.matrix import matrix_of
from ml_core.io.tables.numerals import decimal_marks, is_number, parse_numbers
from ml_core.values import Confounds

MOTION_COLUMNS = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")

_OTHER_COLUMNS = (
    "framewise_displacement",
    "white_matter",
    "csf",
    "global_signal",
    "dvars",
    "std_dvars",
)
_FD = "framewise_displacement"
# Headings of the six motion columns, in the order in which that program's layout expects them.
_HEADINGS = (
    ("SPM", MOTION_COLUMNS),
    ("SPM", ("x", "y", "z", "rot_x", "rot_y", "rot_z")),  # fMRIPrep 1.0
    ("SPM", ("x", "y", "z", "pitch", "roll", "yaw")),
    ("SPM", ("tx", "ty", "tz", "rx", "ry", "rz")),
    ("AFNI", ("roll", "pitch", "yaw", "ds", "dl", "dp")),
)
_KNOWN = (*(name for _, names in _HEADINGS for name in names), *_OTHER_COLUMNS, "fd")
_NAME_OF_KEY = {column_key(name): _FD if name == "fd" else name for name in _KNOWN}
_COUNTED = re.compile(r"\D*\d")  # V1, Var2 or column 3: headings that say nothing
_COMPCOR = re.compile(r"a_comp_cor_(\d+)")
_COMPCOR_PREFIXES = {"combined": "a", "csf": "c", "wm": "w"}
_COMPONENTS_OF_ONE_MASK = 6  # all that fMRIPrep wrote before version 1.4
_TOP_ROWS = 20
_DEGREE = np.pi / 180
_UNITS = {"deg": _DEGREE, "°": _DEGREE, "rad": 1.0, "cm": 10.0}
_LARGEST_TURN = 1.0  # radians; no head turns further inside a coil

# For each program: where it keeps trans_x … rot_z, and what makes them RAS mm and radians.
_LAYOUTS: dict[str, tuple[list[int], list[float]]] = {
    "SPM": ([0, 1, 2, 3, 4, 5], [1, 1, 1, 1, 1, 1]),
    "FSL": ([3, 4, 5, 0, 1, 2], [1, 1, 1, 1, 1, 1]),
    "AFNI": ([4, 5, 3, 1, 2, 0], [-1, -1, 1, -_DEGREE, -_DEGREE, _DEGREE]),
    "HCP": ([0, 1, 2, 3, 4, 5], [1, 1, 1, _DEGREE, _DEGREE, _DEGREE]),
}
_DESCRIPTIONS = {
    "SPM": "translations in mm, then rotations in radians",
    "FSL": "rotations in radians, then translations in mm",
    "AFNI": "rotations in degrees, then translations in mm",
    "HCP": "translations in mm, then rotations in degrees",
}


def names_confounds(rows: Rows) -> bool:
    """Whether the top of a table names motion columns."""
    keys = _keys(rows)
    headings = [(_FD,), *(names for _, names in _HEADINGS)]
    return any(keys.issuperset(map(column_key, names)) for names in headings)


def read_confounds(path: Path, volume_count: int) -> Confounds:
    """Read a run's confounds, which must have exactly one row for each of its volumes."""
    rows = read_rows(path)
    motion, columns, findings = _read(rows, path)
    row_count = len(motion if motion is not None else next(iter(columns.values()), ()))
    if row_count != volume_count:
        raise InputError(
            f"{path.name} has {row_count} rows, but the scan has {volume_count} volumes."
        )
    if motion is not None:
        findings += _fill_gaps(motion, path)
        if np.ptp(motion[:, 3:], axis=0).max() > _LARGEST_TURN:
            raise InputError(
                f"The rotations in {path.name} are too large to be radians: convert them, and "
                f"name the columns {', '.join(MOTION_COLUMNS)}."
            )
    elif _FD in columns and np.isnan(columns[_FD][1:]).all():
        raise InputError(f"The framewise displacement in {path.name} holds no numbers.")
    elif _FD in columns and (gaps := int(np.isnan(columns[_FD][1:]).sum())):
        message = f"Motion is missing in {gaps} of {path.name}'s rows, which count as still."
        findings.append(warning("motion_missing", message, Topic.RUN))
    elif _FD not in columns:
        message = f"{path.name} has no motion columns ({', '.join(MOTION_COLUMNS)})."
        findings.append(warning("confounds_without_motion", message, Topic.RUN))
    return Confounds(motion, _by_compcor_mask(columns, path), tuple(findings))


def _by_compcor_mask(columns: dict[str, Floats], path: Path) -> dict[str, Floats]:
    """Name aCompCor's components as fMRIPrep does from version 21, with a prefix for each mask.

    Versions 1.4 to 20.2 number all three masks' components in one series, which only the sidecar
    tells apart. Components of an unknown mask are dropped.
    """
    numbers = {name: int(match[1]) for name in columns if (match := _COMPCOR.fullmatch(name))}
    if not numbers or any(name.startswith(("c_comp_cor_", "w_comp_cor_")) for name in columns):
        return columns
    sidecar, described = path.with_suffix(".json"), {}
    with suppress(InputError):
        described = read_json(sidecar) if sidecar.exists() else {}
    kept = {name: values for name, values in columns.items() if name not in numbers}
    unstated = "combined" if len(numbers) <= _COMPONENTS_OF_ONE_MASK and not described else None
    counts = Counter[str]()
    for name in sorted(numbers, key=numbers.__getitem__):
        about = described.get(name)
        mask = about.get("Mask") if isinstance(about, dict) else unstated
        if prefix := _COMPCOR_PREFIXES.get(str(mask).casefold()):
            kept[f"{prefix}_comp_cor_{counts[prefix]:02}"] = columns[name]
            counts[prefix] += 1
    return kept


def _read(rows: Rows, path: Path) -> tuple[Floats | None, dict[str, Floats], list[Finding]]:
    if not any(_keys([row]) & _NAME_OF_KEY.keys() for row in rows[:_TOP_ROWS]):
        matrix = matrix_of(rows, path)
        titles = matrix.column_names
        if titles is None or (len(titles) == 6 and all(map(_COUNTED.fullmatch, titles))):
            return _unnamed(matrix.values, path)
        return None, dict(zip(titles, matrix.values.T, strict=False)), []
    cells = columns_of(rows, _KNOWN, path)
    marks = decimal_marks(cells.values())
    columns, units = {}, {}
    for heading, column in cells.items():
        key, unit = split_heading(heading)
        name = _NAME_OF_KEY.get(key, heading)
        if name not in columns and (key in _NAME_OF_KEY or any(map(is_number, column))):
            columns[name] = parse_numbers(column, marks, f"column {heading} of {path.name}")
            units[name] = unit
    for program, names in _HEADINGS:
        if all(name in columns for name in names):
            motion = np.column_stack([columns.pop(name) for name in names])
            return _converted(motion, program, [units[name] for name in names]), columns, []
    if _FD not in columns and (absent := set(MOTION_COLUMNS) - set(columns)) != set(MOTION_COLUMNS):
        raise InputError(f"{path.name} has some motion columns, but not {min(absent)}.")
    return None, columns, []


def _keys(rows: Rows) -> set[str]:
    return {split_heading(cell)[0] for row in rows for cell in row}


def _unnamed(values: Floats, path: Path) -> tuple[Floats | None, dict[str, Floats], list[Finding]]:
    width = values.shape[1]
    if width == 1 and "fd" in path.stem.lower():
        return None, {_FD: values[:, 0]}, []
    if width == 9 and np.array_equal(values[:, 0], np.arange(len(values))):
        values, program = values[:, 1:7], "AFNI"  # 3dvolreg -dfile
    elif width == 12 and path.name.lower().startswith("movement_regressors"):
        program = "HCP"
    elif width == 6:
        program = _program(values, path)
    else:
        raise InputError(
            f"{path.name} has {width} unnamed columns, where a motion file has 6: "
            f"name the motion columns {', '.join(MOTION_COLUMNS)}."
        )
    message = f"{path.name} was read as {program} writes motion: {_DESCRIPTIONS[program]}."
    return _converted(values, program), {}, [info("motion_format", message)]


def _program(values: Floats, path: Path) -> str:
    """Tell the program by the file's name, or else by size: radians are far smaller than mm."""
    name = path.name.lower()
    if name.endswith((".par", ".1d")):
        return "FSL" if name.endswith(".par") else "AFNI"
    steps = np.abs(np.nan_to_num(np.diff(values, axis=0)))
    first, last = steps[:, :3].sum(), steps[:, 3:].sum()
    if name.startswith("rp_") or first >= 10 * last:
        return "SPM"
    if last >= 10 * first:
        return "FSL"
    raise InputError(
        f"{path.name} does not say which columns are rotations, or in what unit: name it "
        "rp_*.txt (SPM), *.par (FSL) or *.1D (AFNI)."
    )


def _converted(values: Floats, program: str, units: Sequence[str] = ("",) * 6) -> Floats:
    """Convert to mm and radians. A unit in a heading overrides the program's own."""
    order, usual = _LAYOUTS[program]
    stated = (_UNITS.get(units[column][:3]) for column in order)
    scale = [np.copysign(unit or each, each) for unit, each in zip(stated, usual, strict=True)]
    return np.asarray(values[:, order] * np.array(scale, dtype=float))


def _fill_gaps(motion: Floats, path: Path) -> list[Finding]:
    missing = np.isnan(motion)
    if not missing.any():
        return []
    if missing.all(axis=0).any():
        raise InputError(f"A motion column of {path.name} holds no numbers.")
    volumes = np.arange(len(motion))
    for signal, gaps in zip(motion.T, missing.T, strict=True):
        signal[gaps] = np.interp(volumes[gaps], volumes[~gaps], signal[~gaps])
    count = int(missing.any(axis=1).sum())
    message = f"Motion is missing in {count} of {path.name}'s rows, and was interpolated."
    return [warning("motion_interpolated", message, Topic.RUN)]
