"""What the program tells a person about their input: findings, and errors that stop it."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum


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
    """A repair, guess or doubt. `code` is stable; `message` is one sentence for a person.

    It stands beside every answer that rests on a topic in `bears_on`. An error forbids the answer.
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


class InputError(Exception):
    """Input that cannot be used. The message is one sentence that names the cause."""


class MachineError(InputError):
    """Work that failed through no fault of the data: a full disk, no memory, a dead process.

    It may succeed another time, so it makes a result `failed`, and is never kept as a finding.
    """


class ChoiceNeeded(InputError):
    """Input that holds several candidates; the `Inputs` field named `field` picks one."""

    def __init__(self, message: str, field: str, choices: Sequence[str]) -> None:
        super().__init__(message, field, choices)
        self.field = field
        self.choices = tuple(choices)

    def __str__(self) -> str:
        return str(self.args[0])
