from dataclasses import replace

import pytest
from PySide6.QtCore import QCoreApplication, QEvent

from ml_core.workflow.demo import demo_subject
from tests.app.panels.samples import all_results


@pytest.fixture(scope="session")
def demo():
    return demo_subject()


@pytest.fixture(scope="session")
def person(demo):
    """The demo's run, passed off as a real scan with nothing beside it."""
    return replace(demo, name="sub-01", synthetic=False, morphometry=None, findings=())


@pytest.fixture
def settle(qtbot, session):
    """Wait for background work, and for the layout that follows it."""

    def wait():
        qtbot.waitUntil(lambda: session.jobs.idle, timeout=60_000)
        qtbot.wait(1)
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        qtbot.wait(1)

    return wait


@pytest.fixture
def show(qtbot, session, settle):
    """Put a panel or view on screen by itself."""
    shown = []

    def build(kind):
        widget = kind(session)
        shown.append(widget)
        qtbot.addWidget(widget)
        widget.resize(320, 900)
        widget.show()
        settle()
        return widget

    return build


@pytest.fixture
def answered(session, person, settle):
    session.adopt(person, all_results())
    settle()
