"""Connectivity between regions. A region that was not covered stays NaN throughout."""

from collections.abc import Sequence

import numpy as np

from ml_core.arrays import Floats, zscore
from ml_core.regions import AAL
from ml_core.values import RegionalSeries

# Crus II, lobules 7b to 10 and vermis 7 to 10, which many scans leave out of view.
LOWER_CEREBELLUM = tuple(number - 1 for number in (93, 94, *range(101, 109), *range(113, 117)))
UPPER_REGIONS = tuple(index for index in range(AAL.count) if index not in LOWER_CEREBELLUM)


def correlation_matrix(series: RegionalSeries) -> Floats:
    """Pearson's r between all regions, over the volumes that are not censored.

    Parameters
    ----------
    series : RegionalSeries

    Returns
    -------
    ndarray of shape (region, region)
        NaN for a region that was not covered.
    """
    if not isinstance(series, RegionalSeries):
        raise TypeError(f"series is a RegionalSeries, not {type(series).__name__}.")
    kept = series.values if series.censored is None else series.values[~series.censored]
    signals = standardised(kept)
    return np.asarray(np.clip(signals.T @ signals / len(signals), -1, 1))


def standardised(signals: Floats) -> Floats:
    """Z-scores in which a constant column is NaN, like a region that was not covered."""
    scores = zscore(signals)
    return np.where(scores.any(axis=0), scores, np.nan)


def regress_global_signal(series: RegionalSeries, regions: Sequence[int]) -> Floats:
    """These regions' standardised signals, time by region, with their mean regressed out.

    Pipelines differ over the global signal and over scale; this removes both differences.
    """
    signals = standardised(series.values[:, list(regions)].astype(np.float64))
    covered = np.isfinite(signals[0])
    mean = signals[:, covered].sum(axis=1)
    power = mean @ mean
    if power < np.finfo(np.float32).eps:
        return signals
    return standardised(signals - np.outer(mean, mean @ signals / power))


def weighted_signals(
    series: RegionalSeries, regions: Sequence[int], *, normalise_volumes: bool
) -> Floats:
    """`regress_global_signal`, with censored volumes zero. Each column's mean square is 1.

    `normalise_volumes` makes each as strong as the next, so a jolt weighs no more than a calm one.
    """
    signals = regress_global_signal(series, regions)
    kept = np.ones(len(signals), bool) if series.censored is None else ~series.censored
    if normalise_volumes:
        strength = np.sqrt(np.nansum(signals**2, axis=1))
        signals /= np.where(strength > 0, strength, np.inf)[:, None]
    else:
        signals -= signals[kept].mean(axis=0)
    signals *= kept[:, None]
    return np.asarray(signals / np.sqrt((signals**2).mean(axis=0)))


def correlations(
    series: RegionalSeries, regions: Sequence[int], *, normalise_volumes: bool = False
) -> Floats:
    """Correlate `weighted_signals`: by default, Pearson's r over the volumes not censored."""
    signals = weighted_signals(series, regions, normalise_volumes=normalise_volumes)
    return np.asarray(signals.T @ signals / len(signals))


def fisher_z(correlation: Floats) -> Floats:
    return np.asarray(np.arctanh(np.clip(correlation, -0.999, 0.999)))


def to_edges(matrices: Floats) -> Floats:
    """The entries above the diagonal of the last two axes, row by row."""
    rows, columns = np.triu_indices(matrices.shape[-1], k=1)
    return matrices[..., rows, columns]


def from_edges(edges: Floats, diagonal: float = 0.0) -> Floats:
    """The symmetric matrix whose `to_edges` these are."""
    size = round((1 + np.sqrt(1 + 8 * len(edges))) / 2)
    rows, columns = np.triu_indices(size, k=1)
    matrix = np.full((size, size), diagonal)
    matrix[rows, columns] = matrix[columns, rows] = edges
    return matrix


def over_atlas(matrix: Floats, regions: Sequence[int], unused: float = np.nan) -> Floats:
    """A matrix between these regions, placed in one between all 116."""
    whole = np.full((AAL.count, AAL.count), unused)
    whole[np.ix_(regions, regions)] = matrix
    return whole
