"""The dementia severity grade, or what it needs."""

from contextlib import suppress
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QLabel

from app import wording
from app.chrome.controls import help_button
from app.panels.base import (
    Column,
    Fold,
    Notes,
    Panel,
    button,
    enlarged,
    line,
    note,
    set_text_or_hide,
    text,
)
from app.panels.results.card import open_card
from app.panels.results.prior import PriorLine
from app.panels.results.row import SYNTHETIC, AnswerBox, Said
from app.state.session import Session
from app.views.anatomy.bands import BandScale
from ml_core.findings import InputError, Level
from ml_core.models import summary
from ml_core.models.conditions import Condition
from ml_core.models.registry import MODELS, entry_for, model_title
from ml_core.models.result import Result
from ml_core.models.severity.measures import YOUNGEST_GRADED, why_not_graded

TOO_YOUNG = f"Not graded under the age of {YOUNGEST_GRADED}."
NEEDS = "An estimate needs brain anatomy. Open one of these:"


class SeverityPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Dementia severity")
        self.rows: dict[str, Grade] = {}
        self._listed: tuple[str, ...] = ()
        self.open_t1 = button("T1 scan…", self._choose_t1, small=True)
        self.open_folder = button("FreeSurfer…", self._choose_folder, small=True)
        self.open_table = button("Table…", self._choose_table, small=True)
        self._openers = line(self.open_t1, self.open_folder, self.open_table, QLabel(), stretch=3)
        self._message, self._list = text(role="muted"), Column(spacing=10)
        self._measured = enlarged(text(), 1.15)
        self.content = Column(self._list, note(wording.SEVERITY_NOTE))
        self.body.add(self._measured, self._message, self._openers, self.content)
        preferences = session.preferences
        for source in (
            session.results,
            preferences.blind,
            session.priors,
            preferences.model_folders,
        ):
            source.changed.connect(self.invalidate)

    def refresh(self) -> None:
        session, subject = self.session, self.session.subject
        self._list_models()
        is_blind = session.preferences.blind.value
        has_anatomy = bool(subject and (subject.has_t1 or subject.morphometry or subject.withheld))
        is_young = subject is not None and bool(why_not_graded(subject.age))
        message = TOO_YOUNG if is_young else "" if has_anatomy else NEEDS
        message = wording.BLIND_NOTE if is_blind else message
        set_text_or_hide(self._message, message)
        self._openers.setVisible(message == NEEDS)
        self.content.setVisible(not message)
        for name, row in self.rows.items():
            result = None if name in session.results.pending else session.results.by_model.get(name)
            said = {each for each in result.findings if each.code == SYNTHETIC} if result else ()
            row.refresh(result and session.at_prior(result), said)
        # A measured score needs no model, so it is shown until one has put it in its own row.
        is_in_row = not message and any(row.answer for row in self.rows.values())
        score = subject.mmse if subject and message in ("", NEEDS) and not is_in_row else None
        set_text_or_hide(self._measured, "" if score is None else summary.measured_grade(score))

    def _list_models(self) -> None:
        if (names := self.session.model_names) == self._listed:
            return
        self._listed, self.rows = names, {}
        for name in names:
            with suppress(InputError):  # the Diagnoses panel lists a model that cannot be read
                if (condition := entry_for(name).condition).graded:
                    self.rows[name] = Grade(self.session, name, condition)
        self._list.fill(self.rows.values())

    def _choose_t1(self) -> None:
        if chosen := QFileDialog.getOpenFileName(self, "T1-weighted scan", self._folder)[0]:
            self.session.attach(t1=Path(chosen))
            self.session.run_models(list(self.rows))

    def _choose_folder(self) -> None:
        caption = "FreeSurfer or FastSurfer subject folder"
        self._attach_measures(QFileDialog.getExistingDirectory(self, caption, self._folder))

    def _choose_table(self) -> None:
        caption = "Table of brain measures, or aseg.stats"
        self._attach_measures(QFileDialog.getOpenFileName(self, caption, self._folder)[0])

    def _attach_measures(self, chosen: str) -> None:
        if chosen:
            self.session.attach(morphometry=Path(chosen))
            self.session.run_models(list(self.rows))

    @property
    def _folder(self) -> str:
        subject = self.session.subject
        return str(subject.inputs.path.parent) if subject and not subject.synthetic else ""


class Grade(AnswerBox):
    """One model's grade. A measured score leads, and the estimate from anatomy follows it."""

    def __init__(self, session: Session, name: str, condition: Condition) -> None:
        super().__init__(session, name)
        self.box.setSpacing(3)
        enlarged(self.reading, 1.15)
        self.card_button = button("Card", self._open_card, small=True)
        self.card_button.setAccessibleName(f"Model card of {model_title(name)}")
        self.scale, self.chance, self.mmse = BandScale(), text(), text()
        self.prior = PriorLine(session, condition)
        self._caveat, self._record = text(role="caution"), note()
        self._remarks = Notes()
        if name not in MODELS:
            self.add(text(model_title(name), "heading"))
        helper = help_button(session, "reading-a-result")
        self.details = Fold("Prior and record", self.chance, self.prior, self._record)
        self.add(line(self.reading, self.action, self.card_button, helper), self.mmse)
        self.add(self._caveat, self._reason, self._findings, self.scale, self._remarks)
        self.add(self.details, self._own_model_line())

    def refresh(self, result: Result | None, said: Said) -> None:
        remarks = [each for each in result.findings if each.level is Level.INFO] if result else []
        super().refresh(result, {*said, *remarks})
        self._remarks.show_findings(remarks)
        answer = self.answer
        self.scale.show_result(answer)
        self.card_button.setVisible(bool(result and result.card))
        self.details.setVisible(answer is not None)
        if answer and answer.base_rate:
            self.details.switch.setText(
                f"Assumes that {100 * answer.base_rate:.3g}% score under 25"
            )
        for label, words in (
            (self.mmse, summary.estimate_sentence),
            (self.chance, summary.impaired_chance),
            (self._caveat, summary.grade_caveat),
            (self._record, summary.grade_record),
        ):
            set_text_or_hide(label, words(answer) if answer else "")

    def _open_card(self) -> None:
        if self.result:
            open_card(self.result, self)
