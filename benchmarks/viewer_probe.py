"""Runs the real program on the file named, and measures its window from within.

A time ends when the X server has the repainted pixels.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QApplication

from app import launch
from app.cli.dispatch import main
from app.responsiveness import GarbageCollector, TorchPreloader
from app.state.preferences import PLOT_TITLES
from app.window import Window

MOVES = 200
SEEDS = 30
BRAIN_MM = (-50, -80, -10), (50, 40, 50)


class Probe:
    def __init__(self, window: Window) -> None:
        self.window, self.session = window, window.session
        self.report: dict[str, Any] = {}
        self.session.messages.crashed.connect(self._fail)
        self.session.messages.problem.connect(self._fail)
        window.slices.painted.connect(self.measure, Qt.ConnectionType.QueuedConnection)

    def measure(self) -> None:
        if self.report:
            return
        QApplication.sync()
        self.report["first_slices_at"] = time.time()
        mode = os.environ["PROBE_MODE"]
        if mode == "load":
            self.report["stalls_ms"] = self._stalls(lambda: None)
        elif mode != "start":
            self._settle()
        if mode in ("preprocess", "classify"):
            work = self.session.preprocess if mode == "preprocess" else self.session.run_models
            self.report["stalls_ms"] = self._stalls(work)
        if mode == "busy":
            self.report["stalls_ms"] = self._stalls(self._step_while_models_run)
        if "interact" in mode:
            self._interact()
        if mode == "layers":
            self._stack_layers()
        if "seed" in mode:
            self._seed()
        Path(os.environ["PROBE_REPORT"]).write_text(json.dumps(self.report))
        os._exit(0)

    def _step_while_models_run(self) -> None:
        cursor, steps = self.session.cursor, self.report.setdefault("step_ms", [])
        self.session.run_models()
        while self.session.busy:
            volume = (cursor.volume.value + 1) % cursor.volume_count.value
            steps.append(_milliseconds(partial(cursor.go_to_volume, volume)))
            _wait(20)

    def _interact(self) -> None:
        self.session.open_plots.show_only(PLOT_TITLES)
        self.session.display.outlines.set("all")
        self.session.layers.choose(["scan"])
        self._step_and_drag()

    def _step_and_drag(self) -> None:
        from PySide6.QtTest import QTest

        self.window.focus_slices()
        self._settle()
        cursor = self.session.cursor
        steps = []
        for move in range(MOVES):
            before = cursor.volume.value
            key = Qt.Key.Key_Comma if move // 100 % 2 else Qt.Key.Key_Period
            steps.append(_milliseconds(partial(QTest.keyClick, self.window.slices, key)))
            assert cursor.volume.value != before
        self.report["step_ms"] = steps
        self.report["crosshair_ms"] = [_milliseconds(click) for click in self._clicks(MOVES)]

    def _stack_layers(self) -> None:
        """An oblique 1 mm T1 and a thresholded map over the run, in the Quality workspace."""
        from benchmarks.data import SHARED  # its imports would count against the start

        t1 = next((SHARED / "scans" / "studyforrest_philips_raw").glob("*_T1w.nii.gz"))
        self.session.workspace.set("quality")
        self.session.layers.add_files([t1])
        self.session.layers.add("seed_map")
        self._settle()
        assert len(self.session.layers.shown) == 3
        self._step_and_drag()

    def _seed(self) -> None:
        stack, times = self.session.layers, []
        stack.reset()
        self._settle()

        def has_arrived(seed: object) -> bool:
            return stack.shown[-1].seed == seed

        for x, y, z in np.random.default_rng(0).uniform(*BRAIN_MM, (SEEDS, 3)).tolist():
            move = partial(stack.move_seed, (x, y, z))
            times.append(_milliseconds(move, until=partial(has_arrived, (x, y, z))))
        self.report["seed_ms"] = times

    def _clicks(self, count: int) -> list[Callable[[], None]]:
        """At scattered places in the brain, in each plane in turn, so that little is cached."""
        from PySide6.QtTest import QTest

        slices = self.window.slices
        places = np.random.default_rng(count).uniform(*BRAIN_MM, (count, 3))
        press = partial(QTest.mouseClick, slices, Qt.MouseButton.LeftButton)
        points = (slices.panes[n % 3].point_of(mm).toPoint() for n, mm in enumerate(places))
        return [partial(press, pos=point) for point in points]

    def _stalls(self, work: Callable[[], None]) -> list[float]:
        """The gaps between the beats of a 1 ms timer, until the window is idle again."""
        beats = [time.perf_counter()]
        heart = QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer)
        heart.timeout.connect(lambda: beats.append(time.perf_counter()))
        heart.start()
        work()
        self._settle()
        return list(np.diff(beats) * 1000)

    def _settle(self) -> None:
        quiet_turns = 0
        while quiet_turns < 3:
            _wait(100)
            is_quiet = self.window.is_complete and self.session.jobs.idle
            quiet_turns = quiet_turns + 1 if is_quiet else 0

    def _fail(self, cause: object) -> None:
        import traceback

        traceback.print_exception(cause) if isinstance(cause, Exception) else print(
            cause, file=sys.stderr
        )
        os._exit(1)


def _undo(measure: str) -> None:
    """Take back one of the changes that app/responsiveness.py makes."""
    application = QApplication.instance()
    assert application is not None
    match measure:
        case "short switch interval":
            sys.setswitchinterval(0.005)
        case "early linking of torch":
            sys.meta_path[:] = [f for f in sys.meta_path if not isinstance(f, TorchPreloader)]
        case "garbage collector":
            for collector in application.findChildren(GarbageCollector):
                collector.stop()


def _wait(milliseconds: int) -> None:
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def _milliseconds(act: Callable[[], None], until: Callable[[], bool] = lambda: True) -> float:
    start = time.perf_counter()
    act()
    while not until():
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    QApplication.sync()
    return (time.perf_counter() - start) * 1000


if __name__ == "__main__":
    show = launch.show
    probes: list[Probe] = []

    def show_with_probe(window: Window) -> None:
        _undo(os.environ["PROBE_WITHOUT"])
        probes.append(Probe(window))
        show(window)

    launch.show = show_with_probe
    main([sys.argv[1], "--size", "1920x1080"])
