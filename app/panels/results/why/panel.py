"""Why one model answered as it did."""

from collections.abc import Iterator, Sequence
from functools import partial

from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QWidget

from app import wording
from app.commands import Command
from app.panels.base import (
    Column,
    Notes,
    Panel,
    button,
    combo_box,
    enlarged,
    line,
    note,
    section,
    set_text_or_hide,
    text,
)
from app.panels.results import region_maps
from app.panels.results.card import open_card
from app.panels.results.why import scores
from app.panels.results.why.regions import brain_sections
from app.state.session import Session
from app.views.results.expert_inputs import ExpertInputs
from ml_core.models import summary
from ml_core.models.evidence import Drivers, ExpertImages, Members, RegionWeights, Scores
from ml_core.models.registry import MODELS, model_title
from ml_core.models.result import Result, Status

HINT = "Run a model, then choose Why beside its answer to see what it rests on."
EXPERTS_NOTE = "Brighter is a stronger spectral peak."


class WhyPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Why")
        self._result: Result | None = None
        self._overlay = region_maps.EvidenceOverlay(session)
        self.models = combo_box(
            "Model to explain", lambda: session.explain(self.models.currentData())
        )
        self.card_button = button("Model card", self._open_card)
        self._header = line(self.models, self.card_button)
        self._hint, self._sections = text(role="muted"), Column()
        self.put_on_top(self._header)
        self.body.add(self._hint, self._sections)
        for source in (session.results, session.explained, session.preferences.blind):
            source.changed.connect(self._follow_results)
        session.preferences.model_folders.changed.connect(self._follow_results)
        session.radiological.changed.connect(self._rebuild)
        session.priors.changed.connect(self._rebuild)
        session.why_requested.connect(self._show_regions)
        self._mapped: Result | None = None

    def commands(self) -> Sequence[Command]:
        return [
            Command(
                "Models",
                "Show &why",
                lambda: self.session.explain(self._explained),
                ("Y",),
                enabled=lambda: bool(self._answers),
            )
        ]

    def refresh(self) -> None:
        answers, blind = self._answers, self.session.preferences.blind.value
        set_text_or_hide(self._hint, wording.BLIND_NOTE if blind else "" if answers else HINT)
        self._header.setVisible(bool(answers))
        self.models.clear()
        for name in answers:
            self.models.addItem(model_title(name), name)
        self.models.setCurrentIndex(self.models.findData(self._explained))
        result = answers.get(self._explained)
        if result is not self._result:
            self._result = result
            self._sections.fill(self._sections_of(result) if result else ())
            self.scroller.verticalScrollBar().setValue(0)

    def hideEvent(self, event: QHideEvent) -> None:
        """Take the model's map off the brain, unless the whole window was only minimised."""
        if not event.spontaneous():
            self._overlay.hide()

    @property
    def _answers(self) -> dict[str, Result]:
        if self.session.preferences.blind.value:
            return {}
        results = self.session.results.by_model
        return {
            name: results[name]
            for name in self.session.model_names
            if name in results and results[name].status is Status.OK
        }

    @property
    def _explained(self) -> str:
        """The model that was asked about, or else the first that answered: the consensus."""
        asked, answers = self.session.explained.value, self._answers
        return asked if asked is not None and asked in answers else next(iter(answers), "")

    def _sections_of(self, result: Result) -> Iterator[QWidget]:
        session = self.session
        result = session.at_prior(result)
        unproven = summary.is_unproven(result)
        title = summary.lean_line(result) if _is_lean(result) else summary.reading_title(result)
        yield enlarged(text(title, "muted" if unproven else ""), 1.3)
        if result.mmse:
            yield text(summary.estimate_sentence(result))
        yield text(summary.probabilities_line(result), "heading")
        yield text(" ".join(_meaning(result)).strip())
        if unproven:
            yield text(summary.CHANCE_NOTE, "caution")
        if result.findings:
            yield Notes(result.findings)
        if members := result.part(Members):
            yield scores.members_section(result, members)
        if raw := result.part(Scores):
            yield scores.score_section(result, raw)
        if drivers := result.part(Drivers):
            yield scores.drivers_section(drivers)
        if experts := result.part(ExpertImages):
            radiological = session.radiological.value
            yield section(
                "What the networks saw",
                note(EXPERTS_NOTE),
                ExpertInputs(experts.images, experts.gate_weights, radiological=radiological),
            )
        yield from brain_sections(session, self._overlay, result)
        yield scores.details_section(result)

    def _follow_results(self) -> None:
        """Refresh, and take one model's map away before another is explained."""
        result = self._answers.get(self._explained)
        if result is not self._mapped:
            self._mapped = result
            self._overlay.hide()
        self.invalidate()

    def _rebuild(self) -> None:
        if self._result is not None:
            self._sections.fill(self._sections_of(self._result))
            self.order_tab_stops()

    def _show_regions(self) -> None:
        if self._mapped and (weights := self._mapped.part(RegionWeights)):
            sides = summary.group_names(self._mapped)
            self._overlay.show(partial(region_maps.weight_map, weights.values, sides))

    def _open_card(self) -> None:
        if self._result:
            open_card(self._result, self)


def _is_lean(result: Result) -> bool:
    """Whether the Diagnoses panel gives this answer as a lean: one model's, and not a grade."""
    return result.mmse is None and not MODELS[result.model].members


def _meaning(result: Result) -> Iterator[str]:
    if _is_lean(result) and result.lean and not summary.is_unproven(result):
        yield f"In testing, such a lean was {summary.lean_record(result)}."
    yield summary.base_rate_note(result)
    if counts := summary.counts_sentence(result):
        yield f"{counts} {summary.prior_sentence(result)}"
    if result.card and result.zone and not _is_lean(result):
        yield summary.readings_sentence(result.card.record)
    yield from summary.class_notes(result)
