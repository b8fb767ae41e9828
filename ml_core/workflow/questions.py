"""The doubts that forbid an answer until the user settles them, and what the user can say."""

from dataclasses import dataclass, replace
from typing import Any

from ml_core import findings as codes
from ml_core.findings import Finding, Level
from ml_core.io.companions.table import COMPANIONS, PARTICIPANTS, companion_names, noun_of
from ml_core.io.layouts.abide import site_tr
from ml_core.progress import SILENT, Progress
from ml_core.subject import Subject
from ml_core.values import Identity, Inputs, Modality


@dataclass(frozen=True)
class Reply:
    label: str  # for a button
    option: str  # the same on the command line
    inputs: Inputs  # what to open again


@dataclass(frozen=True)
class Question:
    finding: Finding  # its message states the doubt
    answers: tuple[Reply, ...]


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
    asked = (Question(finding, _answers(finding, subject)) for finding in errors)
    return [question for question in asked if question.answers]


def other_patients(
    question: Question, subject: Subject, progress: Progress = SILENT
) -> list[Identity]:
    """Read who the withheld scan behind a question is recorded as. For the screen only."""
    from ml_core.io.companions.people import identities_in, other_identity
    from ml_core.io.kinds import Kind, kind_of

    paths = {codes.other_person(name): path for name, path in subject.withheld.items()}
    if (path := paths.get(question.finding.code)) is None or kind_of(path) is not Kind.SCAN:
        return []
    progress(0, "Reading whose scan it is")
    recorded = dict.fromkeys(identities_in(path))
    return [each for each in recorded if other_identity(subject.identity, [each])]


def likely_tr(subject: Subject) -> float | None:
    """The TR to offer when asking for it."""
    return subject.tr or site_tr(subject.inputs.path)


def _answers(finding: Finding, subject: Subject) -> tuple[Reply, ...]:
    code = finding.code
    inputs = subject.inputs.attach(subject.withheld)  # so that one answer does not decide another

    def answer(label: str, option: str, **changes: Any) -> Reply:
        return Reply(label, option, replace(inputs, **changes))

    def without(name: str) -> Reply:
        label = f"Go on without the {noun_of(name)}"
        return answer(label, f"--without {name}", without=(*inputs.without, name))

    if name := {codes.other_person(each): each for each in companion_names()}.get(code):
        same = (*inputs.same_person, name)
        return without(name), answer("It is the same person", "--same-person", same_person=same)
    match code:
        case codes.COMPANION_NOT_USED:
            unusable = subject.found - inputs.attached.keys()
            rows = (each for each in COMPANIONS.values() if each.name in unusable)
            return tuple(without(row.name) for row in rows if row.bears_on in finding.bears_on)
        case codes.PARTICIPANTS_UNUSABLE:
            return (without(PARTICIPANTS),)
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
