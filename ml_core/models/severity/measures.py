"""What the severity model reads from a person."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import nan

from ml_core.io.morphometry.names import FAILED_QC, HEAD_SIZE, NWBV, OASIS_HEAD_SIZE
from ml_core.models.contract import CannotJudge
from ml_core.models.result import Status
from ml_core.subject import Subject
from ml_core.values import Morphometry, Sex

ADULT_AGE = 18
OLDER_AGE = 60
MIN_PRESENT_SHARE = 0.75
COVARIATES = ("age", "sex")
T1_UNUSABLE = "t1_unusable"  # the code of a finding
NEEDED = (
    "Severity is graded from anatomy, never from BOLD: open FreeSurfer or FastSurfer output, "
    "a table of brain measures, or a T1."
)

# Volumes that, relative to head size, differ by under 0.75 of the training cohort's SD between
# young adults in OASIS-1's old FreeSurfer and in FreeSurfer 6. `reproduce severity` measures that.
PORTABLE = {
    "hippocampus": "Hippocampus",
    "amygdala": "Amygdala",
    "accumbens-area": "Accumbens",
    "caudate": "Caudate",
    "putamen": "Putamen",
    "pallidum": "Pallidum",
    "ventraldc": "Ventral diencephalon",
    "cerebral-cortex": "Cerebral cortex",
    "cerebellum-white-matter": "Cerebellar white matter",
    "cc_anterior": "Anterior corpus callosum",
    "cc_posterior": "Posterior corpus callosum",
    "inf-lat-vent": "Temporal horns",
    "lateral-ventricle": "Lateral ventricles",
    "3rd-ventricle": "Third ventricle",
    "4th-ventricle": "Fourth ventricle",
    "csf": "Midline CSF",
    "wm-hypointensities": "White matter lesions",
}
_POSSIBLE = {
    HEAD_SIZE: ("intracranial volume", 500_000, 3_000_000, "mm³"),
    "hippocampus": ("volume of both hippocampi", 1000, 20_000, "mm³"),
    NWBV: ("normalised whole-brain volume", 0.4, 1, "as a share"),
}


@dataclass(frozen=True, eq=False)
class BrainMeasures:
    measures: Mapping[str, float]  # as measured
    inputs: Mapping[str, float]  # as the model takes them, with nWBV where it is known
    age: float | None
    sex: Sex | None
    nwbv_is_estimated: bool = False

    def value(self, name: str) -> float:
        """NaN where unknown."""
        if name == "age":
            # For a given atrophy the older score better; that must not count against the young.
            return nan if self.age is None else max(self.age, OLDER_AGE)
        if name == "sex":
            return nan if self.sex is None else float(self.sex == "M")
        return self.inputs.get(name, nan)


def brain_measures(subject: Subject, *, portable: bool) -> BrainMeasures:
    """A file's measures if they are of use, else our estimate from the T1, else `CannotJudge`."""
    if subject.age is not None and subject.age < ADULT_AGE:
        raise CannotJudge(f"This person is aged {int(subject.age)}; the model grades adults only.")
    morphometry = subject.morphometry or Morphometry("", {})
    if any(finding.code == FAILED_QC for finding in morphometry.findings):
        raise CannotJudge("The table rates this segmentation as failed.")
    measures = dict(morphometry.measures)
    if portable:
        measures = with_sides_added(measures)
    inputs = _relative_to_head(measures) if portable else dict(measures)
    if NWBV in measures:
        _check_unit(NWBV, measures[NWBV])
        inputs[NWBV] = measures[NWBV]
    if inputs:
        return BrainMeasures(measures, inputs, subject.age, subject.sex)
    if volumes := subject.brain_volumes:
        if volumes.problem:
            raise CannotJudge(volumes.problem)
        estimated = {NWBV: volumes.nwbv}
        return BrainMeasures(estimated, estimated, subject.age, subject.sex, nwbv_is_estimated=True)
    if measures:
        raise CannotJudge(
            "These brain measures lack what the model needs: both hippocampi with the "
            "intracranial volume, as in aseg.stats, or nWBV."
        )
    refusals = (finding.message for finding in subject.findings if finding.code == T1_UNUSABLE)
    raise CannotJudge(next(refusals, NEEDED), Status.NEEDS_INPUT)


def is_graded_from_t1(subject: Subject) -> bool:
    """Whether there is a T1, and no measures that would spare measuring it."""
    has_t1 = subject.inputs.t1 is not None or (subject.scan and subject.volume_count == 1)
    return bool(has_t1 and not _is_enough(subject.morphometry))


def _is_enough(morphometry: Morphometry | None) -> bool:
    """Whether the shipped model could grade from these measures."""
    measures = with_sides_added(morphometry.measures) if morphometry else {}
    share = sum(name in measures for name in PORTABLE) / len(PORTABLE)
    return NWBV in measures or (_has_head_and_hippocampi(measures) and share >= MIN_PRESENT_SHARE)


def _has_head_and_hippocampi(measures: Mapping[str, float]) -> bool:
    return HEAD_SIZE in measures and "hippocampus" in measures


def with_sides_added(measures: Mapping[str, float]) -> dict[str, float]:
    """Each paired structure also as one volume. A side of zero is a failed segmentation."""
    paired = {name.removeprefix("left-") for name in measures if name.startswith("left-")}
    sides = {name: (measures[f"left-{name}"], measures.get(f"right-{name}", 0)) for name in paired}
    return {**measures, **{name: sum(both) for name, both in sides.items() if min(both) > 0}}


def _relative_to_head(measures: Mapping[str, float]) -> dict[str, float]:
    if not _has_head_and_hippocampi(measures):
        return {}
    for name in (HEAD_SIZE, "hippocampus"):
        _check_unit(name, measures[name])
    head = measures[HEAD_SIZE]
    return {name: measures[name] / head for name in PORTABLE if measures.get(name, 0) > 0}


def _check_unit(name: str, value: float) -> None:
    title, least, most, unit = _POSSIBLE[name]
    if not least <= value <= most:
        raise CannotJudge(
            f"The {title} is {value:,.7g}, where {least:,} to {most:,} {unit} is possible: "
            "check the unit."
        )


def title_of(name: str) -> str:
    return "Whole brain (nWBV)" if name == NWBV else PORTABLE.get(name, name)


def shown_as(name: str, value: float) -> tuple[float, str]:
    """A measure in the unit that people read it in."""
    if name == NWBV:
        return 100 * value, "%"
    if "thick" in name:
        return value, "mm"
    if name.endswith("_area"):
        return value, "mm²"
    return (value if name == OASIS_HEAD_SIZE else value / 1000), "mL"
