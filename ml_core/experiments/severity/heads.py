"""Our estimate of nWBV against published values. The scale correction is judged leave-one-out."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ml_core.arrays import Floats
from ml_core.findings import InputError
from ml_core.io.scan import read_scan
from ml_core.io.tables import write_table
from ml_core.preprocess.brain_volume import NWBV_OFFSET, NWBV_SLOPE, estimate_brain_volumes
from ml_core.progress import Progress

MIN_HEADS = 4


def judge_estimates(
    table: pd.DataFrame, published: Floats, folder: Path, progress: Progress
) -> dict[str, Any]:
    """`table` is a cohort of T1 files. A head that gets no estimate counts as failed."""
    estimates = np.full(len(table), np.nan)
    for row, path in enumerate(table["path"]):
        part = progress.part(row / len(table), (row + 1) / len(table))
        volumes = estimate_brain_volumes(read_scan(Path(path)), part)
        estimates[row] = np.nan if volumes.problem else volumes.nwbv
    usable = np.isfinite(estimates + published)
    if usable.sum() < MIN_HEADS:
        raise InputError(f"Judging nWBV needs {MIN_HEADS} measurable heads with a published value.")
    estimates, published = estimates[usable], published[usable]
    held_out = left_out_in_turn(estimates, published)
    rows = {"published": published, "estimate": estimates, "leave_one_out": held_out}
    write_table(table.loc[usable, ["subject"]].assign(**rows).round(4), folder / "heads.csv")
    error, freedom = np.sqrt(np.mean((held_out - published) ** 2)), len(estimates) - 2
    slope, offset = np.polyfit(estimates, published, 1)
    return {
        "n": len(estimates),
        "failed": int((~usable).sum()),
        "r": stats.pearsonr(estimates, published).statistic,
        "r_leave_one_out": stats.pearsonr(held_out, published).statistic,
        "rms_error_leave_one_out": error,
        "rms_error_upper_95": error * np.sqrt(freedom / stats.chi2.ppf(0.05, freedom)),
        "refitted_slope": slope * NWBV_SLOPE,
        "refitted_offset": offset + slope * NWBV_OFFSET,
    }


def left_out_in_turn(measured: Floats, published: Floats) -> Floats:
    """Each head on the line that the others give."""
    lines = (
        np.polyfit(measured[rest], published[rest], 1)
        for rest in ~np.eye(len(measured), dtype=bool)
    )
    return np.array([np.polyval(line, own) for line, own in zip(lines, measured, strict=True)])
