"""Writes one run's series, matrix, coverage and censored volumes, as XCP-D names them."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

import ml_core
from ml_core.io.confounds import MOTION_COLUMNS
from ml_core.io.filenames import stem_of
from ml_core.io.layouts.bids import entities
from ml_core.io.tables.frames import write_table
from ml_core.preprocess.naming import Names, label_of
from ml_core.preprocess.writer import write_json
from ml_core.signals.cleaning import MIN_COVERAGE, Strategy
from ml_core.subject import Subject
from ml_core.values import RegionalSeries
from ml_core.workflow.denoising import Denoising
from ml_core.workflow.extracting import write_connectivity, write_series

TIMESERIES, RELMAT = "stat-mean_timeseries.tsv", "stat-pearsoncorrelation_relmat.tsv"


def how_made(
    subject: Subject, series: RegionalSeries, strategy: Strategy, denoising: Denoising
) -> dict[str, object]:
    """Return what the sidecars say of the denoising."""
    band = strategy.band_hz if subject.tr else None
    fields = {
        "RepetitionTime": subject.tr,
        "Atlas": series.atlas.name,
        "CoverageThreshold": MIN_COVERAGE,
        "NuisanceParameters": strategy.title,
        "NuisanceRegressors": {"trends": 2, **denoising.regressors},
        "SoftwareFilters": band
        and {
            "Bandpass filter": {
                "Type": "discrete cosine",
                "High-pass cutoff (Hz)": band[0],
                "Low-pass cutoff (Hz)": band[1] if np.isfinite(band[1]) else None,
            }
        },
        "FramewiseDisplacementThreshold": strategy.fd_limit_mm if strategy.censor else None,
        "NumberOfVolumesDiscardedByUser": subject.derivatives
        and subject.derivatives.dropped_volumes,
        "NumberOfVolumesCensored": int(denoising.cleaner.censored.sum()),
        "DegreesOfFreedom": denoising.degrees_of_freedom,
        "Findings": [asdict(finding) for finding in series.findings],
        "GeneratedBy": [{"Name": "boldscope", "Version": ml_core.__version__}],
    }
    return {name: value for name, value in fields.items() if value is not None}


def write_signal_files(
    subject: Subject,
    series: RegionalSeries,
    sidecar: Mapping[str, object],
    root: Path,
    names: Names,
    *,
    interpolate: bool,
) -> None:
    """Write each table, and beside it `sidecar` with a description of that table."""
    image = subject.derivatives.bold if subject.derivatives else subject.inputs.path
    space = label_of(entities(stem_of(image)).get("space", ""))
    atlas = f"seg-{label_of(series.atlas.name) or 'atlas'}"
    regional = f"space-{space}_{atlas}" if space else atlas

    def described(ending: str, description: str, fields: Mapping[str, object]) -> Path:
        path = root / names.of_run("func", ending)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_json(path.with_suffix(".json"), {"Description": description, **fields})
        return path

    censored = "interpolated" if interpolate else "n/a"
    about = f"Denoised mean signal of each region. Censored volumes are {censored}."
    path = described(f"{regional}_{TIMESERIES}", about, sidecar)
    write_series(series, path, interpolate=interpolate)
    about = "Pearson's r over the volumes that are not censored."
    write_connectivity(series, described(f"{regional}_{RELMAT}", about, sidecar), corner="Node")

    coverage = 1.0 * series.covered if series.coverage is None else series.coverage.round(4)
    about = "The share of each region that holds a signal."
    table = pd.DataFrame({"Node": series.atlas.names, "coverage": coverage})
    write_table(table, described(f"{regional}_stat-coverage_bold.tsv", about, {}))

    assert series.censored is not None and subject.quality is not None
    table = pd.DataFrame({"censored": series.censored.astype(int)})
    write_table(table, described("outliers.tsv", "1 in each volume that is censored.", {}))
    if (displacement := subject.quality.framewise_displacement) is not None:
        motion = subject.quality.motion
        table = pd.DataFrame(motion, columns=None if motion is None else list(MOTION_COLUMNS))
        about = "Head position in mm and radians, and Power's framewise displacement in mm."
        table = table.assign(framewise_displacement=displacement).round(8)
        write_table(table, described("motion.tsv", about, {}))
