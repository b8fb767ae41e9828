"""MindSnap's volumes against FreeSurfer's. Each person is judged by lines from the others."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, stats

from ml_core.anatomy.calibration import FORMAT_VERSION, HULL, Line, on_line
from ml_core.anatomy.segmentation import raw_volumes
from ml_core.anatomy.structures import STRUCTURES, with_totals
from ml_core.anatomy.volumetry import USUAL_ASYMMETRY
from ml_core.arrays import Floats
from ml_core.findings import InputError
from ml_core.io.images.scan import read_scan
from ml_core.io.morphometry.names import HEAD_SIZE
from ml_core.io.tables.frames import write_table
from ml_core.models.severity.measures import PORTABLE
from ml_core.progress import Progress
from ml_core.values import Morphometry

MIN_PEOPLE = 6
# Programs draw the wall of a ventricle in different places, which adds the same to any size.
_WITH_OFFSET = ("lateral-ventricle", "inf-lat-vent", "3rd-ventricle")
_MEASURES = tuple(dict.fromkeys([HEAD_SIZE, *PORTABLE, *(each.measure for each in STRUCTURES)]))


def write_calibration(
    scans: pd.DataFrame, known: Sequence[Morphometry], folder: Path, progress: Progress
) -> dict[str, Any]:
    """`scans` lists T1s by subject.

    Stripped brains of `known` people give the lines, and their second scans show how well a volume
    repeats. Anyone's whole head beside its stripped brain shows what stripping does.
    """
    rows = []
    for (subject, path), part in progress.parts(scans[["subject", "path"]].to_numpy().tolist()):
        if volumes := raw_volumes(read_scan(Path(path)), part):
            rows.append({"subject": subject, HEAD_SIZE: volumes[HULL], **with_totals(volumes)})
    ours = pd.DataFrame(rows, columns=["subject", *_MEASURES]).set_index("subject")
    has_skull = np.array([row["has_skull"] for row in rows], dtype=bool)
    theirs = pd.DataFrame(
        [with_totals(each.measures) for each in known], [each.name for each in known]
    )
    lines, record = fit_lines(ours[~has_skull], theirs.reindex(columns=list(_MEASURES)))
    stripped, whole = (ours[each].groupby(level=0).first() for each in (~has_skull, has_skull))
    ratios = np.exp(np.log(stripped / whole).mean()).fillna(1).round(4)
    ratios[list(_WITH_OFFSET)] = 1  # a ratio of young, narrow ventricles would not suit wide ones
    lines = {name: replace(line, stripping=float(ratios[name])) for name, line in lines.items()}
    lines = _with_asymmetries(lines, pd.DataFrame(rows).set_index("subject")[~has_skull])
    stored = {"format_version": FORMAT_VERSION, "lines": {n: asdict(v) for n, v in lines.items()}}
    (folder / "calibration.json").write_text(json.dumps(stored, indent=1) + "\n", "utf-8")
    write_table(ours.round().reset_index(), folder / "mindsnap_volumes.csv")
    return {"scans": len(scans), "failed_checks": len(scans) - len(ours), "measures": record}


def _with_asymmetries(lines: Mapping[str, Line], volumes: pd.DataFrame) -> dict[str, Line]:
    """Add the usual ratio of left to right, since MindSnap's differs from FreeSurfer's."""
    volumes, found = volumes[~volumes.index.duplicated()], dict(lines)
    count, limit = len(volumes), USUAL_ASYMMETRY[1] / 100
    widening = stats.t.ppf(limit, count - 1) / stats.norm.ppf(limit) * np.sqrt(1 + 1 / count)
    for name, line in lines.items():
        if f"left-{name}" in volumes:
            sides = volumes[[f"left-{name}", f"right-{name}"]].to_numpy(float)
            logs = np.log(on_line(sides, line.factor, line.offset_mm3 / 2)) @ [1, -1]
            mean, spread = np.round([logs.mean(), widening * logs.std(ddof=1)], 4).tolist()
            found[name] = replace(line, asymmetry=mean, asymmetry_spread=spread)
    return found


def fit_lines(
    ours: pd.DataFrame, theirs: pd.DataFrame
) -> tuple[dict[str, Line], Mapping[str, Mapping[str, Any]]]:
    """Fit tables by person. A measure earns a line if its error is under people's spread."""
    first, again = ours[~ours.index.duplicated()], ours[ours.index.duplicated()]
    theirs = theirs[~theirs.index.duplicated()].where(theirs > 0)
    lines, record = {}, {}
    for name in ours.columns:
        pairs = pd.concat([first[name], theirs[name]], axis=1).dropna().to_numpy(dtype=float)
        if len(pairs) < MIN_PEOPLE:
            continue
        (measured, true), has_offset = pairs.T, name in _WITH_OFFSET
        held_out = left_out_in_turn(measured, true, has_offset)
        error = float(np.sqrt(np.mean(np.log(held_out / true) ** 2)))
        factor, offset = _fit(measured, true, has_offset)
        spread = float(np.log(theirs[name]).std())
        if error < spread:
            lines[name] = Line(round(factor, 5), round(offset, 1), round(error, 4))
        second, same = again[name].to_numpy(float), first[name][again.index].to_numpy(float)
        repeats = on_line(second, factor, offset) / on_line(same, factor, offset)
        record[name] = {
            "n": len(true),
            "r": float(np.corrcoef(held_out, true)[0, 1]),
            "mean_bias": float(np.mean(held_out / true - 1)),
            "error": error,
            "spread_among_people": spread,
            "used": name in lines,
            "second_scans": (repeats - 1).tolist(),
        }
    if not {HEAD_SIZE, "hippocampus"} <= set(lines):
        raise InputError(
            f"Calibration needs {MIN_PEOPLE} sound T1s or more of people in the first cohort, "
            "whose hippocampi and head sizes follow FreeSurfer's."
        )
    return lines, record


def left_out_in_turn(measured: Floats, true: Floats, has_offset: bool) -> Floats:
    others = ~np.eye(len(true), dtype=bool)
    lines = (_fit(measured[at], true[at], has_offset) for at in others)
    return np.array([on_line(own, *line) for own, line in zip(measured, lines, strict=True)])


def _fit(measured: Floats, true: Floats, has_offset: bool) -> tuple[float, float]:
    """Fit by relative errors. A ratio, unlike a regression, does not pull atrophy to the mean."""
    ratio, typical = float(np.exp(np.log(true / measured).mean())), float(np.median(true))
    if not has_offset:
        return ratio, 0.0
    factor, offset = optimize.least_squares(
        lambda line: np.log(on_line(measured, line[0], line[1] * typical) / true),
        [ratio, 0.01],
        bounds=([0.01, -np.inf], np.inf),
    ).x
    return float(factor), float(offset * typical)
