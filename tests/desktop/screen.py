"""The real program under Xvfb and openbox: keys and clicks go in, and the X server's pixels out.

with Desktop(folder, (1366, 768)) as desktop:
    desktop.start("--demo")
    desktop.click("Run all")
    desktop.settle()
    desktop.picture().save("demo.png")
"""

import json
import os
import select
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from PIL import Image, ImageGrab

ROOT = Path(__file__).parents[2]
PROGRAMS = ("Xvfb", "openbox", "xdotool")
PATIENCE_S = 300  # only ever waited out by a failure
REPAINT_PATIENCE_S = 20
IDLE = "window.is_complete and session.jobs.idle"


def wait_for(condition, what, patience=PATIENCE_S):
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return value


class Desktop(ExitStack):
    def __init__(self, folder, size=(1366, 768), source=ROOT):
        """Settings and caches go in `folder`; `source` is the checkout whose program runs."""
        super().__init__()
        self.folder, self.source, self.program = Path(folder), source, None
        self.folder.mkdir(parents=True, exist_ok=True)
        self.environment = {k: v for k, v in os.environ.items() if k != "WAYLAND_DISPLAY"}
        screen = ("-screen", "0", "{}x{}x24".format(*size), "-nolisten", "tcp", "-noreset")
        server = self._spawn("Xvfb", "-displayfd", "1", *screen, stderr=subprocess.DEVNULL)
        self.display = f":{int(server.stdout.readline())}"
        self.environment |= {
            "DISPLAY": self.display,
            "QT_QPA_PLATFORM": "xcb",
            "PYTHONPATH": str(source),
            **dict.fromkeys(("BOLDSCOPE_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"), str(folder)),
        }
        self._spawn("openbox", "--startup", "echo", stderr=subprocess.DEVNULL).stdout.readline()

    def start(self, *arguments):
        """Start the program with these arguments, in place of any that runs."""
        if self.program is not None:
            _stop(self.program)
        script = Path(__file__).with_name("inside.py")
        self.program = self._spawn(sys.executable, script, *arguments, stdin=subprocess.PIPE)
        self.wait("window.isActiveWindow()")
        self.settle()

    def ask(self, expression):
        """Evaluate in the program, where `window` and `session` are defined."""
        print(expression, file=self.program.stdin, flush=True)
        assert select.select([self.program.stdout], [], [], PATIENCE_S)[0], "the program hangs"
        reply = json.loads(self.program.stdout.readline() or '{"error": "the program ended"}')
        assert "error" not in reply, f"{expression}: {reply['error']}"
        return reply["value"]

    def wait(self, expression):
        return wait_for(lambda: self.ask(expression), expression)

    def settle(self):
        """Until no work is left, and the screen has stopped changing."""

        def is_still():
            self.wait(IDLE)
            before = self.picture()
            time.sleep(0.25)
            return self.ask(IDLE) and before == self.picture()

        wait_for(is_still, "a still screen")
        faults = self.ask("[''.join(traceback.format_exception(each)) for each in faults]")
        assert not faults, faults[0]

    def xdotool(self, *arguments):
        subprocess.run(["xdotool", *map(str, arguments)], env=self.environment, check=True)

    def press(self, *keys):
        """As xdotool spells them: ctrl+o, Return, n."""
        self.xdotool("key", *keys)

    def type(self, text):
        self.xdotool("type", "--delay", 2, "--", text)

    def click(self, *texts):
        """Each button, menu item, row or named widget in turn, by the start of its text."""
        for text in texts:
            self.xdotool("mousemove", *self.wait(f"locate({text!r})"), "click", 1)

    def choose_file(self, path):
        """In the file dialog that is opening."""
        self.wait("bool(QApplication.activeModalWidget()) and not window.isActiveWindow()")
        self.wait("QApplication.activeWindow() is QApplication.activeModalWidget()")

        def is_typed():
            """On a busy machine, keys get lost while the list of completions opens."""
            self.press("ctrl+a")
            self.type(str(path))
            time.sleep(0.5)
            return self.ask("typed_path()") == str(path)

        wait_for(is_typed, "the typed path")
        self.press("Return")
        self.wait("not isinstance(QApplication.activeModalWidget(), QFileDialog)")

    def picture(self, box=None):
        return ImageGrab.grab(box, xdisplay=self.display)

    def stale_pixels(self):
        """How many of the window's pixels on the screen differ from those of a fresh painting."""
        shown = np.asarray(self.picture(self.ask("box(window)")), int)
        path = self.folder / "painted.bmp"
        assert self.ask(f"window.grab().save({str(path)!r})")
        with Image.open(path) as painted:
            return int((np.abs(shown - painted.convert("RGB")).max(axis=2) > 48).sum())

    def _spawn(self, *command, **streams):
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=self.source,
            env=self.environment,
            stdout=subprocess.PIPE,
            text=True,
            **streams,
        )
        self.enter_context(process)
        self.callback(_stop, process)
        return process


def _stop(process):
    process.terminate()
    process.wait()
