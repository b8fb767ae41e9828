"""What the report says about each model's answer, in the panels' words."""

from app import wording
from app.report.contents import Contents
from app.report.figures import bar
from app.report.layout import (
    ACCENT,
    GREY,
    INK,
    SMALL,
    STRONG,
    Block,
    Columns,
    Stack,
    Style,
    Text,
    rule,
    section,
)
from ml_core.models.registry import MODELS
from ml_core.models.result import Result, Status
from ml_core.models.summary import mmse_line, percent, small_percent

DOUBT = Style(24, colour="#7a4a00")
DETAIL = Style(24)


def answers(contents: Contents) -> list[Block]:
    blocks = []
    for kind, title in (("diagnosis", "Diagnoses"), ("severity", "Cognitive severity")):
        results = {model: r for model, r in contents.results.items() if _kind(r) == kind}
        if results:
            blocks.append(section(title, _entries(contents, results)))
    return blocks or [section("Diagnoses", [Text("No model’s answer is included.")])]


def _kind(result: Result) -> str:
    """A model whose folder is damaged answers under the folder's name."""
    return MODELS[result.model].kind if result.model in MODELS else "diagnosis"


def _entries(contents: Contents, results: dict[str, Result]) -> list[Block]:
    answered = [result for result in results.values() if result.status is Status.OK]
    # A doubt that every model raised is about the input, and is said once.
    raised = [set(map(contents.finding, result.findings)) for result in answered]
    common = set.intersection(*raised) if len(raised) > 1 else set()
    blocks: list[Block] = []
    for model, result in results.items():
        blocks.append(Stack([_entry(contents, model, result, common), rule()], 10))
    notes = dict.fromkeys(note for result in answered for note in _notes(result))
    blocks += [Text(message, DOUBT) for message in sorted(common)]
    return [*blocks, Text(" ".join(notes), SMALL)] if notes else blocks


def _entry(contents: Contents, model: str, result: Result, said_once: set[str]) -> Block:
    title = Text(contents.model_title(model), STRONG)
    if result.status is not Status.OK:
        status = Text(wording.answer(result), Style(bold=True, colour=GREY))
        reason = Text(contents.reason(result.reason), DETAIL)
        return Columns([title, status, reason], (1, 1.9, 3.9))
    colour = GREY if wording.is_unproven(result) else INK
    answer = Text(wording.answer(result), Style(bold=True, colour=colour))
    details = [Text(line, DETAIL) for line in _details(contents, result) if line]
    doubts = [text for text in map(contents.finding, result.findings) if text not in said_once]
    doubts += [wording.CHANCE_NOTE] * wording.is_unproven(result)
    details += [Text(doubt, DOUBT) for doubt in doubts]
    return Columns(
        [title, Stack([answer, *_probabilities(result)], 2), Stack(details, 2)], (1, 1.9, 3.9)
    )


def _probabilities(result: Result) -> list[Block]:
    return [
        Columns(
            [
                Text(wording.class_title(name), DETAIL),
                bar(share, ACCENT if name == result.label else "#8b95a3"),
                Text(percent(share), DETAIL),
            ],
            (3.4, 2.2, 1.1),
            8,
        )
        for name, share in result.probabilities.items()
    ]


def _details(contents: Contents, result: Result) -> list[str]:
    lines = [mmse_line(result.mmse) + "."] if result.mmse else []
    if dissent := wording.dissent(result):
        lines.append(f"{dissent}.")
    chance = result.probability_at(contents.prior) if _kind(result) == "diagnosis" else None
    if chance is not None and result.card:
        lines.append(
            f"Trained where {percent(wording.training_prior(result.card))} are autistic. "
            f"Where {contents.prior * 100:g}% are, this person’s chance is "
            f"{small_percent(chance)}."
        )
    return [*lines, wording.record_in_full(result.card.record) if result.card else ""]


def _notes(result: Result) -> list[str]:
    if MODELS[result.model].kind == "severity":
        return [wording.SEVERITY_NOTE, wording.LOW_NOTE]
    return [
        "Percentages beside the bars hold for people like the training set.",
        "AUC is 0.5 at chance and 1 when perfect; intervals are 95%.",
        *wording.class_notes(result),
    ]
