"""What a study keeps of each run: a few numbers, without images or evidence."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from ml_core.cohort.limits import LabLimits, verdict_under
from ml_core.cohort.settings import StudySettings
from ml_core.cohort.traits import Traits, traits_of
from ml_core.findings import Finding, Level
from ml_core.formats import Json, convert
from ml_core.models.result import Result, Status
from ml_core.subject import Subject

# The checks that version 0.1.0 stored as fields of their own.
_FIELDS_0_1 = {
    "volumes": "size_t",
    "mean_fd": "fd_mean",
    "flagged_percent": "censored_percent",
    "median_tsnr": "tsnr",
}


@dataclass(frozen=True, slots=True)
class Measures:
    verdict: str = ""  # by boldscope's own limits; empty for a run that has not been measured
    checks: Mapping[str, float | None] = field(default_factory=dict)  # None: could not be made
    peak_dvars: float | None = None
    warnings: str = ""
    is_final: bool = False  # False for a raw run, of which preprocessing will tell more
    traits: Traits = field(default_factory=Traits)

    @property
    def mean_fd(self) -> float | None:
        return self.checks.get("fd_mean")

    def verdict_for(self, lab: LabLimits) -> str:
        """Return the verdict under a study's limits, or "" if the run has not been measured."""
        return verdict_under(self.checks, lab).value if self.verdict and lab else self.verdict


@dataclass(frozen=True, slots=True)
class Answer:
    model: str
    status: Status
    label: str = ""
    reason: str = ""
    probabilities: Mapping[str, float] = field(default_factory=dict)
    mmse: float | None = None
    above_chance: bool = False
    model_version: str = ""
    warnings: str = ""
    reading: str = ""  # a class, or "inconclusive"; version 0.1.0 gave none
    held_out: bool = False
    grade: str = ""  # the band of `mmse_measured`, or else `reading`; none before version 0.3.0
    mmse_measured: float | None = None
    prior: float | None = None  # that `probabilities` rest on, if they rest on one
    is_final: bool = False  # False if this computer is the cause, so another try may do better


@dataclass(frozen=True, slots=True)
class Denoised:
    """What became of a run under its study's atlas and strategy."""

    key: str = ""  # of those settings; empty for the defaults
    checks: Mapping[str, float] = field(default_factory=dict)  # those that depend on the strategy
    problem: str = ""  # why it has no signals


@dataclass(frozen=True, slots=True)
class Outcome:
    """A run's measures and answers, valid for this `fingerprint` and `program`."""

    fingerprint: str = ""
    measures: Measures = Measures()
    answers: Mapping[str, Answer] = field(default_factory=dict)  # by model name or folder
    program: str = ""  # empty for version 0.1.0
    failure: str = ""  # why the run, or a step of it, could not be done
    denoised: Denoised = Denoised()
    edges: bytes = field(default=b"", repr=False)  # of `denoised`, on their way to the journal

    @property
    def has_failure(self) -> bool:
        statuses = (answer.status for answer in self.answers.values())
        return bool(self.failure) or Status.FAILED in statuses

    def has_answer(self, model: str) -> bool:
        return model in self.answers and self.answers[model].is_final

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "edges"}

    @staticmethod
    def from_json(stored: Json) -> "Outcome":
        measures = stored["measures"]
        if "checks" not in measures:
            measures["checks"] = {new: measures.pop(old) for old, new in _FIELDS_0_1.items()}
        return convert(stored, Outcome)


@dataclass(frozen=True)
class Request:
    """What is asked of each run. A stored answer is reused only if it answers just this."""

    program: str
    versions: Mapping[str, str]  # of the models, by name or folder; none for quality alone
    priors: Mapping[str, float]  # by condition
    model_priors: Mapping[str, float]  # by model, for those whose probabilities rest on one
    settings: StudySettings = field(default_factory=StudySettings)
    denoising: str = ""  # the key of those settings

    def reusable(self, known: Outcome, fingerprint: str) -> Outcome:
        """Return what still holds of an outcome, for an input with this fingerprint."""
        if (known.fingerprint, known.program) != (fingerprint, self.program):
            return Outcome(fingerprint, program=self.program)
        answers = {
            model: answer
            for model, answer in known.answers.items()
            if answer.status is Status.FAILED
            or (
                answer.model_version == self.versions.get(model, answer.model_version)
                and answer.prior in (None, self.model_priors.get(model, answer.prior))
            )
        }
        return replace(known, answers=answers)


def measures_of(subject: Subject) -> Measures:
    quality = subject.quality
    if quality is None:
        checks = {} if subject.mean_fd is None else {"fd_mean": subject.mean_fd}
        return Measures("", checks, warnings=_warnings(subject.findings), is_final=True)
    values = {each.id: None if each.value is None else float(each.value) for each in quality.checks}
    return Measures(
        verdict=verdict_under(values, {}).value,
        checks=values,
        peak_dvars=float(quality.dvars.max()),
        warnings=_warnings(quality.reasons + subject.findings),
        is_final=not subject.needs_preprocessing or bool(quality.unusable),
        traits=traits_of(subject),
    )


def answer_of(result: Result) -> Answer:
    rests_on_prior = result.condition and result.condition.follows_prior and result.probabilities
    return Answer(
        model=result.model,
        status=result.status,
        label=result.label or "",
        reason=result.reason,
        probabilities={name: float(p) for name, p in result.probabilities.items()},
        mmse=float(result.mmse.estimate) if result.mmse else None,
        above_chance=bool(result.card and result.card.record.above_chance),
        model_version=result.model_version,
        warnings=_warnings(result.findings),
        reading=result.reading or "",
        held_out=result.held_out,
        grade=result.grade or "",
        mmse_measured=result.mmse.measured if result.mmse else None,
        prior=result.prior if rests_on_prior else None,
        is_final=result.is_final,
    )


def _warnings(findings: Iterable[Finding]) -> str:
    return " ".join(dict.fromkeys(f.message for f in findings if f.level is not Level.INFO))
