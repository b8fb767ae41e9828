"""The stack of layers: what is in it, in which order, and how the selected one is drawn."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QColor, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QDockWidget, QFileDialog, QListWidget, QListWidgetItem, QMenu

from app import theme
from app.chrome.controls import literal
from app.chrome.menus import fill_menu
from app.commands import Command, Tool
from app.dialogs import export
from app.dialogs.files import KINDS
from app.panels.base import Panel, button, line, note
from app.panels.layers.editor import LayerEditor
from app.state.layers import Layer
from app.state.presets import presets, show_preset
from app.state.session import Session
from app.state.sources import SEED_MAP

ID = Qt.ItemDataRole.UserRole
LISTED_ROWS = 5
HINT = "Drop an image here to lay it over the scan. The top of the list is drawn on top."


class LayersPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Layers")
        self._stack = session.layers
        self.list = QListWidget()
        self.list.setAccessibleName("Layers, from the top")
        self.list.setFixedHeight(LISTED_ROWS * (self.fontMetrics().height() + 5))
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.list.itemChanged.connect(self._tick)
        self.list.currentRowChanged.connect(self._edit)
        self.add = button("Add ▾", lambda: None, small=True)
        self._menu = QMenu(self.add)
        self._menu.aboutToShow.connect(lambda: fill_menu(self._menu, self._additions("")))
        self.add.setMenu(self._menu)
        self.add.setStyleSheet("* {padding: 1px 8px} ::menu-indicator {width: 0}")
        self.buttons = {
            title: button(title, run, small=True)
            for title, run in (
                ("Up", partial(self._move, 1)),
                ("Down", partial(self._move, -1)),
                ("Remove", self._remove),
                ("Export…", self._export),
            )
        }
        self.editor = LayerEditor(self._stack)
        self.body.add(self.list, line(self.add, *self.buttons.values()), self.editor, note(HINT))
        self.editor.hide()
        self.setAcceptDrops(True)
        self._listed: list[tuple[str, str, bool, bool]] = []
        self._stack.changed.connect(self._follow)

    @property
    def selected(self) -> Layer | None:
        item: QListWidgetItem | None = self.list.currentItem()
        return self._stack.get(item.data(ID)) if item else None

    def commands(self) -> Sequence[Command]:
        session, stack = self.session, self._stack
        command = partial(Command, "Layers")
        return [
            command(
                "The list of &layers",
                self._toggle_panel,
                enabled=lambda: bool(stack.sources),
                tool=Tool("Layers", "layers"),
            ),
            *self._additions("Add one of &ours"),
            *(
                command(
                    literal(preset.title), partial(show_preset, session, name), submenu="&Pictures"
                )
                for name, preset in presets(session).items()
            ),
            command("&Reset the layers", stack.reset),
            command(
                "&Default mode network or seed map",
                self._toggle_seed_map,
                ("M",),
                enabled=lambda: SEED_MAP in stack.sources,
                checked=lambda: self._shows_seed_map,
                group="seed",
            ),
            command(
                "&Seed at the crosshair",
                lambda: stack.move_seed(session.cursor.position.value),
                ("Shift+M",),
                enabled=lambda: self._shows_seed_map,
                group="seed",
            ),
            command(
                "Switch between the &two lowest",
                self._switch,
                ("K",),
                enabled=lambda: stack.pair is not None,
                group="compare",
            ),
        ]

    def refresh(self) -> None:
        stack = self._stack
        listed = [
            (
                each.id,
                each.title,
                each.visible,
                each.image.in_mni == stack.in_mni or not stack.shown,
            )
            for each in reversed(stack.entries)
        ]
        if listed != self._listed:
            self._list(listed)
        self.add.setEnabled(bool(stack.sources))
        self._edit()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if self._stack.sources and any(url.isLocalFile() for url in event.mimeData().urls()):
            event.setDropAction(Qt.DropAction.CopyAction)  # a move would delete the file
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        self.dragEnterEvent(event)  # type: ignore[arg-type]
        urls = event.mimeData().urls()
        self._stack.add_files(Path(url.toLocalFile()) for url in urls if url.isLocalFile())

    @property
    def _shows_seed_map(self) -> bool:
        layer = self._stack.get(SEED_MAP)
        return SEED_MAP in self._stack.ids and (layer is None or layer.visible)

    def _follow(self) -> None:
        if not self.isVisible():
            self.editor.edit(None)  # or it would hold the last person's voxels
        self.invalidate()

    def _additions(self, submenu: str) -> list[Command]:
        stack = self._stack
        ours = {source.title: name for name, source in reversed(list(stack.sources.items()))}
        return [
            Command(
                "Layers",
                "&Add an image…",
                self._ask_for_files,
                ("Ctrl+Shift+O",),
                enabled=lambda: bool(stack.sources),
            ),
            *(
                Command("Layers", literal(source.title), partial(stack.add, name), submenu=submenu)
                for name, source in stack.sources.items()
                if ours[source.title] == name
            ),
        ]

    def _list(self, listed: list[tuple[str, str, bool, bool]]) -> None:
        """A new layer is selected; otherwise the selection stays."""
        ids, known = [row[0] for row in listed], {row[0] for row in self._listed}
        current = self.selected
        wanted = [name for name in ids if name not in known] + ([current.id] if current else [])
        self._listed = listed
        with QSignalBlocker(self.list):
            while self.list.count() > len(listed):
                self.list.takeItem(0)
            for row, (name, title, visible, fits) in enumerate(listed):
                item = self.list.item(row) or QListWidgetItem(self.list)
                item.setText(
                    title[:1].upper() + title[1:] if name in self._stack.sources else title
                )
                item.setData(ID, name)
                item.setCheckState(Qt.CheckState.Checked if visible else Qt.CheckState.Unchecked)
                colour = None if fits else QColor(theme.colours().muted)
                item.setData(Qt.ItemDataRole.ForegroundRole, colour)
                if not fits:
                    item.setText(f"{item.text()} (in another space: not drawn)")
            self.list.setCurrentRow(ids.index(wanted[0]) if wanted else 0)

    def _edit(self) -> None:
        self.editor.edit(self.selected)
        for each in self.buttons.values():
            each.setEnabled(self.selected is not None)

    def _tick(self, item: QListWidgetItem) -> None:
        self._stack.restyle(item.data(ID), visible=item.checkState() == Qt.CheckState.Checked)

    def _move(self, steps: int) -> None:
        if layer := self.selected:
            self._stack.move(layer.id, steps)

    def _remove(self) -> None:
        if layer := self.selected:
            self._stack.remove(layer.id)

    def _export(self) -> None:
        if layer := self.selected:
            export.export_layer(self, self.session, layer)

    def _toggle_panel(self) -> None:
        """Show or hide the panel. In Quality it has a tab of its own, and stays."""
        dock = next(
            (d for d in self.window().findChildren(QDockWidget) if d.isAncestorOf(self)), None
        )
        if dock and self.isVisible() and self.session.workspace.value != "quality":
            dock.hide()
        else:
            self.session.messages.panel_requested.emit("Layers")

    def _ask_for_files(self) -> None:
        subject = self.session.subject
        beside = str(subject.inputs.path.parent) if subject else ""
        chosen, _ = QFileDialog.getOpenFileNames(self.window(), "Add an image", beside, KINDS)
        if chosen:
            self._stack.add_files(map(Path, chosen))
            self.session.messages.panel_requested.emit("Layers")

    def _toggle_seed_map(self) -> None:
        if self._shows_seed_map:
            self._stack.restyle(SEED_MAP, visible=False)
        elif self._stack.sources[SEED_MAP].in_mni == self._stack.in_mni:
            self._stack.add(SEED_MAP)
        else:
            show_preset(self.session, "network")

    def _switch(self) -> None:
        if pair := self._stack.pair:
            self._stack.comparison.set("blend")
            self._stack.restyle(pair[1].id, opacity=float(pair[1].opacity < 1))
