"""A run's nuisance signals, under fMRIPrep's column names, and the sidecar that describes them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ml_core.arrays import Array, Floats, Mask
from ml_core.io.confounds import MOTION_COLUMNS
from ml_core.signals.cleaning import expand
from ml_core.signals.nuisance import SLOWEST_PERIOD_S, compcor, cosine_basis
from ml_core.signals.regional import VENTRICLES, WHITE_MATTER, tissue_mask
from ml_core.values import Confounds, Scan

DVARS_MEDIAN = 1000.0  # fMRIPrep scales the image to this before it takes DVARS
SAMPLED_VOXELS = 2_000  # for the DVARS that is expected
COMPONENTS = 6


class Confound(NamedTuple):
    name: str
    values: Floats  # a difference starts with NaN
    sidecar: dict[str, object]


class Signals:
    """What the confounds are made of, gathered while the volumes of an MNI run go by."""

    def __init__(self, run: Scan, brain: Mask, covered: Mask) -> None:
        """Only the grid, length and scale of `run` count."""
        self.run, count = run, run.volume_count
        self._brain = np.flatnonzero(brain.T)
        tissues = (tissue_mask(run, tissue) & covered for tissue in (WHITE_MATTER, VENTRICLES))
        self._places = [np.flatnonzero(mask.T) for mask in tissues]
        self._places.append(self._brain[:: len(self._brain) // SAMPLED_VOXELS + 1])
        self.voxels = [np.empty((count, len(places)), np.float32) for places in self._places]
        self.mean, self.change = np.empty(count), np.empty(count)  # over the brain; the RMS change

    def gathering(self, volumes: Iterable[Array]) -> Iterator[Array]:
        previous, size = np.full(len(self._brain), np.nan, np.float32), max(len(self._brain), 1)
        for index, stored in enumerate(volumes):
            flat = stored.T.ravel()
            for voxels, places in zip(self.voxels, self._places, strict=True):
                voxels[index] = self.run.scaled(flat[places])
            values = self.run.scaled(flat.take(self._brain))
            values[np.isnan(values)] = 0
            self.mean[index] = values.sum(dtype=float) / size
            self.change[index] = np.sqrt(np.square(values - previous).sum(dtype=float) / size)
            previous = values
            yield stored


def confound_columns(
    signals: Signals, movement: Confounds | None, flagged: Mask, non_steady_state: Mask
) -> list[Confound]:
    """What is not known has no column."""
    run, (white, csf, sample) = signals.run, signals.voxels
    means = [_column("global_signal", signals.mean, "Mean signal of the brain mask")]
    means += [
        _column(name, np.nanmean(voxels, axis=1, dtype=float), f"Mean signal of the {place}")
        for name, voxels, place in (
            ("white_matter", white, "template's deep white matter"),
            ("csf", csf, "template's ventricles"),
        )
        if voxels.size
    ]
    columns = [*_motion(movement), *means]
    columns += [each for column in columns for each in _expansions(column)]
    if movement is not None and (displacement := movement.framewise_displacement) is not None:
        about = "Power's framewise displacement, on a sphere of 50 mm"
        columns += [_column("framewise_displacement", np.r_[np.nan, displacement[1:]], about, "mm")]
    columns += _dvars(signals.change, sample)
    for prefix, mask, voxels in (
        ("a", "combined", np.hstack([white, csf])),
        ("w", "WM", white),
        ("c", "CSF", csf),
    ):
        columns += _components(prefix, mask, voxels, run.tr, ~flagged)
    if run.tr:
        about = f"Cosine drift term, for a high-pass filter at {SLOWEST_PERIOD_S} s"
        cosines = cosine_basis(run.volume_count, run.tr).T
        columns += [_column(f"cosine{n:02}", values, about) for n, values in enumerate(cosines)]
    columns += _outliers("non_steady_state_outlier", non_steady_state, "was not yet steady")
    about = "moved, lies beside a jerk, has a spoilt slice or holds only noise"
    return columns + _outliers("motion_outlier", flagged & ~non_steady_state, about)


def _column(name: str, values: Floats, description: str, units: str = "") -> Confound:
    return Confound(
        name, values, {"Description": description} | ({"Units": units} if units else {})
    )


def _motion(movement: Confounds | None) -> Iterator[Confound]:
    if movement is not None and movement.motion is not None:
        for name, values in zip(MOTION_COLUMNS, movement.motion.T, strict=True):
            kind, units = ("Rotation about", "rad") if "rot" in name else ("Shift along", "mm")
            yield _column(name, values, f"{kind} {name[-1]}", units)


def _expansions(column: Confound) -> list[Confound]:
    name, (_, change, square, change_square) = column.name, expand(column.values[:, None]).T
    return [
        _column(f"{name}_derivative1", change, f"Backward difference of {name}"),
        _column(f"{name}_power2", square, f"Square of {name}"),
        _column(f"{name}_derivative1_power2", change_square, f"Square of {name}_derivative1"),
    ]


def _dvars(change: Floats, sample: Floats) -> list[Confound]:
    """Plain, and over what each voxel's spread and autocorrelation predict (Nichols 2017)."""
    sample = sample[:, np.ptp(sample, axis=0) > 0].astype(float)
    if not sample.size:
        return []
    centred = sample - sample.mean(axis=0)
    autocorrelation = (centred[1:] * centred[:-1]).sum(axis=0) / np.square(centred).sum(axis=0)
    spread = np.subtract(*np.percentile(sample, [75, 25], axis=0)) / 1.349
    expected = np.mean(spread * np.sqrt(2 * (1 - autocorrelation)))
    scales = (
        ("dvars", np.median(np.abs(sample)) / DVARS_MEDIAN, "with the brain's median at 1000"),
        ("std_dvars", expected, "over its expected value"),
    )
    return [
        _column(name, change / scale, f"RMS change from the volume before, {about}")
        for name, scale, about in scales
        if scale > 0
    ]


def _components(
    prefix: str, mask: str, voxels: Floats, tr: float | None, kept: Mask
) -> Iterator[Confound]:
    """Zero in the volumes that were left out, as fMRIPrep has them."""
    if not voxels.size or kept.sum() <= 2 * COMPONENTS:
        return
    components, shares = compcor(voxels, tr, COMPONENTS, kept)
    for number, values in enumerate(np.nan_to_num(components).T):
        sidecar = {
            "Method": "aCompCor",
            "Mask": mask,
            "Retained": True,
            "VarianceExplained": round(float(shares[number]), 6),
            "CumulativeVarianceExplained": round(float(shares[: number + 1].sum()), 6),
        }
        yield Confound(f"{prefix}_comp_cor_{number:02}", values.round(7) + 0, sidecar)


def _outliers(prefix: str, volumes: Mask, cause: str) -> list[Confound]:
    indices = np.arange(len(volumes))
    return [
        _column(f"{prefix}{number:02}", (indices == index) * 1.0, f"1 in a volume that {cause}")
        for number, index in enumerate(np.flatnonzero(volumes))
    ]
