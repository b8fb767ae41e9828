"""What the user has decided about each input since the program started."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from app.state.observable import Observable
from app.state.preferences import Preferences
from ml_core.decisions import Decisions
from ml_core.subject import Subject
from ml_core.values import Inputs


class DecisionBook:
    """`announce` hears the case's key, and the decisions after and before each change."""

    def __init__(
        self,
        preferences: Preferences,
        open_subject: Callable[[], Subject | None],
        announce: Callable[[str, Decisions, Decisions], None],
    ) -> None:
        self._defaults, self._open, self._announce = preferences.priors, open_subject, announce
        self.case = ""  # the key of the open subject's case, if it has one
        self.current = Observable(Decisions())  # about the open subject
        self.priors = Observable[Mapping[str, float]]({})  # this case's, over the user's defaults
        self._by_input: list[Decisions] = []  # the newest first
        self._left: dict[object, tuple[str, Decisions]] = {}  # of subjects that were open
        self.current.changed.connect(self._follow_priors)
        self._defaults.changed.connect(self._follow_priors)
        self._follow_priors()

    def about(self, inputs: Inputs) -> Decisions:
        return next((each for each in self._by_input if is_about(each, inputs)), Decisions())

    def of(self, subject: Subject) -> tuple[str, Decisions]:
        """Return the case's key and the decisions of a subject that is open, or once was."""
        if self._is_open(subject):
            return self.case, self.current.value
        return self._left.get(_person(subject), ("", Decisions()))

    def corrected(self, inputs: Inputs) -> Inputs:
        """Return these inputs as the user last corrected them."""
        return self.about(inputs).inputs or inputs

    def note(self, decisions: Decisions) -> None:
        """Keep decisions for the next time that their input is opened."""
        assert decisions.inputs is not None
        others = [each for each in self._by_input if not is_about(each, decisions.inputs)]
        self._by_input = [decisions, *others]

    def remember(self, decisions: Decisions) -> None:
        """Take decisions that were stored, or made elsewhere. They are not announced as new."""
        self.note(decisions)
        if (subject := self._open()) is not None and is_about(decisions, subject.inputs):
            self.current.set(decisions)

    def forget(self, paths: Iterable[Path]) -> None:
        """Forget files that are chosen anew: a disc or folder may hold another person by now."""
        gone = {path.absolute() for path in paths}
        self._by_input = [
            each
            for each in self._by_input
            if each.inputs and each.inputs.path.absolute() not in gone
        ]

    def redecide(self, subject: Subject, change: Callable[[Decisions], Decisions]) -> Decisions:
        """Change the decisions about a subject, which need not be open any more."""
        key, known = self.of(subject)
        before = replace(known, inputs=known.inputs or as_said(subject.inputs, subject))
        after = change(before)
        self._left[_person(subject)] = key, after
        if self._is_open(subject):
            self.note(after)
            self.current.set(after)
        elif self.about(subject.inputs) == known:  # or its path is another person's by now
            self.note(after)
        self._announce(key, after, before)
        return after

    def turn_to(self, case: str) -> None:
        """Put the open subject's decisions aside, since another is about to be shown."""
        if (subject := self._open()) is not None:
            self._left[_person(subject)] = self.case, self.current.value
        self.case = case

    def _is_open(self, subject: Subject) -> bool:
        shown = self._open()
        return shown is not None and _person(shown) == _person(subject)

    def _follow_priors(self) -> None:
        self.priors.set({**self._defaults.value, **self.current.value.priors})


def as_said(inputs: Inputs, subject: Subject) -> Inputs:
    """Return only what the user said. A file that is still in doubt stays, to be asked about."""
    settled = (*inputs.without, *inputs.attached)
    unsettled = {name: path for name, path in subject.withheld.items() if name not in settled}
    return subject.without_found(inputs.attach(unsettled))


def is_about(decisions: Decisions, inputs: Inputs) -> bool:
    return (correction := decisions.inputs) is not None and (
        (correction.path.absolute(), correction.name) == (inputs.path.absolute(), inputs.name)
        and inputs.series in (None, correction.series)
        and inputs.row in (None, correction.row)
    )


def _person(subject: Subject) -> object:
    return subject.sha256, subject.inputs.path, subject.name
