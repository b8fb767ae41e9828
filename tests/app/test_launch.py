"""The program as a whole process."""

import os
import subprocess
import sys
from pathlib import Path

from PySide6.QtGui import QImage

HEAVY = {"torch", "sklearn", "nilearn", "pandas", "ants", "matplotlib", "dask", "distributed"}
HEAVY |= {"scipy.signal", "scipy.stats"}

# Reading stops after the first volume, as it would seem to for a large file.
MODULES_AT_FIRST_SLICES = """
import os, sys, threading
from app import launch
from app.cli.dispatch import main
from app.state import tasks

def report():
    print(*sys.modules, flush=True)
    os._exit(0)

def show(window, show=launch.show):
    window.complete_soon = lambda: None
    window.slices.painted.connect(report)
    show(window)

def read(inputs, progress, preview, read=tasks.read):
    return read(inputs, progress, lambda scan: (preview(scan), threading.Event().wait()))

launch.show, tasks.read = show, read
main(sys.argv[1:])
"""
MODULES_AT_THE_END = """
import sys
from app.cli.dispatch import main
assert main(sys.argv[1:]) == 0
print(*sys.modules)
"""


CLASSES_LEFT_TO_A_THREAD = """
import os
from PySide6 import QtCore, QtGui, QtWidgets
from app import window
from app.cli.dispatch import main

def count(progress):
    print(sum(len({*dir(each)} - {*vars(each)}) for each in (QtCore, QtGui, QtWidgets)), flush=True)

count(None)
window._import_parts = lambda progress: (count(progress), os._exit(0))
main([])
"""


def python(*arguments):
    """With no display at all."""
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM") if sys.platform == "linux" else ()
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=Path(__file__).parents[2],
        env={name: value for name, value in os.environ.items() if name not in hidden},
        capture_output=True,
        text=True,
        timeout=600,
    )


def test_the_first_slices_need_no_plotting_or_science(files):
    modules = set(python("-c", MODULES_AT_FIRST_SLICES, files.mni).stdout.split())
    assert "app.views.slices.orthogonal" in modules
    assert not modules & (HEAVY | {"pyqtgraph", "scipy.ndimage", "PySide6.QtOpenGL"})


def test_no_class_of_qt_is_left_for_the_importing_thread_to_make():
    at_start, at_import = map(int, python("-c", CLASSES_LEFT_TO_A_THREAD).stdout.split())
    assert at_start > 0 == at_import


def test_the_whole_window_needs_no_heavy_library(files, tmp_path, home):
    picture = tmp_path / "out.png"
    ended = python(
        "-c", MODULES_AT_THE_END, files.mni, "--screenshot", picture, "--size", "1366x768"
    )
    modules = set(ended.stdout.split())
    assert {"app.panels.results.diagnoses", "app.views.plots.scalogram"} <= modules, ended.stderr
    assert not modules & HEAVY
    assert QImage(str(picture)).size().toTuple() == (1366, 768)
    assert not list(home.rglob("settings.json"))


def test_without_a_display_the_demo_prints_its_results_and_saves_a_picture(home):
    ended = python("main.py", "--demo", "--model", "connectome")
    assert ended.returncode == 0, ended.stderr
    assert "Synthetic" in ended.stdout
    assert "connectome  " in ended.stdout
    (picture,) = home.rglob("*.png")
    assert str(picture) in ended.stdout


def test_a_screenshot_replaces_only_an_earlier_one(boldscope, qapp, tmp_path):
    picture = tmp_path / "out.png"
    for size in ("1366x768", "1400x800"):
        assert boldscope("--screenshot", picture, "--size", size).status == 0
    assert QImage(str(picture)).width() == 1400
    QImage(2, 2, QImage.Format.Format_RGB32).save(str(picture))
    assert "already exists" in boldscope("--screenshot", picture).err
    assert QImage(str(picture)).width() == 2


def test_a_picture_of_an_unreadable_file_is_refused_in_one_sentence(files, tmp_path):
    ended = python("main.py", files.broken, "--screenshot", tmp_path / "out.png")
    assert ended.returncode == 2
    (sentence,) = ended.stderr.splitlines()
    assert "broken.nii" in sentence
    assert not list(tmp_path.iterdir())
