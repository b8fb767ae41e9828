"""A model's card, for a doctor: what it reads, who it was tested on, and what it cannot do."""

from collections.abc import Iterator

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QScrollArea, QVBoxLayout, QWidget

from app import theme, wording
from app.panels.base import Column, Fold, enlarged, line, section, text
from ml_core.evaluation.card import Card, ExternalRecord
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
    record, (unaffected, affected) = card.record, summary.group_names(result)
    if not record.above_chance:
        yield text(summary.CHANCE_NOTE, "caution")
    if not (result.condition and result.condition.graded):
        yield text(summary.readings_sentence(record))
    rates = {
        f"Sensitivity: the {affected} group, rightly placed": "sensitivity",
        f"Specificity: the {unaffected} group, rightly placed": "specificity",
    }
    for title, field in rates.items():
        if (rate := getattr(record, field)) is not None:
            read = f"; {percent(getattr(record.zone, field))} of readings" if record.zone else ""
            yield _figure(title, f"{percent(rate)} of all{read}")
    auc = summary.with_interval(record.auc, record.auc_interval)
    yield _figure("AUC", f"{auc}, {record.verdict}")
    yield text(AUC_NOTE, "muted")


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
    accuracy = summary.with_interval(record.balanced_accuracy, record.balanced_accuracy_interval)
    yield _figure("Balanced accuracy", accuracy)
    figures = {"Calibration error": record.calibration_error, **card.further_figures}
    yield from (_figure(name, wording.number(value, ".3g")) for name, value in figures.items())
    made = (
        f"Recipe: {card.recipe} · model {result.model_version} · boldscope {card.program_version}"
    )
    yield text(made, "muted")


def _figure(title: str, value: str) -> QWidget:
    return line(text(title), theme.plain_label(value, "heading"))
