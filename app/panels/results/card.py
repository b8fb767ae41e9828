"""A model's card, for a doctor: what it reads, who it was tested on, and what it cannot do."""

from collections.abc import Iterator

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QScrollArea, QVBoxLayout, QWidget

from app import theme, wording
from app.panels.base import Column, Fold, enlarged, line, section, text
from ml_core.evaluation.card import Card, ExternalRecord, Record
from ml_core.evaluation.leans import Lean
from ml_core.models import summary
from ml_core.models.registry import MODELS
from ml_core.models.result import Result
from ml_core.models.summary import percent

AUC_NOTE = (
    "AUC is how often the model ranks an affected person above an unaffected one: 0.5 is chance, "
    "and 1 is perfect. Intervals are 95%."
)


def open_card(result: Result, beside: QWidget) -> None:
    if result.card:
        ModelCard(result, result.card, beside.window()).open()


class ModelCard(QDialog):
    def __init__(self, result: Result, card: Card, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Model card")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        entry, record = MODELS[result.model], card.record
        counts = (f"{result.class_title(name)}: {n}" for name, n in card.class_counts.items())
        tested = f"{record.n} people whom it had not seen ({record.protocol}): {record.population}."
        page = Column(
            enlarged(text(entry.spelled_out), 1.3),
            section("What it reads", text(f"{entry.description} It needs {entry.needs}.".strip())),
            section("Who it was tested on", text(f"{tested} {'. '.join(counts)}.")),
            section("How often it is right", *_record(result, card)),
            *map(_second_cohort, card.external),
            section("What it cannot do", text(card.limits)),
            Fold("Method, settings and further figures", *_details(result, card)),
            Fold("Terms of use", text(card.terms)),
            margin=8,
        )
        page.box.addStretch()
        scroller = QScrollArea(widgetResizable=True)
        scroller.setWidget(page)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(self.reject)
        box = QVBoxLayout(self)
        box.addWidget(scroller)
        box.addWidget(buttons)
        self.resize(600, 600)


def _record(result: Result, card: Card) -> Iterator[QWidget]:
    """The figures of the answer as it is shown."""
    record = card.record
    if not record.above_chance:
        yield text(summary.CHANCE_NOTE, "caution")
    if result.condition and result.condition.graded:
        yield from _rates(result, record)
    else:
        yield text(summary.readings_sentence(record))
        yield from (_lean(result, lean) for lean in record.leans)
    auc = summary.with_interval(record.auc, record.auc_interval)
    yield _figure("AUC", f"{auc}, {record.verdict}")
    yield text(AUC_NOTE, "muted")


def _lean(result: Result, lean: Lean) -> QWidget:
    is_affected = lean.high > 0.5
    low, high = (lean.low, lean.high) if is_affected else (1 - lean.high, 1 - lean.low)
    side = summary.group_names(result)[is_affected]
    title = f"Leans {side}, {low:.0%} to {high:.0%} ({lean.people:.0f} people)"
    return _figure(title, f"{percent(lean.share_right)} right")


def _rates(result: Result, record: Record) -> Iterator[QWidget]:
    unaffected, affected = summary.group_names(result)
    rates = {
        f"Sensitivity: the {affected} group, rightly placed": record.sensitivity,
        f"Specificity: the {unaffected} group, rightly placed": record.specificity,
    }
    yield from (_figure(title, percent(rate)) for title, rate in rates.items() if rate is not None)


def _second_cohort(record: ExternalRecord) -> QWidget:
    rows = []
    for group in record.groups:
        figures = f"{percent(group.read_affected)} read as affected"
        if group.auc is not None and group.auc_interval is not None:
            figures += f"; AUC against them {summary.with_interval(group.auc, group.auc_interval)}"
        rows.append(_figure(f"{group.title} ({group.n})", figures))
    return section("In a second cohort", text(f"{record.population}."), *rows)


def _details(result: Result, card: Card) -> Iterator[QWidget]:
    record = card.record
    yield text(card.method)
    if not (result.condition and result.condition.graded):
        accuracy = record.balanced_accuracy, record.balanced_accuracy_interval
        count = len(card.class_counts)
        title = "Balanced accuracy" if count == 2 else f"Balanced accuracy, of {count} classes"
        yield section(
            "With every class weighed equally",
            *_rates(result, record),
            _figure(title, summary.with_interval(*accuracy)),
        )
    figures = {"Calibration error": record.calibration_error, **card.further_figures}
    yield from (_figure(name, wording.number(value, ".3g")) for name, value in figures.items())
    made = (
        f"Recipe: {card.recipe} · model {result.model_version} · boldscope {card.program_version}"
    )
    yield text(made, "muted")


def _figure(title: str, value: str) -> QWidget:
    return line(text(title), theme.plain_label(value, "heading"))
