"""The parts of an explanation that are numbers: members, scores, the prior and volumes."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDoubleSpinBox, QWidget

from app import theme, wording
from app.panels.base import Column, ignore_wheel, line, note, section, text
from app.state.preferences import Preferences
from app.views.results.bars import Bar, Bars
from app.views.results.scales import AmongOthers, class_groups
from ml_core.evaluation.card import Card
from ml_core.models.evidence import Drivers, Members, Note, Scores
from ml_core.models.registry import model_title
from ml_core.models.result import Result
from ml_core.models.summary import percent, small_percent


def members_section(result: Result, part: Members) -> QWidget:
    rows = []
    for name, label in ((each.model, each.label) for each in part.members):
        agrees = label == result.label
        stance = f"{wording.class_title(label)}: {'agrees' if agrees else 'dissents'}"
        verdict = theme.plain_label(stance, "" if agrees else "caution")
        rows.append(line(text(model_title(name)), verdict))
    return section("Who said what", *rows)


def score_section(part: Scores) -> QWidget:
    score, reference = part.score, part.reference
    ends = ("like controls", "like autism") if "control" in reference else ("intact", "impaired")
    return section(
        "Among people it had not seen",
        AmongOthers(score, class_groups(reference), ends),
        note(wording.score_line(score, reference), ""),
        note("Boxes hold half of a group, lines 90%."),
    )


class PriorSection(Column):
    def __init__(self, preferences: Preferences, result: Result, card: Card) -> None:
        self._preferences, self._result = preferences, result
        self.prior = QDoubleSpinBox(minimum=0.1, maximum=99, decimals=1)
        self.prior.setSuffix("%")
        self.prior.setKeyboardTracking(False)
        self.prior.setAccessibleName("Your prior")
        self.prior.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        ignore_wheel(self.prior)
        self.chance = theme.plain_label(role="heading")
        training = note(f"If {percent(wording.training_prior(card))} are, as in training")
        trained = theme.plain_label(percent(1 - result.probabilities["control"]), "muted")
        yours = theme.plain_label("If"), self.prior, note("are autistic", "")
        super().__init__(
            section(
                "Chance of autism at your prior",
                line(*yours, self.chance, stretch=2),
                line(training, trained),
            )
        )
        self._follow_prior()
        self.prior.valueChanged.connect(self._set_prior)
        preferences.prior.changed.connect(self._follow_prior)

    def _set_prior(self, percent: float) -> None:
        self._preferences.prior.set(round(percent / 100, 3))

    def _follow_prior(self) -> None:
        prior = self._preferences.prior.value
        self.prior.setValue(100 * prior)
        if (chance := self._result.probability_at(prior)) is not None:
            self.chance.setText(small_percent(chance))


def drivers_section(part: Drivers) -> QWidget:
    bars = [
        Bar(
            f"{driver.name}\n{wording.driver_line(driver)}",
            driver.percentile / 100,
            wording.ordinal_percentile(driver.percentile),
        )
        for driver in part.drivers
    ]
    return section(
        "Volumes behind the grade",
        note("Bars are percentiles. Points are what each adds to the estimated MMSE."),
        Bars(bars),
    )


def details_section(result: Result) -> QWidget:
    record = [wording.record_in_full(result.card.record)] if result.card else []
    notes = [each.text for each in result.evidence if isinstance(each, Note)]
    lines = (*record, *wording.raw_lines(result), *notes)
    return section("Details", *(note(each) for each in (*lines, *wording.class_notes(result))))
