"""The one table of commands, from which come the menus, the keys and the shortcut sheet."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from app.commands import Command, CommandSource
from app.dialogs import export, files, numbers
from app.dialogs.choices import RegionsDialog
from app.dialogs.help import AboutDialog, ShortcutSheet
from app.state.display import AtlasShown
from app.state.observable import Observable
from app.state.preferences import PLOT_TITLES
from ml_core.models.registry import model_title

if TYPE_CHECKING:
    from app.window import Window

Row = Callable[..., Command]


def command_table(window: Window) -> list[Command]:
    panels = (each for each in window.panels.values() if isinstance(each, CommandSource))
    return [
        *_file(window),
        *_view(window),
        *_signals(window),
        *_go(window),
        *_models(window),
        *(command for panel in panels for command in panel.commands()),
        *_last(window),
    ]


def _file(window: Window) -> Iterator[Command]:
    session, opener = window.session, window.opener
    opening = partial(Command, "File", group="open")
    yield opening("&Open…", partial(files.open_files, window, opener), ("Ctrl+O",))
    yield opening("Open a &folder…", partial(files.open_folder, window, opener), ("Ctrl+D",))
    for path in session.preferences.recent.value:
        yield opening(_literal(path), partial(opener.open_paths, [path]), submenu="Open &recent")
    if session.preferences.recent.value:
        forget = partial(session.preferences.recent.set, ())
        yield opening("&Clear this list", forget, submenu="Open &recent")
    yield opening("Open the &demo", session.open_demo)
    subject = partial(Command, "File", group="subject")
    yield subject("Subject deta&ils…", window.ask_details, ("Ctrl+I",), lambda: session.can_revise)
    yield subject(
        "&Close the subject", session.close_subject, ("Ctrl+W",), lambda: bool(session.subject)
    )
    for submenu, save in (
        ("&Export a picture (PNG)", export.export_picture),
        ("Export &numbers (TSV)", export.export_numbers),
    ):
        for view in export.exportable_views(window):
            yield Command("File", f"{view.title}…", partial(save, view), submenu=submenu)


def _view(window: Window) -> Iterator[Command]:
    display, preferences = window.session.display, window.session.preferences
    slices, navigation = window.slices, window.navigation
    look = partial(Command, "View", group="look")
    yield _tick(look, "&Radiological convention", preferences.radiological, "Ctrl+L")
    yield _tick(look, "Cross&hair", display.crosshair, "X")
    yield _tick(look, "S&mooth the voxels", display.smooth)
    atlas = partial(Command, "View", group="atlas")
    shown: dict[AtlasShown, str] = {
        "none": "&No outlines",
        "dmn": "&DMN outlines",
        "all": "All &AAL outlines",
    }
    for value, title in shown.items():
        yield atlas(
            title, partial(display.atlas.set, value), checked=partial(_is, display.atlas, value)
        )
    yield atlas("Next &outlines", partial(_cycle, display.atlas, list(shown)), ("A",))
    image = partial(Command, "View", enabled=lambda: slices.image is not None, group="image")
    yield image("Zoom &in", partial(navigation.zoom, 1), ("+", "="))
    yield image("Zoom o&ut", partial(navigation.zoom, -1), ("-",))
    for title, key, brighter, harder in (
        ("&Brighter", "Ctrl+Up", 0.05, 0),
        ("Dar&ker", "Ctrl+Down", -0.05, 0),
        ("Mor&e contrast", "Ctrl+Right", 0, 0.1),
        ("Le&ss contrast", "Ctrl+Left", 0, -0.1),
    ):
        yield image(title, partial(navigation.adjust_contrast, brighter, harder), (key,))
    yield image("Set the &contrast…", partial(numbers.ask_contrast, slices))
    yield image("Reset &zoom and contrast", navigation.reset, ("Z",))
    frame = partial(Command, "View", group="frame")
    for number, title in enumerate(window.docks.by_title, 1):
        show = partial(window.docks.focus, title)
        yield frame(
            f"&{title}" if title != "Severity" else "Se&verity",
            show,
            (f"Ctrl+{number}",),
            submenu="&Panels",
        )
    yield frame("S&lices", window.focus_slices, ("Ctrl+0",), submenu="&Panels")
    yield frame("Reset the la&yout", window.reset_layout)
    yield _tick(frame, "Light &theme", preferences.theme, "Ctrl+T", ("dark", "light"))


def _signals(window: Window) -> Iterator[Command]:
    display, preferences = window.session.display, window.session.preferences
    plots = partial(Command, "Signals", group="plots")
    for name, title in PLOT_TITLES.items():
        is_open = partial(lambda name: name in preferences.plots.value, name)
        yield plots(title, partial(preferences.toggle_plot, name), checked=is_open)
    yield plots("Scroll the plots up", partial(window.scroll_plots, -1), ("Shift+PgUp",))
    yield plots("Scroll the plots down", partial(window.scroll_plots, 1), ("Shift+PgDown",))
    series = partial(Command, "Signals", group="series")
    yield _tick(series, "&Stacked curves", display.stacked, "S")
    yield _tick(series, "&Cleaned signals", display.cleaned, "C")
    yield series("Choose the DMN &regions…", lambda: RegionsDialog(window, preferences).open())
    spectra = partial(Command, "Signals", group="spectra")
    yield _tick(spectra, "&Morlet CWT in place of the PFT", display.transform, "W", ("pft", "cwt"))
    yield _tick(spectra, "&Grid of all scalograms", display.all_scalograms, "G")
    yield spectra("&Denoise more", partial(display.denoise_by, 0.05), ("D",))
    yield spectra("Denoise &less", partial(display.denoise_by, -0.05), ("Shift+D",))


def _go(window: Window) -> Iterator[Command]:
    session, cursor, navigation = window.session, window.session.cursor, window.navigation
    time = partial(Command, "Go", enabled=lambda: cursor.volume_count.value > 1, group="time")
    yield _tick(time, "&Play", cursor.playing, "Space")
    yield time("&Next volume", partial(cursor.step, 1), (".",))
    yield time("Pre&vious volume", partial(cursor.step, -1), (",",))
    yield time("&First volume", partial(cursor.go_to_volume, 0), ("Home",))
    yield time("&Last volume", lambda: cursor.step(cursor.volume_count.value), ("End",))
    place = partial(Command, "Go", enabled=lambda: window.slices.image is not None, group="place")
    for key, voxels in {"Left": (-1, 0), "Right": (1, 0), "Up": (0, 1), "Down": (0, -1)}.items():
        yield place(f"A voxel {key.lower()}", partial(navigation.step_in_plane, *voxels), (key,))
    yield place("Next &slice", partial(navigation.step_slice, 1), ("PgUp",))
    yield place("Previous sl&ice", partial(navigation.step_slice, -1), ("PgDown",))
    yield place("Next pl&ane", navigation.next_plane, ("V",))
    yield place(
        "&Coordinates…", partial(numbers.ask_position, window.slices, navigation), ("Ctrl+G",)
    )
    region = partial(Command, "Go", group="region")
    yield region("Next DMN &region", partial(session.step_region, 1), ("R",))
    yield region("Previous DMN r&egion", partial(session.step_region, -1), ("Shift+R",))
    for title, key, step in (("Ne&xt file", "Ctrl+PgDown", 1), ("Previ&ous file", "Ctrl+PgUp", -1)):
        run, possible = partial(window.opener.step, step), partial(window.opener.can_step, step)
        yield Command("Go", title, run, (key,), possible, group="files")


def _models(window: Window) -> Iterator[Command]:
    session = window.session
    run = partial(Command, "Models", enabled=lambda: session.subject is not None, group="run")
    yield run("Run &all", session.run_models, ("Ctrl+R",))
    for name in session.model_names:
        title = _literal(model_title(name))
        yield run(title, partial(session.run_models, [name]), submenu="Run &one")
    yield Command("Models", "&Cancel, or dismiss a message", window.escape, ("Esc",), group="run")
    own = partial(Command, "Models", group="own models")
    yield own("Supply &DenseNet’s weights…", partial(files.supply_densenet, window, session))
    yield own("Add a &trained model…", partial(files.add_model, window, session))


def _last(window: Window) -> Iterator[Command]:
    yield Command("File", "&Quit", window.close, ("Ctrl+Q",), group="quit")
    yield Command(
        "Help",
        "&Keys and mouse",
        lambda: ShortcutSheet(window, command_table(window)).open(),
        ("F1", "?"),
    )
    yield Command("Help", "&About boldscope", lambda: AboutDialog(window).open())


def _tick(
    row: Row,
    title: str,
    state: Observable[Any],
    key: str = "",
    ends: tuple[Any, Any] = (False, True),
) -> Command:
    keys = (key,) if key else ()
    return row(
        title, partial(_cycle, state, list(ends)), keys, checked=partial(_is, state, ends[1])
    )


def _cycle(state: Observable[Any], values: list[Any]) -> None:
    state.set(values[(values.index(state.value) + 1) % len(values)])


def _is(state: Observable[Any], value: object) -> bool:
    return bool(state.value == value)


def _literal(text: str) -> str:
    return text.replace("&", "&&").replace("\t", " ")
