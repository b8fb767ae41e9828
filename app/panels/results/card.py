"""A model's card: what it is, how it was measured, and where it stops."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QScrollArea, QVBoxLayout, QWidget

from app import wording
from app.panels.base import Column, enlarged, note, section, text
from ml_core.evaluation.card import Card

AUC_NOTE = (
    "AUC is how often the model ranks a patient above a control: 0.5 is chance, 1 is perfect. "
    "Intervals are 95%."
)


class ModelCard(QDialog):
    def __init__(self, card: Card, version: str, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Model card")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        counts = (f"{wording.class_title(name)} {n}" for name, n in card.class_counts.items())
        figures = (
            f"{name}: {wording.number(value, '.3g')}"
            for name, value in {
                "Calibration error": card.record.calibration_error,
                **card.further_figures,
            }.items()
        )
        page = Column(
            enlarged(text(card.title), 1.3),
            note(f"Recipe: {card.recipe} · model {version} · boldscope {card.program_version}"),
            section(
                "Record",
                text(wording.record_in_full(card.record)),
                *([] if card.record.above_chance else [text(wording.CHANCE_NOTE, "caution")]),
                note(AUC_NOTE),
                text("\n".join(figures)),
            ),
            section("Limits", text(card.limits)),
            section("Method", text(card.method)),
            section("Training data", text(", ".join(counts) + "."), text(card.terms)),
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
        self.resize(560, 560)
