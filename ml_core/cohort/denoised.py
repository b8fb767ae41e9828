"""One run's signals under its study's atlas and strategy, for a batch and for an export."""

from dataclasses import dataclass
from functools import lru_cache

from ml_core.cohort.settings import StudySettings
from ml_core.findings import InputError
from ml_core.regions import Atlas
from ml_core.signals.cleaning import TOO_SHORT, Strategy
from ml_core.subject import Subject
from ml_core.values import RegionalSeries
from ml_core.workflow.denoising import Denoising, atlas_series, plan_denoising
from ml_core.workflow.extracting import why_no_signals, with_findings


@dataclass(frozen=True, eq=False)
class StudySignals:
    raw: RegionalSeries
    cleaned: RegionalSeries  # with every finding behind it
    denoising: Denoising
    checks: dict[str, float]  # the values of those checks that depend on the strategy

    @property
    def problem(self) -> str:
        """Why these signals must not be used, if the run was too short to denoise."""
        return next((each.message for each in self.cleaned.findings if each.code == TOO_SHORT), "")


def study_signals(subject: Subject, atlas: Atlas, strategy: Strategy) -> StudySignals:
    """Denoise a prepared run. Raises `InputError` if it gives no signals in this way."""
    if problem := why_no_signals(subject):
        raise InputError(problem)
    raw, denoising = atlas_series(subject, atlas), plan_denoising(subject, strategy)
    censored = denoising.cleaner.censored
    checks = {
        "censored_percent": 100 * int(censored.sum()) / len(censored),
        "degrees_of_freedom": float(denoising.degrees_of_freedom),
    }
    if subject.tr:
        checks["minutes_kept"] = int((~censored).sum()) * subject.tr / 60
    return StudySignals(
        raw, with_findings(denoising.cleaner.clean(raw), subject), denoising, checks
    )


@lru_cache(maxsize=1)
def cached_atlas(settings: StudySettings, digest: str) -> Atlas:
    """Read the atlas once a worker, and again if its files' `digest` changes."""
    return settings.read_atlas()
