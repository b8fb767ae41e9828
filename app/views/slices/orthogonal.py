"""Three orthogonal slices through the crosshair, with whatever `Display` lays over them."""

import numpy as np
from PySide6.QtCore import QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent

from app import theme
from app.state.display import Levels, MapOverlay
from app.state.session import Session
from app.state.shown import (
    ShownImage,
    shown_before,
    shown_image,
    shown_overlay,
    shown_series,
    standard_scores,
)
from app.views.base import Columns, View
from app.views.drawing import Align
from app.views.slices import labels, painting
from app.views.slices.layout import PLANE_NAMES, Pane, lay_out
from ml_core.arrays import Floats
from ml_core.regions import AAL

FLICKER_MS = 600
EVERY_REGION = tuple(range(AAL.count))
WELCOME = (
    "Drop a scan, a DICOM folder, a regional series or a study here,\n"
    "or choose File ▸ Open (Ctrl+O). File ▸ Open the demo shows a synthetic subject."
)
NO_IMAGE = "These are brain measures, without an image. Models ▸ Run all grades them."


class SlicesView(View):
    painted = Signal()  # an image is on the screen

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Slices")
        self.image: ShownImage | None = None
        self.pan: Floats = np.zeros(3)  # millimetres from the middle of the image
        self.active_axis = 2  # the plane that the keys move in
        self._before: ShownImage | None = None
        self._scores: Floats | None = None
        self._outlines: list[painting.OutlinePainter] = []
        self._flickered = False
        self._flicker = QTimer(self, interval=FLICKER_MS)
        self._flicker.timeout.connect(self._flip)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(320, 150)

        display, cursor, preferences = session.display, session.cursor, session.preferences
        session.subject_changed.connect(self.redraw)
        for source in (display.stand_in, display.outlines, display.comparison, display.cleaned):
            source.changed.connect(self.redraw)
        for state in (
            *(cursor.position, cursor.volume, cursor.region),
            *(display.overlay, display.levels, display.zoom, display.atlas),
            *(display.crosshair, display.smooth),
            *(session.radiological, preferences.blind, preferences.dmn_regions),
        ):
            state.changed.connect(self.update)

    @property
    def levels(self) -> Levels:
        natural = self.image.natural_levels if self.image else (0.0, 1.0)
        return self.session.display.levels.value or natural

    @property
    def panes(self) -> list[Pane]:
        if self.image is None:
            return []
        area = QRectF(self.rect()).adjusted(0, 0, -labels.BAR_COLUMN, -labels.FOOTER_HEIGHT)
        zoom = self.session.display.zoom.value
        bounds, count = self.image.frame, len(self._images)
        return lay_out(area, bounds, self.pan, zoom, count, self.session.radiological.value)

    def redraw(self) -> None:
        display, cursor = self.session.display, self.session.cursor
        previous, image = self.image, shown_image(self.session)
        self.image, self._before = image, shown_before(self.session)
        if image is not None and (previous is None or previous.grid != image.grid):
            self.pan = np.zeros(3)
            display.zoom.set(1.0)
            if image.grid.voxel_at(cursor.position.value) is None:
                cursor.move_to(image.frame.mean(axis=0))
        series = shown_series(self.session) if image and image.painted else None
        self._scores = None if series is None else standard_scores(series.values)
        self._outlines = [painting.OutlinePainter(outline) for outline in display.outlines.value]
        self._flickered = False
        if self._before and display.comparison.value == "flicker":
            self._flicker.start()
        else:
            self._flicker.stop()
        self.update()

    def numbers(self) -> Columns:
        """Every pixel of the three planes that lies inside the image."""
        image, cursor, overlay = self.image, self.session.cursor, self._overlay
        if image is None:
            return {}
        if self._scores is not None:
            return {"region": AAL.names, "value_sd": self._scores[cursor.volume.value]}
        cuts = [image.grid.cut(axis, mm) for axis, mm in enumerate(cursor.position.value)]
        mm = np.vstack([cut.centres for cut in cuts])
        columns = {"plane": np.repeat(PLANE_NAMES, [cut.inside.sum() for cut in cuts])}
        columns |= dict(zip(("x_mm", "y_mm", "z_mm"), mm.T, strict=True))
        for name, each in (("value", image), ("before", self._before)):
            if each is not None:
                stored = each.scan.stored[..., each.nearest_volume(cursor.volume.value)]
                columns[name] = each.grid.sample(each.scan.scaled(stored), mm)
        if overlay is not None:
            columns[overlay.name] = overlay.grid.sample(overlay.values, mm)
        return columns

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor("black"))
            if self.image is None:
                painter.setPen(labels.MUTED)
                text = NO_IMAGE if self.session.subject else WELCOME
                painter.drawText(self.rect(), Align.AlignCenter | Qt.TextFlag.TextWordWrap, text)
                return
            painter.setFont(theme.small_font())
            images = self._images
            for pane in self.panes:
                self._paint_pane(painter, pane, images[pane.image])
            whole = QRectF(self.rect())
            right = whole.adjusted(whole.width() - labels.BAR_COLUMN, 0, 0, -labels.FOOTER_HEIGHT)
            labels.paint_bars(painter, right, self._bars(images[-1]))
            footer = whole.adjusted(0, whole.height() - labels.FOOTER_HEIGHT, 0, 0)
            labels.paint_footer(painter, footer, self._keys(self.image), self._convention())
        self.painted.emit()

    @property
    def _images(self) -> list[ShownImage]:
        comparison = self.session.display.comparison.value
        both = [image for image in (self._before, self.image) if image]
        if comparison == "side by side":
            return both
        return both[:1] if comparison == "before" or self._flickered else both[-1:]

    @property
    def _overlay(self) -> MapOverlay | None:
        return shown_overlay(self.session)

    @property
    def _colours_are_taken(self) -> bool:
        """By outlines or classes, which the atlas's orange and blue could be mistaken for."""
        return bool(self._outlines or (self._overlay and self._overlay.classes))

    def _levels_of(self, image: ShownImage) -> Levels:
        """Before and after share their contrast, unless they are in quite different units."""
        (low, high), (black, white) = (self.image or image).natural_levels, image.natural_levels
        return self.levels if 0.5 < (high - low) / (white - black) < 2 else (black, white)

    def _paint_pane(self, painter: QPainter, pane: Pane, image: ShownImage) -> None:
        display, cursor = self.session.display, self.session.cursor
        position, volume = cursor.position.value, cursor.volume.value
        mm = position[pane.axis]
        cut = image.grid.cut(pane.axis, mm)
        painter.save()
        painter.setClipRect(pane.frame)
        painter.setWorldTransform(pane.to_screen)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, display.smooth.value)
        painting.paint_image(painter, cut, image.values_in(cut, volume), self._levels_of(image))
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, False)
        if self._scores is not None and self._overlay is None:
            painting.paint_scores(painter, cut, self._scores[volume])
        if self._overlay is not None:
            painting.paint_overlay(painter, self._overlay, pane.axis, mm)
        if image.in_mni and display.atlas.value != "none":
            if display.atlas.value == "all":
                painting.paint_regions(painter, cut, EVERY_REGION, painting.ATLAS_COLOUR)
            network = self.session.preferences.dmn_regions.value
            if self._colours_are_taken:
                painting.paint_regions(painter, cut, network, painting.MUTED_NETWORK_COLOUR)
            else:
                painting.paint_regions(painter, cut, network, painting.NETWORK_COLOUR)
                filled = self._scores is None and self._overlay is None
                painting.paint_selected_region(painter, cut, cursor.region.value, filled=filled)
        for outline in self._outlines:
            outline.paint(painter, pane.axis, mm)
        painter.restore()
        if display.crosshair.value:
            labels.paint_crosshair(painter, pane, position)
        labels.paint_pane_labels(
            painter,
            pane,
            position,
            "" if self._before is None else image.name if image is self._before else "After",
            sides_known=image.scan.sides_known,
            active=self.hasFocus() and pane.axis == self.active_axis,
        )

    def _bars(self, image: ShownImage) -> list[labels.Bar]:
        overlay = self._overlay
        grey: labels.Bar = "grey", self._levels_of(image), "a.u."
        if overlay is not None and not overlay.classes:
            return [(painting.overlay_colour_map(overlay), overlay.levels, overlay.unit), grey]
        if overlay is None and image.painted:
            return [("diverging", painting.PAINTED_LEVELS, "SD")]
        return [grey]

    def _keys(self, image: ShownImage) -> list[labels.Key]:
        session, overlay = self.session, self._overlay
        keys: list[labels.Key] = []
        if session.subject and session.subject.synthetic:
            keys.append(("SYNTHETIC", None))
        if image.name:
            keys.append((image.name, None))
        if overlay is not None:
            keys.append((overlay.name, None))
            colours = painting.class_colours(overlay)
            keys += [(name, colours[value]) for value, name in overlay.classes.items()]
        keys += [(each.name, QColor(each.colour)) for each in session.display.outlines.value]
        if not image.in_mni or session.display.atlas.value == "none":
            return keys
        if self._colours_are_taken:
            return [*keys, ("DMN", painting.MUTED_NETWORK_COLOUR)]
        selected = AAL.names[session.cursor.region.value]
        return [*keys, ("DMN", painting.NETWORK_COLOUR), (selected, painting.SELECTED_COLOUR)]

    def _convention(self) -> str:
        if self.image is not None and not self.image.scan.sides_known:
            return "Left and right unknown"
        return "Radiological" if self.session.radiological.value else "Neurological"

    def _flip(self) -> None:
        self._flickered = not self._flickered
        self.update()
