"""QC-FC: across a study's people, how each connection's strength follows their head motion.

Motion raises short connections more than long ones, so both the size of these correlations and
their dependence on distance show what cleaning has left of it.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import special

from ml_core.arrays import Array, Floats, Mask
from ml_core.regions import AAL, Atlas
from ml_core.signals.connectivity import correlation_matrix, correlations, fisher_z, to_edges
from ml_core.values import RegionalSeries

FEWEST_PEOPLE = 10
SIGNIFICANCE = 0.05
STAGES = {"raw": "As read", "cleaned": "Cleaned", "gsr": "With GSR"}

_STEPS = 127  # a byte a correlation: rounding adds a hundredth of the spread between people
_MISSING = -128
_Z_OF_BYTE = fisher_z(np.arange(256).astype(np.uint8).view(np.int8) / _STEPS)
_Z_OF_BYTE[_MISSING] = 0


@dataclass(frozen=True, eq=False)
class Stage:
    r: Floats  # with mean FD, for each edge; NaN where too few people have both of its regions
    median_abs_r: float
    significant_percent: float  # of the edges, uncorrected
    distance_dependence: float  # Spearman's correlation of `r` with the edges' lengths


@dataclass(frozen=True, eq=False)
class QcFc:
    people: int
    stages: dict[str, Stage]  # by the names in `STAGES`
    atlas: Atlas

    @property
    def chance_median_abs_r(self) -> float:
        """What `median_abs_r` would be if motion had no effect."""
        return _critical_r(self.people, 0.5)

    def sentence(self) -> str:
        cleaned = self.stages["cleaned"]
        return (
            f"QC-FC over {self.people:,} people, cleaned: median |r| {cleaned.median_abs_r:.3f} "
            f"({self.chance_median_abs_r:.3f} by chance), dependence on distance "
            f"{cleaned.distance_dependence:+.2f}."
        )

    def to_json(self) -> dict[str, object]:
        summaries = {
            name: {key: value for key, value in vars(stage).items() if key != "r"}
            for name, stage in self.stages.items()
        }
        return {"people": self.people, "chance_median_abs_r": self.chance_median_abs_r, **summaries}

    def columns(self) -> dict[str, Floats]:
        """Return a table with a row for each edge."""
        names, lengths = np.array(self.atlas.names), edge_lengths(self.atlas)
        first, second = (names[side] for side in np.triu_indices(len(names), 1))
        where = {"region_a": first, "region_b": second, "distance_mm": lengths.round(1)}
        return where | {f"r_{name}": stage.r.round(4) for name, stage in self.stages.items()}


def edge_lengths(atlas: Atlas = AAL) -> Floats:
    """Return the millimetres between the centres of each two regions."""
    return to_edges(np.linalg.norm(atlas.centres[:, None] - atlas.centres, axis=-1))


def packed_edges(raw: RegionalSeries, cleaned: RegionalSeries) -> bytes:
    """Return a run's correlations at each stage, a byte each."""
    with np.errstate(invalid="ignore", divide="ignore"):
        without_global = correlations(cleaned, range(cleaned.atlas.count))
        matrices = np.array([correlation_matrix(raw), correlation_matrix(cleaned), without_global])
    edges = np.nan_to_num(np.round(to_edges(matrices) * _STEPS), nan=_MISSING)
    return bytes(edges.astype(np.int8).tobytes())


def unpacked_z(packed: bytes) -> tuple[Floats, Mask]:
    """Return Fisher's z of `packed_edges`, with 0 for a missing edge, and which are known."""
    return _Z_OF_BYTE[np.frombuffer(packed, np.uint8)], np.frombuffer(packed, np.int8) != _MISSING


def qc_fc(people: Iterable[tuple[float, bytes]], atlas: Atlas = AAL) -> QcFc | None:
    """Correlate people's mean FD and `packed_edges`, read one at a time. None for too few."""
    lengths = edge_lengths(atlas)
    count, sums = 0, np.zeros((6, len(STAGES) * len(lengths)))
    for motion, packed in people:
        z, known = unpacked_z(packed)
        terms: tuple[Array, ...] = (known, motion * known, motion**2 * known, z, z * z, motion * z)
        for total, term in zip(sums, terms, strict=True):
            total += term
        count += 1
    n, x, xx, y, yy, xy = sums.reshape(6, len(STAGES), -1)
    spread_x, spread_y = n * xx - x * x, n * yy - y * y
    varies = (spread_x > 1e-9 * n * xx) & (spread_y > 1e-9 * n * yy)
    usable = varies & (n >= max(FEWEST_PEOPLE, count / 2))
    if not usable.any(axis=1).all():
        return None
    r = np.where(usable, n * xy - x * y, np.nan) / np.sqrt(np.where(usable, spread_x * spread_y, 1))
    stages = {name: _stage(r[row], n[row], lengths) for row, name in enumerate(STAGES)}
    return QcFc(count, stages, atlas)


def _stage(r: Floats, people: Floats, lengths: Floats) -> Stage:
    import pandas as pd  # its ranks spare a batch the import of scipy.stats

    known = np.isfinite(r)
    sizes, which = np.unique(people[known], return_inverse=True)
    critical = np.array([_critical_r(size, SIGNIFICANCE) for size in sizes])[which]
    return Stage(
        r,
        float(np.median(np.abs(r[known]))),
        100 * float(np.mean(np.abs(r[known]) > critical)),
        float(pd.DataFrame({"r": r, "mm": lengths}).corr("spearman").iloc[0, 1]),
    )


def _critical_r(people: float, p: float) -> float:
    """Return the size of correlation that chance exceeds with this probability."""
    t = special.stdtrit(people - 2, 1 - p / 2)
    return float(t / np.sqrt(people - 2 + t**2))
