"""Our estimate of nWBV against published values. Each head is judged by a rule from the others."""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ml_core.arrays import Floats
from ml_core.findings import InputError
from ml_core.io.images.scan import read_scan
from ml_core.io.tables.frames import write_table
from ml_core.preprocess.brain_volume import BLURS_MM, DEEP_CSF, DEPTHS_MM, estimate_brain_volumes
from ml_core.progress import Progress

MIN_HEADS = 4
_MEASURES = [
    f"{scale} of CSF below {depth} mm, blurred by {blur} mm"
    for scale, depth, blur in product(("share", "log share"), DEPTHS_MM, BLURS_MM)
]


def judge_estimates(
    table: pd.DataFrame, published: Floats, folder: Path, progress: Progress
) -> dict[str, Any]:
    """`table` is a cohort of T1 files. A head that gets no estimate counts as failed."""
    estimates = np.full(len(table), np.nan)
    shares = np.ones((len(table), len(DEPTHS_MM), len(BLURS_MM)))
    for row, (path, part) in enumerate(progress.parts(list(table["path"]))):
        volumes = estimate_brain_volumes(read_scan(Path(path)), part)
        if not volumes.problem:
            estimates[row], shares[row] = volumes.nwbv, volumes.csf_shares
    usable = np.isfinite(estimates + published)
    if usable.sum() < MIN_HEADS:
        raise InputError(f"Judging nWBV needs {MIN_HEADS} measurable heads with a published value.")
    estimates, published, shares = estimates[usable], published[usable], shares[usable]
    measures = np.stack([shares, np.log(shares)], axis=1).reshape(len(shares), -1)
    held_out, chosen = chosen_and_left_out_in_turn(measures, published)
    rows = {"published": published, "estimate": estimates, "leave_one_out": held_out}
    heads = table.loc[usable, ["subject"]].assign(**rows, measure=[_MEASURES[i] for i in chosen])
    write_table(heads.round(4), folder / "heads.csv")
    error, freedom = np.sqrt(np.mean((held_out - published) ** 2)), len(estimates) - 2
    slope, offset = np.polyfit(np.log(shares[:, *DEEP_CSF]), published, 1)
    return {
        "n": len(estimates),
        "failed": int((~usable).sum()),
        "r": stats.pearsonr(estimates, published).statistic,
        "r_leave_one_out": stats.pearsonr(held_out, published).statistic,
        "rms_error_leave_one_out": error,
        "rms_error_upper_95": error * np.sqrt(freedom / stats.chi2.ppf(0.05, freedom)),
        "chosen_by_all_heads": _MEASURES[_best(measures, published)],
        "refitted_slope": slope,
        "refitted_offset": offset,
    }


def chosen_and_left_out_in_turn(measures: Floats, published: Floats) -> tuple[Floats, list[int]]:
    """Each head by the column that the others choose, on the line that they give; and which."""
    chosen = [_best(measures[rest], published[rest]) for rest in ~np.eye(len(measures), dtype=bool)]
    on_lines = [left_out_in_turn(measures[:, column], published) for column in chosen]
    return np.diagonal(on_lines), chosen


def _best(measures: Floats, published: Floats) -> int:
    errors = [np.square(left_out_in_turn(each, published) - published).sum() for each in measures.T]
    return int(np.argmin(errors))


def left_out_in_turn(measured: Floats, published: Floats) -> Floats:
    """Each head on the line that the others give."""
    lines = (
        np.linalg.lstsq(np.vander(measured[rest], 2), published[rest])[0]
        for rest in ~np.eye(len(measured), dtype=bool)
    )
    return np.array([np.polyval(line, own) for line, own in zip(lines, measured, strict=True)])
