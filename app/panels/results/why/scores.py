"""The parts of an explanation that are numbers: members, scores and volumes."""

from PySide6.QtWidgets import QWidget

from app import theme, wording
from app.panels.base import Fold, line, note, section, text
from app.views.results.bars import Bar, Bars
from app.views.results.scales import AmongOthers, class_groups
from ml_core.models import summary
from ml_core.models.evidence import Drivers, Members, Note, Scores
from ml_core.models.registry import model_title
from ml_core.models.result import Result

SHARED_SCAN = "They read the same scan, so their agreement is no second opinion."


def members_section(result: Result, part: Members) -> QWidget:
    *_, affected = result.probabilities
    rows = []
    for member in part.members:
        chance = member.confidence if member.label == affected else 1 - member.confidence
        said = f"{result.class_title(affected)} {summary.percent(chance)}"
        rows.append(line(text(model_title(member.model)), theme.plain_label(said)))
    return section("The models that it combines", *rows, text(SHARED_SCAN, "muted"))


def score_section(result: Result, part: Scores) -> QWidget:
    reference = {result.class_title(name): scores for name, scores in part.reference.items()}
    return section(
        "Among people it had not seen",
        AmongOthers(part.score, class_groups(reference), summary.group_names(result)),
        note("A box holds half of a group, and its line 90%."),
    )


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
    lines = [result.card.record.sentence()] if result.card else []
    if scores := result.part(Scores):
        raw = (
            f"{result.class_title(name)} {wording.number(score, '.2f')}"
            for name, score in scores.raw.items()
        )
        lines.append(f"Scores before calibration: {', '.join(raw)}.")
        lines.append(f"Class-weighted decision: {result.class_title(scores.weighted_label)}.")
    lines += [each.text for each in result.evidence if isinstance(each, Note)]
    return Fold("Technical details", *map(text, lines))
