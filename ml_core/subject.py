"""Everything known about the one person who is open."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ml_core.findings import Finding, Level, Topic, bearing_on
from ml_core.io.layouts.bids import person_label
from ml_core.values import (
    Companion,
    Confounds,
    Identity,
    Inputs,
    Modality,
    Morphometry,
    RegionalSeries,
    Scan,
    Sex,
    Space,
)

if TYPE_CHECKING:
    from ml_core.anatomy.segmentation import Segmentation
    from ml_core.anatomy.volumetry import Anatomy
    from ml_core.preprocess.derivatives import Derivatives
    from ml_core.quality.assessment import Quality


@dataclass(frozen=True, eq=False)
class Subject:
    """Immutable: a step that learns more returns a new subject, so threads can share one.

    Attributes
    ----------
    inputs : Inputs
        What was asked for, with the files that were found filled in.
    scan, original : Scan or None
        Once a run is preprocessed, the MNI run and the raw one. None for a series or a table.
    space : {"mni", "native", "unknown"}
        Of `scan`. A regional series counts as MNI.
    tr, age, mmse, mean_fd : float or None
        In seconds, years, points as measured, and mm.
    confounds : Confounds or None
        A row for each volume of `scan`.
    raw_series, series : RegionalSeries or None
        Plain regional means, and the cleaned ones that the models read.
    quality : Quality or None
        The run's checks and their verdict.
    morphometry : Morphometry or None
        Brain measures from a file.
    findings : tuple of Finding
        Every repair, guess and doubt.
    """

    name: str
    inputs: Inputs
    scan: Scan | None = None
    space: Space = "unknown"
    original: Scan | None = None
    derivatives: Derivatives | None = None
    tr: float | None = None
    age: float | None = None
    sex: Sex | None = None
    mmse: float | None = None
    mean_fd: float | None = None
    confounds: Confounds | None = None
    raw_series: RegionalSeries | None = None
    series: RegionalSeries | None = None
    series_problem: str = ""  # why there is no `series`, or why no model may trust it
    quality: Quality | None = None
    morphometry: Morphometry | None = None
    segmentation: Segmentation | None = None  # of the T1
    visits: tuple[Morphometry, ...] | None = None  # in other files; None until they are looked for
    withheld: Mapping[Companion, Path] = field(default_factory=dict)  # seemingly another person's
    synthetic: bool = False
    findings: tuple[Finding, ...] = ()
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
    def modality(self) -> Modality | None:
        """None for a table of brain measures. A time series counts as BOLD unless it says not."""
        source = self.original or self.scan or self.raw_series
        stated = self.inputs.modality or (source.modality if source else Modality.UNKNOWN)
        if stated == Modality.UNKNOWN and self.volume_count != 1:
            return Modality.BOLD if self.volume_count else None
        return Modality(stated)

    @property
    def identity(self) -> Identity:
        """What the user typed, else what the file says, else the BIDS label as the id."""
        scan, label = self.original or self.scan, person_label(self.inputs.path)
        recorded = scan.identity if scan else Identity()
        labelled = Identity(id=f"sub-{label}" if label else "")
        return (self.inputs.identity or Identity()) | recorded | labelled

    @property
    def dicom_study(self) -> Mapping[str, str]:
        """The Patient and General Study attributes of a DICOM input, by keyword; else empty."""
        scan = self.original or self.scan
        return scan.dicom_study if scan else {}

    @property
    def has_t1(self) -> bool:
        """A companion, or the scan itself if it is one volume. It may prove to be no T1."""
        return self.inputs.t1 is not None or (self.scan is not None and self.volume_count == 1)

    @property
    def brain_measures(self) -> Morphometry | None:
        """Ours from the T1, which are made only where a file has too few; else the file's."""
        return (self.segmentation and self.segmentation.morphometry) or self.morphometry

    @cached_property
    def anatomy(self) -> Anatomy | None:
        """The volumes with their percentiles. None without any, or where an error forbids them."""
        from ml_core.anatomy.volumetry import measure_anatomy

        errors = [each for each in self.findings if each.level is Level.ERROR]
        if (measures := self.brain_measures) is None or bearing_on(errors, [Topic.ANATOMY]):
            return None
        return measure_anatomy(
            measures,
            None if bearing_on(errors, [Topic.AGE]) else self.age,
            self.sex,
            (*measures.other_visits, *(self.visits or ())),
            sides_known=self.segmentation is None or self.segmentation.t1.sides_known,
        )

    @property
    def needs_preprocessing(self) -> bool:
        return (
            self.scan is not None
            and self.scan.volume_count > 1
            and self.modality is Modality.BOLD
            and self.scan.sides_known
            and self.space != "mni"
            and self.derivatives is None
        )
