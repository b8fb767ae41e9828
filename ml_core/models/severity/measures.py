"""What the severity model reads from a person."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import nan

import numpy as np

from ml_core.anatomy.structures import HIPPOCAMPUS, without_structures
from ml_core.arrays import Floats
from ml_core.io.morphometry.names import HEAD_SIZE, NWBV, OASIS_HEAD_SIZE, with_sides_added
from ml_core.io.morphometry.plausibility import head_size_ml, unit_problem
from ml_core.models.contract import CannotJudge
from ml_core.models.result import Status
from ml_core.subject import Subject
from ml_core.values import Morphometry, Sex

ADULT_AGE = 18
YOUNGEST_GRADED = 50
OLDER_AGE = 60
MIN_PRESENT_SHARE = 0.75
COVARIATES = ("age", "sex")
NEEDED = (
    "Dementia severity is graded from anatomy, never from BOLD: open a T1, the output of "
    "FreeSurfer, FastSurfer or SynthSeg, or a table of brain measures."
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
_SKETCHED = ("hippocampus", "amygdala", "caudate", "putamen", "pallidum", "lateral-ventricle")
_SKETCH_SUMS = 3, 2  # of the volumes, and of nWBV, head size and age


@dataclass(frozen=True, eq=False)
class BrainMeasures:
    measures: Mapping[str, float]  # as measured
    inputs: Mapping[str, float]  # as the model takes them, with nWBV where it is known
    age: float | None
    sex: Sex | None
    errors: Mapping[str, float] = field(default_factory=dict)  # as in `Morphometry`
    mmse: float | None = None  # as measured: shown beside the estimate, and never an input

    def value(self, name: str) -> float:
        """The input or covariate of this name; NaN where unknown."""
        if name == "age":
            # For a given atrophy the older score better; that must not count against the young.
            return nan if self.age is None else max(self.age, OLDER_AGE)
        if name == "sex":
            return nan if self.sex is None else float(self.sex == "M")
        return self.inputs.get(name, nan)


def brain_measures(
    subject: Subject, morphometry: Morphometry | None, *, portable: bool
) -> BrainMeasures:
    """What the model can read of this morphometry, or `CannotJudge`."""
    if morphometry is None or not morphometry.measures:
        if subject.has_t1 and (reason := why_not_graded(subject.anatomy_age)):
            raise CannotJudge(reason)
        raise CannotJudge(NEEDED, Status.NEEDS_INPUT)
    _refuse_child(subject)
    measures = without_structures(morphometry.measures, subject.inputs.rejected)
    if portable:
        measures = with_sides_added(measures)
    inputs = _relative_to_head(measures) if portable else dict(measures)
    if NWBV in measures:
        _check_unit(NWBV, measures[NWBV])
        inputs[NWBV] = measures[NWBV]
    if not inputs and HIPPOCAMPUS.key in subject.inputs.rejected:
        raise CannotJudge("The grade rests on the hippocampus, whose label was rejected.")
    if not inputs:
        raise CannotJudge(
            "These brain measures lack what the model needs: both hippocampi with the "
            "intracranial volume, as in aseg.stats, or nWBV."
        )
    errors = morphometry.errors
    return BrainMeasures(measures, inputs, subject.anatomy_age, subject.sex, errors, subject.mmse)


def is_child(subject: Subject) -> bool:
    return subject.age is not None and subject.age < ADULT_AGE


def why_not_graded(age: float | None) -> str:
    """The reason that a person of this age gets no grade; empty if they may get one."""
    if age is None or age >= YOUNGEST_GRADED:
        return ""
    return f"Dementia severity is not graded under {YOUNGEST_GRADED}; this person is {int(age)}."


def _refuse_child(subject: Subject) -> None:
    """Young adults get no grade either, but a model may still learn from them."""
    if is_child(subject):
        raise CannotJudge(why_not_graded(subject.age))


def measures_sketch(subject: Subject) -> Floats | None:
    """Fewer weighted sums than numbers summed, so that nobody's measures can be rebuilt.

    A sum is NaN unless all its numbers are known: nWBV alone is shared by many people. It is part
    of the stored format.
    """
    if subject.morphometry is None or subject.brain_measures is not subject.morphometry:
        return None
    own = with_sides_added(subject.morphometry.measures)
    volumes = 5 * np.log([own.get(name) or nan for name in _SKETCHED])
    head = own.get(OASIS_HEAD_SIZE) or head_size_ml(own) or nan
    whole = np.array([200 * own.get(NWBV, nan), head / 10, subject.age or nan])
    weights = np.random.RandomState(0)  # whose stream never changes
    groups = zip(_SKETCH_SUMS, (volumes, whole), strict=True)
    return np.hstack([weights.normal(size=(sums, len(each))) @ each for sums, each in groups])


def _relative_to_head(measures: Mapping[str, float]) -> dict[str, float]:
    if HEAD_SIZE not in measures or "hippocampus" not in measures:
        return {}
    for name in (HEAD_SIZE, "hippocampus"):
        _check_unit(name, measures[name])
    head = measures[HEAD_SIZE]
    return {name: measures[name] / head for name in PORTABLE if measures.get(name, 0) > 0}


def _check_unit(name: str, value: float) -> None:
    if problem := unit_problem(name, value):
        raise CannotJudge(problem)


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
