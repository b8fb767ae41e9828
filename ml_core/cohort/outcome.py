"""What a study keeps of each run: a few numbers, without images or evidence."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ml_core.findings import Finding, Level
from ml_core.models.result import Result, Status
from ml_core.subject import Subject


@dataclass(frozen=True, slots=True)
class Measures:
    """None where the input cannot tell."""

    verdict: str = ""
    volumes: int | None = None
    mean_fd: float | None = None
    flagged_percent: float | None = None
    peak_dvars: float | None = None
    median_tsnr: float | None = None
    warnings: str = ""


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

    @property
    def is_final(self) -> bool:
        """Not if the machine is the cause: a full disk or absent weights can be put right."""
        lacks_weights = "DenseNet" in self.reason + self.warnings
        return self.status is not Status.FAILED and not lacks_weights


@dataclass(frozen=True, slots=True)
class Outcome:
    """All of it holds for the input and settings that `fingerprint` digests."""

    fingerprint: str = ""
    measures: Measures = Measures()
    answers: Mapping[str, Answer] = field(default_factory=dict)  # by model name or folder

    @property
    def has_failure(self) -> bool:
        return any(answer.status is Status.FAILED for answer in self.answers.values())

    def has_answer(self, model: str) -> bool:
        return model in self.answers and self.answers[model].is_final

    def still_valid(self, fingerprint: str, versions: Mapping[str, str]) -> "Outcome":
        """What holds for the input as it is now, less answers from other versions of the models."""
        if fingerprint != self.fingerprint:
            return Outcome(fingerprint)
        answers = {
            model: answer
            for model, answer in self.answers.items()
            if answer.status is Status.FAILED
            or answer.model_version == versions.get(model, answer.model_version)
        }
        return replace(self, answers=answers)

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> "Outcome":
        answers = {
            model: Answer(**{**answer, "status": Status(answer["status"])})
            for model, answer in stored["answers"].items()
        }
        return Outcome(stored["fingerprint"], Measures(**stored["measures"]), answers)


def measures_of(subject: Subject) -> Measures:
    quality = subject.quality
    if quality is None:
        return Measures(mean_fd=subject.mean_fd, warnings=_warnings(subject.findings))
    return Measures(
        verdict=quality.verdict.value,
        volumes=subject.volume_count,
        mean_fd=quality.mean_fd,
        flagged_percent=100 * float(quality.flagged.mean()),
        peak_dvars=float(quality.dvars.max()),
        median_tsnr=quality.median_tsnr,
        warnings=_warnings(quality.reasons + subject.findings),
    )


def answer_of(result: Result) -> Answer:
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
    )


def _warnings(findings: Iterable[Finding]) -> str:
    return " ".join(dict.fromkeys(f.message for f in findings if f.level is not Level.INFO))
