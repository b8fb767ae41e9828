"""What a reader must know beside a grade."""

from ml_core.findings import Finding, info, warning
from ml_core.models.contract import CannotJudge
from ml_core.models.severity.measures import OLDER_AGE, Brain

OLDEST_AGE = 110


def doubts_about(brain: Brain, missing: list[str], *, from_nwbv: bool) -> tuple[Finding, ...]:
    found = []
    if brain.age is None:
        message = "The age is unknown: the grade assumes an adult, and means most from 60 on."
        found.append(warning("severity_age_unknown", message))
    elif brain.age > OLDEST_AGE:
        raise CannotJudge(f"An age of {brain.age:g} years is beyond what the model can judge.")
    elif brain.age < OLDER_AGE:
        message = f"This person is aged {int(brain.age)}; the grade means most from 60 on."
        found.append(warning("severity_under_60", message))
    if brain.sex is None:
        message = "The sex is unknown, so the grade does not allow for it."
        found.append(info("severity_sex_unknown", message))
    if missing:
        more = f" and {len(missing) - 3} more" if len(missing) > 3 else ""
        message = f"Missing, and estimated from the other measures: {', '.join(missing[:3])}{more}."
        found.append(warning("severity_measures_missing", message))
    if from_nwbv:
        source = ", estimated from the T1" if brain.nwbv_is_estimated else ""
        message = (
            f"Graded from whole-brain volume alone{source}; FreeSurfer's volumes give a better "
            "estimate."
        )
        found.append(info("severity_from_nwbv", message))
    return tuple(found)
