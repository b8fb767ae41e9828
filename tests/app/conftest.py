import gc
import sys
import threading

import pytest
from PySide6.QtCore import QCoreApplication, QEvent

from app import theme
from app.launch import make_window
from app.report import pages
from app.responsiveness import GarbageCollector
from app.state.session import Session
from tests.app.driver import Driver
from tests.app.samples import write_scans
from tests.ml_core.anatomy import phantom


@pytest.fixture(scope="module", autouse=True)
def collected_afterwards():
    yield
    gc.collect()
    gc.enable()


@pytest.fixture(autouse=True)
def collected_on_this_thread_alone():
    """As in the program: a job that frees an earlier test's widgets can deadlock Qt."""
    gc.disable()
    gc.collect(0)


@pytest.fixture
def session(qapp):
    """Fails the test that leaves a thread behind, or raises in a job."""
    if sys.platform == "win32":  # Qt's offscreen platform has no font there until one is loaded
        pages._family()
    if not qapp.styleSheet() or theme.colours() is not theme.DARK:
        qapp.setStyle("Fusion")
        theme.apply("dark")
    before = set(threading.enumerate())
    made, crashes = Session(), []
    made.messages.crashed.connect(crashes.append)
    yield made
    made.shut_down()
    assert not [
        thread for thread in threading.enumerate() if thread not in before and not thread.daemon
    ]
    if crashes:
        raise crashes[0]


@pytest.fixture
def window(qapp, qtbot, session):
    made = make_window(session, (1366, 768))
    made.show()
    with qtbot.waitSignal(made.completed, timeout=60_000):
        made.complete_soon()
    made.focus_slices()
    qtbot.waitUntil(made.isActiveWindow)
    yield made
    made.close()
    made.deleteLater()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@pytest.fixture
def collector(qapp):
    """Garbage is collected as in the running program."""
    made = GarbageCollector()
    made.start()
    made.collect()
    yield made
    made.stop()


@pytest.fixture
def user(window, qtbot, monkeypatch):
    """Any single volume that is opened gets segmented, which takes the real network a minute."""
    monkeypatch.setattr("ml_core.anatomy.mindsnap.predict", phantom.predict)
    return Driver(window, qtbot)


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    return write_scans(tmp_path_factory.mktemp("inputs"))


@pytest.fixture(scope="session")
def run(files):
    """An MNI run with one jerk of the head, already open."""
    from ml_core.values import Inputs
    from ml_core.workflow.opening import open_subject

    return open_subject(Inputs(files.mni))
