"""A search of settings inside a training set, so that a record includes the luck of choosing."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, ClassVar

from ml_core.progress import Progress

Chosen = Mapping[str, Any]  # one value for each setting that has candidates


class SettingsSearch:
    """Has settings that each hold a tuple of candidates, the plainest first. `fit` chooses."""

    searched: ClassVar[tuple[str, ...]] = ()

    @property
    def candidates(self) -> dict[str, tuple[Any, ...]]:
        return {name: getattr(self, name) for name in self.searched}

    @cached_property
    def chosen_(self) -> Chosen:
        """The first candidates, until `fit` replaces them. It is stored with the model."""
        return {name: values[0] for name, values in self.candidates.items()}

    def choices(self) -> Chosen:
        """What `fit` chose, of the settings that left it a choice."""
        return {name: self.chosen_[name] for name, v in self.candidates.items() if len(v) > 1}


def coordinate_search(
    candidates: Mapping[str, Sequence[Any]],
    objective: Callable[[Chosen], float],
    progress: Progress,
    rounds: int = 2,
) -> Chosen:
    """From every setting's first candidate, change one setting at a time where that gains.

    A full grid would cost the product of the candidates' numbers; this costs about their sum.
    """
    chosen = {name: values[0] for name, values in candidates.items()}
    remembered = cache(lambda *values: objective(dict(zip(candidates, values, strict=True))))
    steps = [(name, v) for name, values in candidates.items() if len(values) > 1 for v in values]
    for name, value in progress.each(steps * rounds, "Choosing the settings"):
        trial = chosen | {name: value}
        if remembered(*trial.values()) > remembered(*chosen.values()):
            chosen = trial
    return chosen
