"""Long sessions."""

import gc
import random
import weakref
from collections import Counter
from dataclasses import replace
from pathlib import Path

import psutil
from PySide6.QtCore import QEvent, QObject, QPointF, Qt
from PySide6.QtWidgets import QApplication

from app.actions import command_table
from app.state import tasks
from app.state.preferences import PLOT_TITLES
from app.views.base import View
from ml_core.findings import InputError
from ml_core.values import Inputs
from ml_core.workflow.opening import open_subject
from tests.app.samples import GatedModels

# Left out: the keys that quit, open a dialog, or start real preprocessing or a batch.
SKIPPED = {
    "Ctrl+Q",
    "Ctrl+O",
    "Ctrl+D",
    "Ctrl+I",
    "Ctrl+G",
    "Ctrl+P",
    "F1",
    "Ctrl+Shift+P",
    "Ctrl+T",
}


def test_two_thousand_random_actions(user, run, files, monkeypatch):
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
    monkeypatch.setattr(tasks, "classify", models := GatedModels(is_open=False))
    seen = []

    def note_results():
        results = session.results.by_model.values()
        seen.extend((result.reason, session.subject and session.subject.name) for result in results)

    session.results.changed.connect(note_results)
    session.subject_changed.connect(note_results)
    keys = [c.keys[0] for c in command_table(user.window) if c.keys and c.keys[0] not in SKIPPED]

    def open_another():
        number = rng.randrange(10**9)
        session.open(Inputs(Path(str(number)), name=f"person {number}"))

    def drag():
        view = rng.choice(
            [user.slices, *(v for v in user.window.plots.findChildren(View) if v.isVisible())]
        )
        point = QPointF(rng.randrange(view.width()), rng.randrange(max(1, view.height())))
        button = rng.choice(
            [Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton, Qt.MouseButton.MiddleButton]
        )
        user.drag(view, button, point, (rng.randint(-900, 900), rng.randint(-300, 300)))

    def press():
        user.slices.setFocus()
        user.press(rng.choice(keys))

    weights = {
        open_another: 4,
        press: 50,
        drag: 14,
        lambda: user.window.transport.slider.setValue(rng.randrange(90)): 12,
        lambda: user.turn_wheel(QPointF(rng.randrange(700), 99), rng.choice([-360, 120])): 4,
        lambda: session.run_models(rng.sample(session.model_names, 2)): 6,
        lambda: rng.choice([models.gate.set, models.gate.set, models.gate.clear])(): 5,
        lambda: session.toggle_plot(rng.choice(list(PLOT_TITLES))): 2,
        session.cancel: 2,
        session.close_subject: 1,
    }
    for act in rng.choices(list(weights), list(weights.values()), k=2000):
        act()
        for _ in range(3):
            QApplication.processEvents()
    user.window.close()
    assert len(Counter(person for _, person in seen)) >= 5
    assert [pair for pair in seen if pair[0] != pair[1]] == []
    assert not session.busy


def test_fifty_subjects_in_turn_leave_nothing_behind(user, run, monkeypatch):
    monkeypatch.setattr(tasks, "classify", GatedModels(is_open=True))
    voxels = []

    def read(inputs, progress, on_first_volume):
        scan = replace(run.scan, stored=run.scan.stored.copy(order="K"))
        voxels.append(weakref.ref(scan.stored))
        on_first_volume(replace(scan, stored=scan.stored[..., :1]))
        return replace(run, name=inputs.name, inputs=inputs, scan=scan)

    def footprint():
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        gc.collect()
        return psutil.Process().memory_info().rss, len(user.window.findChildren(QObject))

    monkeypatch.setattr(tasks, "read", read)
    for number in range(50):
        user.open(Path(f"{number}.nii"), name=f"person {number}")
        user.press("Ctrl+R", ".", "Right")
        user.settle()
        assert sum(reference() is not None for reference in voxels) == 1
        if number == 9:
            memory, objects = footprint()
    memory_after, objects_after = footprint()
    assert objects_after <= objects
    assert memory_after - memory < 4 * run.scan.stored.nbytes  # of the forty opened since
