"""What goes into a report, and what an anonymous one may say of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ml_core.cohort.ratings import Grade
from ml_core.findings import Finding
from ml_core.models.registry import MODELS, model_title
from ml_core.models.result import Result
from ml_core.progress import Progress
from ml_core.regions import AAL
from ml_core.subject import Need, Subject
from ml_core.values import Modality

OLDEST_STATED_AGE = 89  # above it, an age alone can single a person out


@dataclass(frozen=True, eq=False)
class Contents:
    """Any message may quote a file, so an anonymous report prints none: only our own codes."""

    subject: Subject
    results: Mapping[str, Result]  # by the model's name or folder, at the user's priors
    note: str = ""
    grade: Grade | None = None
    anonymous: bool = False
    quality_only: bool = False
    radiological: bool = False
    regions: tuple[int, ...] = AAL.default_mode

    @property
    def has_run(self) -> bool:
        return self.subject.modality is Modality.BOLD

    def analysed(
        self, models: Sequence[str], priors: Mapping[str, float], progress: Progress
    ) -> "Contents":
        """Return these contents with the steps and answers that the report still needs."""
        from ml_core.workflow.analysis import analyse

        # A run's report segments no T1 that its models did not ask for.
        needs = [] if self.has_run and not self.subject.anatomy else [Need.VISITS]
        subject, results = analyse(
            self.subject,
            [] if self.quality_only else models,
            progress,
            needs=[Need.MNI] if self.quality_only else needs,
            known=self.results,
            priors=priors,
        )
        return replace(self, subject=subject, results=results)

    def answers(self, *, graded: bool) -> dict[str, Result]:
        """Without the models that do not read this kind of input."""
        return {
            model: result
            for model, result in self.results.items()
            if result.applies and bool(result.condition and result.condition.graded) == graded
            if graded or self.has_run
        }

    def named(self, identifier: str) -> str:
        return "Left out" if self.anonymous else identifier

    def reason(self, sentence: str) -> str:
        return "The reason is left out, since it may quote a file." if self.anonymous else sentence

    def finding(self, finding: Finding) -> str:
        if self.anonymous:
            return f"{finding.code.replace('_', ' ').capitalize()} (details left out)."
        return finding.message

    def model_title(self, model: str) -> str:
        if model in MODELS:
            return MODELS[model].spelled_out
        return "Own model" if self.anonymous else model_title(model)


def stated_age(age: float) -> str:
    return f"over {OLDEST_STATED_AGE}" if age >= OLDEST_STATED_AGE + 1 else str(int(age))
