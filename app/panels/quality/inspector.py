"""Chooses what the slices show while preprocessing is checked: image, map and outlines."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar, get_args

import numpy as np
from PySide6.QtWidgets import QComboBox, QFormLayout, QWidget

from app.commands import Command
from app.jobs import Job, State
from app.panels import layers
from app.panels.base import TickBox, combo_box, line
from app.panels.quality.seed_map import SeedMap
from app.state.cursor import Point
from app.state.display import BaseImage, Comparison
from app.state.session import Session

T = TypeVar("T")

OWN_IMAGE, NO_MAP = "The scan", "None"
COMPARISONS: tuple[Comparison, ...] = get_args(Comparison)


class Inspector(QWidget):
    """Offers only the maps and outlines that lie where the shown image does."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._display = session, session.display
        self._seed = SeedMap(session)
        self._jobs: dict[str, Job] = {}
        self._place_in_scan: Point | None = None  # kept while an image in another space is shown
        self.image = combo_box("Image", lambda: self.show_image(self.image.currentText()))
        self.map = combo_box("Map", lambda: self.show_map(self.map.currentText()))
        self.comparison = combo_box("Before and after", self._compare)
        self.comparison.addItems([each.capitalize() for each in COMPARISONS])
        self.outlines = {name: TickBox(name) for name in layers.OUTLINE_COLOURS}
        self._form = QFormLayout(self)
        self._form.setContentsMargins(0, 0, 0, 0)
        self._form.setSpacing(4)
        self._form.addRow("Image", self.image)
        self._form.addRow("Step", self.comparison)
        self._form.addRow("Map", self.map)
        self._outline_row = line(*self.outlines.values(), stretch=2, spacing=8)
        self._form.addRow("Outline", self._outline_row)
        self._form.setRowWrapPolicy(QFormLayout.RowWrapPolicy.WrapLongRows)
        for name, box in self.outlines.items():
            box.setAccessibleName(f"{name} outline")
            box.clicked.connect(partial(self._switch_outline, name))
        self._display.stand_in.changed.connect(self._drop_misfits)
        for source in (self._display.overlay, self._display.outlines, self._display.comparison):
            source.changed.connect(self._follow_display)
        session.subject_changed.connect(self._start_over)
        self._follow_display()

    def commands(self) -> Sequence[Command]:
        return [
            Command(
                "Quality",
                "&Seed correlation map",
                lambda: self.show_map(NO_MAP if self._seed.active else layers.SEED_MAP),
                ("M",),
                enabled=lambda: layers.SEED_MAP in self._map_names,
                checked=lambda: self._seed.active,
                group="inspect",
            ),
            Command(
                "Quality",
                "Switch &before and after",
                self._flip,
                ("K",),
                enabled=lambda: self._has_before,
                group="inspect",
            ),
        ]

    def show_image(self, name: str) -> None:
        subject = self._session.subject
        make = layers.images(subject).get(name) if subject else None
        self._load("image", make, self._display.stand_in.set)

    def show_map(self, name: str) -> None:
        subject = self._session.subject
        if subject is None:
            return
        if name == layers.SEED_MAP and subject.scan is not None:
            self._cancel("map")
            self._seed.start(subject.scan)
            return
        self._seed.stop()
        make = layers.maps(subject, self._display.stand_in.value).get(name)
        self._load("map", make, self._display.overlay.set)

    @property
    def _map_names(self) -> list[str]:
        subject, shown = self._session.subject, self._display.stand_in.value
        if subject is None:
            return []
        names = list(layers.maps(subject, shown))
        return [*names, layers.SEED_MAP] if layers.SD_MAP in names else names

    @property
    def _has_before(self) -> bool:
        shown = self._display.stand_in.value
        return shown is not None and shown.before is not None

    def _load(
        self, slot: str, make: Callable[[], T] | None, show: Callable[[T | None], object]
    ) -> None:
        self._cancel(slot)
        if make is None:
            show(None)
            return
        self._jobs[slot] = self._session.start(
            "Reading the image", lambda _: make(), show, on_end=self._ended, quiet=slot != "image"
        )

    def _start_over(self) -> None:
        """Preprocessing keeps the person but moves the scan, so what is on its way is stale."""
        self._cancel(*self._jobs)
        self._follow_display()

    def _ended(self, state: State) -> None:
        if state is State.FAILED:
            self._follow_display()

    def _cancel(self, *slots: str) -> None:
        for slot in slots:
            if job := self._jobs.pop(slot, None):
                self._session.jobs.cancel(job)

    def _switch_outline(self, name: str) -> None:
        subject, display = self._session.subject, self._display
        wanted = subject is not None and self.outlines[name].isChecked()
        make = (
            layers.outlines(subject, display.stand_in.value)[name] if subject and wanted else None
        )
        self._load(
            name,
            make,
            lambda made: display.show_outline(made) if made else display.hide_outline(name),
        )

    def _compare(self) -> None:
        self._display.comparison.set(COMPARISONS[self.comparison.currentIndex()])

    def _flip(self) -> None:
        comparison = self._display.comparison
        comparison.set("before" if comparison.value == "after" else "after")

    def _drop_misfits(self) -> None:
        subject, display = self._session.subject, self._display
        on_scan = subject is not None and layers.on_scan(subject, display.stand_in.value)
        overlay = display.overlay.value
        self._carry_crosshair(None if on_scan else display.stand_in.value)
        if not on_scan:
            self._seed.stop()
            self._cancel(*layers.OUTLINE_COLOURS)
            display.outlines.set(())
        self._cancel("map")
        if (
            overlay
            and overlay.name not in self._map_names
            and not (on_scan and overlay.from_results)
        ):
            display.overlay.set(None)
        self._follow_display()

    def _carry_crosshair(self, elsewhere: BaseImage | None) -> None:
        """The same millimetres may lie outside the head in another space."""
        cursor = self._session.cursor
        if elsewhere is not None and self._place_in_scan is None:
            self._place_in_scan, scan = cursor.position.value, elsewhere.scan
            cursor.move_to((scan.affine @ [*np.array(scan.grid_shape) // 2, 1])[:3])
        elif elsewhere is None and self._place_in_scan is not None:
            cursor.move_to(self._place_in_scan)
            self._place_in_scan = None

    def _follow_display(self) -> None:
        subject, display = self._session.subject, self._display
        shown, overlay = display.stand_in.value, display.overlay.value
        images = layers.images(subject) if subject else {}
        _offer(self.image, [OWN_IMAGE, *images], shown.name if shown else OWN_IMAGE)
        _offer(self.map, [NO_MAP, *self._map_names], overlay.name if overlay else NO_MAP)
        self.comparison.setCurrentIndex(COMPARISONS.index(display.comparison.value))
        self._form.setRowVisible(self.image, bool(images))
        self._form.setRowVisible(self.comparison, self._has_before)
        possible = layers.outlines(subject, shown) if subject else {}
        self._form.setRowVisible(self._outline_row, bool(possible))
        for name, box in self.outlines.items():
            box.setEnabled(name in possible)
            box.setChecked(any(outline.name == name for outline in display.outlines.value))


def _offer(box: QComboBox, names: Iterable[str], current: str) -> None:
    """The list is replaced only when it differs, so that a moving seed does not disturb it."""
    wanted = list(names)
    if wanted != [box.itemText(index) for index in range(box.count())]:
        box.clear()
        box.addItems(wanted)
        box.view().setMinimumWidth(box.view().sizeHintForColumn(0) + 12)
    box.setCurrentIndex(max(0, box.findText(current)))
