"""The one table of commands, from which come the menus, the keys and the shortcut sheet."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from app.chrome.controls import literal
from app.commands import Command, CommandSource, Tool
from app.dialogs import export, files, numbers
from app.dialogs.atlas import AtlasDialog
from app.dialogs.choices import RegionsDialog
from app.state.display import AtlasShown
from app.state.observable import Observable
from app.state.preferences import PLOT_TITLES
from app.window import Window
from app.workspaces.arrangement import WORKSPACES
from app.workspaces.docks import TITLES
from ml_core.models.registry import model_title
from ml_core.regions import AAL

Row = Callable[..., Command]


def command_table(window: Window) -> list[Command]:
    parts = (window.reports, window.slices, window.navigation, *window.centre.lowers.values())
    sources = (e for e in (*parts, *window.panels.values()) if isinstance(e, CommandSource))
    return [
        *_file(window),
        *_workspaces(window),
        *_view(window),
        *_signals(window),
        *_go(window),
        *_models(window),
        *(command for source in sources for command in source.commands()),
        *_frame(window),
        *_last(window),
    ]


def _file(window: Window) -> Iterator[Command]:
    session, opener, preferences = window.session, window.opener, window.session.preferences
    opening = partial(Command, "File", group="open")
    yield opening("&Open a scan…", partial(files.open_files, window, opener), ("Ctrl+O",))
    yield opening("Open a &folder…", partial(files.open_folder, window, opener), ("Ctrl+D",))
    yield opening("Search the &PACS…", window.search_pacs)
    for path in () if preferences.hide_identity.value else preferences.recent.value:
        yield opening(literal(path), partial(opener.open_paths, [path]), submenu="Open &recent")
    if preferences.recent.value:
        yield opening(
            "&Clear this list", partial(preferences.recent.set, ()), submenu="Open &recent"
        )
    yield opening("Open the &demo", opener.open_demo)
    if window.worklist is not None:
        tool = Tool("Worklist", "worklist", place="main")
        yield Command("File", "&Worklist", window.show_worklist, ("Ctrl+Shift+W",), tool=tool)
    subject = partial(Command, "File", group="subject")
    yield subject("Person’s deta&ils…", window.ask_details, ("Ctrl+I",), lambda: session.can_revise)
    yield _tick(subject, "Hide &who this is", preferences.hide_identity, "H")
    yield subject("&Close", window.close_input, ("Ctrl+W",), lambda: bool(session.subject))
    for submenu, save in (
        ("&Export a picture (PNG)", export.export_picture),
        ("Export &numbers (TSV)", export.export_numbers),
    ):
        for view in export.exportable_views(window):
            yield Command("File", f"{view.title}…", partial(save, view), submenu=submenu)


def _workspaces(window: Window) -> Iterator[Command]:
    chosen = window.session.workspace
    for number, workspace in enumerate(WORKSPACES.values(), 2):
        yield Command(
            "View",
            f"{workspace.title}: {workspace.purpose}",
            partial(chosen.set, workspace.name),
            (f"F{number}",),
            enabled=lambda: window.arrangement.shown is not None,
            checked=partial(lambda each: window.arrangement.shown is each, workspace),
            group="workspace",
            tool=Tool(workspace.title, changed=window.arrangement.changed, place="workspace"),
        )


def _frame(window: Window) -> Iterator[Command]:
    frame = partial(Command, "View", group="frame")
    for number, title in enumerate(TITLES, 1):
        yield frame(
            "Dementia se&verity" if title == "Severity" else f"&{title}",
            partial(window.docks.focus, title),
            (f"Ctrl+{number}",),
            partial(window.arrangement.can_show, title),
            submenu="&Panels",
        )
    yield frame("Sl&ices", window.focus_slices, ("Ctrl+0",), submenu="&Panels")
    yield frame("Reset the la&yout", window.arrangement.reset)
    theme = window.session.preferences.theme
    yield _tick(frame, "Light &theme", theme, "Ctrl+T", ("dark", "light"))


def _view(window: Window) -> Iterator[Command]:
    display, preferences = window.session.display, window.session.preferences
    slices, navigation = window.slices, window.navigation
    look = partial(Command, "View", group="look")
    in_force, chosen = window.session.radiological, preferences.radiological
    yield look(
        "&Radiological convention",
        lambda: chosen.set(not in_force.value),
        ("Ctrl+L",),
        checked=lambda: in_force.value,
    )
    yield look(
        "Radiological for DICOM on&ly",
        lambda: chosen.set(in_force.value if chosen.value is None else None),
        checked=lambda: chosen.value is None,
    )
    yield _tick(look, "Cross&hair", display.crosshair, "X")
    yield _tick(look, "S&mooth the voxels", display.smooth)
    yield _tick(look, "Slices as ac&quired", display.as_acquired)
    atlas = partial(Command, "View", group="look", submenu="Region &outlines")
    shown: dict[AtlasShown, str] = {
        "none": "&No outlines",
        "region": "The &plotted region",
        "dmn": "The &DMN’s regions",
        "all": "&Every region",
    }
    for value, title in shown.items():
        yield atlas(
            title,
            partial(display.outlines.set, value),
            checked=partial(_is, display.outlines, value),
        )
    yield atlas("Next &outlines", partial(_cycle, display.outlines, list(shown)), ("A",))
    image = partial(Command, "View", enabled=lambda: slices.scene is not None, group="image")
    mosaic = window.session.layers.mosaic

    def show_planes() -> None:
        mosaic.set(False)
        display.enlarged.set(None)

    yield image(
        "Three pla&nes",
        show_planes,
        checked=lambda: not mosaic.value,
        tool=Tool("Planes", "planes", mosaic.changed),
    )
    for title, state, key in (("Mosaic", mosaic, "O"), ("Ruler", display.ruler, "L")):
        tool = Tool(title, title.lower(), state.changed)
        yield _tick(partial(image, tool=tool), title, state, key)
    yield image(
        "Enlar&ge the plane",
        navigation.toggle_enlarged,
        ("E",),
        checked=lambda: display.enlarged.value is not None,
    )
    contrast = partial(image, submenu="&Contrast")
    yield image("Zoom &in", partial(navigation.zoom, 1), ("+", "="))
    yield image("Zoom o&ut", partial(navigation.zoom, -1), ("-",))
    for title, key, brighter, harder in (
        ("&Brighter", "Ctrl+Up", 0.05, 0),
        ("Dar&ker", "Ctrl+Down", -0.05, 0),
        ("Mor&e contrast", "Ctrl+Right", 0, 0.1),
        ("Le&ss contrast", "Ctrl+Left", 0, -0.1),
    ):
        yield contrast(title, partial(navigation.adjust_contrast, brighter, harder), (key,))
    yield image("Reset &zoom and contrast", navigation.reset, ("Z",))


def _signals(window: Window) -> Iterator[Command]:
    display, preferences = window.session.display, window.session.preferences
    plots = partial(Command, "Signals", group="plots")
    for name, title in PLOT_TITLES.items():
        is_open = partial(lambda name: name in window.session.open_plots.value, name)
        yield plots(title, partial(window.session.open_plots.toggle, name), checked=is_open)
    yield plots("Scroll the plots up", partial(window.scroll_plots, -1), ("Shift+PgUp",))
    yield plots("Scroll the plots down", partial(window.scroll_plots, 1), ("Shift+PgDown",))
    series = partial(Command, "Signals", group="series")
    yield _tick(series, "&Stacked curves", display.stacked, "S")
    yield _tick(series, "&Cleaned signals", display.cleaned, "C")
    yield series("Choose the DMN &regions…", lambda: RegionsDialog(window, preferences).open())
    yield series("Use another a&tlas…", lambda: AtlasDialog(window, window.session).open())
    yield series(
        "Go &back to AAL",
        partial(display.atlas.set, AAL),
        enabled=lambda: display.atlas.value is not AAL,
    )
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
    zoom = partial(time, submenu="&Zoom in time")
    yield zoom("Zoom &in on time", partial(cursor.zoom_time, 2), ("]",))
    yield zoom("Zoom &out in time", partial(cursor.zoom_time, 0.5), ("[",))
    yield zoom("Show the &whole run", cursor.show_whole_run, ("\\",))
    place = partial(Command, "Go", enabled=lambda: window.slices.scene is not None, group="place")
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
    results = session.results
    tool = Tool(
        "Run all",
        "run",
        results.changed,
        "main",
        lambda: not (results.by_model or session.busy),
        lambda: session.workspace.value != "quality",
    )

    def run_models(names: Sequence[str] | None = None) -> None:
        if session.workspace.value == "quality":  # where answers show only on request
            session.messages.panel_requested.emit("Diagnoses")
        session.run_models(names)

    yield run("Run &all", run_models, ("Ctrl+R",), tool=tool)
    for name in session.model_names:
        title = literal(model_title(name))
        yield run(title, partial(run_models, [name]), submenu="Run &one")
    yield Command(
        "Models", "&Leave a tool, or dismiss a message", window.escape, ("Esc",), group="run"
    )
    own = partial(Command, "Models", group="own models")
    yield own("Supply &DenseNet’s weights…", partial(files.supply_densenet, window, session))
    yield own("Add a &trained model…", partial(files.add_model, window, session))


def _last(window: Window) -> Iterator[Command]:
    yield Command("File", "Set &up the PACS…", window.set_up_pacs, group="quit")
    yield Command("File", "Clear the cac&he…", window.ask_to_clear_cache, group="quit")
    yield Command("File", "&Quit", window.close, ("Ctrl+Q",), group="quit")
    tool = Tool("Help", "help", place="help")
    yield Command("Help", "&Manual", window.show_manual, ("Shift+F1",), tool=tool)
    yield Command("Help", "&Keys and mouse", window.show_keys, ("F1", "?"))
    yield Command("Help", "&About boldscope", window.show_about)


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
