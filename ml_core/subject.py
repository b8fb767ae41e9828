"""Everything known about the one person who is open."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ml_core.findings import Finding
from ml_core.values import Confounds, Inputs, Morphometry, RegionalSeries, Scan, Sex, Space

if TYPE_CHECKING:
    from ml_core.preprocess.brain_volume import BrainVolumes
    from ml_core.preprocess.derivatives import Derivatives
    from ml_core.quality.assessment import Quality


@dataclass(frozen=True, eq=False)
class Subject:
    """Immutable: a step that learns more returns a new subject, so threads can share one."""

    name: str
    inputs: Inputs  # what was asked for, with the companions that were found filled in
    scan: Scan | None = None  # the MNI run once preprocessed; None for a series or a table
    space: Space = "unknown"  # of `scan`; a regional series counts as "mni"
    original: Scan | None = None  # the raw run, once `scan` is its preprocessed form
    derivatives: Derivatives | None = None
    tr: float | None = None
    age: float | None = None
    sex: Sex | None = None
    mean_fd: float | None = None
    confounds: Confounds | None = None  # a row for each volume of `scan`
    raw_series: RegionalSeries | None = None  # plain regional means
    series: RegionalSeries | None = None  # cleaned: what the models read
    series_problem: str = ""  # why there is no `series`, or why no model may trust it
    quality: Quality | None = None
    morphometry: Morphometry | None = None
    brain_volumes: BrainVolumes | None = None  # our own estimate from the T1
    synthetic: bool = False
    findings: tuple[Finding, ...] = ()  # of every part above
    # Steps that a `MachineError` stopped. A model that rests on one has failed, not abstained.
    failures: tuple[Finding, ...] = ()

    def with_findings(self, findings: Iterable[Finding]) -> Subject:
        return replace(self, findings=tuple(dict.fromkeys((*self.findings, *findings))))

    @property
    def volume_count(self) -> int:
        if self.scan is not None:
            return self.scan.volume_count
        return 0 if self.raw_series is None else len(self.raw_series.values)

    @property
    def needs_preprocessing(self) -> bool:
        return (
            self.scan is not None
            and self.scan.volume_count > 1
            and self.scan.sides_known
            and self.space != "mni"
            and self.derivatives is None
        )
