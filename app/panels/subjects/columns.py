"""The columns of the subject list: what each shows, sorts by and says in full."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

from app import wording
from app.marks import MARKS, PARTIAL_SIGN
from app.state.study.state import StudyState
from app.views.drawing import short_number
from ml_core.cohort.limits import CHECK_BY_ID, checks_under, title_with_unit
from ml_core.cohort.outcome import Answer, Outcome
from ml_core.io.filenames import natural_order
from ml_core.models.conditions import label_title
from ml_core.models.registry import MODELS, model_title
from ml_core.models.result import INCONCLUSIVE, Status
from ml_core.models.summary import CHANCE_NOTE, STATUS_TITLES, percent
from ml_core.quality.ranking import rank
from ml_core.quality.verdict import headline_of

HAS_NOTE = "✎"
MOTION = "fd_mean"
SHORT_TITLES = {
    "tsnr": "tSNR",
    "tsnr_processed": "Proc. tSNR",
    "minutes_kept": "Min",
    "template_offset": "Fit",
    "t1_fit": "T1 fit",
}
STUDY_CHECKS = {"repeated_scan": "Repeated scan", "protocol_differs": "Protocol differs"}
EARLIER = "From an earlier version of boldscope."

class_title = cache(label_title)


class Cell(NamedTuple):
    text: str = ""
    key: Any = None  # None sorts last in either direction
    colour: str = "text"
    detail: str = ""  # for the tooltip and screen readers


@dataclass(frozen=True)
class ListColumn:
    id: str
    title: str
    meaning: str
    cell: Callable[[int], Cell]
    widest: str  # a text that must fit
    words: Callable[[int], str] | None = None  # what the filter finds a run by
    is_sign: bool = False


def columns_of(state: StudyState) -> list[ListColumn]:
    """Return the columns that say something of this study. A blind list has no result or group."""
    runs = state.runs
    longest = max(map(state.name, range(len(runs))), key=len, default="")
    columns = [
        ListColumn("run", "Run", "Run", partial(_name, state), longest, state.name),
        ListColumn("verdict", "QC", "Quality verdict", partial(_verdict, state), "", is_sign=True),
        ListColumn(MOTION, "FD", "Head motion (mm)", partial(_check, state, MOTION), "0.00"),
        ListColumn(
            "rating",
            "You",
            "Your rating",
            partial(_rating, state),
            MARKS["fail"].sign + HAS_NOTE,
            lambda i: state.ratings.of(i).note,
            is_sign=True,
        ),
        ListColumn(
            "included",
            "In",
            "Included in the group results",
            partial(_included, state),
            "",
            is_sign=True,
        ),
    ]
    made = sorted((name for name in CHECK_BY_ID if name in state.checks_made), key=rank)
    leading = [name for name in made if name in SHORT_TITLES]
    if not any(_came_processed(outcome) for outcome in state.outcomes):
        leading = [name for name in leading if name != "tsnr_processed"]
    columns += [_check_column(state, name) for name in leading]
    reason = partial(_reason, state)
    columns.append(ListColumn("reason", "Reason", "The reason for the verdict", reason, "n" * 30))
    if not state.session.preferences.blind.value:
        columns += _labels("group", "Group", "Group", [run.group for run in runs])
        answered = {model for outcome in state.outcomes for model in outcome.answers}
        columns += [_model(state, m) for m in state.session.model_names if m in answered]
    columns += _labels("site", "Site", "Site", [run.site for run in runs])
    others = (name for name in made if name not in (MOTION, *leading))
    return columns + [_check_column(state, name) for name in others]


def _came_processed(outcome: Outcome) -> bool:
    """True if the run's only temporal SNR is the one measured after processing."""
    checks = outcome.measures.checks
    return checks.get("tsnr") is None and checks.get("tsnr_processed") is not None


def _check_column(state: StudyState, name: str) -> ListColumn:
    check, cell = CHECK_BY_ID[name], partial(_check, state, name)
    widest = "00.0" if name in SHORT_TITLES else "0.0000"
    return ListColumn(
        name, SHORT_TITLES.get(name, check.title), title_with_unit(check), cell, widest
    )


def _model(state: StudyState, model: str) -> ListColumn:
    titles = MODELS[model].condition.class_titles.values() if model in MODELS else ()
    ending = ", measured" if model in MODELS and MODELS[model].condition.graded else " 88%"
    widest = max(("Inconclusive", *(title + ending for title in titles)), key=len)
    cell, words = partial(_answer, state, model), partial(_answer_words, state, model)
    return ListColumn(f"model {model}", model_title(model), model_title(model), cell, widest, words)


def _labels(name: str, title: str, meaning: str, texts: list[str]) -> list[ListColumn]:
    def cell(index: int) -> Cell:
        return Cell(texts[index], texts[index] or None, detail=texts[index])

    if not any(texts):
        return []
    return [ListColumn(name, title, meaning, cell, max(texts, key=len) + "W", texts.__getitem__)]


def _name(state: StudyState, index: int) -> Cell:
    name = state.name(index)
    return Cell(name, natural_order(name), detail=name)


