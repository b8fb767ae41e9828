"""The lower half of the Anatomy workspace: what stands out, the table and the age curves."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QBoxLayout, QVBoxLayout, QWidget

from app.chrome.controls import help_button
from app.commands import Command
from app.dialogs.visit import VisitDialog
from app.panels.base import Column, Notes, button, line, set_text_or_hide, text
from app.state import visits
from app.state.cursor import starting_point
from app.state.session import Session
from app.views.anatomy.curves import AgeCurvesView
from app.views.anatomy.table import VolumeTable
from app.widgets import with_spacing
from ml_core.anatomy import summary
from ml_core.anatomy.structures import HIPPOCAMPUS, STRUCTURES
from ml_core.findings import Finding, Level, Topic, bearing_on
from ml_core.subject import Subject

GRADER = "severity"
NO_ANATOMY = "Open a T1, the output of FreeSurfer, FastSurfer or SynthSeg, or a table of volumes."
MEASURING = "Measuring the T1. This takes about half a minute the first time."
NOT_MEASURED = "The T1 has not been measured."
REJECT_TIP = "If the selected row’s label is wrong, leave it out of the table, grade and report."
_SCROLL_BAR = 16
_CURVES_HEIGHT = 190  # the least that is worth a row under the table


class VolumesPanel(QWidget):
    """Shows the volumes. While it is visible, it has the open person measured and graded."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setAccessibleName("Brain volumes")
        self._session = session
        self.table, self.curves = VolumeTable(session), AgeCurvesView(session)
        self.conclusion, self.message = text(), text(role="muted")
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._findings, self._key = Notes(), text(role="muted")
        self.measure_button = button("Measure", self._measure_again, small=True)
        self.age_button = button("Enter the age…", session.details_requested.emit, small=True)
        self.visit_button = button("Add a visit…", self._add_visit, small=True)
        self.compare_button = button("Compare visits", self._compare_visits, small=True)
        self.angle_button = button("Angle to hippocampus", self._turn_planes, small=True)
        self.reject_button = button("Reject structure", self._reject, small=True)
        self.restore_button = button("Restore rejected", self._restore, small=True)
        self.reject_button.setToolTip(REJECT_TIP)
        for each in (self.compare_button, self.angle_button):
            each.setCheckable(True)
        buttons = self.measure_button, self.age_button
        said = Column(self.conclusion, self._findings)
        head = Column(line(said, *buttons, help_button(session, "anatomy")))
        head.box.setContentsMargins(8, 4, 6, 4)
        tools = self.angle_button, self.compare_button, self.visit_button
        self._foot = Column(
            self._key, line(*tools, QWidget(), self.reject_button, self.restore_button, stretch=3)
        )
        self._foot.box.setContentsMargins(8, 2, 6, 4)
        self._middle = QWidget()
        self._box = with_spacing(QBoxLayout(QBoxLayout.Direction.LeftToRight, self._middle), 2)
        self._box.addWidget(self.table)
        self._box.addWidget(self.curves, 1)
        column = with_spacing(QVBoxLayout(self))
        for widget, stretch in ((head, 0), (self.message, 1), (self._middle, 1), (self._foot, 0)):
            column.addWidget(widget, stretch)

        self._asked: set[str] = set()  # the steps that were started for the open person
        self._is_comparing = False
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(self._take_next_step)
        self.table.chosen.connect(self._go_to)
        self.table.grid.itemSelectionChanged.connect(self._show_tools)
        for changed in (session.layers.changed, session.display.along_hippocampus.changed):
            changed.connect(self._show_tools)
        session.opened.connect(self._asked.clear)
        for signal in (session.subject_changed, session.preferences.hide_identity.changed):
            signal.connect(self.refresh)
        for signal in (session.opened, session.jobs.changed):
            signal.connect(self._soon.start)

    def commands(self) -> Sequence[Command]:
        angled = self._session.display.along_hippocampus
        visit, tool = (
            partial(Command, "File", group="visits"),
            partial(Command, "View", submenu="A&natomy"),
        )
        return [
            visit("Add a &visit…", self._add_visit, enabled=self._can_add_visit),
            visit("Forget added visits", self._forget_visits, enabled=self._has_added),
            tool(
                "&Angle to hippocampus",
                self._turn_planes,
                enabled=self._can_angle,
                checked=lambda: angled.value,
            ),
            tool(
                "&Compare visits",
                self._compare_visits,
                enabled=lambda: self.isVisible() and bool(self._visit_layers),
                checked=lambda: self._compared is not None,
            ),
            tool("&Reject structure", self._reject, enabled=self._can_reject),
            tool("Re&store rejected", self._restore, enabled=self._has_rejected),
        ]

    def refresh(self) -> None:
        if not self.isVisible():
            return
        subject = self._session.subject
        anatomy = subject.anatomy if subject else None
        for widget in (self._middle, self._foot):
            widget.setVisible(anatomy is not None)
        set_text_or_hide(self.conclusion, " ".join(summary.conclusions(anatomy)) if anatomy else "")
        self.age_button.setVisible(
            bool(anatomy and subject and subject.age is None and not subject.anatomy_visit)
        )
        if self._is_comparing and not self._visit_layers:  # another person is open
            self._is_comparing = False
            self._session.layers.reset()
        self._show_tools()
        self._findings.show_findings(self._doubts(subject) if subject else ())
        self._say_what_is_missing()
        if anatomy:
            self._key.setText(f"{summary.head_size_line(anatomy)}. {summary.key_line(anatomy)}")
            self._key.setToolTip(summary.source_line(anatomy))
            self.table.invalidate()
            self.table.refresh()
            self._arrange()
        if subject and subject.segmentation and "look" not in self._asked:
            self._asked.add("look")
            if self._session.cursor.position.value == starting_point(subject):
                self._go_to(HIPPOCAMPUS.key, 0)

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()
        self._soon.start()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def _arrange(self) -> None:
        """Put the curves under the table or beside it, where that leaves the table whole."""
        size = self.table.full_size
        if not size.isValid():  # the table has not been drawn yet
            return
        is_tall = self.height() >= size.height() + _CURVES_HEIGHT + 110
        spare = self.width() - size.width() - _SCROLL_BAR
        least, column = self.curves.minimumWidth(), self.table.usual_range_width
        # The curves show the usual range too, so they may take that column's room.
        gives_way = not is_tall and spare < least <= spare + column
        self.table.show_usual_range(not gives_way)
        spare += column if gives_way else 0
        self.curves.setVisible(is_tall or spare >= least)
        directions = QBoxLayout.Direction
        self._box.setDirection(directions.TopToBottom if is_tall else directions.LeftToRight)
        self._box.setStretch(0, 0 if is_tall else self.width() - max(spare, 0))
        self._box.setStretch(1, max(spare, 1))
        self.table.setMaximumHeight(size.height() if is_tall else self.maximumHeight())
        self.table.setMinimumHeight(size.height() if is_tall else 0)

    def _show_tools(self) -> None:
        self.visit_button.setVisible(self._can_add_visit())
        self.angle_button.setVisible(self._can_angle())
        self.angle_button.setChecked(self._session.display.along_hippocampus.value)
        self.compare_button.setVisible(bool(self._visit_layers))
        self.compare_button.setChecked(self._compared is not None)
        self.reject_button.setEnabled(self._can_reject())
        self.restore_button.setVisible(self._has_rejected())

    def _doubts(self, subject: Subject) -> list[Finding]:
        findings = summary.doubts(subject.findings, subject.anatomy)
        if self._session.preferences.hide_identity.value:  # a message may quote a file's name
            return [replace(f, message=f.code.replace("_", " ").capitalize()) for f in findings]
        return findings

    def _say_what_is_missing(self) -> None:
        session, subject, message = self._session, self._session.subject, ""
        if subject is None or not (subject.has_t1 or subject.morphometry):
            message = NO_ANATOMY
        elif subject.anatomy is None:
            doubts = bearing_on(subject.findings, [Topic.ANATOMY])
            if any(each.level is Level.ERROR for each in doubts) or not subject.has_t1:
                message = "No volumes can be given."
            else:
                message = MEASURING if session.busy or not self._asked else NOT_MEASURED
        set_text_or_hide(self.message, message)
        self.measure_button.setVisible(message == NOT_MEASURED)

    def _take_next_step(self) -> None:
        """Grade first, since each other visit takes as long again."""
        session, subject = self._session, self._session.subject
        is_wanted = self.isVisible() and subject and (subject.has_t1 or subject.morphometry)
        if is_wanted and subject and not session.busy:
            is_graded = GRADER in session.results.by_model
            step = "visits" if is_graded else "grade"
            if step not in self._asked and not subject.failures:
                self._asked.add(step)
                if is_graded:
                    session.measure_volumes()
                else:
                    session.run_models([GRADER])
        if self.isVisible():
            self._say_what_is_missing()

    def _measure_again(self) -> None:
        self._asked.clear()
        self._asked.add("grade")
        self._session.run_models([GRADER])

    def _go_to(self, key: str, side: int) -> None:
        self.curves.choose(key)
        subject = self._session.subject
        structure = next(each for each in STRUCTURES if each.key == key)
        segmentation = subject.segmentation if subject else None
        place = segmentation.place_of(structure, side) if segmentation else None
        layers = self._session.layers
        if place and layers.in_mni == layers.sources["t1_labels"].in_mni:
            self._session.cursor.move_to(place)

    @property
    def _visit_layers(self) -> list[str]:
        return [name for name in self._session.layers.sources if name.startswith(visits.PREFIX)]

    @property
    def _compared(self) -> str | None:
        return next((name for name in self._visit_layers if name in self._session.layers.ids), None)

    def _compare_visits(self) -> None:
        """Show each other visit in turn beside this one, and then the labels again."""
        stack, turns = self._session.layers, [None, *self._visit_layers, None]
        following = turns[turns.index(self._compared) + 1]
        self._is_comparing = following is not None
        if following:
            stack.choose(["t1", following])
            stack.comparison.set("side_by_side")
        else:
            stack.reset()

    def _can_angle(self) -> bool:
        subject = self._session.subject
        return self.isVisible() and bool(subject and subject.segmentation)

    def _turn_planes(self) -> None:
        angled = self._session.display.along_hippocampus
        angled.set(not angled.value)

    def _can_reject(self) -> bool:
        """A ratio has no label of its own, and the last row must stay to restore the others."""
        subject, structure = self._session.subject, self.table.selected
        has_others = subject and subject.anatomy and len(subject.anatomy.volumes) > 2
        is_real = self.isVisible() and subject and not subject.synthetic
        return bool(is_real and has_others and structure and not structure.is_ratio)

    def _has_rejected(self) -> bool:
        return bool(self._session.subject and self._session.subject.inputs.rejected)

    def _reject(self) -> None:
        if (subject := self._session.subject) and (structure := self.table.selected):
            rejected = (*subject.inputs.rejected, structure.key)
            self._session.revise(replace(subject.inputs, rejected=rejected))

    def _restore(self) -> None:
        if subject := self._session.subject:
            self._session.revise(replace(subject.inputs, rejected=()))

    def _can_add_visit(self) -> bool:
        subject = self._session.subject
        return bool(subject and not subject.synthetic and subject.anatomy)

    def _has_added(self) -> bool:
        return bool(self._session.subject and self._session.subject.inputs.visits)

    def _add_visit(self) -> None:
        if subject := self._session.subject:
            VisitDialog(self, self._session, subject.inputs).open()

    def _forget_visits(self) -> None:
        if subject := self._session.subject:
            self._session.revise(replace(subject.inputs, visits=()))
