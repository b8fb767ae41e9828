"""For each condition one leading answer, with the published models under it and ours folded."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from PySide6.QtWidgets import QWidget

from app import wording
from app.chrome.controls import help_button
from app.panels.base import Column, Fold, Notes, Panel, line, note, set_text_or_hide, text
from app.panels.results.row import SYNTHETIC, AnswerRow, LeadingAnswer
from app.state.session import Session
from ml_core.findings import Finding, InputError, Level
from ml_core.models import summary
from ml_core.models.conditions import Condition
from ml_core.models.registry import MODELS, entry_for, model_title
from ml_core.models.result import RESEARCH_NOTICE, Result, Status
from ml_core.subject import Subject
from ml_core.values import Modality

HINT = "Open a resting-state scan or a regional series, then choose Run all."
DOES_NOT_APPLY = "These models read a resting-state BOLD run, and none is open."


class DiagnosesPanel(Panel):
    """The models' answers. A reason or finding that they share is said once, above them all."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Diagnoses")
        self.rows: dict[str, AnswerRow | LeadingAnswer] = {}
        self._listed: tuple[str, ...] = ()
        self._groups: list[_Others] = []
        self._message, self._base_rates, self._class_notes = text(role="muted"), note(), note()
        self._doubts, self._remarks, self._list = Notes(), Notes(), Column(spacing=2)
        self.notes = Fold("Notes on these answers", self._remarks, self._class_notes)
        self.content = Column(self._doubts, self._list, self._base_rates, self.notes, spacing=2)
        self.body.add(self._message, self.content)
        footer = line(text(RESEARCH_NOTICE, "muted"), help_button(session, "reading-a-result"))
        footer.setContentsMargins(6, 1, 6, 1)
        self.frame.addWidget(footer)
        preferences = session.preferences
        for source in (
            session.results,
            preferences.blind,
            session.priors,
            preferences.model_folders,
        ):
            source.changed.connect(self.invalidate)

    def refresh(self) -> None:
        subject = self.session.subject
        self._list_models()
        results = self._results()
        message = self._instead_of_answers(subject)
        set_text_or_hide(self._message, message)
        self.content.setVisible(not message)
        answers = {name: each for name, each in results.items() if each.status is Status.OK}
        gathered = _gathered(answers)
        apart = [each for each in gathered.values() if each.code != SYNTHETIC]
        self._doubts.show_findings(each for each in apart if each.level is not Level.INFO)
        remarks = [each for each in apart if each.level is Level.INFO]
        self._remarks.show_findings(remarks)
        said: set[Finding | str] = set(gathered)
        for name, row in self.rows.items():
            row.refresh(result := results.get(name), said)
            if result and result.reason:
                said.update((result.reason, *result.findings))
        for group in self._groups:
            group.fold_up(results)
        base_rates = dict.fromkeys(map(summary.base_rate_note, answers.values()))
        set_text_or_hide(self._base_rates, " ".join(base_rates).strip())
        notes = dict.fromkeys(n for answer in answers.values() for n in summary.class_notes(answer))
        set_text_or_hide(self._class_notes, " ".join(notes))
        self.notes.setVisible(bool(remarks or notes))

    def _instead_of_answers(self, subject: Subject | None) -> str:
        if self.session.preferences.blind.value:
            return wording.BLIND_NOTE
        if subject is None:
            return HINT
        applies = subject.modality is Modality.BOLD or self.session.previewing.value
        return "" if applies else DOES_NOT_APPLY

    def _results(self) -> dict[str, Result]:
        results = self.session.results
        return {
            name: self.session.at_prior(results.by_model[name])
            for name in self.rows
            if name in results.by_model and name not in results.pending
        }

    def _list_models(self) -> None:
        if (names := self.session.model_names) != self._listed:
            self._listed, self.rows, self._groups = names, {}, []
            self._list.fill(list(self._widgets(names)))

    def _widgets(self, names: Sequence[str]) -> Iterator[QWidget]:
        by_condition: dict[str, list[tuple[str, Condition | None]]] = {}
        for name in names:
            condition = _condition_of(name)
            if not (condition and condition.graded):
                key = condition.name if condition else ""
                by_condition.setdefault(key, []).append((name, condition))
        for (first, condition), *others in by_condition.values():
            if condition:
                self.rows[first] = LeadingAnswer(self.session, first, condition)
            else:
                self.rows[first] = AnswerRow(self.session, first)
            members = MODELS[first].members if first in MODELS else ()
            folded = [name for name, _ in others if name in members and not MODELS[name].published]
            in_sight = [name for name, _ in others if name not in folded]
            self.rows |= {name: AnswerRow(self.session, name) for name in (*in_sight, *folded)}
            rows: list[QWidget] = [self.rows[name] for name in in_sight]
            if folded:
                rows.append(Fold("Our own models", *(self.rows[name] for name in folded)))
            self._groups.append(_Others([first, *in_sight, *folded], rows))
            yield from (self.rows[first], self._groups[-1])


class _Others(Column):
    """The rows under one leading answer."""

    def __init__(self, names: Sequence[str], rows: Sequence[QWidget]) -> None:
        super().__init__(*rows, spacing=2)
        self._names = names

    def fold_up(self, results: Mapping[str, Result]) -> None:
        """Hide the rows if every model abstains: the leading answer's reason stands for all."""
        abstained = {name for name, each in results.items() if each.status is Status.ABSTAINED}
        self.setVisible(not abstained.intersection(MODELS).issuperset(self._names))


def _condition_of(name: str) -> Condition | None:
    """A user's model that can no longer be read stays listed, so that it can be removed."""
    try:
        return entry_for(name).condition
    except InputError:
        return None


def _gathered(answers: Mapping[str, Result]) -> dict[Finding, Finding]:
    """The findings to take out of the rows, each as it reads there: with its models, unless all.

    Only a doubt that one model alone raised stays in that model's row.
    """
    raised_by: dict[Finding, list[str]] = {}
    for name, result in answers.items():
        for finding in result.findings:
            raised_by.setdefault(finding, []).append(model_title(name))
    return {
        finding: finding
        if len(titles) == len(answers)
        else replace(finding, message=f"{', '.join(titles)}: {finding.message}")
        for finding, titles in raised_by.items()
        if len(titles) > 1 or finding.level is Level.INFO or finding.code == SYNTHETIC
    }