def _verdict(state: StudyState, index: int) -> Cell:
    measures = state.outcomes[index].measures
    if not (verdict := state.verdict(index)):
        return Cell(wording.MISSING, None, "muted", measures.warnings or "Not measured yet")
    sign, _, colour = MARKS[verdict]
    is_partial = verdict == "pass" and None in measures.checks.values()
    if is_partial and measures.mean_fd is None:
        sign = PARTIAL_SIGN
    key = (list(MARKS).index(verdict), not is_partial)
    return Cell(sign, key, "muted" if is_partial else colour)


def detail_of(state: StudyState, column: ListColumn, index: int) -> str:
    """Return a cell's tooltip. The verdict's is made only here, which keeps sorting quick."""
    if detail := column.cell(index).detail:
        return detail.strip()
    measures = state.outcomes[index].measures
    if column.id != "verdict":
        return ""
    checks = checks_under(measures.checks, state.limits)
    return f"{headline_of(checks)}. {measures.warnings}".strip()


def inclusion_of(state: StudyState, index: int) -> str:
    """Say whether a run is included, and why. With names hidden, no other run is named."""
    if (decision := state.decision(index)) is None:
        return ""
    reason = decision.reason
    if state.session.preferences.hide_identity.value:
        reason = f"{_reason(state, index).text}." if reason else ""
    return f"{'Included' if decision.included else 'Excluded'}. {reason}".strip()


def _included(state: StudyState, index: int) -> Cell:
    if (decision := state.decision(index)) is None:
        return Cell(wording.MISSING, None, "muted", "Not checked in full yet")
    level = ("caution" if state.findings(index) else "pass") if decision.included else "fail"
    return Cell(
        MARKS[level].sign, list(MARKS).index(level), MARKS[level].role, inclusion_of(state, index)
    )


def _reason(state: StudyState, index: int) -> Cell:
    """Name the study's own findings and the worst check."""
    measures, verdict = state.outcomes[index].measures, state.verdict(index)
    words = [STUDY_CHECKS.get(each.code, each.code) for each in state.findings(index)]
    if verdict:
        words.append(headline_of(checks_under(measures.checks, state.limits)))
    elif state.outcomes[index].failure:
        words.append("Could not be checked")
    text = "; ".join(dict.fromkeys(words))
    is_quiet = verdict == "pass" and len(words) == 1
    return Cell(text, text or None, "muted" if is_quiet else "text", text)


def _check(state: StudyState, name: str, index: int) -> Cell:
    value = state.outcomes[index].measures.checks.get(name)
    (check,) = checks_under({name: value}, state.limits)
    if value is None:
        return Cell(wording.MISSING, None, "muted", check.message)
    digits = {MOTION: 2, "t1_fit": 2, "tsnr": 0, "tsnr_processed": 0}.get(name, 1)
    text = f"{value:.{digits}f}" if name in (MOTION, *SHORT_TITLES) else short_number(value)
    return Cell(
        text, value, MARKS[check.level].role if check.is_beyond_limit else "text", check.message
    )


def _rating(state: StudyState, index: int) -> Cell:
    rating = state.ratings.of(index)
    sign, _, colour = MARKS[rating.grade] if rating.grade else ("", "", "muted")
    said = f"Rated {rating.grade}" if rating.grade else "Not rated"
    if rating.of_another_file:
        detail = f"{said} before the file was replaced. {rating.note}"
        return Cell(f"({sign or HAS_NOTE})", None, "muted", detail)
    key = rating.grade and list(MARKS).index(rating.grade)
    return Cell(sign + HAS_NOTE if rating.note else sign, key, colour, f"{said}. {rating.note}")


def _answer(state: StudyState, model: str, index: int) -> Cell:
    answer = state.outcomes[index].answers.get(model)
    if answer is None:
        return Cell()
    words = _reading(answer)
    if answer.status is not Status.OK:
        colour = "bad" if answer.status is Status.FAILED else "muted"
        return Cell(words, (2, words, 0.0), colour, f"{words}: {answer.reason}")
    shares = answer.probabilities
    said = " · ".join(f"{class_title(name)} {percent(share)}" for name, share in shares.items())
    if answer.mmse_measured is not None:
        text = f"{words}, measured"
        detail = (
            f"Measured MMSE {answer.mmse_measured:g}. From anatomy alone: {said}. {answer.warnings}"
        )
        return Cell(text, (0, words, answer.mmse_measured), "text", detail)
    if answer.reading == INCONCLUSIVE:
        key = (1, answer.label, -shares[answer.label])
        return Cell(words, key, "muted", f"{words}: {said}. {answer.warnings}")
    text, key = f"{words} {percent(shares[answer.label])}", (0, words, -shares[answer.label])
    if not answer.reading:
        return Cell(f"({text})", key, "muted", f"{said}. {EARLIER}")
    if not answer.above_chance:
        return Cell(f"? {text}", key, "muted", f"{said}. {CHANCE_NOTE}")
    return Cell(text, key, "text", f"{said}. {answer.warnings}")


def _answer_words(state: StudyState, model: str, index: int) -> str:
    answer = state.outcomes[index].answers.get(model)
    return _reading(answer) if answer else ""


def _reading(answer: Answer) -> str:
    if answer.status is not Status.OK:
        return STATUS_TITLES[answer.status]
    if answer.mmse_measured is not None:
        return class_title(answer.grade)
    return "Inconclusive" if answer.reading == INCONCLUSIVE else class_title(answer.label)
