"""What the program tells a person about their input: findings, and errors that stop it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum


class Level(StrEnum):
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


@dataclass(frozen=True)
class Finding:
    """A repair, guess or doubt. `code` is stable; `message` is one sentence for a person."""

    level: Level
    code: str
    message: str


def info(code: str, message: str) -> Finding:
    return Finding(Level.INFO, code, message)


def warning(code: str, message: str) -> Finding:
    return Finding(Level.WARNING, code, message)


class InputError(Exception):
    """Input that cannot be used. The message is one sentence that names the cause."""


class ChoiceNeeded(InputError):
    """Input that holds several candidates; the `Inputs` field named `field` picks one."""

    def __init__(self, message: str, field: str, choices: Sequence[str]) -> None:
        super().__init__(message, field, choices)
        self.field = field
        self.choices = tuple(choices)

    def __str__(self) -> str:
        return str(self.args[0])
