"""One model in the Diagnoses panel: its button while it has not run, then its answer."""

from collections.abc import Collection

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent

from app import theme
from app.panels.base import Column, Notes, button, enlarged, line, note, set_text_or_hide, text
from app.panels.results.card import open_card
from app.panels.results.prior import PriorLine
from app.state.session import Session
from app.views.results.scales import PlaceScale
from ml_core.findings import Finding
from ml_core.models import summary
from ml_core.models.conditions import Condition
from ml_core.models.registry import MODELS, model_title
from ml_core.models.result import INCONCLUSIVE, Result, Status

SYNTHETIC = "synthetic"  # the code of a finding that the panels have their own mark for
Said = Collection[Finding | str]  # the findings and reasons that stand elsewhere in the panel


class AnswerBox(Column):
    """One model's answer. Its widgets outlive each result, so the keyboard focus stays put."""

    def __init__(self, session: Session, name: str) -> None:
        super().__init__(spacing=1)
        self.name, self._session = name, session
        self.result: Result | None = None
        self.reading = text()
        self.action = button("Run", self._act, small=True)
        self._reason, self._findings = text(), Notes()

    def refresh(self, result: Result | None, said: Said) -> None:
        self.result = result
        pending = self.name in self._session.results.pending
        waiting = "Running…" if pending else "Not run yet"
        self.reading.setText(self._headline(result) if result else waiting)
        theme.set_role(self.reading, _role(result))
        verb = "Why" if self.answer else "Stop" if pending else "Run"
        self.action.setText(verb)
        is_spent = pending or (result is not None and result.status is Status.ABSTAINED)
        self.action.setVisible(not is_spent or self.window().focusWidget() is self.action)
        self.action.setAccessibleName(f"{verb}: {model_title(self.name)}")
        reason = result.reason if result else ""
        set_text_or_hide(self._reason, "" if reason in said else reason)
        findings = result.findings if result else ()
        self._findings.show_findings(
            each for each in findings if each not in said and each.message != reason
        )

    @property
    def answer(self) -> Result | None:
        return self.result if self.result and self.result.status is Status.OK else None

    def _headline(self, result: Result) -> str:
        return summary.reading_title(result)

    def _act(self) -> None:
        if self.answer:
            self._session.explain(self.name)
        elif self.name in self._session.results.pending:
            self._session.cancel()
        else:
            self._session.run_models([self.name])

    def _own_model_line(self) -> Column:
        if self.name in MODELS:
            return Column()
        self.remove_button = button("Remove", self._remove, small=True)
        return Column(line(note("Your own model"), self.remove_button))

    def _remove(self) -> None:
        folders = self._session.preferences.model_folders
        folders.set(tuple(folder for folder in folders.value if folder != self.name))


class LeadingAnswer(AnswerBox):
    """A condition's one answer: the reading, the person's place on the scale, and its meaning."""

    def __init__(self, session: Session, name: str, condition: Condition) -> None:
        super().__init__(session, name)
        self.box.setContentsMargins(8, 5, 6, 6)
        self.box.setSpacing(2)
        enlarged(self.reading, 1.3)
        self.card_button = button("Card", self._open_card, small=True)
        self.card_button.setAccessibleName(f"Model card of {model_title(name)}")
        self.scale, self.counts, self._record = PlaceScale(), text(), note()
        self.prior = PriorLine(session, condition)
        title = text(f"{condition.title} pattern · {model_title(name)}", "muted")
        self.add(line(title, self.action, self.card_button), self.reading, self.scale)
        self.add(self.counts, self.prior, self._record, self._reason, self._findings)
        self.add(self._own_model_line())

    def refresh(self, result: Result | None, said: Said) -> None:
        super().refresh(result, said)
        answer = self.answer
        unproven = answer is not None and summary.is_unproven(answer)
        self.scale.show_result(answer)
        self.card_button.setVisible(bool(result and result.card))
        counts = summary.counts_sentence(answer) if answer else ""
        set_text_or_hide(self.counts, counts)
        self.prior.setVisible(answer is not None and answer.reading != INCONCLUSIVE)
        set_text_or_hide(self._record, " ".join(_how_sure(answer)) if answer else "")
        theme.set_role(self._record, "caution" if unproven else "muted")

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = theme.colours()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor(colours.border))
            painter.setBrush(QColor(colours.surface))
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 4, 4)

    def _open_card(self) -> None:
        if self.result:
            open_card(self.result, self)


class AnswerRow(AnswerBox):
    """Two lines: the model and its lean, then its name in full and how often that is right."""

    def __init__(self, session: Session, name: str) -> None:
        super().__init__(session, name)
        self.box.setContentsMargins(3, 1, 0, 1)
        self.box.setSpacing(0)
        self.reading.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.record, self._classes = theme.plain_label(), note()
        self.record.setFont(theme.small_font())
        is_shipped = name in MODELS
        title = text(model_title(name), "heading")
        title.setWordWrap(not is_shipped)
        self.add(line(title, self.reading, self.action, stretch=int(is_shipped)))
        self.add(line(note(MODELS[name].full_title if is_shipped else ""), self.record))
        self.add(self._classes, self._reason, self._findings, self._own_model_line())

    def refresh(self, result: Result | None, said: Said) -> None:
        super().refresh(result, said)
        answer = self.answer
        set_text_or_hide(self.record, summary.lean_record(answer) if answer else "")
        theme.set_role(self.record, "caution" if answer and summary.is_unproven(answer) else "")
        has_subtypes = answer is not None and len(answer.probabilities) > 2
        classes = summary.probabilities_line(answer) if answer and has_subtypes else ""
        set_text_or_hide(self._classes, classes)
        record = answer.card.record.sentence() if answer and answer.card else ""
        self.reading.setToolTip(theme.plain_tip(record))

    def _headline(self, result: Result) -> str:
        return summary.lean_line(result)


def _how_sure(answer: Result) -> list[str]:
    """What qualifies a leading answer: its repeat band, its members, and a reading's record."""
    if summary.is_unproven(answer):
        return [summary.CHANCE_NOTE]
    sentences = [summary.repeat_sentence(answer), summary.members_sentence(answer)]
    if answer.card and (answer.reading != INCONCLUSIVE or answer.zone is None):
        sentences += [summary.dissent(answer), summary.readings_sentence(answer.card.record)]
    return list(filter(None, sentences))


def _role(result: Result | None) -> str:
    if result is None or summary.is_unproven(result):
        return "muted"
    roles = {Status.OK: "", Status.ABSTAINED: "muted", Status.FAILED: "bad"}
    return roles.get(result.status, "caution")
