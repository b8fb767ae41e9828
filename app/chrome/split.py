"""Shares the middle of the window between the slices and the plots."""

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtWidgets import QSplitter, QVBoxLayout, QWidget

from app.state.session import Session
from app.widgets import with_spacing

# Qt scales these to the room that there is.
USUAL_SIZES = [35_000, 65_000]
PAIRED_SIZES = [68_000, 32_000]


class Split(QSplitter):
    def __init__(self, session: Session, slices: QWidget, transport: QWidget) -> None:
        super().__init__(Qt.Orientation.Vertical, childrenCollapsible=False)
        self._session = session
        self._unpaired_sizes: list[int] = []
        self._timed = QWidget()  # all that needs a time axis
        self._below = with_spacing(QVBoxLayout(self._timed))
        self._below.addStretch()
        self._below.addWidget(transport)
        self.addWidget(slices)
        self.addWidget(self._timed)
        session.subject_changed.connect(self._make_room_for_slices)
        for state in (session.display.comparison, session.display.stand_in):
            state.changed.connect(self._make_room_for_pairs)

    def add_plots(self, plots: QWidget) -> None:
        self._below.takeAt(0)
        self._below.insertWidget(0, plots, 1)

    def reset(self) -> None:
        self.setSizes(USUAL_SIZES)

    def saved(self) -> QByteArray:
        """As the person set it, without the room that was made for this subject."""
        self._timed.show()
        if self._unpaired_sizes:
            self.setSizes(self._unpaired_sizes)
        return self.saveState()

    def _make_room_for_slices(self) -> None:
        subject = self._session.subject
        if not self._session.previewing.value:
            self._timed.setVisible(subject is None or subject.volume_count > 1)

    def _make_room_for_pairs(self) -> None:
        display = self._session.display
        stand_in = display.stand_in.value
        paired = stand_in and stand_in.before and display.comparison.value == "side by side"
        if paired and not self._unpaired_sizes:
            self._unpaired_sizes = self.sizes()
            self.setSizes(PAIRED_SIZES)
        elif self._unpaired_sizes and not paired:
            self.setSizes(self._unpaired_sizes)
            self._unpaired_sizes = []
