"""The columns of the subject list: what each shows, sorts by and says in full."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from app import wording
from app.state.study.state import StudyState
from ml_core.cohort.ratings import Grade
from ml_core.io.filenames import natural_order
from ml_core.models.conditions import label_title
from ml_core.models.registry import model_title
from ml_core.models.result import Status
from ml_core.models.summary import CHANCE_NOTE, STATUS_TITLES, percent

# Worst first, as they sort: the sign, and the name of its colour in the theme.
VERDICTS = {"fail": ("✗", "bad"), "caution": ("!", "caution"), "pass": ("✓", "good")}
GRADES = {Grade.FAIL: ("✗", "bad"), Grade.UNSURE: ("?", "caution"), Grade.PASS: ("✓", "good")}
HAS_NOTE = "✎"
WIDEST_ANSWERS = {"csldsvr": "? Asperger (DSM-IV) 88%", "severity": "Moderate or worse 88%"}


class Cell(NamedTuple):
    text: str = ""
    key: Any = None  # None sorts last in either direction
    colour: str = "text"
    detail: str = ""  # for the tooltip and screen readers


@dataclass(frozen=True)
class Column:
    title: str
    meaning: str
    cell: Callable[[int], Cell]
    widest: str  # a text that must fit
    words: Callable[[int], str] | None = None  # what the filter finds a run by
    is_sign: bool = False


def columns_of(state: StudyState) -> list[Column]:
    """Those that say something of this study. A blind list has no result or diagnosis at all."""
    runs = state.runs
    longest = max((run.name for run in runs), key=len, default="")
    columns = [
        Column("Run", "Run", partial(_name, state), longest, lambda i: runs[i].name),
        Column("QC", "Quality verdict", partial(_verdict, state), "", is_sign=True),
        Column("FD", "Head motion (mm)", partial(_motion, state), "0.00"),
        Column(
            "You",
            "Your rating",
            partial(_rating, state),
            f"✗{HAS_NOTE}",
            lambda i: state.rating(i).note,
            is_sign=True,
        ),
    ]
    if not state.session.preferences.blind.value:
        answered = {model for outcome in state.outcomes for model in outcome.answers}
        for model in filter(answered.__contains__, state.session.model_names):
            title = model_title(model)
            cell, words = partial(_answer, state, model), partial(_answer_words, state, model)
            columns.append(
                Column(title, title, cell, WIDEST_ANSWERS.get(model, "Control 88%"), words)
            )
        known = [label_title(run.diagnosis) for run in runs]
        columns += _labels("Known", "Known diagnosis", known)
    return columns + _labels("Site", "Site", [run.site for run in runs])


def _labels(title: str, meaning: str, texts: list[str]) -> list[Column]:
    def cell(index: int) -> Cell:
        return Cell(texts[index], texts[index] or None, detail=texts[index])

    if not any(texts):
        return []
    return [Column(title, meaning, cell, max(texts, key=len) + "W", texts.__getitem__)]


def _name(state: StudyState, index: int) -> Cell:
    name = state.runs[index].name
    return Cell(name, natural_order(name), detail=name)


def _verdict(state: StudyState, index: int) -> Cell:
    measures = state.outcomes[index].measures
    if not measures.verdict:
        return Cell(wording.MISSING, None, "muted", measures.warnings or "Not measured yet")
    sign, colour = VERDICTS[measures.verdict]
    detail = f"Quality: {measures.verdict}. {measures.warnings}"
    return Cell(sign, list(VERDICTS).index(measures.verdict), colour, detail)


def _motion(state: StudyState, index: int) -> Cell:
    mean_fd = state.outcomes[index].measures.mean_fd
    text = wording.number(mean_fd, ".2f")
    if mean_fd is None:
        return Cell(text, None, "muted", "Head motion is not known")
    return Cell(text, mean_fd, detail=f"Mean framewise displacement {text} mm")


def _rating(state: StudyState, index: int) -> Cell:
    rating = state.rating(index)
    sign, colour = GRADES[rating.grade] if rating.grade else ("", "muted")
    if rating.of_another_file:
        detail = (
            f"Rated {rating.grade or 'with a note'} before the file was replaced. {rating.note}"
        )
        return Cell(f"({sign or HAS_NOTE})", None, "muted", detail)
    return Cell(
        sign + HAS_NOTE * bool(rating.note),
        rating.grade and list(GRADES).index(rating.grade),
        colour,
        f"{f'Rated {rating.grade}' if rating.grade else 'Not rated'}. {rating.note}",
    )


def _answer(state: StudyState, model: str, index: int) -> Cell:
    answer = state.outcomes[index].answers.get(model)
    if answer is None:
        return Cell()
    if answer.status is not Status.OK:
        text = STATUS_TITLES[answer.status]
        colour = "bad" if answer.status is Status.FAILED else "muted"
        return Cell(text, (1, text, 0.0), colour, f"{text}: {answer.reason}")
    label, confidence = label_title(answer.label), answer.probabilities[answer.label]
    text, key = f"{label} {percent(confidence)}", (0, label, -confidence)
    if answer.above_chance:
        return Cell(text, key, "text", f"{text}. {answer.warnings}")
    return Cell(f"? {text}", key, "muted", f"{text}. {CHANCE_NOTE}")


def _answer_words(state: StudyState, model: str, index: int) -> str:
    answer = state.outcomes[index].answers.get(model)
    if answer is None:
        return ""
    return label_title(answer.label) or STATUS_TITLES[answer.status]
