"""Play, and a slider through the volumes that lines up with the time axes above it."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QSlider, QWidget

from app import theme
from app.chrome.controls import tool_button
from app.state.session import Session
from app.views.plots.time_marks import LEFT_MARGIN, RIGHT_MARGIN
from app.widgets import with_accessible_name, with_spacing

HANDLE_RADIUS = 6


class Transport(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, cursor = session, session.cursor
        self.play = tool_button("", "Play or pause (Space)", cursor.playing.toggle)
        self.time, self.count = theme.plain_label(role="muted"), theme.plain_label()
        self.slider = with_accessible_name(QSlider(Qt.Orientation.Horizontal), "Volume")
        self.slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.slider.valueChanged.connect(cursor.go_to_volume)
        self.play.setFixedWidth(30)
        self.play.setStyleSheet("padding-left: 0; padding-right: 0")  # or its sign is cut short
        # With both sides fixed, new text does not lay the window out again.
        self.time.setFixedSize(LEFT_MARGIN - HANDLE_RADIUS - 4 - 30, self.fontMetrics().height())
        self.time.setIndent(8)
        self.count.setFixedSize(RIGHT_MARGIN - HANDLE_RADIUS, self.fontMetrics().height())
        self.count.setFont(theme.small_font())
        self.count.setAlignment(Qt.AlignmentFlag.AlignCenter)
        row = with_spacing(QHBoxLayout(self), 0, (4, 3, 0, 3))
        for widget in (self.play, self.time, self.slider, self.count):
            row.addWidget(widget)
        for signal in (cursor.volume.changed, cursor.playing.changed, session.subject_changed):
            signal.connect(self._follow)
        self._follow()

    def _follow(self) -> None:
        cursor, subject = self._session.cursor, self._session.subject
        volume, count = cursor.volume.value, cursor.volume_count.value
        self.setEnabled(count > 1)
        self.play.setText("❚❚" if cursor.playing.value else "▶")
        self.slider.setMaximum(max(0, count - 1))
        self.slider.setValue(volume)
        self.time.setText(f"{volume * subject.tr:.1f} s" if subject and subject.tr else "")
        self.count.setText(f"{volume + 1}/{count}" if count > 1 else "")
