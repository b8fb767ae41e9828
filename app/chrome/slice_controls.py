"""The strip under the slices: which picture, and the top layer's threshold and opacity."""

import math

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QHBoxLayout, QWidget

from app import theme
from app.chrome.controls import Choice, compact_combo_box, percent_slider, tool_button
from app.state.layers import Comparison, Layer
from app.state.presets import listed_presets, show_preset, shown_preset
from app.state.session import Session
from app.state.sources import ANATOMY, SEED_MAP
from app.views.drawing import short_number
from app.widgets import with_spacing
from ml_core.regions import PCC_MM
from ml_core.signals.networks import network_at

COMPARISONS: dict[Comparison, str] = {
    "blend": "Fusion",
    "checkerboard": "Checkerboard",
    "side_by_side": "Side by side",
    "flicker": "Flicker",
    "difference": "Difference",
}


class SliceControls(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, stack = session, session.layers
        self.picture = compact_combo_box("Picture", 19)
        self.picture.activated.connect(self._show_picture)
        self.comparison = Choice("Compare the two lowest layers", stack.comparison, COMPARISONS)
        self.threshold = percent_slider("Threshold", self._set_threshold)
        self.opacity = percent_slider("Opacity", self._set_opacity)
        self._level, self._opacity_name = theme.plain_label(), theme.plain_label(role="muted")
        self._level.setFixedWidth(self.fontMetrics().horizontalAdvance("|r| > 0.000"))
        self._threshold_row: list[QWidget] = [
            theme.plain_label("Threshold", "muted"),
            self.threshold,
            self._level,
        ]
        self.seed_here = tool_button("Seed here", "Move the seed to the crosshair", self._seed_here)
        row = with_spacing(QHBoxLayout(self), 6, (4, 3, 4, 2))
        for widget in (self.picture, self.comparison, *self._threshold_row):
            row.addWidget(widget)
        row.addWidget(self._opacity_name)
        row.addWidget(self.opacity)
        row.addStretch()
        row.addWidget(self.seed_here)
        self.setMinimumWidth(1)  # in a narrow window it is squeezed, and the Layers panel stands in
        self.setFixedHeight(self.picture.sizeHint().height() + 5)
        self._listed: object = None
        stack.changed.connect(self._follow)
        stack.seed_moved.connect(self._keep_seed)
        session.subject_changed.connect(self._restore_seed)
        self._follow()

    @property
    def _top(self) -> Layer | None:
        """The filled layer that lies over the others."""
        over = [layer for layer in self._session.layers.shown[1:] if layer.style == "fill"]
        return over[-1] if over else None

    def _follow(self) -> None:
        stack, top = self._session.layers, self._top
        self._list_pictures()
        is_map = top is not None and not top.is_anatomical
        self.comparison.setVisible(stack.pair is not None and stack.pair[1].is_anatomical)
        if stack.pair is not None and stack.comparison.value != "blend":
            self.comparison.show()
        fades = top is not None and (
            stack.comparison.value == "blend" or top not in (stack.pair or ())
        )
        self._opacity_name.setVisible(fades)
        self.opacity.setVisible(fades)
        for widget in self._threshold_row:
            widget.setVisible(top is not None and is_map and not top.is_discrete)
        seed = next((layer.seed for layer in stack.shown if layer.seed), None)
        self.seed_here.setVisible(seed is not None)
        if top is not None:
            self._opacity_name.setText("Opacity" if is_map else "Fade")
            self._show_values(top)

    def _list_pictures(self) -> None:
        session, stack = self._session, self._session.layers
        explains = any(layer.from_results for layer in stack.shown)
        listed = stack.sources, stack.ids, explains, network_at(stack.seed), session.workspace.value
        if listed == self._listed:
            return
        self._listed, shown = listed, None if explains else shown_preset(session)
        other = "Your own seed" if stack.ids == [ANATOMY, SEED_MAP] else "Your own layers"
        self.picture.setPlaceholderText("What the model weighed" if explains else other)
        self.picture.clear()
        offered = listed_presets(session)
        for preset in [*offered, shown] if shown and shown not in offered else offered:
            self.picture.addItem(preset.title, preset.id)
        self.picture.setCurrentIndex(self.picture.findData(shown.id) if shown else -1)
        self.picture.view().setMinimumWidth(self.picture.view().sizeHintForColumn(0) + 16)

    def _show_values(self, top: Layer) -> None:
        level = top.threshold[1] if top.threshold and math.isfinite(top.threshold[1]) else 0
        with QSignalBlocker(self.threshold), QSignalBlocker(self.opacity):
            self.threshold.setValue(round(100 * min(1, level / _reach(top))))
            self.opacity.setValue(round(100 * top.opacity))
        name = "r" if top.unit == "r" else ""
        relation = "±" if _is_two_sided(top) else f"{name} > "
        self._level.setText(f"{relation}{short_number(level)}".strip() if top.threshold else "none")

    def _show_picture(self) -> None:
        show_preset(self._session, self.picture.currentData())

    def _set_threshold(self, share: float) -> None:
        if top := self._top:
            level = share * _reach(top)
            lowest = -level if _is_two_sided(top) else -math.inf
            self._session.layers.restyle(top.id, threshold=(lowest, level))

    def _set_opacity(self, share: float) -> None:
        if top := self._top:
            self._session.layers.restyle(top.id, opacity=share)

    def _seed_here(self) -> None:
        self._session.layers.move_seed(self._session.cursor.position.value)

    def _keep_seed(self) -> None:
        session, seed = self._session, self._session.layers.seed
        if session.subject and session.subject.space == "mni":
            session.decide(seed=None if seed == PCC_MM else seed)
        self._list_pictures()

    def _restore_seed(self) -> None:
        session, seed = self._session, self._session.decisions.value.seed
        if (
            seed
            and seed != session.layers.seed
            and session.subject
            and session.subject.space == "mni"
        ):
            session.layers.move_seed(seed)
            session.cursor.move_to(seed)


def _reach(layer: Layer) -> float:
    """The threshold at the slider's end."""
    return 1.0 if layer.unit == "r" else max(map(abs, layer.shown_levels)) or 1.0


def _is_two_sided(layer: Layer) -> bool:
    return layer.shown_levels[0] < 0
