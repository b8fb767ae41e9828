"""The doubts that forbid an answer until the user settles them, and what the user can say."""

from dataclasses import dataclass, replace
from typing import Any, cast

from ml_core import findings as codes
from ml_core.findings import Finding, Level
from ml_core.io.companions.search import NOUNS
from ml_core.io.layouts.abide import site_tr
from ml_core.subject import Subject
from ml_core.values import Companion, Inputs, Modality

_COMPANION_OF = {code: cast(Companion, name) for name, code in codes.OTHER_PERSON.items()}


@dataclass(frozen=True)
class Answer:
    label: str  # for a button
    option: str  # the same on the command line
    inputs: Inputs  # what to open again


@dataclass(frozen=True)
class Question:
    finding: Finding  # its message states the doubt
    answers: tuple[Answer, ...]


def open_questions(subject: Subject) -> list[Question]:
    """What to ask about a subject that has been opened or prepared.

    Parameters
    ----------
    subject : Subject

    Returns
    -------
    list of Question
        Each has a `finding` and `answers`. To give an answer, open its `inputs`.
    """
    errors = (finding for finding in subject.findings if finding.level is Level.ERROR)
    asked = (Question(finding, _answers(finding.code, subject)) for finding in errors)
    return [question for question in asked if question.answers]


def likely_tr(subject: Subject) -> float | None:
    """The TR to offer when asking for it."""
    return subject.tr or site_tr(subject.inputs.path)


def _answers(code: str, subject: Subject) -> tuple[Answer, ...]:
    withheld: dict[Any, Any] = dict(subject.withheld)
    inputs = replace(subject.inputs, **withheld)  # so that one answer does not decide another

    def answer(label: str, option: str, **changes: Any) -> Answer:
        return Answer(label, option, replace(inputs, **changes))

    def without(name: Companion) -> Answer:
        label = f"Go on without the {NOUNS[name]}"
        return answer(label, f"--without {name}", without=(*inputs.without, name))

    if name := _COMPANION_OF.get(code):
        same = (*inputs.same_person, name)
        return without(name), answer("It is the same person", "--same-person", same_person=same)
    match code:
        case codes.COMPANION_NOT_USED:
            return (without("confounds"),)
        case codes.PARTICIPANTS_UNUSABLE:
            return (without("participants"),)
        case codes.NOT_BOLD:
            return (answer("It is a BOLD run", "--modality bold", modality=Modality.BOLD),)
        case codes.SIDES_DOUBTFUL | codes.FORMS_MIRRORED:
            kept, other = "The sides are as shown", "The sides are mirrored"
            if code == codes.FORMS_MIRRORED:
                kept, other = "The sform is right", "The qform is right"
            return (
                answer(kept, "--sides recorded", sides="recorded"),
                answer(other, "--sides mirrored", sides="mirrored"),
            )
    return ()
