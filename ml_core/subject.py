"""Everything known about the one person who is open."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ml_core.findings import Finding, Level, Topic, bearing_on
from ml_core.io.layouts.bids import person_label
from ml_core.values import (
    AnatomyVisit,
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
    from ml_core.io.sources import Source
    from ml_core.preprocess.derivatives import Derivatives
    from ml_core.quality.assessment import Quality


class Need(StrEnum):
    """What `prepare` can be asked for, besides what its models need."""

    MNI = "mni"  # a raw run is preprocessed
    VOLUMES = "volumes"  # the T1 is measured
    VISITS = "visits"  # the same, and so is each other visit


@dataclass(frozen=True, eq=False, repr=False)
class Subject:
    """One person's data. A step that learns more returns a new subject, so threads can share one.

    Attributes
    ----------
    inputs : Inputs
        What was asked for, with the files that were found filled in.
    source : Source or None
        The files of the input itself, and their digest. None for data that came from no file.
    sources : mapping of str to Source
        The same for each companion that is used, by its name, and for each visit, by its path.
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
    visit_images: Mapping[str, Segmentation] = field(default_factory=dict)  # by the visit's name
    anatomy_visit: AnatomyVisit | None = None  # if the brain measures are not of this visit
    source: Source | None = None
    sources: Mapping[str, Source] = field(default_factory=dict)
    found: frozenset[str] = frozenset()  # the companions that were found, and not named by the user
    withheld: Mapping[str, Path] = field(default_factory=dict)  # seemingly another person's
    synthetic: bool = False
    findings: tuple[Finding, ...] = ()
    # Steps that a `MachineError` stopped. A model that rests on one has failed, not abstained.
    failures: tuple[Finding, ...] = ()

    def __repr__(self) -> str:
        """Say what there is in one line, without naming the patient."""
        kind = self.modality.noun if self.modality else "brain measures"
        facts = (
            kind,
            f"{self.volume_count} volumes" if self.volume_count > 1 else "",
            f"TR {self.tr:g} s" if self.tr else "",
            f"{self.space} space" if self.modality else "",
            f"quality {self.quality.verdict.value}" if self.quality else "",
            *(f"with {name}" for name in self.inputs.attached if name in self.sources),
            f"{len(self.findings)} findings",
        )
        return f"Subject({self.name!r}: {', '.join(filter(None, facts))})"

    def with_findings(self, findings: Iterable[Finding]) -> Subject:
        return replace(self, findings=tuple(dict.fromkeys((*self.findings, *findings))))

    def without_found(self, inputs: Inputs) -> Inputs:
        """Return `inputs` less the companions that we found, which leaves what the user said."""
        ours = {**self.inputs.attached, **self.withheld}
        same = [n for n in self.found if inputs.attached.get(n) == ours.get(n)]
        return inputs.attach(dict.fromkeys(same))

    def as_typed(self, identity: Identity | None) -> Identity | None:
        """Return the part of an identity that may be stored: what the header does not say."""
        scan = self.original or self.scan
        return identity - scan.identity if identity and scan else identity

    @property
    def sha256(self) -> str:
        """The digest of the input as it was read, or nothing if it came from no file."""
        return self.source.sha256 if self.source else ""

    @property
    def volume_count(self) -> int:
        if self.scan is not None:
            return self.scan.volume_count
        return 0 if self.raw_series is None else len(self.raw_series.values)

    @property
    def modality(self) -> Modality | None:
        """A time series counts as BOLD unless it says otherwise. Brain measures have none."""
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
        """True if a T1 is attached or the scan is one volume, which may still prove to be no T1."""
        return self.inputs.t1 is not None or (self.scan is not None and self.volume_count == 1)

    @property
    def brain_measures(self) -> Morphometry | None:
        """The measures that we took from the T1, if any; otherwise those from a file."""
        return (self.segmentation and self.segmentation.morphometry) or self.morphometry

    @property
    def anatomy_age(self) -> float | None:
        """The age at which the brain measures were taken."""
        return self.anatomy_visit.age if self.anatomy_visit else self.age

    @cached_property
    def anatomy(self) -> Anatomy | None:
        """The volumes with their percentiles. None without any, or where an error forbids them."""
        from ml_core.anatomy.volumetry import measure_anatomy

        errors = [each for each in self.findings if each.level is Level.ERROR]
        if (measures := self.brain_measures) is None or bearing_on(errors, [Topic.ANATOMY]):
            return None
        return measure_anatomy(
            measures,
            None if bearing_on(errors, [Topic.AGE]) else self.anatomy_age,
            self.sex,
            (*measures.other_visits, *(self.visits or ())),
            sides_known=self.segmentation is None or self.segmentation.t1.sides_known,
            rejected=self.inputs.rejected,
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
