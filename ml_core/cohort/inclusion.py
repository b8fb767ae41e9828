"""Which of a study's runs go into its group results, and why the others do not."""

from collections.abc import Sequence
from dataclasses import dataclass

from ml_core.cohort.checks import REPEAT
from ml_core.cohort.fingerprint import sampled_digest
from ml_core.cohort.limits import LabLimits, Values, checks_under
from ml_core.cohort.outcome import Measures
from ml_core.cohort.ratings import Grade, Rating, Ratings
from ml_core.cohort.study import StudyRun
from ml_core.findings import Finding, Level
from ml_core.quality.verdict import CheckLevel, CheckResult, worst_first


@dataclass(frozen=True, slots=True)
class Decision:
    included: bool
    reason: str = ""  # sentences; for an included run, whatever is still worth knowing
    cause: str = ""  # of an exclusion, in the words that the methods paragraph counts it under


def present_rating(ratings: Ratings, run: StudyRun) -> Rating:
    """Return the run's rating, unless its file has been replaced since."""
    if ratings.of(run.identity) == Rating():
        return Rating()
    rating = ratings.of(run.identity, sampled_digest(run.inputs))
    return Rating() if rating.of_another_file else rating


def decide(
    measures: Measures,
    lab: LabLimits,
    grade: Grade | None,
    findings: Sequence[Finding] = (),
    *,
    denoised: Values | None = None,
    problem: str = "",
) -> Decision:
    """Decide on one run. A rating outranks the verdict, but a copy is never counted twice.

    `findings` are those of `study_checks`. `denoised` has the checks' values under the study's own
    strategy, and `problem` says why the run has no signals.
    """
    changed = {k: value for k, value in (denoised or {}).items() if value != measures.checks.get(k)}
    judged = (*checks_under(changed, lab), *checks_under(measures.checks, lab))
    beyond: dict[str, CheckResult] = {}
    for check in worst_first(each for each in judged if each.is_beyond_limit):
        beyond.setdefault(check.id, check)
    failed = [check for check in beyond.values() if check.level is CheckLevel.FAIL]
    reasons = [finding.message for finding in findings]
    # A check without a limit for Caution detects a broken file, which its number does not explain.
    reasons += [
        measures.warnings if check.limits.caution is None and measures.warnings else check.message
        for check in failed or beyond.values()
    ]

    def decision(cause: str, first: str = "") -> Decision:
        return Decision(not cause, " ".join(dict.fromkeys(filter(None, (first, *reasons)))), cause)

    if any(each.code == REPEAT and each.level is Level.ERROR for each in findings):
        return decision("being a copy of another scan")
    if grade is Grade.FAIL:
        return decision("a failing rating on visual inspection", "It is rated fail.")
    if failed and (problem or grade is not Grade.PASS):
        title = failed[0].title
        return decision(f"failing the check of {title[0].lower()}{title[1:]}", problem)
    if problem or not measures.verdict:
        return decision("giving no usable signals", problem or "It has not been checked.")
    if failed:
        return decision("", "It is rated pass, which outranks the failed checks.")
    return decision("", "It is rated unsure." if grade is Grade.UNSURE else "")
