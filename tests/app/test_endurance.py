"""Long sessions, with real answers and the program's own garbage collection."""

import random
import threading
import weakref
from collections import Counter
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from PySide6.QtCore import QEvent, QObject, QPointF, Qt
from PySide6.QtWidgets import QApplication

from app.actions import command_table
from app.state import tasks
from app.state.preferences import PLOT_TITLES
from app.views.base import View
from ml_core.findings import InputError
from ml_core.values import Inputs
from ml_core.workflow.opening import open_subject

pytestmark = pytest.mark.usefixtures("collector")
QUICK_MODELS = ("connectome", "csldsvr", "severity")

# Left out, with those that open a dialog: quitting, help, a batch, and the slow change of theme.
SKIPPED = {"Ctrl+Q", "F1", "Shift+F1", "Ctrl+Shift+R", "Ctrl+T"}


class RealModels:
    """Runs the quick models, while `gate` is set, and notes whom each answer was made for."""

    def __init__(self):
        self.gate, self.made_for = threading.Event(), {}
        self._classify = tasks.classify

    def __call__(self, subject, names, progress, on_prepared, on_result):
        def note(name, result):
            self.made_for[id(result)] = subject.name
            on_result(name, result)

        while not self.gate.wait(0.002):
            progress(0.5, "Waiting")
        if not subject.needs_preprocessing:
            quick = [name for name in names if name in QUICK_MODELS]
            self._classify(subject, quick, progress, on_prepared, note)


def test_a_thousand_random_actions(user, run, files, monkeypatch):
    rng, session = random.Random(5), user.session
    real = [Inputs(files.series, tr=2), Inputs(files.series), Inputs(files.native)]
    people = [run, *map(open_subject, real)]

    def read(inputs, progress, on_first_volume):
        """Every opening gives a person with a new name, so that a stray result is noticed."""
        subject = people[int(inputs.path.name) % len(people)]
        if subject.scan and on_first_volume:
            on_first_volume(replace(subject.scan, stored=subject.scan.stored[..., :1]))
        if int(inputs.path.name) % 7 == 0:
            raise InputError("This file is cut short.")
        return replace(subject, name=inputs.name, inputs=replace(subject.inputs, path=inputs.path))

    monkeypatch.setattr(tasks, "read", read)
    monkeypatch.setattr(tasks, "classify", models := RealModels())
    monkeypatch.setattr(user.window.reports, "may_quit", lambda: True)  # a key may start a draft
    seen, answered = [], set()

    def note_results():
        results = session.results.by_model.values()
        seen.extend((models.made_for[id(each)], session.subject.name) for each in results)
        answered.update(each.model for each in results if each.probabilities)

    session.results.changed.connect(note_results)
    session.subject_changed.connect(note_results)
    direct = (each for each in command_table(user.window) if not each.title.endswith("…"))
    keys = [each.keys[0] for each in direct if each.keys and each.keys[0] not in SKIPPED]

    def open_another():
        number = rng.randrange(10**9)
        session.open(Inputs(Path(str(number)), name=f"person {number}"))

    def drag():
        view = rng.choice(
            [user.slices, *filter(View.isVisible, user.window.centre.findChildren(View))]
        )
        point = QPointF(rng.randrange(view.width()), rng.randrange(max(1, view.height())))
        button = rng.choice(
            [Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton, Qt.MouseButton.MiddleButton]
        )
        user.drag(view, button, point, (rng.randint(-900, 900), rng.randint(-300, 300)))

    def press():
        user.window.focus_slices()
        user.press(rng.choice(keys))

    weights = {
        open_another: 4,
        press: 50,
        drag: 14,
        lambda: user.window.transport.slider.setValue(rng.randrange(90)): 12,
        lambda: user.turn_wheel(QPointF(rng.randrange(700), 99), rng.choice([-360, 120])): 4,
        lambda: session.run_models(rng.sample(QUICK_MODELS, 2)): 6,
        lambda: rng.choice([models.gate.set, models.gate.set, models.gate.clear])(): 5,
        lambda: session.open_plots.toggle(rng.choice(list(PLOT_TITLES))): 2,
        session.cancel: 2,
        lambda: models.gate.set() or user.press("Ctrl+R") or user.settle(): 1,
        session.close_subject: 1,
    }
    for act in rng.choices(list(weights), list(weights.values()), k=1000):
        act()
        for _ in range(3):
            QApplication.processEvents()
    user.window.close()
    assert len(Counter(person for _, person in seen)) >= 5
    assert [pair for pair in seen if pair[0] != pair[1]] == []
    assert "connectome" in answered
    assert not session.busy


def test_thirty_subjects_in_turn_leave_nothing_behind(user, run, monkeypatch, collector):
    monkeypatch.setattr(tasks, "classify", models := RealModels())
    models.gate.set()
    voxels = []

    def read(inputs, progress, on_first_volume):
        scan = replace(run.scan, stored=run.scan.stored.copy(order="K"))
        voxels.append(weakref.ref(scan.stored))
        on_first_volume(replace(scan, stored=scan.stored[..., :1]))
        return replace(run, name=inputs.name, inputs=inputs, scan=scan)

    def footprint():
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        collector.collect()
        return psutil.Process().memory_info().rss, len(user.window.findChildren(QObject))

    monkeypatch.setattr(tasks, "read", read)
    for number in range(30):
        user.open(Path(f"{number}.nii"), name=f"person {number}")
        user.press("Ctrl+R", ".", "Right")
        user.settle()
        assert user.session.results.by_model["connectome"].probabilities
        assert sum(reference() is not None for reference in voxels) == 1
        if number == 9:
            memory, objects = footprint()
    memory_after, objects_after = footprint()
    assert objects_after <= objects
    assert memory_after - memory < 4 * run.scan.stored.nbytes  # of the twenty opened since
