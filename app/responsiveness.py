"""Keeps Python's global lock from stalling the window while other threads work."""

import os
import sys

SWITCH_SECONDS = 0.0005


def favour_the_window() -> None:
    # One repaint gives up the lock hundreds of times, and waits this long for it each time.
    sys.setswitchinterval(SWITCH_SECONDS)
    # Qt would share each image among threads, and wait for them while the cores are busy.
    os.environ.setdefault("QT_NO_GUI_THREADPOOL", "1")
