"""What goes into a report, and what an anonymous one may say of it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ml_core.cohort.ratings import Grade
from ml_core.findings import Finding
from ml_core.models.conditions import AUTISM
from ml_core.models.registry import MODELS, model_title
from ml_core.models.result import Result
from ml_core.regions import AAL
from ml_core.subject import Subject

OLDEST_STATED_AGE = 89  # above it, an age alone can single a person out

# A path, a file name, a BIDS label or quoted text, whoever it belongs to.
_NAME_LIKE = r"(?<!\w)[/\\]\w|\w[/\\]\w+[/\\]|\w\.\d?[a-z]\w{0,4}\b|\b(?:sub|ses)-\w|[\"“`]"


def may_identify(sentence: str, subject: Subject) -> bool:
    """Such a sentence is left out whole: a name can hold spaces, so no part of it is safe."""
    # An id such as 02 is not the end of 0.02.
    words = [
        rf"(?<![^\W_])(?<!\d\.){re.escape(word)}(?![^\W_]|\.\d)" for word in _identifiers(subject)
    ]
    return re.search("|".join([*words, _NAME_LIKE]), sentence, re.IGNORECASE) is not None


def stated_age(age: float) -> str:
    return f"over {OLDEST_STATED_AGE}" if age >= OLDEST_STATED_AGE + 1 else str(int(age))


def with_stated_age(sentence: str, age: float | None) -> str:
    """With the age no more exact than the report states it."""
    if age is None:
        return sentence
    spellings = {f"{age:g}", f"{age:.3g}", f"{age:.1f}"}
    if age >= OLDEST_STATED_AGE + 1:
        spellings.add(f"{age:.0f}")
    exact = "|".join(map(re.escape, spellings))
    return re.sub(rf"(?<![\d.])(?:{exact})(?!\.?\d)", stated_age(age), sentence)


def _identifiers(subject: Subject) -> set[str]:
    inputs = subject.inputs
    names = [subject.name, inputs.name, inputs.row, inputs.series]
    names += [part.name for part in (subject.scan, subject.original, subject.morphometry) if part]
    for path in filter(None, (inputs.path, inputs.t1, inputs.confounds, inputs.morphometry)):
        names += _spellings(path.absolute())
    return set(filter(None, names))


def _spellings(path: Path) -> list[str]:
    return [path.name, path.name.partition(".")[0]]


LEFT_OUT = "Left out"


@dataclass(frozen=True, eq=False)
class Contents:
    subject: Subject
    results: Mapping[str, Result]  # by the model's name or folder
    note: str = ""
    grade: Grade | None = None
    anonymous: bool = False
    prior: float = AUTISM.prior
    radiological: bool = False
    regions: tuple[int, ...] = AAL.default_mode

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
