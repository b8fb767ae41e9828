"""Keeps work on other threads from stalling the window through Python's global lock."""

import ctypes
import gc
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QObject, QTimer

SWITCH_SECONDS = 0.0005
COLLECT_MS = 50


class Responsiveness(QObject):
    """Changes the whole process: make one, before anything is painted."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        # One repaint gives up the lock hundreds of times, and waits this long for it each time.
        sys.setswitchinterval(SWITCH_SECONDS)
        # Qt would share each image among threads, and wait for them while the cores are busy.
        os.environ.setdefault("QT_NO_GUI_THREADPOOL", "1")
        if os.name == "posix":
            sys.meta_path.insert(0, _TorchPreloader())
        # Collecting on this thread alone also means that no other thread deletes a widget.
        gc.disable()
        self._module_count = 0
        timer = QTimer(self, interval=COLLECT_MS)
        timer.timeout.connect(self._collect)
        timer.start()

    def _collect(self) -> None:
        """What imports make is set aside for good: searching it takes over 100 ms each time."""
        if len(sys.modules) != self._module_count:
            self._module_count = len(sys.modules)
            gc.freeze()
        due = zip(range(3), gc.get_count(), gc.get_threshold(), strict=True)
        if generations := [generation for generation, count, limit in due if count > limit]:
            gc.collect(max(generations))


class _TorchPreloader:
    """Python holds the lock while it links an extension, and torch's takes a quarter second.

    A foreign call gives the lock up, so the large library is linked that way just before.
    """

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        if name == "torch._C" and path:
            for library in Path(path[0], "lib").glob("libtorch_cpu.*"):
                ctypes.CDLL(None).dlopen(os.fsencode(library), sys.getdlopenflags())
