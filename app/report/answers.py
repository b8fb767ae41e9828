"""What the report says about the diagnosis models' answers, in the panel's words."""

from collections.abc import Iterator

from app.report.contents import Contents
from app.report.markup import Part, joined, lines, paragraph, styled, table
from ml_core.findings import Level
from ml_core.models import summary
from ml_core.models.registry import MODELS
from ml_core.models.result import INCONCLUSIVE, Result, Status
from ml_core.report import Section

HEADINGS = ("Model", "Answer", "Record on people it had not seen")


def _impression(contents: Contents) -> Iterator[str]:
    """Put each condition's leading answer in plain sentences."""
    for model, result in _leading(contents).items():
        if (condition := result.condition) is None:
            yield f"{contents.model_title(model)} could not run."
            continue
        by = "" if model in MODELS and MODELS[model].members else contents.model_title(model)
        about = f"{condition.title} pattern" + (f", by {by}" if by else "")
        if result.status is not Status.OK:
            yield f"{about}: no answer. {contents.why_no_answer(result)}"
        elif summary.is_unproven(result):
            yield f"{about}: no usable answer. {summary.CHANCE_NOTE}"
        elif result.reading == INCONCLUSIVE:
            yield f"{about}: inconclusive. The scan is no evidence for or against {condition.noun}."
        else:
            reading = summary.reading_title(result)
            meaning = f"{summary.counts_sentence(result)} It is not a diagnosis.".strip()
            yield f"{about}: {reading[0].lower()}{reading[1:]}. {meaning}"


def diagnoses(contents: Contents) -> Part:
    results = contents.answers(Section.AUTISM)
    answered = [result for result in results.values() if result.status is Status.OK]
    sentences = list(_impression(contents))
    if not answered and len({result.reason for result in results.values()}) <= 1:
        return Part(paragraph(" ".join(sentences) or "No model has answered.", "muted"), sentences)
    leading = _leading(contents)
    order = sorted(results, key=lambda model: (model not in leading, not _is_published(model)))
    notes = [
        *(
            f"{summary.counts_sentence(result)} {summary.prior_sentence(result)}"
            for result in leading.values()
            if summary.counts_sentence(result)
        ),
        *(summary.dissent(result) for result in leading.values()),
        *map(summary.base_rate_note, answered),
    ]
    body = (
        table([_row(contents, model) for model in order], (6, 5, 7), headings=HEADINGS),
        paragraph(" ".join(filter(None, dict.fromkeys(notes)))),
        *(paragraph(note, "muted") for note in _remarks(contents, answered)),
        paragraph(_cohorts(contents) if answered else "", "small"),
    )
    return Part(joined(body), sentences)


def _leading(contents: Contents) -> dict[str, Result]:
    """Pick each condition's ensemble if it has one, or else its first model."""
    results, first = contents.answers(Section.AUTISM), dict[str, str]()
    for model in sorted(results, key=lambda model: not (model in MODELS and MODELS[model].members)):
        condition = results[model].condition
        first.setdefault(condition.name if condition else "", model)
    return {model: results[model] for model in first.values()}


def _is_published(model: str) -> bool:
    return model in MODELS and MODELS[model].published


def _row(contents: Contents, model: str) -> list[str]:
    result, leads = contents.results[model], model in _leading(contents)
    title = styled(contents.model_title(model), "strong" if leads else "")
    reading = styled(summary.reading_title(result), "strong" if leads else "")
    if result.status is not Status.OK or result.card is None:
        return [title, reading, contents.why_no_answer(result)]
    record = result.card.record
    answer, tested = summary.lean_line(result), summary.lean_record(result).capitalize()
    if leads:
        share = f"{summary.share_line(result)}. {summary.repeat_sentence(result)}"
        title = lines(title, styled(summary.members_sentence(result), "small"))
        answer, tested = lines(reading, styled(share, "small")), summary.readings_sentence(record)
    if summary.is_unproven(result):
        tested = styled(summary.CHANCE_NOTE, "caution")
    auc = f"AUC {summary.with_interval(record.auc, record.auc_interval)} in {record.n} people"
    return [title, answer, lines(tested, styled(auc, "small"))]


def _remarks(contents: Contents, answered: list[Result]) -> list[str]:
    findings = (each for result in answered for each in result.findings)
    remarks = dict.fromkeys(contents.finding(each) for each in findings if each.level is Level.INFO)
    return [" ".join(remarks)]


def _cohorts(contents: Contents) -> str:
    """Say who the models were tested on. An anonymous report omits a user's own card's words."""
    tested = {
        result.card.record.population: None
        for model, result in _leading(contents).items()
        if result.card and (model in MODELS or not contents.anonymous)
    }
    return " ".join(
        [
            *(f"Tested on {population}." for population in tested),
            "AUC is 0.5 at chance and 1 when perfect; intervals are 95%.",
        ]
    )
