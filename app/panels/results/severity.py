"""The cognitive severity grade, or what it needs."""

from contextlib import suppress
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QLabel

from app import theme, wording
from app.chrome.controls import help_button
from app.panels.base import Column, Notes, Panel, button, enlarged, line, set_text_or_hide, text
from app.panels.results.card import open_card
from app.panels.results.prior import PriorField
from app.panels.results.row import SYNTHETIC, Answer, Said
from app.state.session import Session
from app.views.anatomy.bands import BandScale
from ml_core.findings import InputError, Level
from ml_core.models import summary
from ml_core.models.conditions import Condition
from ml_core.models.registry import MODELS, entry_for, model_title
from ml_core.models.result import Result

NEEDS = "The grade needs brain anatomy, which a BOLD run cannot give. Open one of these:"


class SeverityPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Severity")
        self.rows: dict[str, Grade] = {}
        self._listed: tuple[str, ...] = ()
        self.open_t1 = button("T1 scan…", self._choose_t1, small=True)
        self.open_folder = button("FreeSurfer…", self._choose_folder, small=True)
        self.open_table = button("Table…", self._choose_table, small=True)
        self._openers = line(self.open_t1, self.open_folder, self.open_table, QLabel(), stretch=3)
        self._message, self._list = text(role="muted"), Column(spacing=10)
        self._synthetic = text(wording.SYNTHETIC_NOTE, "caution")
        self.content = Column(self._list, self._synthetic, text(wording.SEVERITY_NOTE, "muted"))
        self.body.add(self._message, self._openers, self.content)
        preferences = session.preferences
        for source in (
            session.results,
            preferences.blind,
            preferences.priors,
            preferences.model_folders,
        ):
            source.changed.connect(self.invalidate)

    def refresh(self) -> None:
        session, subject = self.session, self.session.subject
        self._list_models()
        is_blind = session.preferences.blind.value
        has_anatomy = bool(subject and (subject.has_t1 or subject.morphometry or subject.withheld))
        message = wording.BLIND_NOTE if is_blind else "" if has_anatomy else NEEDS
        set_text_or_hide(self._message, message)
        self._openers.setVisible(message == NEEDS)
        self.content.setVisible(not message)
        self._synthetic.setVisible(subject is not None and subject.synthetic)
        for name, row in self.rows.items():
            result = None if name in session.results.pending else session.results.by_model.get(name)
            said = {each for each in result.findings if each.code == SYNTHETIC} if result else ()
            row.refresh(result and session.preferences.at_prior(result), said)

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


class Grade(Answer):
    """One model's grade, with all that follows the prior beside the field that sets it."""

    def __init__(self, session: Session, name: str, condition: Condition) -> None:
        super().__init__(session, name)
        self.box.setSpacing(3)
        enlarged(self.reading, 1.3)
        self.card_button = button("Card", self._open_card, small=True)
        self.card_button.setAccessibleName(f"Model card of {model_title(name)}")
        self.scale, self.chance, self.mmse = BandScale(), text(role="heading"), text()
        self.prior = PriorField(session.preferences, condition)
        given = text("of all you see score under 25", "muted")
        self._prior = line(theme.plain_label("Given that", "muted"), self.prior, given, stretch=2)
        self._caveat, self._record = text(role="caution"), text(role="muted")
        self._remarks = Notes()
        if name not in MODELS:
            self.add(text(model_title(name), "heading"))
        helper = help_button(session, "reading-a-result")
        self.add(line(self.reading, self.action, self.card_button, helper), self.chance)
        self.add(self._caveat, self._reason, self._findings, self.scale, self.mmse, self._prior)
        self.add(self._remarks)
        self.add(self._record, self._own_model_line())

    def refresh(self, result: Result | None, said: Said) -> None:
        remarks = [each for each in result.findings if each.level is Level.INFO] if result else []
        super().refresh(result, {*said, *remarks})
        self._remarks.show_findings(remarks)
        answer = self.answer
        self.scale.show_result(answer)
        self.card_button.setVisible(bool(result and result.card))
        self._prior.setVisible(answer is not None)
        mmse = answer.mmse if answer else None
        set_text_or_hide(self.mmse, summary.mmse_line(mmse) if mmse else "")
        for label, words in (
            (self.chance, summary.impaired_chance),
            (self._caveat, summary.grade_caveat),
            (self._record, summary.grade_record),
        ):
            set_text_or_hide(label, words(answer) if answer else "")

    def _open_card(self) -> None:
        if self.result:
            open_card(self.result, self)
