"""What the report says about the diagnosis models' answers, in the panel's words."""

from collections.abc import Iterator

from markupsafe import Markup

from app.report.contents import Contents
from app.report.markup import lines, paragraph, section, styled, table
from ml_core.findings import Level
from ml_core.models import summary
from ml_core.models.registry import MODELS
from ml_core.models.result import INCONCLUSIVE, Result, Status

HEADINGS = ("Model", "Reading", "Record on people it had not seen")


def impression(contents: Contents) -> Iterator[str]:
    """For each condition, its leading answer in plain sentences."""
    for model, result in _leading(contents).items():
        if (condition := result.condition) is None:
            yield f"{contents.model_title(model)} could not run. {contents.reason(result.reason)}"
            continue
        by = "" if model in MODELS and MODELS[model].members else contents.model_title(model)
        about = f"{condition.title} pattern" + (f", by {by}" if by else "")
        if result.status is not Status.OK:
            yield f"{about}: no answer. {contents.reason(result.reason)}"
        elif summary.is_unproven(result):
            yield f"{about}: no usable answer. {summary.CHANCE_NOTE}"
        elif result.reading == INCONCLUSIVE:
            yield f"{about}: inconclusive. The scan is no evidence for or against {condition.noun}."
        else:
            reading = summary.reading_title(result)
            meaning = f"{summary.counts_sentence(result)} It is not a diagnosis.".strip()
            yield f"{about}: {reading[0].lower()}{reading[1:]}. {meaning}"


def diagnoses(contents: Contents) -> Markup:
    results = contents.answers(graded=False)
    answered = [result for result in results.values() if result.status is Status.OK]
    if not answered and len({result.reason for result in results.values()}) <= 1:
        return Markup()  # the impression has said why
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
        *(note for result in answered for note in summary.class_notes(result)),
    ]
    return section(
        "The models’ answers",
        table([_row(contents, model) for model in order], (5, 6, 6), headings=HEADINGS),
        paragraph(" ".join(filter(None, dict.fromkeys(notes)))),
        *(paragraph(note, "muted") for note in _remarks(contents, answered)),
        paragraph(_cohorts(contents) if answered else "", "small"),
    )


def _leading(contents: Contents) -> dict[str, Result]:
    """An ensemble if there is one, or else the first model that was asked for."""
    results, first = contents.answers(graded=False), dict[str, str]()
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
        return [title, reading, contents.reason(result.reason)]
    record = result.card.record
    readings = "Always inconclusive"
    if zone := record.zone:
        read, right = summary.percent(zone.share_read), summary.percent(zone.share_right)
        readings = f"A reading for {read}, right for {right}"
    if summary.is_unproven(result):
        readings = styled(summary.CHANCE_NOTE, "caution")
    auc = f"AUC {summary.with_interval(record.auc, record.auc_interval)} in {record.n} people"
    return [
        title,
        lines(reading, styled(summary.probabilities_line(result), "small")),
        lines(readings, styled(auc, "small")),
    ]


def _remarks(contents: Contents, answered: list[Result]) -> list[str]:
    findings = (each for result in answered for each in result.findings)
    remarks = dict.fromkeys(contents.finding(each) for each in findings if each.level is Level.INFO)
    return [" ".join(remarks)]


def _cohorts(contents: Contents) -> str:
    """A user's own card holds words from their files, which an anonymous report leaves out."""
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
