"""What the program tells the user about their input: findings, and errors that stop it."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

# Codes of the errors that the user can settle: see `ml_core.workflow.questions`.
COMPANION_NOT_USED = "companion_not_used"  # an error only for an essential companion
PARTICIPANTS_UNUSABLE = "participants_unreadable"
SIDES_DOUBTFUL = "sides_doubtful"
FORMS_MIRRORED = "forms_mirrored"
NOT_BOLD = "not_bold"

ATTACHMENT_MISSING = "attachment_missing"  # a case was opened without a file that it had


def other_person(companion: str) -> str:
    """Return the code of the finding that this companion seems to be someone else's."""
    return f"{companion}_other_person"


class Level(StrEnum):
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


class Topic(StrEnum):
    """What an answer can rest on, and so what a finding can cast doubt on."""

    RUN = "run"
    ANATOMY = "anatomy"
    AGE = "age"


@dataclass(frozen=True)
class Finding:
    """A repair, guess or doubt.

    Attributes
    ----------
    level : {"info", "warning", "error"}
    code : str
        Stays the same between releases.
    message : str
        One sentence for the user.
    bears_on : tuple of Topic
        It stands beside every answer that rests on one of these. An error forbids the answer.
    """

    level: Level
    code: str
    message: str
    bears_on: tuple[Topic, ...] = ()


def info(code: str, message: str, *bears_on: Topic) -> Finding:
    return Finding(Level.INFO, code, message, bears_on)


def warning(code: str, message: str, *bears_on: Topic) -> Finding:
    return Finding(Level.WARNING, code, message, bears_on)


def error(code: str, message: str, *bears_on: Topic) -> Finding:
    return Finding(Level.ERROR, code, message, bears_on)


def bearing_on(findings: Iterable[Finding], topics: Collection[Topic]) -> tuple[Finding, ...]:
    return tuple(each for each in findings if any(topic in topics for topic in each.bears_on))


class BoldscopeError(Exception):
    """An expected failure. The message is one sentence for the user, which names the cause."""


class InputError(BoldscopeError):
    """Input that cannot be used."""


class NoneChosen(InputError):
    """A search found companions, and cannot take any of them for this scan's."""


class MachineError(BoldscopeError):
    """A fault of the computer: a full disk, too little memory, a drive that has gone away.

    The work may succeed another time, so it makes a result `failed`, and is never stored.
    """


@dataclass(frozen=True)
class Choice:
    value: str  # what to give in `Inputs`
    note: str = ""  # what it holds
    problem: str = ""  # why it cannot be opened, if it cannot
    group: str = field(default="", repr=False)  # whose it is, and from when: for the screen only
    person: int = 0  # counted from 1, where the choices are known to be people's


class ChoiceNeeded(InputError):
    """Input that holds several candidates; the `Inputs` field named `field` picks one.

    The message names nobody, since it may be logged. `options` and `on_screen` may.
    """

    def __init__(
        self,
        message: str,
        field: str,
        choices: Sequence[str | Choice],
        on_screen: str | None = None,
    ) -> None:
        super().__init__(message, field, choices)
        self.on_screen = on_screen or message
        self.field = field
        self.options = tuple(Choice(each) if isinstance(each, str) else each for each in choices)
        self.choices = tuple(option.value for option in self.options)

    def __str__(self) -> str:
        return str(self.args[0])
