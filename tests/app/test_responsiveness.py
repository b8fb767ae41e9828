"""What the program changes about Python and Qt. benchmarks/viewer.py measures the gains."""

import gc
import subprocess
import sys
import threading
import types
import weakref
from pathlib import Path

import pytest

AS_THE_PROGRAM_RUNS = """
import gc, sys, threading
from app.launch import start_application
from app.responsiveness import TorchPreloader

application = start_application()
print(sys.getswitchinterval() < 0.001, gc.isenabled())

class Witness:
    def find_spec(self, name, path, target=None):
        if name == "torch._C":
            print("libtorch_cpu" in open("/proc/self/maps").read())

place = [isinstance(each, TorchPreloader) for each in sys.meta_path].index(True)
sys.meta_path.insert(place + 1, Witness())
worker = threading.Thread(target=lambda: print(__import__("torch").eye(3).sum().item()))
worker.start()
worker.join()
"""


class Knot:
    """Garbage that only the collector can free."""

    def __init__(self):
        self.itself = self


def test_garbage_of_a_worker_is_freed_on_the_ui_thread(collector, qtbot):
    freed_on = []

    def work():
        weakref.finalize(Knot(), lambda: freed_on.append(threading.current_thread()))
        kept.extend([] for _ in range(10 * gc.get_threshold()[0]))

    kept, worker = [], threading.Thread(target=work)
    worker.start()
    worker.join()
    assert not freed_on
    qtbot.waitUntil(lambda: bool(freed_on), timeout=60_000)
    assert freed_on == [threading.main_thread()]


def test_an_import_does_not_make_garbage_permanent(collector, monkeypatch):
    garbage, frozen = weakref.ref(Knot()), gc.get_freeze_count()
    module = types.ModuleType("large")
    module.contents = [[] for _ in range(5000)]
    monkeypatch.setitem(sys.modules, "large", module)
    collector.collect()
    assert garbage() is None
    assert gc.get_freeze_count() > frozen + 4000


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_torch_is_linked_ahead_of_its_import_and_works_after_qt():
    printed = subprocess.check_output(
        [sys.executable, "-c", AS_THE_PROGRAM_RUNS], cwd=Path(__file__).parents[2], text=True
    )
    assert printed.splitlines() == ["True False", "True", "3.0"]
