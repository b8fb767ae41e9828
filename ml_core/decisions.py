"""All that the user has said about one input."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from ml_core.report import Report
from ml_core.values import Inputs


@dataclass(frozen=True)
class Decisions:
    """A value that is stored with the case, so each field must be one that msgspec can encode.

    Attributes
    ----------
    inputs : Inputs or None
        The input with the user's corrections, settled doubts, attached files, visits and MMSE.
        Changing these opens the subject again.
    priors : dict
        By condition, the share that was typed for this case in place of the default.
    seed : tuple of float or None
        Where the seed of the network map was put, in the millimetres of MNI space.
    report : Report
        The report's draft and its signed versions.
    """

    inputs: Inputs | None = None
    priors: dict[str, float] = field(default_factory=dict)
    seed: tuple[float, float, float] | None = None
    report: Report = field(default_factory=Report)

    @property
    def paths(self) -> list[Path]:
        inputs = self.inputs
        return [*inputs.files, *(path for path, _ in inputs.visits)] if inputs else []

    def with_paths(self, moved: Callable[[Path], Path]) -> "Decisions":
        """Return these decisions with each path passed through `moved`."""
        if (inputs := self.inputs) is None:
            return self
        visits = tuple((moved(path), age) for path, age in inputs.visits)
        attached = {name: moved(path) for name, path in inputs.attached.items()}
        inputs = replace(inputs, path=moved(inputs.path), visits=visits).attach(attached)
        return replace(self, inputs=inputs)
