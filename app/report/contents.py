"""What goes into a report, and what an anonymous one may say of it."""

from collections.abc import Mapping
from dataclasses import dataclass

from app.report.privacy import may_identify, with_stated_age
from ml_core.cohort.ratings import Grade
from ml_core.findings import Finding
from ml_core.models.registry import MODELS, model_title
from ml_core.models.result import DEFAULT_AUTISM_PRIOR, Result
from ml_core.regions import DMN_REGIONS
from ml_core.subject import Subject

LEFT_OUT = "Left out"


@dataclass(frozen=True, eq=False)
class Contents:
    subject: Subject
    results: Mapping[str, Result]  # by the model's name or folder
    note: str = ""
    grade: Grade | None = None
    anonymous: bool = False
    prior: float = DEFAULT_AUTISM_PRIOR
    radiological: bool = False
    regions: tuple[int, ...] = DMN_REGIONS

    def named(self, identifier: str) -> str:
        return LEFT_OUT if self.anonymous else identifier

    def reason(self, sentence: str) -> str:
        return self._quoted(sentence, "The reason names a file or a person, and is left out.")

    def finding(self, finding: Finding) -> str:
        return self._quoted(finding.message, f"{finding.code} (details left out).")

    def model_title(self, model: str) -> str:
        return "Own model" if self.anonymous and model not in MODELS else model_title(model)

    def _quoted(self, sentence: str, withheld: str) -> str:
        if not self.anonymous:
            return sentence
        if may_identify(sentence, self.subject):
            return withheld
        return with_stated_age(sentence, self.subject.age)
