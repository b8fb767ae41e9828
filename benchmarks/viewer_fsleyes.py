"""Run by `fsleyes --runscript`, to measure there what `viewer_probe` measures in boldscope.

A time ends when all three slices have been drawn from finished textures, and for a crosshair
move when the voxel's curve has been drawn as well. A seed map counts once it is computed.
"""

import json
import os
import time
import traceback
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import wx
from fsleyes.gl.slicecanvas import SliceCanvas
from fsleyes.views.orthopanel import OrthoPanel
from OpenGL import GL

MOST_MOVES = 40
MOST_SECONDS = 30  # for each kind of move
# FSLeyes puts these among a script's globals.
frame, overlayList, displayCtx = (globals()[n] for n in ("frame", "overlayList", "displayCtx"))
drawn: dict[object, float] = {}  # when each canvas was last drawn in full


def watch_slices() -> None:
    draw = SliceCanvas._draw

    def timed_draw(canvas: Any, *arguments: object) -> None:
        objects = [canvas.getGLObject(overlay) for overlay in overlayList]
        ready = all(each is not None and each.ready() for each in objects)
        draw(canvas, *arguments)
        if ready:
            GL.glFinish()
            drawn[canvas] = time.time()

    SliceCanvas._draw = timed_draw


def note_map(*_: object) -> None:
    drawn["map"] = time.time()


def redrawn(act: Callable[[], object], canvases: list[Any]) -> Generator[None, None, float]:
    """Yields until every canvas has been drawn after `act`; returns the milliseconds."""
    drawn.clear()
    start = time.time()
    act()
    while not all(canvas in drawn for canvas in canvases):
        yield
    return (max(drawn[canvas] for canvas in canvases) - start) * 1000


def repeated(
    act: Callable[[int], object], canvases: list[Any]
) -> Generator[None, None, list[float]]:
    times: list[float] = []
    while len(times) < MOST_MOVES and sum(times) < 1000 * MOST_SECONDS:
        yield from pause(0.2)
        times.append((yield from redrawn(lambda: act(len(times)), canvases)))
    return times


def pause(seconds: float) -> Iterator[None]:
    end = time.time() + seconds
    while time.time() < end:
        yield


def measure(report: dict[str, object], mode: str) -> Iterator[None]:
    watch_slices()
    ortho = frame.addViewPanel(OrthoPanel)
    slices = ortho.getGLCanvases()
    yield from redrawn(lambda: None, slices)
    report["first_slices_at"] = max(drawn.values())
    if mode == "start":
        return

    from fsleyes.plugins.tools.correlate import PearsonCorrelateAction
    from fsleyes.views.timeseriespanel import TimeSeriesPanel

    frame.SetSize(0, 0, 1920, 1080)
    plot = frame.addViewPanel(TimeSeriesPanel).canvas.canvas
    plot.mpl_connect("draw_event", lambda event: drawn.update({plot: time.time()}))
    yield from pause(3)
    options = displayCtx.getOpts(overlayList[0])
    places = np.random.default_rng(0).uniform((-50, -80, -10), (50, 40, 50), (MOST_MOVES, 3))

    def move(number: int) -> None:
        displayCtx.worldLocation = places[number].tolist()

    report["step_ms"] = yield from repeated(lambda n: setattr(options, "volume", n + 1), slices)
    report["crosshair_ms"] = yield from repeated(move, [*slices, plot])
    if "seed" in mode:
        correlate = PearsonCorrelateAction(overlayList, ortho.displayCtx, ortho)
        correlate()
        while len(overlayList) < 2:
            yield
        overlayList[1].register("probe", note_map, "data")
        report["seed_ms"] = yield from repeated(lambda n: correlate(), ["map"])


def drive(steps: Iterator[None], report: dict[str, object]) -> None:
    try:
        next(steps)
        wx.CallLater(1, drive, steps, report)
    except StopIteration:
        Path(os.environ["PROBE_REPORT"]).write_text(json.dumps(report))
        os._exit(0)
    except Exception:
        traceback.print_exc()
        os._exit(1)


measured: dict[str, object] = {}
drive(measure(measured, os.environ["PROBE_MODE"]), measured)
