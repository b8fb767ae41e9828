"""Keeps work on other threads from stalling the window.

`benchmarks/viewer.py` measures the window with each of these measures undone.
"""

import ctypes
import gc
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QObject, QTimer

SWITCH_SECONDS = 0.0005
COLLECT_MS = 50


def keep_responsive(application: QObject) -> None:
    """Changes the whole process: call it once."""
    # One repaint gives up Python's lock many times, and waits this long for it each time.
    sys.setswitchinterval(SWITCH_SECONDS)
    if os.name == "posix":
        sys.meta_path.insert(0, TorchPreloader())
    GarbageCollector(application).start()


class GarbageCollector(QObject):
    """Collects on the UI thread alone, because a widget that another thread deletes can crash."""

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._module_count = 0
        self._timer = QTimer(self, interval=COLLECT_MS)
        self._timer.timeout.connect(self.collect)

    def start(self) -> None:
        gc.disable()
        self._timer.start()

    def stop(self) -> None:
        self._timer.stop()
        gc.unfreeze()
        gc.enable()

    def collect(self) -> None:
        """What imports leave is set aside for good: searching torch alone takes 100 ms."""
        if len(sys.modules) != self._module_count:
            if self._module_count:
                gc.collect()  # or garbage would be set aside too, with any scan that it holds
            self._module_count = len(sys.modules)
            gc.freeze()
        due = zip(range(3), gc.get_count(), gc.get_threshold(), strict=True)
        if generations := [generation for generation, count, limit in due if count > limit]:
            gc.collect(max(generations))


class TorchPreloader:
    """Python holds its lock while it links an extension, and torch's takes a quarter second.

    A foreign call gives the lock up, so the large library is linked that way just before.
    """

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        if name == "torch._C" and path:
            for library in Path(path[0], "lib").glob("libtorch_cpu.*"):
                ctypes.CDLL(None).dlopen(os.fsencode(library), sys.getdlopenflags())
