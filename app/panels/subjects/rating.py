"""The chosen run's rating and note."""

from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtGui import QFocusEvent
from PySide6.QtWidgets import QHBoxLayout, QLineEdit, QSizePolicy, QToolButton, QVBoxLayout, QWidget

from app import theme
from app.state.study.state import StudyState
from ml_core.cohort.ratings import Grade, Rating

GRADE_KEYS = {Grade.PASS: "1", Grade.UNSURE: "2", Grade.FAIL: "3"}
TYPING_PAUSE_MS = 250


class NoteField(QLineEdit):
    def focusInEvent(self, event: QFocusEvent) -> None:
        """Undo Qt's selecting all on focus, or the first letter would erase the note."""
        super().focusInEvent(event)
        if self.selectedText() == self.text():
            self.end(False)


class RatingBox(QWidget):
    def __init__(self, state: StudyState) -> None:
        super().__init__()
        self._state = state
        self._noted: int | None = None  # the run that the note field belongs to
        self._unsaved = QTimer(self, singleShot=True, interval=TYPING_PAUSE_MS)
        self._unsaved.timeout.connect(self._store_note)
        self.notice = theme.plain_label(role="caution", wrap=True)
        self.note = NoteField(placeholderText="Note (T)")
        self.note.setAccessibleName("Note")
        self.note.textEdited.connect(self._typed)
        self.note.editingFinished.connect(self.save_note)
        self.note.returnPressed.connect(self.note.clearFocus)
        self.previous = self._button("‹", "Previous run (P)")
        self.previous.clicked.connect(partial(state.cursor.step, -1))
        self.buttons = {grade: self._grade_button(grade) for grade in Grade}
        self.next = self._button("›", "Next run (N)")
        self.next.clicked.connect(partial(state.cursor.step, 1))

        row = QHBoxLayout()
        for button in (self.previous, *self.buttons.values(), self.next):
            row.addWidget(button)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(self.notice)
        layout.addLayout(row)
        layout.addWidget(self.note)
        for signal in (state.cursor.changed, state.ratings.changed, state.session.jobs.changed):
            signal.connect(self._refresh)
        state.session.closing.connect(self.save_note)
        self._refresh()

    def save_note(self) -> None:
        if self._unsaved.isActive():
            self._store_note()

    def _button(self, text: str, meaning: str) -> QToolButton:
        button = QToolButton(self)
        button.setText(text)
        button.setToolTip(meaning)
        button.setAccessibleName(meaning)
        return button

    def _grade_button(self, grade: Grade) -> QToolButton:
        button = self._button(grade.capitalize(), f"Rate {grade} ({GRADE_KEYS[grade]})")
        button.setCheckable(True)
        button.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        button.clicked.connect(lambda checked: self._state.rate(grade if checked else None))
        return button

    def _typed(self) -> None:
        self._unsaved.start()

    def _store_note(self) -> None:
        self._unsaved.stop()
        if self._noted is not None:
            self._state.ratings.set_note(self._noted, self.note.text())

    def _refresh(self) -> None:
        state, cursor = self._state, self._state.cursor
        moved = cursor.current != self._noted
        if moved:
            self.save_note()
            self._noted = cursor.current
        rating = Rating() if cursor.current is None else state.ratings.of(cursor.current)
        is_typed = self._unsaved.isActive() or self.note.hasFocus()
        if self.note.text() != rating.note and (moved or not is_typed):
            self.note.setText(rating.note)
        self.note.setEnabled(cursor.current is not None)
        for grade, button in self.buttons.items():
            button.setChecked(grade is rating.grade and not rating.of_another_file)
            button.setEnabled(cursor.shows_current)
        self.notice.setText(self._notice(rating))
        self.notice.setVisible(bool(self.notice.text()))

    def _notice(self, rating: Rating) -> str:
        notices, cursor = [self._state.ratings.notice], self._state.cursor
        if cursor.current not in (None, cursor.on_screen) and not cursor.opening:
            notices.insert(0, "The chosen run is not on screen, so it cannot be rated.")
        elif rating.of_another_file:
            what = f"rating “{rating.grade}”" if rating.grade else "note"
            notices.insert(0, f"The {what} is of another file, which this one has replaced.")
        return " ".join(filter(None, notices))
